//! Orders the candidates of a search.
//!
//! Each half's scores are standardised over the candidates and summed. A half that tells passages apart
//! has outliers, which carry the order; one that is useless has none. Fusing ranks would lose that.

use crate::best::{Candidate, Match};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

/// Among a few candidates, any difference is a whole deviation. Smaller spreads than these are noise.
const MIN_TEXT_SPREAD: f32 = 0.3;
const MIN_VECTOR_SPREAD: f32 = 0.04;
/// The question, then the conversation, which counts for less so that a change of subject is followed.
const PROBE_WEIGHTS: [f32; 2] = [1.0, 0.6];

/// Which half of the search orders the passages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Text,
    Vector,
    #[default]
    Hybrid,
}

/// What ranking needs to know of a candidate's collection.
#[derive(Debug, Clone, Copy)]
pub struct Standard {
    pub unrelated_cosine: f32,
    pub threshold: Option<f32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Scores {
    /// The fused score. It orders one search, and means nothing across searches.
    pub score: f32,
    /// BM25.
    pub text_score: f32,
    /// The cosine.
    pub vector_score: f32,
    /// From 0 to 1, on the same scale for every search and model. Thresholds apply to this.
    pub relevance: f32,
    /// Set if a reranker ranked the passage.
    pub rerank_score: Option<f32>,
}

/// Why a candidate is left out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cut {
    Threshold,
    Copy,
}

#[derive(Clone, Copy)]
pub struct Ranked {
    pub id: i64,
    pub scores: Scores,
    pub cut: Option<Cut>,
}

fn standardise(values: Vec<f32>, min_spread: f32) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32;
    values.iter().map(|value| (value - mean) / variance.sqrt().max(min_spread)).collect()
}

/// Best first. Copies, and passages under their collection's threshold, are marked as cut.
pub fn rank(candidates: &[Candidate], standards: &[Standard], mode: Mode) -> Vec<Ranked> {
    // 0 for unrelated texts and 1 for the same text, whatever the model.
    let similarity = |candidate: &Candidate, found: &Match| {
        let unrelated = standards[candidate.index].unrelated_cosine;
        (found.cosine - unrelated) / (1.0 - unrelated)
    };
    let mut fused = vec![0.0; candidates.len()];
    let probes = candidates.first().map_or(0, |candidate| candidate.matches.len());
    for (probe, weight) in PROBE_WEIGHTS.into_iter().enumerate().take(probes) {
        let text = standardise(candidates.iter().map(|it| it.matches[probe].bm25).collect(), MIN_TEXT_SPREAD);
        let vector = standardise(
            candidates.iter().map(|it| similarity(it, &it.matches[probe])).collect(),
            MIN_VECTOR_SPREAD,
        );
        for ((total, text), vector) in fused.iter_mut().zip(text).zip(vector) {
            *total += weight
                * match mode {
                    Mode::Text => text,
                    Mode::Vector => vector,
                    Mode::Hybrid => text + vector,
                };
        }
    }

    let mut order: Vec<_> = candidates.iter().zip(fused).collect();
    order.sort_unstable_by(|(a, a_score), (b, b_score)| b_score.total_cmp(a_score).then(a.id.cmp(&b.id)));
    let mut seen = FxHashSet::with_capacity_and_hasher(order.len(), Default::default());
    let admit = |(candidate, score): (&Candidate, f32)| {
        let Candidate { id, index, fingerprint, matches } = candidate;
        // Either half can vouch for a passage: a model is blind to an identifier, words to a paraphrase.
        let evidence =
            |found: &Match| similarity(candidate, found).max(found.coverage.powi(2)).clamp(0.0, 1.0);
        let relevance = matches.iter().map(evidence).sum::<f32>() / matches.len() as f32;
        let is_match = mode != Mode::Text || matches.iter().any(|found| found.bm25 > 0.0);
        let is_relevant = standards[*index].threshold.is_none_or(|threshold| relevance >= threshold);
        let Match { bm25, cosine, .. } = matches[0];
        let scores = Scores { score, text_score: bm25, vector_score: cosine, relevance, rerank_score: None };
        is_match.then(|| {
            let cut = match is_relevant {
                true => (!seen.insert(*fingerprint)).then_some(Cut::Copy),
                false => Some(Cut::Threshold),
            };
            Ranked { id: *id, scores, cut }
        })
    };
    order.into_iter().filter_map(admit).collect()
}
