//! `--every`, and the signals that end a run.

use crate::cli::output::printable;
use anyhow::{Context, Result};
use jiff::{Span, SpanRelativeTo};
use std::time::{Duration, Instant};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

pub fn interval(text: &str) -> Result<Duration> {
    let span = text.parse::<Span>().and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()));
    let interval = span.ok().and_then(|it| Duration::try_from(it).ok());
    interval
        .filter(|it| it.as_secs() >= 1)
        .context("write a time of a second or more, such as 30s, 15m, 6h or 1d")
}

pub struct Stop(watch::Receiver<bool>);

impl Stop {
    /// The first process of a container gets no signal that it does not handle.
    pub fn on_signals() -> Result<Self> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (sender, receiver) = watch::channel(false);
        tokio::spawn(async move {
            // What follows the first signal waits for the service, so a second one ends the process.
            for _ in 0..2 {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                sender.send_replace(true);
            }
            std::process::exit(1);
        });
        Ok(Self(receiver))
    }

    pub async fn asked(&self) {
        self.0.clone().wait_for(|is_asked| *is_asked).await.ok();
    }
}

/// Runs never overlap: one that takes longer than the interval is followed by the next at once.
pub async fn repeat(interval: Duration, stop: &Stop, run: impl AsyncFn() -> Result<()>) {
    loop {
        let began = Instant::now();
        if let Err(cause) = run().await {
            eprintln!("error: {}", printable(&format!("{cause:#}")));
        }
        tokio::select! {
            biased;
            () = stop.asked() => return,
            () = tokio::time::sleep(interval.saturating_sub(began.elapsed())) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::interval;

    #[test]
    fn an_interval_has_a_unit() {
        let seconds = ["1s", "15m", "1h30m", "1d"].map(|text| interval(text).unwrap().as_secs());
        assert_eq!(seconds, [1, 900, 5400, 86400]);
        assert!(["15", "0s", "-1m", "10ms", "1mo", ""].iter().all(|text| interval(text).is_err()));
    }
}
