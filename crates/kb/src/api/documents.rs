//! The documents of a collection. A name travels in the query, where slashes and dots mean nothing.

use super::{
    app::{Routes, Shared},
    extractors::{Named, Params, declared_length, read_body},
    failure::Answer,
};
use axum::{
    Json,
    extract::{Request, State},
};
use llmgw_extract::Metadata;
use llmgw_protocol::{Passage, READERS_FIELD};
use llmgw_service::{
    Ingested, Listed, Mark, Removal, Removed, Service, Session, json,
    reading::{Source, Text},
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_documents, remove_documents))
        .routes(routes!(get_document, put_text, delete_document))
        .routes(routes!(put_file))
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
    /// For a key that writes the collection: also the documents that it may not read, without their metadata.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Which {
    /// The document's name.
    pub name: String,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct TextUpload {
    /// The document's name.
    pub name: String,
    /// The source that it belongs to. Left out, it belongs to none.
    pub source: Option<String>,
    /// Any text that the list of documents is to give back with it.
    pub version: Option<String>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    /// The document's name, whose extension tells the format.
    pub name: String,
    /// A JSON object, laid over the file's own metadata.
    pub metadata: Option<String>,
    /// A JSON list that limits the document to these readers: `group:NAME`, `user:NAME` or `scope:PATH`. Left out,
    /// the file keeps those of its earlier version. `null` takes them away.
    pub readers: Option<String>,
    /// An extension, such as `html`, that tells the format in place of the name's.
    pub format: Option<String>,
    /// The source that it belongs to. Left out, it belongs to none.
    pub source: Option<String>,
    /// Any text that the list of documents is to give back with it.
    pub version: Option<String>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Deletion {
    /// The document's name.
    pub name: String,
    /// Delete it even if the key may not read it.
    #[serde(default)]
    pub hidden: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Deleted {
    pub name: String,
}

/// List documents by name
#[utoipa::path(get, path = "/v1/collections/{collection}/documents", tag = "documents", params(("collection" = String, Path), Page), responses((status = OK, body = [Listed])))]
async fn list_documents(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(page): Params<Page>,
) -> Answer<Vec<Listed>> {
    Ok(Json(service.documents(&session, &collection, &page.from, page.limit, page.hidden).await?))
}

/// Get a document's passages
#[utoipa::path(get, path = "/v1/collections/{collection}/document", tag = "documents", params(("collection" = String, Path), Which), responses((status = OK, body = [Passage])))]
async fn get_document(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(Which { name }): Params<Which>,
) -> Answer<Vec<Passage>> {
    Ok(Json(service.document(&session, &collection, &name).await?))
}

/// Add or replace a document, given as text
#[utoipa::path(put, path = "/v1/collections/{collection}/document", tag = "documents", params(("collection" = String, Path), TextUpload), request_body = Text, responses((status = OK, body = Ingested)))]
async fn put_text(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(TextUpload { name, source, version }): Params<TextUpload>,
    request: Request,
) -> Answer<Ingested> {
    put(&service, &session, &collection, name, Source::Text, Mark { source, version }, request).await
}

/// Add or replace a document, given as a file
#[utoipa::path(put, path = "/v1/collections/{collection}/file", tag = "documents", params(("collection" = String, Path), Upload), request_body(content_type = "application/octet-stream"), responses((status = OK, body = Ingested)))]
async fn put_file(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(Upload { name, metadata, readers, format, source, version }): Params<Upload>,
    request: Request,
) -> Answer<Ingested> {
    let mut metadata: Metadata =
        json::parse(metadata.as_deref().unwrap_or("{}").as_bytes()).map_err(|it| it.within("metadata"))?;
    if let Some(readers) = readers {
        let readers: Option<Vec<String>> =
            json::parse(readers.as_bytes()).map_err(|it| it.within("readers"))?;
        metadata.insert(READERS_FIELD.into(), readers.into());
    }
    let read_as = format.map_or_else(|| name.clone(), |format| format!("{name}.{format}"));
    let file = Source::File { name: read_as, metadata };
    put(&service, &session, &collection, name, file, Mark { source, version }, request).await
}

async fn put(
    service: &Arc<Service>,
    session: &Session,
    collection: &str,
    name: String,
    source: Source,
    mark: Mark,
    request: Request,
) -> Answer<Ingested> {
    let (destination, mut upload) =
        service.begin_upload(session, collection, name, source, mark, declared_length(&request))?;
    read_body(request, |part| upload.push(part)).await?;
    Ok(Json(service.put_document(session, destination, upload).await?))
}

/// Delete a document, with effect at once
#[utoipa::path(delete, path = "/v1/collections/{collection}/document", tag = "documents", params(("collection" = String, Path), Deletion), responses((status = OK, body = Deleted)))]
async fn delete_document(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(Deletion { name, hidden }): Params<Deletion>,
) -> Answer<Deleted> {
    service.delete_document(&session, &collection, &name, hidden).await?;
    Ok(Json(Deleted { name }))
}

/// Delete the documents that have a prefix or pass a filter, with effect at once
#[utoipa::path(delete, path = "/v1/collections/{collection}/documents", tag = "documents", params(("collection" = String, Path), Removal), responses((status = OK, body = Removed)))]
async fn remove_documents(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(removal): Params<Removal>,
) -> Answer<Removed> {
    Ok(Json(service.remove_documents(&session, &collection, removal).await?))
}
