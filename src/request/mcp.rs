//! Requests that Envoy routes to the retrieval service's MCP server. Only their credentials are changed.
//!
//! Envoy matches the route again after any filter has changed a header, and does not tell us. So no key or
//! secret is put in a header here: the MCP route adds them, and a request that ends elsewhere has none.

use super::caller::Caller;
use super::credentials::is_credential;
use super::headers::Headers;
use crate::config::{Config, Services};
use crate::header::request::{FILTER, KNOWLEDGE, PROJECT};
use crate::host::Host;
use llmgw_protocol::{IDENTITY_HEADER, Identity};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// For `Authorization`.
pub const AUTHORIZATION_STATE: &str = "llmgw.mcp.authorization";
/// For [`llmgw_protocol::GATEWAY_HEADER`].
pub const GATEWAY_STATE: &str = "llmgw.mcp.gateway";

/// The retrieval service, if this is an MCP request on its way there. Without a route of its own, it is a
/// request for the model server like any other.
pub fn destination<'a>(headers: &Headers, config: &'a Config, host: &dyn Host) -> Option<&'a Services> {
    let (services, (path, _)) = (config.services.as_deref()?, headers.target());
    if !config.mcp_paths.iter().any(|ending| path.ends_with(ending.as_bytes())) {
        return None;
    }
    let routed_to = host.property(&["xds", "cluster_name"])?;
    let mut names = [&services.retrieval.cluster].into_iter().chain(&services.route_cluster);
    names.any(|name| name.as_bytes() == routed_to).then_some(services)
}

/// Leaves the service what a callout would tell it about the caller, and no other credential.
pub fn introduce(headers: &Headers, caller: Option<&Caller>, services: &Services, host: &mut dyn Host) {
    for (name, _) in &headers.0 {
        let is_kept = [PROJECT, KNOWLEDGE, FILTER].iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()));
        let is_ours = name.starts_with(b"x-llmgw-") && !is_kept;
        if (is_ours || is_credential(name))
            && let Ok(name) = str::from_utf8(name)
        {
            host.set_request_header(name, None);
        }
    }
    let token = match (caller, &services.gateway_secret) {
        (Some(Caller::Key(key, Some(user))), Some(secret)) => {
            assert_identity(user, host);
            host.offer_to_route(GATEWAY_STATE, secret);
            key
        }
        (Some(Caller::Key(key, _)), _) => key,
        (Some(Caller::Identity(identity)), Some(secret)) => {
            assert_identity(identity, host);
            secret
        }
        // The service refuses it, in the words that an MCP client expects.
        _ => return,
    };
    host.offer_to_route(AUTHORIZATION_STATE, &["Bearer ", token].concat());
}

/// A header, which is worth nothing without the secret. A route that could forget it would make a user's
/// request pass for the key's own.
fn assert_identity(identity: &Identity, host: &mut dyn Host) {
    let json = serde_json::to_string(identity).unwrap_or_default();
    host.set_request_header(IDENTITY_HEADER, Some(&utf8_percent_encode(&json, NON_ALPHANUMERIC).to_string()));
}
