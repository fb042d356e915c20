//! Keeps one generation's index in step with the store's change log.

use crate::{
    capacity::{Capacity, Priority, aside, run},
    error::{Error, Kind, Result},
    source,
};
use llmgw_catalog::Generation;
use llmgw_index::{Directory, Effort, Index, Merge, NewDocument, NewPassage};
use llmgw_store::{AddedDocument, Changes, Cursor, EmbeddedPassage, Page, Position, Store};
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::OwnedMutexGuard;

/// The first page is small, since the length of the vectors is not known yet.
const FIRST_PAGE: u32 = 128;
const PAGE_PASSAGES: usize = 2048;
const PAGE_VECTOR_BYTES: usize = 8 << 20;
/// The pause in writes after which an index is merged for the quickest searches.
pub const QUIET: Duration = Duration::from_secs(2);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// The index as it was at one position of the log.
#[derive(Clone)]
pub struct Snapshot {
    pub index: Arc<Index>,
    pub position: Position,
}

/// What can be known without waiting for the work in progress.
#[derive(Clone)]
pub struct Status {
    pub snapshot: Option<Snapshot>,
    /// Whether it is loaded, or is to be.
    pub is_wanted: bool,
    pub is_settled: bool,
    /// The passages taken in so far.
    pub passages: usize,
    pub used: Instant,
    changed: Instant,
    /// A merge that takes long is worth it only after a longer pause.
    last_merge: Duration,
    failed: Option<Instant>,
    /// Once the service stops, nothing more is taken in.
    is_closed: bool,
}

#[derive(Default)]
struct Draft {
    index: Index,
    position: Option<Position>,
    is_opened: bool,
    /// When the store was last asked, if the index holds exactly what the store did then.
    whole_at: Option<Instant>,
}

pub struct Follower {
    pub generation: Generation,
    pub tenant: String,
    store: Arc<dyn Store>,
    capacity: Arc<Capacity>,
    directory: Option<Directory>,
    status: Mutex<Status>,
    draft: Arc<tokio::sync::Mutex<Draft>>,
    /// Held while its files are rewritten, which keeps it loaded.
    erasing: tokio::sync::Mutex<()>,
}

impl Status {
    /// The merging that is due now.
    pub fn effort(&self) -> Option<Effort> {
        let is_resting = self.failed.is_some_and(|at| at.elapsed() < REST_AFTER_FAILURE);
        let is_quiet = self.changed.elapsed() > QUIET.max(self.last_merge / 4);
        (self.snapshot.is_some() && !self.is_settled && !is_resting).then_some(if is_quiet {
            Effort::Quiet
        } else {
            Effort::Busy
        })
    }
}

impl Follower {
    pub fn new(
        generation: Generation,
        tenant: String,
        store: Arc<dyn Store>,
        capacity: Arc<Capacity>,
        directory: Option<Directory>,
    ) -> Self {
        let now = Instant::now();
        let status = Status {
            snapshot: None,
            is_wanted: false,
            is_settled: true,
            passages: 0,
            used: now,
            changed: now,
            last_merge: Duration::ZERO,
            failed: None,
            is_closed: false,
        };
        let (draft, erasing) = Default::default();
        Self { generation, tenant, store, capacity, directory, status: status.into(), draft, erasing }
    }

    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    /// Keeps it loaded, and returns the latest snapshot.
    pub fn touch(&self) -> Option<Snapshot> {
        let mut status = self.status.lock();
        (status.is_wanted, status.used) = (true, Instant::now());
        status.snapshot.clone()
    }

    /// As [`Self::touch`], unless there have been writes of late, which make it likely to be behind.
    pub fn touch_if_quiet(&self) -> Option<Snapshot> {
        self.touch().filter(|_| self.status.lock().changed.elapsed() > QUIET)
    }

    /// An index that holds every write made before this call. `None` if the generation is gone.
    pub async fn catch_up(self: &Arc<Self>) -> Result<Option<Snapshot>> {
        let asked = Instant::now();
        let draft = self.draft.clone().lock_owned().await;
        if draft.whole_at.is_some_and(|at| at > asked) {
            return Ok(self.status().snapshot);
        }
        // Its own task, so that loading goes on when the search that began it gives up.
        tokio::spawn(self.clone().follow(draft)).await?
    }

    /// Starts catching up, unless something is being done to the index already.
    pub fn nudge(self: &Arc<Self>) {
        let Ok(draft) = self.draft.clone().try_lock_owned() else { return };
        let follower = self.clone();
        tokio::spawn(async move {
            if let Err(cause) = follower.clone().follow(draft).await {
                tracing::warn!(collection = follower.generation.collection, %cause, "an index cannot catch up");
            }
        });
    }

    async fn follow(self: Arc<Self>, mut draft: OwnedMutexGuard<Draft>) -> Result<Option<Snapshot>> {
        self.check_is_open()?;
        self.status.lock().is_wanted = true;
        if !draft.is_opened {
            let follower = self.clone();
            let turn = self.capacity.loading.turn(&self.tenant).await;
            *draft = run(Priority::Interactive, Some(turn), move |_| Ok(follower.open())).await?;
        }
        let mut limit = FIRST_PAGE;
        loop {
            self.check_is_open()?;
            let turn = self.capacity.loading.turn(&self.tenant).await;
            let cursor = Cursor { position: draft.position, last_passage: draft.index.last_passage() };
            let asked = Instant::now();
            let page = match self.changes(cursor, limit).await? {
                Changes::Page(page) => page,
                Changes::Diverged => {
                    tracing::warn!(
                        collection = self.generation.collection,
                        "an index is built anew, as the change log does not lead on from it"
                    );
                    *draft = Draft { is_opened: true, ..Draft::default() };
                    self.status.lock().snapshot = None;
                    continue;
                }
                Changes::Gone => {
                    self.forget(&mut draft);
                    return Ok(None);
                }
            };
            if let Some(passage) = page.added.iter().flat_map(|document| &document.passages).next() {
                limit = (PAGE_VECTOR_BYTES / size_of_val(&passage.embedded.vector[..]).max(1))
                    .min(PAGE_PASSAGES) as u32;
            }
            let is_small = page.added.iter().map(|document| document.passages.len()).sum::<usize>()
                < FIRST_PAGE as usize;
            let priority = if is_small { Priority::Interactive } else { Priority::Bulk };
            // Taken out, so that a panic leaves an index that is opened anew and not one that is half changed.
            let (follower, mut taken) = (self.clone(), std::mem::take(&mut *draft));
            *draft =
                run(priority, Some(turn), move |_| follower.take_in(&mut taken, page, asked).map(|()| taken))
                    .await?;
            self.publish(&draft);
            if draft.whole_at.is_some() {
                return Ok(self.status().snapshot);
            }
        }
    }

    fn check_is_open(&self) -> Result<()> {
        if self.status.lock().is_closed { Err(Kind::Unavailable.because("shutting down")) } else { Ok(()) }
    }

    /// After a full first page there is much to read, which must not hold up other tenants' searches.
    async fn changes(self: &Arc<Self>, cursor: Cursor, limit: u32) -> Result<Changes> {
        let follower = self.clone();
        let reading = async move { follower.store.changes(&follower.generation, cursor, limit).await };
        Ok(match limit {
            ..=FIRST_PAGE => reading.await?,
            _ => self.capacity.on_a_core(&self.tenant, aside(reading)).await??,
        })
    }

    fn open(&self) -> Draft {
        let saved = self.directory.as_ref().map_or(Ok(None), Directory::open).unwrap_or_else(|cause| {
            tracing::warn!(collection = self.generation.collection, %cause, "a saved index is built anew");
            None
        });
        let (index, position) = saved.unzip();
        Draft { index: index.unwrap_or_default(), position, is_opened: true, whole_at: None }
    }

    fn take_in(&self, draft: &mut Draft, page: Page, asked: Instant) -> Result<()> {
        if !page.removed.is_empty() || !page.added.is_empty() {
            self.status.lock().changed = Instant::now();
        }
        page.removed.into_iter().for_each(|document| draft.index.remove(document));
        draft.index.add(&page.added.into_iter().map(indexed).collect::<Vec<_>>());
        (draft.position, draft.whole_at) = (Some(page.head.position), page.is_last.then_some(asked));
        while let Some(merge) = draft.index.plan_merge(Effort::Quick) {
            draft.index.install(&merge.run(self.directory.as_ref()).map_err(Error::internal)?);
            self.save(draft);
        }
        Ok(())
    }

    /// Searches never see a draft between two pages, where a document may be there in part.
    fn publish(&self, draft: &Draft) {
        let whole = draft.position.filter(|_| draft.whole_at.is_some());
        let snapshot = whole.map(|position| Snapshot { index: draft.index.clone().into(), position });
        let mut status = self.status.lock();
        (status.passages, status.is_settled) = (draft.index.passages(), draft.index.is_settled());
        let replaced = snapshot.and_then(|snapshot| status.snapshot.replace(snapshot));
        drop(status);
        // Unmapping large files takes a while, so it is done outside the lock.
        drop(replaced);
    }

    /// A failure costs only time at the next start.
    fn save(&self, draft: &Draft) {
        if let (Some(directory), Some(position)) = (&self.directory, &draft.position)
            && let Err(cause) = directory.save(&draft.index, position)
        {
            tracing::warn!(collection = self.generation.collection, %cause, "an index cannot be saved");
        }
    }

    fn forget(&self, draft: &mut Draft) {
        {
            let mut status = self.status.lock();
            (status.snapshot, status.is_wanted, status.is_settled, status.passages) = (None, false, true, 0);
        }
        *draft = Draft::default();
    }

    /// Saves it and frees its memory. Returns false if it is busy.
    pub fn unload(&self) -> bool {
        let (Ok(_erasing), Ok(mut draft)) = (self.erasing.try_lock(), self.draft.try_lock()) else {
            return false;
        };
        self.save(&draft);
        self.forget(&mut draft);
        true
    }

    /// Saves it for the last time, once the page that it may be taking in is done.
    pub async fn close(&self) {
        self.status.lock().is_closed = true;
        let mut draft = self.draft.lock().await;
        self.save(&draft);
        self.forget(&mut draft);
    }

    /// Runs `work`, which may delete its files, unless it has them open or is about to.
    pub fn unless_open<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.draft.try_lock().ok().filter(|draft| !draft.is_opened).map(|_draft| work())
    }

    /// Rewrites its files without all that was removed before this call, while searches and writes go on. If it
    /// was loaded only for that, it is dropped again. `merging` keeps other merges from its segments.
    pub async fn erase(self: &Arc<Self>, merging: &tokio::sync::Mutex<()>) -> Result<()> {
        let (before, erasing) = (self.status(), self.erasing.lock().await);
        self.catch_up().await?;
        let _merging = merging.lock().await;
        let merges = self.draft.lock().await.index.plan_erasure();
        let mut outcome = Ok(());
        for merge in merges {
            outcome = outcome.and(self.run_merge(merge).await);
        }
        self.save(&*self.draft.lock().await);
        drop(erasing);
        if !before.is_wanted && self.status().used == before.used {
            self.unload();
        }
        if let (Err(cause), Some(directory)) = (outcome, &self.directory) {
            tracing::warn!(collection = self.generation.collection, %cause, "an index's files are deleted, as they cannot be rewritten");
            directory.clear().map_err(Error::internal)?;
        }
        Ok(())
    }

    async fn run_merge(self: &Arc<Self>, merge: Merge) -> Result<()> {
        let follower = self.clone();
        run(Priority::Bulk, None, move |_| {
            follower.check_is_open()?;
            let merged = merge.run(follower.directory.as_ref()).map_err(Error::internal)?;
            let mut draft = follower.draft.blocking_lock();
            draft.index.install(&merged);
            follower.save(&draft);
            drop(merged);
            follower.publish(&draft);
            Ok(())
        })
        .await
    }

    /// Runs one merge, while searches and writes go on. Returns whether there was one to run.
    pub async fn merge(self: &Arc<Self>, effort: Effort) -> bool {
        let Some(merge) = self.draft.lock().await.index.plan_merge(effort) else { return false };
        let started = Instant::now();
        match self.run_merge(merge).await {
            Ok(()) => self.status.lock().last_merge = started.elapsed(),
            Err(cause) => {
                tracing::warn!(collection = self.generation.collection, %cause, "an index cannot be merged, and stays slower");
                self.status.lock().failed = Some(Instant::now());
            }
        }
        true
    }
}

fn indexed(AddedDocument { id, name, metadata, passages }: AddedDocument) -> NewDocument {
    let passages = passages.into_iter().map(|passage| {
        let EmbeddedPassage { text, headings, page, fingerprint, vector } = passage.embedded;
        NewPassage { id: passage.id, fingerprint, text, headings, page, vector }
    });
    let date = source::date_of(&metadata)
        .map(|it| it.year() as u32 * 10_000 + it.month() as u32 * 100 + it.day() as u32);
    NewDocument { id, name, title: source::title_of(&metadata), date, metadata, passages: passages.collect() }
}
