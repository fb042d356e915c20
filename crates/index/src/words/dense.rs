//! Counts the passages of a set that hold a term, when each search brings another set.
//!
//! A common word is in most passages. To go through its postings would cost more than the rest of the search, so
//! they are kept as a bitmap, and counted 64 at a time.

use super::{
    Term,
    postings::{self, Posting},
};
use fixedbitset::FixedBitSet;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A term is dense if one in this many passages holds it.
const SPARSEST: usize = 32;
/// So the bitmaps take at most 32 bytes for each passage.
const MOST_KEPT: usize = 256;

/// Those of one segment that have been asked for.
#[derive(Default)]
pub struct DenseTerms(Mutex<FxHashMap<Term, Arc<FixedBitSet>>>);

impl DenseTerms {
    /// `all` is the term's postings in this segment.
    pub fn count_among(&self, term: Term, all: &[Posting], slots: &FixedBitSet) -> usize {
        if all.len() * SPARSEST < slots.len() {
            return postings::count_among(all, slots);
        }
        let known = self.0.lock().get(&term).cloned();
        known.unwrap_or_else(|| self.keep(term, all, slots.len())).intersection_count(slots)
    }

    fn keep(&self, term: Term, all: &[Posting], slots: usize) -> Arc<FixedBitSet> {
        let mut holding = FixedBitSet::with_capacity(slots);
        all.iter().for_each(|&posting| holding.insert(postings::slot_of(posting)));
        let (holding, mut kept) = (Arc::new(holding), self.0.lock());
        if kept.len() == MOST_KEPT {
            // The commonest come back with the next few questions.
            kept.clear();
        }
        kept.insert(term, holding.clone());
        holding
    }
}
