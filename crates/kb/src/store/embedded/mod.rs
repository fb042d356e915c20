//! The store under `--data`: SQLite holds the truth, and each shelf has an index in memory.
//!
//! A write commits, then updates the index, all under the writer's lock. A search that falls between the
//! two finds a passage gone and starts again, so it sees a document wholly old or wholly new.

mod database;
mod index;
mod lookup;
mod rows;
mod snapshots;
#[cfg(test)]
mod tests;
mod upkeep;

use super::{
    Candidate, Document, DocumentInfo, Embedding, Lookup, NewPassage, Size, Store, TextHash, Written,
};
use crate::{
    catalog::{Action, Catalog, Shelf},
    error::{Kind, Result},
    work::blocking,
};
use async_trait::async_trait;
use database::Database;
use index::Index;
use llmgw_extract::Metadata;
use llmgw_protocol::Passage;
use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use snapshots::Snapshots;
use std::{collections::HashMap, path::Path, sync::Arc};

const IDLE_READERS: usize = 16;

pub struct Embedded(Arc<Shared>);

struct Shared {
    /// Writes wait for it without holding a thread, which searches need.
    writer: Arc<tokio::sync::Mutex<Connection>>,
    readers: Mutex<Vec<Connection>>,
    state: RwLock<State>,
    snapshots: Snapshots,
    database: Database,
}

impl Shared {
    fn with_reader<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let mut db = idle.map_or_else(|| self.database.connect(), Ok)?;
        let result = work(&*db.transaction()?);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(db);
        }
        result
    }
}

#[derive(Clone)]
struct State {
    catalog: Arc<Catalog>,
    /// By shelf id, for exactly the catalog's shelves.
    indexes: Arc<HashMap<String, Arc<RwLock<Index>>>>,
}

impl State {
    fn serves(&self, shelf: &Shelf) -> bool {
        self.catalog.collection_by_id(&shelf.collection).is_some_and(|collection| collection.shelf == *shelf)
    }

    /// The index of a shelf that has room for these passages, if the shelf is still there.
    fn index_for(&self, shelf: &Shelf, passages: &[NewPassage]) -> Result<Option<&RwLock<Index>>> {
        match self.indexes.get(&shelf.id) {
            Some(index) if index.read().size().passages + passages.len() as u64 > index::MAX_PASSAGES => {
                Err(Kind::TooLarge
                    .because(format!("a collection holds at most {} passages", index::MAX_PASSAGES)))
            }
            index => Ok(index.map(Arc::as_ref)),
        }
    }

    /// Drops a document from the shelf that its collection is moving to, if there is one.
    fn unshelve(&self, collection: &str, document: i64) {
        let next = self.catalog.collection_by_id(collection).and_then(|it| self.catalog.next_shelf(it));
        if let Some(index) = next.and_then(|shelf| self.indexes.get(&shelf.id)) {
            index.write().remove(document);
        }
    }
}

impl Embedded {
    pub fn open(folder: &Path) -> Result<Self> {
        let store = Self::load(folder)?;
        let shared = store.0.clone();
        std::thread::spawn(|| upkeep::run(shared));
        Ok(store)
    }

    fn load(folder: &Path) -> Result<Self> {
        let database = Database::open(folder)?;
        let db = database.connect()?;
        let mut catalog = Catalog::default();
        for record in db.prepare("SELECT kind, record FROM catalog")?.query_map([], |row| row.try_into())? {
            let (kind, json): (String, String) = record?;
            catalog.restore(&kind, &json)?;
        }
        let snapshots = Snapshots::within(folder);
        let mut indexes = HashMap::new();
        let mut passages = 0;
        for shelf in catalog.shelves() {
            let index = snapshots.load(&db, &shelf)?;
            passages += index.size().passages;
            indexes.insert(shelf.id, Arc::new(RwLock::new(index)));
        }
        tracing::info!("opened {} with {passages} passages", folder.display());
        let state = RwLock::new(State { catalog: catalog.into(), indexes: indexes.into() });
        Ok(Self(Arc::new(Shared {
            writer: Arc::new(db.into()),
            readers: Mutex::default(),
            state,
            snapshots,
            database,
        })))
    }

    fn state(&self) -> State {
        self.0.state.read().clone()
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        blocking(move || shared.with_reader(work)).await
    }

    /// Runs to its end even if the request is dropped, so an index never misses a commit.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection, State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let mut db = shared.writer.clone().lock_owned().await;
        blocking(move || {
            let state = shared.state.read().clone();
            work(&mut db, state)
        })
        .await
    }
}

#[async_trait]
impl Store for Embedded {
    async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(self.state().catalog)
    }

    async fn replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Written> {
        let shared = self.0.clone();
        self.write(move |db, state| {
            if !Arc::ptr_eq(&before, &state.catalog) {
                return Ok(Written::Stale);
            }
            let db = db.transaction()?;
            let shelves: HashMap<_, _> = after.collections.iter().map(|it| (&it.id, &it.shelf)).collect();
            for old in before.collections.iter() {
                match shelves.get(&old.id) {
                    None if !delete_documents && rows::has_documents(&db, &old.id)? => {
                        return Ok(Written::Stale);
                    }
                    None => drop(db.execute("DELETE FROM documents WHERE collection = ?", [&old.id])?),
                    Some(&new)
                        if *new != old.shelf && !rows::contents(&db, new, false, "", 1)?.is_empty() =>
                    {
                        return Ok(Written::Stale);
                    }
                    Some(_) => {}
                }
            }
            let kept =
                |shelf: Shelf| (shelf.id.clone(), state.indexes.get(&shelf.id).cloned().unwrap_or_default());
            let indexes: HashMap<_, _> = after.shelves().map(kept).collect();
            for shelf in state.indexes.keys().filter(|shelf| !indexes.contains_key(*shelf)) {
                db.execute("DELETE FROM passages WHERE shelf = ?", [shelf])?;
                db.execute("DELETE FROM snapshots WHERE shelf = ?", [shelf])?;
            }
            for change in before.changes_to(&after) {
                match change.action {
                    Action::Remove => db.execute(
                        "DELETE FROM catalog WHERE kind = ? AND key = ?",
                        [change.kind, &change.key],
                    ),
                    _ => db.execute(
                        "REPLACE INTO catalog VALUES (?, ?, ?)",
                        [change.kind, &change.key, &change.json],
                    ),
                }?;
            }
            db.commit()?;
            *shared.state.write() = State { catalog: after.into(), indexes: indexes.into() };
            Ok(Written::Done)
        })
        .await
    }

    fn leads(&self) -> bool {
        true
    }

    /// Without it, recent writes are only in the `-wal` file beside the database.
    async fn flush(&self) -> Result<()> {
        self.write(|db, _| match db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            false => Ok(()),
            true => Err(Kind::Unavailable.because("the database is being read: keep its -wal file with it")),
        })
        .await
    }

    async fn size(&self, shelf: &Shelf) -> Result<Size> {
        Ok(self.state().indexes.get(&shelf.id).map(|index| index.read().size()).unwrap_or_default())
    }

    async fn documents(&self, shelf: &Shelf, from: &str, limit: u32) -> Result<Vec<DocumentInfo>> {
        let (shelf, from) = (shelf.clone(), from.to_owned());
        self.read(move |db| rows::documents(db, &shelf, &from, limit)).await
    }

    async fn document_passages(
        &self,
        shelf: &Shelf,
        name: &str,
        ord: Option<u32>,
    ) -> Result<(Vec<Passage>, Metadata)> {
        let (shelf, name) = (shelf.clone(), name.to_owned());
        self.read(move |db| rows::document_passages(db, &shelf, &name, ord)).await
    }

    async fn known_vectors(
        &self,
        shelf: &Shelf,
        texts: Vec<TextHash>,
    ) -> Result<HashMap<TextHash, Vec<f32>>> {
        let shelf = shelf.clone();
        self.read(move |db| {
            let known =
                |text| rows::vector_of(db, &shelf, &text).map(|vector| Some((text, vector?))).transpose();
            texts.into_iter().filter_map(known).collect()
        })
        .await
    }

    async fn put_document(
        &self,
        shelf: &Shelf,
        document: Document,
        passages: Vec<NewPassage>,
    ) -> Result<Written> {
        let shelf = shelf.clone();
        self.write(move |db, state| {
            let Some(index) = state.index_for(&shelf, &passages)?.filter(|_| state.serves(&shelf)) else {
                return Ok(Written::Stale);
            };
            let db = db.transaction()?;
            let old = rows::delete_document(&db, &shelf.collection, &document.name)?;
            let id = rows::insert_document(&db, &shelf.collection, &document)?;
            let entries = rows::insert_passages(&db, &shelf, id, passages)?;
            db.commit()?;
            old.inspect(|&old| state.unshelve(&shelf.collection, old));
            let mut index = index.write();
            old.inspect(|&old| index.remove(old));
            index.insert(id, document.name, document.content.metadata, &entries);
            Ok(Written::Done)
        })
        .await
    }

    async fn delete_document(&self, collection: &str, name: &str) -> Result<bool> {
        let (collection, name) = (collection.to_owned(), name.to_owned());
        self.write(move |db, state| {
            let db = db.transaction()?;
            let Some(id) = rows::delete_document(&db, &collection, &name)? else { return Ok(false) };
            db.commit()?;
            state.unshelve(&collection, id);
            let shelf = state.catalog.collection_by_id(&collection).map(|it| &it.shelf.id);
            shelf.and_then(|shelf| state.indexes.get(shelf)).inspect(|index| index.write().remove(id));
            Ok(true)
        })
        .await
    }

    async fn unshelved(&self, shelf: &Shelf, after: &str, limit: u32) -> Result<Vec<Document>> {
        let (shelf, after) = (shelf.clone(), after.to_owned());
        self.read(move |db| rows::contents(db, &shelf, false, &after, limit)).await
    }

    async fn shelve(&self, shelf: &Shelf, document: Document, passages: Vec<NewPassage>) -> Result<Written> {
        let shelf = shelf.clone();
        self.write(move |db, state| {
            let db = db.transaction()?;
            let index = state.index_for(&shelf, &passages)?;
            let Some((index, id)) = index.zip(rows::awaiting_shelf(&db, &shelf, &document)?) else {
                return Ok(Written::Stale);
            };
            let entries = rows::insert_passages(&db, &shelf, id, passages)?;
            db.commit()?;
            index.write().insert(id, document.name, document.content.metadata, &entries);
            Ok(Written::Done)
        })
        .await
    }

    async fn next_shelved(&self, shelf: &Shelf, after: &str) -> Result<Option<(Document, Vec<Embedding>)>> {
        let (shelf, after) = (shelf.clone(), after.to_owned());
        self.read(move |db| {
            let Some(document) = rows::contents(db, &shelf, true, &after, 1)?.pop() else { return Ok(None) };
            let embeddings = rows::embeddings(db, &shelf, &document.name)?;
            Ok(Some((document, embeddings)))
        })
        .await
    }

    async fn candidates(&self, lookup: Lookup) -> Result<Option<Vec<Candidate>>> {
        let state = self.state();
        blocking(move || {
            let indexes: Option<Vec<_>> = lookup.shelves.iter().map(|it| state.indexes.get(&it.id)).collect();
            Ok(indexes.map(|indexes| lookup::run(&indexes, &lookup)))
        })
        .await
    }

    async fn passages(&self, ids: Vec<i64>) -> Result<Option<Vec<(Passage, Metadata)>>> {
        let found: Option<_> =
            self.read(|db| ids.into_iter().map(|id| rows::passage_by_id(db, id)).collect()).await?;
        if found.is_none() {
            // Lets the write that took the passage reach its index before the search starts again.
            self.write(|_, _| Ok(())).await?;
        }
        Ok(found)
    }
}
