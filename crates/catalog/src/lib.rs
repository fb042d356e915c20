//! Everything an administrator sets up, as one value that does no I/O.
//!
//! A request reads one immutable [`Catalog`]. A change edits a copy, which the store swaps in whole.

mod access;
mod catalog;
mod clearance;
mod configure;
mod declared;
mod edit;
mod error;
mod keys;
pub mod limits;
mod manifest;
mod names;
mod records;
mod restrictions;
mod retention;
mod sources;
mod table;
#[cfg(test)]
mod tests;

pub use access::{Caller, Credentials};
pub use catalog::Catalog;
pub use clearance::{Clearance, own_readers};
pub use declared::Declared;
pub use error::{Error, Kind, Result};
pub use manifest::{DeclaredCollection, Manifest};
pub use names::hash_secret;
pub use records::*;
pub use restrictions::{DeclaredRestriction, Restriction};
pub use sources::{Run, RunFailure, Source, check_source_name};
pub use table::{Action, Change, Record, Table};
