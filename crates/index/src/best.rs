//! Picks the best of scored passages.

use crate::{layout::Shape, names::Age};
use bytemuck::{Pod, Zeroable};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use std::borrow::Cow;

/// How many of a probe's terms [`Match::held`] has bits for.
pub const HELD_TERMS: usize = u64::BITS as usize;

/// A passage that some probe ranks highly, with how every probe rates it.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub id: i64,
    /// Which of the searched indexes holds it.
    pub index: usize,
    pub fingerprint: u64,
    pub age: Age,
    pub shape: Shape,
    pub matches: Vec<Match>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Match {
    pub bm25: f32,
    /// The share of the probe's words that the passage holds, weighted by their rarity.
    pub coverage: f32,
    pub cosine: f32,
    /// A bit for each of the probe's weightiest terms that it holds.
    pub held: u64,
    pub document: DocumentMatch,
}

/// How a probe rates a passage's whole document.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DocumentMatch {
    /// BM25 over all its text.
    pub text: f32,
    /// The rarity, among the names of documents, of the probe's words in its path and title.
    pub name: f32,
    /// The share of the probe's subject that those words are.
    pub name_coverage: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Slot {
    pub id: i64,
    pub fingerprint: u64,
    /// Its number in its document.
    pub ord: u32,
    pub age: Age,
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

/// Where the `depth` best of a short list are in it, for one probe: by words, and by vector if it has one.
pub fn best_of(slots: &[Slot], matches: &[Match], has_vector: bool, depth: usize) -> Vec<usize> {
    let (mut by_words, mut by_vector) = (Best::new(slots, depth), Best::new(slots, depth));
    for (at, found) in matches.iter().enumerate() {
        if found.bm25 > 0.0 {
            by_words.offer(at, found.bm25);
        }
        if has_vector {
            by_vector.offer(at, found.cosine);
        }
    }
    [by_words.finish(), by_vector.finish()].concat()
}

/// Keeps the `depth` best slots that are not copies of each other. Of copies that tie, the newest stays.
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
        let order = |a: &(f32, Slot, usize), b: &(f32, Slot, usize)| {
            b.0.total_cmp(&a.0).then((b.1.age, a.1.id).cmp(&(a.1.age, b.1.id)))
        };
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
