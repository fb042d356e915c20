//! Writes the audit log from a thread of its own, so that a slow disk or pipe holds up no request.

use super::{Event, Trail};
use crate::limits::MAX_AUDIT_BACKLOG;
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex, MutexGuard};
use prometheus_client::metrics::counter::Counter;
use serde::Serialize;
use std::{
    fs::{File, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
    thread,
    time::Duration,
};

/// Lines gather for this long after a write, so that a busy service makes few calls to the kernel.
const GATHERING: Duration = Duration::from_millis(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const LONGEST_FLUSH: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Default)]
pub enum Destination {
    #[default]
    Off,
    StandardOutput,
    File(PathBuf),
}

impl Destination {
    /// A file is opened for each write, so that it can be rotated by renaming it.
    fn open(&self) -> io::Result<Box<dyn Write>> {
        Ok(match self {
            Self::Off => Box::new(io::sink()),
            Self::StandardOutput => Box::new(io::stdout().lock()),
            Self::File(path) => {
                Box::<File>::new(OpenOptions::new().append(true).create(true).mode(0o600).open(path)?)
            }
        })
    }

    pub fn check(&self) -> io::Result<()> {
        self.open().map(drop)
    }

    /// Takes what it has written off the front, so that after a failure no line is written twice.
    fn drain(&self, lines: &mut Vec<u8>) -> io::Result<()> {
        let mut out = self.open()?;
        while !lines.is_empty() {
            match out.write(lines)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => drop(lines.drain(..written)),
            }
        }
        out.flush()
    }
}

#[derive(Default)]
struct Backlog {
    lines: Vec<u8>,
    /// Events since the last of `lines` for which there was no room.
    lost: u64,
    is_writing: bool,
    is_closed: bool,
}

#[derive(Default)]
struct Shared {
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

pub struct AuditLog {
    /// `None` if it is off.
    shared: Option<Arc<Shared>>,
    lost: Counter,
}

#[derive(Serialize)]
struct Line<'a, E> {
    time: String,
    #[serde(flatten)]
    event: E,
    #[serde(flatten)]
    trail: &'a Trail,
}

fn line(trail: &Trail, event: impl Serialize) -> Vec<u8> {
    let line = Line { time: format!("{:.3}", Timestamp::now()), event, trail };
    let mut json = serde_json::to_vec(&line).expect("an event is plain data");
    json.push(b'\n');
    json
}

impl AuditLog {
    pub fn start(destination: Destination, lost: Counter) -> io::Result<Self> {
        let shared = (!matches!(destination, Destination::Off)).then(Arc::<Shared>::default);
        if let Some(shared) = shared.clone() {
            thread::Builder::new().name("audit".into()).spawn(move || shared.write_to(&destination))?;
        }
        Ok(Self { shared, lost })
    }

    pub(crate) fn write(&self, trail: &Trail, event: &Event) {
        let Some(shared) = &self.shared else { return };
        let line = line(trail, event);
        let mut backlog = shared.backlog.lock();
        if backlog.lines.len() + line.len() > MAX_AUDIT_BACKLOG {
            backlog.lost += 1;
            self.lost.inc();
        } else {
            backlog.lines.extend(line);
            shared.changed.notify_all();
        }
    }

    /// It blocks until all is written, or for a few seconds.
    pub fn flush(&self) {
        let Some(shared) = &self.shared else { return };
        let is_busy = |backlog: &mut Backlog| backlog.is_writing || !backlog.lines.is_empty();
        if shared.changed.wait_while_for(&mut shared.backlog.lock(), is_busy, LONGEST_FLUSH).timed_out() {
            tracing::error!("the end of the audit log could not be written");
        }
    }
}

impl Drop for AuditLog {
    fn drop(&mut self) {
        if let Some(shared) = &self.shared {
            shared.backlog.lock().is_closed = true;
            shared.changed.notify_all();
        }
    }
}

impl Shared {
    fn write_to(&self, destination: &Destination) {
        let mut backlog = self.backlog.lock();
        loop {
            self.changed.wait_while(&mut backlog, |it| it.lines.is_empty() && !it.is_closed);
            if backlog.is_closed {
                return;
            }
            let mut lines = std::mem::take(&mut backlog.lines);
            if let count @ 1.. = std::mem::take(&mut backlog.lost) {
                tracing::error!(count, "the audit log is not read fast enough, and events were lost");
                lines.extend(line(&Trail::default(), serde_json::json!({"event": "lost", "count": count})));
            }
            backlog.is_writing = true;
            MutexGuard::unlocked(&mut backlog, || {
                while let Err(cause) = destination.drain(&mut lines) {
                    tracing::error!(%cause, "the audit log cannot be written");
                    thread::sleep(PAUSE_AFTER_FAILURE);
                }
            });
            backlog.is_writing = false;
            self.changed.notify_all();
            MutexGuard::unlocked(&mut backlog, || thread::sleep(GATHERING));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    #[test]
    fn a_log_that_cannot_be_written_catches_up_and_says_what_it_lost() {
        let folder = std::env::temp_dir().join(format!("llmgw-audit-{}", std::process::id()));
        let (path, lost) = (folder.join("audit.jsonl"), Counter::default());
        let log = AuditLog::start(Destination::File(path.clone()), lost.clone()).unwrap();
        let (trail, events) = (Trail::new("x".repeat(1 << 20), String::new()), 3 * (MAX_AUDIT_BACKLOG >> 20));
        (0..events).for_each(|_| log.write(&trail, &Event::ExportBegan));
        std::fs::create_dir(&folder).unwrap();
        let written = loop {
            log.flush();
            match std::fs::read_to_string(&path) {
                Ok(text) if text.contains("lost") && text.ends_with('\n') => break text,
                _ => {}
            }
        };
        std::fs::remove_dir_all(folder).unwrap();
        let lines = written.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let (gaps, kept): (Vec<_>, Vec<_>) = lines.partition(|line| line["event"] == "lost");
        let reported: u64 = gaps.iter().map(|gap| gap["count"].as_u64().unwrap()).sum();
        assert!(reported > 0 && reported <= lost.get());
        assert!(
            kept.len() as u64 + lost.get() <= events as u64 && kept.len() >= (MAX_AUDIT_BACKLOG >> 20) - 1
        );
    }
}
