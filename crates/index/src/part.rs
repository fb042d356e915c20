//! A segment with its deletions, and the search within it.

use crate::{
    best::{Allowed, Best, Match},
    fields,
    filter::Filter,
    limits::MAX_SCANNED,
    segment::Segment,
    vectors::{Question, ivf::Ivf},
    words::{
        Bm25, Term, max_score,
        postings::{self, List, find_each, is_quicker_to_scan},
    },
};
use fixedbitset::FixedBitSet;
use std::{borrow::Cow, sync::Arc};

/// The live postings of a shorter list are counted afresh for each search.
const LONG_LIST: usize = 256;
/// Looking one passage up in a list costs about as much as MaxScore spends on this many postings.
const POSTINGS_A_LOOKUP: usize = 12;

#[derive(Clone)]
pub struct Part {
    pub segment: Arc<Segment>,
    pub deletions: Arc<Deletions>,
    /// Whether it lasts for one search, and its deletions are that caller's own.
    is_narrowed: bool,
}

#[derive(Clone)]
pub struct Deletions {
    pub live: FixedBitSet,
    /// The deleted slots, in the order of their deletion.
    pub slots: Vec<usize>,
    /// The number of slots that are not live, and of the terms in them.
    count: usize,
    length: u64,
}

/// A probe, as one segment is asked it.
pub struct Query<'a> {
    pub bm25: &'a Bm25,
    pub lists: Vec<List<'a>>,
    /// What holding each of its terms adds to a passage's coverage.
    pub shares: &'a [f32],
    pub vector: Option<&'a (&'a [f32], Question)>,
}

impl Part {
    pub fn new(segment: Segment) -> Self {
        let mut live = FixedBitSet::with_capacity(segment.slots().len());
        live.insert_range(..);
        let deletions = Deletions { live, slots: Vec::new(), count: 0, length: 0 };
        Self { segment: segment.into(), deletions: deletions.into(), is_narrowed: false }
    }

    /// As if all other slots were deleted. It does not list them, so it can be neither merged nor saved.
    pub fn with_only(&self, live: FixedBitSet) -> Self {
        let (lengths, count) = (self.segment.lengths(), live.count_zeroes(..));
        let length_of = |slot: usize| u64::from(lengths[slot]);
        let length = if 2 * count < live.len() {
            live.zeroes().map(length_of).sum()
        } else {
            self.segment.total_length - live.ones().map(length_of).sum::<u64>()
        };
        let deletions = Deletions { live, slots: Vec::new(), count, length }.into();
        Self { segment: self.segment.clone(), deletions, is_narrowed: true }
    }

    pub fn passages(&self) -> usize {
        self.deletions.live.len() - self.deletions.count
    }

    pub fn total_length(&self) -> u64 {
        self.segment.total_length - self.deletions.length
    }

    pub fn delete(&mut self, slot: usize) {
        if self.deletions.live.contains(slot) {
            let deletions = Arc::make_mut(&mut self.deletions);
            deletions.live.remove(slot);
            deletions.slots.push(slot);
            deletions.count += 1;
            deletions.length += u64::from(self.segment.lengths()[slot]);
        }
    }

    /// How many of a term's postings are live. It is exact, so that scores do not depend on when a replica
    /// merged. A deletion does not know its terms, so each term catches up when it is next asked for.
    pub fn holding(&self, term: Term) -> usize {
        let Some((all, _)) = self.segment.words().term(term) else { return 0 };
        let Deletions { live, slots: deleted, count, .. } = &*self.deletions;
        let count_deleted = || all.len() - postings::count_among(all, live);
        if *count == 0 {
            return all.len();
        }
        if all.len() == live.len() {
            return self.passages();
        }
        if all.len() < LONG_LIST {
            return all.len() - count_deleted();
        }
        if self.is_narrowed {
            return self.segment.dense_terms.count_among(term, all, live);
        }
        let (seen, mut found) = self.segment.deleted_postings.lock().get(&term).copied().unwrap_or_default();
        match deleted.get(seen..) {
            Some([]) => return all.len() - found,
            Some(unseen) if !is_quicker_to_scan(all, unseen) => find_each(all, unseen, |_, _| found += 1),
            // Also when this snapshot is older than the last one that asked.
            _ => found = count_deleted(),
        }
        self.segment.deleted_postings.lock().insert(term, (deleted.len(), found));
        all.len() - found
    }

    pub fn allowed(&self, filter: Option<&Filter>) -> Allowed<'_> {
        let live = &self.deletions.live;
        let Some(filter) = filter else {
            return Allowed { slots: Cow::Borrowed(live), count: self.passages() };
        };
        let passing = fields::passing(filter, &self.segment.fields(), self.segment.documents().len());
        let mut slots = self.segment.slots_of_documents(passing);
        slots.intersect_with(live);
        Allowed { count: slots.count_ones(..), slots: Cow::Owned(slots) }
    }

    pub fn best_by_words(&self, query: &Query, allowed: &Allowed, depth: usize) -> Vec<usize> {
        let (slots, lengths) = (self.segment.slots(), self.segment.lengths());
        let lists = postings::distinct(&query.lists);
        let all_postings: usize = lists.iter().map(|list| list.postings.len()).sum();
        if allowed.count * lists.len() * POSTINGS_A_LOOKUP >= all_postings {
            return max_score::Search { slots, lengths, allowed, bm25: query.bm25, depth }.best(&lists);
        }
        // With few passages allowed, MaxScore would long have no score to beat.
        let few: Vec<_> = allowed.slots.ones().collect();
        let mut scores = vec![0.0; few.len()];
        for list in &lists {
            find_each(list.postings, &few, |at, count| {
                scores[at] += list.weight * query.bm25.saturation(count, lengths[few[at]]);
            });
        }
        let mut best = Best::new(slots, depth);
        few.into_iter().zip(scores).filter(|it| it.1 > 0.0).for_each(|(slot, score)| best.offer(slot, score));
        best.finish()
    }

    pub fn best_by_vector(&self, query: &Query, allowed: &Allowed, depth: usize) -> Vec<usize> {
        let Some((vector, question)) = query.vector else { return Vec::new() };
        let best_of = |slots: Vec<usize>| {
            let mut best = Best::new(self.segment.slots(), depth);
            self.segment
                .vectors()
                .scattered_cosines(question, &slots, |slot, cosine| best.offer(slot, cosine));
            best.finish()
        };
        if let Some(ivf) = Ivf::of(&self.segment.columns).filter(|_| allowed.count > MAX_SCANNED) {
            // Copies count once, so a short list that is full of them has to be longer.
            let lengths = std::iter::successors(Some(4 * depth), |length| Some(4 * length));
            for length in lengths.take_while(|&length| length < allowed.count) {
                let best = best_of(ivf.near(vector, question, allowed, length));
                if best.len() == depth {
                    return best;
                }
            }
        }
        best_of(allowed.slots.ones().collect())
    }

    /// Appends the query's scores for each of these slots. Terms are added up in the question's order, so a
    /// passage gets the very same score in any segment.
    pub fn score(&self, query: &Query, slots: &[usize], matches: &mut Vec<Match>) {
        let (first, lengths) = (matches.len(), self.segment.lengths());
        if let Some((_, question)) = query.vector {
            let push = |_, cosine| matches.push(Match { cosine, ..Match::default() });
            self.segment.vectors().scattered_cosines(question, slots, push);
        }
        matches.resize(first + slots.len(), Match::default());
        for &List { postings, weight, number, .. } in &query.lists {
            find_each(postings, slots, |at, count| {
                let found = &mut matches[first + at];
                found.bm25 += weight * query.bm25.saturation(count, lengths[slots[at]]);
                found.coverage += query.shares[number];
                found.held |= 1u64.checked_shl(number as u32).unwrap_or(0);
            });
        }
    }
}
