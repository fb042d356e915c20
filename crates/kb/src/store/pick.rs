//! Picks a search's candidates from scored passages, the same way for every store.

use super::{Candidate, Match};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy)]
pub struct Slot {
    pub id: i64,
    pub fingerprint: u64,
}

/// One probe's scores, by slot.
pub struct Scores {
    bm25: Vec<f32>,
    coverage: Vec<f32>,
    cosine: Vec<f32>,
}

impl Scores {
    pub fn new(cosine: Vec<f32>) -> Self {
        Self { bm25: vec![0.0; cosine.len()], coverage: vec![0.0; cosine.len()], cosine }
    }

    /// Credits a slot with a term that it holds. `whole` is the weight of all the probe's terms.
    pub fn add(&mut self, slot: usize, weight: f32, saturation: f32, whole: f32) {
        self.bm25[slot] += weight * saturation;
        self.coverage[slot] += weight / whole;
    }
}

/// The `depth` best of a shelf's short list for each probe, by words and by vector.
pub fn candidates(shelf: usize, slots: &[Slot], scores: &[Scores], depth: usize) -> Vec<Candidate> {
    let mut picked = Vec::new();
    for it in scores {
        let (mut by_words, mut by_vector) = (Best::new(slots, depth), Best::new(slots, depth));
        for slot in 0..slots.len() {
            if it.bm25[slot] > 0.0 {
                by_words.offer(slot, it.bm25[slot]);
            }
            by_vector.offer(slot, it.cosine[slot]);
        }
        picked.extend(by_words.finish().into_iter().chain(by_vector.finish()));
    }
    picked.sort_unstable_by_key(|&slot| slots[slot].id);
    picked.dedup();
    let candidate = |slot: usize| {
        let rate =
            |it: &Scores| Match { bm25: it.bm25[slot], coverage: it.coverage[slot], cosine: it.cosine[slot] };
        let Slot { id, fingerprint } = slots[slot];
        Candidate { id, shelf, fingerprint, matches: scores.iter().map(rate).collect() }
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
        // A stable sort is quicker here, as the first half is in order already.
        self.kept.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.id.cmp(&b.1.id)));
        let mut seen = FxHashSet::with_capacity_and_hasher(self.depth, Default::default());
        self.kept.retain(|(_, slot, _)| seen.len() < self.depth && seen.insert(slot.fingerprint));
        self.bar = self.kept.get(self.depth - 1).map_or(self.bar, |last| last.0);
    }

    pub fn finish(mut self) -> Vec<usize> {
        self.trim();
        self.kept.into_iter().map(|(.., slot)| slot).collect()
    }
}
