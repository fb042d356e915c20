//! Turns the bytes of an upload into a document's content, in whichever process runs it.

use super::{
    text::{Text, check_metadata, file_digest},
    vector::Vector,
};
use crate::{error::Result, json};
use llmgw_extract::{Converters, Extracted, Metadata, UNREAD_FILES, extract_with};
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
    /// None, or a unit vector for each section.
    pub vectors: Vec<Vector>,
}

impl Read {
    pub fn footprint(&self) -> Footprint {
        let vector_bytes = self.vectors.iter().map(|vector| size_of_val(&*vector.0) + STRING_BYTES).sum();
        Footprint { vector_bytes, ..Footprint::of(&self.content) }
    }
}

/// What a document's content takes in memory.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub bytes: usize,
    pub sections: usize,
    /// Of the vectors that it brings.
    pub vector_bytes: usize,
}

/// What a string takes beyond its text: its header, and what the allocator adds.
pub(crate) const STRING_BYTES: usize = 48;

impl Footprint {
    pub fn of(content: &Extracted) -> Self {
        let strings =
            content.sections.iter().flat_map(|section| section.headings.iter().chain([&section.text]));
        let bytes = strings.map(|text| text.len() + STRING_BYTES).sum();
        Self { bytes, sections: content.sections.len(), vector_bytes: 0 }
    }
}

impl Source {
    pub(crate) fn read(&self, bytes: &[u8], converters: &Converters) -> Result<Read> {
        match self {
            Self::Text => {
                let mut text = json::parse::<Text>(bytes)?.with_readers_in_metadata();
                check_metadata(&text.metadata)?;
                let (digest, vectors) = (text.digest(), text.take_vectors()?);
                Ok(Read { digest, content: text.cleaned()?, warning: None, vectors })
            }
            Self::File { name, metadata } => {
                let mut content = extract_with(name, bytes, converters)?;
                let warning = unread(&content.metadata);
                content.metadata.extend(metadata.clone());
                check_metadata(&content.metadata)?;
                Ok(Read { content, digest: file_digest(bytes, metadata), warning, vectors: Vec::new() })
            }
        }
    }
}

/// What a file holds that was not read.
fn unread(metadata: &Metadata) -> Option<String> {
    let pages = metadata.get("unread_pages");
    let pages = pages.map(|pages| format!("pages {pages} are scanned or damaged, and were left out"));
    let files = metadata.get(UNREAD_FILES).map(|files| format!("files inside it were left out: {files}"));
    pages.or(files)
}
