//! The things on a page. `x` grows to the right and `y` downwards, in points.

use std::collections::BTreeMap;
use std::rc::Rc;

use hayro_interpret::kurbo::Rect;

use crate::table::Cell;

#[derive(Debug, Clone, Default)]
pub(super) struct Word {
    /// From left to right, whatever the script.
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// The thickness of its Latin letters, in ems.
    pub stroke: Option<f64>,
    /// Its place in the order of drawing.
    pub order: usize,
    pub follows_space: bool,
    pub is_struck: bool,
    /// Whether it was not made of glyphs, as a field's value or a recognised word. No other runs into it.
    pub is_whole: bool,
    /// Of the link that it ends.
    pub address: Option<Rc<String>>,
}

impl Word {
    /// A little lower than its letters, so that tightly set lines do not touch.
    pub fn area(&self) -> Rect {
        Rect::new(self.left, self.baseline - 0.7 * self.size, self.right, self.baseline + 0.1 * self.size)
    }
}

/// A table and where it stands.
pub(super) struct Grid {
    pub area: Rect,
    pub columns: usize,
    pub rows: Vec<Vec<Cell>>,
    pub may_have_header: bool,
}

/// A stretch along one axis.
pub(super) type Span = (f64, f64);

/// Sorts spans and joins those that are less than `min_gap` apart.
pub(super) fn merge_spans(mut spans: Vec<Span>, min_gap: f64) -> Vec<Span> {
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    spans.dedup_by(|next, last| {
        let joins = next.0 - last.1 < min_gap;
        if joins {
            last.1 = last.1.max(next.1);
        }
        joins
    });
    spans
}

/// The gaps between sorted spans.
pub(super) fn gaps(spans: &[Span]) -> impl Iterator<Item = Span> {
    spans.windows(2).map(|pair| (pair[0].1, pair[1].0))
}

pub(super) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied()
}

/// The size that most of the characters have.
pub(super) fn typical_size<'a>(words: impl IntoIterator<Item = &'a Word>) -> f64 {
    let mut lengths = BTreeMap::new();
    for word in words {
        *lengths.entry((word.size * 10.0).round() as u32).or_insert(0) += word.text.len();
    }
    lengths.into_iter().max_by_key(|(_, length)| *length).map_or(10.0, |(tenths, _)| f64::from(tenths) / 10.0)
}
