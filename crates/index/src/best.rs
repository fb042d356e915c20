//! Picks the best of scored passages.

use bytemuck::{Pod, Zeroable};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use std::borrow::Cow;

/// A passage that some probe ranks highly, with how every probe rates it.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub id: i64,
    /// Which of the searched indexes holds it.
    pub index: usize,
    pub fingerprint: u64,
    pub matches: Vec<Match>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Match {
    pub bm25: f32,
    /// The share of the probe's words that the passage holds, weighted by their rarity.
    pub coverage: f32,
    pub cosine: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Slot {
    pub id: i64,
    pub fingerprint: u64,
}

/// The slots of a segment that a search may find, computed once for the search.
pub struct Allowed<'a> {
    pub slots: Cow<'a, FixedBitSet>,
    pub count: usize,
}

impl Allowed<'_> {
    #[inline]
    pub fn has(&self, slot: usize) -> bool {
        self.count == self.slots.len() || self.slots.contains(slot)
    }
}

/// One probe's scores for a short list.
#[derive(Clone, Default)]
pub struct Scores(Vec<Match>);

impl Scores {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, cosine: f32) {
        self.0.push(Match { cosine, ..Match::default() });
    }

    /// Credits a passage with a term that it holds. `whole` is the weight of all the probe's terms.
    pub fn add(&mut self, at: usize, weight: f32, saturation: f32, whole: f32) {
        self.0[at].bm25 += weight * saturation;
        self.0[at].coverage += weight / whole;
    }
}

/// The `depth` best of an index's short list for each probe, by words and by vector.
pub fn candidates(index: usize, slots: &[Slot], scores: &[Scores], depth: usize) -> Vec<Candidate> {
    let mut picked = Vec::new();
    for Scores(matches) in scores {
        let (mut by_words, mut by_vector) = (Best::new(slots, depth), Best::new(slots, depth));
        for (at, found) in matches.iter().enumerate() {
            if found.bm25 > 0.0 {
                by_words.offer(at, found.bm25);
            }
            by_vector.offer(at, found.cosine);
        }
        picked.extend(by_words.finish().into_iter().chain(by_vector.finish()));
    }
    picked.sort_unstable_by_key(|&at| slots[at].id);
    picked.dedup();
    let candidate = |at: usize| {
        let Slot { id, fingerprint } = slots[at];
        Candidate { id, index, fingerprint, matches: scores.iter().map(|it| it.0[at]).collect() }
    };
    picked.into_iter().map(candidate).collect()
}

/// Keeps the `depth` best slots that are not copies of each other.
pub struct Best<'a> {
    slots: &'a [Slot],
    depth: usize,
    kept: Vec<(f32, Slot, usize)>,
    bar: f32,
}

impl<'a> Best<'a> {
    pub fn new(slots: &'a [Slot], depth: usize) -> Self {
        Self { slots, depth, kept: Vec::with_capacity(2 * depth), bar: f32::NEG_INFINITY }
    }

    /// No lower score can be among the best.
    pub fn bar(&self) -> f32 {
        self.bar
    }

    #[inline]
    pub fn offer(&mut self, slot: usize, score: f32) {
        if score >= self.bar {
            self.kept.push((score, self.slots[slot], slot));
            if self.kept.len() >= 2 * self.depth {
                self.trim();
            }
        }
    }

    /// Raises the bar as far as the offers so far allow.
    pub fn trim(&mut self) {
        let order =
            |a: &(f32, Slot, usize), b: &(f32, Slot, usize)| b.0.total_cmp(&a.0).then(a.1.id.cmp(&b.1.id));
        let mut seen = FxHashSet::with_capacity_and_hasher(self.depth, Default::default());
        // Unless there are copies among the best, their order does not matter.
        if self.kept.len() >= self.depth {
            let bar = self.kept.select_nth_unstable_by(self.depth - 1, order).1.0;
            if self.kept[..self.depth].iter().all(|(_, slot, _)| seen.insert(slot.fingerprint)) {
                self.kept.truncate(self.depth);
                self.bar = bar;
                return;
            }
            seen.clear();
        }
        self.kept.sort_unstable_by(order);
        self.kept.retain(|(_, slot, _)| seen.len() < self.depth && seen.insert(slot.fingerprint));
        self.bar = self.kept.get(self.depth - 1).map_or(self.bar, |last| last.0);
    }

    /// In no order.
    pub fn finish(mut self) -> Vec<usize> {
        self.trim();
        self.kept.into_iter().map(|(.., slot)| slot).collect()
    }
}
