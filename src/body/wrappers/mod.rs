//! Tells the person's own words from what a client puts around them. `known.json` lists what clients put
//! there, and the configuration adds to its lists.

mod pattern;
mod tags;

use super::escaped::{WIDEST_ESCAPE, ends_with, is_blank, strip_prefix, trim_start};
use super::json::{Value, unescape};
use crate::limits::MAX_TYPED_CHARS;
pub use pattern::Pattern;
use tags::Outside;
pub use tags::{Holds, Tag};

pub const KNOWN: &str = include_str!("known.json");

#[derive(Default)]
pub struct Wrappers {
    pub tags: Vec<Tag>,
    /// Starts of a text that the client adds.
    pub preambles: Vec<Pattern>,
    /// Messages that the client writes, apart from any question tags in them.
    pub automatic_messages: Vec<Pattern>,
    /// Requests for a chat's title and the like.
    pub side_requests: Vec<Pattern>,
    /// Headers that mark such a request, unless empty.
    pub side_request_headers: Vec<String>,
}

impl Wrappers {
    pub fn is_side_request(&self, texts: &[Value]) -> bool {
        matches!(texts, [only] if any_matches(&self.side_requests, only.inside()))
    }

    /// The stretches of a message's texts that the person wrote, still escaped.
    pub fn own_words<'a>(&self, texts: &[Value<'a>]) -> Vec<&'a [u8]> {
        let mut outside = Outside::default();
        for text in texts {
            let start = trim_start(text.inside());
            let after_preamble = self.preambles.iter().find_map(|preamble| preamble.strip(start));
            outside.is_wrapped |= after_preamble.is_some();
            tags::add_outside(after_preamble.unwrap_or(text.inside()), &self.tags, &mut outside);
        }
        let Outside { mut pieces, is_wrapped, has_question_tag } = outside;
        let first = pieces.iter().find(|piece| !is_blank(piece));
        let is_automatic = first.is_some_and(|first| any_matches(&self.automatic_messages, first));
        let inside = |kind| has_question_tag.then(|| tags::inside(&pieces, &self.tags, kind)).flatten();
        let tagged = inside(Holds::Question).or_else(|| {
            inside(Holds::AmbiguousQuestion).filter(|inside| inside.is_all || is_wrapped || is_automatic)
        });
        match tagged {
            Some(inside) => pieces = inside.texts,
            None if is_automatic => pieces.clear(),
            None => drop_attachments(&mut pieces),
        }
        if is_wrapped {
            pieces.retain(|piece| !is_blank(piece));
        }
        pieces
    }
}

fn any_matches(patterns: &[Pattern], raw: &[u8]) -> bool {
    let start = trim_start(raw);
    patterns.iter().any(|pattern| pattern.matches(start))
}

/// Editors put attached files first, each in a part of its own with no tag around it.
fn drop_attachments(pieces: &mut Vec<&[u8]>) {
    let last = pieces.iter().rfind(|piece| !is_blank(piece));
    if pieces.len() > 1 && last.is_some_and(|last| !is_attachment(last)) {
        pieces.retain(|piece| !is_attachment(piece));
    }
}

fn is_attachment(raw: &[u8]) -> bool {
    let is_long = raw.len() > MAX_TYPED_CHARS
        && (raw.len() > 2 * WIDEST_ESCAPE * MAX_TYPED_CHARS
            || unescape(raw).chars().count() > MAX_TYPED_CHARS);
    is_long || strip_prefix(trim_start(raw), "```").is_some_and(|code| ends_with(code, "```"))
}
