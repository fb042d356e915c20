//! Chooses segments to merge, and swaps the result in. The index can be searched and changed in between.

use crate::{
    directory::Directory,
    index::Index,
    limits::MAX_SCANNED,
    part::Part,
    segment::{
        self, Segment,
        columns::{Columns, Writer},
        merge::Sources,
    },
    vectors::{ivf::Ivf, training},
};
use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
};

/// Smaller segments stay on the heap: the store gives them again in a moment.
const MIN_FILE_BYTES: usize = 4 << 20;
/// Segments up to this size are merged as they come, this many at a time.
const QUICK_BYTES: usize = 8 << 20;
const QUICK_SEGMENTS: usize = 8;
/// Once writes have paused, a segment is rewritten to take in as little as this share of its size.
const QUIET_RATIO: usize = 100;
/// A segment is rewritten when one in this many of its passages is deleted.
const DELETED_RATIO: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Keeps small segments from piling up while passages are added. Takes a fraction of a second.
    Quick,
    /// While writes go on: a passage is rewritten a logarithmic number of times.
    Busy,
    /// After writes have paused: makes searches as quick as they can be.
    Quiet,
}

/// Adjacent segments, which no other merge takes until this one is dropped.
pub struct Merge {
    parts: Vec<Part>,
    effort: Effort,
}

pub struct Merged {
    merge: Merge,
    part: Option<Part>,
}

fn has_ivf(part: &Part) -> bool {
    Ivf::of(&part.segment.columns).is_some()
}

/// The first segment that those after it outweigh, by `ratio` times their passages.
fn first_outweighed(parts: &[Part], ratio: usize) -> Option<usize> {
    let mut after: usize = parts.iter().map(Part::passages).sum();
    parts.iter().position(|part| {
        after -= part.passages();
        after * ratio >= part.passages()
    })
}

/// As many of the first segments as fit one.
fn fitting(parts: &[Part]) -> &[Part] {
    let (mut slots, mut bytes) = (0, 0);
    let fits = |part: &&Part| {
        (slots, bytes) = (slots + part.passages(), bytes + part.segment.bytes());
        slots <= segment::MAX_SLOTS && bytes <= segment::MAX_BYTES
    };
    &parts[..parts.iter().take_while(fits).count().max(1)]
}

fn choose(parts: &[Part], effort: Effort) -> Option<&[Part]> {
    let last = |is_taken: &dyn Fn(&Part) -> bool| {
        &parts[parts.len() - parts.iter().rev().take_while(|part| is_taken(part)).count()..]
    };
    let is_free = |part: &Part| !part.segment.is_claimed.load(Relaxed);
    if effort == Effort::Quick {
        let small = last(&|part| is_free(part) && part.segment.bytes() < QUICK_BYTES && !has_ivf(part));
        let first = first_outweighed(small, 1).unwrap_or(0);
        return (small.len() >= QUICK_SEGMENTS).then(|| &small[first.min(small.len() - 2)..]);
    }
    let free = last(&is_free);
    let ratio = if effort == Effort::Quiet { QUIET_RATIO } else { 1 };
    let mut rest = free;
    while let Some(first) = first_outweighed(rest, ratio) {
        match fitting(&rest[first..]) {
            [_] => rest = &rest[first + 1..],
            run => return Some(run),
        }
    }
    let needs_rewriting = |part: &&Part| {
        part.deletions.slots.len() * DELETED_RATIO >= part.deletions.live.len()
            || (part.passages() > MAX_SCANNED && !has_ivf(part))
    };
    free.iter().find(needs_rewriting).map(std::slice::from_ref)
}

impl Index {
    pub fn plan_merge(&mut self, effort: Effort) -> Option<Merge> {
        let parts = choose(&self.parts, effort)?.to_vec();
        parts.iter().for_each(|part| part.segment.is_claimed.store(true, Relaxed));
        Some(Merge { parts, effort })
    }

    /// A merge for each file that holds deleted passages, unless another merge has it.
    pub fn plan_erasure(&mut self) -> Vec<Merge> {
        let is_stale = |part: &&Part| part.segment.file.is_some() && !part.deletions.slots.is_empty();
        let claimed =
            self.parts.iter().filter(is_stale).filter(|it| !it.segment.is_claimed.swap(true, Relaxed));
        claimed.map(|part| Merge { parts: vec![part.clone()], effort: Effort::Quiet }).collect()
    }

    /// Whether no merge would make it quicker to search.
    pub fn is_settled(&self) -> bool {
        self.parts.iter().all(|part| !part.segment.is_claimed.load(Relaxed))
            && choose(&self.parts, Effort::Quiet).is_none()
    }

    /// Does nothing to an index that no longer has the merged segments.
    pub fn install(&mut self, merged: &Merged) {
        let sources = &merged.merge.parts;
        let Some(first) = self.parts.iter().position(|it| Arc::ptr_eq(&it.segment, &sources[0].segment))
        else {
            return;
        };
        let (replaced, mut new) = (first..first + sources.len(), merged.part.clone());
        if let Some(new) = &mut new {
            for (then, now) in sources.iter().zip(&self.parts[replaced.clone()]) {
                for &slot in &now.deletions.slots[then.deletions.slots.len()..] {
                    let id = now.segment.slots()[slot].id;
                    let moved = new.segment.slots().binary_search_by_key(&id, |slot| slot.id);
                    new.delete(moved.expect("it was live when the merge began"));
                }
            }
        }
        self.parts.splice(replaced, new);
    }
}

impl Merge {
    /// Without a directory, the segment is made on the heap. So is a quick merge's, if the disk refuses it.
    pub fn run(self, directory: Option<&Directory>) -> io::Result<Merged> {
        let sources = Sources::new(self.parts.iter().map(|part| (&*part.segment, &part.deletions.live)));
        let write = |out: &mut Writer| {
            sources.write(out)?;
            let wants_ivf = self.effort != Effort::Quick && sources.len() > MAX_SCANNED;
            if wants_ivf { training::write(out, &sources) } else { Ok(()) }
        };
        let on_heap = || Segment::new(Columns::in_memory(write), None);
        let bytes: usize = self.parts.iter().map(|part| part.segment.bytes()).sum();
        let segment = match directory.filter(|_| bytes >= MIN_FILE_BYTES) {
            _ if sources.len() == 0 => None,
            None => Some(on_heap()),
            Some(directory) => match directory.write_segment(write) {
                Err(_) if self.effort == Effort::Quick => Some(on_heap()),
                written => Some(written?),
            },
        };
        Ok(Merged { part: segment.map(Part::new), merge: self })
    }
}

impl Drop for Merge {
    fn drop(&mut self) {
        self.parts.iter().for_each(|part| part.segment.is_claimed.store(false, Relaxed));
    }
}
