//! Making, listing, changing and removing collections.

use super::{
    app::{Routes, Shared},
    extractors::{Input, Named, Params},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_catalog::DeclaredCollection;
use llmgw_service::{CollectionChange, CollectionInfo, Session};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_collections, create_collection)).routes(routes!(
        get_collection,
        change_collection,
        remove_collection
    ))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct RemoveOptions {
    /// Needed if the collection holds documents.
    #[serde(default)]
    pub delete_documents: bool,
}

/// List the collections that the key may read
#[utoipa::path(get, path = "/v1/collections", tag = "collections", responses((status = OK, body = [CollectionInfo])))]
async fn list_collections(State(service): Shared, session: Session) -> Answer<Vec<CollectionInfo>> {
    Ok(Json(service.collections(&session).await?))
}

/// Make a collection
#[utoipa::path(post, path = "/v1/collections", tag = "collections", request_body = DeclaredCollection, responses((status = OK, body = CollectionInfo)))]
async fn create_collection(
    State(service): Shared,
    session: Session,
    Input(new): Input<DeclaredCollection>,
) -> Answer<CollectionInfo> {
    Ok(Json(service.create_collection(&session, new).await?))
}

/// Describe a collection
#[utoipa::path(get, path = "/v1/collections/{collection}", tag = "collections", params(("collection" = String, Path)), responses((status = OK, body = CollectionInfo)))]
async fn get_collection(
    State(service): Shared,
    session: Session,
    Named(name): Named,
) -> Answer<CollectionInfo> {
    Ok(Json(service.collection(&session, &name).await?))
}

/// Change a collection. A new model takes over once every document is embedded with it
#[utoipa::path(patch, path = "/v1/collections/{collection}", tag = "collections", params(("collection" = String, Path)), request_body = CollectionChange, responses((status = OK, body = CollectionInfo)))]
async fn change_collection(
    State(service): Shared,
    session: Session,
    Named(name): Named,
    Input(change): Input<CollectionChange>,
) -> Answer<CollectionInfo> {
    Ok(Json(service.change_collection(&session, &name, change).await?))
}

/// Remove a collection
#[utoipa::path(delete, path = "/v1/collections/{collection}", tag = "collections", params(("collection" = String, Path), RemoveOptions), responses((status = OK, body = CollectionInfo)))]
async fn remove_collection(
    State(service): Shared,
    session: Session,
    Named(name): Named,
    Params(options): Params<RemoveOptions>,
) -> Answer<CollectionInfo> {
    Ok(Json(service.remove_collection(&session, &name, options.delete_documents).await?))
}
