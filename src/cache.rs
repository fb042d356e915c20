//! What a worker remembers of its callers. It says only which models to embed with, never who may read what.

use crate::failure::Failure;
use llmgw_protocol::{Resolution, Selection};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

const LIFETIME_MS: u64 = 30_000;
const CAPACITY: usize = 10_000;

/// A longer key is kept as its digest, which bounds an entry's size. Hashing all would slow every request.
const LONGEST_KEY: usize = 192;

pub type Key = Rc<[u8]>;
pub type Lookup = Result<Rc<Resolution>, Failure>;

pub fn key(secret: &str, selection: &Selection) -> Key {
    let mut bytes = Vec::with_capacity(LONGEST_KEY);
    // First, as that is where most keys differ. No secret holds a newline.
    bytes.extend_from_slice(secret.as_bytes());
    bytes.push(b'\n');
    let _ = serde_json::to_writer(&mut bytes, selection);
    if bytes.len() > LONGEST_KEY { Key::from(&*Sha256::digest(bytes)) } else { bytes.into() }
}

#[derive(Default)]
pub struct Cache {
    entries: BTreeMap<Key, (u64, Lookup)>,
    /// Every insertion, oldest first. All live equally long, so that is also the order of expiry.
    insertions: VecDeque<(u64, Key)>,
}

impl Cache {
    pub fn get(&self, key: &Key, now: u64) -> Option<Lookup> {
        self.entries.get(key).filter(|(since, _)| is_fresh(*since, now)).map(|(_, lookup)| lookup.clone())
    }

    pub fn insert(&mut self, key: Key, lookup: Lookup, now: u64) {
        while let Some(&(since, _)) = self.insertions.front()
            && (self.insertions.len() >= CAPACITY || !is_fresh(since, now))
            && let Some((_, oldest)) = self.insertions.pop_front()
        {
            if self.entries.get(&oldest).is_some_and(|(latest, _)| *latest == since) {
                self.entries.remove(&oldest);
            }
        }
        self.insertions.push_back((now, Rc::clone(&key)));
        self.entries.insert(key, (now, lookup));
    }

    pub fn remove(&mut self, key: &Key) {
        self.entries.remove(key);
    }
}

/// The host's clock is the wall clock, which can be set back.
fn is_fresh(since: u64, now: u64) -> bool {
    now.abs_diff(since) < LIFETIME_MS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(n: usize) -> Key {
        super::key(&n.to_string(), &Selection::default())
    }

    #[test]
    fn long_selections_have_short_keys_that_differ() {
        let key = |secret, end: &str| {
            super::key(secret, &Selection { collections: vec!["a".repeat(1000) + end], ..Default::default() })
        };
        assert_eq!(key("k", "x").len(), 32);
        assert!(key("k", "x") != key("k", "y") && key("k", "x") != key("l", "x"));
    }

    #[test]
    fn the_oldest_caller_makes_way_for_the_ten_thousand_and_first() {
        let mut cache = Cache::default();
        for n in 0..=10_000 {
            cache.insert(key(n), Ok(Rc::default()), 0);
        }
        assert_eq!(cache.entries.len(), 10_000);
        assert!(cache.get(&key(0), 0).is_none());
        assert!(cache.get(&key(1), 0).is_some());
    }

    #[test]
    fn an_entry_lives_thirty_seconds_from_its_last_insertion() {
        let mut cache = Cache::default();
        cache.insert(key(0), Ok(Rc::default()), 0);
        cache.insert(key(0), Ok(Rc::default()), 20_000);
        cache.insert(key(1), Ok(Rc::default()), 40_000);
        assert!(cache.get(&key(0), 49_999).is_some());
        assert!(cache.get(&key(0), 50_000).is_none());
    }
}
