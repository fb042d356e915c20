//! The title, date and address that a file states outside its text, which become its metadata.

use crate::clean::one_line;
use crate::{MAX_HEADING_CHARS, Metadata};

/// A longer value is no title or address, and would use up the room for metadata.
const MAX_PROPERTY_BYTES: usize = 2048;
/// What programs write when the author has given no title.
const STOCK_TITLES: [&str; 9] = [
    "untitled",
    "untitled document",
    "(anonymous)",
    "title",
    "document",
    "word document",
    "presentation",
    "powerpoint presentation",
    "slide 1",
];
/// Printing to PDF makes the name of the original file its title.
const FILE_ENDINGS: [&str; 11] =
    [".doc", ".docx", ".ppt", ".pptx", ".xls", ".xlsx", ".rtf", ".pdf", ".dvi", ".indd", ".qxd"];

pub(crate) fn set(metadata: &mut Metadata, name: &str, value: &str) {
    let value = one_line(value);
    if (1..=MAX_PROPERTY_BYTES).contains(&value.len()) {
        metadata.insert(name.into(), value.into());
    }
}

/// For a title that is out of its author's sight, and so often not the author's.
pub(crate) fn set_hidden_title(metadata: &mut Metadata, title: &str) {
    let folded = one_line(title).to_lowercase();
    let is_stock = STOCK_TITLES.contains(&folded.as_str())
        || folded.starts_with("microsoft word - ")
        || FILE_ENDINGS.iter().any(|ending| folded.ends_with(ending));
    if !is_stock && folded.chars().count() <= MAX_HEADING_CHARS {
        set(metadata, "title", title);
    }
}

/// From a timestamp that starts with year, month and day, with or without hyphens.
pub(crate) fn set_date(metadata: &mut Metadata, timestamp: &str) {
    let digits: String = timestamp.trim().chars().filter(|&c| c != '-').take(8).collect();
    // Files made without a clock carry the first day of 1970, or of 1601.
    if digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit()) && digits.as_str() > "19700101" {
        set(metadata, "date", &format!("{}-{}-{}", &digits[..4], &digits[4..6], &digits[6..]));
    }
}
