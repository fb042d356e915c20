//! The work that no request waits for. A task that crashes is started again.

use crate::{
    capacity::UPKEEP,
    error::Result,
    indexes::erasure::Schedule,
    limits::{ERASURE, USAGE_FLUSH},
    service::Service,
};
use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};
use tokio::{
    task::{JoinSet, block_in_place},
    time::{sleep, timeout},
};

const TICK: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);
/// Another replica may have died before it had swept.
const SWEEP_PAUSE: Duration = Duration::from_secs(60);
const ERASURE_TICK: Duration = Duration::from_secs(5);
/// Erasing reads all of the embedded store. It then rests this many times as long, so steady updates cost little.
const ERASURE_REST: u32 = 50;
/// Uses and questions are not worth a longer stop, if the store does not answer.
const LAST_FLUSH: Duration = Duration::from_secs(3);

impl Service {
    /// The tasks run until the set is dropped.
    pub async fn start(self: &Arc<Self>) -> Result<JoinSet<()>> {
        // Loading a model takes longer than the filter waits for its first question.
        for model in self.store.catalog().await?.models.iter() {
            if let Err(cause) = self.load_model(model).await {
                tracing::warn!(model = model.settings.name, %cause, "cannot load a model");
            }
        }
        let mut tasks = JoinSet::new();
        tasks.spawn(self.clone().supervise("warming", Self::warm));
        tasks.spawn(self.clone().supervise("indexes", Self::tend_indexes));
        tasks.spawn(self.clone().supervise("merges", Self::merge_indexes));
        tasks.spawn(self.clone().supervise("moves", Self::run_moves));
        tasks.spawn(self.clone().supervise("sweeping", Self::sweep));
        tasks.spawn(self.clone().supervise("erasing the store", Self::erase_store));
        tasks.spawn(self.clone().supervise("erasing indexes", Self::erase_indexes));
        tasks.spawn(self.clone().supervise("usage", Self::tend_usage));
        Ok(tasks)
    }

    /// At a clean stop, once the tasks have ended. A replica that cannot reach Postgres still stops.
    pub async fn close(self: &Arc<Self>) -> Result<()> {
        self.audit_log.flush();
        if !matches!(timeout(LAST_FLUSH, self.flush_usage()).await, Ok(Ok(()))) {
            tracing::warn!(
                "the latest uses and unanswered questions may be lost, as the store did not take them"
            );
        }
        if let Err(cause) = self.indexes.close().await {
            tracing::warn!(%cause, "the index files may hold removed documents until the next start");
        }
        Ok(self.store.flush().await?)
    }

    async fn supervise<F>(self: Arc<Self>, task: &'static str, run: fn(Arc<Self>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        loop {
            // A set, so that the task ends when its supervisor does.
            let mut running = JoinSet::from_iter([run(self.clone())]);
            match running.join_next().await {
                Some(Ok(Err(cause))) => tracing::warn!(task, %cause, "a background task waits"),
                Some(Err(cause)) if cause.is_panic() => {
                    tracing::error!(task, %cause, "a background task crashed, and starts again");
                    self.metrics.task_restarts.inc();
                }
                _ => return,
            }
            sleep(PAUSE_AFTER_FAILURE).await;
        }
    }

    async fn warm(self: Arc<Self>) -> Result<()> {
        if self.is_warming.load(Ordering::Relaxed) {
            self.indexes.warm(&*self.store.catalog().await?).await?;
            self.is_warming.store(false, Ordering::Relaxed);
            tracing::info!("the indexes are loaded");
        }
        Ok(())
    }

    async fn tend_indexes(self: Arc<Self>) -> Result<()> {
        loop {
            block_in_place(|| self.indexes.evict());
            let catalog = self.store.catalog().await?;
            self.indexes.follow(&catalog).await?;
            block_in_place(|| self.indexes.clear_removed(&catalog))?;
            sleep(TICK).await;
        }
    }

    async fn merge_indexes(self: Arc<Self>) -> Result<()> {
        loop {
            if !self.indexes.merge().await {
                sleep(TICK).await;
            }
        }
    }

    /// Deletes the rows of removed collections a few at a time, so that other writes get their turns.
    async fn sweep(self: Arc<Self>) -> Result<()> {
        loop {
            let edited = self.edited.notified();
            loop {
                let _turn = self.capacity.writes.turn(UPKEEP).await;
                if !self.store.sweep().await? {
                    break;
                }
            }
            timeout(SWEEP_PAUSE, edited).await.ok();
        }
    }

    async fn erase_store(self: Arc<Self>) -> Result<()> {
        loop {
            let began = Instant::now();
            let outcome = self.store.erase().await;
            // Also after a failure: each try holds up writes for as long as another program reads the database.
            if let Err(cause) = outcome {
                tracing::warn!(%cause, "removed text stays in the data folder for now");
            }
            sleep((began.elapsed() * ERASURE_REST).clamp(ERASURE_TICK, ERASURE / 4)).await;
        }
    }

    async fn erase_indexes(self: Arc<Self>) -> Result<()> {
        let mut schedule = Schedule::default();
        loop {
            let erasing = async { self.indexes.erase(&*self.store.catalog().await?, &mut schedule).await };
            // The schedule outlives a failure, after which every index would otherwise be due at once.
            if let Err(cause) = erasing.await {
                tracing::warn!(%cause, "removed text may stay in the index files for now");
            }
            sleep(ERASURE_TICK).await;
        }
    }

    async fn tend_usage(self: Arc<Self>) -> Result<()> {
        loop {
            // A collection may have been told to keep its questions for less long.
            let edited = self.edited.notified();
            self.flush_usage().await?;
            timeout(USAGE_FLUSH, edited).await.ok();
        }
    }
}
