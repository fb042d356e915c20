//! What a store keeps of how a collection is used. None of it says who asked, and none is in a backup.

use llmgw_extract::Metadata;
use serde::{Deserialize, Serialize};

/// Uses of one document that the store has not counted yet.
#[derive(Debug, Clone, PartialEq)]
pub struct NewUses {
    pub collection: String,
    pub name: String,
    pub count: i64,
    /// Seconds since 1970.
    pub last: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DocumentUsage {
    pub name: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub metadata: Metadata,
    /// When it was last written, in seconds since 1970.
    pub updated: i64,
    /// The searches that gave it to a caller.
    pub uses: i64,
    /// Seconds since 1970.
    pub last_used: Option<i64>,
}

/// A list of a collection's documents, and where in it a page starts.
#[derive(Debug, Clone, PartialEq)]
pub enum UsageList {
    /// The most used first, and then by name. The page starts after this count and name.
    Used { after: (i64, String) },
    /// By name, bytewise. The page starts at this one.
    Unused { from: String },
}

impl UsageList {
    pub fn most_used() -> Self {
        Self::Used { after: (i64::MAX, String::new()) }
    }

    /// Moves the start of the page past this row.
    pub fn pass(&mut self, row: &DocumentUsage) {
        match self {
            Self::Used { after } => *after = (row.uses, row.name.clone()),
            Self::Unused { from } => *from = format!("{}\0", row.name),
        }
    }
}

/// A question that found nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Unanswered {
    pub question: String,
    pub times: i64,
    /// Seconds since 1970.
    pub last_asked: i64,
}

/// What is to be kept of one collection's unanswered questions.
#[derive(Debug, Clone)]
pub struct KeptQuestions {
    pub collection: String,
    /// Those last asked before this go.
    pub since: i64,
    /// No two have the same text.
    pub new: Vec<Unanswered>,
}
