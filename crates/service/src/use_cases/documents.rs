//! The documents of a collection.

use super::upload::Upload;
use crate::{
    capacity::aside,
    error::{Error, Kind, Result},
    limits::MAX_PAGE,
    passages::{content_bytes, expected_bytes},
    reading::{Read, Source, check_document_name},
    service::Service,
    session::Session,
    source,
};
use bytes::Bytes;
use llmgw_catalog::Collection;
use llmgw_extract::{MAX_FILE_BYTES, Metadata};
use llmgw_protocol::Passage;
use llmgw_store::{Document, DocumentInfo};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A text of this size is stored with too little work to hold up other requests.
const SMALL_UPLOAD_BYTES: usize = 16 << 10;

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Ingested {
    pub passages: usize,
    /// How many of them were new to the collection.
    pub embedded: usize,
    /// Says what part of a file could not be read.
    pub warning: Option<String>,
}

/// Where an upload is to go. Rights are checked when it is made, and again when the document is stored.
pub struct Destination {
    collection: Collection,
    name: String,
    source: Source,
}

fn no_document(name: &str) -> Error {
    Kind::NotFound.because(format!("no document {name:?}"))
}

impl Service {
    pub async fn documents(
        &self,
        session: &Session,
        collection: &str,
        from: &str,
        limit: Option<u32>,
    ) -> Result<Vec<DocumentInfo>> {
        let limit = limit.unwrap_or(MAX_PAGE);
        if limit > MAX_PAGE {
            return Err(Kind::Invalid.because(format!("limit is at most {MAX_PAGE}")));
        }
        let caller = session.caller()?;
        let collection = session.catalog.find_readable(&caller, collection)?;
        let _turn = self.capacity.listings.turn(caller.tenant()).await;
        Ok(self.store.documents(&collection.generation, from, limit).await?)
    }

    pub async fn document(&self, session: &Session, collection: &str, name: &str) -> Result<Vec<Passage>> {
        check_document_name(name)?;
        let caller = session.caller()?;
        let collection = session.catalog.find_readable(&caller, collection)?;
        let _turn = self.capacity.listings.turn(caller.tenant()).await;
        let (passages, metadata) = self.store.document_passages(&collection.generation, name, None).await?;
        if passages.is_empty() {
            return Err(no_document(name));
        }
        Ok(passages.into_iter().map(|passage| source::described(passage, &metadata, &[collection])).collect())
    }

    pub async fn delete_document(&self, session: &Session, collection: &str, name: &str) -> Result<()> {
        check_document_name(name)?;
        let collection = session.catalog.find_writable(&session.caller()?, collection)?;
        let _turn = self.capacity.writes.turn(session.tenant()).await;
        self.tally.forget(&collection.id, name);
        if self.store.delete_document(&collection.id, name).await? { Ok(()) } else { Err(no_document(name)) }
    }

    /// With `file_metadata` the upload is a file, and without it a [`crate::reading::Text`].
    pub fn begin_upload(
        &self,
        session: &Session,
        collection: &str,
        name: String,
        file_metadata: Option<Metadata>,
        declared_bytes: usize,
    ) -> Result<(Destination, Upload)> {
        let collection = session.catalog.find_writable(&session.caller()?, collection)?.clone();
        check_document_name(&name)?;
        let source =
            file_metadata.map_or(Source::Text, |metadata| Source::File { name: name.clone(), metadata });
        let upload = Upload::new(
            self.capacity.uploads.empty(&collection.owner),
            MAX_FILE_BYTES as usize,
            declared_bytes,
        )?;
        Ok((Destination { collection, name, source }, upload))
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
        let Destination { collection, name, source } = destination;
        let generation = &collection.generation;
        let dimensions = self.calibration(&session.catalog, &generation.model).await?.dimensions;
        let claim = self.capacity.claim(&collection.owner);
        let admit = |footprint| match content_bytes(footprint) {
            content if content > self.capacity.document_bytes() => claim.cover(content),
            content => claim.expect(content + expected_bytes(footprint, generation.max_tokens, dimensions)),
        };
        let attempt = || async {
            let Read { content, digest, warning } =
                self.reader.read(claim.tenant(), &source, &bytes, &admit).await?;
            let document = Arc::new(Document::new(name.clone(), digest, content));
            let stored = self.ingest(session, &collection.id, document, &claim).await?;
            Ok(Ingested { passages: stored.passages, embedded: stored.embedded, warning })
        };
        claim.retrying(attempt).await
    }
}
