//! What a document is stored with, so that a later run knows without a download that it has not changed.

use sha2::{Digest, Sha256};
use std::fmt;

/// A longer validator is left out, as the service limits a version's length.
const MAX_VALIDATOR_BYTES: usize = 400;

#[derive(Clone, Default, Debug, PartialEq)]
pub struct Version {
    /// A [`fingerprint`] of the file's version in the listing, and of all else that shapes its documents.
    pub listed: u64,
    /// Of a JSON Lines file, the sum of its records' names and digests. One record carries it for all: so a
    /// change rewrites few, and a run that stopped half way leaves a sum that does not fit.
    pub records: u64,
    /// What the source wants back to say that the file has not changed.
    pub validator: Option<String>,
}

pub fn fingerprint(parts: &[&str]) -> u64 {
    let digest = Sha256::digest(parts.join("\0"));
    u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"))
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, ' ');
        let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
        let (listed, records) = (number()?, number()?);
        Some(Self { listed, records, validator: parts.next().map(Into::into) })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x} {:x}", self.listed, self.records)?;
        self.validator
            .iter()
            .filter(|it| it.len() <= MAX_VALIDATOR_BYTES)
            .try_for_each(|it| write!(f, " {it}"))
    }
}
