//! Tells a table's titles, headers and data apart.

use std::collections::{BTreeSet, HashSet, VecDeque};

use llmgw_protocol::links::without_addresses;

use super::{Cell, Row, names};
use crate::MAX_HEADING_CHARS;

const MAX_HEADER_ROWS: usize = 3;
/// The label of a form's field is about this long at most.
const MAX_FIELD_BYTES: usize = 60;
/// How many of a table's values are remembered, to know the table again after a blank row.
const REMEMBERED_VALUES: usize = 1000;
const TICKS: [char; 12] = ['✓', '✔', '✗', '✘', '✕', '✖', '☐', '☑', '☒', '✅', '❌', '●'];

/// What it takes for a first row of words to be the header, if nothing marks it as one.
#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Trust {
    /// Nothing: at the top of a sheet, it nearly always is.
    Custom,
    /// A table that cannot be labels beside their values, as many in documents are.
    #[default]
    Shape,
    /// Names of columns, or numbers under it: further down, it may be one more row.
    Evidence,
}

/// What the first rows of a table are.
pub(super) enum Opening {
    /// A title or a note above the table.
    Title,
    Header {
        rows: usize,
    },
    /// The table has no header row.
    Data,
}

pub(super) fn opening(rows: &mut [Row], trust: Trust) -> Opening {
    if let [upper, lower, below @ ..] = rows
        && is_over_groups(upper, lower, below)
        && !spread(upper, lower)
    {
        return Opening::Title;
    }
    let [first, below @ ..] = &*rows else { return Opening::Data };
    if below.is_empty() || is_title(first, below) {
        return Opening::Title;
    }
    let upper_rows = rows.windows(2).take_while(|pair| subdivides(&pair[0], &pair[1])).count();
    if !is_header(first, below, if upper_rows > 0 { Trust::Custom } else { trust }) {
        return Opening::Data;
    }
    Opening::Header { rows: (upper_rows + 1).min(MAX_HEADER_ROWS).min(below.len()) }
}

/// Whether `upper` names groups of the columns of `lower` without merged cells, as `,2024,,2025,` does.
fn is_over_groups(upper: &Row, lower: &Row, below: &[Row]) -> bool {
    let is_name = |cell: &Cell| is_label(cell) || is_period(&cell.text);
    let groups = upper.cells.chunk_by(|a, b| a.text == b.text).count();
    let heads_values = |cell: &Cell| {
        !is_value(&cell.text) && under(cell, below).next().is_some() && under(cell, below).all(is_value)
    };
    let has_repeats =
        || lower.cells.iter().map(|cell| &cell.text).collect::<HashSet<_>>().len() < lower.cells.len();
    let has_gaps = groups < upper.cells.len()
        || lower
            .cells
            .iter()
            .any(|cell| cell.column > upper.cells[0].column && upper.text_at(cell.column).is_none());
    groups > 1
        && has_gaps
        && (!lower.follows_blank || has_repeats())
        && !below.is_empty()
        && upper.cells.iter().all(|cell| cell.column_span == 1 && cell.row_span == 1 && is_name(cell))
        && lower.cells.iter().all(is_name)
        && (lower.cells.iter().filter(|cell| heads_values(cell)).count() > 1
            || groups < lower.cells.len()
                && (has_repeats() || lower.cells.iter().any(heads_values))
                && names_columns(&lower.cells))
}

/// Widens each cell of `upper` over its group. False if it is not clear which columns those are.
fn spread(upper: &mut Row, lower: &mut Row) -> bool {
    let mut groups = upper.cells.clone();
    groups.dedup_by(|next, last| next.text == last.text);
    // Where the lower names repeat, each round of them is a group, wherever in it the upper name stands.
    let mut seen = HashSet::new();
    let repeated = lower.cells.iter().find(|cell| !seen.insert(&cell.text)).map(|cell| &cell.text);
    let rounds: Vec<usize> =
        lower.cells.iter().filter(|cell| Some(&cell.text) == repeated).map(|cell| cell.column).collect();
    if let [first, second, ..] = rounds[..] {
        let mut ends = rounds[1..].to_vec();
        ends.push(rounds[rounds.len() - 1] + second - first);
        for (&start, end) in rounds.iter().zip(ends) {
            let from = groups.partition_point(|cell| cell.column < start);
            if groups.partition_point(|cell| cell.column < end) != from + 1 {
                return false;
            }
            (groups[from].column, groups[from].column_span) = (start, end - start);
        }
    } else {
        let last = lower.cells[lower.cells.len() - 1].end();
        let ends: Vec<usize> = groups[1..].iter().map(|cell| cell.column).chain([last]).collect();
        for (cell, end) in groups.iter_mut().zip(ends) {
            cell.column_span = end.saturating_sub(cell.column).max(1);
        }
        // Names that are centred leave a gap after the first column. So does a title with a date beside it.
        let is_first_wide = groups[0].column <= lower.cells[0].column && groups[0].column_span > 1;
        if is_first_wide || groups[0].column > lower.cells[0].column + 1 {
            return false;
        }
    }
    upper.cells = groups;
    lower.follows_blank = false;
    true
}

fn under<'a>(cell: &Cell, below: &'a [Row]) -> impl Iterator<Item = &'a str> + use<'a> {
    let column = cell.column;
    below.iter().filter_map(move |row| row.text_at(column))
}

fn is_title(row: &Row, below: &[Row]) -> bool {
    let width = below.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let next = &below[0];
    if let [only] = &row.cells[..] {
        // Unless it heads the second of two columns, beside an empty corner.
        return !(width == 2
            && !next.starts_group()
            && next.cells.get(1).is_some_and(|c| c.column == only.column));
    }
    if row.cells.len() >= width || subdivides(row, next) {
        return false;
    }
    // A narrow row is a note if a proper header follows; otherwise it is a header with gaps.
    let wide = below.windows(2).find(|pair| pair[0].cells.len() * 3 > width * 2);
    let header =
        wide.filter(|pair| is_labels(&pair[0]) && pair[1].cells.len() > row.cells.len()).map(|pair| &pair[0]);
    header.is_some_and(|header| header.starts_group() || row.cells.len() * 2 <= width || !is_labels(row))
        || row.cells[0].text.ends_with(':')
}

fn is_header(row: &Row, below: &[Row], trust: Trust) -> bool {
    let has_box = |cell: &Cell| ["☐", "☑", "☒", "[x]", "[ ]"].iter().any(|it| cell.text.contains(it));
    if names_fields(row, below) || row.cells.iter().any(has_box) {
        return false;
    }
    // Titles over the halves of a form, whose labels are in bold.
    let has_inner_label = |other: &&Row| {
        other.cells.len() > row.cells.len()
            && other.cells[1..]
                .windows(2)
                .any(|pair| pair[0].is_header && is_label(&pair[0]) && !pair[1].is_header)
    };
    if below.iter().take(4).filter(has_inner_label).count() > 2 {
        return false;
    }
    if row.is_marked() && !(below.len() > 1 && below.iter().all(Row::is_marked)) {
        return true;
    }
    // A form: the labels run down the first column.
    let is_field =
        |row: &Row| row.cells[0].is_header && !row.is_marked() || row.cells[0].text.ends_with([':', '：']);
    if row.cells.len().is_multiple_of(2) && is_field(row) && is_field(&below[0])
        || row.cells.iter().any(|cell| is_tick(&cell.text))
    {
        return false;
    }
    let heads_values = |least: usize| {
        let has_values = |cell| under(cell, below).count() >= least && under(cell, below).all(is_value);
        row.cells.iter().any(|cell| !is_value(&cell.text) && has_values(cell))
    };
    // As in `Region, 2023, 2024`.
    let heads_period = |cell: &Cell| is_period(&cell.text) && !under(cell, below).all(is_period);
    if !row.cells.iter().all(|cell| is_label(cell) || heads_period(cell)) {
        return heads_values(2);
    }
    let is_pairs = could_be_pairs(row, below);
    // As `2 kg` is.
    let has_quantity = row.cells.iter().any(|cell| is_quantity(&cell.text));
    match trust {
        _ if is_pairs && has_quantity => false,
        _ if heads_values(2) || names_columns(&row.cells) || row.cells.iter().any(heads_period) => true,
        Trust::Custom => true,
        Trust::Shape => !is_pairs,
        Trust::Evidence => heads_values(1),
    }
}

/// Whether every other column could hold the labels of the one beside it.
fn could_be_pairs(row: &Row, below: &[Row]) -> bool {
    let could_be_labels = |cell: &Cell| {
        let mut seen = HashSet::new();
        under(cell, below).all(|text| !is_value(text) && text.len() <= MAX_FIELD_BYTES && seen.insert(text))
    };
    matches!(row.cells.len(), 2 | 4)
        && below.iter().all(|other| other.cells[0].column >= row.cells[0].column)
        && row.cells.iter().step_by(2).all(could_be_labels)
}

/// Whether the table is a form by its words. That counts for more than a header's formatting, which slides and
/// Markdown give to every first row.
fn names_fields(row: &Row, below: &[Row]) -> bool {
    if !matches!(row.cells.len(), 2 | 4 | 6) || names::is_kind_of_field(&row.cells[0].text) {
        return false;
    }
    let below = &below[..1 + below[1..].iter().take_while(|row| !row.follows_blank).count()];
    let labels = row.cells.iter().step_by(2);
    let lower: Vec<&str> = labels.clone().flat_map(|cell| under(cell, below)).collect();
    let mut values = row.cells.iter().skip(1).step_by(2);
    labels.clone().any(|cell| names::is_field(&cell.text))
        && lower.iter().filter(|text| names::is_field(text)).count() * 2 >= lower.len().max(1)
        && lower.iter().collect::<HashSet<_>>().len() == lower.len()
        && !values.any(|cell| names::is_bare_field(&cell.text) || row.is_marked() && is_period(&cell.text))
}

/// Whether a row reads as the names of columns, also where the values of a form would stand.
pub(super) fn names_columns(cells: &[Cell]) -> bool {
    let is_name = |cell: &&Cell| names::is_field(&cell.text);
    let has_name_for_value = cells.iter().skip(1).step_by(2).any(|cell| is_name(&cell));
    cells.iter().filter(is_name).count() * 2 >= cells.len() && has_name_for_value
        || cells.len() > 1 && names::is_kind_of_field(&cells[0].text) && is_name(&&cells[1])
}

fn is_quantity(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(number, _)| is_value(number) && !is_period(number))
}

fn is_tick(text: &str) -> bool {
    text.starts_with(TICKS) || text.starts_with("[x]") || text.starts_with("[ ]")
}

fn is_labels(row: &Row) -> bool {
    row.cells.iter().all(is_label)
}

fn is_label(cell: &Cell) -> bool {
    !is_value(&cell.text) && cell.text.chars().count() <= MAX_HEADING_CHARS
}

/// Whether text is a year or a date.
pub(crate) fn is_period(text: &str) -> bool {
    text.get(..4).and_then(|year| year.parse().ok()).is_some_and(|year| (1900..2100).contains(&year))
        && matches!(text.as_bytes().get(4), None | Some(b'-' | b'/'))
}

/// Whether text is a number, an amount, a date, a tick or an address, which no header is.
pub(crate) fn is_value(text: &str) -> bool {
    let text = &*without_addresses(text);
    let is_number = text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic);
    is_number
        || is_tick(text)
        || (!text.contains(' ') && (text.contains("://") || text.contains('@') && text.contains('.')))
}

/// Whether `lower` splits a merged header of `upper` into columns.
fn subdivides(upper: &Row, lower: &Row) -> bool {
    let is_split = |group: &Cell| {
        let first = lower.cells.partition_point(|cell| cell.column < group.column);
        lower.cells.get(first + 1).is_some_and(|second| second.column < group.end())
    };
    !lower.starts_group()
        && upper.cells.iter().any(is_split)
        && lower.cells.iter().all(|cell| is_label(cell) || cell.text.len() == 4 && is_period(&cell.text))
}

/// The header rows of a table; none for a table of bare data.
#[derive(Default)]
pub(super) struct Header {
    rows: Vec<Row>,
    /// The row and position of each header cell that has been written.
    used: BTreeSet<(usize, usize)>,
    /// The columns that have held numbers or the like.
    value_columns: BTreeSet<usize>,
    /// The first column that has had a value.
    leftmost: Option<usize>,
    /// The first values, with their columns.
    values: HashSet<(usize, String)>,
}

impl Header {
    pub fn new(rows: Vec<Row>) -> Self {
        Self { rows, ..Self::default() }
    }

    pub fn has_labels(&self) -> bool {
        !self.rows.is_empty()
    }

    /// What stands above a cell, top to bottom.
    pub fn label(&mut self, cell: &Cell, row: &Row) -> String {
        self.leftmost = Some(self.leftmost.map_or(cell.column, |column| column.min(cell.column)));
        if !self.value_columns.contains(&cell.column) && is_value(&cell.text) {
            self.value_columns.insert(cell.column);
        }
        if self.values.len() < REMEMBERED_VALUES && cell.text.len() <= MAX_FIELD_BYTES {
            self.values.insert((cell.column, cell.text.clone()));
        }
        if row.is_divider() {
            return String::new();
        }
        let mut parts = Vec::new();
        for (depth, header) in self.rows.iter().enumerate() {
            let first = header.cells.partition_point(|above| above.end() <= cell.column);
            let covered = header.cells[first..].iter().take_while(|above| above.column < cell.end());
            let names: Vec<&str> = covered.map(|above| above.text.trim_end_matches([':', '：'])).collect();
            self.used.extend((first..first + names.len()).map(|position| (depth, position)));
            parts.push(names.join(", "));
        }
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        let label = parts.join(" ");
        // A header's address is written once, after the table.
        if label.contains('<') { without_addresses(&label).into_owned() } else { label }
    }

    /// Whether a row is the header again, as at the top of each printed page.
    pub fn is_repeated_by(&self, row: &Row) -> bool {
        let texts = row.cells.iter().map(|cell| &cell.text);
        self.rows.iter().any(|header| header.cells.iter().map(|cell| &cell.text).eq(texts.clone()))
    }

    /// Whether the header may not hold for the next row, because another table seems to start there.
    pub fn ends_before(&self, rows: &VecDeque<Row>) -> bool {
        let shares_empty_corner = |row: &Row| {
            self.rows.first().is_some_and(|header| header.cells[0].column == row.cells[0].column)
                && self.leftmost.is_some_and(|leftmost| leftmost < row.cells[0].column)
        };
        let Some(next) = rows.front() else { return false };
        let is_set_apart = next.starts_group() || shares_empty_corner(next);
        if !is_set_apart && !next.is_marked() {
            return false;
        }
        let mut rest = rows.iter().skip_while(|row| is_set_apart && row.cells.len() == 1);
        let Some(first) = rest.next() else { return false };
        let Some(second) = rest.find(|row| !subdivides(first, row)) else { return false };
        let heads_period = |cell: &Cell| {
            is_period(&cell.text)
                && second.text_at(cell.column).is_some_and(|it| is_value(it) && !is_period(it))
        };
        // As in `Region, 2023, 2024` under a header of other years. A single year may be an amount.
        let is_periods = first.cells.len() > 2
            && first.cells[1..].iter().all(heads_period)
            && self.rows.iter().flat_map(|row| &row.cells).any(|cell| is_period(&cell.text));
        if !(is_labels(first) || is_periods) || self.is_repeated_by(first) {
            return false;
        }
        let stands_out = first.is_marked() && !second.is_marked();
        let displaces_values = first.cells.iter().any(|cell| self.value_columns.contains(&cell.column));
        let heads_values = displaces_values && !is_labels(second);
        let has_names =
            self.leftmost.is_some() && names_columns(&first.cells) && !names_columns(&second.cells);
        if !is_set_apart {
            return first.cells.len() > 1 && stands_out && (has_names || heads_values);
        }
        let is_block = next.follows_blank && !second.follows_blank && self.leftmost.is_some();
        !self.has_labels()
            || heads_values
            || stands_out
            || is_block && (has_names || !self.goes_on_in(first, rows))
    }

    /// Whether anything shows that the rows after a blank one are more of this table.
    fn goes_on_in(&self, first: &Row, rows: &VecDeque<Row>) -> bool {
        let is_known = |cell: &Cell| {
            self.value_columns.contains(&cell.column) && is_value(&cell.text)
                || self.values.contains(&(cell.column, cell.text.clone()))
        };
        let block = rows.iter().enumerate().take_while(|(index, row)| *index == 0 || !row.follows_blank);
        self.rows.iter().all(Row::is_marked) && !first.is_marked()
            || block.flat_map(|(_, row)| &row.cells).any(is_known)
    }

    pub fn unused(&self) -> Vec<&str> {
        let cells = self.rows.iter().enumerate().flat_map(|(depth, row)| {
            row.cells.iter().enumerate().map(move |(position, cell)| ((depth, position), &*cell.text))
        });
        cells
            .filter(|(place, text)| !self.used.contains(place) || without_addresses(text).len() < text.len())
            .map(|(_, text)| text)
            .collect()
    }
}
