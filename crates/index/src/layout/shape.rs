//! A passage's size, its place among the headings, and how it goes on from the passage before it.

use super::lines::{self, LONG_LINE_BYTES, Line, body_of, item_number, opens_definition};
use crate::{segment::NewPassage, words::Terms};
use bytemuck::{Pod, Zeroable};
use llmgw_protocol::links::addresses;
use xxhash_rust::xxh3::xxh3_64;

const LEVELS: usize = 4;
const SHORT_LINE_BYTES: usize = 100;
/// Short lines under these headings only point elsewhere.
const SIGNPOSTS: [&str; 12] = [
    "see also",
    "related",
    "related topics",
    "related links",
    "related articles",
    "links",
    "external links",
    "further reading",
    "contents",
    "table of contents",
    "topics",
    "quick links",
];
/// The share of their terms that near copies have in common.
const NEAR_COPY_SHARE: f32 = 0.5;

/// What lies between a passage and the one before it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Joint {
    /// A heading, or the start of the document.
    Section,
    /// The heading of a later step.
    Step,
    Page,
    Paragraph,
    /// The cut is within a sentence.
    Sentence,
    /// The cut may be within a long item or row.
    Line,
    List,
    Table,
    Code,
}

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Shape {
    /// A MinHash of its terms: four bits from each of 32 bins, and 0 for an empty bin.
    sketch: [u8; 16],
    /// A hash of each heading above it. The last takes in all deeper ones.
    path: [u16; LEVELS],
    /// Without its line of headings.
    pub chars: u16,
    /// Those of them that are the addresses of links.
    pub address_chars: u16,
    pub heading_chars: u16,
    pub lead_in_chars: u16,
    flags: u16,
    pub depth: u8,
    /// Only enough of it to tell that the page has changed.
    page: u8,
    joint: u8,
    /// The kind of its last line.
    ending: u8,
}

const IS_SLIGHT: u16 = 1;
const STARTS_IN_FENCE: u16 = 2;
const ENDS_IN_FENCE: u16 = 4;
const HAS_DEFINITION: u16 = 8;
const HAS_STEPS: u16 = 16;
const CONTINUES_STEPS: u16 = 32;
const ENDS_OPEN: u16 = 64;
const ENDS_IN_COLON: u16 = 128;
const ENDS_LONG: u16 = 256;

impl Shape {
    pub fn of(passage: &NewPassage, terms: &Terms, previous: Option<&Self>) -> Self {
        let NewPassage { text, headings, page, .. } = passage;
        let body = body_of(text, headings);
        let lines: Vec<_> = body.lines().filter(|line| !line.trim().is_empty()).collect();
        let (first, last) =
            (lines.first().copied().unwrap_or_default(), lines.last().copied().unwrap_or_default());
        let chars = |text: &str| text.chars().count().try_into().unwrap_or(u16::MAX);
        let mut shape = Self {
            sketch: sketch(terms),
            path: path(headings),
            chars: chars(body),
            address_chars: addresses(body).map(|at| chars(&body[at])).fold(0, u16::saturating_add),
            heading_chars: chars(&text[..text.len() - body.len()]),
            lead_in_chars: chars(lines::lead_in(body)),
            depth: headings.len().try_into().unwrap_or(u8::MAX),
            page: page.unwrap_or(0) as u8,
            ..Self::zeroed()
        };
        let in_section = previous.filter(|previous| previous.path == shape.path);
        let starts_in_fence = in_section.is_some_and(Self::ends_in_fence);
        let ends_in_fence = starts_in_fence ^ lines::toggles_fence(body);
        let is_code = lines::is_code(&lines);
        let first_number = lines.iter().find_map(|line| item_number(line));
        for (flag, is_set) in [
            (IS_SLIGHT, is_slight(headings, &lines)),
            (STARTS_IN_FENCE, starts_in_fence),
            (ENDS_IN_FENCE, ends_in_fence),
            (HAS_DEFINITION, is_code && !starts_in_fence && lines[1..].iter().any(|it| opens_definition(it))),
            (HAS_STEPS, first_number.is_some()),
            (CONTINUES_STEPS, first_number.is_some_and(|number| number > 1)),
            (ENDS_OPEN, last.ends_with(|c: char| c.is_alphanumeric() || ",，、".contains(c))),
            (ENDS_IN_COLON, last.ends_with([':', '：'])),
            (ENDS_LONG, last.len() >= LONG_LINE_BYTES),
        ] {
            shape.flags |= if is_set { flag } else { 0 };
        }
        let is_later_step =
            headings.last().and_then(|it| lines::step_number(it)).is_some_and(|number| number > 1);
        let joint = match in_section {
            Some(previous) => shape.joint_with(previous, first, is_code),
            None if previous.is_some() && is_later_step => Joint::Step,
            None => Joint::Section,
        };
        shape.joint = joint as u8;
        shape.ending = match in_section {
            _ if is_code => Line::Code as u8,
            Some(previous) if joint == Joint::Line && lines.len() == 1 => previous.ending,
            _ => Line::of(last) as u8,
        };
        if joint == Joint::Line && lines.len() == 1 {
            shape.lead_in_chars = 0;
        }
        shape
    }

    fn joint_with(&self, previous: &Self, first: &str, is_code: bool) -> Joint {
        match (Line::ALL[usize::from(previous.ending)], Line::of(first)) {
            _ if previous.ends_in_fence() => Joint::Code,
            (Line::Code, _) if is_code => {
                if opens_definition(first) {
                    Joint::Paragraph
                } else {
                    Joint::Code
                }
            }
            (_, Line::Item) => Joint::List,
            (Line::Row, Line::Row) => Joint::Table,
            (Line::Item | Line::Row, _) if previous.has(ENDS_LONG) && previous.page == self.page => {
                Joint::Line
            }
            _ if previous.has(ENDS_IN_COLON) || self.has(CONTINUES_STEPS) => Joint::List,
            (Line::Text, Line::Row) => Joint::Table,
            (Line::Text, _) if previous.has(ENDS_OPEN) && first.starts_with(char::is_lowercase) => {
                Joint::Sentence
            }
            _ if previous.page != self.page => Joint::Page,
            _ => Joint::Paragraph,
        }
    }

    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub fn joint(&self) -> Joint {
        use Joint::*;
        [Section, Step, Page, Paragraph, Sentence, Line, List, Table, Code][usize::from(self.joint)]
    }

    pub fn starts_section(&self) -> bool {
        matches!(self.joint(), Joint::Section | Joint::Step)
    }

    /// Whether it only names or points to other text.
    pub fn is_slight(&self) -> bool {
        self.has(IS_SLIGHT)
    }

    pub fn starts_in_fence(&self) -> bool {
        self.has(STARTS_IN_FENCE)
    }

    pub fn ends_in_fence(&self) -> bool {
        self.has(ENDS_IN_FENCE)
    }

    /// Whether one function or type ends in it and another begins.
    pub fn has_definition(&self) -> bool {
        self.has(HAS_DEFINITION)
    }

    /// If it has numbered items: whether the first of them goes on from an earlier one.
    pub fn continues_steps(&self) -> Option<bool> {
        self.has(HAS_STEPS).then(|| self.has(CONTINUES_STEPS))
    }

    /// How many headings, from the outermost, the two are both under.
    pub fn shared_depth(&self, other: &Self) -> u8 {
        let shared = self.path.iter().zip(other.path).take_while(|&(own, other)| *own == other).count();
        if shared == LEVELS { self.depth } else { shared as u8 }
    }

    pub fn is_near_copy_of(&self, other: &Self) -> bool {
        let bins = |sketch: [u8; 16]| sketch.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let filled = bins(self.sketch).zip(bins(other.sketch)).filter(|&pair| pair != (0, 0));
        let (all, same) =
            filled.fold((0.0, 0.0), |(all, same), (a, b)| (all + 1.0, same + f32::from(a == b)));
        same > NEAR_COPY_SHARE * all
    }
}

fn sketch(terms: &Terms) -> [u8; 16] {
    let mut sketch = [0; 16];
    // Terms come in order, so the first in a bin is its least.
    for (term, _) in terms.iter() {
        let (byte, shift) = (term as usize & 15, (term >> 4 & 1) * 4);
        if sketch[byte] >> shift & 15 == 0 {
            sketch[byte] |= (1 + (term >> 5) % 15).to_le_bytes()[0] << shift;
        }
    }
    sketch
}

fn path(headings: &[String]) -> [u16; LEVELS] {
    let mut path = [0u16; LEVELS];
    for (level, heading) in headings.iter().enumerate() {
        let hash = &mut path[level.min(LEVELS - 1)];
        *hash = (hash.rotate_left(1) ^ xxh3_64(heading.as_bytes()) as u16).max(1);
    }
    path
}

fn is_slight(headings: &[String], lines: &[&str]) -> bool {
    let is_signpost =
        |text: &str| SIGNPOSTS.iter().any(|it| it.eq_ignore_ascii_case(text.trim_end_matches(':')));
    let is_address = |line: &&str| {
        line.split_whitespace().all(|word| word.contains("://") || !word.contains(char::is_alphanumeric))
    };
    let is_announced =
        headings.last().is_some_and(|it| is_signpost(it)) || lines.first().is_some_and(|it| is_signpost(it));
    lines.iter().all(is_address) || (is_announced && lines.iter().all(|line| line.len() <= SHORT_LINE_BYTES))
}
