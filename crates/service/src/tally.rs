//! Counts uses and unanswered questions in memory, so that a search writes nothing, and stores them in batches.

use crate::{
    capacity::UPKEEP,
    error::Result,
    limits::{MAX_PENDING_USES, MAX_UNANSWERED_BYTES},
    service::Service,
};
use llmgw_catalog::Collection;
use llmgw_protocol::Passage;
use llmgw_store::{KeptQuestions, NewUses, Unanswered, limits::MAX_UNANSWERED};
use parking_lot::Mutex;
use std::{collections::HashMap, mem::take, sync::Arc, time::UNIX_EPOCH};

/// Documents in one write, so that other writes get their turns.
const BATCH: usize = 1000;

#[derive(Clone, Copy, Default)]
struct Count {
    times: i64,
    last: i64,
}

impl Count {
    fn add(&mut self, times: i64, last: i64) {
        *self = Self { times: self.times + times, last: self.last.max(last) };
    }
}

#[derive(Default)]
pub struct Tally {
    /// By collection id and document name.
    uses: Mutex<HashMap<(String, String), Count>>,
    /// By collection id, and then by text.
    questions: Mutex<HashMap<String, HashMap<String, Count>>>,
    /// Flushes take turns. It holds whether the store is known to have no questions.
    flushing: tokio::sync::Mutex<bool>,
}

pub fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed()
}

/// The oldest time at which a question that the collection still keeps was asked.
pub fn kept_since(collection: &Collection) -> Option<i64> {
    Some(now() - collection.settings.unanswered_seconds()?)
}

/// On one line, and with no NUL, which Postgres refuses.
fn as_kept(question: &str) -> String {
    let words = question.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    let line = words.take(MAX_UNANSWERED_BYTES).collect::<Vec<_>>().join(" ");
    line[..line.floor_char_boundary(MAX_UNANSWERED_BYTES)].into()
}

impl Tally {
    fn add_uses(&self, uses: impl IntoIterator<Item = NewUses>) {
        let mut pending = self.uses.lock();
        for NewUses { collection, name, count, last } in uses {
            let key = (collection, name);
            if pending.len() < MAX_PENDING_USES || pending.contains_key(&key) {
                pending.entry(key).or_default().add(count, last);
            }
        }
    }

    fn add_question(&self, collection: &str, Unanswered { question, times, last_asked }: Unanswered) {
        let mut all = self.questions.lock();
        let pending = all.entry(collection.into()).or_default();
        if pending.len() < MAX_UNANSWERED || pending.contains_key(&question) {
            pending.entry(question).or_default().add(times, last_asked);
        }
    }

    /// After a removal, so that a new document of the same name starts from nothing.
    pub fn forget(&self, collection: &str, name: &str) {
        self.uses.lock().remove(&(collection.into(), name.into()));
    }
}

impl Service {
    /// One search gave these to a caller. Each document counts once.
    pub(crate) fn count_uses<'a>(&self, given: impl IntoIterator<Item = &'a Passage>) {
        let mut documents: Vec<_> = given.into_iter().map(|it| (&it.collection, &it.document)).collect();
        documents.sort_unstable();
        documents.dedup();
        let last = now();
        self.tally.add_uses(documents.into_iter().map(|(collection, name)| NewUses {
            collection: collection.clone(),
            name: name.clone(),
            count: 1,
            last,
        }));
    }

    /// Tells those of the searched collections that keep such questions. Only then is `found_nothing` called.
    pub(crate) fn note_unanswered(
        &self,
        searched: &[&Collection],
        question: &str,
        found_nothing: impl FnOnce() -> bool,
    ) {
        let mut keeping = searched.iter().filter(|it| it.settings.keep_unanswered.is_some()).peekable();
        if keeping.peek().is_none() || !found_nothing() {
            return;
        }
        let asked = Unanswered { question: as_kept(question), times: 1, last_asked: now() };
        if !asked.question.is_empty() {
            keeping.for_each(|collection| self.tally.add_question(&collection.id, asked.clone()));
        }
    }

    /// Stores all that was counted before this call, and deletes the questions whose time is up.
    pub(crate) async fn flush_usage(self: &Arc<Self>) -> Result<()> {
        let service = self.clone();
        // Its own task, so that nothing is lost with a caller that gives up.
        let flushing = tokio::spawn(async move {
            let mut has_no_questions = service.tally.flushing.lock().await;
            let uses = service.flush_uses().await;
            uses.and(service.flush_questions(&mut has_no_questions).await)
        });
        flushing.await?
    }

    async fn flush_uses(&self) -> Result<()> {
        let new =
            |((collection, name), Count { times, last })| NewUses { collection, name, count: times, last };
        let pending = take(&mut *self.tally.uses.lock());
        let mut pending: Vec<_> = pending.into_iter().map(new).collect();
        while !pending.is_empty() {
            let (rest, _turn) =
                (pending.len().saturating_sub(BATCH), self.capacity.writes.turn(UPKEEP).await);
            match self.store.add_uses(pending[rest..].to_vec()).await {
                Ok(skipped) => self.tally.add_uses(skipped),
                Err(cause) => {
                    self.tally.add_uses(pending);
                    return Err(cause.into());
                }
            }
            pending.truncate(rest);
        }
        Ok(())
    }

    async fn flush_questions(&self, has_none: &mut bool) -> Result<()> {
        let catalog = self.store.catalog().await?;
        let mut pending = take(&mut *self.tally.questions.lock());
        let kept = |collection: &Collection| {
            let since = kept_since(collection)?;
            let new = pending.remove(&collection.id).into_iter().flatten().filter(|(_, it)| it.last >= since);
            let new =
                new.map(|(question, Count { times, last })| Unanswered { question, times, last_asked: last });
            Some(KeptQuestions { collection: collection.id.clone(), since, new: new.collect() })
        };
        let kept: Vec<_> = catalog.collections.iter().filter_map(kept).collect();
        if kept.is_empty() && *has_none {
            return Ok(());
        }
        let _turn = self.capacity.writes.turn(UPKEEP).await;
        let stored = self.store.keep_questions(kept.clone()).await;
        *has_none = stored.is_ok() && kept.is_empty();
        for KeptQuestions { collection, new, .. } in kept.into_iter().filter(|_| stored.is_err()) {
            new.into_iter().for_each(|asked| self.tally.add_question(&collection, asked));
        }
        Ok(stored?)
    }
}
