//! Moves collections to another embedding model in the background, while they keep answering.
//!
//! There is no job to lose in a restart: a move is just a collection whose model is not its generation's.

use crate::{capacity::UPKEEP, error::Result, passages::content_bytes, reading::Footprint, service::Service};
use futures_util::future::try_join_all;
use llmgw_catalog::{Catalog, Collection, Generation};
use llmgw_store::{Pending, Written};
use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};
use tokio::{
    sync::Semaphore,
    task::{AbortHandle, JoinSet, block_in_place},
    time::{sleep, timeout},
};

const DOCUMENTS_AT_ONCE: u32 = 16;
/// The moves to one model take their steps in turn, so none waits for another to end, or for another's server.
const STEPS_AT_ONCE: usize = 8;
/// Another replica may have begun a move, and cannot wake this one.
const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_WHEN_STUCK: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Move {
    next: Generation,
    tenant: String,
}

/// By the id of the generation being filled.
fn moves_in(catalog: &Catalog) -> HashMap<String, Move> {
    let of = |collection: &Collection| {
        let next = catalog.next_generation(collection)?;
        Some((next.id.clone(), Move { next, tenant: collection.owner.clone() }))
    };
    catalog.collections.iter().filter_map(of).collect()
}

impl Service {
    /// Keeps one task for each move, while this replica leads.
    pub(crate) async fn run_moves(self: Arc<Self>) -> Result<()> {
        let (mut tasks, mut running) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
        let (mut seen, mut moves, mut steps) =
            (Weak::new(), HashMap::new(), HashMap::<String, Arc<Semaphore>>::new());
        loop {
            let edited = self.edited.notified();
            let catalog = self.store.catalog().await?;
            if seen.as_ptr() != Arc::as_ptr(&catalog) {
                (seen, moves) = (Arc::downgrade(&catalog), block_in_place(|| moves_in(&catalog)));
            }
            let leads = !moves.is_empty() && self.store.leads().await?;
            let is_wanted = |id: &String| leads && moves.contains_key(id);
            while let Some(ended) = tasks.try_join_next() {
                if let Some(cause) = ended.err().filter(|cause| cause.is_panic()) {
                    std::panic::resume_unwind(cause.into_panic());
                }
            }
            running
                .extract_if(|id, task| !is_wanted(id) || task.is_finished())
                .for_each(|(_, task)| task.abort());
            self.stuck_moves.lock().retain(|id, _| is_wanted(id));
            steps.retain(|_, turns| Arc::strong_count(turns) > 1);
            for (id, pending) in moves.iter().filter(|_| leads) {
                let turns = || Arc::new(Semaphore::new(STEPS_AT_ONCE));
                let steps = steps.entry(pending.next.model.clone()).or_insert_with(turns);
                let start = || tasks.spawn(self.clone().finish_move(pending.clone(), steps.clone()));
                running.entry(id.clone()).or_insert_with(start);
            }
            timeout(PAUSE, edited).await.ok();
        }
    }

    async fn finish_move(self: Arc<Self>, pending: Move, steps: Arc<Semaphore>) {
        let (next, mut after) = (&pending.next, String::new());
        loop {
            let turn = steps.acquire().await;
            let outcome = self.take_step(&pending, &mut after).await;
            drop(turn);
            match outcome {
                Ok(true) => return,
                Ok(false) => drop(self.stuck_moves.lock().remove(&next.id)),
                Err(cause) => {
                    if self.stuck_moves.lock().insert(next.id.clone(), cause.clone()).is_none() {
                        let cause = cause.shown_to(cause.is_for_the_log());
                        tracing::warn!(
                            collection = next.collection,
                            model = next.model,
                            cause,
                            "a move waits"
                        );
                    }
                    sleep(PAUSE_WHEN_STUCK).await;
                }
            }
        }
    }

    /// Returns whether the move is over.
    async fn take_step(&self, pending: &Move, after: &mut String) -> Result<bool> {
        let documents = self.store.pending(&pending.next, after, DOCUMENTS_AT_ONCE).await?;
        let Some(last) = documents.last() else {
            after.clear();
            return self.switch(pending).await;
        };
        let catalog = self.store.catalog().await?;
        let filling: Vec<_> =
            documents.iter().map(|document| self.fill(&catalog, pending, document)).collect();
        try_join_all(filling).await?;
        after.clone_from(&last.name);
        Ok(false)
    }

    async fn fill(
        &self,
        catalog: &Catalog,
        Move { next, tenant }: &Move,
        Pending { name, bytes }: &Pending,
    ) -> Result<()> {
        let claim = self.capacity.claim(tenant);
        let attempt = || async {
            claim.expect(content_bytes(Footprint { bytes: *bytes, ..Footprint::default() }))?;
            let Some(document) = self.store.document(&next.collection, name).await?.map(Arc::new) else {
                return Ok(());
            };
            let (passages, _) = self.prepare(catalog, next, &document, &claim).await?;
            let _turn = self.capacity.writes.turn(tenant).await;
            // Stale if the document changed meanwhile: the next pass takes it.
            Ok(self.store.fill(document, (next.clone(), passages)).await.map(drop)?)
        };
        claim.retrying(attempt).await.map_err(|cause| cause.within(name))
    }

    /// Returns false if a document came meanwhile: the next pass takes it.
    async fn switch(&self, Move { next, tenant }: &Move) -> Result<bool> {
        // Loaded first, so that the collection's searches never wait for it.
        self.indexes.load(next, tenant).await?;
        let _turn = self.capacity.editing.turn(UPKEEP).await;
        let before = self.store.catalog().await?;
        let collection = before.collection_by_id(&next.collection);
        let Some(collection) = collection.filter(|it| before.next_generation(it).as_ref() == Some(next))
        else {
            return Ok(true);
        };
        let mut after = block_in_place(|| Catalog::clone(&before));
        after.collections.put(Collection { generation: next.clone(), ..collection.clone() });
        let is_done = self.store.replace_catalog(before, after, false).await? == Written::Done;
        if is_done {
            self.edited.notify_waiters();
        }
        Ok(is_done)
    }
}
