//! Turns the bytes of an upload into a document's content, in whichever process runs it.

use super::text::{Text, check_metadata, file_digest};
use crate::{
    error::{Kind, Result},
    json,
};
use llmgw_extract::{Extracted, Metadata, extract};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Source {
    /// A [`Text`] as JSON.
    Text,
    /// A file, whose name tells its format. The metadata is laid over the file's own.
    File { name: String, metadata: Metadata },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Read {
    pub content: Extracted,
    pub digest: String,
    pub warning: Option<String>,
}

/// What a document's content takes in memory.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub bytes: usize,
    pub sections: usize,
}

/// What a string takes beyond its text: its header, and what the allocator adds.
pub(crate) const STRING_BYTES: usize = 48;

impl Footprint {
    pub fn of(content: &Extracted) -> Self {
        let strings =
            content.sections.iter().flat_map(|section| section.headings.iter().chain([&section.text]));
        Self { bytes: strings.map(|text| text.len() + STRING_BYTES).sum(), sections: content.sections.len() }
    }
}

impl Source {
    pub(crate) fn read(&self, bytes: &[u8]) -> Result<Read> {
        match self {
            Self::Text => {
                let text = json::parse::<Text>(bytes)?.with_readers_in_metadata();
                check_metadata(&text.metadata)?;
                Ok(Read { digest: text.digest(), content: text.cleaned()?, warning: None })
            }
            Self::File { name, metadata } => {
                let mut content = extract(name, bytes).map_err(|cause| Kind::Unreadable.because(cause))?;
                let unread = content.metadata.get("unread_pages");
                let warning =
                    unread.map(|pages| format!("pages {pages} are scanned or damaged, and were left out"));
                content.metadata.extend(metadata.clone());
                check_metadata(&content.metadata)?;
                Ok(Read { content, digest: file_digest(bytes, metadata), warning })
            }
        }
    }
}
