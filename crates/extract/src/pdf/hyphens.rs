//! Joins the end of a line to the start of the next.

use std::collections::HashSet;

use super::geometry::Word;
use super::lines::{Line, is_unspaced};
use crate::clean;
use crate::inline::STRUCK;

/// After these a hyphen stays open, as in "pre- and post-war".
const CONJUNCTIONS: [&str; 6] = ["and", "or", "und", "oder", "bzw", "sowie"];

/// The words of a document, which show whether it writes "open-domain" or "opendomain".
pub(super) struct Vocabulary(HashSet<String>);

impl Vocabulary {
    pub fn new<'a>(words: impl Iterator<Item = &'a Word>) -> Self {
        let mut known = HashSet::new();
        let mut is_remainder = false;
        for word in words {
            let is_broken = word.text.ends_with('-');
            if !is_broken && !is_remainder {
                let word = key(&word.text);
                known.extend(word.rsplit_once('-').map(|(_, ending)| format!("-{ending}")));
                known.insert(word);
            }
            is_remainder = is_broken;
        }
        Self(known)
    }

    pub fn join_all(&self, lines: &[Line]) -> String {
        let mut text = String::new();
        lines.iter().for_each(|line| self.join(&mut text, &line.text()));
        text
    }

    pub fn join(&self, text: &mut String, mut line: &str) {
        // A strike goes on, but each sentence keeps marks of its own.
        if let (Some(end), Some(start)) = (text.strip_suffix(STRUCK), line.strip_prefix(STRUCK))
            && !end.ends_with('.')
        {
            text.truncate(end.len());
            line = start;
        }
        let head = text.rsplit(' ').next().unwrap_or_default();
        let tail = line.split(' ').next().unwrap_or_default();
        match head.strip_suffix(['-', '\u{2010}']).filter(|stem| stem.ends_with(char::is_alphanumeric)) {
            Some(_) if CONJUNCTIONS.contains(&key(tail).as_str()) => text.push(' '),
            Some(stem) if self.is_one_word(stem, tail) => drop(text.pop()),
            Some(_) => {}
            None if text.is_empty() || text.ends_with(is_unspaced) && line.starts_with(is_unspaced) => {}
            None => text.push(' '),
        }
        text.push_str(line);
    }

    fn is_one_word(&self, stem: &str, tail: &str) -> bool {
        let may_be_broken = stem.ends_with(char::is_alphabetic) && tail.starts_with(char::is_lowercase);
        let (stem, tail) = (key(stem), key(tail));
        if self.0.contains(&format!("{stem}{tail}")) {
            return true;
        }
        let is_word = |part: &String| part.chars().count() > 3 && self.0.contains(part);
        let is_compound = self.0.contains(&format!("{stem}-{tail}"))
            || stem.len() == 1
            || is_word(&format!("-{tail}"))
            || is_word(&stem) && is_word(&tail);
        may_be_broken && !is_compound && !(stem.contains('-') && tail.contains('-'))
    }
}

fn key(word: &str) -> String {
    clean(word.trim_matches(|c: char| !c.is_alphanumeric())).to_lowercase()
}
