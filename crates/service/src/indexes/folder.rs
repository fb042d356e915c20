//! Where this process keeps the files of its indexes.

use llmgw_index::Directory;
use std::{
    collections::HashSet,
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::xxh3_128;

pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes the first subfolder that no other process has, so replicas on one machine can share `root`.
    pub fn claim(root: &Path) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let path = root.join(format!("replica-{number}"));
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            let lock = File::create(path.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock }),
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }

    /// The id is hashed, because an imported backup can make it any text.
    pub fn directory(&self, generation: &str) -> Directory {
        Directory(self.path.join(format!("{:032x}", xxh3_128(generation.as_bytes()))))
    }

    pub fn keep_only(&self, generations: &HashSet<String>) -> io::Result<()> {
        let kept: HashSet<_> = generations.iter().map(|id| self.directory(id).0).collect();
        let paths = fs::read_dir(&self.path)?.flatten().map(|entry| entry.path());
        paths.filter(|path| path.is_dir() && !kept.contains(path)).try_for_each(fs::remove_dir_all)
    }
}
