//! What a caller can ask of the service. Each public method takes the caller first, and checks its rights.

pub mod access;
pub mod backup;
pub mod collections;
pub mod documents;
mod edit;
pub mod embeddings;
pub mod explain;
pub mod fetch;
mod ingest;
pub mod keys;
mod models;
mod moves;
pub mod question;
pub mod removal;
mod reranking;
mod resolve;
pub mod restrictions;
pub mod search;
mod sources;
pub mod syncing;
mod tenancy;
pub mod upload;
mod usage;
mod visibility;
