//! The passages of one index generation.

use crate::{
    part::Part,
    segment::{NewDocument, Segment},
};

/// Segments in the order of their passages' ids. A clone is a snapshot to search; only one of the clones may
/// be changed further.
#[derive(Clone, Default)]
pub struct Index {
    pub(crate) parts: Vec<Part>,
}

impl Index {
    /// Adds a few thousand passages at most, whose ids rise from above [`Self::last_passage`].
    pub fn add(&mut self, documents: &[NewDocument]) {
        if documents.iter().any(|document| !document.passages.is_empty()) {
            let segment = Segment::build(documents, self.parts.last().map(|part| &*part.segment));
            self.parts.push(Part::new(segment));
        }
    }

    /// Does nothing if the index does not hold the document.
    pub fn remove(&mut self, document: i64) {
        for part in &mut self.parts {
            for slot in part.segment.slots_of(document).collect::<Vec<_>>() {
                part.delete(slot);
            }
        }
    }

    /// The id after which the store has passages that are not here yet.
    pub fn last_passage(&self) -> i64 {
        self.parts.last().and_then(|part| part.segment.slots().last()).map_or(0, |slot| slot.id)
    }

    pub fn passages(&self) -> usize {
        self.parts.iter().map(Part::passages).sum()
    }

    /// The memory that it takes when all of it is resident.
    pub fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.segment.bytes()).sum()
    }

    /// The part of [`Self::bytes`] that the kernel cannot take back.
    pub fn heap_bytes(&self) -> usize {
        self.parts.iter().filter(|part| part.segment.file.is_none()).map(|part| part.segment.bytes()).sum()
    }
}
