//! The work that no request waits for. A task that crashes is started again.

use crate::{capacity::UPKEEP, error::Result, service::Service};
use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};
use tokio::{
    task::{JoinSet, block_in_place},
    time::{sleep, timeout},
};

const TICK: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);
/// Another replica may have died before it had swept.
const SWEEP_PAUSE: Duration = Duration::from_secs(60);

impl Service {
    /// The tasks run until the set is dropped.
    pub async fn start(self: &Arc<Self>) -> Result<JoinSet<()>> {
        // Loading a model takes longer than the filter waits for its first question.
        for model in self.store.catalog().await?.models.iter().map(|model| &model.settings) {
            if let Err(cause) = self.load_model(model).await {
                tracing::warn!(model = model.name, %cause, "cannot load a model");
            }
        }
        let mut tasks = JoinSet::new();
        tasks.spawn(self.clone().supervise("warming", Self::warm));
        tasks.spawn(self.clone().supervise("indexes", Self::tend_indexes));
        tasks.spawn(self.clone().supervise("merges", Self::merge_indexes));
        tasks.spawn(self.clone().supervise("moves", Self::run_moves));
        tasks.spawn(self.clone().supervise("sweeping", Self::sweep));
        Ok(tasks)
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
}
