//! Shares the memory budget and the cores among kinds of work, and each kind among tenants.

mod claim;
mod fair;
mod threads;

pub use claim::Claim;
pub use fair::{Fair, Permit};
pub use threads::{Priority, aside, cores, run, yield_to_searches};

use crate::{
    error::{Error, Result},
    limits::{MAX_READER_BYTES, QUESTION_WAIT},
};
use llmgw_extract::MAX_FILE_BYTES;
use std::{pin::pin, sync::atomic::AtomicBool, time::Duration};

/// What the service's own work counts against. No scope's path has a colon.
pub const UPKEEP: &str = ":upkeep";
/// What the smallest file's reader is allowed.
pub const MIN_READER_BYTES: usize = 64 << 20;

/// The longest that a call to the store keeps a core from its own tenant's searches.
const STORE_TURN: Duration = Duration::from_millis(100);
/// Tokenising a question up to this size takes less time than handing it to another thread.
const SHORT_QUESTION_BYTES: usize = 512;

pub struct Capacity {
    /// For the loaded indexes. Most of it is mapped files, which the kernel takes back under pressure.
    pub index_bytes: usize,
    /// Bytes of the bodies of requests, other than uploads and administration.
    pub requests: Fair,
    /// Bytes of the bodies of uploads.
    pub uploads: Fair,
    /// Bytes that the processes which read files are allowed.
    pub readers: Fair,
    /// Bytes of text, passages and vectors on their way into the store.
    documents: Fair,
    /// Searches in progress, whether they run or wait.
    searches: Fair,
    pub lookups: Fair,
    /// Reads of a page of documents, or of a whole one.
    pub listings: Fair,
    questions: Fair,
    pub bulk: Fair,
    /// Pages of the change log that are being read and indexed.
    pub loading: Fair,
    /// Keeps the store's own queue of writes short, as it is served in order of arrival.
    pub writes: Fair,
    /// Changes to the catalog take turns. If they raced, each loser would start again, and a long one never end.
    pub editing: Fair,
}

impl Capacity {
    pub fn new(memory: usize, max_searches: usize) -> Self {
        let room = |bytes: usize| Fair::room(bytes, bytes / 4);
        let readers = (memory / 8 * 3).max(MIN_READER_BYTES).min(cores() * MAX_READER_BYTES);
        Self {
            index_bytes: memory / 2,
            requests: room(memory / 16),
            // One `ingest` keeps a largest file's worth in flight, and must not be shed when it is alone.
            uploads: room((memory / 8).max(2 * MAX_FILE_BYTES as usize)),
            readers: Fair::room(readers, (memory / 8).max(3 * MIN_READER_BYTES)),
            documents: room(memory / 4),
            searches: Fair::room(max_searches, (max_searches / 4).max(2)),
            lookups: Fair::short_turns(cores()),
            listings: Fair::cores(cores()),
            questions: Fair::cores(cores()),
            bulk: Fair::cores(cores()),
            loading: Fair::cores(cores()),
            writes: Fair::cores(3),
            editing: Fair::room(1, 0),
        }
    }

    pub fn admit_search(&self, tenant: &str) -> Result<Permit> {
        let mut permit = self.searches.empty(tenant);
        if permit.try_hold(1) { Ok(permit) } else { Err(Error::overloaded("llmgw-kb is overloaded")) }
    }

    /// One of `parts` equal pools, which together admit as many as [`Self::admit_search`].
    pub fn share_of_searches(&self, parts: usize) -> Fair {
        let share = self.searches.capacity().div_ceil(parts);
        Fair::room(share, (share / 4).max(2))
    }

    pub fn claim(&self, tenant: &str) -> Claim {
        Claim::new(&self.documents, tenant)
    }

    pub fn document_bytes(&self) -> usize {
        self.documents.capacity()
    }

    /// Work on a question. It is shed if its turn does not come soon.
    pub async fn on_question<T: Send + 'static>(
        &self,
        tenant: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = tokio::time::timeout(QUESTION_WAIT, self.questions.turn(tenant)).await;
        let turn = turn.map_err(|_| Error::overloaded("the embedder is overloaded"))?;
        run(Priority::Interactive, Some(turn), |_| work()).await
    }

    /// Fits questions to a model's window. `bytes` is the size of the longest.
    pub async fn tokenise<T: Send + 'static>(
        &self,
        tenant: &str,
        bytes: usize,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if bytes <= SHORT_QUESTION_BYTES { work() } else { self.on_question(tenant, work).await }
    }

    /// A large call to the store cannot run at a low priority, since a revocation may be waiting behind it. So
    /// while other tenants are searching, it takes one of the cores that its own tenant's searches may use.
    pub async fn on_a_core<T>(&self, tenant: &str, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        if self.lookups.is_contested() {
            let _turn = self.lookups.turn(tenant).await;
            if let Ok(outcome) = tokio::time::timeout(STORE_TURN, &mut call).await {
                return outcome;
            }
        }
        call.await
    }

    /// Work on a document. It waits for as long as it takes.
    pub async fn in_bulk<T: Send + 'static>(
        &self,
        tenant: &str,
        work: impl FnOnce(&AtomicBool) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        run(Priority::Bulk, Some(self.bulk.turn(tenant).await), work).await
    }
}
