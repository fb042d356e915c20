//! The change log of a generation.
//!
//! Writes to a collection take turns. Each raises the generation's version, gives it a new random stamp, and
//! adds an entry with the document that it removed, if any. What a write added needs no entry: passage ids
//! rise in the order of the writes, so the additions are the passages after the last one seen.
//!
//! An entry also holds the stamp of the version before it. A follower whose stamp does not match has seen
//! another history, as after a restore or a failover that lost commits, where ids may mean other passages.

use crate::{
    limits::LOG_LENGTH,
    records::{EmbeddedPassage, Size},
};
use llmgw_extract::Metadata;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Old entries are deleted once in this many writes.
const TRIM_EVERY: i64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub version: i64,
    pub stamp: i64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Head {
    pub position: Position,
    pub size: Size,
}

/// How far a follower has come. The default is the start.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    /// Up to where it knows the removals.
    pub position: Option<Position>,
    pub last_passage: i64,
}

#[derive(Debug)]
pub enum Changes {
    Page(Page),
    /// The log does not lead on from the cursor. Start again with an empty index.
    Diverged,
    /// The generation is no longer kept.
    Gone,
}

/// Read at one moment.
#[derive(Debug)]
pub struct Page {
    pub head: Head,
    /// The ids of all documents removed between the cursor and the head.
    pub removed: Vec<i64>,
    /// In the order of their passages' ids. The last document may go on in the next page.
    pub added: Vec<AddedDocument>,
    /// Whether a follower that takes this page in holds exactly what the generation did at `head`.
    pub is_last: bool,
}

#[derive(Debug)]
pub struct AddedDocument {
    pub id: i64,
    pub name: String,
    pub metadata: Metadata,
    pub passages: Vec<AddedPassage>,
}

#[derive(Debug)]
pub struct AddedPassage {
    pub id: i64,
    pub embedded: EmbeddedPassage,
}

pub(crate) struct Entry {
    pub previous: Position,
    pub removed: Option<i64>,
}

impl Cursor {
    /// The version after which entries are needed.
    pub(crate) fn since(&self, head: &Head) -> i64 {
        self.position.unwrap_or(head.position).version
    }

    /// The removed documents, or `None` if `entries`, which are those after [`Self::since`], do not lead from
    /// the cursor to the head.
    pub(crate) fn removals(&self, head: &Head, entries: &[Entry]) -> Option<Vec<i64>> {
        let start = entries.first().map_or(head.position, |first| first.previous);
        let leads_on = self.position.is_none_or(|position| position == start);
        leads_on.then(|| entries.iter().filter_map(|entry| entry.removed).collect())
    }
}

pub(crate) fn new_stamp() -> i64 {
    fastrand::i64(..)
}

/// After the write that made `version`: the last version whose entry is to be deleted, if it is time.
pub(crate) fn trimmed(version: i64) -> Option<i64> {
    (version % TRIM_EVERY == 0 && version > LOG_LENGTH).then_some(version - LOG_LENGTH)
}

/// What one write does to one generation.
#[derive(Default)]
pub(crate) struct Delta {
    pub removed: Option<i64>,
    pub documents: i64,
    pub passages: i64,
}

/// By generation. A replacement is one entry, so a follower never sees a document half replaced.
pub(crate) struct Deltas<G>(pub BTreeMap<G, Delta>);

impl<G: Ord> Deltas<G> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn remove(&mut self, generation: G, document: i64, passages: i64) {
        self.0.insert(generation, Delta { removed: Some(document), documents: -1, passages: -passages });
    }

    pub fn add(&mut self, generation: G, passages: usize) {
        let delta = self.0.entry(generation).or_default();
        delta.documents += 1;
        delta.passages += passages as i64;
    }
}
