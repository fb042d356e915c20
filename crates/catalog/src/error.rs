//! Why the catalog refuses a lookup or an edit. The message is fit to show to the caller.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Invalid,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: Kind,
    /// One of [`llmgw_protocol::code`].
    pub code: Option<&'static str>,
    pub message: String,
}

impl Kind {
    pub(crate) fn because(self, message: impl fmt::Display) -> Error {
        Error { kind: self, code: None, message: message.to_string() }
    }
}

impl Error {
    pub(crate) fn coded(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
