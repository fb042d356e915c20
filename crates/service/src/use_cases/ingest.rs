//! Takes a document in: cut it, embed what is new, and replace the old one whole.

use crate::{
    audit::{Event, Named},
    capacity::Claim,
    embedding::{Embedder, Urgency, check_dimensions, disagreement},
    error::{Error, Kind, Result, code},
    limits::{DUAL_WRITE_WAIT, LOADING_WAIT},
    passages::{as_given, content_bytes, cut},
    reading::{Footprint, Vector},
    service::Service,
    session::Session,
};
use llmgw_catalog::{Catalog, Collection, Generation};
use llmgw_protocol::links::without_addresses;
use llmgw_store::{Document, NewPassage, Passages, Written};
use std::{collections::HashMap, sync::Arc};
use tokio::time::timeout;

/// Passages that are looked up and embedded together, which bounds the copies of their texts.
const BATCH: usize = 2048;
/// Indexing more than this could outlast the patience of the search that comes next.
const QUICK_TO_INDEX: usize = 2048;
/// Writing this many takes about as long as a search.
const QUICK_TO_WRITE: usize = 64;

pub struct Stored {
    pub passages: usize,
    pub embedded: usize,
}

/// The vectors that a document brings. They mean nothing in another generation than they were sent for.
pub struct Given<'a> {
    generation: &'a Generation,
    vectors: Arc<[Vector]>,
}

impl<'a> Given<'a> {
    pub fn new(generation: &'a Generation, vectors: Vec<Vector>) -> Option<Self> {
        (!vectors.is_empty()).then(|| Self { generation, vectors: vectors.into() })
    }
}

fn writable<'a>(session: &Session, catalog: &'a Catalog, id: &str) -> Result<&'a Collection> {
    let caller = session.caller_in(catalog)?;
    catalog.collection_by_id(id).ok_or_else(|| Kind::NotFound.because("the collection was removed"))?;
    Ok(catalog.find_writable(&caller, id)?)
}

impl Service {
    pub(super) async fn ingest(
        &self,
        session: &Session,
        collection: &str,
        document: Arc<Document>,
        given: Option<Given<'_>>,
        claim: &Claim,
    ) -> Result<Stored> {
        let mut catalog = self.catalog_for(session).await?;
        loop {
            let found = writable(session, &catalog, collection)?;
            let (passages, embedded) = match given.as_ref().filter(|it| *it.generation == found.generation) {
                Some(given) => (self.accept(&catalog, given, &document, claim).await?, 0),
                None => {
                    let (passages, embedded) =
                        self.prepare(&catalog, &found.generation, &document, claim).await?;
                    let clearance = catalog.clearance(&session.caller_in(&catalog)?, found);
                    let embedded = match clearance.is_full() {
                        true => embedded,
                        false => self.visibly_new(found, &clearance, &document.name, &passages).await?,
                    };
                    (passages, embedded)
                }
            };
            let stored = Stored { passages: passages.len(), embedded };
            // A claim of its own, so that a shortage here does not start the whole document again.
            let next_claim = self.capacity.claim(claim.tenant());
            let next = self.prepare_next(&catalog, found, &document, &next_claim).await;
            if self.commit(session, found, document.clone(), passages, next).await? == Written::Done {
                return Ok(stored);
            }
            catalog = self.store.catalog().await?;
        }
    }

    /// The document's passages as it cut and embedded them itself.
    async fn accept(
        &self,
        catalog: &Catalog,
        given: &Given<'_>,
        document: &Arc<Document>,
        claim: &Claim,
    ) -> Result<Vec<NewPassage>> {
        let (generation, tenant) = (given.generation, claim.tenant());
        let calibration = self.calibration(catalog, &generation.model).await?;
        let (shared, vectors, model, claim) =
            (document.clone(), given.vectors.clone(), generation.model.clone(), claim.clone());
        let making = self.capacity.in_bulk(tenant, move |_| {
            let vector_bytes = vectors.iter().map(|vector| size_of_val(&*vector.0)).sum::<usize>();
            let held = content_bytes(Footprint::of(&shared.content)) + vector_bytes;
            as_given(&shared, &vectors, &model, calibration.dimensions, &claim, held)
        });
        let passages = making.await?;
        let embedder = &*self.embedder(catalog.model(&generation.model)?, generation.precision).await?;
        let compare = async {
            let embedded: Vec<_> = passages.iter().map(|passage| &passage.embedded).collect();
            let found = disagreement(embedder, tenant, generation, calibration, &embedded).await?;
            let Some((at, cosine)) = found else { return Ok(()) };
            let message = format!(
                "sections[{at}]: its vector is another model's or another text's: it has a cosine of {cosine:.2} \
                 with that of {}. Use a collection with the model that made it, or leave the vectors out",
                generation.model
            );
            Err(Kind::Unreadable.because(message).coded(code::WRONG_VECTORS))
        };
        self.sampling.check(generation, &document.name, compare).await?;
        Ok(passages)
    }

    /// A move would never catch up with steady writes, unless they fill its generation too. A new model that
    /// is slow or down must not stop them, though: the move takes what is missed here.
    async fn prepare_next(
        &self,
        catalog: &Catalog,
        collection: &Collection,
        document: &Arc<Document>,
        claim: &Claim,
    ) -> Option<Passages> {
        let next = catalog
            .next_generation(collection)
            .filter(|next| !self.stuck_moves.lock().contains_key(&next.id))?;
        let (passages, _) =
            timeout(DUAL_WRITE_WAIT, self.prepare(catalog, &next, document, claim)).await.ok()?.ok()?;
        Some((next, passages))
    }

    pub(super) async fn commit(
        &self,
        session: &Session,
        collection: &Collection,
        document: Arc<Document>,
        passages: Vec<NewPassage>,
        next: Option<Passages>,
    ) -> Result<Written> {
        let (Collection { id, owner, generation, .. }, is_large) =
            (collection, passages.len() > QUICK_TO_INDEX);
        let turn = self.capacity.writes.turn(owner).await;
        let is_quick = passages.len() <= QUICK_TO_WRITE;
        let writing = async {
            // Embedding can take minutes, and the key may have been revoked meanwhile.
            writable(session, &*self.catalog_for(session).await?, id)?;
            Ok::<_, Error>(
                self.store.put_document(document.clone(), (generation.clone(), passages), next).await?,
            )
        };
        let written = if is_quick { writing.await? } else { self.capacity.on_a_core(owner, writing).await? };
        drop(turn);
        if written == Written::Done {
            self.audit(session, Event::Stored(Named::new(collection, &document.name)));
            self.indexes.keep_up(generation, owner);
            if is_large {
                // The document is stored whatever comes of this.
                timeout(LOADING_WAIT, self.indexes.load(generation, owner)).await.ok();
            }
        }
        Ok(written)
    }

    /// The document's passages in this generation, and how many had to be embedded.
    pub(super) async fn prepare(
        &self,
        catalog: &Catalog,
        generation: &Generation,
        document: &Arc<Document>,
        claim: &Claim,
    ) -> Result<(Vec<NewPassage>, usize)> {
        let dimensions = self.calibration(catalog, &generation.model).await?.dimensions;
        let embedder = &*self.embedder(catalog.model(&generation.model)?, generation.precision).await?;
        let window = embedder.window(&generation.model, generation.max_tokens).await?;
        let attempt = |window| async move {
            let (document, shared) = (document.clone(), claim.clone());
            let cutting = self.capacity.in_bulk(claim.tenant(), move |is_abandoned| {
                let held = content_bytes(Footprint::of(&document.content));
                cut(&document, &window, dimensions, &shared, held, is_abandoned)
            });
            let mut passages = cutting.await?;
            let embedded =
                self.embed_passages(embedder, claim.tenant(), generation, dimensions, &mut passages).await?;
            Ok((passages, embedded))
        };
        window.after(&generation.document_prefix).narrowing(attempt).await
    }

    /// Gives each passage its vector. Only a text that the generation does not hold is embedded, and only once.
    async fn embed_passages(
        &self,
        embedder: &dyn Embedder,
        tenant: &str,
        generation: &Generation,
        dimensions: usize,
        passages: &mut [NewPassage],
    ) -> Result<usize> {
        let mut first = HashMap::new();
        let distinct: Vec<_> = (0..passages.len())
            .filter(|&at| *first.entry(passages[at].text_hash).or_insert(at) == at)
            .collect();
        let mut embedded = 0;
        for batch in distinct.chunks(BATCH) {
            let hashes = batch.iter().map(|&at| passages[at].text_hash).collect();
            let mut vectors = self.store.known_vectors(generation, hashes).await?;
            let new = batch.iter().map(|&at| &passages[at]).filter(|it| !vectors.contains_key(&it.text_hash));
            let (hashes, texts): (Vec<_>, Vec<_>) = new
                .map(|it| {
                    (
                        it.text_hash,
                        format!("{}{}", generation.document_prefix, without_addresses(&it.embedded.text)),
                    )
                })
                .unzip();
            let made = embedder.embed(tenant, &generation.model, texts, Urgency::Document).await?;
            embedded += made.len();
            self.metrics.embedded_passages.inc_by(made.len() as u64);
            vectors.extend(hashes.into_iter().zip(made));
            for &at in batch {
                let vector = vectors.remove(&passages[at].text_hash).unwrap_or_default();
                check_dimensions(&generation.model, &vector, dimensions)?;
                passages[at].embedded.vector = vector;
            }
        }
        for at in 0..passages.len() {
            let original = first[&passages[at].text_hash];
            if original != at {
                passages[at].embedded.vector = passages[original].embedded.vector.clone();
            }
        }
        Ok(embedded)
    }
}
