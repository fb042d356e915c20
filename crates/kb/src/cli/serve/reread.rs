//! Follows files that change while the service runs.
//!
//! They are read again and compared. Kubernetes swaps a link above a mounted file, which neither the file's
//! time nor a watch on it shows reliably.

use crate::cli::limits::REREAD_INTERVAL;
use anyhow::{Context, Result, ensure};
use std::{path::Path, thread};

/// A pipe could be read only once, and a device may never end.
pub fn regular(file: &Path) -> Result<&Path> {
    ensure!(file.metadata()?.is_file(), "it is not a regular file");
    Ok(file)
}

/// Gives `take` each new value of `read`, until the process ends. While either fails, the last good value
/// stays in force. It has a thread of its own, since a mounted file system can hang.
pub fn follow<T: Clone + PartialEq + Send + 'static>(
    what: String,
    in_force: T,
    read: impl Fn() -> Result<T> + Send + 'static,
    take: impl Fn(&T) -> Result<()> + Send + 'static,
) -> Result<()> {
    let following = move || {
        let mut previous = Ok(in_force.clone());
        let mut settled = previous.clone();
        loop {
            thread::sleep(REREAD_INTERVAL);
            let reading = read().map_err(|cause| format!("{cause:#}"));
            // A file that is being written could otherwise make the start of a secret a secret.
            let is_steady = reading == std::mem::replace(&mut previous, reading.clone());
            if !is_steady || reading == settled {
                continue;
            }
            let outcome =
                reading.and_then(|new| take(&new).map(|()| new).map_err(|cause| format!("{cause:#}")));
            match &outcome {
                Ok(_) => tracing::info!("{what} has changed, and is in force"),
                Err(cause) if outcome != settled => {
                    tracing::error!(%cause, "{what} cannot be used, so its last good value stays in force");
                }
                Err(_) => {}
            }
            settled = outcome;
        }
    };
    thread::Builder::new().name("reread".into()).spawn(following).map(drop).context("cannot start a thread")
}
