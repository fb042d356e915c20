//! Embeds through an OpenAI-compatible server. Texts of many documents share batches, which take a text
//! from each waiting tenant in turn.

use super::{
    embedder::{Embedder, Urgency},
    window::Window,
};
use crate::{
    capacity::{Fair, aside},
    error::{Error, Kind, Result},
    limits::{BATCH_TIMEOUT, QUESTION_TIMEOUT, RATE_LIMIT_WAIT, UNAVAILABLE_WAIT},
    trace,
    upstream::{Failure, Upstream},
};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use llmgw_index::unit;
use llmgw_store::vector;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};
use tokio::sync::{Semaphore, oneshot};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TRIES_ON_FAULT: u32 = 4;
/// A server that refuses this refuses everything.
const HARMLESS_TEXT: &str = "Hello.";

type Vectors = Vec<Vec<f32>>;

pub struct Remote(Arc<Shared>);

struct Shared {
    /// What messages call the server.
    label: String,
    server: Upstream,
    /// A question holds its search's place while it waits. A silent server must not come to hold them all.
    questions: Fair,
    /// The next to be served is first.
    queues: Mutex<VecDeque<Queue>>,
    batch_size: usize,
    /// By model, where the server has refused a larger batch.
    smaller_batches: Mutex<HashMap<String, usize>>,
    calls: Arc<Semaphore>,
}

struct Queue {
    tenant: String,
    model: String,
    waiting: VecDeque<Job>,
}

struct Job {
    text: String,
    reply: oneshot::Sender<Result<Vec<f32>>>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Embedding,
}

/// Some servers answer floats whatever was asked.
#[derive(Deserialize)]
#[serde(untagged)]
enum Embedding {
    Base64(String),
    Floats(Vec<f32>),
}

impl Remote {
    pub fn new(
        label: String,
        server: Upstream,
        batch_size: usize,
        concurrency: usize,
        questions: Fair,
    ) -> Self {
        let calls = Arc::new(Semaphore::new(concurrency));
        Self(Arc::new(Shared {
            label,
            server,
            questions,
            queues: Mutex::default(),
            batch_size,
            smaller_batches: Mutex::default(),
            calls,
        }))
    }
}

#[async_trait]
impl Embedder for Remote {
    async fn embed(
        &self,
        tenant: &str,
        model: &str,
        texts: Vec<String>,
        urgency: Urgency,
    ) -> Result<Vectors> {
        if urgency == Urgency::Question {
            trace::note_model(model);
            let mut place = self.0.questions.empty(tenant);
            if !place.try_hold(1) {
                return Err(Error::overloaded(&format!("too many questions wait for {}", self.0.label)));
            }
            let texts: Vec<_> = texts.iter().map(String::as_str).collect();
            return self.0.call(model, &texts, QUESTION_TIMEOUT).await.map_err(|it| self.0.error(&it));
        }
        let mut replies = Vec::new();
        let jobs = texts.into_iter().map(|text| {
            let (reply, receiver) = oneshot::channel();
            replies.push(async { receiver.await.map_err(Error::internal)? });
            Job { text, reply }
        });
        self.0.enqueue(tenant, model, jobs.collect());
        tokio::spawn(self.0.clone().drain());
        try_join_all(replies).await
    }

    async fn window(&self, _model: &str, max_tokens: u32) -> Result<Window> {
        Ok(Window::estimated(max_tokens as usize))
    }
}

impl Shared {
    fn enqueue(&self, tenant: &str, model: &str, mut jobs: VecDeque<Job>) {
        let mut queues = self.queues.lock();
        match queues.iter_mut().find(|queue| queue.tenant == tenant && queue.model == model) {
            Some(queue) => queue.waiting.append(&mut jobs),
            None => queues.push_back(Queue { tenant: tenant.into(), model: model.into(), waiting: jobs }),
        }
    }

    fn batch_size(&self, model: &str) -> usize {
        self.smaller_batches.lock().get(model).copied().unwrap_or(self.batch_size)
    }

    /// Texts for the model of the first queue. Those that nobody waits for any more are dropped.
    fn next_batch(&self) -> Option<(String, Vec<Job>)> {
        let mut queues = self.queues.lock();
        loop {
            let model = queues.front()?.model.clone();
            let (size, mut batch) = (self.batch_size(&model), Vec::new());
            while batch.len() < size
                && let Some(mut queue) =
                    queues.iter().position(|queue| queue.model == model).and_then(|at| queues.remove(at))
            {
                batch.extend(queue.waiting.pop_front().filter(|job| !job.reply.is_closed()));
                if !queue.waiting.is_empty() {
                    queues.push_back(queue);
                }
            }
            if !batch.is_empty() {
                return Some((model, batch));
            }
        }
    }

    /// Whenever a call is free, sends whatever has gathered meanwhile.
    async fn drain(self: Arc<Self>) {
        loop {
            let call = self.calls.clone().acquire_owned().await;
            let Some((model, batch)) = self.next_batch() else { return };
            let shared = self.clone();
            tokio::spawn(aside(async move {
                shared.send(&model, batch, TRIES_ON_FAULT).await;
                drop(call);
            }));
        }
    }

    /// Halves a refused batch until it passes or the text at fault is alone. Returns whether all passed.
    async fn send(&self, model: &str, mut batch: Vec<Job>, tries: u32) -> bool {
        let texts: Vec<_> = batch.iter().map(|job| job.text.as_str()).collect();
        let failure = match self.call_patiently(model, &texts, &batch, tries).await {
            Ok(vectors) => {
                batch.into_iter().zip(vectors).for_each(|(job, vector)| drop(job.reply.send(Ok(vector))));
                return true;
            }
            Err(failure) => failure,
        };
        let may_be_a_text =
            failure.may_be_about_size() || matches!(failure, Failure::Refused { status: 500, .. });
        // Servers word their refusals in too many ways for the message to tell whose fault it is.
        let is_a_text =
            may_be_a_text && self.call_patiently(model, &[HARMLESS_TEXT], &batch, 1).await.is_ok();
        if is_a_text && batch.len() > 1 {
            let second = batch.split_off(batch.len().div_ceil(2));
            let (half, mut passed) = (batch.len(), true);
            for part in [batch, second] {
                // Only a text that is alone has anything to lose by a passing fault.
                let tries = if part.len() == 1 { TRIES_ON_FAULT } else { 1 };
                passed &= Box::pin(self.send(model, part, tries)).await;
            }
            if passed && failure.may_be_about_size() {
                let size = self.batch_size(model).min(half);
                self.smaller_batches.lock().insert(model.into(), size);
            }
            return passed;
        }
        let mut error = self.error(&failure);
        match (is_a_text, error.kind) {
            (false, Kind::OverWindow) => error.kind = Kind::Upstream,
            (true, Kind::Upstream) => {
                error.kind = Kind::Unreadable;
                error.message.push_str(" to one of its passages, though it takes other texts");
            }
            _ => {}
        }
        batch.into_iter().for_each(|job| drop(job.reply.send(Err(error.clone()))));
        false
    }

    /// Gives up early when none of the jobs is waited for any more.
    async fn call_patiently(
        &self,
        model: &str,
        texts: &[&str],
        batch: &[Job],
        tries: u32,
    ) -> Result<Vectors, Failure> {
        let (mut pause, mut waited, mut faults) = (FIRST_PAUSE / 2, Duration::ZERO, 0);
        let mut longer_pause = || {
            pause = LONGEST_PAUSE.min(pause * 2);
            pause
        };
        loop {
            let failure = match self.call(model, texts, BATCH_TIMEOUT).await {
                Ok(vectors) => return Ok(vectors),
                Err(failure) => failure,
            };
            let wait = match &failure {
                Failure::Refused { status: 503, retry_after: None, .. } if waited >= UNAVAILABLE_WAIT => {
                    return Err(failure);
                }
                Failure::Refused { status: 429 | 503, retry_after, .. } => {
                    retry_after.map_or_else(&mut longer_pause, |it| it.max(FIRST_PAUSE))
                }
                Failure::Unreachable(_) | Failure::Refused { status: 500.., .. }
                    if !failure.may_be_about_size() =>
                {
                    faults += 1;
                    longer_pause()
                }
                _ => return Err(failure),
            };
            waited = waited.saturating_add(wait);
            if faults >= tries || waited > RATE_LIMIT_WAIT || batch.iter().all(|job| job.reply.is_closed()) {
                return Err(failure);
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn call(&self, model: &str, texts: &[&str], timeout: Duration) -> Result<Vectors, Failure> {
        let body = json!({"model": model, "input": texts, "encoding_format": "base64"});
        let Reply { mut data } = self.server.post(&body, timeout).await?;
        data.sort_by_key(|item| item.index);
        let is_in_place = |(at, item): (usize, &Item)| item.index.is_none_or(|index| index == at);
        if data.len() != texts.len() || !data.iter().enumerate().all(is_in_place) {
            return Err(Failure::Nonsense(format!("not one vector for each of {} texts", texts.len())));
        }
        let decode = |item: Item| match item.embedding {
            Embedding::Base64(text) => vector::from_base64(&text).and_then(unit),
            Embedding::Floats(values) => unit(values),
        };
        data.into_iter().map(decode).collect::<Result<_, _>>().map_err(Failure::Nonsense)
    }

    fn error(&self, failure: &Failure) -> Error {
        let kind = match failure {
            _ if failure.may_be_about_size() => Kind::OverWindow,
            Failure::Unreachable(_) | Failure::Refused { status: 429 | 502..=504, .. } => Kind::Unavailable,
            _ => Kind::Upstream,
        };
        kind.because(format!("{} {}", self.label, failure.summary())).detailed(failure.detail())
    }
}
