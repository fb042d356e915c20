//! The process that reads one upload.
//!
//! Its input is a line with a [`Task`], and then the upload. Its output is a line with a [`Verdict`], and then
//! the document. The verdict tells the service how much memory the document needs before it takes any.

use super::source::{Footprint, Source};
use crate::{capacity::yield_to_searches, error::Kind};
use llmgw_extract::Converters;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, Read, Write};

/// The hidden command that runs [`child_main`].
pub const CHILD_COMMAND: &str = "read-file";

#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub source: Source,
    pub converters: Converters,
    pub upload_bytes: usize,
    pub memory_bytes: u64,
    pub cpu_seconds: u64,
}

pub(super) type Verdict = Result<Footprint, (Kind, String)>;

pub fn child_main() -> anyhow::Result<()> {
    yield_to_searches();
    let (mut input, mut line) = (io::stdin().lock(), String::new());
    input.read_line(&mut line)?;
    let task: Task = serde_json::from_str(&line)?;
    // Not every system has these. The CPU limit ends a child whose parent was killed. Converters inherit them.
    for (resource, limit) in [
        (rlimit::Resource::DATA, task.memory_bytes),
        (rlimit::Resource::CPU, task.cpu_seconds),
        (rlimit::Resource::CORE, 0),
    ] {
        resource.set(limit, limit).ok();
    }
    let mut upload = vec![0; task.upload_bytes];
    input.read_exact(&mut upload)?;
    let read = task.source.read(&upload, &task.converters);
    let verdict: Verdict = match &read {
        Ok(read) => Ok(read.footprint()),
        Err(cause) => Err((cause.kind, cause.message.clone())),
    };
    let mut output = io::BufWriter::new(io::stdout().lock());
    writeln!(output, "{}", serde_json::to_string(&verdict)?)?;
    read.iter().try_for_each(|read| serde_json::to_writer(&mut output, read))?;
    Ok(output.flush()?)
}

/// Ends the converters of a reader that did not finish, and removes their files.
pub(super) struct Leftovers {
    /// The reader's id, which is also that of its process group. `None` once it has finished.
    pub group: Option<u32>,
    pub converters: Converters,
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            end_group(group);
            self.converters.clean_up();
        }
    }
}

#[cfg(target_os = "linux")]
fn end_group(group: u32) {
    // SAFETY: it takes no pointer. The reader has not been waited for, so its id is still no other process's.
    unsafe {
        libc::killpg(group as libc::pid_t, libc::SIGKILL);
    }
}

/// There, a converter ends at its limit of CPU time.
#[cfg(not(target_os = "linux"))]
fn end_group(_: u32) {}
