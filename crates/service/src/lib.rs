//! What llmgw-kb does, with no HTTP and no command line.
//!
//! [`Service::authenticate`] turns a token into a [`Session`], and every use case is a method of [`Service`]
//! that takes one. The store is private to this crate, so an adapter cannot get round those checks.

mod background;
mod capacity;
mod chunk;
mod embedding;
mod error;
mod indexes;
pub mod json;
pub mod limits;
pub mod metrics;
mod passages;
pub mod reading;
mod rerank;
mod service;
mod session;
pub mod source;
mod tally;
pub mod upstream;
mod use_cases;

pub use embedding::Embeddings;
pub use error::{Error, Kind, Result, code};
pub use llmgw_store::{
    DocumentInfo, DocumentUsage, Postgres, Server, Size, Sqlite, Store, Unanswered, limits as store_limits,
    vector,
};
pub use rerank::Reranker;
pub use service::{Service, Settings};
pub use session::{Admin, Session};
pub use use_cases::{
    access::{AgentCollections, Me, Reach, Readers, ViewAs},
    backup::Entry,
    collections::{CollectionChange, CollectionInfo, Moving},
    documents::{Destination, Ingested},
    embeddings::{Embedded, Texts},
    explain::Explanation,
    fetch::{Part, Place},
    keys::KeyInfo,
    question::Question,
    removal::{Removal, Removed},
    search::{Found, Hit},
    upload::Upload,
};
