//! What a store keeps of a document. The JSON of [`Document`] and [`EmbeddedPassage`] is the backup format.

use llmgw_extract::{Extracted, Metadata};
use serde::{Deserialize, Serialize};
use std::time::UNIX_EPOCH;

/// Identifies the exact text that was embedded.
pub type TextHash = [u8; 16];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    /// Changes whenever the source does.
    pub digest: String,
    /// Seconds since 1970.
    pub updated: i64,
    /// Kept whole, so that it can be cut again for another model.
    pub content: Extracted,
}

impl Document {
    pub fn new(name: String, digest: String, content: Extracted) -> Self {
        let updated = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        Self { name, digest, updated, content }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DocumentInfo {
    pub name: String,
    pub digest: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub metadata: Metadata,
    pub passages: u32,
    /// Seconds since 1970.
    pub updated: i64,
}

/// A document that has no passages in some generation yet.
#[derive(Debug, PartialEq)]
pub struct Pending {
    pub name: String,
    /// The size of its stored text.
    pub bytes: usize,
}

/// A passage with its vector. A backup keeps these, so that nothing has to be embedded again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EmbeddedPassage {
    pub text: String,
    pub headings: Vec<String>,
    pub page: Option<u32>,
    /// Shared by copies of the passage.
    pub fingerprint: u64,
    /// Of length 1.
    #[serde(with = "crate::vector")]
    pub vector: Vec<f32>,
}

#[derive(Debug, Clone)]
pub struct NewPassage {
    pub embedded: EmbeddedPassage,
    pub text_hash: TextHash,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Size {
    pub documents: u64,
    pub passages: u64,
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}
