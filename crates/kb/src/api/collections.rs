//! Making, listing, changing and removing collections.

use super::{
    Answer, Routes, Shared,
    extractors::{Input, Keyed, Named, Params, given},
};
use crate::{
    catalog::{Catalog, Collection, CollectionSettings, DeclaredCollection},
    error::Result,
    service::Service,
    store::Size,
};
use axum::{Json, extract::State};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_collections, create_collection)).routes(routes!(
        get_collection,
        change_collection,
        remove_collection
    ))
}

#[derive(Serialize, ToSchema)]
struct CollectionInfo {
    id: String,
    path: String,
    name: String,
    #[serde(flatten)]
    settings: CollectionSettings,
    #[serde(flatten)]
    size: Size,
    /// Set while the collection is being embedded again.
    moving: Option<Moving>,
}

#[derive(Serialize, ToSchema)]
struct Moving {
    /// The model that answers until the move is done.
    from: String,
    documents_done: u64,
    /// Why it is not getting on. It keeps trying.
    error: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollectionChange {
    pub name: Option<String>,
    pub model: Option<String>,
    /// `null` removes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Option<f32>>,
    /// `null` removes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub reranker: Option<Option<String>>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct RemoveOptions {
    /// Needed if the collection holds documents.
    #[serde(default)]
    delete_documents: bool,
}

async fn describe(service: &Service, catalog: &Catalog, collection: &Collection) -> Result<CollectionInfo> {
    let moving = match catalog.next_shelf(collection) {
        Some(next) => Some(Moving {
            from: collection.shelf.model.clone(),
            documents_done: service.store.size(&next).await?.documents,
            error: service.moves.failure(&next),
        }),
        None => None,
    };
    let (path, size) = (collection.path(), service.store.size(&collection.shelf).await?);
    let Collection { id, name, settings, .. } = collection.clone();
    Ok(CollectionInfo { id, path, name, settings, size, moving })
}

/// List the collections that the key may read
#[utoipa::path(get, path = "/v1/collections", tag = "collections", responses((status = OK, body = [CollectionInfo])))]
async fn list_collections(State(service): Shared, key: Keyed) -> Answer<Vec<CollectionInfo>> {
    let mut described = Vec::new();
    for collection in key.catalog.readable(&key.caller) {
        described.push(describe(&service, &key.catalog, collection).await?);
    }
    Ok(Json(described))
}

/// Make a collection
#[utoipa::path(post, path = "/v1/collections", tag = "collections", request_body = DeclaredCollection, responses((status = OK, body = CollectionInfo)))]
async fn create_collection(
    State(service): Shared,
    key: Keyed,
    Input(new): Input<DeclaredCollection>,
) -> Answer<CollectionInfo> {
    let made = service
        .edit(|catalog| catalog.create_collection(&key.caller, &new.path, new.settings.clone()))
        .await?;
    describe(&service, &key.catalog, &made).await.map(Json)
}

/// Describe a collection
#[utoipa::path(get, path = "/v1/collections/{collection}", tag = "collections", params(("collection" = String, Path)), responses((status = OK, body = CollectionInfo)))]
async fn get_collection(State(service): Shared, key: Keyed, Named(name): Named) -> Answer<CollectionInfo> {
    describe(&service, &key.catalog, key.readable(&name)?).await.map(Json)
}

/// Change a collection. A new model takes over once every document is embedded with it
#[utoipa::path(patch, path = "/v1/collections/{collection}", tag = "collections", params(("collection" = String, Path)), request_body = CollectionChange, responses((status = OK, body = CollectionInfo)))]
async fn change_collection(
    State(service): Shared,
    key: Keyed,
    Named(name): Named,
    Input(change): Input<CollectionChange>,
) -> Answer<CollectionInfo> {
    let changed = service.edit(|catalog| {
        let old = catalog.find_writable(&key.caller, &name)?.clone();
        let settings = CollectionSettings {
            model: change.model.clone().unwrap_or(old.settings.model),
            threshold: change.threshold.unwrap_or(old.settings.threshold),
            reranker: change.reranker.clone().unwrap_or(old.settings.reranker),
        };
        catalog.put_collection(Collection { name: change.name.clone().unwrap_or(old.name), settings, ..old })
    });
    describe(&service, &key.catalog, &changed.await?).await.map(Json)
}

/// Remove a collection
#[utoipa::path(delete, path = "/v1/collections/{collection}", tag = "collections", params(("collection" = String, Path), RemoveOptions), responses((status = OK, body = CollectionInfo)))]
async fn remove_collection(
    State(service): Shared,
    key: Keyed,
    Named(name): Named,
    Params(options): Params<RemoveOptions>,
) -> Answer<CollectionInfo> {
    let info = describe(&service, &key.catalog, key.writable(&name)?).await?;
    let remove = |catalog: &mut Catalog| {
        catalog.remove_collections(&[info.id.clone()].into());
        Ok(())
    };
    service.edit_checked(remove, options.delete_documents, false).await?;
    Ok(Json(info))
}
