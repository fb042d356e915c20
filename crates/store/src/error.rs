//! How a store fails. The texts are for the operator: they may name hosts, files and tables.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the store's disk is full; nothing was changed")]
    DiskFull,
    /// No answer or no connection came in time.
    #[error("the database does not answer")]
    Silent,
    /// It may work later.
    #[error("{0}")]
    Unavailable(String),
    #[error("its schema version {found} is newer than this llmgw-kb's {known}: upgrade llmgw-kb")]
    NewerSchema { found: usize, known: usize },
    #[error("{0}")]
    Failed(String),
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::Failed(cause.to_string())
    }
}
