//! Joins words into lines.

use hayro_interpret::kurbo::Rect;

use super::BodyType;
use super::geometry::{Span, Word, median, merge_spans, typical_size};
use super::words::{SPACE, is_overprint};
use crate::inline::{Inline, Position, Style};

/// How much thicker than the body's strokes bold ones are, at least.
const BOLD: f64 = 1.27;
/// The size of an exponent or an index, as a share of its base's. Beside a drop capital, text is smaller still.
const SCRIPT_SIZE: std::ops::Range<f64> = 0.4..0.9;

pub(super) struct Line {
    /// From left to right. Never empty.
    pub words: Vec<Word>,
    pub area: Rect,
    pub baseline: f64,
    pub size: f64,
}

/// The lines that words form, from the top.
pub(super) fn lines(mut words: Vec<Word>) -> Vec<Line> {
    words.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    // Each with the baseline and size of its largest word, so that superscripts join it.
    let mut groups: Vec<(f64, f64, Vec<Word>)> = Vec::new();
    for word in words {
        let reach = |size: f64| (0.5 * size.max(word.size)).min(0.8 * size.min(word.size));
        match groups.last_mut().filter(|(baseline, size, _)| word.baseline - baseline < reach(*size)) {
            Some((baseline, size, group)) => {
                if word.size > *size {
                    (*baseline, *size) = (word.baseline, word.size);
                }
                group.push(word);
            }
            None => groups.push((word.baseline, word.size, vec![word])),
        }
    }
    groups.into_iter().map(|(baseline, _, words)| Line::new(words, baseline)).collect()
}

impl Line {
    fn new(mut words: Vec<Word>, baseline: f64) -> Self {
        words.sort_by(|a, b| a.left.total_cmp(&b.left));
        words.dedup_by(|second, first| is_overprint(first, second));
        // Accounts set a currency sign at the far left of its cell, next to the figure of the cell before.
        for index in 1..words.len() {
            let [.., sign, figure] = &mut words[..=index] else { continue };
            let gap = figure.left - sign.right - 0.25 * sign.size;
            if matches!(&*sign.text, "$" | "€" | "£" | "¥")
                && (0.0..12.0 * sign.size).contains(&gap)
                && figure.text.starts_with(|c: char| c.is_ascii_digit() || "(-−–—".contains(c))
                && !follows_figure(&words[..index])
            {
                words[index - 1].left += gap;
                words[index - 1].right += gap;
            }
        }
        let area = words.iter().map(Word::area).reduce(|a, b| a.union(b)).unwrap_or_default();
        Self { size: typical_size(&words), words, area, baseline }
    }

    /// Where the line has text, with gaps under `min_gap` closed.
    pub fn spans(&self, min_gap: f64) -> Vec<Span> {
        merge_spans(self.words.iter().map(|word| (word.left, word.right)).collect(), min_gap)
    }

    pub fn text(&self) -> String {
        // Marks would be turned around with the line, so there a script only stands apart, and addresses come last.
        let is_turned = self.words.iter().any(|word| word.text.contains(is_right_to_left));
        let mut text = Inline::default();
        let (mut before, mut base): (Option<(&Word, Style)>, Option<&Word>) = (None, None);
        for (index, word) in self.words.iter().enumerate() {
            let is_near = |earlier: &Word, later: &Word| {
                later.left - earlier.right < 0.6 * earlier.size.max(later.size)
            };
            let after_base = base.filter(|_| before.is_some_and(|(before, _)| is_near(before, word)));
            let before_base =
                || self.words.get(index + 1).filter(|next| word.size < next.size && is_near(word, next));
            let position =
                after_base.or_else(before_base).map_or(Position::Normal, |base| position(word, base));
            base = if position == Position::Normal { Some(word) } else { base };
            let style = Style { position, is_struck: word.is_struck, font: None };
            if let Some((before, last)) = before
                && (is_apart(before, word) || is_turned && last.position != position)
            {
                text.push(
                    " ",
                    if last == style && !is_turned {
                        style
                    } else {
                        Style { is_struck: last.is_struck && word.is_struck, ..Style::default() }
                    },
                );
            }
            let written = if is_turned { style.at(Position::Normal) } else { style };
            match word.address.as_ref().filter(|_| !is_turned) {
                Some(address) => {
                    let linked = word.text.trim_end_matches(['.', ',', ';', ':', '!', '?']);
                    text.push(linked, written);
                    text.link(address);
                    text.push(&word.text[linked.len()..], written);
                }
                None => text.push(&word.text, written),
            }
            before = Some((word, style));
        }
        if !is_turned {
            return without_leaders(text.take());
        }
        let turned = in_logical_order(without_leaders(text.take()));
        text.plain(&turned);
        self.words.iter().filter_map(|word| word.address.as_ref()).for_each(|address| text.link(address));
        text.take()
    }
}

/// Whether the last word is the sign after an amount, as in `5 €`. A dollar sign never is.
fn follows_figure(words: &[Word]) -> bool {
    matches!(words, [.., figure, sign] if sign.text != "$" && sign.left - figure.right < 0.6 * sign.size)
}

fn is_apart(before: &Word, word: &Word) -> bool {
    let gap = (word.left - before.right) / before.size.max(word.size);
    let is_unspaced = before.text.ends_with(is_unspaced) && word.text.starts_with(is_unspaced);
    let space = match (word.follows_space, is_unspaced) {
        (true, _) => 0.03,
        (false, true) => 0.6,
        (false, false) => SPACE,
    };
    gap >= space || gap < -0.6 || before.is_whole || word.is_whole
}

/// Where a word stands to the one that it follows or leads.
fn position(word: &Word, base: &Word) -> Position {
    let (rise, share) = ((base.baseline - word.baseline) / base.size, word.size / base.size);
    let is_small = SCRIPT_SIZE.contains(&share);
    // Text of full size counts only if it touches: the words of a scan's hidden text stand at all heights.
    let is_shifted = is_small || (0.9..1.05).contains(&share) && !is_apart(base, word);
    match rise {
        0.2..0.8 if is_shifted => Position::Raised,
        -0.5..-0.08 if is_small && !is_apart(base, word) => Position::Lowered,
        _ => Position::Normal,
    }
}

/// Shortens the row of dots that leads to a page number or a price.
fn without_leaders(text: String) -> String {
    let Some(start) = text.find(". . . . .").or_else(|| text.find(".....")) else { return text };
    format!("{} … {}", text[..start].trim_end(), text[start..].trim_start_matches(['.', ' ']))
}

/// Whether nearly all of the words are bold.
pub(super) fn is_bold(words: &[Word], body: BodyType) -> bool {
    let Some(regular) = body.stroke else { return false };
    let strokes: Vec<f64> = words.iter().filter_map(|word| word.stroke).collect();
    let other_script =
        words.iter().filter(|word| word.stroke.is_none() && word.text.contains(char::is_alphabetic));
    strokes.len() > other_script.count()
        && strokes.iter().all(|stroke| *stroke > 1.12 * regular)
        && median(strokes).is_some_and(|s| s > BOLD * regular)
}

/// Whether a character belongs to a script that puts no spaces between words.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ff9f}')
}

pub(super) fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}') && !c.is_numeric()
}

/// Hebrew and Arabic lie on the page from right to left, and the numbers and Latin words in them do not.
fn in_logical_order(visual: String) -> String {
    let is_left_to_right = |c: char| c.is_alphanumeric() && !is_right_to_left(c);
    let mut chars: Vec<char> = visual.chars().collect();
    let count = |belongs: &dyn Fn(char) -> bool| chars.iter().filter(|c| belongs(**c)).count();
    if count(&is_right_to_left) >= count(&|c| c.is_alphabetic() && !is_right_to_left(c)) {
        chars.reverse();
        reverse_runs(&mut chars, is_left_to_right, is_right_to_left);
    } else {
        reverse_runs(&mut chars, is_right_to_left, is_left_to_right);
    }
    chars.into_iter().collect()
}

fn reverse_runs(chars: &mut [char], belongs: impl Fn(char) -> bool, ends: impl Fn(char) -> bool) {
    for run in chars.split_mut(|c| ends(*c)) {
        if let (Some(first), Some(last)) =
            (run.iter().position(|c| belongs(*c)), run.iter().rposition(|c| belongs(*c)))
        {
            run[first..=last].reverse();
        }
    }
}
