//! Tells a slow service from a frozen one. An upload may rightly take hours, so no timeout can.

use crate::cli::limits::{MAX_UNREACHABLE, PROBE_INTERVAL, PROBE_TIMEOUT};
use reqwest::Url;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

#[derive(Clone, Copy)]
enum Probe {
    Answered,
    Unreachable,
    TimedOut,
}

pub struct Liveness {
    http: reqwest::Client,
    url: Url,
    /// Requests in flight share a probe. With one each, `--jobs 512` would run out of sockets.
    latest: Mutex<Option<(Instant, Probe)>>,
}

impl Liveness {
    pub fn new(http: reqwest::Client, url: Url) -> Self {
        Self { http, url, latest: Mutex::default() }
    }

    /// Returns only when the service has stopped answering.
    pub async fn lost(&self) {
        let mut answered = Instant::now();
        loop {
            sleep(PROBE_INTERVAL).await;
            match self.probe().await {
                Probe::Answered => answered = Instant::now(),
                // A service that is shutting down takes no connection, but finishes its open requests.
                Probe::Unreachable if answered.elapsed() < MAX_UNREACHABLE => {}
                Probe::Unreachable | Probe::TimedOut => return,
            }
        }
    }

    async fn probe(&self) -> Probe {
        let mut latest = self.latest.lock().await;
        if let Some((_, probe)) = latest.filter(|(ended, _)| ended.elapsed() < PROBE_INTERVAL) {
            return probe;
        }
        let probe = match self.http.get(self.url.clone()).timeout(PROBE_TIMEOUT).send().await {
            Ok(_) => Probe::Answered,
            Err(cause) if cause.is_timeout() => Probe::TimedOut,
            Err(_) => Probe::Unreachable,
        };
        *latest = Some((Instant::now(), probe));
        probe
    }
}
