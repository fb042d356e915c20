//! The cleaning that all text goes through.

use serde_json::Value;
use unicode_normalization::char::decompose_compatible;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::Metadata;

/// Makes text that looks the same be the same: one kind of line end and space, no invisible characters,
/// no ligatures, NFC. Joiners (ZWJ, ZWNJ) stay, because Persian, Indic scripts and emoji spell with them.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            ' '..='~' | '\n' | '\t' => cleaned.push(c),
            '\r' => {
                // CR CR LF is what a CRLF file becomes when Windows converts it a second time.
                let mut returns = 1;
                while chars.next_if_eq(&'\r').is_some() {
                    returns += 1;
                }
                let line_ends = if chars.next_if_eq(&'\n').is_some() { 1 } else { returns };
                cleaned.extend(std::iter::repeat_n('\n', line_ends));
            }
            // A terminal's colour code, in a saved log.
            '\u{1b}' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| c.is_ascii_digit() || matches!(c, ';' | '?')).is_some() {}
                chars.next_if(char::is_ascii_alphabetic);
            }
            '\u{b}' | '\u{85}' | '\u{2028}' => cleaned.push('\n'),
            '\u{c}' | '\u{2029}' => cleaned.push_str("\n\n"),
            '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' => cleaned.push(' '),
            '\u{2010}' | '\u{2011}' => cleaned.push('-'),
            _ if c.is_control() || is_invisible(c) => {}
            _ if is_presentation_form(c) => decompose_compatible(c, |part| cleaned.push(part)),
            _ => cleaned.push(c),
        }
    }
    if is_nfc_quick(cleaned.chars()) == IsNormalized::Yes { cleaned } else { cleaned.nfc().collect() }
}

/// Cleans text and joins its lines and runs of spaces with single spaces.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for word in clean(text).split_whitespace() {
        line.push_str(word);
        line.push(' ');
    }
    line.pop();
    line
}

/// Cleans every name and text, so that filters match as people type and no store meets a NUL.
pub(crate) fn clean_metadata(metadata: Metadata) -> Metadata {
    fn clean_value(value: Value) -> Value {
        match value {
            Value::String(text) => clean(&text).into(),
            Value::Array(items) => items.into_iter().map(clean_value).collect(),
            Value::Object(fields) => clean_metadata(fields).into(),
            other => other,
        }
    }
    metadata.into_iter().map(|(name, value)| (clean(&name), clean_value(value))).collect()
}

fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
        | '\u{feff}' | '\u{fffc}' | '\u{fffe}' | '\u{ffff}')
}

/// Ligatures, Arabic letter shapes and Kangxi radicals: PDFs hold these where people type plain letters.
fn is_presentation_form(c: char) -> bool {
    matches!(c, '\u{132}' | '\u{133}' | '\u{2f00}'..='\u{2fd5}' | '\u{fb00}'..='\u{fdf9}' | '\u{fe70}'..='\u{fefc}')
}
