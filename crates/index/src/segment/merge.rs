//! Writes the live passages of several segments as one. It holds a few numbers for each passage in memory,
//! and streams the rest.

use super::{
    Document, Segment,
    columns::{Column, Writer},
    dictionary::{self, FIELDS, WORDS},
    slots_at, write_documents,
};
use crate::{vectors::Vectors, words::postings};
use fixedbitset::FixedBitSet;
use std::io;

const GONE: u32 = u32::MAX;

pub struct Sources<'a> {
    pub segments: Vec<&'a Segment>,
    vectors: Vec<Vectors<'a>>,
    /// For each source, the new number of each of its slots.
    moved: Vec<Vec<u32>>,
    /// For each new slot, its source and its slot there.
    origins: Vec<(u32, u32)>,
}

impl<'a> Sources<'a> {
    /// Each segment comes with its live slots.
    pub fn new(sources: impl Iterator<Item = (&'a Segment, &'a FixedBitSet)>) -> Self {
        let mut all =
            Self { segments: Vec::new(), vectors: Vec::new(), moved: Vec::new(), origins: Vec::new() };
        for ((segment, live), source) in sources.zip(0..) {
            let mut moved = vec![GONE; live.len()];
            for slot in live.ones() {
                moved[slot] = all.origins.len() as u32;
                all.origins.push((source, slot as u32));
            }
            all.segments.push(segment);
            all.vectors.push(segment.vectors());
            all.moved.push(moved);
        }
        all
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    #[inline]
    pub fn moved(&self, source: usize, slot: usize) -> Option<u32> {
        Some(self.moved[source][slot]).filter(|&slot| slot != GONE)
    }

    /// The values and the scale of the vector that will have this slot.
    pub fn vector(&self, slot: usize) -> (&'a [i8], f32) {
        let (source, slot) = self.origins[slot];
        self.vectors[source as usize].raw(slot as usize)
    }

    fn each(&self) -> impl Iterator<Item = (&'a Segment, usize)> {
        self.origins.iter().map(|&(source, slot)| (self.segments[source as usize], slot as usize))
    }

    /// Everything but the IVF index.
    pub fn write(&self, out: &mut Writer) -> io::Result<()> {
        out.column(Column::Passages, self.each().map(|(segment, slot)| segment.slots()[slot]))?;
        out.column(Column::Lengths, self.each().map(|(segment, slot)| segment.lengths()[slot]))?;
        out.column(Column::Shapes, self.each().map(|(segment, slot)| segment.shapes()[slot]))?;
        out.begin(Column::VectorValues)?;
        (0..self.len()).try_for_each(|slot| out.put(self.vector(slot).0))?;
        out.column(Column::VectorScales, (0..self.len()).map(|slot| self.vector(slot).1))?;
        let words: Vec<_> = self.segments.iter().map(|segment| segment.words()).collect();
        dictionary::merge(out, WORDS, &words, |source, posting| {
            let slot = self.moved(source, postings::slot_of(posting))?;
            Some(postings::new(slot as usize, postings::count_of(posting)))
        })?;
        self.write_documents(out)
    }

    fn write_documents(&self, out: &mut Writer) -> io::Result<()> {
        let (mut kept, mut moved) = (Vec::new(), Vec::new());
        for (source, segment) in self.segments.iter().enumerate() {
            let documents = segment.documents();
            let new_index = |at| {
                let last = self.moved(source, slots_at(documents, at).next_back()?)?;
                kept.push(Document { id: documents[at].id, end: u64::from(last) + 1 });
                Some(kept.len() as u32 - 1)
            };
            moved.push((0..documents.len()).map(new_index).collect::<Vec<_>>());
        }
        write_documents(out, &kept)?;
        let fields: Vec<_> = self.segments.iter().map(|segment| segment.fields()).collect();
        dictionary::merge(out, FIELDS, &fields, |source, document| moved[source][document as usize])
    }
}
