//! How postings lie in the pages of a segment. A row for each would take ten times the room and the time.

use crate::search::{Term, Terms};
use std::ops::Range;

const PASSAGE_BITS: u32 = 40;
/// Enough that rows are few, and few enough that most pages fit a row.
const TERMS_A_PAGE: i64 = 48;

/// A count, a passage's length and its id. In their order, a term's strongest postings come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting(u64);

impl Posting {
    pub const BYTES: usize = 8;

    /// The length only has to be good for a short list, so it is capped.
    fn new(passage: i64, count: u8, length: u32) -> Self {
        let strength = u64::from(!count) << 16 | u64::from(length.min(u16::MAX.into()));
        Self(strength << PASSAGE_BITS | passage.cast_unsigned())
    }

    pub fn all_of(passage: i64, terms: &Terms) -> impl Iterator<Item = (Term, Self)> {
        terms.iter().map(move |(term, count)| (term, Self::new(passage, count, terms.length())))
    }

    pub fn all_in(bytes: &[u8]) -> impl ExactSizeIterator<Item = Self> {
        bytes.as_chunks().0.iter().map(|&bytes| Self(u64::from_le_bytes(bytes)))
    }

    pub fn passage(self) -> i64 {
        (self.0 & ((1 << PASSAGE_BITS) - 1)).cast_signed()
    }

    pub fn count(self) -> u8 {
        !(self.0 >> (PASSAGE_BITS + 16)) as u8
    }

    pub fn length(self) -> u32 {
        ((self.0 >> PASSAGE_BITS) as u16).into()
    }
}

/// `dead` is a segment's column of that name.
pub fn is_dead(dead: &[i64], passage: i64) -> bool {
    let documents = dead.as_chunks().0;
    documents
        .get(documents.partition_point(|&[_, last]| last < passage))
        .is_some_and(|&[first, _]| first <= passage)
}

/// Terms are hashes, so their first bits spread them evenly over a segment's pages, and in order.
pub fn place_of(term: Term) -> i64 {
    (term >> 32).cast_signed()
}

pub const PLACES: i64 = 1 << 32;

pub fn page_of(place: i64, pages: i64) -> i64 {
    place * pages / PLACES
}

/// The places whose terms are on these pages.
pub fn places_on(some: Range<i64>, pages: i64) -> Range<i64> {
    let first_on = |page: i64| (page * PLACES + pages - 1) / pages;
    first_on(some.start)..first_on(some.end)
}

pub fn pages_for(terms: i64) -> i64 {
    1 + terms / TERMS_A_PAGE
}

/// A row of `llmgw_postings`.
pub struct Page {
    pub number: i64,
    pub terms: Vec<i64>,
    pub bounds: Vec<i32>,
    pub postings: Vec<u8>,
}

impl Page {
    /// The pages that are not empty. `sorted` holds all the postings that belong on them.
    pub fn all_of(sorted: &[(Term, Posting)], pages: i64) -> Vec<Self> {
        let number = |term| page_of(place_of(term), pages);
        let page = |postings: &[(Term, Posting)]| {
            let (terms, bounds, bytes) =
                (vec![], vec![0], Vec::with_capacity(postings.len() * Posting::BYTES));
            let mut page = Self { number: number(postings[0].0), terms, bounds, postings: bytes };
            for list in postings.chunk_by(|a, b| a.0 == b.0) {
                page.postings.extend(list.iter().flat_map(|(_, posting)| posting.0.to_le_bytes()));
                page.terms.push(list[0].0.cast_signed());
                page.bounds.push(page.postings.len() as i32);
            }
            page
        };
        sorted.chunk_by(|a, b| number(a.0) == number(b.0)).map(page).collect()
    }

    pub fn lists(&self) -> impl Iterator<Item = (Term, &[u8])> {
        let lists =
            self.bounds.windows(2).map(|bounds| &self.postings[bounds[0] as usize..bounds[1] as usize]);
        self.terms.iter().map(|term| term.cast_unsigned()).zip(lists)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn postings_keep_their_parts_and_sort_strongest_first() {
        let last = (1 << PASSAGE_BITS) - 1;
        let parts = [(last, 255, 65_535), (7, 2, 9), (3, 2, 10), (1, 1, 1)];
        let postings = parts.map(|(passage, count, length)| Posting::new(passage, count, length));
        assert!(postings.is_sorted());
        assert_eq!(postings.map(|it| (it.passage(), it.count(), it.length())), parts);
        assert_eq!(Posting::new(last, 255, u32::MAX), postings[0]);
    }

    #[test]
    fn every_place_is_on_exactly_one_page() {
        for pages in [1, 2, 3, 7, 1000, 333_333] {
            assert_eq!(places_on(0..pages, pages), 0..PLACES);
            for page in 0..pages {
                let places = places_on(page..page + 1, pages);
                assert_eq!([places.start, places.end - 1].map(|place| page_of(place, pages)), [page; 2]);
            }
        }
    }

    #[test]
    fn only_the_passages_of_deleted_documents_are_dead() {
        let dead: Vec<_> = (0..12).filter(|&passage| is_dead(&[2, 4, 5, 5, 9, 10], passage)).collect();
        assert_eq!(dead, [2, 3, 4, 5, 9, 10]);
    }
}
