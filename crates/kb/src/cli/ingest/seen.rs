//! What the paths of a run hold, for `--prune`.

use super::walk::Item;
use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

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
            Item::File { name, .. } | Item::Record { name, .. }
                if self.documents.contains(&self.hash(&name)) =>
            {
                Item::Unreadable { name, cause: "another document in this run has the same name".into() }
            }
            Item::File { ref name, .. } | Item::Record { ref name, .. } | Item::Unsupported { ref name } => {
                self.documents.insert(self.hash(name));
                item
            }
            // What was stored before it held a secret goes with the next `--prune`.
            Item::Withheld { .. } => item,
            Item::Unreadable { ref name, .. } => {
                self.unreadable.insert(self.hash(name));
                item
            }
        }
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
