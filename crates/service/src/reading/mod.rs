//! Reads an upload in a child process, so that none can crash, stall or exhaust the service.

mod child;
mod source;
mod text;
mod vector;

pub use child::{CHILD_COMMAND, child_main};
pub use source::Source;
pub(crate) use source::{Footprint, Read, STRING_BYTES};
pub(crate) use text::check_metadata;
pub use text::{Text, TextSection, check_document_name, file_digest};
pub use vector::Vector;

use crate::{
    capacity::{Capacity, MIN_READER_BYTES, Priority, run},
    error::{Error, Kind, Result},
    limits::MAX_READER_BYTES,
};
use bytes::Bytes;
use child::{Leftovers, Task, Verdict};
use llmgw_extract::{Converters, Format};
use std::{path::PathBuf, process::Stdio, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

/// JSON up to this size cannot grow large enough to be worth a process.
const SMALL_TEXT_BYTES: usize = 256 << 10;
/// Most files are read within this many times their size. The others are read again, with all that a reader can have.
const USUAL_GROWTH: usize = 16;
/// What LibreOffice or Tesseract takes, beside the reader that runs it.
const CONVERTER_BYTES: usize = 512 << 20;

pub(crate) struct Reader {
    /// Takes [`CHILD_COMMAND`].
    pub program: PathBuf,
    pub time_limit: Duration,
    pub capacity: Arc<Capacity>,
}

/// Is told what the content will take before it is held, and can refuse it.
type Admit<'a> = &'a (dyn Fn(Footprint) -> Result<()> + Sync);

impl Reader {
    pub async fn read(
        &self,
        tenant: &str,
        source: &Source,
        upload: &Bytes,
        admit: Admit<'_>,
    ) -> Result<Read> {
        if matches!(source, Source::Text) && upload.len() <= SMALL_TEXT_BYTES {
            let upload = upload.clone();
            let read = self
                .capacity
                .in_bulk(tenant, move |_| Source::Text.read(&upload, &Converters::default()))
                .await?;
            return admit(read.footprint()).map(|()| read);
        }
        let may_convert = match source {
            Source::File { name, .. } => {
                Format::of(name).is_some_and(|it| Converters::installed(self.time_limit).may_run_for(it))
            }
            Source::Text => false,
        };
        let most = self.capacity.readers.capacity().min(MAX_READER_BYTES);
        let usual =
            MIN_READER_BYTES + USUAL_GROWTH * upload.len() + if may_convert { CONVERTER_BYTES } else { 0 };
        for memory in [usual].into_iter().filter(|&usual| usual < most).chain([most]) {
            let _memory = self.capacity.readers.acquire(tenant, memory).await;
            let _turn = self.capacity.bulk.turn(tenant).await;
            let reading =
                tokio::time::timeout(self.time_limit, self.run_child(source, upload, memory, admit)).await;
            let too_slow = |_| {
                Kind::Unreadable
                    .because(format!("reading it took more than {} s", self.time_limit.as_secs_f32()))
            };
            if let Some(read) = reading.map_err(too_slow)?? {
                return Ok(read);
            }
        }
        Err(Kind::Unreadable.because(format!(
            "it is corrupt or too large: its reader crashed or needed more than {} MiB of memory",
            most >> 20
        )))
    }

    /// `None` if the child died.
    async fn run_child(
        &self,
        source: &Source,
        upload: &[u8],
        memory: usize,
        admit: Admit<'_>,
    ) -> Result<Option<Read>> {
        let broken = |cause| Error::internal(format!("cannot run the file reader: {cause}"));
        let mut child = Command::new(&self.program)
            .arg(CHILD_COMMAND)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(broken)?;
        let converters = Converters::installed(self.time_limit);
        // Declared after the child, and so dropped before it.
        let mut leftovers = Leftovers { group: child.id(), converters: converters.clone() };
        let (memory_bytes, cpu_seconds) = (memory as u64, self.time_limit.as_secs() + 1);
        let task = Task {
            source: source.clone(),
            converters,
            upload_bytes: upload.len(),
            memory_bytes,
            cpu_seconds,
        };
        let mut input = child.stdin.take().expect("stdin is piped");
        // A child that dies early breaks the pipe, and is known by its missing output.
        for part in [serde_json::to_string(&task).expect("a task is plain data").as_bytes(), b"\n", upload] {
            input.write_all(part).await.ok();
        }
        let (mut output, mut json) =
            (BufReader::new(child.stdout.take().expect("stdout is piped")), Vec::new());
        output.read_until(b'\n', &mut json).await.map_err(broken)?;
        let Ok(verdict) = serde_json::from_slice::<Verdict>(&json) else { return Ok(None) };
        leftovers.group.take();
        admit(verdict.map_err(|(kind, message)| kind.because(message))?)?;
        json.clear();
        output.read_to_end(&mut json).await.map_err(broken)?;
        child.wait().await.map_err(broken)?;
        run(Priority::Bulk, None, move |_| Ok(serde_json::from_slice(&json).ok())).await
    }
}
