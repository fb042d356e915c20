//! Lets each collection's reranker reorder the best passages of a search.

use crate::service::Service;
use futures_util::future::join_all;
use llmgw_catalog::Collection;
use llmgw_protocol::{Passage, links::without_addresses, window::ends};
use std::collections::HashMap;

pub const RERANK_DEPTH: usize = 20;
/// A cross-encoder's window holds the question and a passage together.
const QUESTION_BYTES: usize = 600;

pub struct Reranked {
    /// The passages' old positions in their new order, each with its reranker's score.
    pub order: Vec<(usize, Option<f32>)>,
    pub warnings: Vec<String>,
}

impl Service {
    /// Each reranker reorders its collections' passages among the positions that they hold: the scores of
    /// different rerankers cannot be compared. `None` if no passage has a reranker.
    pub(super) async fn rerank(
        &self,
        passages: &[&Passage],
        collections: &[&Collection],
        question: &str,
    ) -> Option<Reranked> {
        let reranker = self.reranker.as_ref()?;
        let mut groups = HashMap::<&str, Vec<usize>>::new();
        for (at, passage) in passages.iter().enumerate().take(RERANK_DEPTH) {
            let collection = collections.iter().find(|collection| collection.id == passage.collection);
            if let Some(model) = collection.and_then(|collection| collection.settings.reranker.as_deref()) {
                groups.entry(model).or_default().push(at);
            }
        }
        if groups.is_empty() {
            return None;
        }
        let question = ends(question, QUESTION_BYTES);
        let score = async |(model, positions): (&&str, &Vec<usize>)| {
            let texts: Vec<_> = positions.iter().map(|&at| without_addresses(&passages[at].text)).collect();
            let texts: Vec<&str> = texts.iter().map(|text| &**text).collect();
            self.metrics.step("rerank", reranker.score(model, &question, &texts)).await
        };
        let outcomes = join_all(groups.iter().map(score).collect::<Vec<_>>()).await;
        let mut reranked =
            Reranked { order: (0..passages.len()).map(|at| (at, None)).collect(), warnings: Vec::new() };
        for ((model, positions), outcome) in groups.iter().zip(outcomes) {
            match outcome {
                Ok(scores) => {
                    let mut scored: Vec<_> = positions.iter().copied().zip(scores).collect();
                    scored.sort_by(|(_, a), (_, b)| b.total_cmp(a));
                    positions
                        .iter()
                        .zip(scored)
                        .for_each(|(&to, (from, score))| reranked.order[to] = (from, Some(score)));
                }
                Err(failure) => {
                    // Only the kind of failure: a server's message may quote the question.
                    let warning =
                        format!("the reranker {model} {}; the fused order stands", failure.summary());
                    tracing::warn!("{warning}");
                    self.metrics.rerank_failures.inc();
                    reranked.warnings.push(warning);
                }
            }
        }
        Some(reranked)
    }
}
