//! The service's one error type.

use llmgw_extract::Refusal;
use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The service's own error codes. Those that the filter acts on are in [`llmgw_protocol::code`].
pub mod code {
    /// 503: the work was shed, and is worth trying again.
    pub const OVERLOADED: &str = "overloaded";
    /// 503: a collection's index is being built on this replica.
    pub const INDEX_LOADING: &str = "index_loading";
    /// 503: the database is away.
    pub const STORE_UNAVAILABLE: &str = "store_unavailable";
    /// 502: a vector is not of the length that its model had when it was added.
    pub const WRONG_DIMENSIONS: &str = "wrong_dimensions";
    /// 422: the vectors that a document brings are not of its collection's model.
    pub const WRONG_VECTORS: &str = "wrong_vectors";
    /// 422: the document holds no text.
    pub const EMPTY: &str = "empty_document";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    WrongMethod,
    Conflict,
    TooLarge,
    /// The embeddings server finds a text longer than its model's window.
    OverWindow,
    /// A file or text that cannot be used, though the request is well formed.
    Unreadable,
    /// One that was read, and holds no text.
    Empty,
    Internal,
    /// A model server refused, or answered nonsense.
    Upstream,
    Unavailable,
    DiskFull,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: Kind,
    pub code: Option<&'static str>,
    /// Fit to show to any caller.
    pub message: String,
    /// For the operator alone: it may name hosts and files, or quote another tenant's text.
    pub detail: Option<String>,
}

impl Kind {
    pub fn because(self, message: impl fmt::Display) -> Error {
        let code = (self == Self::Empty).then_some(code::EMPTY);
        Error { kind: self, code, message: message.to_string(), detail: None }
    }
}

impl Error {
    pub fn overloaded(cause: &str) -> Self {
        Kind::Unavailable.because(format!("{cause}; try again shortly")).coded(code::OVERLOADED)
    }

    pub fn internal(detail: impl fmt::Display) -> Self {
        Kind::Internal.because("llmgw-kb failed, and its log has the cause").detailed(detail)
    }

    pub(crate) fn detailed(self, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    pub fn shown_to(&self, is_admin: bool) -> String {
        if is_admin { self.to_string() } else { self.message.clone() }
    }

    /// The other errors may quote a caller, or a model server that quotes one.
    pub fn is_for_the_log(&self) -> bool {
        matches!(self.kind, Kind::Internal | Kind::DiskFull) || self.code == Some(code::STORE_UNAVAILABLE)
    }

    pub fn coded(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
    }
}

impl std::error::Error for Error {}

impl From<llmgw_catalog::Error> for Error {
    fn from(llmgw_catalog::Error { kind, code, message }: llmgw_catalog::Error) -> Self {
        let kind = match kind {
            llmgw_catalog::Kind::Invalid => Kind::Invalid,
            llmgw_catalog::Kind::Unauthenticated => Kind::Unauthenticated,
            llmgw_catalog::Kind::Forbidden => Kind::Forbidden,
            llmgw_catalog::Kind::NotFound => Kind::NotFound,
            llmgw_catalog::Kind::Conflict => Kind::Conflict,
        };
        Self { kind, code, message, detail: None }
    }
}

impl From<Refusal> for Error {
    fn from(cause: Refusal) -> Self {
        let kind = if cause == Refusal::Empty { Kind::Empty } else { Kind::Unreadable };
        kind.because(cause)
    }
}

impl From<llmgw_store::Error> for Error {
    fn from(cause: llmgw_store::Error) -> Self {
        let unavailable =
            |message: &dyn fmt::Display| Kind::Unavailable.because(message).coded(code::STORE_UNAVAILABLE);
        match cause {
            llmgw_store::Error::DiskFull => Kind::DiskFull.because(cause),
            llmgw_store::Error::Silent => unavailable(&cause),
            llmgw_store::Error::Unavailable(_) => unavailable(&"the store is unavailable").detailed(cause),
            _ => Self::internal(cause),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(cause: tokio::task::JoinError) -> Self {
        Self::internal(cause)
    }
}
