//! The embedded store, under `--data`: one SQLite file, which one process owns.

mod catalog;
mod database;
mod erasure;
mod log;
mod reads;
mod usage;
mod writes;

use crate::{
    error::Result,
    generations::Transitions,
    log::{Changes, Cursor, Deltas, Head},
    records::{Document, DocumentInfo, EmbeddedPassage, Pending, TextHash},
    store::{Passages, Store, Written},
    usage::{DocumentUsage, KeptQuestions, NewUses, Unanswered, UsageList},
};
use async_trait::async_trait;
use database::Database;
use llmgw_catalog::{Catalog, Generation};
use llmgw_extract::Metadata;
use llmgw_protocol::Passage;
use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};
use tokio::task::spawn_blocking;

const IDLE_READERS: usize = 16;

pub struct Sqlite(Arc<Shared>);

struct Shared {
    /// Writes wait for it without holding a thread, which searches need.
    writer: Arc<tokio::sync::Mutex<Connection>>,
    readers: Mutex<Vec<Connection>>,
    /// Every request asks for these two, and no other process changes them.
    catalog: RwLock<Arc<Catalog>>,
    heads: RwLock<HashMap<String, Head>>,
    database: Database,
}

impl Shared {
    /// Commits, and makes the new heads of these generations known.
    fn commit(&self, db: rusqlite::Transaction, generations: impl IntoIterator<Item = String>) -> Result<()> {
        let heads = generations.into_iter().map(|id| Ok((log::head(&db, &id)?, id)));
        let heads = heads.collect::<Result<Vec<_>>>()?;
        db.commit()?;
        let mut known = self.heads.write();
        for (head, id) in heads {
            match head {
                Some(head) => known.insert(id, head),
                None => known.remove(&id),
            };
        }
        Ok(())
    }
}

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self> {
        let database = Database::open(folder)?;
        let db = database.connect()?;
        Ok(Self(Arc::new(Shared {
            catalog: RwLock::new(catalog::load(&db)?.into()),
            heads: log::all_heads(&db)?.into(),
            writer: Arc::new(db.into()),
            readers: Mutex::default(),
            database,
        })))
    }

    /// Sees the database as it was at one moment.
    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        spawn_blocking(move || {
            let idle = shared.readers.lock().pop();
            let mut db = idle.map_or_else(|| shared.database.connect(), Ok)?;
            let result = work(&*db.transaction()?);
            let mut readers = shared.readers.lock();
            if readers.len() < IDLE_READERS {
                readers.push(db);
            }
            result
        })
        .await?
    }

    /// Once it has begun, it runs to its end even if the request is dropped, so the heads never miss a commit.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection, &Shared) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let mut db = shared.writer.clone().lock_owned().await;
        spawn_blocking(move || work(&mut db, &shared)).await?
    }

    async fn write_logged<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &mut Deltas<String>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(|db, shared| {
            let (db, mut deltas) = (db.transaction()?, Deltas::new());
            let outcome = work(&db, &mut deltas)?;
            let changed = log::append(&db, deltas)?;
            shared.commit(db, changed).map(|()| outcome)
        })
        .await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(self.0.catalog.read().clone())
    }

    async fn replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Written> {
        self.write(move |db, shared| {
            if !Arc::ptr_eq(&before, &shared.catalog.read()) {
                return Ok(Written::Stale);
            }
            let (db, changes) = (db.transaction()?, before.changes_to(&after));
            let transitions = Transitions::between(&before, &after, &changes);
            if catalog::replace(&db, &changes, &transitions, delete_documents)? == Written::Stale {
                return Ok(Written::Stale);
            }
            let created = transitions.created.into_iter().map(|(generation, _)| generation);
            shared.commit(db, created.chain(transitions.dropped).map(|generation| generation.id))?;
            *shared.catalog.write() = after.into();
            Ok(Written::Done)
        })
        .await
    }

    async fn sweep(&self) -> Result<bool> {
        self.write_logged(|db, _| catalog::sweep(db)).await
    }

    async fn leads(&self) -> Result<bool> {
        Ok(true)
    }

    async fn erase(&self) -> Result<()> {
        let deletions = self.read(erasure::deletions).await?;
        if deletions == 0 {
            return Ok(());
        }
        let mut next = Some(0);
        while let Some(start) = next {
            next = self.write(move |db, shared| erasure::step(db, &shared.database.file, start)).await?;
        }
        self.write(move |db, _| erasure::record_erased(db, deletions)).await
    }

    /// Without the checkpoint, recent writes are only in the `-wal` file beside the database.
    async fn flush(&self) -> Result<()> {
        while self.sweep().await? {}
        self.erase().await?;
        self.write(|db, _| erasure::checkpoint(db)).await
    }

    async fn heads(&self, generations: &[&str]) -> Result<HashMap<String, Head>> {
        let heads = self.0.heads.read();
        Ok(generations.iter().filter_map(|&id| Some((id.into(), *heads.get(id)?))).collect())
    }

    async fn changes(&self, generation: &Generation, cursor: Cursor, limit: u32) -> Result<Changes> {
        let id = generation.id.clone();
        self.read(move |db| log::changes(db, &id, cursor, limit)).await
    }

    async fn passages(&self, generations: &[&str], ids: &[i64]) -> Result<Option<Vec<(Passage, Metadata)>>> {
        let (generations, ids): (Vec<String>, _) =
            (generations.iter().map(|&id| id.into()).collect(), ids.to_vec());
        let found: Option<_> = self
            .read(move |db| ids.into_iter().map(|id| reads::passage_by_id(db, &generations, id)).collect())
            .await?;
        if found.is_none() {
            // Lets the write that took the passage make its head known, before the search starts again.
            drop(self.0.writer.lock().await);
        }
        Ok(found)
    }

    async fn documents(&self, generation: &Generation, from: &str, limit: u32) -> Result<Vec<DocumentInfo>> {
        let (generation, from) = (generation.clone(), from.to_owned());
        self.read(move |db| reads::documents(db, &generation, &from, limit)).await
    }

    async fn document(&self, collection: &str, name: &str) -> Result<Option<Document>> {
        let (collection, name) = (collection.to_owned(), name.to_owned());
        self.read(move |db| reads::document(db, &collection, &name)).await
    }

    async fn document_passages(
        &self,
        generation: &Generation,
        name: &str,
        ord: Option<u32>,
    ) -> Result<(Vec<Passage>, Metadata)> {
        let (generation, name) = (generation.clone(), name.to_owned());
        self.read(move |db| reads::document_passages(db, &generation, &name, ord)).await
    }

    async fn next_document(
        &self,
        generation: &Generation,
        after: &str,
    ) -> Result<Option<(Document, Vec<EmbeddedPassage>)>> {
        let (generation, after) = (generation.clone(), after.to_owned());
        self.read(move |db| reads::next_document(db, &generation, &after)).await
    }

    async fn known_vectors(
        &self,
        generation: &Generation,
        texts: Vec<TextHash>,
    ) -> Result<HashMap<TextHash, Vec<f32>>> {
        let generation = generation.clone();
        self.read(move |db| {
            let known = |text| {
                reads::vector_of(db, &generation, &text).map(|vector| Some((text, vector?))).transpose()
            };
            texts.into_iter().filter_map(known).collect()
        })
        .await
    }

    async fn put_document(
        &self,
        document: Arc<Document>,
        serving: Passages,
        next: Option<Passages>,
    ) -> Result<Written> {
        self.write_logged(move |db, deltas| writes::put(db, deltas, &document, &serving, next.as_ref())).await
    }

    async fn delete_document(&self, collection: &str, name: &str) -> Result<bool> {
        let (collection, name) = (collection.to_owned(), name.to_owned());
        self.write_logged(move |db, deltas| writes::delete(db, deltas, &collection, &name)).await
    }

    async fn delete_documents(&self, collection: &str, listed: Vec<(String, String)>) -> Result<Vec<String>> {
        let collection = collection.to_owned();
        self.write(move |db, shared| {
            let (db, mut changed, mut deleted) = (db.transaction()?, BTreeSet::new(), Vec::new());
            for (name, digest) in listed {
                let mut deltas = Deltas::new();
                if writes::has_digest(&db, &collection, &name, &digest)?
                    && writes::delete(&db, &mut deltas, &collection, &name)?
                {
                    changed.extend(log::append(&db, deltas)?);
                    deleted.push(name);
                }
            }
            shared.commit(db, changed).map(|()| deleted)
        })
        .await
    }

    async fn pending(&self, generation: &Generation, after: &str, limit: u32) -> Result<Vec<Pending>> {
        let (generation, after) = (generation.clone(), after.to_owned());
        self.read(move |db| reads::pending(db, &generation, &after, limit)).await
    }

    async fn fill(&self, document: Arc<Document>, passages: Passages) -> Result<Written> {
        self.write_logged(move |db, deltas| writes::fill(db, deltas, &document, &passages)).await
    }

    async fn add_uses(&self, uses: Vec<NewUses>) -> Result<Vec<NewUses>> {
        self.write_logged(move |db, _| usage::add_uses(db, &uses).map(|()| Vec::new())).await
    }

    async fn usage(&self, collection: &str, list: &UsageList, limit: u32) -> Result<Vec<DocumentUsage>> {
        let (collection, list) = (collection.to_owned(), list.clone());
        self.read(move |db| usage::list(db, &collection, &list, limit)).await
    }

    async fn keep_questions(&self, kept: Vec<KeptQuestions>) -> Result<()> {
        self.write_logged(move |db, _| usage::keep_questions(db, &kept)).await
    }

    async fn unanswered(&self, collection: &str, since: i64) -> Result<Vec<Unanswered>> {
        let collection = collection.to_owned();
        self.read(move |db| usage::unanswered(db, &collection, since)).await
    }
}
