//! Where this process keeps the files of its indexes.

use llmgw_index::Directory;
use llmgw_store::FolderLock;
use std::{
    collections::HashSet,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::xxh3_128;

const PREFIX: &str = "replica-";

pub struct Folder {
    path: PathBuf,
    _lock: FolderLock,
}

impl Folder {
    /// Takes the first subfolder that no other process has, so replicas on one machine can share `root`.
    pub fn claim(root: &Path) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let path = root.join(format!("{PREFIX}{number}"));
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            match Self::lock(path)? {
                Some(folder) => return Ok(folder),
                None => number += 1,
            }
        }
    }

    fn lock(path: PathBuf) -> io::Result<Option<Self>> {
        Ok(FolderLock::take(&path)?.map(|lock| Self { path, _lock: lock }))
    }

    /// The subfolders beside this one that have files, and that no process has. Each is locked until it is dropped.
    pub fn abandoned(&self) -> impl Iterator<Item = Self> {
        let paths = self.path.parent().into_iter().flat_map(subfolders);
        let is_replica =
            |path: &PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(PREFIX));
        let has_files = |path: &PathBuf| subfolders(path).any(|it| Directory(it).bytes() > 0);
        paths.filter(is_replica).filter(has_files).filter_map(|path| Self::lock(path).ok()?)
    }

    /// The directories that exist.
    pub fn directories(&self) -> HashSet<PathBuf> {
        subfolders(&self.path).collect()
    }

    /// The id is hashed, because an imported backup can make it any text.
    pub fn directory(&self, generation: &str) -> Directory {
        Directory(self.path.join(format!("{:032x}", xxh3_128(generation.as_bytes()))))
    }

    pub fn keep_only(&self, generations: &HashSet<String>) -> io::Result<()> {
        let kept: HashSet<_> = generations.iter().map(|id| self.directory(id).0).collect();
        self.directories().difference(&kept).try_for_each(fs::remove_dir_all)
    }
}

fn subfolders(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| path.is_dir())
}
