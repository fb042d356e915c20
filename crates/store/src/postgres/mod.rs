//! The store under `--database`, which any number of replicas share. It keeps no state in a session, so a
//! pooler may hand each transaction another connection.

mod catalog;
mod connect;
mod lease;
mod log;
mod migrations;
mod pool;
mod reads;
mod sql;
mod tls;
mod usage;
mod writes;

pub use connect::Server;

use crate::{
    error::Result,
    generations::Transitions,
    limits::{LONG_READ, QUICK_READ, REPLICA_READ, REPLICA_REST, WRITE_CONNECTIONS},
    log::{Changes, Cursor, Head, Position},
    records::{Document, DocumentInfo, EmbeddedPassage, Pending, TextHash, to_json},
    store::{Passages, Store, Written, check_then_read},
    usage::{DocumentUsage, KeptQuestions, NewUses, Unanswered, UsageList},
};
use async_trait::async_trait;
use catalog::{Replaced, Revised};
use deadpool_postgres::Pool;
use llmgw_catalog::{Catalog, Generation};
use llmgw_extract::Metadata;
use llmgw_protocol::Passage;
use parking_lot::Mutex;
use pool::{Borrowed, within};
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};
use tokio::task::spawn_blocking;

const RACES_BEFORE_LEASE: u32 = 2;
const EDIT_LEASE_POLL: Duration = Duration::from_millis(20);

pub struct Postgres {
    reads: Pool,
    /// A pool of their own, so that writes waiting for each other take no connection from searches.
    writes: Pool,
    /// Likewise, so that a revocation never waits for a document.
    edits: Pool,
    replica: Option<Pool>,
    replica_failed: Mutex<Option<Instant>>,
    /// The catalog that was last loaded or written here.
    known: Arc<Mutex<Revised>>,
    /// When the last check of the revision began, and what it found.
    checked: Arc<tokio::sync::Mutex<(Instant, Arc<Catalog>)>>,
    /// Tells this process from the other replicas.
    holder: i64,
    /// Changes to the catalog in a row that another replica was ahead of.
    races_lost: AtomicU32,
}

/// Runs `$work` on a connection of the pool, within the time limit.
macro_rules! read {
    ($pool:expr, $limit:expr, |$db:ident| $work:expr) => {
        within($limit, async {
            let mut borrowed = Borrowed::from($pool).await?;
            let $db = &mut *borrowed;
            let outcome = $work.await?;
            borrowed.give_back(outcome)
        })
        .await
    };
}

/// Runs `$work` in a transaction, and commits it.
macro_rules! write {
    ($pool:expr, |$db:ident| $work:expr) => {{
        let mut borrowed = Borrowed::from($pool).await?;
        let $db = sql::writing(&mut borrowed).await?;
        let outcome = $work.await?;
        $db.commit().await?;
        borrowed.give_back(outcome)
    }};
}

impl Postgres {
    pub async fn open(primary: Server, replica: Option<Server>, connections: usize) -> Result<Self> {
        let (edits, opened) = (primary.pool(1), Instant::now());
        let mut db = Borrowed::from(&edits).await?;
        migrations::run_all(&mut db).await?;
        let known = catalog::load(&*db).await?;
        db.give_back(Self {
            reads: primary.pool(connections),
            writes: primary.pool(WRITE_CONNECTIONS - 1),
            edits,
            replica: replica.map(|server| server.pool(connections)),
            replica_failed: None.into(),
            checked: Arc::new((opened, known.catalog.clone()).into()),
            known: Arc::new(known.into()),
            holder: fastrand::i64(1..),
            races_lost: 0.into(),
        })
    }

    async fn try_replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Replaced> {
        let known = self.known.lock().clone();
        if !Arc::ptr_eq(&before, &known.catalog) {
            return Ok(Replaced::Outrun);
        }
        let (changes, transitions, after) = spawn_blocking(move || {
            let changes = before.changes_to(&after);
            let transitions = Transitions::between(&before, &after, &changes);
            (changes, transitions, after)
        })
        .await?;
        let mut borrowed = Borrowed::from(&self.edits).await?;
        let db = sql::writing(&mut borrowed).await?;
        let outcome = catalog::replace(&db, known.revision, &changes, &transitions, delete_documents).await?;
        if let Replaced::Done(revision) = outcome {
            db.commit().await?;
            *self.known.lock() = Revised { revision, catalog: after.into() };
        } else {
            db.rollback().await?;
        }
        borrowed.give_back(outcome)
    }
}

#[async_trait]
impl Store for Postgres {
    /// Requests that wait together share the next check, so a flood of them takes one connection.
    async fn catalog(&self) -> Result<Arc<Catalog>> {
        let asked = Instant::now();
        within(QUICK_READ, async {
            let mut checked = self.checked.clone().lock_owned().await;
            if checked.0 > asked {
                return Ok(checked.1.clone());
            }
            let (pool, known) = (self.reads.clone(), self.known.clone());
            // Its own task, so that a large catalog gets loaded even if every request gives up on it.
            let checking = tokio::spawn(async move {
                let began = Instant::now();
                let revision = read!(&pool, QUICK_READ, |db| catalog::revision(db))?;
                let mut current = known.lock().clone();
                if current.revision != revision {
                    current = read!(&pool, LONG_READ, |db| catalog::load(db))?;
                    *known.lock() = current.clone();
                }
                *checked = (began, current.catalog.clone());
                Ok(current.catalog)
            });
            checking.await?
        })
        .await
    }

    /// A long edit would lose for ever to a stream of short ones on other replicas. So a replica that keeps
    /// losing makes the others wait for its next try.
    async fn replace_catalog(
        &self,
        before: Arc<Catalog>,
        after: Catalog,
        delete_documents: bool,
    ) -> Result<Written> {
        while read!(&self.edits, QUICK_READ, |db| lease::is_with_another(db, lease::EDITS, self.holder))? {
            tokio::time::sleep(EDIT_LEASE_POLL).await;
        }
        let outcome = self.try_replace_catalog(before, after, delete_documents).await?;
        if let Replaced::Outrun = outcome {
            if self.races_lost.fetch_add(1, Ordering::Relaxed) + 1 >= RACES_BEFORE_LEASE {
                read!(&self.edits, QUICK_READ, |db| lease::take(db, lease::EDITS, self.holder))?;
            }
        } else if self.races_lost.swap(0, Ordering::Relaxed) >= RACES_BEFORE_LEASE {
            // The change may be committed, so a failure here is not its failure. The lease then runs out.
            read!(&self.edits, QUICK_READ, |db| lease::release(db, lease::EDITS, self.holder)).ok();
        }
        Ok(if let Replaced::Done(_) = outcome { Written::Done } else { Written::Stale })
    }

    async fn sweep(&self) -> Result<bool> {
        write!(&self.writes, |db| catalog::sweep(&db))
    }

    async fn leads(&self) -> Result<bool> {
        read!(&self.reads, QUICK_READ, |db| lease::take(db, lease::MOVES, self.holder))
    }

    /// Its files are the server's, which clears them only when its administrator says so.
    async fn erase(&self) -> Result<()> {
        Ok(())
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn heads(&self, generations: &[&str]) -> Result<HashMap<String, Head>> {
        read!(&self.reads, QUICK_READ, |db| log::heads(db, generations))
    }

    async fn changes(&self, generation: &Generation, cursor: Cursor, limit: u32) -> Result<Changes> {
        read!(&self.reads, LONG_READ, |db| log::changes(db, &generation.id, cursor, limit))
    }

    /// A passage never changes, so a read replica that has it is right however far it lags. The primary answers
    /// what the replica cannot.
    async fn passages(&self, generations: &[&str], ids: &[i64]) -> Result<Option<Vec<(Passage, Metadata)>>> {
        let is_resting = self.replica_failed.lock().is_some_and(|failed| failed.elapsed() < REPLICA_REST);
        if let Some(replica) = self.replica.as_ref().filter(|_| !is_resting) {
            match read!(replica, REPLICA_READ, |db| reads::passages(db, generations, &[], ids)) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(cause) => {
                    tracing::warn!(%cause, "reads go to the primary, as the read replica failed");
                    *self.replica_failed.lock() = Some(Instant::now());
                }
            }
        }
        read!(&self.reads, QUICK_READ, |db| reads::passages(db, generations, &[], ids))
    }

    async fn passages_at(
        &self,
        positions: &[(&str, Position)],
        ids: &[i64],
    ) -> Result<Option<Vec<(Passage, Metadata)>>> {
        // With no row to give, one call could not tell yes from no. A read replica may be behind.
        if ids.is_empty() || self.replica.is_some() {
            return check_then_read(self, positions, ids).await;
        }
        let (generations, stamps): (Vec<_>, Vec<_>) =
            positions.iter().map(|(id, at)| (*id, at.stamp)).unzip();
        read!(&self.reads, QUICK_READ, |db| reads::passages(db, &generations, &stamps, ids))
    }

    async fn documents(&self, generation: &Generation, from: &str, limit: u32) -> Result<Vec<DocumentInfo>> {
        read!(&self.reads, LONG_READ, |db| reads::documents(db, generation, from, limit))
    }

    async fn document(&self, collection: &str, name: &str) -> Result<Option<Document>> {
        read!(&self.reads, LONG_READ, |db| reads::document(db, collection, name))
    }

    async fn document_passages(
        &self,
        generation: &Generation,
        name: &str,
        ord: Option<u32>,
    ) -> Result<(Vec<Passage>, Metadata)> {
        let limit = if ord.is_some() { QUICK_READ } else { LONG_READ };
        read!(&self.reads, limit, |db| reads::document_passages(db, generation, name, ord))
    }

    async fn next_document(
        &self,
        generation: &Generation,
        after: &str,
    ) -> Result<Option<(Document, Vec<EmbeddedPassage>)>> {
        read!(&self.reads, LONG_READ, |db| reads::next_document(db, generation, after))
    }

    async fn known_vectors(
        &self,
        generation: &Generation,
        texts: Vec<TextHash>,
    ) -> Result<HashMap<TextHash, Vec<f32>>> {
        read!(&self.reads, LONG_READ, |db| reads::known_vectors(db, generation, &texts))
    }

    async fn put_document(
        &self,
        document: Arc<Document>,
        serving: Passages,
        next: Option<Passages>,
    ) -> Result<Written> {
        let (sections, document) =
            spawn_blocking(move || (to_json(&document.content.sections), document)).await?;
        write!(&self.writes, |db| writes::put(&db, &document, sections, &serving, next.as_ref()))
    }

    async fn delete_document(&self, collection: &str, name: &str) -> Result<bool> {
        write!(&self.writes, |db| writes::delete(&db, collection, name))
    }

    async fn delete_documents(&self, collection: &str, listed: Vec<(String, String)>) -> Result<Vec<String>> {
        write!(&self.writes, |db| writes::delete_many(&db, collection, &listed))
    }

    async fn pending(&self, generation: &Generation, after: &str, limit: u32) -> Result<Vec<Pending>> {
        read!(&self.reads, LONG_READ, |db| reads::pending(db, generation, after, limit))
    }

    async fn fill(&self, document: Arc<Document>, passages: Passages) -> Result<Written> {
        write!(&self.writes, |db| writes::fill(&db, &document, &passages))
    }

    async fn add_uses(&self, uses: Vec<NewUses>) -> Result<Vec<NewUses>> {
        write!(&self.writes, |db| usage::add_uses(&db, &uses))
    }

    async fn usage(&self, collection: &str, list: &UsageList, limit: u32) -> Result<Vec<DocumentUsage>> {
        read!(&self.reads, LONG_READ, |db| usage::list(db, collection, list, limit))
    }

    async fn keep_questions(&self, kept: Vec<KeptQuestions>) -> Result<()> {
        write!(&self.writes, |db| usage::keep_questions(&db, &kept))
    }

    async fn unanswered(&self, collection: &str, since: i64) -> Result<Vec<Unanswered>> {
        read!(&self.reads, LONG_READ, |db| usage::unanswered(db, collection, since))
    }
}
