//! How a collection is used. These routes are for its writers.

use super::{
    app::{Routes, Shared},
    extractors::{Named, Params},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_service::{DocumentUsage, Session, Unanswered};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_most_used))
        .routes(routes!(list_never_used))
        .routes(routes!(list_unanswered))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Top {
    /// At most 1,000, which is the default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Page {
    /// The first name to list. For the next page, give the last name with a NUL added.
    #[serde(default)]
    pub from: String,
    /// At most 1,000, which is the default.
    pub limit: Option<u32>,
}

/// List the documents that searches have given, the most used first
#[utoipa::path(get, path = "/v1/collections/{collection}/usage", tag = "usage", params(("collection" = String, Path), Top), responses((status = OK, body = [DocumentUsage])))]
async fn list_most_used(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(Top { limit }): Params<Top>,
) -> Answer<Vec<DocumentUsage>> {
    Ok(Json(service.most_used(&session, &collection, limit).await?))
}

/// List the documents that no search has given, by name
#[utoipa::path(get, path = "/v1/collections/{collection}/unused", tag = "usage", params(("collection" = String, Path), Page), responses((status = OK, body = [DocumentUsage])))]
async fn list_never_used(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(Page { from, limit }): Params<Page>,
) -> Answer<Vec<DocumentUsage>> {
    Ok(Json(service.never_used(&session, &collection, from, limit).await?))
}

/// List the questions that found nothing, if the collection keeps them
#[utoipa::path(get, path = "/v1/collections/{collection}/unanswered", tag = "usage", params(("collection" = String, Path)), responses((status = OK, body = [Unanswered])))]
async fn list_unanswered(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
) -> Answer<Vec<Unanswered>> {
    Ok(Json(service.unanswered(&session, &collection).await?))
}
