//! Why a file cannot be read, in words for its owner.

use std::fmt;

use crate::format::extension;
use crate::limits::{
    MAX_COLUMNS, MAX_ELEMENTS, MAX_FILE_BYTES, MAX_NESTING, MAX_SECTIONS, MAX_TEXT_BYTES, MAX_UNPACKED_BYTES,
    MIB,
};
use crate::{Format, Withheld};

/// How the message starts for a file that is no document here, which a client may pass over.
pub const UNSUPPORTED: &str = "unsupported file type";

/// Why a file gave no text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// No reader knows this extension, given in lower case and without its dot.
    Unsupported(String),
    /// A picture in which no words were found.
    Wordless,
    Withheld(Withheld),
    Empty,
    /// A PDF of pictures.
    Scanned,
    /// A PDF of pictures in which no words were found.
    Illegible,
    /// What went wrong with an outside program.
    Converter(String),
    /// A PDF whose fonts do not say which characters they draw.
    UnmappedFonts,
    /// A PDF form of the kind that only Adobe's viewer draws.
    DynamicForm,
    /// It only holds other files, none of which can be read. This names the first, with its cause.
    UnreadFile(String),
    Encrypted,
    /// What is wrong with the file.
    Corrupt(String),
    /// Named as text, but is not.
    Binary,
    TooLarge,
    UnpacksTooLarge,
    TooMuchText,
    TooManySections,
    TooDeep,
    TooWide,
    TooComplex,
    /// A JSON Lines file that is to be one document, though its records have readers of their own.
    RecordReaders,
}

impl Refusal {
    /// The refusal for a file name that [`Format::of`](crate::Format::of) does not know.
    pub fn unsupported(name: &str) -> Self {
        Self::Unsupported(extension(name))
    }

    pub(crate) fn corrupt(cause: impl fmt::Display) -> Self {
        Self::Corrupt(cause.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(extension) if extension.is_empty() => {
                write!(f, "{UNSUPPORTED}: it has no extension, and is not text")
            }
            Self::Unsupported(extension) => {
                let advice = match Format::of(&format!(".{extension}")) {
                    Some(Format::Picture) => ": to read pictures, install Tesseract where the service runs",
                    Some(Format::OtherOffice) => {
                        ": save it as .docx, .xlsx or .pptx, or install LibreOffice where the service runs"
                    }
                    _ => "",
                };
                write!(f, "{UNSUPPORTED} .{extension}{advice}")
            }
            Self::Wordless => write!(f, "{UNSUPPORTED}: a picture without words"),
            Self::Withheld(reason) => write!(f, "skipped: {reason}"),
            Self::Illegible => write!(f, "scanned: no words were recognised in the pages"),
            Self::Converter(cause) => write!(f, "not converted: {cause}"),
            Self::Empty => write!(f, "empty: the file holds no text"),
            Self::Scanned => {
                write!(
                    f,
                    "scanned: the pages are images with no text; install Tesseract where the service runs"
                )
            }
            Self::UnmappedFonts => {
                write!(
                    f,
                    "no readable text: the fonts do not name their characters; run OCR on the file first"
                )
            }
            Self::DynamicForm => {
                write!(f, "no readable text: this is a dynamic XFA form; print it to a PDF first")
            }
            Self::UnreadFile(note) => write!(f, "no readable text: it holds {note}"),
            Self::Encrypted => write!(f, "encrypted: the file needs a password; save a copy without one"),
            Self::Corrupt(cause) => write!(f, "corrupt: {cause}"),
            Self::Binary => write!(f, "binary: the file is named as text but is not"),
            Self::TooLarge => write!(f, "too large: the limit is {} MiB", MAX_FILE_BYTES / MIB),
            Self::UnpacksTooLarge => {
                write!(f, "unpacks too large: the limit is {} MiB", MAX_UNPACKED_BYTES / MIB)
            }
            Self::TooMuchText => write!(f, "too much text: the limit is {} MiB", MAX_TEXT_BYTES / MIB),
            Self::TooManySections => write!(f, "too many sections: the limit is {MAX_SECTIONS}"),
            Self::TooDeep => write!(f, "nested too deeply: the limit is {MAX_NESTING} levels"),
            Self::TooComplex => {
                write!(f, "too complex: the limit is {MAX_ELEMENTS} elements in one page or table")
            }
            Self::RecordReaders => {
                write!(f, "its records have readers, so each must be a document: use `llmgw-kb ingest`")
            }
            Self::TooWide => write!(f, "a table is too wide: the limit is {MAX_COLUMNS} columns"),
        }
    }
}

impl std::error::Error for Refusal {}
