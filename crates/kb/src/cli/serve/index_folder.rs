//! Where the indexes go without `--index-dir`. The service takes a subfolder there that no other process has.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

pub fn within(data: &Path) -> PathBuf {
    data.join("indexes")
}

/// The first release kept a snapshot of each index, named by its checksum. Nothing reads them now.
pub fn remove_snapshots(data: &Path) {
    let is_snapshot =
        |name: &str| name == "partial" || (name.len() == 16 && name.bytes().all(|it| it.is_ascii_hexdigit()));
    for entry in fs::read_dir(within(data)).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|it| it.is_file())
            && entry.file_name().to_str().is_some_and(is_snapshot)
            && let Err(cause) = fs::remove_file(entry.path())
        {
            tracing::warn!(file = %entry.path().display(), %cause, "cannot remove an old snapshot");
        }
    }
}

/// A replica that needed no disk before an upgrade must still start after it, so this may give no folder.
pub fn in_user_cache() -> Option<PathBuf> {
    let warn = |cause: &io::Error| {
        tracing::warn!(%cause, "no cache folder is writable, so the indexes stay on the heap: set --index-dir");
    };
    writable_cache().inspect_err(warn).ok()
}

fn writable_cache() -> io::Result<PathBuf> {
    let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = caches.or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = caches.ok_or_else(|| io::Error::other("there is no home folder"))?.join("llmgw/indexes");
    // An index holds every tenant's words.
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let probe = folder.join(format!("probe-{:x}", fastrand::u64(..)));
    File::create_new(&probe)?;
    fs::remove_file(probe).map(|()| folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_snapshots_are_removed() {
        let data = tempfile::tempdir().unwrap();
        let folder = within(data.path());
        fs::create_dir_all(folder.join("replica-0")).unwrap();
        let files = ["00ab34cd56ef7890", "partial", "notes.txt", "replica-0/lock"].map(|it| folder.join(it));
        files.iter().for_each(|file| fs::write(file, "").unwrap());
        remove_snapshots(data.path());
        assert_eq!(files.map(|file| file.exists()), [false, false, true, true]);
    }
}
