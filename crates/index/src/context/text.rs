//! Writes a planned source from the texts of its passages.

use super::{Extent, Piece, Planned};
use crate::layout::{FENCE, Joint, body_of, lead_in, toggles_fence};
use llmgw_protocol::links::without_addresses;

/// Stands for text that is left out.
pub const GAP: &str = "\n\n…\n\n";
pub const JOINT_CHARS: usize = 2;
pub const FENCES_CHARS: usize = 2 * (FENCE.len() + 1);

/// A passage as the store gives it.
#[derive(Clone, Copy)]
pub struct Read<'a> {
    pub text: &'a str,
    pub headings: &'a [String],
    pub page: Option<u32>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Written {
    pub text: String,
    pub page: Option<u32>,
    /// Only if it is after `page`.
    pub last_page: Option<u32>,
}

impl Planned {
    /// The source, and what it shrinks to if that is shorter.
    pub fn write<'a>(&self, read: impl Fn(i64) -> Read<'a>) -> (Written, Option<Written>) {
        let [whole, core] = [&self.pieces, &self.core].map(|pieces| {
            let written = write(pieces, &read);
            match written.text.chars().count() > self.chars {
                true => {
                    Written { text: start_of(&written.text, self.chars - 1).to_owned() + "…", ..written }
                }
                false => written,
            }
        });
        let core = Some(core).filter(|core| core.text.len() < whole.text.len());
        (whole, core)
    }
}

fn write<'a>(pieces: &[Piece], read: &impl Fn(i64) -> Read<'a>) -> Written {
    let (mut text, mut pages, mut is_in_fence) = (String::new(), Vec::new(), false);
    let mut previous: Option<(&Piece, Read)> = None;
    for piece in pieces {
        let passage = read(piece.id);
        let body = body_of(passage.text, passage.headings);
        let heading = &passage.text[..passage.text.len() - body.len()];
        let is_next = previous.is_some_and(|(it, _)| {
            it.ord + 1 == piece.ord && matches!(it.extent, Extent::All | Extent::Words)
        });
        let is_same_section = previous.is_some_and(|(_, it)| it.headings == passage.headings);
        if !(is_next && is_same_section) {
            close_fence(&mut text, &mut is_in_fence);
        }
        text.push_str(match piece.shape.joint() {
            _ if previous.is_none() => "",
            _ if !is_next => GAP,
            Joint::Sentence => " ",
            Joint::Code => "\n",
            _ => "\n\n",
        });
        text.push_str(if is_same_section { "" } else { heading });
        let shown = match piece.extent {
            Extent::All => body.into(),
            Extent::Words => without_addresses(body),
            Extent::LeadIn => lead_in(body).into(),
            Extent::Start(chars) => start_of(body, chars).into(),
        };
        if piece.extent != Extent::LeadIn {
            if piece.shape.starts_in_fence() && !is_in_fence {
                text.extend([FENCE, "\n"]);
            }
            is_in_fence = piece.shape.starts_in_fence() ^ toggles_fence(&shown);
            pages.extend(passage.page);
        }
        text.push_str(&shown);
        previous = Some((piece, passage));
    }
    close_fence(&mut text, &mut is_in_fence);
    let (page, last_page) = (pages.iter().min().copied(), pages.iter().max().copied());
    Written { text, page, last_page: last_page.filter(|_| last_page > page) }
}

fn close_fence(text: &mut String, is_in_fence: &mut bool) {
    if std::mem::take(is_in_fence) {
        text.extend(["\n", FENCE]);
    }
}

/// At most `chars` characters, up to the end of a word where the text has words.
fn start_of(text: &str, chars: usize) -> &str {
    let Some((end, _)) = text.char_indices().nth(chars) else { return text };
    text[..text[..end].rfind(char::is_whitespace).filter(|&space| space > end / 2).unwrap_or(end)].trim_end()
}
