//! The inverted index of one shelf.

use super::{
    postings::{Peak, Posting, Postings, Summary, count_of, peak_of, slot_of},
    retain_live,
};
use crate::search::{Term, Terms};
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Words {
    pub postings: Postings,
    pub lengths: Vec<u32>,
    /// The dead slots, in the order of their removal.
    pub removed: Vec<usize>,
}

/// The postings of a question's term.
pub struct List<'a> {
    pub postings: &'a [Posting],
    pub peak: Peak,
    pub weight: f32,
}

impl Words {
    /// Terms with the same postings give one list. A rare word and its prefix mostly have.
    pub fn lists(&self, terms: &[(Term, f32)]) -> Vec<List<'_>> {
        let list = |&(term, weight): &(Term, f32)| {
            let (postings, summary) = self.postings.get(term);
            let peak =
                summary.map_or_else(|| peak_of(Peak::default(), postings, &self.lengths), |it| it.peak);
            (!postings.is_empty()).then_some(List { postings, peak, weight })
        };
        let mut lists: Vec<_> = terms.iter().filter_map(list).collect();
        lists.sort_by_key(|it| (it.postings.len(), it.postings[0]));
        lists.dedup_by(|next, kept| {
            let is_same = next.postings == kept.postings;
            kept.weight += if is_same { next.weight } else { 0.0 };
            is_same
        });
        lists
    }

    /// Fills the next slot, and returns its length.
    pub fn push(&mut self, terms: &Terms) -> u32 {
        let slot = self.lengths.len() as u32;
        self.lengths.push(terms.length());
        for (term, count) in terms.iter() {
            self.postings.push(term, slot << 8 | u32::from(count), &self.lengths);
        }
        terms.length()
    }

    /// Returns the slot's length.
    pub fn remove(&mut self, slot: usize) -> u32 {
        self.removed.push(slot);
        self.lengths[slot]
    }

    /// A removal does not know its terms, so each term catches up when it is next asked for.
    pub fn holding(&self, term: Term, live: &[bool]) -> usize {
        let (all, summary) = self.postings.get(term);
        let count_live = || all.iter().filter(|&&posting| live[slot_of(posting)]).count();
        let Some(Summary { dead: known, .. }) = summary else { return count_live() };
        let both = known.load(Relaxed);
        let (unseen, mut dead) = (&self.removed[(both >> 32) as usize..], both as u32 as usize);
        if !unseen.is_empty() {
            if is_quicker_to_scan(all, unseen) {
                dead = all.len() - count_live();
            } else {
                find_each(all, unseen, |_, _| dead += 1);
            }
            known.store((self.removed.len() as u64) << 32 | dead as u64, Relaxed);
        }
        all.len() - dead
    }

    pub fn renumber(&mut self, moved: &[Option<u32>], live: &[bool]) {
        self.postings.renumber(moved);
        retain_live(&mut self.lengths, live, 1);
        self.removed = Vec::new();
    }
}

/// Whether reading all the postings beats [`find_each`].
pub fn is_quicker_to_scan(postings: &[Posting], slots: &[usize]) -> bool {
    postings.len() < 6 * slots.len()
}

/// Calls `found` with the place in `slots` and the count of each slot that has a posting.
///
/// The binary searches advance together, so that they wait for memory at the same time.
pub fn find_each(postings: &[Posting], slots: &[usize], mut found: impl FnMut(usize, u8)) {
    const TOGETHER: usize = 64;
    if postings.is_empty() {
        return;
    }
    for (slots, first) in slots.chunks(TOGETHER).zip((0..).step_by(TOGETHER)) {
        let (mut places, mut size) = ([0; TOGETHER], postings.len());
        while size > 1 {
            let half = size / 2;
            for (place, &slot) in places.iter_mut().zip(slots) {
                let middle = *place + half;
                *place = std::hint::select_unpredictable(slot_of(postings[middle]) <= slot, middle, *place);
            }
            size -= half;
        }
        for ((&slot, place), at) in slots.iter().zip(places).zip(first..) {
            if slot_of(postings[place]) == slot {
                found(at, count_of(postings[place]));
            }
        }
    }
}
