//! The passages that hold a term, in the order of their slots.

use crate::segment::dictionary::Peak;
use fixedbitset::FixedBitSet;

/// A slot, and in the low byte how often the term is in it.
pub type Posting = u32;

#[inline]
pub fn new(slot: usize, count: u8) -> Posting {
    (slot as u32) << 8 | u32::from(count)
}

#[inline]
pub fn slot_of(posting: Posting) -> usize {
    (posting >> 8) as usize
}

#[inline]
pub fn count_of(posting: Posting) -> u8 {
    posting as u8
}

pub fn peak_of(postings: &[Posting], lengths: &[u32]) -> Peak {
    postings.iter().fold(Peak::default(), |[most, densest], &posting| {
        let count = f32::from(count_of(posting));
        [most.max(count), densest.max(count / lengths[slot_of(posting)] as f32)]
    })
}

/// The postings of a question's term.
#[derive(Clone, Copy)]
pub struct List<'a> {
    pub postings: &'a [Posting],
    pub peak: Peak,
    pub weight: f32,
    /// The term's place in the question.
    pub number: usize,
}

/// Terms with the same postings give one list. A rare word and its prefix mostly have the same.
pub fn distinct<'a>(lists: &[List<'a>]) -> Vec<List<'a>> {
    let mut lists = lists.to_vec();
    lists.sort_by_key(|it| (it.postings.len(), it.postings[0]));
    lists.dedup_by(|next, kept| {
        let is_same = next.postings == kept.postings;
        kept.weight += if is_same { next.weight } else { 0.0 };
        is_same
    });
    lists
}

/// Whether reading all the postings beats [`find_each`].
pub fn is_quicker_to_scan(postings: &[Posting], slots: &[usize]) -> bool {
    postings.len() < 6 * slots.len()
}

/// Calls `found` with the index in `slots` and the count of each slot that has a posting.
pub fn find_each(postings: &[Posting], slots: &[usize], mut found: impl FnMut(usize, u8)) {
    // A rare term has fewer postings than a search has candidates, so it takes fewer searches the other way round.
    if 2 * postings.len() < slots.len() && slots.is_sorted_by(|first, second| first < second) {
        for &posting in postings {
            if let Ok(at) = slots.binary_search(&slot_of(posting)) {
                found(at, count_of(posting));
            }
        }
        return;
    }
    seek_each(postings, slots, |at, position| {
        if slot_of(postings[position]) == slots[at] {
            found(at, count_of(postings[position]));
        }
    });
}

/// Calls `found` with the index of each range of slots, and the number of postings in it.
pub fn count_each(
    postings: &[Posting],
    starts: &[usize],
    ends: &[usize],
    mut found: impl FnMut(usize, usize),
) {
    seek_each(postings, starts, |at, position| {
        let first = position + usize::from(slot_of(postings[position]) < starts[at]);
        found(at, gallop(&postings[first..], ends[at]));
    });
}

/// How many of the postings are of these slots. It has no branch, as the answers follow no pattern.
pub fn count_among(postings: &[Posting], slots: &FixedBitSet) -> usize {
    const BITS: usize = usize::BITS as usize;
    let words = slots.as_slice();
    postings.iter().map(|&posting| slot_of(posting)).map(|slot| words[slot / BITS] >> (slot % BITS) & 1).sum()
}

/// How many postings come before the slot, which is expected near the start.
pub fn gallop(postings: &[Posting], slot: usize) -> usize {
    let mut end = 16;
    while end < postings.len() && slot_of(postings[end]) < slot {
        end *= 4;
    }
    postings[..end.min(postings.len())].partition_point(|&it| slot_of(it) < slot)
}

/// Calls `found` with the index of each slot, and that of the last posting up to it, or else of the first.
///
/// The binary searches advance together, so that they wait for memory at the same time.
fn seek_each(postings: &[Posting], slots: &[usize], mut found: impl FnMut(usize, usize)) {
    const TOGETHER: usize = 64;
    if postings.is_empty() {
        return;
    }
    for (slots, first) in slots.chunks(TOGETHER).zip((0..).step_by(TOGETHER)) {
        let (mut positions, mut size) = ([0; TOGETHER], postings.len());
        while size > 1 {
            let half = size / 2;
            for (position, &slot) in positions.iter_mut().zip(slots) {
                let middle = *position + half;
                *position =
                    std::hint::select_unpredictable(slot_of(postings[middle]) <= slot, middle, *position);
            }
            size -= half;
        }
        (first..first + slots.len()).zip(positions).for_each(|(at, position)| found(at, position));
    }
}
