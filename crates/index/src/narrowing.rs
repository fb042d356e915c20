//! An index as one caller may see it.
//!
//! Hidden passages are treated as deleted ones, which no statistic counts. So every score is what it would be
//! if they had never been added.

use crate::{
    fields,
    index::Index,
    part::Part,
    segment::{Segment, slots_at},
    words::DOCUMENT,
};
use fixedbitset::FixedBitSet;
use std::sync::Arc;

pub struct Narrowed {
    pub index: Arc<Index>,
    /// For each of the caller's names: whether a document that it sees has that name among its own readers.
    pub is_named: Vec<bool>,
}

impl Index {
    /// Without the documents under these prefixes, and those whose own readers are none of `names`. The result
    /// is for searching only.
    pub fn narrowed(self: &Arc<Self>, hidden_prefixes: &[String], names: &[String]) -> Narrowed {
        let mut is_named = vec![false; names.len()];
        let narrow = |part| narrowed(part, hidden_prefixes, names, &mut is_named);
        let parts: Vec<_> = self.parts.iter().map(narrow).collect();
        let index = if parts.iter().all(Option::is_none) {
            self.clone()
        } else {
            let parts = parts.into_iter().zip(&self.parts);
            Arc::new(Self {
                parts: parts.map(|(part, whole)| part.unwrap_or_else(|| whole.clone())).collect(),
            })
        };
        Narrowed { index, is_named }
    }

    pub fn documents(&self) -> usize {
        self.parts.iter().map(|part| part.holding(DOCUMENT)).sum()
    }
}

/// `None` if nothing in it is restricted.
fn narrowed(
    part: &Part,
    hidden_prefixes: &[String],
    names: &[String],
    is_named: &mut [bool],
) -> Option<Part> {
    let (segment, live) = (&*part.segment, &part.deletions.live);
    let (fields, documents) = (segment.fields(), segment.documents());
    let with_readers = fields::with_readers(&fields);
    let under_prefixes = documents_under(segment, hidden_prefixes);
    if with_readers.is_empty() && under_prefixes.iter().all(|documents| documents.is_empty()) {
        return None;
    }
    let covered = set_of(segment, under_prefixes);
    let mut hidden = set_of(segment, [with_readers]);
    for (name, is_named) in names.iter().zip(is_named).filter(|_| !with_readers.is_empty()) {
        let naming = fields::read_by(name, &fields);
        naming.iter().for_each(|&document| hidden.remove(document as usize));
        let is_seen =
            |at: usize| !covered.contains(at) && slots_at(documents, at).any(|it| live.contains(it));
        *is_named = *is_named || naming.iter().any(|&document| is_seen(document as usize));
    }
    hidden.union_with(&covered);
    let mut visible = live.clone();
    visible.difference_with(&segment.slots_of_documents(hidden));
    Some(part.with_only(visible))
}

fn documents_under<'a>(segment: &'a Segment, prefixes: &[String]) -> Vec<&'a [u32]> {
    if prefixes.is_empty() {
        return Vec::new();
    }
    let (fields, mut known) = (segment.fields(), segment.restricted_prefixes.lock());
    let mut entries = |prefix: &String| match known.get(prefix) {
        Some(entries) => entries.clone(),
        None => known.entry(prefix.clone()).or_insert(fields::named_with(prefix, &fields)).clone(),
    };
    prefixes.iter().map(|prefix| fields.postings(entries(prefix))).collect()
}

fn set_of<'a>(segment: &Segment, lists: impl IntoIterator<Item = &'a [u32]>) -> FixedBitSet {
    let mut set = FixedBitSet::with_capacity(segment.documents().len());
    for list in lists {
        // A list holds a document once, so one of this length holds them all.
        if list.len() == set.len() {
            set.insert_range(..);
            break;
        }
        list.iter().for_each(|&document| set.insert(document as usize));
    }
    set
}
