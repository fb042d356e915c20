//! Decodes and encodes the inside of JSON strings.

use crate::simd::{Block, skip_to};
use memchr::memchr;
use std::borrow::Cow;

/// Decodes the inside of a string. Whatever is not Unicode becomes U+FFFD.
pub fn unescape(mut raw: &[u8]) -> Cow<'_, str> {
    if memchr(b'\\', raw).is_none() {
        return std::str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Cow::Borrowed);
    }
    let mut bytes = Vec::with_capacity(raw.len());
    while let Some((plain, escaped)) = memchr(b'\\', raw).and_then(|at| raw.split_at_checked(at)) {
        let (character, len) = escape_at(escaped);
        bytes.extend_from_slice(plain);
        bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        raw = escaped.get(len..).unwrap_or_default();
    }
    bytes.extend_from_slice(raw);
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
        .into()
}

/// The character of the escape that starts `raw`, and the escape's length.
pub fn escape_at(raw: &[u8]) -> (char, usize) {
    let unit = |at: usize| raw.get(at..)?.strip_prefix(b"\\u").and_then(hex4);
    if let Some(first) = unit(0) {
        return match char::decode_utf16([first, unit(6).unwrap_or(0)]).next() {
            Some(Ok(character)) => (character, 6 * character.len_utf16()),
            _ => (char::REPLACEMENT_CHARACTER, 6),
        };
    }
    let character = match raw.get(1) {
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        _ => char::REPLACEMENT_CHARACTER,
    };
    (character, 2)
}

fn hex4(digits: &[u8]) -> Option<u16> {
    digits
        .get(..4)?
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// How many backslashes end `raw`.
pub fn trailing_backslashes(raw: &[u8]) -> usize {
    raw.iter().rev().take_while(|&&byte| byte == b'\\').count()
}

/// An offset, at or before `near`, that is not within an escape.
pub fn outside_escapes(raw: &[u8], near: usize) -> usize {
    let backslash = (near.saturating_sub(5)..near).rev().find(|&at| raw.get(at) == Some(&b'\\'));
    backslash.map_or(near, |at| at - trailing_backslashes(raw.get(..at).unwrap_or_default()) % 2)
}

/// `text` as a JSON string, with its quotes.
pub fn quote(text: &str) -> String {
    let mut json = String::new();
    push_quoted(&mut json, text);
    json
}

pub fn push_quoted(json: &mut String, text: &str) {
    json.push('"');
    push_escaped(json, text);
    json.push('"');
}

/// Adds `text` as the inside of a JSON string.
pub fn push_escaped(json: &mut String, mut text: &str) {
    let special = |block: Block| (block.is(b'"') | block.is(b'\\') | block.within(0, 0x1F)).bits();
    while let Some((plain, rest)) =
        text.split_at_checked(text.len() - skip_to(text.as_bytes(), special).len())
    {
        json.push_str(plain);
        let mut rest = rest.chars();
        let Some(character) = rest.next() else { return };
        json.push('\\');
        match character {
            '"' | '\\' => json.push(character),
            '\n' => json.push('n'),
            '\r' => json.push('r'),
            '\t' => json.push('t'),
            control => json.push_str(&format!("u{:04x}", u32::from(control))),
        }
        text = rest.as_str();
    }
}
