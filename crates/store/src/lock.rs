//! Keeps a folder to one process.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
};

pub struct FolderLock(File);

impl FolderLock {
    /// `None` if it is held already.
    pub fn take(folder: &Path) -> io::Result<Option<Self>> {
        let file = File::create(folder.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

impl Drop for FolderLock {
    /// Closing the file is not enough: a child process that is just starting has a copy of it, and so the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_lock_is_free_even_while_a_copy_of_its_file_is_open() {
        let folder = tempfile::tempdir().unwrap();
        let lock = FolderLock::take(folder.path()).unwrap().unwrap();
        let _copy = lock.0.try_clone().unwrap();
        assert!(FolderLock::take(folder.path()).unwrap().is_none());
        drop(lock);
        assert!(FolderLock::take(folder.path()).unwrap().is_some());
    }
}
