//! Puts a page in reading order: from the top, and column by column wherever a gutter divides running text.

use hayro_interpret::kurbo::Rect;

use super::aligned_tables::is_figure;
use super::geometry::{Grid, Span, Word, merge_spans, typical_size};
use super::lines::{Line, is_right_to_left, lines};

/// The narrowest gutter, and the blank height that ends a stretch of columns, in ems.
const MIN_GUTTER: f64 = 0.8;
const MAX_BLANK: f64 = 3.0;
/// The narrowest column, in ems, and the narrowest that its look alone can tell from a table's.
const MIN_COLUMN: f64 = 5.0;
const MIN_PROSE_COLUMN: f64 = 9.0;
const MAX_DEPTH: usize = 8;
/// So many rows show a table.
const MAX_ROWS: usize = 100;

/// What is read straight down.
pub(super) enum Flow {
    Lines(Vec<Line>),
    Table(Grid),
}

enum Item {
    Word(Word),
    Table(Grid),
}

/// Items beside each other, with nothing but white above and below.
struct Band {
    items: Vec<Item>,
    top: f64,
    bottom: f64,
    spans: Vec<Span>,
}

impl Item {
    fn area(&self) -> Rect {
        match self {
            Self::Word(word) => word.area(),
            Self::Table(grid) => grid.area,
        }
    }

    fn word(&self) -> Option<&Word> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }
}

pub(super) fn in_reading_order(words: Vec<Word>, grids: Vec<Grid>) -> Vec<Flow> {
    let items = words.into_iter().map(Item::Word).chain(grids.into_iter().map(Item::Table));
    let mut flows = Vec::new();
    read_region(items.collect(), 0, &mut flows);
    flows
}

fn read_region(items: Vec<Item>, depth: usize, flows: &mut Vec<Flow>) {
    let em = typical_size(items.iter().filter_map(Item::word));
    let mut bands = bands(items, em);
    let mut plain = Vec::new();
    let mut start = 0;
    while start < bands.len() {
        let (length, gutter) = if depth < MAX_DEPTH { find_columns(&bands[start..], em) } else { (1, None) };
        let items = bands[start..start + length].iter_mut().flat_map(|band| std::mem::take(&mut band.items));
        start += length;
        let Some(gutter) = gutter else {
            plain.extend(items);
            continue;
        };
        let (mut first, mut second): (Vec<Item>, Vec<Item>) = items.partition(|item| item.area().x0 < gutter);
        let words = || first.iter().filter_map(Item::word);
        if words().filter(|word| word.text.contains(is_right_to_left)).count() * 2 > words().count() {
            std::mem::swap(&mut first, &mut second);
        }
        read_down(std::mem::take(&mut plain), flows);
        read_region(first, depth + 1, flows);
        read_region(second, depth + 1, flows);
    }
    read_down(plain, flows);
}

fn read_down(items: Vec<Item>, flows: &mut Vec<Flow>) {
    let mut words = Vec::new();
    for item in items {
        match item {
            Item::Word(word) => words.push(word),
            Item::Table(grid) => {
                flows.extend([Flow::Lines(lines(std::mem::take(&mut words))), Flow::Table(grid)])
            }
        }
    }
    flows.push(Flow::Lines(lines(words)));
}

fn bands(mut items: Vec<Item>, em: f64) -> Vec<Band> {
    items.sort_by(|a, b| a.area().y0.total_cmp(&b.area().y0));
    let mut bands: Vec<Band> = Vec::new();
    for item in items {
        let area = item.area();
        match bands.last_mut().filter(|band| area.y0 < band.bottom) {
            Some(band) => {
                band.bottom = band.bottom.max(area.y1);
                band.spans.push((area.x0, area.x1));
                band.items.push(item);
            }
            None => bands.push(Band {
                items: vec![item],
                top: area.y0,
                bottom: area.y1,
                spans: vec![(area.x0, area.x1)],
            }),
        }
    }
    for band in &mut bands {
        band.spans = merge_spans(std::mem::take(&mut band.spans), MIN_GUTTER * em);
    }
    bands
}

/// How many of the first bands are set in columns, with the middle of a gutter; or how many are not.
fn find_columns(bands: &[Band], em: f64) -> (usize, Option<f64>) {
    let mut spans = bands[0].spans.clone();
    let mut length = 1;
    for (above, band) in bands.iter().zip(&bands[1..]) {
        let joined = merge_spans([&spans[..], &band.spans].concat(), MIN_GUTTER * em);
        // One column may start a few lines above the other, but a gutter that has opened must stay open.
        let has_gutter = |spans: &[Span]| spans.len() > 1;
        let is_closed = has_gutter(&spans) && !has_gutter(&joined)
            || !has_gutter(&joined) && !may_gain_neighbour(&joined, bands, length);
        if is_closed || band.top - above.bottom > MAX_BLANK * em {
            break;
        }
        spans = joined;
        length += 1;
    }
    let items = || bands[..length].iter().flat_map(|band| &band.items);
    let strip =
        |(left, right): Span| Strip::new(items().filter(|item| (left..=right).contains(&item.area().x0)), em);
    let divides = |pair: &&[Span]| {
        let width = (pair[0].1 - pair[0].0).min(pair[1].1 - pair[1].0) / em;
        width >= MIN_COLUMN && strip(pair[0]).is_apart_from(&strip(pair[1]), width)
    };
    match spans.windows(2).find(divides) {
        Some(pair) => (length, Some(pair[0].1.midpoint(pair[1].0))),
        // Trying again from every row of a long table would take quadratic time.
        None if spans.len() > 1 => ((length / 12).max(1), None),
        None => (1, None),
    }
}

/// Whether something further down could still form a column beside `spans`.
fn may_gain_neighbour(spans: &[Span], bands: &[Band], from: usize) -> bool {
    const LOOKAHEAD: usize = 40;
    let (left, right) = spans[0];
    let mut below = bands[from..].iter().take(LOOKAHEAD).flat_map(|band| &band.spans);
    below.any(|span| span.1 < left || span.0 > right)
}

/// The text on one side of a gutter.
struct Strip {
    lines: Vec<Line>,
    has_table: bool,
    /// The share of lines that are unbroken and nearly as wide as the strip.
    fullness: f64,
}

impl Strip {
    fn new<'a>(items: impl Iterator<Item = &'a Item> + Clone, em: f64) -> Self {
        let lines = lines(items.clone().filter_map(Item::word).cloned().collect());
        let width = lines.iter().map(|line| line.area.width()).fold(0.0, f64::max);
        let is_full = |line: &&Line| line.area.width() > 0.72 * width && line.spans(2.0 * em).len() == 1;
        let fullness = lines.iter().filter(is_full).count() as f64 / lines.len().max(1) as f64;
        Self { has_table: items.into_iter().any(|item| item.word().is_none()), lines, fullness }
    }

    /// Whether two strips are texts of their own, and not the cells of common rows.
    fn is_apart_from(&self, right: &Self, width: f64) -> bool {
        if self.has_table || right.has_table {
            return true;
        }
        let (fewer, more) =
            (self.lines.len().min(right.lines.len()), self.lines.len().max(right.lines.len()));
        let is_drawn_in_turn = self.orders().max() < right.orders().min();
        let is_level = |line: &&Line| {
            let nearest = right.lines.partition_point(|other| other.baseline < line.baseline - 1.0);
            right.lines.get(nearest).is_some_and(|other| other.baseline < line.baseline + 1.0)
        };
        let is_staggered = self.lines.iter().filter(is_level).count() * 3 < fewer;
        // Figures beside names are a table, in whichever order they were drawn.
        let has_name = |line: &&Line| {
            self.lines.iter().any(|name| (name.baseline - line.baseline).abs() < 0.4 * line.size)
        };
        let rows =
            right.lines.iter().filter(|line| is_figure(&line.words)).take(MAX_ROWS).filter(has_name).count();
        if rows * 2 > fewer.min(MAX_ROWS) {
            return false;
        }
        let is_prose = |strip: &Self| strip.fullness >= 0.5 && strip.runs_on();
        let is_wide = width >= MIN_PROSE_COLUMN;
        is_drawn_in_turn && (fewer >= 2 || is_wide && more >= 2)
            || fewer >= 3 && is_wide && (is_staggered || is_prose(self) && is_prose(right))
    }

    fn orders(&self) -> impl Iterator<Item = usize> {
        self.lines.iter().flat_map(|line| &line.words).map(|word| word.order)
    }

    /// Whether sentences run from line to line, or the lines are too long for cells.
    fn runs_on(&self) -> bool {
        let is_cell_like = |line: &&Line| {
            line.area.width() < 15.0 * line.size
                && line.words[0].text.starts_with(|c: char| c.is_uppercase() || c.is_numeric())
        };
        self.lines.iter().filter(is_cell_like).count() * 4 < self.lines.len() * 3
    }
}
