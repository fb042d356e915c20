//! Shows what the catalog's rules come to: who is calling, what is read from where, and by whom.

use super::{
    app::{Routes, Shared},
    extractors::{Named, Params},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_service::{Admin, Me, Reach, Readers, Session, ViewAs};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(describe_caller)).routes(routes!(reach)).routes(routes!(readers))
}

/// Describe the key, its part of the tree, and the default in force at each scope
#[utoipa::path(get, path = "/v1/me", tag = "access", responses((status = OK, body = Me)))]
async fn describe_caller(State(service): Shared, session: Session) -> Answer<Me> {
    Ok(Json(service.me(&session, service.gateway_url.as_ref().map(ToString::to_string))?))
}

/// List what is read from a scope that the key governs
#[utoipa::path(get, path = "/v1/reach", tag = "access", params(ViewAs), responses((status = OK, body = Reach)))]
async fn reach(State(service): Shared, session: Session, Params(view_as): Params<ViewAs>) -> Answer<Reach> {
    Ok(Json(service.reach(&session, &view_as)?))
}

/// List who can read a collection
#[utoipa::path(get, path = "/v1/collections/{collection}/readers", tag = "tenancy", params(("collection" = String, Path)), responses((status = OK, body = Readers)))]
async fn readers(State(service): Shared, admin: Admin, Named(name): Named) -> Answer<Readers> {
    Ok(Json(service.readers(&admin, &name)?))
}
