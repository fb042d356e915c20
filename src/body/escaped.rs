//! Looks for text inside a JSON string without decoding it, since the string may be most of the body.
//!
//! Encoders differ in what they escape: Go writes `<` as `\u003c`, and PHP writes `/` as `\/`.

use super::json::{escape_at, outside_escapes, trailing_backslashes, unescape};
use crate::simd::{Block, skip_pairs_to};
use std::ops::Range;

/// An escape takes at most this many bytes for one.
pub const WIDEST_ESCAPE: usize = 6;

pub fn strip_prefix<'a>(mut raw: &'a [u8], text: &str) -> Option<&'a [u8]> {
    for character in text.chars() {
        raw = match raw.first()? {
            b'\\' => {
                let (escaped, len) = escape_at(raw);
                raw.get(len..).filter(|_| escaped == character)?
            }
            &byte if character.is_ascii() => raw.get(1..).filter(|_| char::from(byte) == character)?,
            _ => raw.strip_prefix(character.encode_utf8(&mut [0; 4]).as_bytes())?,
        };
    }
    Some(raw)
}

pub fn trim_start(mut raw: &[u8]) -> &[u8] {
    loop {
        let (character, len) = match raw {
            [b'\\', ..] => escape_at(raw),
            _ => {
                let start = raw.get(..raw.len().min(4)).and_then(|start| start.utf8_chunks().next());
                let Some(first) = start.and_then(|start| start.valid().chars().next()) else { return raw };
                (first, first.len_utf8())
            }
        };
        if !character.is_whitespace() {
            return raw;
        }
        raw = raw.get(len..).unwrap_or_default();
    }
}

pub fn is_blank(raw: &[u8]) -> bool {
    trim_start(raw).is_empty()
}

/// A few characters of white space may follow.
pub fn ends_with(raw: &[u8], text: &str) -> bool {
    let start = outside_escapes(raw, raw.len().saturating_sub(WIDEST_ESCAPE * (text.len() + 16)));
    unescape(raw.get(start..).unwrap_or_default()).trim_end().ends_with(text.trim_end())
}

/// Whether only white space stands between a line's start and the end of `raw`.
pub fn ends_at_line_start(raw: &[u8]) -> bool {
    let start = outside_escapes(raw, raw.len().saturating_sub(64));
    let end = unescape(raw.get(start..).unwrap_or_default());
    end.bytes().rfind(|&byte| byte != b' ' && byte != b'\t').is_none_or(|byte| byte == b'\n')
}

/// Where `text` first stands, at or after `from`.
pub fn find(raw: &[u8], text: &str, mut from: usize) -> Option<Range<usize>> {
    let Some(&first) = text.as_bytes().first() else { return Some(from..from) };
    // Prose is full of `\n`, so only the escapes that could spell the first character stop the scan.
    let letter = match first {
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        other => other,
    };
    let may_start = |it: Block, next: Block| {
        let backslash = it.is(b'\\');
        it.is(first) | (backslash ^ backslash.without(next.is(b'u') | next.is(letter)))
    };
    loop {
        let rest = skip_pairs_to(raw.get(from..)?, may_start);
        let at = raw.len() - rest.len();
        if [first, b'\\'].contains(rest.first()?)
            && let Some(after) = strip_prefix(rest, text)
            && !is_within_escape(raw, at)
        {
            return Some(at..raw.len() - after.len());
        }
        from = at + 1;
    }
}

fn is_within_escape(raw: &[u8], at: usize) -> bool {
    (at.saturating_sub(WIDEST_ESCAPE - 1)..at).any(|start| {
        let Some((before, [b'\\', letter, ..])) = raw.split_at_checked(start) else { return false };
        (start + 1 == at || *letter == b'u') && trailing_backslashes(before).is_multiple_of(2)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_where_it_stands_in_the_decoded_string() {
        let pieces =
            ["<", r"\u003c", r"\u003C", r"\\", "u003c", "/", r"\/", r"\n", "n", "é", r"\u00e9", " ", "0"];
        for seed in 0..4000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut piece = |_| {
                rng.choice(pieces).unwrap().to_owned() + &"a".repeat(rng.usize(..90).saturating_sub(60) * 3)
            };
            let raw: String = (0..seed % 14).map(&mut piece).collect();
            let (raw, whole) = (raw.as_bytes(), unescape(raw.as_bytes()));
            for text in ["<", "</", "/<", "\n<", "n", "é", "0", "u0"] {
                let before = find(raw, text, 0).map(|found| unescape(&raw[..found.start]).len());
                assert_eq!(before, whole.find(text), "seed {seed}, {text:?}");
                assert_eq!(ends_with(raw, text), whole.trim_end().ends_with(text), "seed {seed}, {text:?}");
            }
            assert_eq!(unescape(trim_start(raw)), whole.trim_start(), "seed {seed}");
        }
    }
}
