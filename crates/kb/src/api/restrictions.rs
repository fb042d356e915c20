//! Restricting documents, and showing who can read one.

use super::{
    app::{Routes, Shared},
    documents::Which,
    extractors::{Input, Named, Params},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_catalog::DeclaredRestriction;
use llmgw_service::{Admin, DocumentReaders, RestrictionInfo};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_restrictions, restrict, lift_restriction))
        .routes(routes!(document_readers))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Within {
    /// A collection's path, name or id. Without it, all collections.
    pub collection: Option<String>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Restricted {
    /// The collection's path, name or id.
    pub collection: String,
    pub prefix: String,
}

/// List the restrictions
#[utoipa::path(get, path = "/v1/restrictions", tag = "tenancy", params(Within), responses((status = OK, body = [RestrictionInfo])))]
async fn list_restrictions(
    State(service): Shared,
    admin: Admin,
    Params(within): Params<Within>,
) -> Answer<Vec<RestrictionInfo>> {
    Ok(Json(service.restrictions(&admin, within.collection.as_deref()).await?))
}

/// Limit the documents under a prefix to some readers, with effect at once
#[utoipa::path(post, path = "/v1/restrictions", tag = "tenancy", request_body = DeclaredRestriction, responses((status = OK, body = RestrictionInfo)))]
async fn restrict(
    State(service): Shared,
    admin: Admin,
    Input(new): Input<DeclaredRestriction>,
) -> Answer<RestrictionInfo> {
    Ok(Json(service.restrict(&admin, new).await?))
}

/// Lift a restriction
#[utoipa::path(delete, path = "/v1/restrictions", tag = "tenancy", params(Restricted), responses((status = OK, body = RestrictionInfo)))]
async fn lift_restriction(
    State(service): Shared,
    admin: Admin,
    Params(which): Params<Restricted>,
) -> Answer<RestrictionInfo> {
    Ok(Json(service.lift_restriction(&admin, &which.collection, &which.prefix).await?))
}

/// List who can read a document, and why
#[utoipa::path(get, path = "/v1/collections/{collection}/document/readers", tag = "tenancy", params(("collection" = String, Path), Which), responses((status = OK, body = DocumentReaders)))]
async fn document_readers(
    State(service): Shared,
    admin: Admin,
    Named(collection): Named,
    Params(Which { name }): Params<Which>,
) -> Answer<DocumentReaders> {
    Ok(Json(service.document_readers(&admin, &collection, &name).await?))
}
