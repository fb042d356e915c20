//! An immutable run of passages, numbered by slot, with their words, vectors and documents.

mod build;
pub mod columns;
pub mod dictionary;
pub mod merge;

pub use build::{NewDocument, NewPassage};

use crate::words::dense::DenseTerms;
use crate::{best::Slot, layout::Shape, vectors::Vectors};
use bytemuck::{Pod, Zeroable};
use columns::{Column, Columns};
use dictionary::{Dictionary, FIELDS, WORDS};
use fixedbitset::FixedBitSet;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::{ops::Range, sync::atomic::AtomicBool};
use tempfile::TempPath;

/// A posting has 24 bits for its slot, and a dictionary 32 for its offsets. An index has any number of
/// segments, so neither limits a collection.
pub const MAX_SLOTS: usize = 1 << 24;
pub const MAX_BYTES: usize = u32::MAX as usize;

/// A document's passages lie together. A long document may be listed in several runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Document {
    pub id: i64,
    /// The slot after its last.
    pub end: u64,
}

pub struct Segment {
    pub columns: Columns,
    /// Absent for a segment on the heap.
    pub file: Option<File>,
    pub total_length: u64,
    /// Whether a merge is reading it.
    pub is_claimed: AtomicBool,
    /// For frequent terms: how many deleted slots have been looked up in its postings, and how many found.
    pub deleted_postings: Mutex<FxHashMap<u64, (usize, usize)>>,
    pub dense_terms: DenseTerms,
    /// For each prefix that a restriction has hidden: the entries of its documents in the fields.
    pub restricted_prefixes: Mutex<FxHashMap<String, Range<usize>>>,
}

pub struct File {
    pub checksum: u64,
    /// Until a manifest names the file, it is deleted with its segment.
    pub temporary: Mutex<Option<TempPath>>,
}

impl Segment {
    pub fn new(columns: Columns, file: Option<File>) -> Self {
        let total_length = columns.get::<u32>(Column::Lengths).iter().map(|&it| u64::from(it)).sum();
        let (is_claimed, deleted_postings, dense_terms, restricted_prefixes) = Default::default();
        Self { columns, file, total_length, is_claimed, deleted_postings, dense_terms, restricted_prefixes }
    }

    pub fn bytes(&self) -> usize {
        self.columns.bytes().len()
    }

    /// In the order of their ids.
    pub fn slots(&self) -> &[Slot] {
        self.columns.get(Column::Passages)
    }

    /// The number of terms in each passage.
    pub fn lengths(&self) -> &[u32] {
        self.columns.get(Column::Lengths)
    }

    pub fn shapes(&self) -> &[Shape] {
        self.columns.get(Column::Shapes)
    }

    pub fn vectors(&self) -> Vectors<'_> {
        Vectors::new(self.columns.get(Column::VectorValues), self.columns.get(Column::VectorScales))
    }

    pub fn words(&self) -> Dictionary<'_> {
        Dictionary::of(&self.columns, WORDS)
    }

    /// Its postings are indexes into [`Self::documents`].
    pub fn fields(&self) -> Dictionary<'_> {
        Dictionary::of(&self.columns, FIELDS)
    }

    pub fn documents(&self) -> &[Document] {
        self.columns.get(Column::Documents)
    }

    /// Takes a set of indexes into [`Self::documents`].
    pub fn slots_of_documents(&self, set: FixedBitSet) -> FixedBitSet {
        let documents = self.documents();
        if documents.len() == self.slots().len() {
            return set;
        }
        let mut slots = FixedBitSet::with_capacity(self.slots().len());
        set.ones().for_each(|at| slots.insert_range(slots_at(documents, at)));
        slots
    }

    pub fn slots_of(&self, id: i64) -> impl Iterator<Item = usize> {
        let (documents, by_id) = (self.documents(), self.columns.get::<u32>(Column::DocumentsById));
        let first = by_id.partition_point(|&at| documents[at as usize].id < id);
        let runs = by_id[first..].iter().map(|&at| at as usize).take_while(move |&at| documents[at].id == id);
        runs.flat_map(|at| slots_at(documents, at))
    }
}

#[inline]
pub fn slots_at(documents: &[Document], at: usize) -> Range<usize> {
    at.checked_sub(1).map_or(0, |before| documents[before].end as usize)..documents[at].end as usize
}

fn write_documents(out: &mut columns::Writer, documents: &[Document]) -> std::io::Result<()> {
    let mut by_id: Vec<u32> = (0..documents.len() as u32).collect();
    by_id.sort_by_key(|&at| documents[at as usize].id);
    out.column(Column::Documents, documents.iter().copied())?;
    out.column(Column::DocumentsById, by_id)
}
