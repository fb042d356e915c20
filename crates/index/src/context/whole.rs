//! As much of each part of a long document as fits.

use super::{
    Extent, Piece, Planned,
    text::{FENCES_CHARS, GAP},
};
use crate::layout::Outline;

/// With less of a part, the reader learns nothing of it.
const MIN_PART_CHARS: usize = 200;

/// `hit` is what it shrinks to.
pub fn digest(document: &Outline, hit: usize, chars: usize) -> Planned {
    let starts = parts(document, chars);
    let ends = starts.iter().skip(1).copied().chain([document.passages()]);
    let overhead = |ord| usize::from(document.shape(ord).heading_chars) + GAP.len() + FENCES_CHARS;
    let size = |ord| overhead(ord) + usize::from(document.shape(ord).chars);
    let mut parts: Vec<_> = starts.iter().zip(ends).map(|(&start, end)| start..end).collect();
    // What a short part does not need is shared among the longer ones.
    parts.sort_by_cached_key(|part| part.clone().map(size).sum::<usize>());
    let (mut pieces, mut left) = (Vec::new(), chars);
    for (at, part) in parts.iter().enumerate() {
        let mut share = left / (parts.len() - at);
        for ord in part.clone() {
            let spent = share.min(size(ord));
            if spent < size(ord) && spent < overhead(ord) + MIN_PART_CHARS / 4 {
                break;
            }
            let extent = if spent < size(ord) { Extent::Start(spent - overhead(ord)) } else { Extent::All };
            pieces.push(Piece::of(document, ord, extent));
            (share, left) = (share - spent, left - spent);
        }
    }
    pieces.sort_by_key(|piece| piece.ord);
    let core = vec![Piece::of(document, hit, Extent::All)];
    Planned { pieces: if pieces.is_empty() { core.clone() } else { pieces }, core, chars }
}

/// Where its parts start: at the headings of as many levels as there is room for. Where it has too many
/// headings or next to none, the parts are spread evenly.
fn parts(document: &Outline, chars: usize) -> Vec<usize> {
    let passages = document.passages();
    let heading_chars: usize = (0..passages).map(|ord| usize::from(document.shape(ord).heading_chars)).sum();
    let most = (chars / (MIN_PART_CHARS + heading_chars / passages)).max(1);
    let starts_within = |depth: u8| -> Vec<usize> {
        let starts = |&ord: &usize| {
            let shape = document.shape(ord);
            ord == 0 || (shape.starts_section() && shape.shared_depth(document.shape(ord - 1)) < depth)
        };
        (0..passages).filter(starts).collect()
    };
    let levels: Vec<_> = (1..=4).map(starts_within).filter(|starts| starts.len() > 2).collect();
    let (starts, count) = match levels.iter().rfind(|starts| starts.len() <= most).or(levels.first()) {
        Some(starts) => (starts.clone(), most),
        None => ((0..passages).collect(), most.div_ceil(3)),
    };
    let count = count.min(starts.len());
    (0..count).map(|nth| starts[nth * starts.len() / count]).collect()
}
