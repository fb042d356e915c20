//! Removes page numbers, and a running header or footer as long as it says what it said on the page before.

use std::collections::{HashMap, HashSet};

use super::geometry::Span;
use super::lines::{Line, lines};
use super::{BodyType, Layer};

/// The share of a page's height, at its top and at its bottom, in which running lines stand.
const MARGIN: f64 = 0.11;
const PAGE_WORDS: [&str; 16] = [
    "page",
    "p",
    "pg",
    "slide",
    "sheet",
    "seite",
    "s",
    "side",
    "sida",
    "página",
    "pág",
    "pagina",
    "strona",
    "стр",
    "第",
    "ページ",
];
/// In a pattern, on both sides of the number that is counted from the page's.
const COUNTED: char = '\0';

/// Whether a line is at the top, and its text with at most one number counted from the page's.
type Pattern = (bool, String);

pub(super) fn remove_running_lines(layers: &mut [Layer], body: BodyType) {
    let pages = layers.last().map_or(0, |layer| layer.page) as usize;
    let candidates: Vec<Vec<(Line, Vec<Pattern>)>> =
        layers.iter().map(|layer| outer_lines(layer, body)).collect();
    let mut pages_with: HashMap<&Pattern, HashSet<u32>> = HashMap::new();
    for (layer, lines) in layers.iter().zip(&candidates) {
        for pattern in lines.iter().flat_map(|(_, patterns)| patterns) {
            pages_with.entry(pattern).or_default().insert(layer.page);
        }
    }
    for (layer, lines) in layers.iter_mut().zip(&candidates) {
        for (line, patterns) in lines {
            let running = patterns.iter().find(|pattern| pages_with[pattern].len() >= pages.clamp(2, 3));
            let text = line.text();
            let is_bare_number =
                !text.to_lowercase().replace("page", "").replace("of", "").contains(char::is_alphabetic);
            let counts_pages =
                running.is_some_and(|(_, pattern)| *pattern != text && is_page_number(pattern, line));
            let is_page_number =
                is_bare_number && counts_pages || text.trim_matches(['-', ' ']).parse() == Ok(layer.page);
            let is_repeat = running.is_some_and(|pattern| {
                // Left and right pages may take turns.
                let (with, is_usual) = (&pages_with[pattern], pages_with[pattern].len() * 5 >= pages * 2);
                let was_on = |back| layer.page.checked_sub(back).is_some_and(|page| with.contains(&page));
                (pattern.1 == text || counts_pages) && (was_on(1) || was_on(2) && is_usual)
            });
            if !is_page_number && running.is_some() && !is_repeat {
                layer.running.push(text);
            }
            if is_page_number || running.is_some() {
                let removed: HashSet<usize> = line.words.iter().map(|word| word.order).collect();
                layer.words.retain(|word| !removed.contains(&word.order));
            }
        }
    }
}

/// Whether the number that rises with the page is the page's, and not an invoice's or a day's. That one is
/// called a page, or stands apart from the words beside it.
fn is_page_number(pattern: &str, line: &Line) -> bool {
    let Some((before, rest)) = pattern.split_once(COUNTED) else { return false };
    let after = rest.split_once(COUNTED).map_or("", |(_, after)| after);
    let word = before.trim_end_matches([' ', '.', ':']).rsplit(' ').next().unwrap_or_default().to_lowercase();
    let is_of_total = [" of ", " / ", " von ", " de ", " sur "].iter().any(|of| {
        after.strip_prefix(of).is_some_and(|total| total.starts_with(|c: char| c.is_ascii_digit()))
    });
    let spans = line.spans(line.size);
    let is_narrow =
        |span: Option<&Span>| spans.len() > 1 && span.is_some_and(|it| it.1 - it.0 < 3.0 * line.size);
    let is_parted = |text: &str| text.is_empty() || ["|", "-", "–", "—", "•", "·"].contains(&text);
    // As `F-12` in an appendix.
    let has_prefix = word.len() == 2 && word.ends_with('-');
    let is_free_before = is_parted(&word) || has_prefix || after.is_empty() && is_narrow(spans.last());
    let is_free_after = is_parted(after.split_whitespace().next().unwrap_or_default())
        || before.is_empty() && is_narrow(spans.first());
    PAGE_WORDS.contains(&word.as_str())
        || is_free_before
            && (is_free_after
                || is_of_total
                || after.starts_with('/') && before.is_empty() && after.matches('/').count() == 1)
}

/// The lines in the margins that stand apart from the text between them.
fn outer_lines(layer: &Layer, body: BodyType) -> Vec<(Line, Vec<Pattern>)> {
    let mut lines = lines(layer.words.clone());
    let is_apart = |pair: &[Line]| pair[1].area.y0 - pair[0].area.y1 > pair[0].size.min(pair[1].size);
    let top = lines.windows(2).position(is_apart).map_or(lines.len(), |last| last + 1);
    let bottom = lines.windows(2).rposition(is_apart).map_or(0, |last| last + 1);
    let count = lines.len();
    let outer = lines.drain(..).enumerate().filter_map(|(index, line)| {
        let is_top = top <= 3 && index < top && line.baseline < MARGIN * layer.height;
        let is_bottom =
            count - bottom <= 3 && index >= bottom && line.baseline > (1.0 - MARGIN) * layer.height;
        (!layer.is_aside && (is_top || is_bottom) && line.size < 1.15 * body.size).then(|| {
            let patterns =
                patterns(&line.text(), layer.page).into_iter().map(|text| (is_top, text)).collect();
            (line, patterns)
        })
    });
    outer.collect()
}

fn patterns(text: &str, page: u32) -> Vec<String> {
    const MAX_NUMBERS: usize = 8;
    let mut patterns = vec![text.to_owned()];
    let mut start = 0;
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let end = start + run.len();
        if let Some(number) = text[start..end].parse::<u32>().ok().filter(|_| patterns.len() <= MAX_NUMBERS) {
            patterns.push(format!(
                "{}{COUNTED}{}{COUNTED}{}",
                &text[..start],
                i64::from(number) - i64::from(page),
                &text[end..]
            ));
        }
        start = end;
    }
    patterns
}
