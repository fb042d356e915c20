//! Sorted keys, each with its postings: the inverted index of a segment's words, or of its metadata.

use super::columns::{Column, Columns, Writer};
use bytemuck::{Pod, Zeroable};
use itertools::Itertools;
use std::{io, ops::Range};

/// The hash of a term or of a field's name, and for a field its value.
pub type Key<'a> = (u64, &'a [u8]);

/// The highest count of a term, and its highest count for a passage's length. They bound its score.
pub type Peak = [f32; 2];

/// The columns of a dictionary's postings, tails and entries.
pub type Layout = [Column; 3];
pub const WORDS: Layout = [Column::WordPostings, Column::WordTails, Column::WordEntries];
pub const FIELDS: Layout = [Column::FieldPostings, Column::FieldTails, Column::FieldEntries];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    head: u64,
    tail_end: u32,
    postings_end: u32,
    peak: Peak,
}

#[derive(Clone, Copy)]
pub struct Dictionary<'a> {
    postings: &'a [u32],
    tails: &'a [u8],
    entries: &'a [Entry],
}

impl<'a> Dictionary<'a> {
    pub fn of(columns: &'a Columns, [postings, tails, entries]: Layout) -> Self {
        Self { postings: columns.get(postings), tails: columns.get(tails), entries: columns.get(entries) }
    }

    fn before(&self, at: usize) -> Entry {
        at.checked_sub(1).map_or(Entry::zeroed(), |before| self.entries[before])
    }

    fn key(&self, at: usize) -> Key<'a> {
        let Entry { head, tail_end, .. } = self.entries[at];
        (head, &self.tails[self.before(at).tail_end as usize..tail_end as usize])
    }

    /// The postings of these entries, one list after another.
    pub fn postings(&self, entries: Range<usize>) -> &'a [u32] {
        let [start, end] = [entries.start, entries.end].map(|at| self.before(at).postings_end as usize);
        &self.postings[start..end]
    }

    /// The postings of a key that has no tail.
    pub fn term(&self, head: u64) -> Option<(&'a [u32], Peak)> {
        let near = self.around(head)?;
        let at = near.start + self.entries[near].binary_search_by_key(&head, |entry| entry.head).ok()?;
        Some((self.postings(at..at + 1), self.entries[at].peak))
    }

    /// A few entries among which this head must be. Hashes are spread evenly, so three guesses by
    /// interpolation come close, where a binary search would wait for memory twenty times.
    fn around(&self, head: u64) -> Option<Range<usize>> {
        let (entries, count) = (self.entries, self.entries.len());
        let last = count.checked_sub(1)? as i128;
        let guess = |at: usize, known: u64| {
            (at as i128 + (((i128::from(head) - i128::from(known)) * last) >> 64)).clamp(0, last) as usize
        };
        let at = (0..2).fold(guess(0, 0), |at, _| guess(at, entries[at].head));
        let mut ranges =
            (1..).map(|step| 1 << (3 * step)).map(|by| at.saturating_sub(by)..count.min(at + by));
        ranges.find(|near| {
            (near.start == 0 || entries[near.start].head <= head)
                && entries.get(near.end).is_none_or(|it| it.head > head)
        })
    }

    /// The entry of this key, or an empty range where it would be.
    pub fn find(&self, key: Key) -> Range<usize> {
        let (mut low, mut high) = (0, self.entries.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.key(middle).cmp(&key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return middle..middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        low..low
    }
}

pub type Visit<'a> = dyn FnMut(Key, &[u32], Peak) -> io::Result<()> + 'a;

/// `each_key` visits the keys in order. It runs once for each column, so that none is held in memory.
pub fn write(
    out: &mut Writer,
    [postings, tails, entries]: Layout,
    each_key: impl Fn(&mut Visit) -> io::Result<()>,
) -> io::Result<()> {
    let mut has_tails = false;
    out.begin(postings)?;
    each_key(&mut |(_, tail), postings, _| {
        has_tails |= !tail.is_empty();
        out.put(postings)
    })?;
    if has_tails {
        out.begin(tails)?;
        each_key(&mut |(_, tail), _, _| out.put(tail))?;
    }
    out.begin(entries)?;
    let (mut tail_end, mut postings_end) = (0, 0);
    each_key(&mut |(head, tail), postings, peak| {
        tail_end += tail.len() as u32;
        postings_end += postings.len() as u32;
        out.put(&[Entry { head, tail_end, postings_end, peak }])
    })
}

/// Writes the union of the dictionaries. `renumbered` takes a source's index and a posting of it, and gives
/// the new posting, or none to drop it.
pub fn merge(
    out: &mut Writer,
    layout: Layout,
    sources: &[Dictionary],
    renumbered: impl Fn(usize, u32) -> Option<u32>,
) -> io::Result<()> {
    write(out, layout, |visit| {
        let keys = sources.iter().enumerate().map(|(source, dictionary)| {
            (0..dictionary.entries.len()).map(move |at| (dictionary.key(at), source, at))
        });
        let (mut keys, mut postings, mut peak) = (keys.kmerge().peekable(), Vec::new(), Peak::default());
        while let Some((key, source, at)) = keys.next() {
            let kept = sources[source].postings(at..at + 1).iter().filter_map(|&it| renumbered(source, it));
            postings.extend(kept);
            let [count, density] = sources[source].entries[at].peak;
            peak = [peak[0].max(count), peak[1].max(density)];
            if keys.peek().is_none_or(|(next, ..)| *next != key) {
                if !postings.is_empty() {
                    visit(key, &postings, peak)?;
                }
                postings.clear();
                peak = Peak::default();
            }
        }
        Ok(())
    })
}
