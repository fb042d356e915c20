//! Lines through text, and links, which a page draws apart from the text that they belong to.

use std::rc::Rc;

use hayro_interpret::kurbo::Rect;

use super::geometry::{Word, merge_spans};
use crate::inline::shows;

/// A page with more is a drawing, or made to waste time.
pub(super) const MAX_MARKS: usize = 1000;
/// How far above the baseline a line strikes text out, in ems.
const STRIKE_HEIGHT: std::ops::Range<f64> = 0.15..0.45;

/// The rules that run through words, and neither start nor end far from them as a table's or a chart's do.
pub(super) fn strikes(words: &[Word], rules: &[Rect]) -> Vec<Rect> {
    let across: Vec<&Rect> =
        rules.iter().filter(|rule| rule.width() > rule.height() && rule.height() < 2.0).collect();
    if across.is_empty() {
        return Vec::new();
    }
    let mut sorted: Vec<&Word> = words.iter().collect();
    sorted.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let largest = words.iter().map(|word| word.size).fold(0.0, f64::max);
    let strikes_out = |rule: &&Rect| {
        let y = rule.center().y;
        let near = sorted[sorted.partition_point(|word| word.baseline < y)..].iter().take(MAX_MARKS);
        let near = near.take_while(|word| word.baseline < y + STRIKE_HEIGHT.end * largest);
        let crossed: Vec<&&Word> = near
            .filter(|word| word.left < rule.x1 && word.right > rule.x0 && is_at_height(word, y))
            .collect();
        let Some(size) = crossed.first().map(|word| word.size) else { return false };
        let spans = merge_spans(crossed.iter().map(|word| (word.left, word.right)).collect(), 1.2 * size);
        let covered: f64 = spans.iter().map(|(left, right)| right.min(rule.x1) - left.max(rule.x0)).sum();
        rule.width() - covered < (0.8 * size).max(0.1 * rule.width()).min(0.5 * rule.width())
    };
    across.into_iter().filter(strikes_out).take(MAX_MARKS).copied().collect()
}

fn is_at_height(word: &Word, y: f64) -> bool {
    STRIKE_HEIGHT.contains(&((word.baseline - y) / word.size))
}

/// `strikes` are lines, or the areas that a reviewer's annotation covers.
pub(super) fn is_struck(letter: &Word, strikes: &[Rect]) -> bool {
    let centre = letter.area().center();
    strikes.iter().any(|strike| {
        (strike.x0..=strike.x1).contains(&centre.x)
            && (is_at_height(letter, strike.center().y) || strike.contains(centre))
    })
}

/// Gives the last word of each link its address. A link that runs over several lines has an area on each.
pub(super) fn link(words: &mut [Word], links: &[(Rect, String)]) {
    for areas in links.chunk_by(|a, b| a.1 == b.1 && b.0.y0 > a.0.y0 && b.0.y0 - a.0.y1 < a.0.height()) {
        let is_linked = |word: &Word| {
            let y = word.area().center().y;
            areas.iter().any(|(area, _)| {
                let shared = word.right.min(area.x1) - word.left.max(area.x0);
                (area.y0..area.y1).contains(&y) && shared > 0.5 * (word.right - word.left).min(area.width())
            })
        };
        let mut linked: Vec<&mut Word> = words.iter_mut().filter(|word| is_linked(word)).collect();
        let text: String = linked.iter().map(|word| word.text.as_str()).collect();
        if let Some(last) = linked.last_mut().filter(|_| !shows(&text, &areas[0].1)) {
            last.address = Some(Rc::new(areas[0].1.clone()));
        }
    }
}
