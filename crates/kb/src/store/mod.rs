//! What the service needs of a store. Nothing outside this folder knows how data is kept.

mod embedded;
mod pick;
mod postgres;

pub use embedded::Embedded;
pub use postgres::{Postgres, Server};

use crate::{
    catalog::{Catalog, Shelf},
    error::{Error, Kind, Result},
    search::{Filter, Terms, WeightedTerm},
};
use async_trait::async_trait;
use llmgw_extract::{Extracted, Metadata};
use llmgw_protocol::Passage;
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, sync::Arc, time::UNIX_EPOCH};

/// Identifies the exact text that was embedded.
pub type TextHash = [u8; 16];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    /// Changes whenever the source does.
    pub digest: String,
    /// Seconds since 1970.
    pub updated: i64,
    /// Kept whole, so that it can be cut again for another model.
    pub content: Extracted,
}

impl Document {
    pub fn new(name: String, digest: String, content: Extracted) -> Self {
        let updated = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        Self { name, digest, updated, content }
    }
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DocumentInfo {
    pub name: String,
    pub digest: String,
    #[schema(value_type = Object)]
    pub metadata: Metadata,
    pub passages: u32,
    /// Seconds since 1970.
    pub updated: i64,
}

/// What a passage takes a model to make, and so what a backup keeps of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Embedding {
    pub text: String,
    pub headings: Vec<String>,
    pub page: Option<u32>,
    /// Shared by copies of the passage.
    pub fingerprint: u64,
    /// Of length 1.
    #[serde(with = "crate::embedding::vector")]
    pub vector: Vec<f32>,
}

#[derive(Debug, Clone)]
pub struct NewPassage {
    pub embedding: Embedding,
    pub text_hash: TextHash,
    pub terms: Terms,
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Size {
    pub documents: u64,
    pub passages: u64,
}

/// One text to search with.
#[derive(Debug, Clone)]
pub struct Probe {
    pub terms: Vec<WeightedTerm>,
    /// A unit vector for each model of the shelves.
    pub vectors: HashMap<String, Vec<f32>>,
}

#[derive(Debug, Clone)]
pub struct Lookup {
    pub shelves: Vec<Shelf>,
    pub probes: Vec<Probe>,
    pub filter: Option<Filter>,
    /// How many distinct passages each shelf puts forward, for each probe, by words and by vector.
    pub depth: usize,
}

/// A passage that some probe ranks highly, with how every probe rates it.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub id: i64,
    /// Its place in [`Lookup::shelves`].
    pub shelf: usize,
    pub fingerprint: u64,
    pub matches: Vec<Match>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Match {
    /// With the statistics of the searched shelves together, and of no others.
    pub bm25: f32,
    /// The share of the probe's words that the passage holds, weighted by their rarity.
    pub coverage: f32,
    pub cosine: f32,
}

/// Whether a write happened. It is `Stale`, and changes nothing, when the catalog or document that it was
/// prepared from has changed since: prepare it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Written {
    Done,
    Stale,
}

#[async_trait]
pub trait Store: Send + Sync {
    async fn catalog(&self) -> Result<Arc<Catalog>>;

    /// Also deletes the documents and shelves that `after` has no place for. Stale if that would lose
    /// documents without `delete_documents`, or if a collection's new shelf lacks one.
    async fn replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Written>;

    /// Whether this is the one process that does background work for the store.
    fn leads(&self) -> bool;

    /// At a clean stop: leaves the data in the form that people expect to copy.
    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn size(&self, shelf: &Shelf) -> Result<Size>;

    /// Up to `limit` documents whose names come at or after `from`, bytewise.
    async fn documents(&self, shelf: &Shelf, from: &str, limit: u32) -> Result<Vec<DocumentInfo>>;

    /// All of a document's passages, or the one at `ord`, with the document's metadata.
    async fn document_passages(
        &self,
        shelf: &Shelf,
        name: &str,
        ord: Option<u32>,
    ) -> Result<(Vec<Passage>, Metadata)>;

    async fn known_vectors(&self, shelf: &Shelf, texts: Vec<TextHash>)
    -> Result<HashMap<TextHash, Vec<f32>>>;

    /// Replaces a document whole. Stale unless the collection answers from `shelf`.
    async fn put_document(
        &self,
        shelf: &Shelf,
        document: Document,
        passages: Vec<NewPassage>,
    ) -> Result<Written>;

    /// Returns whether it was there.
    async fn delete_document(&self, collection: &str, name: &str) -> Result<bool>;

    /// Up to `limit` documents named after `after` that have no passages on `shelf` yet.
    async fn unshelved(&self, shelf: &Shelf, after: &str, limit: u32) -> Result<Vec<Document>>;

    /// Adds the passages of a stored document to the shelf that its collection is moving to.
    async fn shelve(&self, shelf: &Shelf, document: Document, passages: Vec<NewPassage>) -> Result<Written>;

    /// The first document named after `after`, with its passages.
    async fn next_shelved(&self, shelf: &Shelf, after: &str) -> Result<Option<(Document, Vec<Embedding>)>>;

    /// `None` if a shelf is gone.
    async fn candidates(&self, lookup: Lookup) -> Result<Option<Vec<Candidate>>>;

    /// `None` if one has been replaced since it was a candidate.
    async fn passages(&self, ids: Vec<i64>) -> Result<Option<Vec<(Passage, Metadata)>>>;
}

impl Error {
    fn disk_full() -> Self {
        Kind::DiskFull.because("the store's disk is full; nothing was changed")
    }

    fn newer_schema(found: usize, known: usize) -> Self {
        Kind::Conflict.because(format!(
            "its schema version {found} is newer than this llmgw-kb's {known}: upgrade llmgw-kb"
        ))
    }
}
