//! The passages that hold a term, in the order of their slots.

use crate::segment::dictionary::Peak;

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
///
/// The binary searches advance together, so that they wait for memory at the same time.
pub fn find_each(postings: &[Posting], slots: &[usize], mut found: impl FnMut(usize, u8)) {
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
        for ((&slot, position), at) in slots.iter().zip(positions).zip(first..) {
            if slot_of(postings[position]) == slot {
                found(at, count_of(postings[position]));
            }
        }
    }
}
