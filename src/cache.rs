//! What a worker remembers of its callers. It says only which models to embed with, never who may read what.

use crate::failure::{Cause, Failure};
use crate::limits::{LOOKUP_LIFETIME_MS, MAX_LOOKUPS, OUTAGE_LIFETIME_MS};
use llmgw_protocol::{Resolution, Selection};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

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

/// Each kind is kept apart, so that no flood of one can push out another: of made-up keys, say, or of one
/// caller's ever new selections.
pub struct Lookups {
    defaults: Cache,
    named: Cache,
    refusals: Cache,
    outages: Cache,
}

impl Default for Lookups {
    fn default() -> Self {
        let [defaults, named, refusals, outages] =
            [LOOKUP_LIFETIME_MS, LOOKUP_LIFETIME_MS, LOOKUP_LIFETIME_MS, OUTAGE_LIFETIME_MS].map(Cache::new);
        Self { defaults, named, refusals, outages }
    }
}

impl Lookups {
    pub fn get(&self, key: &Key, selection: &Selection, now: u64) -> Option<Lookup> {
        if !selection.collections.is_empty() {
            return self.named.get(key, now);
        }
        [&self.defaults, &self.refusals, &self.outages].into_iter().find_map(|cache| cache.get(key, now))
    }

    /// For a caller who is yet to be vouched for: a failure of a moment ago, and no success.
    pub fn recent_failure(&self, key: &Key, now: u64) -> Option<Lookup> {
        [&self.refusals, &self.outages].into_iter().find_map(|cache| {
            let (since, lookup) = cache.entries.get(key)?;
            (now.abs_diff(*since) < OUTAGE_LIFETIME_MS).then(|| lookup.clone())
        })
    }

    pub fn insert(&mut self, key: &Key, selection: &Selection, lookup: &Lookup, now: u64) {
        let cache = match (lookup, selection.collections.is_empty()) {
            (Ok(_), true) => &mut self.defaults,
            (Ok(resolution), false) if !resolution.models.is_empty() => &mut self.named,
            // So that a new collection works at once.
            (_, false) => return,
            // It was refused without delay, and the next request may well be taken.
            (Err(failure), true) if failure.cause == Cause::Unreachable => return,
            (Err(failure), true) if failure.cause.status() >= 500 => &mut self.outages,
            (Err(_), true) => &mut self.refusals,
        };
        cache.insert(Rc::clone(key), lookup.clone(), now);
    }

    pub fn forget(&mut self, key: &Key) {
        self.defaults.entries.remove(key);
        self.named.entries.remove(key);
    }
}

struct Cache {
    lifetime_ms: u64,
    entries: BTreeMap<Key, (u64, Lookup)>,
    /// Every insertion, oldest first. All live equally long, so that is also the order of expiry.
    insertions: VecDeque<(u64, Key)>,
}

impl Cache {
    fn new(lifetime_ms: u64) -> Self {
        Self { lifetime_ms, entries: BTreeMap::new(), insertions: VecDeque::new() }
    }

    fn get(&self, key: &Key, now: u64) -> Option<Lookup> {
        self.entries
            .get(key)
            .filter(|(since, _)| self.is_fresh(*since, now))
            .map(|(_, lookup)| lookup.clone())
    }

    fn insert(&mut self, key: Key, lookup: Lookup, now: u64) {
        while let Some(&(since, _)) = self.insertions.front()
            && (self.insertions.len() >= MAX_LOOKUPS || !self.is_fresh(since, now))
            && let Some((_, oldest)) = self.insertions.pop_front()
        {
            if self.entries.get(&oldest).is_some_and(|(latest, _)| *latest == since) {
                self.entries.remove(&oldest);
            }
        }
        self.insertions.push_back((now, Rc::clone(&key)));
        self.entries.insert(key, (now, lookup));
    }

    /// The host's clock is the wall clock, which can be set back.
    fn is_fresh(&self, since: u64, now: u64) -> bool {
        now.abs_diff(since) < self.lifetime_ms
    }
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
        let mut cache = Cache::new(LOOKUP_LIFETIME_MS);
        for n in 0..=10_000 {
            cache.insert(key(n), Ok(Rc::default()), 0);
        }
        assert_eq!(cache.entries.len(), 10_000);
        assert!(cache.get(&key(0), 0).is_none());
        assert!(cache.get(&key(1), 0).is_some());
    }

    #[test]
    fn made_up_keys_push_out_no_real_caller() {
        let (mut lookups, default) = (Lookups::default(), Selection::default());
        lookups.insert(&key(0), &default, &Ok(Rc::default()), 0);
        for n in 1..=2 * MAX_LOOKUPS {
            lookups.insert(&key(n), &default, &Err(Cause::InvalidKey.because("")), 0);
        }
        assert!(lookups.get(&key(0), &default, 0).is_some_and(|lookup| lookup.is_ok()));
    }

    #[test]
    fn a_failed_default_is_remembered_for_as_long_as_its_cause_warrants() {
        for (cause, lifetime_ms) in
            [(Cause::Unreachable, 0), (Cause::TimedOut, 5000), (Cause::InvalidKey, 30_000)]
        {
            let (mut lookups, default) = (Lookups::default(), Selection::default());
            lookups.insert(&key(0), &default, &Err(cause.because("")), 0);
            assert_eq!((0..).find(|&now| lookups.get(&key(0), &default, now).is_none()), Some(lifetime_ms));
        }
    }

    #[test]
    fn an_entry_lives_thirty_seconds_from_its_last_insertion() {
        let mut cache = Cache::new(LOOKUP_LIFETIME_MS);
        cache.insert(key(0), Ok(Rc::default()), 0);
        cache.insert(key(0), Ok(Rc::default()), 20_000);
        cache.insert(key(1), Ok(Rc::default()), 40_000);
        assert!(cache.get(&key(0), 49_999).is_some());
        assert!(cache.get(&key(0), 50_000).is_none());
    }
}
