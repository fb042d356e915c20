//! Joins glyphs into words, in the order they are drawn.

use hayro_interpret::kurbo::Rect;

use super::geometry::{Word, median};
use super::lines::is_right_to_left;
use crate::symbols::UNKNOWN;

/// A gap of this many ems is a space, whether or not one is drawn.
pub(super) const SPACE: f64 = 0.15;

#[derive(Default)]
pub(super) struct Words {
    pub list: Vec<Word>,
    after_space: bool,
    /// The last glyph, to recognise it when it is drawn again to look bold.
    last: Option<Word>,
    /// How many letters the stroke of the last word is the mean of.
    measured: f64,
}

impl Words {
    pub fn add_run(&mut self, letters: Vec<Word>) {
        // The letters of spaced-out text are as far apart as words usually are.
        let pairs = letters
            .windows(2)
            .filter(|pair| pair.iter().all(|glyph| glyph.text.starts_with(char::is_alphabetic)));
        let gaps: Vec<f64> = pairs.map(|pair| (pair[1].left - pair[0].right) / pair[0].size).collect();
        let spacing =
            Some(gaps).filter(|gaps| gaps.len() > 2).and_then(median).filter(|gap| (0.0..0.5).contains(gap));
        for letter in letters {
            self.add(letter, spacing.unwrap_or(0.0));
        }
    }

    /// TeX draws the underscore of `max_size` as a short line after the last letter.
    pub fn add_if_underscore(&mut self, line: Rect) {
        let Some(last) = &self.last else { return };
        let [gap, drop, width] = [line.x0 - last.right, line.center().y - last.baseline, line.width()]
            .map(|length| length / last.size);
        if (0.0..SPACE).contains(&gap)
            && drop.abs() < 0.1
            && (0.2..0.7).contains(&width)
            && line.height() < 1.0
        {
            self.add(
                Word { text: "_".into(), left: line.x0, right: line.x1, stroke: None, ..last.clone() },
                0.0,
            );
        }
    }

    /// Keeps what is drawn next apart from the last word.
    pub fn end_word(&mut self) {
        self.last = None;
    }

    /// A glyph without a name is marked in a word or before a number, where leaving it out would change what
    /// they say. On its own it is an ornament.
    pub fn remove_ornaments(&mut self) {
        let is_sign = |word: &Word, next: &Word| {
            word.text.chars().count() == 1
                && next.text.starts_with(|c: char| c.is_ascii_digit())
                && (next.left - word.right).abs() < 0.5 * word.size
        };
        let mut words = std::mem::take(&mut self.list).into_iter().peekable();
        while let Some(word) = words.next() {
            if word.text.contains(|c| c != UNKNOWN) || words.peek().is_some_and(|next| is_sign(&word, next)) {
                self.list.push(word);
            }
        }
    }

    fn add(&mut self, mut letter: Word, spacing: f64) {
        if !letter.text.is_empty() && letter.text.trim().is_empty() {
            self.after_space = true;
            return;
        }
        let previous = self.last.replace(letter.clone());
        if previous.as_ref().is_some_and(|previous| is_overprint(previous, &letter)) {
            return;
        }
        // Lines are put in logical order as a whole later, which would turn a ligature around.
        if letter.text.starts_with(is_right_to_left) {
            letter.text = letter.text.chars().rev().collect();
        }
        letter.follows_space = std::mem::take(&mut self.after_space);
        let word =
            self.list.last_mut().filter(|word| (letter.baseline - word.baseline).abs() < 0.3 * word.size);
        if let (Some(word), Some(previous)) = (word, previous) {
            let gap = (letter.left - word.right) / word.size.max(letter.size);
            let is_joined = gap < if letter.follows_space { 0.03 } else { SPACE + spacing };
            let is_alike =
                (letter.size - word.size).abs() < 0.1 * word.size && letter.is_struck == word.is_struck;
            if is_joined && is_alike && letter.left > previous.left - 0.4 * word.size {
                append(word, &previous, &letter);
                if let Some(stroke) = letter.stroke {
                    self.measured += 1.0;
                    word.stroke =
                        Some(word.stroke.map_or(stroke, |mean| mean + (stroke - mean) / self.measured));
                }
                return;
            }
        }
        if !letter.text.is_empty() {
            self.measured = f64::from(letter.stroke.is_some());
            self.list.push(letter);
        }
    }
}

pub(super) fn is_overprint(first: &Word, second: &Word) -> bool {
    let tolerance = (0.1 * first.size).min(0.4 * (first.right - first.left));
    first.text == second.text
        && (first.left - second.left).abs() < tolerance
        && (first.baseline - second.baseline).abs() < 0.1 * first.size
}

/// TeX draws an accent as a glyph of its own, over the letter before or after it.
fn append(word: &mut Word, previous: &Word, letter: &Word) {
    let overlaps = letter.left < previous.left.midpoint(previous.right);
    match (combining(&previous.text).filter(|_| overlaps), combining(&letter.text).filter(|_| overlaps)) {
        (Some(accent), _) if word.text.ends_with(&previous.text) => {
            word.text.pop();
            word.text.push_str(&letter.text.replace('ı', "i"));
            word.text.push(accent);
        }
        (_, Some(accent)) => word.text.push(accent),
        // What TeX's ff ligature becomes when macOS saves the file again.
        _ if letter.text == "↵" && word.text.ends_with(char::is_alphabetic) => word.text.push_str("ff"),
        _ => word.text.push_str(&letter.text),
    }
    word.right = word.right.max(letter.right);
}

fn combining(accent: &str) -> Option<char> {
    Some(match accent {
        "`" => '\u{300}',
        "´" => '\u{301}',
        "ˆ" => '\u{302}',
        "˜" => '\u{303}',
        "¯" => '\u{304}',
        "˘" => '\u{306}',
        "˙" => '\u{307}',
        "¨" => '\u{308}',
        "˚" => '\u{30a}',
        "˝" => '\u{30b}',
        "ˇ" => '\u{30c}',
        "¸" => '\u{327}',
        _ => return None,
    })
}
