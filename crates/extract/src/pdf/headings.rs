//! Finds the headings among paragraphs: by the bookmarks where there are any, and by their type.

use std::collections::{BTreeSet, HashMap};

use super::paragraphs::Paragraph;
use super::{Block, BodyType};
use crate::inline::unmarked;
use crate::{MAX_BOLD_HEADING_CHARS, clean};

/// How much larger than the body a heading is, unless it is bold.
const LARGER: f64 = 1.13;
const MAX_CHARS: usize = 160;
const MIN_OUTLINE: usize = 3;
/// Headings found by their type rank below all bookmarks.
const BELOW_BOOKMARKS: usize = 32;
/// The room within one size for the depths of `2`, `2.1` and `2.1.3`.
const NUMBER_DEPTHS: usize = 8;

pub(super) struct Headings {
    body: BodyType,
    bookmarks: HashMap<String, usize>,
    /// The sizes of headings, and the largest of a bookmarked one, in half points.
    sizes: BTreeSet<u32>,
    largest_bookmarked: Option<u32>,
}

impl Headings {
    pub fn new(blocks: &[(u32, Block)], outline: Vec<(String, usize)>, body: BodyType) -> Self {
        let bookmarks = outline.into_iter().rev().map(|(title, depth)| (key(&title), depth));
        let bookmarks = bookmarks.filter(|(key, _)| !key.is_empty()).collect();
        let mut headings = Self { body, bookmarks, sizes: BTreeSet::new(), largest_bookmarked: None };
        for (_, block) in blocks {
            let Block::Paragraph(paragraph) = block else { continue };
            if headings.bookmark(paragraph).is_some() {
                headings.largest_bookmarked = headings.largest_bookmarked.max(Some(half_points(paragraph)));
            } else if headings.stands_out(paragraph) {
                headings.sizes.insert(half_points(paragraph));
            }
        }
        headings
    }

    pub fn level(&self, paragraph: &Paragraph) -> Option<usize> {
        if let Some(depth) = self.bookmark(paragraph) {
            return Some(depth.min(BELOW_BOOKMARKS - 1));
        }
        let size = self.stands_out(paragraph).then(|| half_points(paragraph))?;
        match self.largest_bookmarked {
            Some(largest) if size > largest => return Some(0),
            Some(largest) if size == largest && paragraph.size >= LARGER * self.body.size => return Some(1),
            _ => {}
        }
        let larger_sizes = self.sizes.range(size..).count();
        Some(BELOW_BOOKMARKS + larger_sizes * NUMBER_DEPTHS + number_depth(&paragraph.text))
    }

    fn bookmark(&self, paragraph: &Paragraph) -> Option<usize> {
        let is_short = paragraph.lines <= 3 && !paragraph.text.ends_with('.');
        is_short.then(|| self.bookmarks.get(&key(&paragraph.text)).copied())?
    }

    fn stands_out(&self, paragraph: &Paragraph) -> bool {
        let Paragraph { text, size, is_bold, lines, .. } = paragraph;
        if *lines > 3 {
            return false;
        }
        let text = unmarked(text);
        let length = text.chars().count();
        let is_large = *size >= LARGER * self.body.size && length <= MAX_CHARS;
        // Code often looks bold too, so weight counts only where there are no bookmarks to go by.
        let is_bold_line = *is_bold
            && self.bookmarks.len() < MIN_OUTLINE
            && *size >= 0.97 * self.body.size
            && *lines == 1
            && length <= MAX_BOLD_HEADING_CHARS;
        (is_large || is_bold_line && !text.starts_with(char::is_lowercase))
            && text.chars().filter(|c| c.is_alphabetic()).count() >= 2
            && !text.ends_with(['.', ',', ';', '。', '，'])
            && !text.starts_with('•')
    }
}

fn half_points(paragraph: &Paragraph) -> u32 {
    (paragraph.size * 2.0).round() as u32
}

fn number_depth(heading: &str) -> usize {
    let number = heading.split(' ').next().unwrap_or_default();
    number.split('.').skip(1).take(NUMBER_DEPTHS - 1).filter(|part| part.parse::<u8>().is_ok()).count()
}

/// A title without its number, which bookmarks often leave out.
fn key(title: &str) -> String {
    let title = clean(&unmarked(title)).to_lowercase();
    title.chars().skip_while(|c| !c.is_alphabetic()).filter(|c| c.is_alphanumeric()).collect()
}
