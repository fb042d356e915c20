//! Which refusals are worth another attempt, when, and for how long.

use super::refused::Refused;
use crate::cli::output::printable;
use llmgw_service::code::{INDEX_LOADING, OVERLOADED};
use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_DOUBLINGS: u32 = 3;
/// Between notes on standard error. An overload that passes sooner is not worth one.
const NOTE_INTERVAL: Duration = Duration::from_secs(15);

pub struct Retries {
    max_overload_wait: Duration,
    max_loading_wait: Duration,
    succeeded: Mutex<Instant>,
    noted: Mutex<Option<Instant>>,
}

impl Retries {
    pub fn new(max_overload_wait: Duration, max_loading_wait: Duration) -> Self {
        Self { max_overload_wait, max_loading_wait, succeeded: Instant::now().into(), noted: None.into() }
    }

    /// A request that is shed while the command's others succeed is only waiting for its turn.
    pub fn record_success(&self) {
        *self.succeeded.lock().expect("no holder panics") = Instant::now();
    }

    /// How long to wait after an attempt, counted from 0, at a request that was first sent at `began`.
    pub fn pause(&self, refused: &Refused, began: Instant, attempt: u32) -> Option<Duration> {
        let stalled = began.max(*self.succeeded.lock().expect("no holder panics")).elapsed();
        let doublings = match refused.code.as_deref()? {
            // The service has waited already, and answers the next attempt as soon as it can.
            INDEX_LOADING if began.elapsed() < self.max_loading_wait => {
                self.note(refused);
                0
            }
            OVERLOADED if stalled < self.max_overload_wait => {
                if stalled >= NOTE_INTERVAL {
                    self.note(refused);
                }
                attempt.min(MAX_DOUBLINGS)
            }
            _ => return None,
        };
        // Jitter, so that requests which were shed together do not come back together.
        Some((FIRST_PAUSE * (1 << doublings)).mul_f64(0.5 + fastrand::f64()))
    }

    fn note(&self, refused: &Refused) {
        let mut noted = self.noted.lock().expect("no holder panics");
        if noted.is_none_or(|at| at.elapsed() >= NOTE_INTERVAL) {
            *noted = Some(Instant::now());
            eprintln!("waiting: {}", printable(refused.message.trim_end_matches("; try again shortly")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn is_retried(retries: &Retries, code: Option<&str>, began: Instant) -> bool {
        let refused = Refused { status: 503, code: code.map(Into::into), message: String::new() };
        retries.pause(&refused, began, u32::MAX).is_some()
    }

    #[test]
    fn only_an_overload_or_a_loading_index_is_waited_out() {
        let retries = Retries::new(MINUTE, MINUTE);
        let codes = [Some(OVERLOADED), Some(INDEX_LOADING), Some("store_unavailable"), None];
        assert_eq!(codes.map(|code| is_retried(&retries, code, Instant::now())), [true, true, false, false]);
    }

    #[test]
    fn another_request_that_succeeds_extends_the_wait_for_an_overload() {
        let (retries, began) = (Retries::new(MINUTE, MINUTE), Instant::now() - 2 * MINUTE);
        *retries.succeeded.lock().unwrap() = began;
        assert!(!is_retried(&retries, Some(OVERLOADED), began));
        retries.record_success();
        assert!(is_retried(&retries, Some(OVERLOADED), began));
        assert!(!is_retried(&retries, Some(INDEX_LOADING), began));
    }
}
