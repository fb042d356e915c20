//! The lexical half of a search: terms, their postings, and BM25.

mod bm25;
pub mod dense;
mod marks;
pub mod max_score;
pub mod postings;
mod question;
mod spellings;
mod terms;
pub mod wording;

pub use bm25::Bm25;
pub use marks::Marker;
pub use question::{informed_terms, question_terms};
pub use terms::{Analyser, COMMON_WORD_WEIGHT, DOCUMENT, Term, Terms, as_name};
