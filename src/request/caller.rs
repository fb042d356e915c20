//! Finds who is calling, and keeps our keys and headers from the model server.

use super::headers::{Headers, ascii};
use super::identity;
use crate::config::Config;
use crate::header;
use crate::host::Host;
use crate::limits::MAX_KEY_BYTES;
use llmgw_protocol::{Identity, KEY_PREFIX};

// No Debug: it holds a key.
pub enum Caller {
    Key(String),
    Identity(Identity),
}

impl Caller {
    pub fn of(headers: &Headers, config: &Config, host: &dyn Host) -> Option<Self> {
        let bearers = headers.lines("authorization").filter_map(|line| {
            let (scheme, token) = line.split_at_checked("bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())
        });
        let mut tokens = headers.lines(header::request::KEY).chain(bearers).chain(headers.lines("x-api-key"));
        match tokens.find(|token| token.starts_with(KEY_PREFIX.as_bytes())) {
            Some(key) => ascii(key, MAX_KEY_BYTES).map(Self::Key),
            None => identity::of(&config.identity, host).map(Self::Identity),
        }
    }
}

/// Where SDKs put a key. We read only the first two, but no key of ours may leave by the others.
pub(super) fn is_credential(name: &[u8]) -> bool {
    matches!(name, b"authorization" | b"x-api-key" | b"api-key" | b"x-goog-api-key" | b"proxy-authorization")
}

/// Removes what is meant for us, and gives a known caller the model server's own key.
pub fn scrub(headers: &Headers, caller: Option<&Caller>, config: &Config, host: &mut dyn Host) {
    let holds_our_key = |value: &[u8]| {
        value.split(|byte| b" \t,".contains(byte)).any(|word| word.starts_with(KEY_PREFIX.as_bytes()))
    };
    let server_key = config.upstream_key.as_deref().filter(|_| caller.is_some());
    for (name, value) in &headers.0 {
        if (name.starts_with(b"x-llmgw-") || (is_credential(name) && holds_our_key(value)))
            && let Ok(name) = str::from_utf8(name)
        {
            host.set_request_header(name, server_key.filter(|_| name == "x-api-key"));
        }
    }
    if let Some(key) = server_key
        && (headers.first("authorization").is_none() || headers.lines("authorization").any(holds_our_key))
    {
        host.set_request_header("authorization", Some(&format!("Bearer {key}")));
    }
}
