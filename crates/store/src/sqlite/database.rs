//! Opens the SQLite file: its lock, its settings and its schema version.

use super::catalog;
use crate::error::{Error, Result};
use rusqlite::{Connection, ErrorCode};
use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

/// Each takes the schema up one version. Released ones never change.
const MIGRATIONS: &[&str] =
    &[include_str!("1_schema.sql"), include_str!("2_change_log.sql"), include_str!("3_no_terms.sql")];
const CHANGE_LOG_SINCE: u32 = 2;

pub struct Database {
    file: PathBuf,
    /// This process keeps the catalog in memory, so a second one must not write.
    _lock: File,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let unusable = |cause| Error::Failed(format!("cannot use {}: {cause}", folder.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let lock = File::create(folder.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => {
                Error::Failed(format!("another llmgw-kb is already serving {}", folder.display()))
            }
            TryLockError::Error(cause) => unusable(cause),
        })?;
        let database = Self { file: folder.join("llmgw.sqlite"), _lock: lock };
        database.migrate().map_err(|cause| Error::Failed(format!("{}: {cause}", database.file.display())))?;
        Ok(database)
    }

    pub fn connect(&self) -> Result<Connection> {
        let connection = Connection::open(&self.file)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        connection.set_prepared_statement_cache_capacity(32);
        // FULL: an acknowledged document survives a power cut too.
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
        Ok(connection)
    }

    fn migrate(&self) -> Result<()> {
        let mut connection = self.connect()?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let newer = || Error::NewerSchema { found: version as usize, known: MIGRATIONS.len() };
        let pending = MIGRATIONS.get(version as usize..).ok_or_else(newer)?;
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
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::DiskFull,
            _ => Error::Failed(format!("the store failed: {cause}")),
        }
    }
}
