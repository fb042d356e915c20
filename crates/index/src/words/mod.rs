//! The lexical half of a search: terms, their postings, and BM25.

mod bm25;
mod marks;
pub mod max_score;
pub mod postings;
mod terms;

pub use bm25::Bm25;
pub use marks::Marker;
pub use terms::{Term, Terms, WeightedTerm, question_terms};
