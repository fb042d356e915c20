//! Orders the candidates of a search.
//!
//! Each half's scores are standardised over the candidates and summed. A half that tells passages apart
//! has outliers, which carry the order; one that is useless has none. Fusing ranks would lose that.

use crate::{
    best::{Candidate, Match},
    lookup::{Candidates, Role, Weighed},
};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

/// Among a few candidates, any difference is a whole deviation. Smaller spreads than these are noise.
const MIN_TEXT_SPREAD: f32 = 0.3;
const MIN_VECTOR_SPREAD: f32 = 0.04;
const MIN_DOCUMENT_SPREAD: f32 = 1.0;
const MIN_COVERAGE_SPREAD: f32 = 0.1;
/// What came before counts for less than the question, so that a change of subject is followed.
const CONVERSATION_WEIGHT: f32 = 0.6;
const ANSWER_WEIGHT: f32 = 0.15;
/// For a question that has no subject of its own.
const LEANED_ON_ANSWER_WEIGHT: f32 = 0.7;
const DOCUMENT_TEXT_WEIGHT: f32 = 0.35;
const DOCUMENT_NAME_WEIGHT: f32 = 0.9;
/// In standard deviations, for a passage that only names or points to other text.
const SLIGHT_PENALTY: f32 = 2.0;
/// Among this many of the best, a near copy from a newer document goes before the older one.
const COMPARED_FOR_AGE: usize = 24;
/// An older passage stays ahead if it holds this much more of the question, which then asks for what it alone has.
const TELLING_COVERAGE: f32 = 0.1;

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
    /// Its place among the candidates.
    pub candidate: usize,
    pub scores: Scores,
    pub cut: Option<Cut>,
}

fn standardise(values: Vec<f32>, min_spread: f32) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32;
    values.iter().map(|value| (value - mean) / variance.sqrt().max(min_spread)).collect()
}

/// 0 for unrelated texts and 1 for the same text, whatever the model.
pub(crate) fn similarity(candidate: &Candidate, found: &Match, standards: &[Standard]) -> f32 {
    let unrelated = standards[candidate.index].unrelated_cosine;
    (found.cosine - unrelated) / (1.0 - unrelated)
}

fn fuse(candidates: &Candidates, standards: &[Standard], mode: Mode) -> Vec<f32> {
    let Candidates { all, probes, wording, passages_a_document, .. } = candidates;
    // Where documents are hardly longer than their passages, they have little to add.
    let beyond_passage = (1.0 - 1.0 / passages_a_document).powi(4);
    let mut fused: Vec<_> =
        all.iter().map(|it| if it.shape.is_slight() { -SLIGHT_PENALTY } else { 0.0 }).collect();
    for (probe, Weighed { role, .. }) in probes.iter().enumerate() {
        let probe_weight = match role {
            Role::Question => 1.0,
            Role::Conversation => CONVERSATION_WEIGHT,
            Role::Answer if candidates.leans_on_chat() => LEANED_ON_ANSWER_WEIGHT,
            Role::Answer => ANSWER_WEIGHT,
        };
        let mut add = |weight: f32, min_spread: f32, score: &dyn Fn(&Candidate, &Match) -> f32| {
            let scores =
                standardise(all.iter().map(|it| score(it, &it.matches[probe])).collect(), min_spread);
            fused.iter_mut().zip(scores).for_each(|(total, score)| *total += probe_weight * weight * score);
        };
        if mode != Mode::Vector {
            add(1.0, MIN_TEXT_SPREAD, &|_, found| found.bm25);
        }
        if mode != Mode::Text && *role != Role::Answer {
            add(1.0, MIN_VECTOR_SPREAD, &|candidate, found| similarity(candidate, found, standards));
        }
        if mode == Mode::Hybrid {
            add(beyond_passage * DOCUMENT_TEXT_WEIGHT, MIN_DOCUMENT_SPREAD, &|_, found| found.document.text);
            add(beyond_passage * DOCUMENT_NAME_WEIGHT, MIN_DOCUMENT_SPREAD, &|_, found| found.document.name);
        }
        if mode == Mode::Hybrid && *role == Role::Question && wording.asks_for_whole {
            add(1.0, MIN_COVERAGE_SPREAD, &|_, found| found.document.name_coverage);
        }
    }
    fused
}

/// Each passage trades ranks and scores with a later near copy from a newer document.
fn put_newer_first(order: &mut [(usize, f32)], candidates: &[Candidate]) {
    let supersedes = |new: &Candidate, old: &Candidate| {
        let is_asked_for = |(old, new): (&Match, &Match)| {
            old.document.name > new.document.name || old.coverage > new.coverage + TELLING_COVERAGE
        };
        new.age.is_newer_than(old.age)
            && new.shape.is_near_copy_of(&old.shape)
            && !old.matches.iter().zip(&new.matches).take(2).any(is_asked_for)
    };
    let compared = order.len().min(COMPARED_FOR_AGE);
    for first in 0..compared {
        for later in first + 1..compared {
            if supersedes(&candidates[order[later].0], &candidates[order[first].0]) {
                (order[first].0, order[later].0) = (order[later].0, order[first].0);
            }
        }
    }
}

/// Best first. Copies, and passages under their collection's threshold, are marked as cut.
pub fn rank(candidates: &Candidates, standards: &[Standard], mode: Mode) -> Vec<Ranked> {
    let Candidates { all, probes, .. } = candidates;
    let mut order: Vec<_> = fuse(candidates, standards, mode).into_iter().enumerate().collect();
    order.sort_unstable_by(|&(a, a_score), &(b, b_score)| {
        b_score.total_cmp(&a_score).then(all[a].id.cmp(&all[b].id))
    });
    put_newer_first(&mut order, all);
    let asked = probes.iter().filter(|probe| probe.role != Role::Answer).count();
    let mut seen = FxHashSet::with_capacity_and_hasher(order.len(), Default::default());
    let admit = |(at, score): (usize, f32)| {
        let candidate @ Candidate { id, index, fingerprint, matches, .. } = &all[at];
        // Either half can vouch for a passage: a model is blind to an identifier, words to a paraphrase.
        let evidence = |found: &Match| {
            similarity(candidate, found, standards).max(found.coverage.powi(2)).clamp(0.0, 1.0)
        };
        let relevance = matches[..asked].iter().map(evidence).sum::<f32>() / asked as f32;
        let is_match = mode != Mode::Text || matches.iter().any(|found| found.bm25 > 0.0);
        let is_relevant = standards[*index].threshold.is_none_or(|threshold| relevance >= threshold);
        let Match { bm25, cosine, .. } = matches[0];
        let scores = Scores { score, text_score: bm25, vector_score: cosine, relevance, rerank_score: None };
        is_match.then(|| {
            let cut = match is_relevant {
                true => (!seen.insert(*fingerprint)).then_some(Cut::Copy),
                false => Some(Cut::Threshold),
            };
            Ranked { id: *id, candidate: at, scores, cut }
        })
    };
    order.into_iter().filter_map(admit).collect()
}
