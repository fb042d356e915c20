//! `cache_salt`: callers who read the same collections share the model server's prefix cache, and no others.

use super::json::{Kind, Value};
use super::outline::Outline;
use super::splice::Splice;
use crate::config::Salt;
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use std::collections::BinaryHeap;
use std::ops::Range;

/// Where a body's one salt goes, and what the client put there.
pub struct SaltSlot {
    first_member: usize,
    /// The client's last salt, which ours replaces.
    replaced: Option<Range<usize>>,
    /// The members that hold its earlier ones, with their commas.
    removed: Vec<Range<usize>>,
    client_digest: Option<[u8; 32]>,
}

impl SaltSlot {
    pub fn new(body: &[u8], outline: &Outline) -> Self {
        let (last, earlier) = match outline.salts.split_last() {
            Some(((_, last), earlier)) => (Some(last), earlier),
            None => (None, [].as_slice()),
        };
        let past_comma = |at: usize| at + 1 + body.iter().skip(at).take_while(|&&byte| byte != b',').count();
        Self {
            first_member: outline.first_member,
            replaced: last.map(|value| value.start..value.end()),
            removed: earlier.iter().map(|(key, value)| *key..past_comma(value.end())).collect(),
            client_digest: last.and_then(digest_of),
        }
    }

    /// The memory that it takes until it is applied. A client decides how many salts there are to remove.
    pub fn held_bytes(&self) -> usize {
        self.removed.len() * (size_of::<Range<usize>>() + size_of::<Splice>())
    }

    pub fn filled(&self, salt: &Salt, collections: &[String]) -> Vec<Splice> {
        let Some(salt) = self.salt(salt, collections) else { return Vec::new() };
        let ours = match self.replaced.clone() {
            Some(range) => Splice { range, text: format!("\"{salt}\"") },
            None => Splice {
                range: self.first_member..self.first_member,
                text: format!("\"cache_salt\":\"{salt}\","),
            },
        };
        self.removed
            .iter()
            .cloned()
            .map(|range| Splice { range, text: String::new() })
            .chain([ours])
            .collect()
    }

    fn salt(&self, salt: &Salt, collections: &[String]) -> Option<String> {
        // A heap sorts with far less code in the module than `sort` does.
        let mut ids = BinaryHeap::from(collections.to_vec()).into_sorted_vec();
        ids.dedup();
        let mut message = format!("llmgw-kb\0{}", ids.join(",")).into_bytes();
        if let Some(digest) = self.client_digest {
            message.push(0);
            message.extend(digest);
        }
        let digest = match salt {
            Salt::Off => return None,
            Salt::Plain => Sha256::digest(message),
            Salt::Keyed(keyed) => Hmac::clone(keyed).chain_update(message).finalize().into_bytes(),
        };
        Some(format!("{:032x}", u128::from_be_bytes(*digest.first_chunk()?)))
    }
}

fn digest_of(salt: &Value) -> Option<[u8; 32]> {
    match salt.text() {
        Some(text) => (!text.is_empty()).then(|| Sha256::digest(text.as_bytes()).into()),
        None => (salt.kind != Kind::Null).then(|| Sha256::digest(salt.raw).into()),
    }
}
