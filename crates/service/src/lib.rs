//! What llmgw-kb does, with no HTTP and no command line.
//!
//! [`Service::authenticate`] turns a token into a [`Session`], and every use case is a method of [`Service`]
//! that takes one. The store is private to this crate, so an adapter cannot get round those checks.

mod audit;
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
mod recap;
mod rerank;
mod secrets;
mod service;
mod session;
pub mod source;
mod tally;
pub mod trace;
pub mod upstream;
mod use_cases;

pub use audit::{Destination as AuditDestination, Trail};
pub use embedding::{BUILT_IN, Embeddings};
pub use error::{Error, Kind, Result, code};
pub use llmgw_store::{
    DocumentInfo, DocumentUsage, Postgres, Server, Size, Sqlite, Store, Unanswered, limits as store_limits,
    vector,
};
pub use rerank::Reranker;
pub use secrets::{Role, Secrets};
pub use service::{Service, Settings};
pub use session::{Admin, Session};
pub use use_cases::{
    access::{AgentCollections, Me, Reach, Readers, ViewAs},
    backup::Entry,
    collections::{CollectionChange, CollectionInfo, Moving},
    documents::{Destination, Ingested, Listed},
    embeddings::{Embedded, Texts},
    explain::Explanation,
    fetch::{Part, Place},
    keys::{KeyInfo, KeySettings},
    question::Question,
    removal::{Removal, Removed},
    restrictions::{DocumentReaders, RestrictionInfo},
    search::{Found, Hit},
    syncing::{Mark, RunReport, SourceInfo},
    upload::Upload,
};
