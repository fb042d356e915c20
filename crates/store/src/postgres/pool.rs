//! Lends connections so that abandoned work cannot hold up the next borrower.

use crate::error::{Error, Result};
use deadpool_postgres::{Object, Pool, PoolError};
use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};
use tokio_postgres::{Client, error::SqlState};

/// Dropped without [`Self::give_back`], its connection may still be running a statement, and is closed.
pub struct Borrowed(Option<Object>);

impl Borrowed {
    pub async fn from(pool: &Pool) -> Result<Self> {
        Ok(Self(Some(pool.get().await?)))
    }

    pub fn give_back<T>(mut self, outcome: T) -> Result<T> {
        self.0.take();
        Ok(outcome)
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        self.0.take().map(Object::take);
    }
}

impl Deref for Borrowed {
    type Target = Client;

    fn deref(&self) -> &Client {
        self.0.as_ref().expect("it is only taken at the end")
    }
}

impl DerefMut for Borrowed {
    fn deref_mut(&mut self) -> &mut Client {
        self.0.as_mut().expect("it is only taken at the end")
    }
}

/// The deadline is ours and not the server's, so it holds for a frozen server too.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| Error::Silent)?
}

impl From<tokio_postgres::Error> for Error {
    fn from(cause: tokio_postgres::Error) -> Self {
        let Some(refusal) = cause.as_db_error() else {
            return Self::Unavailable(format!(
                "the database cannot be reached: {:#}",
                anyhow::Error::new(cause)
            ));
        };
        // Its detail is left out: that may quote a row.
        let message = format!("the database: {}", refusal.message());
        match &refusal.code().code()[..2] {
            _ if *refusal.code() == SqlState::DISK_FULL => Self::DiskFull,
            // Connections, rolled-back transactions, a server that is read-only, overloaded or stopping.
            "08" | "25" | "40" | "53" | "57" => Self::Unavailable(message),
            _ => Self::Failed(message),
        }
    }
}

impl From<PoolError> for Error {
    fn from(cause: PoolError) -> Self {
        match cause {
            PoolError::Backend(cause) => cause.into(),
            _ => Self::Silent,
        }
    }
}
