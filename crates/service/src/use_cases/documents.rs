//! The documents of a collection.

use super::{ingest::Given, syncing::Mark, upload::Upload};
use crate::{
    audit::{Event, Named},
    capacity::aside,
    error::{Error, Kind, Result},
    limits::MAX_PAGE,
    passages::{content_bytes, expected_bytes},
    reading::{Read, Source, check_document_name},
    service::Service,
    session::Session,
};
use bytes::Bytes;
use llmgw_catalog::{Caller, Collection, own_readers};
use llmgw_extract::MAX_FILE_BYTES;
use llmgw_protocol::{Passage, READERS_FIELD};
use llmgw_store::{Document, DocumentInfo};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A text of this size is stored with too little work to hold up other requests.
const SMALL_UPLOAD_BYTES: usize = 16 << 10;

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Ingested {
    pub passages: usize,
    /// How many of them were new to the collection. For a key from which documents may be hidden, how many were
    /// new to this document.
    pub embedded: usize,
    /// Says what part of a file could not be read.
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Listed {
    #[serde(flatten)]
    pub document: DocumentInfo,
    /// Whether a restriction covers it, or it has readers of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restricted: bool,
    #[serde(flatten)]
    pub mark: Mark,
}

/// Where an upload is to go. Rights are checked when it is made, and again when the document is stored.
pub struct Destination {
    collection: Collection,
    name: String,
    source: Source,
    mark: Mark,
}

fn no_document(name: &str) -> Error {
    Kind::NotFound.because(format!("no document {name:?}"))
}

impl Service {
    /// With `hidden`, a key that writes the collection is also given the names of documents that it may not
    /// read, so that it can keep them in step with their source.
    pub async fn documents(
        &self,
        session: &Session,
        collection: &str,
        from: &str,
        limit: Option<u32>,
        hidden: bool,
    ) -> Result<Vec<Listed>> {
        let limit = limit.unwrap_or(MAX_PAGE);
        if limit > MAX_PAGE {
            return Err(Kind::Invalid.because(format!("limit is at most {MAX_PAGE}")));
        }
        let caller = session.caller()?;
        let collection = session.catalog.find_readable(&caller, collection)?;
        let _turn = self.capacity.listings.turn(caller.tenant()).await;
        let clearance = session.catalog.clearance(&caller, collection);
        let is_managing = hidden && caller.check_writes(&collection.owner).is_ok();
        let listing =
            session.catalog.clearance(&if is_managing { Caller::admin() } else { caller }, collection);
        let documents = self.visible_documents(collection, &listing, from, limit).await?;
        if let (Some(first), Some(last)) = (documents.first(), documents.last()) {
            let (collection, count) = (collection.path(), documents.len());
            self.audit(session, Event::Listed { collection, first: &first.name, last: &last.name, count });
        }
        let clearance = self.tightened(&clearance, collection).await?;
        let listed = |mut document: DocumentInfo| {
            let restricted = own_readers(&document.metadata).is_some()
                || session.catalog.restrictions_of(collection).any(|it| it.covers(&document.name));
            let mark = Mark::take_from(&mut document.metadata);
            if !clearance.admits(&document.name, &document.metadata) {
                document.metadata.clear();
            }
            document.metadata.remove(READERS_FIELD);
            Listed { document, restricted, mark }
        };
        Ok(documents.into_iter().map(listed).collect())
    }

    pub async fn document(&self, session: &Session, collection: &str, name: &str) -> Result<Vec<Passage>> {
        check_document_name(name)?;
        let caller = session.caller()?;
        let collection = session.catalog.find_readable(&caller, collection)?;
        let _turn = self.capacity.listings.turn(caller.tenant()).await;
        let clearance = session.catalog.clearance(&caller, collection);
        let passages = self.visible_passages(session, (collection, &clearance), name, None).await?;
        if passages.is_empty() {
            return Err(no_document(name));
        }
        self.audit(session, Event::given(vec![Named::new(collection, name)]));
        Ok(passages)
    }

    /// A document that the caller may not read is deleted only with `hidden`.
    pub async fn delete_document(
        &self,
        session: &Session,
        collection: &str,
        name: &str,
        hidden: bool,
    ) -> Result<()> {
        check_document_name(name)?;
        let caller = session.caller()?;
        let collection = session.catalog.find_writable(&caller, collection)?;
        let _turn = self.capacity.writes.turn(session.tenant()).await;
        self.reauthenticate(session).await?;
        let clearance = session.catalog.clearance(&caller, collection);
        let is_allowed = hidden
            || clearance.is_full()
            || !self.visible_passages(session, (collection, &clearance), name, Some(0)).await?.is_empty();
        if !(is_allowed && self.store.delete_document(&collection.id, name).await?) {
            let hint = if hidden { "" } else { "; one that this key may not read takes `hidden=true`" };
            return Err(Kind::NotFound.because(format!("no document {name:?}{hint}")));
        }
        self.tally.forget(&collection.id, name);
        self.audit(session, Event::Removed(Named::new(collection, name)));
        Ok(())
    }

    pub fn begin_upload(
        &self,
        session: &Session,
        collection: &str,
        name: String,
        source: Source,
        mark: Mark,
        declared_bytes: usize,
    ) -> Result<(Destination, Upload)> {
        let collection = session.catalog.find_writable(&session.caller()?, collection)?.clone();
        check_document_name(&name)?;
        mark.check()?;
        let upload = Upload::new(
            self.capacity.uploads.empty(&collection.owner),
            MAX_FILE_BYTES as usize,
            declared_bytes,
        )?;
        Ok((Destination { collection, name, source, mark }, upload))
    }

    /// The work counts against the collection's owner, whoever sends the document.
    pub async fn put_document(
        self: &Arc<Self>,
        session: &Session,
        destination: Destination,
        upload: Upload,
    ) -> Result<Ingested> {
        let ((bytes, room), service, session) = (upload.finish(), self.clone(), session.clone());
        let is_small = matches!(destination.source, Source::Text) && bytes.len() <= SMALL_UPLOAD_BYTES;
        let storing = async move {
            let _room = room;
            service.store_upload(&session, destination, bytes).await
        };
        if is_small { storing.await } else { aside(storing).await? }
    }

    async fn store_upload(
        &self,
        session: &Session,
        destination: Destination,
        bytes: Bytes,
    ) -> Result<Ingested> {
        let Destination { collection, name, source, mark } = destination;
        let generation = &collection.generation;
        let dimensions = self.calibration(&session.catalog, &generation.model).await?.dimensions;
        let claim = self.capacity.claim(&collection.owner);
        let admit = |footprint| match content_bytes(footprint) {
            content if content > self.capacity.document_bytes() => claim.cover(content),
            content => claim.expect(content + expected_bytes(footprint, generation.max_tokens, dimensions)),
        };
        let attempt = || async {
            let Read { mut content, digest, warning, vectors } =
                self.reader.read(claim.tenant(), &source, &bytes, &admit).await?;
            match source {
                Source::File { .. } if !content.metadata.contains_key(READERS_FIELD) => {
                    self.keep_own_readers(&collection, &name, &mut content.metadata).await?;
                }
                _ => self.take_own_readers(session, &collection, &mut content.metadata).await?,
            }
            mark.put_in(&mut content.metadata);
            let warning = mark.missed_restriction(&session.catalog, &collection, &name).or(warning);
            let document = Arc::new(Document::new(name.clone(), digest, content));
            let given = Given::new(generation, vectors);
            let stored = self.ingest(session, &collection.id, document, given, &claim).await?;
            Ok(Ingested { passages: stored.passages, embedded: stored.embedded, warning })
        };
        claim.retrying(attempt).await
    }
}
