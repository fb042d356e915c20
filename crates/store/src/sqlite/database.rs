//! Opens the SQLite file: its lock, its settings and its schema version.

use super::{catalog, erasure};
use crate::error::{Error, Result};
use crate::lock::FolderLock;
use rusqlite::{Connection, ErrorCode};
use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

/// Each takes the schema up one version. Released ones never change.
const MIGRATIONS: &[&str] = &[
    include_str!("1_schema.sql"),
    include_str!("2_change_log.sql"),
    include_str!("3_no_terms.sql"),
    include_str!("4_usage_and_erasure.sql"),
];
const CHANGE_LOG_SINCE: u32 = 2;
const ERASURE_SINCE: u32 = 4;
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Database {
    path: PathBuf,
    /// Open for as long as any connection: closing it would release SQLite's locks on the same file.
    pub file: File,
    /// This process keeps the catalog in memory, so a second one must not write.
    _lock: FolderLock,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let unusable = |cause| Error::Failed(format!("cannot use {}: {cause}", folder.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let lock = FolderLock::take(folder).map_err(unusable)?.ok_or_else(|| {
            Error::Failed(format!("another llmgw-kb is already serving {}", folder.display()))
        })?;
        let path = folder.join("llmgw.sqlite");
        migrate(&path).map_err(|cause| Error::Failed(format!("{}: {cause}", path.display())))?;
        let file = File::options().read(true).write(true).open(&path).map_err(unusable)?;
        Ok(Self { path, file, _lock: lock })
    }

    pub fn connect(&self) -> Result<Connection> {
        connect(&self.path)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(48);
    // FULL: an acknowledged document survives a power cut too.
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
    Ok(connection)
}

fn migrate(path: &Path) -> Result<()> {
    let mut connection = connect(path)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let newer = || Error::NewerSchema { found: version as usize, known: MIGRATIONS.len() };
    let pending = MIGRATIONS.get(version as usize..).ok_or_else(newer)?;
    if (1..ERASURE_SINCE).contains(&version) {
        rewrite(connection, path)?;
        connection = connect(path)?;
    }
    // A passage with its vector is about 4 KB, which would spill from a page of the default size.
    connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
    for (migration, version) in pending.iter().zip(version + 1..) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        if version == CHANGE_LOG_SINCE {
            catalog::create_generations(&transaction)?;
        }
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Earlier releases left deleted text all over the file. A copy has only the rows. Plain `VACUUM` would need
/// twice the room, and some of it in a temporary folder, which a container may not have.
fn rewrite(connection: Connection, path: &Path) -> Result<()> {
    tracing::info!("copying the database once, to erase what earlier releases deleted");
    let failed = |cause: io::Error| Error::Failed(format!("cannot replace it with a clean copy: {cause}"));
    let path = path.canonicalize().map_err(failed)?;
    let copy = path.with_extension("copy");
    // An interrupted start may have left these.
    fs::remove_file(path.with_extension("copy-journal")).ok();
    File::create(&copy).and_then(|it| it.set_permissions(path.metadata()?.permissions())).map_err(failed)?;
    erasure::checkpoint(&connection)?;
    let name = copy.as_os_str().as_encoded_bytes();
    if let Err(cause) = connection.execute("VACUUM INTO CAST(? AS TEXT)", [name]) {
        fs::remove_file(&copy).ok();
        return Err(Error::Failed(format!("this upgrade needs room for a copy of it: {cause}")));
    }
    drop(connection);
    File::open(&copy).and_then(|it| it.sync_all()).and_then(|()| fs::rename(&copy, &path)).map_err(failed)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).map_err(failed)
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            _ => Error::Failed(format!("the store failed: {cause}")),
        }
    }
}
