//! The callers whom the retrieval service has vouched for, in data that all of Envoy's workers share.
//!
//! Envoy never drops shared data, so this is a fixed number of buckets. Only a caller who was vouched for
//! takes a place in one, so made-up keys push nobody out.

use crate::config::Endpoint;
use crate::host::Host;
use crate::limits::{LOOKUP_LIFETIME_MS, MAX_KNOWN_CALLERS, TRUST_IN_OUTAGE_MS};
use crate::request::caller::Caller;
use sha2::{Digest, Sha256};

const BUCKET_PLACES: usize = 16;
/// A write is lost only to another worker's, so few attempts are ever needed.
const WRITE_ATTEMPTS: usize = 64;

/// Half of a caller's digest, when the service was asked, and for how long its answer can hold.
type Entry = [[u8; 8]; 4];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The service need not be asked.
    Known,
    /// Known for as long as the service cannot be asked.
    Lapsed,
    /// Once known, and since refused or expired.
    Ended,
    Unknown,
}

/// Where one caller's standing is kept. It holds nothing from which a key could be told.
#[derive(Clone, Copy)]
pub struct Trust {
    id: [[u8; 8]; 2],
    bucket: u16,
}

impl Trust {
    /// A key is trusted whichever user it asks for. Plugins that share a VM may ask different services.
    pub fn of(caller: &Caller, service: &Endpoint) -> Self {
        let name = match caller {
            Caller::Key(key, _) => key,
            Caller::Identity(identity) => &serde_json::to_string(identity).unwrap_or_default(),
        };
        let digest: [u8; 32] =
            Sha256::digest([&*service.cluster, &service.authority, name].join("\n")).into();
        let id = digest.as_chunks().0.first_chunk().copied().unwrap_or_default();
        let [.., low, high] = digest;
        Self { id, bucket: u16::from_le_bytes([low, high]) % (MAX_KNOWN_CALLERS / BUCKET_PLACES) as u16 }
    }

    pub fn standing(&self, host: &dyn Host) -> Standing {
        let (entries, _) = self.bucket(host);
        let Some((asked_at, lifetime_ms)) = entries.iter().find(|entry| self.owns(entry)).map(times) else {
            return Standing::Unknown;
        };
        // The host's clock is the wall clock, which can be set back.
        match host.now_ms().abs_diff(asked_at) {
            TRUST_IN_OUTAGE_MS.. => Standing::Unknown,
            age if age >= lifetime_ms => Standing::Ended,
            LOOKUP_LIFETIME_MS.. => Standing::Lapsed,
            _ => Standing::Known,
        }
    }

    /// Counted from the question, not the answer, so that a slow answer lengthens nothing.
    pub fn renew(&self, asked_at: u64, expires_in_ms: Option<u64>, host: &mut dyn Host) {
        self.write(asked_at, expires_in_ms.unwrap_or(u64::MAX), host);
    }

    pub fn end(&self, host: &mut dyn Host) {
        self.write(host.now_ms(), 0, host);
    }

    fn write(&self, at: u64, lifetime_ms: u64, host: &mut dyn Host) {
        let ([first, second], now) = (self.id, host.now_ms());
        let new = [first, second, at.to_le_bytes(), lifetime_ms.to_le_bytes()];
        for _ in 0..WRITE_ATTEMPTS {
            let (mut entries, version) = self.bucket(host);
            match entries.iter().position(|entry| self.owns(entry)) {
                Some(place) => {
                    // An answer that was under way must not undo a refusal that overtook it.
                    let (held_at, _) = times(&entries.remove(place));
                    if lifetime_ms > 0 && (at..=now).contains(&held_at) {
                        return;
                    }
                }
                None if lifetime_ms == 0 => return,
                None => {}
            }
            entries.insert(0, new);
            entries.truncate(BUCKET_PLACES);
            if host.set_shared(&self.bucket_name(), entries.as_flattened().as_flattened(), version) {
                return;
            }
        }
    }

    /// Its entries, the last written first, and its version.
    fn bucket(&self, host: &dyn Host) -> (Vec<Entry>, Option<u32>) {
        let (bytes, version) = host.shared(&self.bucket_name());
        (bytes.as_chunks().0.as_chunks().0.to_vec(), version)
    }

    fn bucket_name(&self) -> String {
        format!("llmgw.known.{}", self.bucket)
    }

    fn owns(&self, entry: &Entry) -> bool {
        entry.first_chunk() == Some(&self.id)
    }
}

fn times([.., asked_at, lifetime_ms]: &Entry) -> (u64, u64) {
    (u64::from_le_bytes(*asked_at), u64::from_le_bytes(*lifetime_ms))
}
