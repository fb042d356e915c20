//! What the service needs of a store. The tests in `conformance` hold both stores to it.

use crate::{
    error::Result,
    log::{Changes, Cursor, Head, Position},
    records::{Document, DocumentInfo, EmbeddedPassage, NewPassage, Pending, TextHash},
    usage::{DocumentUsage, KeptQuestions, NewUses, Unanswered, UsageList},
};
use async_trait::async_trait;
use llmgw_catalog::{Catalog, Generation};
use llmgw_extract::Metadata;
use llmgw_protocol::Passage;
use std::{collections::HashMap, sync::Arc};

/// Whether a write happened. It is `Stale`, and changes nothing, when the catalog or document that it was
/// prepared from has changed since: prepare it again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Written {
    Done,
    Stale,
}

/// A document's passages in one generation. There is at least one.
pub type Passages = (Generation, Vec<NewPassage>);

/// Every read sees every write that had returned before it began, through any replica.
#[async_trait]
pub trait Store: Send + Sync {
    async fn catalog(&self) -> Result<Arc<Catalog>>;

    /// Drops the generations that `after` does not have. Stale if that would lose documents without
    /// `delete_documents`, or if a collection's new generation lacks one.
    async fn replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Written>;

    /// Deletes a few rows of dropped generations and removed collections. Returns whether there were any.
    async fn sweep(&self) -> Result<bool>;

    /// Whether this is the one process that does background work for the store. Asking renews its lease.
    async fn leads(&self) -> Result<bool>;

    /// Clears the store's files of all that was deleted before this call, if they are this process's own.
    async fn erase(&self) -> Result<()>;

    /// At a clean stop: leaves the data in the form that people expect to copy, with nothing deleted in it.
    async fn flush(&self) -> Result<()>;

    /// By the generations' ids. One that is gone is left out.
    async fn heads(&self, generations: &[&str]) -> Result<HashMap<String, Head>>;

    /// What has happened since the cursor, with up to `limit` added passages.
    async fn changes(&self, generation: &Generation, cursor: Cursor, limit: u32) -> Result<Changes>;

    /// The passages with these ids, in this order. `None` unless all are in these generations: so an index can
    /// never bring out a passage that is deleted, or that the caller may not read.
    async fn passages(&self, generations: &[&str], ids: &[i64]) -> Result<Option<Vec<(Passage, Metadata)>>>;

    /// As [`Self::passages`], and `None` too unless each generation is at this position. It saves a search the
    /// call to [`Self::heads`].
    async fn passages_at(
        &self,
        positions: &[(&str, Position)],
        ids: &[i64],
    ) -> Result<Option<Vec<(Passage, Metadata)>>> {
        check_then_read(self, positions, ids).await
    }

    /// Up to `limit` documents whose names come at or after `from`, bytewise.
    async fn documents(&self, generation: &Generation, from: &str, limit: u32) -> Result<Vec<DocumentInfo>>;

    async fn document(&self, collection: &str, name: &str) -> Result<Option<Document>>;

    /// All of a document's passages, or the one at `ord`, with the document's metadata.
    async fn document_passages(
        &self,
        generation: &Generation,
        name: &str,
        ord: Option<u32>,
    ) -> Result<(Vec<Passage>, Metadata)>;

    /// The first document named after `after`, with its passages.
    async fn next_document(
        &self,
        generation: &Generation,
        after: &str,
    ) -> Result<Option<(Document, Vec<EmbeddedPassage>)>>;

    async fn known_vectors(
        &self,
        generation: &Generation,
        texts: Vec<TextHash>,
    ) -> Result<HashMap<TextHash, Vec<f32>>>;

    /// Replaces a document whole. Stale unless the collection answers from `serving`. `next` is left out if the
    /// collection is no longer moving to it.
    async fn put_document(
        &self,
        document: Arc<Document>,
        serving: Passages,
        next: Option<Passages>,
    ) -> Result<Written>;

    /// Returns whether it was there.
    async fn delete_document(&self, collection: &str, name: &str) -> Result<bool>;

    /// Deletes, in one step, those of these names and digests that are still there. Returns their names.
    async fn delete_documents(&self, collection: &str, listed: Vec<(String, String)>) -> Result<Vec<String>>;

    /// Up to `limit` documents named after `after` that have no passages in the generation yet.
    async fn pending(&self, generation: &Generation, after: &str, limit: u32) -> Result<Vec<Pending>>;

    /// Adds the passages of a pending document. Stale if the document has changed since it was read.
    async fn fill(&self, document: Arc<Document>, passages: Passages) -> Result<Written>;

    /// Adds to the counts of the documents that exist, each named once. A count outlives a replacement of its
    /// document, and goes with its deletion. Returns the uses to offer again, as their documents were being written.
    async fn add_uses(&self, uses: Vec<NewUses>) -> Result<Vec<NewUses>>;

    async fn usage(&self, collection: &str, list: &UsageList, limit: u32) -> Result<Vec<DocumentUsage>>;

    /// Adds the new questions, and deletes the old ones and all those of any other collection. A change of the
    /// catalog deletes those of a collection that stops keeping them.
    async fn keep_questions(&self, kept: Vec<KeptQuestions>) -> Result<()>;

    /// Those last asked at or after `since`: the most often asked first, and then the latest.
    async fn unanswered(&self, collection: &str, since: i64) -> Result<Vec<Unanswered>>;
}

pub(crate) async fn check_then_read(
    store: &(impl Store + ?Sized),
    positions: &[(&str, Position)],
    ids: &[i64],
) -> Result<Option<Vec<(Passage, Metadata)>>> {
    let generations: Vec<_> = positions.iter().map(|&(id, _)| id).collect();
    let heads = store.heads(&generations).await?;
    let is_there =
        |(id, position): &(&str, Position)| heads.get(*id).is_some_and(|head| head.position == *position);
    if positions.iter().all(is_there) { store.passages(&generations, ids).await } else { Ok(None) }
}
