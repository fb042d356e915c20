//! What the paths of a run hold, for `--prune`.

use super::walk::{Item, holds_records};
use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

const TWICE: &str = "another document in this run has the same name";

/// Names are kept as hashes: eight bytes a document.
#[derive(Default)]
pub struct Seen {
    hasher: RandomState,
    documents: HashSet<u64>,
    unreadable: HashSet<u64>,
}

impl Seen {
    /// A second document of the same name would silently replace the first, so it is refused.
    pub fn note(&mut self, item: Item) -> Item {
        match item {
            Item::File { name, .. } | Item::Record { name, .. } | Item::Empty { name }
                if self.documents.contains(&self.hash(&name)) =>
            {
                Item::Unreadable { name, cause: TWICE.into() }
            }
            Item::File { ref name, .. } | Item::Record { ref name, .. } | Item::Unsupported { ref name } => {
                self.documents.insert(self.hash(name));
                item
            }
            // What was stored before it held a secret goes with the next `--prune`.
            Item::Withheld { .. } => item,
            Item::Unreadable { ref name, .. } | Item::Empty { ref name } => {
                self.unreadable.insert(self.hash(name));
                item
            }
        }
    }

    /// A document that needs no reading.
    pub fn keep(&mut self, name: &str) -> Result<(), String> {
        self.documents.insert(self.hash(name)).then_some(()).ok_or_else(|| TWICE.into())
    }

    /// A file that is only listed so far, and so may hold any records.
    pub fn expect(&mut self, file: &str) {
        let hash = self.hash(file);
        let names = if holds_records(file) { &mut self.unreadable } else { &mut self.documents };
        names.insert(hash);
    }

    pub fn may_hold(&self, name: &str) -> bool {
        let mut places = name.match_indices('/').map(|(at, _)| &name[..at]).chain(["", name]);
        self.documents.contains(&self.hash(name))
            || places.any(|place| self.unreadable.contains(&self.hash(place)))
    }

    fn hash(&self, name: &str) -> u64 {
        self.hasher.hash_one(name)
    }
}
