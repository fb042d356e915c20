//! Making, listing, changing and revoking keys.

use super::{
    app::{Routes, Shared},
    extractors::{Input, Named},
    failure::Answer,
};
use axum::{Json, extract::State};
use jiff::{Span, Timestamp, tz::TimeZone};
use llmgw_catalog::Holder;
use llmgw_service::{Admin, KeyInfo, KeySettings, Kind, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_keys, create_key)).routes(routes!(change_key, revoke_key))
}

#[derive(Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// The key's scope, such as acme/support
    #[arg(required_unless_present_any = ["user", "admin"])]
    pub scope: Option<String>,
    /// Make a personal key for this user instead
    #[arg(long, conflicts_with_all = ["scope", "write"])]
    pub user: Option<String>,
    /// Make an admin key with this name instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["scope", "user", "write"])]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin: Option<String>,
    /// Let it write the collections of its own scope
    #[arg(long)]
    #[serde(default)]
    pub write: bool,
    /// A note on what it is for
    #[arg(long)]
    pub label: Option<String>,
    /// How long it lasts, such as 30d, 12h or 3s. Without it, until it is revoked
    #[arg(long, value_name = "TIME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct KeyChange {
    /// Whether it writes the collections of its own scope
    #[arg(long, value_name = "true|false")]
    pub write: Option<bool>,
    /// A note on what it is for
    #[arg(long)]
    pub label: Option<String>,
    /// How long it lasts from now, such as 30d, 12h or 3s; or `never`
    #[arg(long, value_name = "TIME")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

/// When a key with this lifetime ends, in milliseconds since 1970.
fn end_of(lifetime: &str) -> Result<Option<u64>> {
    if lifetime.eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
    let span = lifetime.parse::<Span>().ok().filter(|span| span.is_positive());
    let end = span.and_then(|span| now.checked_add(span).ok()).ok_or_else(|| {
        Kind::Invalid
            .because(format!("expires takes a time from now, such as 30d, 12h or 3s, and not {lifetime:?}"))
    })?;
    Ok(Some(end.timestamp().as_millisecond().unsigned_abs()))
}

fn settings(write: Option<bool>, label: Option<String>, expires: Option<String>) -> Result<KeySettings> {
    Ok(KeySettings { write, label, expires_ms: expires.as_deref().map(end_of).transpose()? })
}

/// List the keys, oldest first
#[utoipa::path(get, path = "/v1/keys", tag = "keys", responses((status = OK, body = [KeyInfo])))]
async fn list_keys(State(service): Shared, admin: Admin) -> Json<Vec<KeyInfo>> {
    Json(service.keys(&admin))
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses((status = OK, body = KeyInfo)))]
async fn create_key(State(service): Shared, admin: Admin, Input(new): Input<NewKey>) -> Answer<KeyInfo> {
    let holder = match (new.scope, new.user, new.admin) {
        (Some(scope), None, None) => Holder::Scope(scope),
        (None, Some(user), None) => Holder::User(user),
        (None, None, Some(name)) => Holder::Admin(name),
        _ => return Err(Kind::Invalid.because("a key has exactly one of scope, user and admin").into()),
    };
    let settings = settings(new.write.then_some(true), new.label, new.expires)?;
    Ok(Json(service.create_key(&admin, holder, settings).await?))
}

/// Change a key
#[utoipa::path(patch, path = "/v1/keys/{key}", tag = "keys", params(("key" = String, Path, description = "Its id, or its SHA-256 in hex")), request_body = KeyChange, responses((status = OK, body = KeyInfo)))]
async fn change_key(
    State(service): Shared,
    admin: Admin,
    Named(key): Named,
    Input(change): Input<KeyChange>,
) -> Answer<KeyInfo> {
    Ok(Json(service.change_key(&admin, &key, settings(change.write, change.label, change.expires)?).await?))
}

/// Revoke a key, with effect at once
#[utoipa::path(delete, path = "/v1/keys/{key}", tag = "keys", params(("key" = String, Path, description = "Its id, or its SHA-256 in hex")), responses((status = OK, body = KeyInfo)))]
async fn revoke_key(State(service): Shared, admin: Admin, Named(key): Named) -> Answer<KeyInfo> {
    Ok(Json(service.revoke_key(&admin, &key).await?))
}
