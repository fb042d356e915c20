//! Making, listing, changing and revoking keys.

use super::{
    app::{Routes, Shared},
    extractors::{Input, Named},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_catalog::Holder;
use llmgw_service::{Admin, KeyInfo, Kind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_keys, create_key)).routes(routes!(change_key, revoke_key))
}

#[derive(Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// The key's scope, such as acme/support
    #[arg(required_unless_present = "user")]
    pub scope: Option<String>,
    /// Make a personal key for this user instead
    #[arg(long, conflicts_with_all = ["scope", "write"])]
    pub user: Option<String>,
    /// Let it write the collections of its own scope
    #[arg(long)]
    #[serde(default)]
    pub write: bool,
    /// A note on what it is for
    #[arg(long)]
    pub label: Option<String>,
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
}

/// List the keys, oldest first
#[utoipa::path(get, path = "/v1/keys", tag = "keys", responses((status = OK, body = [KeyInfo])))]
async fn list_keys(State(service): Shared, admin: Admin) -> Json<Vec<KeyInfo>> {
    Json(service.keys(&admin))
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses((status = OK, body = KeyInfo)))]
async fn create_key(State(service): Shared, admin: Admin, Input(new): Input<NewKey>) -> Answer<KeyInfo> {
    let holder = match (new.scope, new.user) {
        (Some(scope), None) => Holder::Scope(scope),
        (None, Some(user)) => Holder::User(user),
        _ => return Err(Kind::Invalid.because("a key has exactly one of scope and user").into()),
    };
    Ok(Json(service.create_key(&admin, holder, new.write, new.label.unwrap_or_default()).await?))
}

/// Change a key
#[utoipa::path(patch, path = "/v1/keys/{key}", tag = "keys", params(("key" = String, Path, description = "Its id, or its SHA-256 in hex")), request_body = KeyChange, responses((status = OK, body = KeyInfo)))]
async fn change_key(
    State(service): Shared,
    admin: Admin,
    Named(key): Named,
    Input(change): Input<KeyChange>,
) -> Answer<KeyInfo> {
    Ok(Json(service.change_key(&admin, &key, change.write, change.label).await?))
}

/// Revoke a key, with effect at once
#[utoipa::path(delete, path = "/v1/keys/{key}", tag = "keys", params(("key" = String, Path, description = "Its id, or its SHA-256 in hex")), responses((status = OK, body = KeyInfo)))]
async fn revoke_key(State(service): Shared, admin: Admin, Named(key): Named) -> Answer<KeyInfo> {
    Ok(Json(service.revoke_key(&admin, &key).await?))
}
