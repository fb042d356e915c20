//! Turns what the walk finds into jobs, no faster than memory allows.

use super::{report::Outcome, seen::Seen, url_base::UrlBase, vectors, walk::Item};
use crate::cli::limits::MAX_INGEST_BYTES;
use llmgw_extract::{Metadata, Refusal};
use llmgw_service::source::FILE_URL_FIELD;
use std::{path::PathBuf, sync::Arc};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{JoinHandle, spawn_blocking},
};

pub struct Job {
    pub name: String,
    pub work: Work,
    /// The memory that the job may hold until it is dropped.
    pub room: OwnedSemaphorePermit,
}

pub enum Work {
    File {
        path: PathBuf,
        metadata: Metadata,
    },
    /// As JSON, whose size is known. A parsed record may take many times that.
    Record {
        body: Vec<u8>,
        digest: String,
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
        items: impl Iterator<Item = Item> + Send + 'static,
    ) -> (mpsc::Receiver<Job>, JoinHandle<Seen>) {
        let (sender, receiver) = mpsc::channel(1);
        let walking = spawn_blocking(move || {
            let (mut seen, memory) = (Seen::default(), Arc::new(Semaphore::new(MAX_INGEST_BYTES as usize)));
            for item in items {
                let (name, work, bytes) = self.prepare(seen.note(item));
                // Taken here and not by the job, so that nothing more is read until there is room.
                let room = memory.clone().acquire_many_owned(bytes.min(MAX_INGEST_BYTES.into()) as u32);
                let room = Handle::current().block_on(room).expect("it is never closed");
                if sender.blocking_send(Job { name, work, room }).is_err() {
                    break;
                }
            }
            seen
        });
        (receiver, walking)
    }

    /// The document's name, what is to be done, and the bytes that this takes.
    fn prepare(&self, item: Item) -> (String, Work, u64) {
        match item {
            Item::Unreadable { name, cause } => (name, Work::Done(Outcome::Failed(cause)), 0),
            Item::Withheld { name, reason } => (name, Work::Done(Outcome::Withheld(reason)), 0),
            Item::Unsupported { name } if self.skip_unsupported => (name, Work::Done(Outcome::Skipped), 0),
            Item::Unsupported { name } => {
                let cause = Refusal::unsupported(&name).to_string();
                (name, Work::Done(Outcome::Failed(cause)), 0)
            }
            Item::File { name, path, bytes } => {
                let metadata = self.metadata_of(&name);
                (name, Work::File { path, metadata }, bytes)
            }
            Item::Record { name, file, mut text } => {
                match (vectors::take(&mut text), &mut text.sections[..]) {
                    _ if self.ignore_vectors => {}
                    (Ok(vector), [section]) => section.vector = vector,
                    (Ok(_), _) => {}
                    (Err(cause), _) => return (name, Work::Done(Outcome::Failed(cause)), 0),
                }
                text.metadata.extend(self.metadata_of(&file));
                let digest = text.digest();
                let mut body = serde_json::to_vec(&text).expect("a text is plain data");
                body.shrink_to_fit();
                let bytes = body.len() as u64;
                (name, Work::Record { body, digest }, bytes)
            }
        }
    }

    fn metadata_of(&self, file: &str) -> Metadata {
        let mut metadata = self.metadata.clone();
        metadata
            .extend(self.url_base.as_ref().map(|base| (FILE_URL_FIELD.into(), base.address_of(file).into())));
        metadata
    }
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
        let (mut jobs, _walking) = queue.start(files);
        let (first, _second) = (jobs.recv().await, jobs.recv().await);
        assert!(timeout(Duration::from_millis(50), jobs.recv()).await.is_err());
        drop(first);
        assert_eq!(jobs.recv().await.unwrap().name, "2.md");
    }
}
