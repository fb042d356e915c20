//! One document's passages in an index. They lie together, though perhaps in several segments.

use super::{Joint, Shape};
use crate::{best::Slot, index::Index, part::Part};
use std::ops::Range;

/// How many passages of explanation or code may stand between two steps.
const BETWEEN_STEPS: usize = 4;

/// The slots that a document has in one of the index's parts.
pub struct Run {
    pub part: usize,
    pub slots: Range<usize>,
}

pub struct Outline<'a> {
    parts: &'a [Part],
    pub runs: Vec<Run>,
}

impl Index {
    /// The document of the passage with this id, and the passage's number in it.
    pub(crate) fn outline_of(&self, id: i64) -> Option<(Outline<'_>, usize)> {
        let ends_before = |part: &Part| part.segment.slots().last().is_none_or(|last| last.id < id);
        let part = self.parts.iter().position(|part| !ends_before(part))?;
        let slots = self.parts[part].segment.slots();
        let slot = slots.binary_search_by_key(&id, |slot| slot.id).ok()?;
        Some((self.outline_at(part, slot), slots[slot].ord as usize))
    }

    /// The slot must be live.
    pub(crate) fn outline_at(&self, mut part: usize, slot: usize) -> Outline<'_> {
        let (mut before, mut end) = (self.parts[part].segment.slots()[slot].ord as usize, slot);
        while before > end {
            (before, part) = (before - end, part - 1);
            end = self.parts[part].segment.slots().len();
        }
        let (mut runs, mut start, mut ord) = (Vec::new(), end - before, 0);
        for (part, held) in self.parts.iter().enumerate().skip(part) {
            let length = run_length(held, start, ord);
            runs.extend((length > 0).then_some(Run { part, slots: start..start + length }));
            if start + length < held.segment.slots().len() {
                break;
            }
            (start, ord) = (0, ord + length);
        }
        Outline { parts: &self.parts, runs }
    }
}

/// How many live slots from `start` on are numbered on from `ord`. The next document's numbers are all lower.
fn run_length(part: &Part, start: usize, ord: usize) -> usize {
    let slots = &part.segment.slots()[start..];
    let belongs = |at: usize| {
        slots.get(at).is_some_and(|it| it.ord as usize == ord + at)
            && part.deletions.live.contains(start + at)
    };
    let (mut length, mut step) = (0, 1);
    while belongs(length + step - 1) {
        (length, step) = (length + step, 2 * step);
    }
    while step > 1 {
        step /= 2;
        length += if belongs(length + step - 1) { step } else { 0 };
    }
    length
}

impl<'a> Outline<'a> {
    pub fn passages(&self) -> usize {
        self.runs.iter().map(|run| run.slots.len()).sum()
    }

    /// The id of its first passage, which tells it from the index's other documents.
    pub fn id(&self) -> i64 {
        self.slot(0).id
    }

    fn locate(&self, mut ord: usize) -> (&'a Part, usize) {
        for Run { part, slots } in &self.runs {
            if ord < slots.len() {
                return (&self.parts[*part], slots.start + ord);
            }
            ord -= slots.len();
        }
        panic!("the document has no such passage")
    }

    pub fn slot(&self, ord: usize) -> &'a Slot {
        let (part, slot) = self.locate(ord);
        &part.segment.slots()[slot]
    }

    pub fn shape(&self, ord: usize) -> &'a Shape {
        let (part, slot) = self.locate(ord);
        &part.segment.shapes()[slot]
    }

    /// As the passage's own joint, but text between two steps belongs to their list.
    pub fn joint(&self, ord: usize) -> Joint {
        let joint = self.shape(ord).joint();
        let following = (ord..self.passages()).take(BETWEEN_STEPS).map(|ord| self.shape(ord));
        let is_between_steps =
            || following.take_while(|it| !it.starts_section()).find_map(Shape::continues_steps) == Some(true);
        if matches!(joint, Joint::Paragraph | Joint::Page) && is_between_steps() {
            Joint::List
        } else {
            joint
        }
    }
}
