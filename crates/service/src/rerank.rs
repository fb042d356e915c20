//! Scores passages against a question with a cross-encoder, through vLLM's `/v1/rerank`.

use crate::upstream::{Failure, Upstream};
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

pub struct Reranker {
    pub server: Upstream,
    pub timeout: Duration,
}

#[derive(Deserialize)]
struct Reply {
    results: Vec<Scored>,
}

#[derive(Deserialize)]
struct Scored {
    index: usize,
    relevance_score: f32,
}

impl Reranker {
    /// A score for each passage, in their order.
    pub async fn score(&self, model: &str, question: &str, passages: &[&str]) -> Result<Vec<f32>, Failure> {
        let body = json!({"model": model, "query": question, "documents": passages, "top_n": passages.len()});
        let Reply { mut results } = self.server.post(&body, self.timeout).await?;
        results.sort_by_key(|result| result.index);
        if !results.iter().map(|result| result.index).eq(0..passages.len()) {
            return Err(Failure::Nonsense("not one score for each passage".into()));
        }
        Ok(results.iter().map(|result| result.relevance_score).collect())
    }
}
