//! The folder of one index: its large segments, and a manifest that lists them.
//!
//! Nothing here is synced to the disk. A file is named by its checksum, so one that a power cut tore is
//! noticed, and the index is built anew.

use crate::{
    index::Index,
    part::Part,
    segment::{
        self, Segment,
        columns::{Bytes, Columns, FORMAT, Writer},
    },
};
use memmap2::Mmap;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use std::{
    fs::{self, File},
    io::{self, BufWriter},
    path::PathBuf,
};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

const MANIFEST: &str = "manifest.json";
/// Starts the names of files that are still being written, or that no manifest has named yet.
const TEMPORARY: &str = "new-";

/// It must be private to this process: a file that changes under its mapping is undefined behaviour.
pub struct Directory(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Manifest<P> {
    format: u32,
    position: P,
    /// Each segment's checksum and deleted slots.
    segments: Vec<(u64, Vec<usize>)>,
}

/// What a directory holds, as far as its manifest tells.
pub struct Saved<P> {
    pub position: P,
    pub has_deletions: bool,
    /// Whether there are files that the manifest does not name, and that may hold anything.
    pub has_unlisted: bool,
}

impl<P> Manifest<P> {
    fn lists(&self, name: &str) -> bool {
        name == MANIFEST || self.segments.iter().any(|&(checksum, _)| name_of(checksum) == name)
    }
}

fn name_of(checksum: u64) -> String {
    format!("{checksum:016x}")
}

fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: a segment's file is never written again once it is whole. It is only ever unlinked.
    unsafe { Mmap::map(file) }
}

impl Directory {
    fn new_file(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.0)?;
        NamedTempFile::with_prefix_in(TEMPORARY, &self.0)
    }

    pub(crate) fn write_segment(
        &self,
        write: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> io::Result<Segment> {
        let (file, path) = self.new_file()?.into_parts();
        Writer::write_all(&mut BufWriter::with_capacity(1 << 20, &file), write)?;
        let bytes = map(&file)?;
        let file = segment::File { checksum: xxh3_64(&bytes), temporary: Some(path).into() };
        Ok(Segment::new(Columns::new(Bytes::Mapped(bytes)), Some(file)))
    }

    /// Saves the leading segments that are files, with the `position` in the change log up to which their
    /// deletions are known. The passages after them are read from the store again when the index is opened.
    pub fn save(&self, index: &Index, position: &impl Serialize) -> io::Result<()> {
        let mut segments = Vec::new();
        for (file, part) in index.parts.iter().map_while(|part| Some((part.segment.file.as_ref()?, part))) {
            if let Some(path) = file.temporary.lock().take() {
                path.persist(self.0.join(name_of(file.checksum)))?;
            }
            segments.push((file.checksum, part.deletions.slots.clone()));
        }
        // Also the files that lie behind a segment on the heap: a later manifest may name them again.
        let files = index.parts.iter().filter_map(|part| part.segment.file.as_ref());
        let mut kept: Vec<_> = files.map(|file| name_of(file.checksum)).collect();
        if !segments.is_empty() {
            let file = self.new_file()?;
            fs::write(&file, serde_json::to_vec(&Manifest { format: FORMAT, position, segments })?)?;
            file.persist(self.0.join(MANIFEST))?;
            kept.push(MANIFEST.into());
        }
        self.remove_files(|name| !name.starts_with(TEMPORARY) && !kept.iter().any(|it| it == name))
    }

    fn files(&self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(&self.0).into_iter().flatten().flatten()
    }

    fn remove_files(&self, is_removed: impl Fn(&str) -> bool) -> io::Result<()> {
        let mut removed = self.files().filter(|file| is_removed(&file.file_name().to_string_lossy()));
        // A temporary file may just have gone with its segment.
        removed.try_for_each(|file| match fs::remove_file(file.path()) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }

    /// An index that has the files open goes on working.
    pub fn clear(&self) -> io::Result<()> {
        self.remove_files(|_| true)
    }

    /// Only while no index of it is open.
    pub fn remove_unlisted(&self) -> io::Result<()> {
        let manifest = self.manifest::<IgnoredAny>().ok().flatten();
        self.remove_files(|name| !manifest.as_ref().is_some_and(|it| it.lists(name)))
    }

    /// The size of its files.
    pub fn bytes(&self) -> u64 {
        self.files().filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum()
    }

    /// `None` if it has no manifest that this release can read.
    pub fn inspect<P: DeserializeOwned>(&self) -> Option<Saved<P>> {
        let manifest = self.manifest::<P>().ok()??;
        Some(Saved {
            has_deletions: manifest.segments.iter().any(|(_, deleted)| !deleted.is_empty()),
            has_unlisted: self.files().any(|file| !manifest.lists(&file.file_name().to_string_lossy())),
            position: manifest.position,
        })
    }

    fn manifest<P: DeserializeOwned>(&self) -> io::Result<Option<Manifest<P>>> {
        let manifest: Manifest<P> = match fs::read(self.0.join(MANIFEST)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => serde_json::from_slice(&read?)?,
        };
        if manifest.format == FORMAT {
            Ok(Some(manifest))
        } else {
            Err(io::Error::other("another release wrote it"))
        }
    }

    /// `None` if nothing was saved.
    pub fn open<P: DeserializeOwned>(&self) -> io::Result<Option<(Index, P)>> {
        self.remove_files(|name| name.starts_with(TEMPORARY))?;
        let Some(manifest) = self.manifest::<P>()? else { return Ok(None) };
        let mut index = Index::default();
        for (checksum, deleted) in manifest.segments {
            let bytes = map(&File::open(self.0.join(name_of(checksum)))?)?;
            if xxh3_64(&bytes) != checksum {
                return Err(io::Error::other("a segment is damaged"));
            }
            let file = segment::File { checksum, temporary: None.into() };
            let mut part = Part::new(Segment::new(Columns::new(Bytes::Mapped(bytes)), Some(file)));
            deleted.into_iter().for_each(|slot| part.delete(slot));
            index.parts.push(part);
        }
        Ok(Some((index, manifest.position)))
    }
}
