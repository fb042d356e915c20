//! The caller as Envoy has authenticated it. All of it comes from properties that no header can write.

use super::pairs;
use crate::config::{AuthzSource, IdentitySources, JwtSource};
use crate::host::Host;
use llmgw_protocol::Identity;

pub fn of(sources: &IdentitySources, host: &dyn Host) -> Option<Identity> {
    let user = person(sources, host);
    let peer =
        sources.mtls.then(|| text(&host.property(&["connection", "uri_san_peer_certificate"])?)).flatten();
    (user.is_some() || peer.is_some()).then(|| Identity { peer, ..user.unwrap_or_default() })
}

/// A subject or groups, without the connection's certificate.
pub fn person(sources: &IdentitySources, host: &dyn Host) -> Option<Identity> {
    let from_jwt = sources.jwt.as_ref().and_then(|source| jwt(source, host));
    from_jwt.or_else(|| ext_authz(sources.ext_authz.as_ref()?, host))
}

fn jwt(source: &JwtSource, host: &dyn Host) -> Option<Identity> {
    let claim = |names: &[String]| {
        let mut path =
            vec!["metadata", "filter_metadata", "envoy.filters.http.jwt_authn", &source.payload_key];
        path.extend(names.iter().map(String::as_str));
        host.property(&path)
    };
    let subject = claim(&source.subject_claim).and_then(|value| text(&value));
    let groups =
        claim(&source.groups_claim).and_then(|value| list(&value).or_else(|| Some(vec![text(&value)?])));
    let user = user(subject, groups)?;
    Some(Identity { issuer: claim(&["iss".to_owned()]).and_then(|value| text(&value)), ..user })
}

fn ext_authz(source: &AuthzSource, host: &dyn Host) -> Option<Identity> {
    let field =
        |key: &str| host.property(&["metadata", "filter_metadata", "envoy.filters.http.ext_authz", key]);
    // An HTTP authorisation server answers in headers, which have no lists.
    let split = |value: &[u8]| {
        Some(text(value)?.split(',').filter_map(|group| text(group.trim().as_bytes())).collect())
    };
    let groups = source.groups_key.as_deref().and_then(field);
    let groups = groups.and_then(|value| list(&value).or_else(|| split(&value)));
    user(field(&source.subject_key).and_then(|value| text(&value)), groups)
}

fn user(subject: Option<String>, groups: Option<Vec<String>>) -> Option<Identity> {
    let groups = groups.unwrap_or_default();
    (subject.is_some() || !groups.is_empty()).then(|| Identity { subject, groups, ..Identity::default() })
}

/// Properties have no types. Numbers, booleans, lists and objects are told by their control bytes.
fn text(value: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(value).ok()?;
    (!text.is_empty() && !text.contains(char::is_control)).then(|| text.to_owned())
}

/// A list comes as pairs whose values are empty.
fn list(value: &[u8]) -> Option<Vec<String>> {
    let items = pairs::parse(value).filter(|items| items.iter().all(|(_, value)| value.is_empty()))?;
    Some(items.iter().filter_map(|(item, _)| text(item)).collect())
}
