//! Finds elements such as `<system-reminder>…</system-reminder>` inside JSON strings, in one pass.

use crate::body::escaped::{ends_at_line_start, find, is_blank, strip_prefix};
use crate::body::json::escape_at;
use crate::limits::TAG_REACH_BYTES;
use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// What the client adds.
    Ignored,
    /// The person's words, so that all else is the client's.
    Question,
    /// The same, but people write this tag too. It counts only alone, or beside another wrapper.
    AmbiguousQuestion,
}

pub struct Tag {
    holds: Holds,
    name: String,
    /// What must follow the name in an opening tag, as ` name` does in `<context name="…">`.
    attribute: String,
}

impl Tag {
    pub fn new(tag: &str, holds: Holds) -> Option<Self> {
        let (name, attribute) = tag.split_at_checked(name_len(tag.as_bytes()))?;
        let is_tag = !name.is_empty() && (attribute.is_empty() || attribute.starts_with(' '));
        is_tag.then(|| Self { holds, name: name.to_owned(), attribute: attribute.to_owned() })
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-:.".contains(&byte)
}

fn name_len(raw: &[u8]) -> usize {
    raw.iter().take_while(|&&byte| is_in_name(byte)).count()
}

/// The name that starts `raw`, and the rest.
fn split_name(raw: &[u8]) -> (Cow<'_, [u8]>, &[u8]) {
    let (name, mut rest) = raw.split_at(name_len(raw));
    let mut name = Cow::Borrowed(name);
    while rest.starts_with(br"\u")
        && let (character, len) = escape_at(rest)
        && let Some(byte) = u8::try_from(character).ok().filter(|&byte| is_in_name(byte))
    {
        let after = rest.get(len..).unwrap_or_default();
        let plain;
        (plain, rest) = after.split_at(name_len(after));
        name.to_mut().extend([byte].iter().chain(plain));
    }
    (name, rest)
}

/// An opening or closing tag.
struct Mark {
    /// Its place in the list of tags.
    tag: usize,
    holds: Holds,
    opens: bool,
    /// An opening tag's attributes and `>` are left out.
    range: Range<usize>,
}

fn next_mark(raw: &[u8], tags: &[Tag], mut from: usize) -> Option<Mark> {
    loop {
        let bracket = find(raw, "<", from)?;
        from = bracket.end;
        let inside = raw.get(from..)?;
        let closing = strip_prefix(inside, "/");
        let named = closing.unwrap_or(inside);
        let (name, after) = split_name(named);
        let Some((tag, known)) = (0..).zip(tags).find(|(_, tag)| tag.name.as_bytes() == &*name) else {
            continue;
        };
        let rest = match closing {
            Some(_) => strip_prefix(after, ">"),
            None if !known.attribute.is_empty() => strip_prefix(after, &known.attribute),
            None => strip_prefix(after, ">").or_else(|| strip_prefix(after, " ")).and(Some(after)),
        };
        if let Some(rest) = rest {
            return Some(Mark {
                tag,
                holds: known.holds,
                opens: closing.is_none(),
                range: bracket.start..raw.len() - rest.len(),
            });
        }
    }
}

/// A message's texts, without the ignored elements.
#[derive(Default)]
pub struct Outside<'a> {
    pub pieces: Vec<&'a [u8]>,
    pub is_wrapped: bool,
    /// Whether it is worth looking for elements that hold the question.
    pub has_question_tag: bool,
}

/// A tag that is never closed is text: someone may be asking about it.
pub fn add_outside<'a>(raw: &'a [u8], tags: &[Tag], outside: &mut Outside<'a>) {
    // Each with its tag. Of a tag that is opened again, only the first opening is kept.
    let (mut open, mut elements) = (Vec::<(usize, usize)>::new(), Vec::<(usize, Range<usize>)>::new());
    let mut from = if has_plain_ends(raw, tags) { raw.len() } else { 0 };
    while let Some(Mark { tag, holds, opens, range }) = next_mark(raw, tags, from) {
        from = range.end;
        if holds != Holds::Ignored {
            outside.has_question_tag = true;
            continue;
        }
        let opening = open.iter().find(|(open, _)| *open == tag).map(|(_, start)| *start);
        let start = match (opens, opening, elements.last()) {
            (true, None, _) => {
                open.push((tag, range.start));
                continue;
            }
            (false, Some(start), _) => start,
            // An attached file may itself hold the closing tag, so that the real one comes as a stray.
            (false, None, Some((last, element)))
                if *last == tag && raw.get(..range.start).is_some_and(ends_at_line_start) =>
            {
                element.start
            }
            _ => continue,
        };
        open.retain(|(_, opened)| *opened < start);
        while elements.pop_if(|(_, inner)| inner.start >= start).is_some() {}
        elements.push((tag, start..range.end));
    }
    let mut kept_from = 0;
    for (_, element) in &elements {
        outside.pieces.extend(raw.get(kept_from..element.start));
        kept_from = element.end;
    }
    outside.pieces.extend(raw.get(kept_from..));
    outside.is_wrapped |= !elements.is_empty();
}

/// Then only its ends would be searched for, whatever its middle holds, and a pasted page has thousands of tags.
fn has_plain_ends(raw: &[u8], tags: &[Tag]) -> bool {
    raw.len() > 2 * TAG_REACH_BYTES
        && raw.get(..TAG_REACH_BYTES).is_some_and(|start| next_mark(start, tags, 0).is_none())
        && next_mark(raw, tags, raw.len() - TAG_REACH_BYTES).is_none()
}

pub struct Inside<'a> {
    pub texts: Vec<&'a [u8]>,
    /// Whether the elements are all that there is.
    pub is_all: bool,
}

/// What stands in the elements of this kind that open at the start of a line, if there are any. One may span pieces.
pub fn inside<'a>(pieces: &[&'a [u8]], tags: &[Tag], kind: Holds) -> Option<Inside<'a>> {
    let (mut texts, mut closed, mut open, mut is_all) = (Vec::new(), None, None, true);
    for piece in pieces {
        let (mut from, mut start) = (0, 0);
        while let Some(Mark { tag, holds, opens, range }) = next_mark(piece, tags, from) {
            from = range.end;
            let before = piece.get(start..range.start)?;
            if !opens && open == Some(tag) {
                texts.push(before);
                (start, open, closed) = (from, None, Some(texts.len()));
            } else if opens
                && holds == kind
                && open.is_none()
                && ends_at_line_start(piece.get(..range.start)?)
            {
                let Some(bracket) = find(piece, ">", from) else { break };
                is_all &= is_blank(before);
                (from, start, open) = (bracket.end, bracket.end, Some(tag));
            }
        }
        let rest = piece.get(start..)?;
        match open {
            Some(_) => texts.push(rest),
            None => is_all &= is_blank(rest),
        }
    }
    texts.truncate(closed?);
    Some(Inside { texts, is_all: is_all && open.is_none() })
}
