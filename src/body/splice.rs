//! Where the context goes, and edits of byte ranges.

use super::json::{Kind, Value, trailing_backslashes};
use std::collections::BinaryHeap;
use std::ops::Range;

/// A longer prefix is written back piece by piece, since joining them would copy it.
const JOINED_BYTES: usize = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn replacing(value: Value, json: String) -> Self {
        Self { range: value.start..value.end(), text: json }
    }

    /// At the end of a string, a list or an object. `inside` is escaped text, items or members.
    pub fn extending(value: Value, inside: &str) -> Self {
        let comma = if value.kind == Kind::String || value.is_empty() { "" } else { "," };
        Self { range: value.end() - 1..value.end() - 1, text: [comma, inside].concat() }
    }

    /// Extends an object's member that is a string or a list, as `kind` says, or else makes it one.
    pub fn extending_member(object: Value, name: &str, kind: Kind, inside: &str) -> Self {
        let new = if kind == Kind::String { format!("\"{inside}\"") } else { format!("[{inside}]") };
        match object.get(name) {
            Some(member) if member.kind == kind => Self::extending(member, inside),
            Some(member) => Self::replacing(member, new),
            None => Self::extending(object, &format!("\"{name}\":{new}")),
        }
    }
}

/// The splice that adds the context, waiting for it to go between `before` and `after`.
pub struct Slot {
    range: Range<usize>,
    before: String,
    after: &'static str,
}

impl Slot {
    /// After what a system prompt holds. `text_type` is the API's name for a text part.
    pub fn joining(content: Value, text_type: &str) -> Option<Self> {
        let mut slot = Self::following(content, text_type)?;
        if content.kind == Kind::String {
            slot.range.start = content.start + 1 + without_trailing_newlines(content.inside()).len();
        }
        Some(slot)
    }

    /// After all of a message's content, with none of it cut.
    pub fn following(content: Value, text_type: &str) -> Option<Self> {
        let closer = content.end() - 1;
        let (range, before, after) = match content.kind {
            Kind::Null => (content.start..content.end(), r#""\n\n"#.to_owned(), "\""),
            Kind::String => (closer..closer, r"\n\n".to_owned(), ""),
            Kind::Array => {
                let comma = if content.is_empty() { "" } else { "," };
                (closer..closer, format!(r#"{comma}{{"type":"{text_type}","text":"\n\n"#), "\"}")
            }
            Kind::Object | Kind::Scalar => return None,
        };
        Some(Self { range, before, after })
    }

    pub fn new_message(messages: Value) -> Self {
        Self::first_item(messages, r#"{"role":"system","content":""#.to_owned())
    }

    pub fn first_part(parts: Value, text_type: &str) -> Self {
        Self::first_item(parts, format!(r#"{{"type":"{text_type}","text":"\n\n"#))
    }

    fn first_item(list: Value, before: String) -> Self {
        let at = list.start + 1;
        Self { range: at..at, before, after: if list.is_empty() { "\"}" } else { "\"}," } }
    }

    /// As a member before the one at `at`.
    pub fn new_member(at: usize, key: &str) -> Self {
        Self { range: at..at, before: format!(r#""{key}":""#), after: "\"," }
    }

    /// `context` is already escaped.
    pub fn filled(&self, context: &str) -> Splice {
        Splice { range: self.range.clone(), text: [&self.before, context, self.after].concat() }
    }
}

fn without_trailing_newlines(mut raw: &[u8]) -> &[u8] {
    const SPELLINGS: [&[u8]; 3] = [br"\n", br"\u000a", br"\u000A"];
    while let Some(rest) = SPELLINGS.iter().find_map(|newline| raw.strip_suffix(*newline))
        && trailing_backslashes(rest).is_multiple_of(2)
    {
        raw = rest;
    }
    raw
}

/// The length of a body of `len` bytes after `splices`.
pub fn len_after(len: usize, splices: &[Splice]) -> usize {
    splices.iter().fold(len, |len, splice| (len + splice.text.len()).saturating_sub(splice.range.len()))
}

/// Splices that do not overlap. They hold none of the body, so waiting to apply them takes little memory.
#[derive(Debug, PartialEq, Eq)]
pub struct Splices(Vec<Splice>);

impl Splices {
    pub fn new(splices: Vec<Splice>) -> Self {
        // A heap sorts with far less code in the module than `sort` does.
        let key = |(place, Splice { range, text })| (range.start, range.end, place, text);
        let sorted = splices.into_iter().enumerate().map(key).collect::<BinaryHeap<_>>().into_sorted_vec();
        Self(sorted.into_iter().map(|(start, end, _, text)| Splice { range: start..end, text }).collect())
    }

    /// How much of the body's start they touch. Never none, so reading it shows that it is still held.
    pub fn prefix_len(&self) -> usize {
        self.0.last().map_or(1, |splice| splice.range.end)
    }

    /// Adds `bytes` to `out`, edited.
    pub fn write(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let mut read = 0;
        for Splice { range, text } in &self.0 {
            out.extend_from_slice(bytes.get(read..range.start).unwrap_or_default());
            out.extend_from_slice(text.as_bytes());
            read = range.end;
        }
        out.extend_from_slice(bytes.get(read..).unwrap_or_default());
    }

    /// `prefix` is the first [`Self::prefix_len`] bytes of the body. `write` replaces so many bytes at the
    /// body's start, the only edit that Envoy has, and the first to fail is the last.
    pub fn apply(
        &self,
        mut prefix: Vec<u8>,
        mut write: impl FnMut(usize, &[u8]) -> Option<()>,
    ) -> Option<()> {
        // All removals take one pass, because a client decides how many there are.
        let (mut read, mut written, mut insertions) = (0, 0, Vec::new());
        let end = Splice { range: prefix.len()..prefix.len(), text: String::new() };
        for Splice { range, text } in self.0.iter().chain([&end]) {
            let kept = prefix.get(read..range.start)?.len();
            if read != written {
                prefix.copy_within(read..range.start, written);
            }
            (read, written) = (range.end, written + kept);
            if !text.is_empty() {
                insertions.push((written, text.as_bytes()));
            }
        }
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (at, text) in insertions {
            pieces.extend([prefix.get(start..at)?, text]);
            start = at;
        }
        pieces.push(prefix.get(start..written)?);
        let mut replaced = prefix.len();
        if replaced <= JOINED_BYTES {
            return write(replaced, &pieces.concat());
        }
        pieces.retain(|piece| !piece.is_empty());
        pieces.into_iter().rev().try_for_each(|piece| write(std::mem::take(&mut replaced), piece))
    }
}
