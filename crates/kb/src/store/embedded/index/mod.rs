//! One shelf in memory: its passages, numbered by slot, with their words and vectors.

mod cells;
mod max_score;
mod postings;
mod sketch;
mod snapshot;
#[cfg(test)]
mod tests;
mod training;
mod vectors;
mod words;

pub use snapshot::Checksum;
pub use training::train;

use crate::{
    search::{Bm25, Filter, Term, Terms},
    store::{
        Size,
        pick::{Best, Scores, Slot},
    },
};
use cells::Cells;
use llmgw_extract::Metadata;
use rustc_hash::FxHashMap;
use std::{borrow::Cow, ops::Range};
use vectors::{Question, Vectors};
use words::{List, Words};

/// A posting has 24 bits for its slot, and some of the slots may be dead.
pub const MAX_PASSAGES: u64 = 8_000_000;
/// Up to this many vectors, scanning them all is about as quick as anything.
const MAX_SCANNED: usize = 20_000;

pub struct Entry {
    pub id: i64,
    pub fingerprint: u64,
    pub terms: Terms,
    pub vector: Vec<f32>,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Indexed {
    name: String,
    metadata: Metadata,
    slots: Range<usize>,
}

#[derive(Default)]
pub struct Index {
    pub slots: Vec<Slot>,
    /// Removal only clears these. Dead slots are dropped once they are a fifth of all.
    live: Vec<bool>,
    words: Words,
    vectors: Vectors,
    cells: Option<Cells>,
    documents: FxHashMap<i64, Indexed>,
    passages: usize,
    /// The number of terms in the live passages.
    pub total_length: u64,
    /// Passages added or removed since the last snapshot.
    pub unsaved: usize,
    renumberings: u64,
}

/// The slots that a search may find.
pub struct Allowed<'a> {
    slots: Cow<'a, [bool]>,
    count: usize,
}

impl Allowed<'_> {
    #[inline]
    fn has(&self, slot: usize) -> bool {
        self.count == self.slots.len() || self.slots[slot]
    }
}

impl Index {
    pub fn size(&self) -> Size {
        Size { documents: self.documents.len() as u64, passages: self.passages as u64 }
    }

    pub fn documents(&self) -> impl Iterator<Item = i64> {
        self.documents.keys().copied()
    }

    pub fn insert(&mut self, document: i64, name: String, metadata: Metadata, entries: &[Entry]) {
        if entries.is_empty() {
            return;
        }
        let first = self.slots.len();
        for (entry, slot) in entries.iter().zip(first..) {
            self.slots.push(Slot { id: entry.id, fingerprint: entry.fingerprint });
            self.live.push(true);
            self.total_length += u64::from(self.words.push(&entry.terms));
            self.vectors.push(&entry.vector);
            if let Some(cells) = &mut self.cells {
                cells.push(slot, &self.vectors.get(slot));
            }
        }
        self.passages += entries.len();
        self.unsaved += entries.len();
        self.documents.insert(document, Indexed { name, metadata, slots: first..self.slots.len() });
    }

    pub fn remove(&mut self, document: i64) {
        let Some(Indexed { slots, .. }) = self.documents.remove(&document) else { return };
        self.passages -= slots.len();
        self.unsaved += slots.len();
        for slot in slots {
            self.live[slot] = false;
            self.total_length -= u64::from(self.words.remove(slot));
        }
        if 4 * self.slots.len() > 5 * self.passages {
            self.drop_dead_slots();
        }
    }

    fn drop_dead_slots(&mut self) {
        let mut new_slots = 0u32..;
        let moved: Vec<_> =
            self.live.iter().map(|&live| if live { new_slots.next() } else { None }).collect();
        self.words.renumber(&moved, &self.live);
        self.vectors.retain(&self.live);
        retain_live(&mut self.slots, &self.live, 1);
        self.cells.take_if(|_| self.passages <= MAX_SCANNED);
        if let Some(cells) = &mut self.cells {
            cells.renumber(&moved);
        }
        for Indexed { slots, .. } in self.documents.values_mut() {
            let first = moved[slots.start].expect("a listed document is live") as usize;
            *slots = first..first + slots.len();
        }
        self.live = vec![true; self.passages];
        self.renumberings += 1;
    }

    pub fn wants_training(&self) -> bool {
        self.passages > MAX_SCANNED && self.cells.as_ref().is_none_or(Cells::is_outgrown)
    }

    pub fn allowed(&self, filter: Option<&Filter>) -> Allowed<'_> {
        let Some(filter) = filter else {
            return Allowed { slots: Cow::Borrowed(&self.live), count: self.passages };
        };
        let (mut slots, mut count) = (vec![false; self.slots.len()], 0);
        for document in self.documents.values().filter(|it| filter.passes(&it.name, &it.metadata)) {
            slots[document.slots.clone()].fill(true);
            count += document.slots.len();
        }
        Allowed { slots: slots.into(), count }
    }

    /// How many live passages hold the term.
    pub fn holding(&self, term: Term) -> usize {
        self.words.holding(term, &self.live)
    }

    pub fn query<'a>(&'a self, bm25: &'a Bm25, terms: &[(Term, f32)], vector: &'a [f32]) -> Query<'a> {
        let whole = terms.iter().map(|(_, weight)| weight).sum();
        Query { bm25, lists: self.words.lists(terms), whole, vector, question: Question::new(vector) }
    }

    pub fn best_by_words(&self, query: &Query, allowed: &Allowed, depth: usize) -> Vec<usize> {
        let (slots, lengths) = (&self.slots, &self.words.lengths);
        max_score::Search { slots, lengths, allowed, bm25: query.bm25, depth }.best(&query.lists)
    }

    pub fn best_by_vector(&self, query: &Query, allowed: &Allowed, depth: usize) -> Vec<usize> {
        let best_of = |slots: &mut dyn Iterator<Item = usize>| {
            let mut best = Best::new(&self.slots, depth);
            self.vectors.cosines(&query.question, slots, |slot, cosine| best.offer(slot, cosine));
            best.finish()
        };
        if let Some(cells) = self.cells.as_ref().filter(|_| allowed.count > MAX_SCANNED) {
            // Copies take one place, so a short list that is full of them has to be longer.
            let lengths = std::iter::successors(Some(4 * depth), |length| Some(4 * length));
            for length in lengths.take_while(|&length| length < allowed.count) {
                let best = best_of(&mut cells.near(query.vector, allowed, length).into_iter());
                if best.len() == depth {
                    return best;
                }
            }
        }
        best_of(&mut (0..self.slots.len()).filter(|&slot| allowed.has(slot)))
    }

    /// The query's scores for each of these slots.
    pub fn score(&self, query: &Query, slots: &[usize]) -> Scores {
        let mut cosines = Vec::with_capacity(slots.len());
        self.vectors.cosines(&query.question, slots.iter().copied(), |_, cosine| cosines.push(cosine));
        let mut scores = Scores::new(cosines);
        for &List { postings, weight, .. } in &query.lists {
            words::find_each(postings, slots, |at, count| {
                scores.add(
                    at,
                    weight,
                    query.bm25.saturation(count, self.words.lengths[slots[at]]),
                    query.whole,
                );
            });
        }
        scores
    }
}

/// A probe, as one shelf is asked it.
pub struct Query<'a> {
    bm25: &'a Bm25,
    lists: Vec<List<'a>>,
    /// The weight of all its terms, those that the shelf lacks too.
    whole: f32,
    vector: &'a [f32],
    question: Question,
}

/// Keeps the live slots of a column that has `width` values a slot.
fn retain_live<T: Copy>(column: &mut Vec<T>, live: &[bool], width: usize) {
    let mut kept = 0;
    for slot in (0..live.len()).filter(|&slot| live[slot]) {
        column.copy_within(slot * width..(slot + 1) * width, kept);
        kept += width;
    }
    column.truncate(kept);
    column.shrink_to_fit();
}

/// Makes room with less slack than a `Vec` leaves by itself, which would be a third of the memory.
fn make_room<T>(list: &mut Vec<T>, more: usize) {
    if list.len() + more > list.capacity() {
        list.reserve_exact(more.max(4) + list.len() / 8);
    }
}
