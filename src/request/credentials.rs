//! Which credentials the model server gets: never ours, the client's own if the operator allows, and its own
//! key from a known caller.

use super::headers::Headers;
use crate::config::Config;
use crate::host::Host;
use llmgw_protocol::KEY_PREFIX;

/// The headers in which a request would get the model server's key.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Grant {
    authorization: bool,
    api_key: bool,
}

impl Grant {
    pub fn give(self, config: &Config, host: &mut dyn Host) {
        let Some(key) = &config.upstream_key else { return };
        if self.api_key {
            host.set_request_header("x-api-key", Some(key));
        }
        if self.authorization {
            host.set_request_header("authorization", Some(&["Bearer ", key].concat()));
        }
    }
}

/// Where SDKs put a key. We read only the first two, but no key of ours may leave by the others.
pub(super) fn is_credential(name: &[u8]) -> bool {
    matches!(name, b"authorization" | b"x-api-key" | b"api-key" | b"x-goog-api-key" | b"proxy-authorization")
}

/// Removes all that the model server must not see.
pub fn scrub(headers: &Headers, config: &Config, host: &mut dyn Host) -> Grant {
    let mut grant = Grant { authorization: headers.first("authorization").is_none(), api_key: false };
    for &(name, value) in &headers.0 {
        let is_removed = match name {
            _ if name.starts_with(b"x-llmgw-") => true,
            _ if config.forwards_credentials => is_credential(name) && holds_our_key(value),
            [b':', ..] => false,
            _ => is_credential(name) || name == b"cookie" || holds_a_jwt(value),
        };
        if is_removed && let Ok(name) = str::from_utf8(name) {
            host.set_request_header(name, None);
            grant.authorization |= name == "authorization";
            grant.api_key |= name == "x-api-key";
        }
    }
    if config.upstream_key.is_some() { grant } else { Grant::default() }
}

fn words(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| b" \t,".contains(byte))
}

fn holds_our_key(value: &[u8]) -> bool {
    words(value).any(|word| word.starts_with(KEY_PREFIX.as_bytes()))
}

/// Proxies and chat UIs forward a JWT in headers of their own naming. `eyJ` is base64 for its `{"`.
fn holds_a_jwt(value: &[u8]) -> bool {
    words(value).any(|word| word.starts_with(b"eyJ") && word.split(|&byte| byte == b'.').count() >= 3)
}
