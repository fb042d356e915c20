//! Turns the hits of a search into the sources that a model is given.
//!
//! A [`plan`] is made from what the index knows of each document's structure. Its owner reads the planned
//! passages from the store, and each [`Planned`] source then writes its text.

mod growth;
#[cfg(test)]
mod tests;
mod text;
mod whole;

pub use text::{Read, Written};

use crate::{
    best::HELD_TERMS,
    fusion::Ranked,
    layout::{Outline, Shape},
    lookup::{Candidates, Searched},
};
use growth::Growth;

/// How many hits may become sources or parts of them.
const HITS: usize = 40;
/// A hit that scores this much less than the best, in standard deviations, is worth 1/e of it.
const SCORE_SCALE: f32 = 4.0;
/// What a further document's first hit gains by holding all the words of the question that the best hits lack.
const NOVELTY_LIFT: f32 = 6.0;
/// A further hit serves the question if it has this share of the best one's score, or of its relevance.
const LEAST_SCORE_SHARE: f32 = 0.4;
const LEAST_RELEVANCE_SHARE: f32 = 0.8;
const BEST_HITS: usize = 3;
/// A question is about a document as a whole if its name is this much of the subject, with a word such as
/// "summary" or without one.
const NAMED_IN_REQUEST: f32 = 0.4;
const NAMED_ALONE: f32 = 0.9;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub chars: usize,
    /// With it, this many hits are given whatever their size, and no other starts a source.
    pub k: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Extent {
    All,
    /// All its words, since there is no room for the addresses of its links.
    Words,
    /// Only the line that its last list or table starts with.
    LeadIn,
    /// At most this many characters of its body.
    Start(usize),
}

#[derive(Debug, Clone, Copy)]
struct Piece {
    id: i64,
    ord: usize,
    shape: Shape,
    extent: Extent,
}

impl Piece {
    fn of(document: &Outline, ord: usize, extent: Extent) -> Self {
        Self { id: document.slot(ord).id, ord, shape: *document.shape(ord), extent }
    }
}

/// One source.
#[derive(Debug)]
pub struct Planned {
    /// In the document's order.
    pieces: Vec<Piece>,
    /// What it shrinks to. The last is its best hit.
    core: Vec<Piece>,
    /// No more than this is written.
    chars: usize,
}

impl Planned {
    /// The id of its best hit.
    pub fn hit(&self) -> i64 {
        self.core[self.core.len() - 1].id
    }

    /// The passages that [`Self::write`] needs.
    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.pieces.iter().chain(&self.core).map(|piece| piece.id)
    }
}

struct Hit {
    /// Its place among the plan's documents.
    document: usize,
    ord: usize,
    /// From 1 for the best hit down to 0.
    worth: f32,
}

/// Best first. `ranked` has no cut passages, and its scores fall.
pub fn plan(
    indexes: &[Searched],
    candidates: &Candidates,
    ranked: &[Ranked],
    budget: Budget,
) -> Vec<Planned> {
    let (documents, hits) = hits(indexes, candidates, ranked, budget);
    let Some(best) = hits.first() else { return Vec::new() };
    let named = candidates.all[ranked[0].candidate].matches[0].document.name_coverage;
    let mut growth = Growth::new(&documents, &hits, budget);
    let asks_for_whole = candidates.wording.asks_for_whole;
    let is_taken = (asks_for_whole || named >= NAMED_ALONE) && growth.take_document(best);
    if !is_taken && asks_for_whole && (named >= NAMED_IN_REQUEST || candidates.names_no_subject) {
        return vec![whole::digest(&documents[best.document], best.ord, budget.chars)];
    }
    growth.grow()
}

fn hits<'a>(
    indexes: &'a [Searched],
    candidates: &Candidates,
    ranked: &[Ranked],
    budget: Budget,
) -> (Vec<Outline<'a>>, Vec<Hit>) {
    let (mut documents, mut hits, mut covered) = (Vec::<Outline>::new(), Vec::new(), 0u64);
    let promised = budget.k.unwrap_or(1);
    for (rank, it) in ranked.iter().enumerate().take(HITS) {
        let candidate = &candidates.all[it.candidate];
        // One document must not crowd out a second, which holds the rest of what was asked.
        let new = candidate.matches[0].held & !covered;
        let shares = candidates.shares.iter().zip(0..HELD_TERMS).filter(|(_, bit)| new >> bit & 1 == 1);
        let novelty = NOVELTY_LIFT * shares.map(|(share, _)| share).sum::<f32>();
        let (own, best) = (it.scores, ranked[0].scores);
        // Among few candidates a good one can score below the average, so its relevance may speak for it too.
        let serves = |lift: f32| {
            rank < promised
                || own.score + lift >= LEAST_SCORE_SHARE * best.score
                || own.relevance >= LEAST_RELEVANCE_SHARE * best.relevance
        };
        // With `k`, a further hit can only join a source, which takes a document of several passages.
        if !serves(novelty)
            || (budget.k.is_some() && rank >= promised && candidates.passages_a_document == 1.0)
        {
            continue;
        }
        let Some((outline, ord)) = indexes[candidate.index].index.outline_of(it.id) else { continue };
        let known = documents.iter().position(|known| known.id() == outline.id());
        let lift = if known.is_none() { novelty } else { 0.0 };
        if !serves(lift) {
            continue;
        }
        let worth = ((own.score + lift - best.score) / SCORE_SCALE).exp().min(1.0);
        if hits.len() < BEST_HITS || (known.is_none() && worth > 0.5) {
            covered |= new;
        }
        hits.push(Hit { document: known.unwrap_or(documents.len()), ord, worth });
        documents.extend(known.is_none().then_some(outline));
    }
    (documents, hits)
}
