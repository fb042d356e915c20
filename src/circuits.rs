//! Circuit breakers: what a worker has stopped waiting for under a default.
//!
//! A circuit counts calls in a row that got no answer. Any answer closes it, an error too: an error is quick,
//! and may be one tenant's own.

use crate::limits::{FAILURES_TO_SUSPEND, LAST_CHANCE_MS, MAX_CIRCUITS, OUTAGE_LIFETIME_MS};

/// The circuit of the retrieval service. The others are named by an embedding model, or by a look-up's key.
pub const SERVICE: &[u8] = b"";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Go,
    /// Go, and so find out whether the failures are over.
    Trial,
    Skip,
}

/// Only those with failures, so usually none.
#[derive(Default)]
pub struct Circuits(Vec<Circuit>);

struct Circuit {
    name: Vec<u8>,
    failures: u32,
    first_trial_at: Option<u64>,
    /// Of the last failure or trial.
    last_at: u64,
}

impl Circuit {
    fn turn(&self, now: u64) -> Turn {
        // The failures may all be one tenant's, so everyone may try until the first trial has had its time.
        let is_confirmed = self.first_trial_at.is_some_and(|then| now.abs_diff(then) >= LAST_CHANCE_MS);
        match self.failures {
            ..FAILURES_TO_SUSPEND => Turn::Go,
            _ if is_confirmed && now.abs_diff(self.last_at) < OUTAGE_LIFETIME_MS => Turn::Skip,
            _ => Turn::Trial,
        }
    }
}

impl Circuits {
    /// For a request that needs all of these. One that skips uses up no circuit's trial.
    pub fn turn(&mut self, is_needed: &dyn Fn(&[u8]) -> bool, now: u64) -> Turn {
        let needed = self.0.iter().filter(|circuit| is_needed(&circuit.name));
        let turn = needed.map(|circuit| circuit.turn(now)).max().unwrap_or(Turn::Go);
        for circuit in &mut self.0 {
            if turn == Turn::Trial && is_needed(&circuit.name) && circuit.turn(now) == Turn::Trial {
                circuit.first_trial_at.get_or_insert(now);
                circuit.last_at = now;
            }
        }
        turn
    }

    pub fn answered(&mut self, name: &[u8]) {
        self.0.retain(|circuit| circuit.name != name);
    }

    pub fn failed(&mut self, name: &[u8], now: u64) {
        if let Some(circuit) = self.0.iter_mut().find(|circuit| circuit.name == name) {
            (circuit.failures, circuit.last_at) = (circuit.failures.saturating_add(1), now);
            return;
        }
        // The shared ones have the most failures, so a crowd of callers does not push them out.
        if self.0.len() >= MAX_CIRCUITS
            && let Some((place, _)) = self.0.iter().enumerate().min_by_key(|(_, circuit)| circuit.failures)
        {
            self.0.swap_remove(place);
        }
        self.0.push(Circuit { name: name.to_vec(), failures: 1, first_trial_at: None, last_at: now });
    }
}
