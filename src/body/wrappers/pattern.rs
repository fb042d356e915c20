//! Text in which `*` stands for any text. Matching it against the inside of a JSON string takes linear time.

use crate::body::escaped::{ends_with, find, is_blank, strip_prefix};

pub struct Pattern {
    start: String,
    /// What follows each `*`.
    rest: Vec<String>,
}

impl Pattern {
    /// Nothing for one that every text would fit.
    pub fn new(pattern: &str) -> Option<Self> {
        let mut pieces = pattern.trim_start().split('*').map(str::to_owned);
        let has_text = pattern.contains(|character: char| character != '*' && !character.is_whitespace());
        has_text.then(|| Self { start: pieces.next().unwrap_or_default(), rest: pieces.collect() })
    }

    /// Whether it fits all of `raw`, which starts with no white space.
    pub fn matches(&self, raw: &[u8]) -> bool {
        self.up_to_last_star(raw).is_some_and(|(rest, end)| match end {
            Some(end) => ends_with(rest, end),
            None => is_blank(rest),
        })
    }

    /// What is left of `raw` after the longest start that it fits.
    pub fn strip<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        let (rest, end) = self.up_to_last_star(raw)?;
        match end {
            None => Some(rest),
            Some("") => Some(&[]),
            Some(end) => {
                let places = std::iter::successors(find(rest, end, 0), |found| find(rest, end, found.end));
                rest.get(places.last()?.end..)
            }
        }
    }

    /// The text that is left there, and the piece that is left to fit it.
    fn up_to_last_star<'a>(&self, raw: &'a [u8]) -> Option<(&'a [u8], Option<&str>)> {
        let mut raw = strip_prefix(raw, &self.start)?;
        let Some((end, middle)) = self.rest.split_last() else { return Some((raw, None)) };
        for piece in middle {
            raw = raw.get(find(raw, piece, 0)?.end..)?;
        }
        Some((raw, Some(end)))
    }
}
