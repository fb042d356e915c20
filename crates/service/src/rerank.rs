//! Scores passages against a question with a cross-encoder, through vLLM's `/v1/rerank` or TEI's `/rerank`.

use crate::{
    trace,
    upstream::{Failure, Upstream},
};
use llmgw_protocol::window::ends;
use serde::Deserialize;
use serde_json::json;
use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

/// How often the longest texts are cut by a third, when a pair is past the model's window.
const SHORTENINGS: usize = 3;

pub struct Reranker {
    server: Upstream,
    /// For all the calls of one search together.
    timeout: Duration,
    /// Whether the server has asked for `texts`, as TEI does.
    takes_texts: AtomicBool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    Wrapped { results: Vec<Scored> },
    Bare(Vec<Scored>),
}

#[derive(Deserialize)]
struct Scored {
    index: usize,
    #[serde(alias = "score")]
    relevance_score: f32,
}

impl Reranker {
    pub fn new(server: Upstream, timeout: Duration) -> Self {
        Self { server, timeout, takes_texts: false.into() }
    }

    /// A score for each passage, in their order.
    pub async fn score(&self, model: &str, question: &str, passages: &[&str]) -> Result<Vec<f32>, Failure> {
        trace::note_model(model);
        let deadline = Instant::now() + self.timeout;
        let mut bytes = passages.iter().chain([&question]).map(|text| text.len()).max().unwrap_or(0);
        let mut shortenings = 0;
        loop {
            let passages: Vec<_> =
                passages.iter().map(|text| &text[..text.floor_char_boundary(bytes)]).collect();
            let takes_texts = self.takes_texts.load(Ordering::Relaxed);
            let body = match takes_texts {
                true => json!({"query": ends(question, bytes), "texts": passages, "truncate": true}),
                false => {
                    json!({"model": model, "query": ends(question, bytes), "documents": passages, "top_n": passages.len()})
                }
            };
            match self.server.post(&body, deadline.saturating_duration_since(Instant::now())).await {
                Ok(Reply::Wrapped { results } | Reply::Bare(results)) => {
                    return in_order(results, passages.len());
                }
                Err(Failure::Refused { status: 422, message, .. })
                    if !takes_texts && message.contains("missing field `texts`") =>
                {
                    self.takes_texts.store(true, Ordering::Relaxed);
                }
                Err(failure) if failure.may_be_about_size() && shortenings < SHORTENINGS => {
                    (bytes, shortenings) = (bytes * 2 / 3, shortenings + 1);
                }
                Err(failure) => return Err(failure),
            }
        }
    }
}

fn in_order(mut results: Vec<Scored>, passages: usize) -> Result<Vec<f32>, Failure> {
    results.sort_by_key(|result| result.index);
    if !results.iter().map(|result| result.index).eq(0..passages) {
        return Err(Failure::Nonsense("not one score for each passage".into()));
    }
    Ok(results.iter().map(|result| result.relevance_score).collect())
}
