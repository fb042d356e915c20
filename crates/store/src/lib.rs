//! The truth: the catalog, the documents with their embedded passages, and a change log for each index
//! generation. A store does not search. An index follows it through [`Store::changes`].

#[cfg(test)]
mod conformance;
mod error;
mod generations;
pub mod limits;
mod lock;
mod log;
mod postgres;
mod records;
mod sqlite;
mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod usage;
pub mod vector;

pub use error::{Error, Result};
pub use lock::FolderLock;
pub use log::{AddedDocument, AddedPassage, Changes, Cursor, Head, Page, Position};
pub use postgres::{Postgres, Server};
pub use records::{Document, DocumentInfo, EmbeddedPassage, NewPassage, Pending, Size, TextHash};
pub use sqlite::Sqlite;
pub use store::{Passages, Store, Written};
pub use usage::{DocumentUsage, KeptQuestions, NewUses, Unanswered, UsageList};
