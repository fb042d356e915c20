//! Turns the files that companies have into sections of text.
//!
//! Each format has one module, which walks its file and tells a `Builder` of the headings, paragraphs and
//! table rows it meets. Cleaning, heading paths and the size limit live behind the builder.

mod asciidoc;
mod attachments;
mod builder;
mod clean;
mod code;
mod convert;
mod decode;
mod delimited;
mod format;
mod front_matter;
mod html;
mod inline;
mod json_lines;
mod limits;
mod mail;
mod markdown;
mod notebook;
mod office;
mod pdf;
mod properties;
mod refusal;
mod rst;
mod symbols;
mod table;
mod text;
mod withheld;

use serde::{Deserialize, Serialize};

pub use crate::attachments::UNREAD_FILES;
use crate::builder::Builder;
pub use crate::clean::{clean, one_line};
pub use crate::convert::Converters;
pub use crate::format::{DETECTION_BYTES, Format, is_skipped};
pub use crate::json_lines::{BadRecord, Record, RecordFault, records};
pub use crate::limits::*;
pub use crate::refusal::{Refusal, UNSUPPORTED};
pub use crate::withheld::Withheld;

/// Raised whenever the same file would give another result, so that callers know to read it again.
pub const VERSION: u32 = 4;

/// What a file says about itself, for citations and metadata filters.
pub type Metadata = serde_json::Map<String, serde_json::Value>;

/// The text of one document, in reading order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Extracted {
    pub metadata: Metadata,
    pub sections: Vec<Section>,
}

/// A run of text under one heading and on one page.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// The headings above the text, outermost first.
    pub headings: Vec<String>,
    /// The page or slide, from 1.
    pub page: Option<u32>,
    /// Paragraphs, separated by blank lines. Empty for a heading with nothing under it.
    pub text: String,
}

/// Reads a file, whose format is told by [`Format::detect`]. No outside program is run.
///
/// A JSON Lines file comes back as one document; [`records`] keeps its lines apart.
pub fn extract(name: &str, bytes: &[u8]) -> Result<Extracted, Refusal> {
    extract_with(name, bytes, &Converters::default())
}

/// Like [`extract`], with outside programs for scans, pictures and the other Office formats.
pub fn extract_with(name: &str, bytes: &[u8], converters: &Converters) -> Result<Extracted, Refusal> {
    extract_into(Builder::new(converters), name, bytes)
}

fn extract_into(out: Builder, name: &str, bytes: &[u8]) -> Result<Extracted, Refusal> {
    let format = Format::detect(name, bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Refusal::TooLarge);
    }
    if bytes.is_empty() {
        return Err(Refusal::Empty);
    }
    std::panic::catch_unwind(|| read(format, name, bytes, out))
        .unwrap_or_else(|_| Err(Refusal::corrupt("its reader failed")))
}

fn read(format: Format, name: &str, bytes: &[u8], mut out: Builder) -> Result<Extracted, Refusal> {
    match format {
        Format::Text => text::read(&decode::text(bytes)?, &mut out),
        Format::Markdown => markdown::read(&decode::text(bytes)?, format::extension(name) == "mdx", &mut out),
        Format::Rst => rst::read(&decode::text(bytes)?, &mut out),
        Format::Csv => delimited::read(&decode::text(bytes)?, ',', &mut out),
        Format::Tsv => delimited::read(&decode::text(bytes)?, '\t', &mut out),
        Format::Html => html::read(bytes, &mut out),
        Format::Pdf => pdf::read(bytes, &mut out),
        Format::Docx => office::docx::read(bytes, &mut out),
        Format::Pptx => office::pptx::read(bytes, &mut out),
        Format::Xlsx => office::xlsx::read(bytes, &mut out),
        Format::Code => code::read(&decode::text(bytes)?, &mut out),
        Format::Verbatim => out.paragraph(&decode::text(bytes)?),
        Format::AsciiDoc => asciidoc::read(&decode::text(bytes)?, &mut out),
        Format::Notebook => notebook::read(&decode::text(bytes)?, &mut out),
        Format::Epub => office::epub::read(bytes, &mut out),
        Format::Mail => mail::read(bytes, &mut out),
        Format::Mailbox => mail::read_mailbox(bytes, &mut out),
        Format::Picture => pdf::read_picture(name, bytes, &mut out),
        Format::OtherOffice => convert::read_office(name, bytes, &mut out),
        Format::JsonLines => json_lines::read(bytes, &mut out),
    }?;
    out.finish()
}
