//! The documents of a collection. A name travels in the query, where slashes and dots mean nothing.

use super::{
    Answer, Routes, Shared,
    extractors::{Keyed, Named, Params, parse_json, read_body},
};
use crate::{
    error::{Error, Kind},
    ingest::{Ingested, check_document_name, file_digest, isolate},
    source,
    store::{Document, DocumentInfo},
    work::bulk,
};
use axum::{
    Json,
    extract::{Request, State},
};
use llmgw_extract::{Extracted, MAX_FILE_BYTES, Metadata, Section, clean};
use llmgw_protocol::Passage;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

pub const MAX_PAGE: u32 = 1000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_documents))
        .routes(routes!(get_document, put_text, delete_document))
        .routes(routes!(put_file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Page {
    /// The first name to list. For the next page, give the last name with a NUL added.
    #[serde(default)]
    from: String,
    /// At most 1,000, which is the default.
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Which {
    /// The document's name.
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Upload {
    /// The document's name, whose extension tells the format.
    name: String,
    /// A JSON object, laid over the file's own metadata.
    metadata: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Text {
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Metadata,
    pub sections: Vec<TextSection>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TextSection {
    /// Outermost first.
    #[serde(default)]
    pub headings: Vec<String>,
    pub page: Option<u32>,
    pub text: String,
}

impl From<Extracted> for Text {
    fn from(Extracted { metadata, sections }: Extracted) -> Self {
        let section = |Section { headings, page, text }| TextSection { headings, page, text };
        Self { metadata, sections: sections.into_iter().map(section).collect() }
    }
}

impl Text {
    pub fn digest(&self) -> String {
        file_digest(serde_json::json!(self.sections).to_string().as_bytes(), &self.metadata)
    }

    fn cleaned(self) -> Extracted {
        let section = |TextSection { headings, page, text }| Section {
            headings: headings.iter().map(|heading| clean(heading)).collect(),
            page,
            text: clean(&text),
        };
        Extracted { metadata: self.metadata, sections: self.sections.into_iter().map(section).collect() }
    }
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    name: String,
}

fn no_document(name: &str) -> Error {
    Kind::NotFound.because(format!("no document {name:?}"))
}

/// List documents by name
#[utoipa::path(get, path = "/v1/collections/{collection}/documents", tag = "documents", params(("collection" = String, Path), Page), responses((status = OK, body = [DocumentInfo])))]
async fn list_documents(
    State(service): Shared,
    key: Keyed,
    Named(collection): Named,
    Params(page): Params<Page>,
) -> Answer<Vec<DocumentInfo>> {
    let limit = page.limit.unwrap_or(MAX_PAGE);
    if limit > MAX_PAGE {
        return Err(Kind::Invalid.because(format!("limit is at most {MAX_PAGE}")));
    }
    service.store.documents(&key.readable(&collection)?.shelf, &page.from, limit).await.map(Json)
}

/// Get a document's passages
#[utoipa::path(get, path = "/v1/collections/{collection}/document", tag = "documents", params(("collection" = String, Path), Which), responses((status = OK, body = [Passage])))]
async fn get_document(
    State(service): Shared,
    key: Keyed,
    Named(collection): Named,
    Params(Which { name }): Params<Which>,
) -> Answer<Vec<Passage>> {
    check_document_name(&name)?;
    let collection = key.readable(&collection)?;
    let (passages, metadata) = service.store.document_passages(&collection.shelf, &name, None).await?;
    if passages.is_empty() {
        return Err(no_document(&name));
    }
    Ok(Json(
        passages.into_iter().map(|passage| source::described(passage, &metadata, &[collection])).collect(),
    ))
}

/// Add or replace a document, given as text
#[utoipa::path(put, path = "/v1/collections/{collection}/document", tag = "documents", params(("collection" = String, Path), Which), request_body = Text, responses((status = OK, body = Ingested)))]
async fn put_text(
    State(service): Shared,
    key: Keyed,
    Named(collection): Named,
    Params(Which { name }): Params<Which>,
    request: Request,
) -> Answer<Ingested> {
    let collection = key.writable(&collection)?;
    check_document_name(&name)?;
    let bytes = read_body(request, MAX_FILE_BYTES as usize).await?;
    let read =
        move || parse_json(&bytes).map(|text: Text| Document::new(name, text.digest(), text.cleaned()));
    service.ingest(&collection.id, bulk(read).await?).await.map(Json)
}

/// Add or replace a document, given as a file
#[utoipa::path(put, path = "/v1/collections/{collection}/file", tag = "documents", params(("collection" = String, Path), Upload), request_body(content_type = "application/octet-stream"), responses((status = OK, body = Ingested)))]
async fn put_file(
    State(service): Shared,
    key: Keyed,
    Named(collection): Named,
    Params(Upload { name, metadata }): Params<Upload>,
    request: Request,
) -> Answer<Ingested> {
    let collection = key.writable(&collection)?;
    check_document_name(&name)?;
    let metadata: Metadata =
        parse_json(metadata.as_deref().unwrap_or("{}").as_bytes()).map_err(|it| it.within("metadata"))?;
    let bytes = read_body(request, MAX_FILE_BYTES as usize).await?;
    let digest = file_digest(&bytes, &metadata);
    let mut content = isolate::read_file(&name, bytes, service.read_time_limit).await?;
    let unread = content.metadata.get("unread_pages");
    let warning = unread.map(|pages| format!("pages {pages} are scanned or damaged, and were left out"));
    content.metadata.extend(metadata);
    Ok(Json(Ingested {
        warning,
        ..service.ingest(&collection.id, Document::new(name, digest, content)).await?
    }))
}

/// Delete a document, with effect at once
#[utoipa::path(delete, path = "/v1/collections/{collection}/document", tag = "documents", params(("collection" = String, Path), Which), responses((status = OK, body = Deleted)))]
async fn delete_document(
    State(service): Shared,
    key: Keyed,
    Named(collection): Named,
    Params(Which { name }): Params<Which>,
) -> Answer<Deleted> {
    check_document_name(&name)?;
    let was_there = service.store.delete_document(&key.writable(&collection)?.id, &name).await?;
    if was_there { Ok(Json(Deleted { name })) } else { Err(no_document(&name)) }
}
