//! A document given as text, and what every document must satisfy.

use super::vector::Vector;
use crate::{
    error::{Kind, Result},
    limits::{MAX_METADATA_BYTES, MAX_NAME_BYTES},
    use_cases::syncing::MARK_FIELD,
};
use llmgw_extract::{Extracted, MAX_SECTIONS, Metadata, Refusal, Section, clean};
use llmgw_index::holds_nul;
use llmgw_protocol::READERS_FIELD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Text {
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: Metadata,
    pub sections: Vec<TextSection>,
    /// Limits the document to these: `group:NAME`, `user:NAME` or `scope:PATH`. Empty leaves it to the admin key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readers: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TextSection {
    /// Outermost first.
    #[serde(default)]
    pub headings: Vec<String>,
    pub page: Option<u32>,
    pub text: String,
    /// Its vector in the collection's model: numbers, or little-endian float32 values in base64. The section is
    /// then one passage, and is not embedded. Either all sections have one or none has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub vector: Option<Vector>,
}

impl From<Extracted> for Text {
    fn from(Extracted { metadata, sections }: Extracted) -> Self {
        let section = |Section { headings, page, text }| TextSection { headings, page, text, vector: None };
        Self { metadata, sections: sections.into_iter().map(section).collect(), readers: None }
    }
}

impl Text {
    /// The readers are stored in the metadata, and so count for the digest.
    pub(super) fn with_readers_in_metadata(mut self) -> Self {
        self.metadata.extend(self.readers.take().map(|readers| (READERS_FIELD.into(), readers.into())));
        self
    }

    pub fn digest(&self) -> String {
        file_digest(&serde_json::to_vec(&self.sections).expect("sections are plain data"), &self.metadata)
    }

    pub(super) fn take_vectors(&mut self) -> Result<Vec<Vector>> {
        if self.sections.iter().all(|section| section.vector.is_none()) {
            return Ok(Vec::new());
        }
        let take = |(at, section): (usize, &mut TextSection)| {
            let vector = section.vector.take().ok_or_else(|| "it has no vector, though others do".to_owned());
            vector
                .and_then(Vector::into_unit)
                .map_err(|it| Kind::Invalid.because(format!("sections[{at}]: {it}")))
        };
        self.sections.iter_mut().enumerate().map(take).collect()
    }

    pub(super) fn cleaned(self) -> Result<Extracted> {
        if self.sections.len() > MAX_SECTIONS {
            return Err(Kind::Unreadable.because(Refusal::TooManySections));
        }
        let section = |TextSection { headings, page, text, .. }| Section {
            headings: headings.iter().map(|heading| clean(heading)).collect(),
            page,
            text: clean(&text),
        };
        Ok(Extracted { metadata: self.metadata, sections: self.sections.into_iter().map(section).collect() })
    }
}

/// Tells a client, before any upload, whether a file is already stored as it is.
pub fn file_digest(bytes: &[u8], metadata: &Metadata) -> String {
    let settings = format!("{}\0{}\0", llmgw_extract::VERSION, serde_json::json!(metadata));
    hex::encode(Sha256::new_with_prefix(settings).chain_update(bytes).finalize())
}

pub fn check_document_name(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains('\0') {
        return Err(
            Kind::Invalid.because(format!("a document's name has 1 to {MAX_NAME_BYTES} bytes and no NUL"))
        );
    }
    Ok(())
}

pub(crate) fn check_metadata(metadata: &Metadata) -> Result<()> {
    // The readers and the mark have limits of their own.
    let mut fields = metadata.clone();
    fields.remove(READERS_FIELD);
    fields.remove(MARK_FIELD);
    if serde_json::to_vec(&fields).expect("metadata is JSON").len() > MAX_METADATA_BYTES {
        return Err(Kind::TooLarge.because(format!("its metadata is over {} KiB", MAX_METADATA_BYTES >> 10)));
    }
    if holds_nul(&fields.into()) { Err(Kind::Invalid.because("its metadata holds a NUL")) } else { Ok(()) }
}
