//! The store under `--database`. A replica keeps nothing but a copy of the catalog, which it checks on
//! every request.

mod catalog;
mod connect;
mod facets;
mod lookup;
mod postings;
mod reads;
mod segments;
mod sql;
mod upkeep;
mod words;
mod writes;

pub use connect::Server;

use super::{
    Candidate, Document, DocumentInfo, Embedding, Lookup, NewPassage, Size, Store, TextHash, Written,
};
use crate::{
    catalog::{Catalog, Shelf},
    error::{Error, Result},
};
use async_trait::async_trait;
use catalog::Revised;
use connect::QUICK;
use deadpool_postgres::Pool;
use llmgw_extract::Metadata;
use llmgw_protocol::Passage;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// A pool of their own, so that writes waiting for each other take no connection from searches.
const WRITE_CONNECTIONS: usize = 4;
/// How long searches stay on the primary after the read replica failed.
const REPLICA_REST: Duration = Duration::from_secs(5);

pub struct Postgres {
    reads: Pool,
    writes: Pool,
    replica: Option<Pool>,
    replica_failed: Mutex<Option<Instant>>,
    known: Mutex<Revised>,
    /// After a change, one request loads the catalog and the others wait for it.
    loading: tokio::sync::Mutex<()>,
    leads: Arc<AtomicBool>,
}

impl Postgres {
    pub async fn open(primary: Server, replica: Option<Server>, connections: usize) -> Result<Self> {
        let writes = primary.pool(WRITE_CONNECTIONS, None);
        upkeep::migrate(&writes).await?;
        let known = catalog::load(&writes.get().await?).await?.into();
        let leads = Arc::<AtomicBool>::default();
        tokio::spawn(upkeep::run(primary.pool(1, None), leads.clone()));
        let pool = |server: Server| server.pool(connections, Some(2 * QUICK));
        Ok(Self {
            reads: pool(primary),
            writes,
            replica: replica.map(pool),
            replica_failed: None.into(),
            known,
            loading: Default::default(),
            leads,
        })
    }

    /// Tries the read replica first. The primary answers what the replica cannot, or does not have yet.
    async fn searching<'a, T, F>(&'a self, search: impl Fn(&'a Pool) -> F) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let is_resting = self.replica_failed.lock().is_some_and(|failed| failed.elapsed() < REPLICA_REST);
        if let Some(replica) = self.replica.as_ref().filter(|_| !is_resting) {
            match search(replica).await {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(cause) => {
                    tracing::warn!("searches go to the primary, as the read replica failed: {cause}");
                    *self.replica_failed.lock() = Some(Instant::now());
                }
            }
        }
        search(&self.reads).await
    }
}

#[async_trait]
impl Store for Postgres {
    async fn catalog(&self) -> Result<Arc<Catalog>> {
        // Every request starts here, so this is where a database that hangs becomes a quick 503.
        let silent = |_| Error::overloaded("the database does not answer");
        let asking = async {
            let db = self.reads.get().await?;
            Ok::<_, Error>((catalog::revision(&db).await?, db))
        };
        let (revision, db) = tokio::time::timeout(3 * QUICK, asking).await.map_err(silent)??;
        let current = || Some(self.known.lock().clone()).filter(|known| known.revision == revision);
        if let Some(known) = current() {
            return Ok(known.catalog);
        }
        let _turn = self.loading.lock().await;
        if let Some(known) = current() {
            return Ok(known.catalog);
        }
        let loaded = catalog::load(&db).await?;
        *self.known.lock() = loaded.clone();
        Ok(loaded.catalog)
    }

    async fn replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Written> {
        let known = self.known.lock().clone();
        if !Arc::ptr_eq(&before, &known.catalog) {
            return Ok(Written::Stale);
        }
        let mut connection = self.writes.get().await?;
        let db = connection.transaction().await?;
        let Some(revision) = catalog::replace(&db, &known, &after, delete_documents).await? else {
            return Ok(Written::Stale);
        };
        db.commit().await?;
        *self.known.lock() = Revised { revision, catalog: after.into() };
        Ok(Written::Done)
    }

    fn leads(&self) -> bool {
        self.leads.load(Ordering::Relaxed)
    }

    async fn size(&self, shelf: &Shelf) -> Result<Size> {
        reads::size(&self.reads.get().await?, shelf).await
    }

    async fn documents(&self, shelf: &Shelf, from: &str, limit: u32) -> Result<Vec<DocumentInfo>> {
        reads::documents(&self.reads.get().await?, shelf, from, limit).await
    }

    async fn document_passages(
        &self,
        shelf: &Shelf,
        name: &str,
        ord: Option<u32>,
    ) -> Result<(Vec<Passage>, Metadata)> {
        reads::document_passages(&self.reads.get().await?, shelf, name, ord).await
    }

    async fn known_vectors(
        &self,
        shelf: &Shelf,
        texts: Vec<TextHash>,
    ) -> Result<HashMap<TextHash, Vec<f32>>> {
        reads::known_vectors(&self.writes.get().await?, shelf, &texts).await
    }

    async fn put_document(
        &self,
        shelf: &Shelf,
        document: Document,
        passages: Vec<NewPassage>,
    ) -> Result<Written> {
        let mut connection = self.writes.get().await?;
        let db = connection.transaction().await?;
        writes::lock_collection(&db, &shelf.collection).await?;
        let Some((number, true)) = writes::find_shelf(&db, shelf).await? else { return Ok(Written::Stale) };
        writes::delete_document(&db, &shelf.collection, &document.name).await?;
        let id = writes::insert_document(&db, &shelf.collection, &document).await?;
        writes::insert_passages(&db, number, id, &passages).await?;
        db.commit().await?;
        Ok(Written::Done)
    }

    async fn delete_document(&self, collection: &str, name: &str) -> Result<bool> {
        let mut connection = self.writes.get().await?;
        let db = connection.transaction().await?;
        writes::lock_collection(&db, collection).await?;
        let was_there = writes::delete_document(&db, collection, name).await?;
        db.commit().await?;
        Ok(was_there)
    }

    async fn unshelved(&self, shelf: &Shelf, after: &str, limit: u32) -> Result<Vec<Document>> {
        reads::contents(&self.writes.get().await?, shelf, false, after, limit).await
    }

    async fn shelve(&self, shelf: &Shelf, document: Document, passages: Vec<NewPassage>) -> Result<Written> {
        let mut connection = self.writes.get().await?;
        let db = connection.transaction().await?;
        writes::lock_collection(&db, &shelf.collection).await?;
        let Some((number, _)) = writes::find_shelf(&db, shelf).await? else { return Ok(Written::Stale) };
        let Some(id) = writes::awaiting_shelf(&db, &shelf.collection, number, &document).await? else {
            return Ok(Written::Stale);
        };
        writes::insert_passages(&db, number, id, &passages).await?;
        db.commit().await?;
        Ok(Written::Done)
    }

    async fn next_shelved(&self, shelf: &Shelf, after: &str) -> Result<Option<(Document, Vec<Embedding>)>> {
        let mut connection = self.reads.get().await?;
        let db = connection.transaction().await?;
        db.batch_execute(lookup::SETTINGS).await?;
        let Some(document) = reads::contents(&db, shelf, true, after, 1).await?.pop() else {
            return Ok(None);
        };
        let embeddings = reads::embeddings(&db, shelf, &document.name).await?;
        Ok(Some((document, embeddings)))
    }

    async fn candidates(&self, lookup: Lookup) -> Result<Option<Vec<Candidate>>> {
        let lookup = &lookup;
        self.searching(|pool| async move {
            let mut connection = pool.get().await?;
            let db = connection.transaction().await?;
            db.batch_execute(lookup::SETTINGS).await?;
            lookup::run(&db, lookup).await
        })
        .await
    }

    async fn passages(&self, ids: Vec<i64>) -> Result<Option<Vec<(Passage, Metadata)>>> {
        let ids = &ids;
        self.searching(|pool| async move { reads::passages(&pool.get().await?, ids).await }).await
    }
}
