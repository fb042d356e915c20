//! Finds passages by their words and their vectors. It knows no store: an [`Index`] is a cache that its
//! owner feeds with added passages and removed documents.
//!
//! An index is a list of immutable segments, as in Lucene. Added passages make a new segment, removals are
//! marked in a bitmap, and a [`Merge`] rewrites several segments as one. Large segments are memory-mapped
//! files. A clone of an index is a cheap snapshot, so a search never waits for a write.

mod asked;
mod best;
pub mod context;
mod directory;
mod documents;
mod fields;
mod filter;
pub mod fusion;
mod index;
mod layout;
pub mod limits;
mod lookup;
mod matching;
mod merge_policy;
mod names;
mod narrowing;
mod part;
mod prefetch;
mod related;
mod segment;
#[cfg(test)]
mod tests;
mod vectors;
mod words;

pub use best::{Candidate, Match};
pub use directory::{Directory, Saved};
pub use filter::{Filter, holds_nul};
pub use index::Index;
pub use layout::{Line, RECAP, body_of};
pub use lookup::{Candidates, Lookup, Probe, Role, Searched};
pub use merge_policy::{Effort, Merge, Merged};
pub use narrowing::Narrowed;
pub use related::is_related;
pub use segment::{NewDocument, NewPassage};
pub use vectors::{dot, unit};
pub use words::Marker;

/// What filters test.
pub type Metadata = serde_json::Map<String, serde_json::Value>;
