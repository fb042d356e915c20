//! Everything an administrator sets up, as one value that does no I/O.
//!
//! A request reads one immutable [`Catalog`]. A change edits a copy, which the store swaps in whole.

mod access;
mod catalog;
mod edit;
mod error;
pub mod limits;
mod manifest;
mod names;
mod records;
mod retention;
mod table;
#[cfg(test)]
mod tests;

pub use access::{Caller, Credentials};
pub use catalog::Catalog;
pub use error::{Error, Kind, Result};
pub use manifest::{DeclaredCollection, Manifest};
pub use names::hash_secret;
pub use records::*;
pub use table::{Action, Change, Record, Table};
