//! The vectors of recent messages, so that each is embedded once.
//!
//! An entry is found only by the caller that made it. So how soon an answer comes says nothing of what anybody
//! else has asked. No text is kept.

use crate::{
    error::Result,
    limits::{RECENT_MESSAGE_AGE, RECENT_MESSAGES},
};
use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use std::{sync::Arc, time::Instant};
use tokio::sync::OnceCell;

#[derive(Clone)]
pub struct Message {
    pub vector: Vec<f32>,
    pub tokens: usize,
}

type Entry = (Instant, Arc<OnceCell<Message>>);

/// The least recently used is first.
#[derive(Default)]
pub struct Recent(Mutex<LinkedHashMap<[u8; 32], Entry>>);

impl Recent {
    /// `key` has the caller, the text and all that decides its vector. Calls with one key share one `embed`.
    pub async fn get_or(
        &self,
        key: &[&[u8]],
        embed: impl Future<Output = Result<Message>>,
    ) -> Result<Message> {
        self.cell(key, Instant::now()).get_or_try_init(|| embed).await.cloned()
    }

    fn cell(&self, key: &[&[u8]], now: Instant) -> Arc<OnceCell<Message>> {
        let add =
            |digest: Sha256, part: &&[u8]| digest.chain_update(part.len().to_le_bytes()).chain_update(part);
        let key = key.iter().fold(Sha256::new(), add).finalize().into();
        let mut entries = self.0.lock();
        while entries.front().is_some_and(|(_, (used, _))| now - *used >= RECENT_MESSAGE_AGE) {
            entries.pop_front();
        }
        let cell = entries.remove(&key).map(|(_, cell)| cell).unwrap_or_default();
        if entries.len() >= RECENT_MESSAGES {
            entries.pop_front();
        }
        entries.insert(key, (now, Arc::clone(&cell)));
        cell
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_when_it_is_old_or_the_least_recently_used() {
        let (recent, now) = (Recent::default(), Instant::now());
        let (used, idle) = (recent.cell(&[b"a", b"b"], now), recent.cell(&[b"ab", b""], now));
        assert!(!Arc::ptr_eq(&used, &idle));
        for number in 0..RECENT_MESSAGES {
            assert!(Arc::ptr_eq(&used, &recent.cell(&[b"a", b"b"], now)));
            recent.cell(&[&number.to_le_bytes()], now);
        }
        assert_eq!(recent.0.lock().len(), RECENT_MESSAGES);
        assert!(!Arc::ptr_eq(&idle, &recent.cell(&[b"ab", b""], now)));
        let last = recent.cell(&[b"last"], now);
        assert!(!Arc::ptr_eq(&last, &recent.cell(&[b"last"], now + RECENT_MESSAGE_AGE)));
        assert_eq!(recent.0.lock().len(), 1);
    }
}
