//! Turns what the walk finds into jobs, no faster than memory allows.

use super::{
    report::Outcome,
    seen::Seen,
    url_base::UrlBase,
    vectors,
    version::{Version, fingerprint},
    walk::Item,
};
use crate::cli::limits::MAX_INGEST_BYTES;
use llmgw_extract::{Metadata, Refusal};
use llmgw_service::source::{FILE_DATE_FIELD, FILE_URL_FIELD};
use std::{path::PathBuf, sync::Arc};
use tempfile::TempPath;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{JoinHandle, spawn_blocking},
};

pub enum Found {
    /// With its place among the items of a downloaded file.
    Read { item: Item, origin: Arc<Origin>, is_first: bool, is_last: bool },
    /// A document that is stored as its source has it.
    Unchanged(String),
    /// A file that is to have no document.
    Left(String, Outcome),
}

/// What a source says of a downloaded file.
#[derive(Default)]
pub struct Origin {
    pub metadata: Metadata,
    pub format: Option<&'static str>,
    pub version: Option<Version>,
    /// The file is deleted with its last job.
    pub _download: Option<TempPath>,
}

impl From<Item> for Found {
    fn from(item: Item) -> Self {
        Self::Read { item, origin: Arc::default(), is_first: true, is_last: true }
    }
}

pub struct Job {
    pub name: String,
    pub work: Work,
    pub origin: Option<Arc<Origin>>,
    /// The memory that the job may hold until it is dropped.
    pub room: OwnedSemaphorePermit,
}

pub enum Work {
    File {
        path: PathBuf,
        metadata: Metadata,
        format: Option<String>,
        version: Option<String>,
    },
    /// As JSON, whose size is known. A parsed record may take many times that.
    Record {
        body: Vec<u8>,
        digest: String,
        version: Option<String>,
    },
    Done(Outcome),
}

pub struct Queue {
    pub metadata: Metadata,
    pub url_base: Option<UrlBase>,
    pub skip_unsupported: bool,
    pub ignore_vectors: bool,
}

impl Queue {
    /// The walk stops when the receiver is dropped.
    pub fn start(
        self,
        finds: impl Iterator<Item = Found> + Send + 'static,
    ) -> (mpsc::Receiver<Job>, JoinHandle<Seen>) {
        let (sender, receiver) = mpsc::channel(1);
        let walking = spawn_blocking(move || {
            let (mut seen, memory) = (Seen::default(), Arc::new(Semaphore::new(MAX_INGEST_BYTES as usize)));
            let mut records = None;
            for found in finds {
                let ((name, work, bytes), origin) = match found {
                    Found::Read { item, origin, is_first, is_last } => {
                        let (name, mut work, bytes) = self.prepare(seen.note(item), &origin);
                        let before = if is_first { Some(0) } else { records };
                        records =
                            add_record(before, &name, &mut work, origin.version.as_ref().filter(|_| is_last));
                        ((name, work, bytes), Some(origin))
                    }
                    Found::Unchanged(name) => {
                        let outcome = seen.keep(&name).map_or_else(Outcome::Failed, |()| Outcome::Unchanged);
                        ((name, Work::Done(outcome), 0), None)
                    }
                    Found::Left(name, outcome) => ((name, Work::Done(outcome), 0), None),
                };
                // Taken here and not by the job, so that nothing more is read until there is room.
                let room = memory.clone().acquire_many_owned(bytes.min(MAX_INGEST_BYTES.into()) as u32);
                let room = Handle::current().block_on(room).expect("it is never closed");
                if sender.blocking_send(Job { name, work, origin, room }).is_err() {
                    break;
                }
            }
            seen
        });
        (receiver, walking)
    }

    /// When any of this changes, a file must be fetched again.
    pub fn settings(&self) -> String {
        let url_base = self.url_base.as_ref().map(|base| base.address_of(""));
        serde_json::json!([llmgw_extract::VERSION, self.metadata, url_base, self.ignore_vectors]).to_string()
    }

    /// The document's name, what is to be done, and the bytes that this takes.
    fn prepare(&self, item: Item, origin: &Origin) -> (String, Work, u64) {
        match item {
            Item::Unreadable { name, cause } => (name, Work::Done(Outcome::Failed(cause)), 0),
            Item::Empty { name } => (name, Work::Done(Outcome::Empty(Refusal::Empty.to_string())), 0),
            Item::Withheld { name, reason } => (name, Work::Done(Outcome::Withheld(reason)), 0),
            Item::Unsupported { name } if self.skip_unsupported => (name, Work::Done(Outcome::Skipped), 0),
            Item::Unsupported { name } => {
                let cause = Refusal::unsupported(&name).to_string();
                (name, Work::Done(Outcome::Failed(cause)), 0)
            }
            Item::File { name, path, bytes } => {
                let metadata = self.metadata_of(&name, origin);
                let (format, version) =
                    (origin.format.map(Into::into), origin.version.as_ref().map(Version::to_string));
                (name, Work::File { path, metadata, format, version }, bytes)
            }
            Item::Record { name, file, mut text } => {
                match (vectors::take(&mut text), &mut text.sections[..]) {
                    _ if self.ignore_vectors => {}
                    (Ok(vector), [section]) => section.vector = vector,
                    (Ok(_), _) => {}
                    (Err(cause), _) => return (name, Work::Done(Outcome::Failed(cause)), 0),
                }
                // A file's date changes with any of its records, and would have all of them written again.
                text.metadata.extend(
                    self.metadata_of(&file, origin)
                        .into_iter()
                        .filter(|(field, _)| field != FILE_DATE_FIELD || self.metadata.contains_key(field)),
                );
                let digest = text.digest();
                let mut body = serde_json::to_vec(&text).expect("a text is plain data");
                body.shrink_to_fit();
                let bytes = body.len() as u64;
                (name, Work::Record { body, digest, version: None }, bytes)
            }
        }
    }

    fn metadata_of(&self, file: &str, origin: &Origin) -> Metadata {
        let mut metadata = origin.metadata.clone();
        metadata.extend(self.metadata.clone());
        metadata
            .extend(self.url_base.as_ref().map(|base| (FILE_URL_FIELD.into(), base.address_of(file).into())));
        metadata
    }
}

/// Adds to the sum of [`Version::records`], and gives the last record the file's version. A file with a bad line
/// has no sum, so that the next run fetches it and names the line again.
fn add_record(before: Option<u64>, name: &str, work: &mut Work, of_file: Option<&Version>) -> Option<u64> {
    let Work::Record { digest, version, .. } = work else { return None };
    let records = before?.wrapping_add(fingerprint(&[name, digest]));
    *version = of_file.map(|it| Version { records, ..it.clone() }.to_string());
    Some(records)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;
    use tokio::time::timeout;

    #[tokio::test]
    async fn a_job_is_queued_only_when_there_is_room_for_it() {
        let bytes = u64::from(MAX_INGEST_BYTES / 2);
        let files = (0..3).map(move |n| Item::File { name: format!("{n}.md"), path: PathBuf::new(), bytes });
        let queue = Queue {
            metadata: Metadata::new(),
            url_base: None,
            skip_unsupported: false,
            ignore_vectors: false,
        };
        let (mut jobs, _walking) = queue.start(files.map(Found::from));
        let (first, _second) = (jobs.recv().await, jobs.recv().await);
        assert!(timeout(Duration::from_millis(50), jobs.recv()).await.is_err());
        drop(first);
        assert_eq!(jobs.recv().await.unwrap().name, "2.md");
    }
}
