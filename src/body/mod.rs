//! The request's body: read once, then edited by splicing so that every other byte stays as sent.

mod answer;
mod context;
pub mod counting;
pub mod escaped;
mod inert;
pub mod json;
pub mod outline;
pub mod prompt;
pub mod question;
pub mod rewrite;
mod room;
pub mod salt;
pub mod splice;
pub mod wrappers;
