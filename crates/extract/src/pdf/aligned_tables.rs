//! Tables that only the alignment of their text shows.

use std::ops::Range;

use super::BodyType;
use super::geometry::{Grid, Span, Word, gaps, median, merge_spans};
use super::hyphens::Vocabulary;
use super::lines::{Line, is_bold, lines};
use super::paragraphs::is_list_marker;
use crate::table::{Cell, is_period, is_value};

/// The narrowest gap between cells, and the widest between rows, in ems.
const MIN_CELL_GAP: f64 = 0.9;
const MAX_ROW_GAP: f64 = 2.5;
/// A row this many times further down than usual has a blank one above it.
const BLANK_ROW: f64 = 1.8;
const MAX_NAME_WORDS: usize = 8;

/// The table that `lines` starts with, and how many lines it takes.
pub(super) fn find(lines: &[Line], body: BodyType, vocabulary: &Vocabulary) -> Option<(Grid, usize)> {
    let first = lines.first()?;
    let min_gap = MIN_CELL_GAP * first.size;
    let mut columns = first.spans(min_gap);
    let lead = &first.words[0];
    let is_item =
        (is_list_marker(&lead.text) || lead.text.parse::<u8>().is_ok()) && lead.right >= columns[0].1;
    if columns.len() < 2 || columns.len() == 2 && is_item {
        return None;
    }
    let (mut length, mut full_lines) = (1, 1);
    for (index, (above, line)) in lines.iter().zip(&lines[1..]).enumerate() {
        let spans = line.spans(min_gap);
        let joined = merge_spans([&columns[..], &spans].concat(), min_gap / 2.0);
        let stays_open = |gap: Span| gaps(&joined).any(|left| left.0 < gap.1 && left.1 > gap.0);
        if !gaps(&columns).all(stays_open) || line.area.y0 - above.area.y1 > MAX_ROW_GAP * first.size {
            break;
        }
        // A title over the figures, after a blank row, starts another table with columns of its own.
        let is_apart = index > 0 && line.baseline - above.baseline > BLANK_ROW * 1.2 * first.size;
        if is_apart && spans.len() == 1 && spans[0].0 > columns[0].1 && !is_figure(&line.words) {
            break;
        }
        full_lines += usize::from(spans.len() > 1);
        // A last line alone in the first column is the text after the table.
        if spans.len() > 1 || length == index + 1 && spans[0].0 > columns[0].1 {
            length = index + 2;
        }
        columns = joined;
    }
    if full_lines < 2 || full_lines * columns.len() < 6 {
        return None;
    }
    let area = first.area.union(lines[length - 1].area);
    // Headers reach over several columns of figures, and would make them one. So the figures say where those are.
    let (head, figures) = lines[..length].split_at(header_lines(&lines[..length], &columns, body));
    if !head.is_empty() {
        let rows = figures.iter().map(|line| line.spans(min_gap)).filter(|spans| spans.len() > 1);
        let own = merge_spans(rows.flatten().collect(), min_gap / 2.0);
        columns = if own.len() >= columns.len() { own } else { widened(own, &columns) };
    }
    let cells = |row: Vec<Vec<Word>>| {
        row.into_iter().enumerate().map(|(at, words)| cell(at, words, body, vocabulary)).collect()
    };
    let header = (!head.is_empty()).then(|| header(head, &columns, body, vocabulary));
    let rows: Vec<Vec<Cell>> =
        header.into_iter().chain(rows(figures, &columns, body).into_iter().map(cells)).collect();
    // Two plain columns are more often labels with their values than a header with its rows.
    let has_digits =
        |row: &Vec<Cell>| row.iter().any(|cell| cell.text.contains(|c: char| c.is_ascii_digit()));
    let is_bold = |row: &Vec<Cell>| row.iter().all(|cell| cell.is_header);
    let stands_out = is_bold(&rows[0]) && !rows.iter().all(is_bold);
    // Without figures under it, a long line is prose beside a picture or a note in the margin.
    let is_prose =
        head.is_empty() && rows[0].iter().any(|cell| cell.text.split(' ').count() > MAX_NAME_WORDS);
    let could_head = columns.len() > 2 || rows[1..].iter().all(|row| row.is_empty() || has_digits(row));
    let may_have_header = stands_out || could_head && !is_prose;
    Some((Grid { area, columns: columns.len(), rows, may_have_header }, length))
}

/// How many lines head a table of figures. None if it is not one.
fn header_lines(lines: &[Line], columns: &[Span], body: BodyType) -> usize {
    const MAX_LINES: usize = 6;
    let has_figure = |line: &Line| {
        let is_amount = |cell: &[Word]| is_figure(cell) && !cell.iter().all(|word| is_period(&word.text));
        phrases(line).skip(1).any(is_amount)
    };
    let Some(first) = lines.iter().take(MAX_LINES + 1).position(has_figure) else { return 0 };
    let rows = || lines[first..].iter().filter(|line| phrases(line).nth(1).is_some());
    if rows().filter(|line| has_figure(line)).count() * 3 < 2 * rows().count().max(2) {
        return 0;
    }
    let has_stub = |line: &Line| line.area.x0 < columns[0].1 && line.area.x0 < lines[first].words[0].right;
    // A second name in the first column starts a row, even one without figures.
    let mut stubs = 0;
    let is_header = |line: &&Line| {
        stubs += usize::from(has_stub(line));
        let goes_on = is_bold(&line.words, body)
            || line.words[0].text.starts_with(|c: char| c.is_lowercase() || c == '(');
        let is_field = has_stub(line) && is_bold(&line.words[..1], body) && !is_bold(&line.words, body);
        !is_field && (stubs < 2 || !has_stub(line) || goes_on)
    };
    let head = &lines[..lines[..first].iter().take_while(is_header).count()];
    head.iter().rposition(|line| !has_stub(line) || phrases(line).nth(1).is_some()).map_or(0, |last| last + 1)
}

/// The runs of words in a line that are too close to be in different cells.
pub(super) fn phrases(line: &Line) -> impl Iterator<Item = &[Word]> {
    line.words.chunk_by(|a, b| b.left - a.right < MIN_CELL_GAP * line.size)
}

pub(super) fn is_figure(words: &[Word]) -> bool {
    let is_sign = |word: &Word| word.text.chars().count() == 1 && !word.text.contains(char::is_alphabetic);
    !words.is_empty() && words.iter().all(|word| is_value(&word.text) || is_sign(word))
}

/// Adds the columns that only the header has.
fn widened(mut own: Vec<Span>, all: &[Span]) -> Vec<Span> {
    let empty: Vec<Span> = all.iter().filter(|it| overlapped(&own, **it).is_empty()).copied().collect();
    own.extend(empty);
    merge_spans(own, 0.0)
}

fn overlapped(columns: &[Span], (left, right): Span) -> Range<usize> {
    columns.partition_point(|column| column.1 <= left)..columns.partition_point(|column| column.0 < right)
}

/// The columns that a name stands over, or else the nearest.
fn under(name: &[Word], columns: &[Span]) -> Range<usize> {
    let (left, right) = (name[0].left, name[name.len() - 1].right);
    let covered = overlapped(columns, (left, right));
    let distance = |at: &usize| (columns[*at].0 - right).max(left - columns[*at].1);
    let beside = covered.start.saturating_sub(1)..(covered.end + 1).min(columns.len());
    // Figures are set to the right, so their name may stand nearer to the first column.
    let beside = beside.filter(|at| *at > 0 || left < columns[0].0 + 2.0 * name[0].size);
    let nearest = beside.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
    if covered.is_empty() { nearest..nearest + 1 } else { covered }
}

/// One row, in which each column has all that stands above it.
fn header(lines: &[Line], columns: &[Span], body: BodyType, vocabulary: &Vocabulary) -> Vec<Cell> {
    let mut above: Vec<Vec<Word>> = vec![Vec::new(); columns.len()];
    // Each as wide as its figures and the names that are its alone. Those stand lowest.
    let mut extents = columns.to_vec();
    for line in lines.iter().rev() {
        let has_name: Vec<bool> = above.iter().map(|words| !words.is_empty()).collect();
        for phrase in phrases(line) {
            // The names of narrow columns can be hardly more than a space apart.
            let names: Vec<&[Word]> = phrase.chunk_by(|a, b| b.left - a.right < 0.45 * a.size).collect();
            let are_apart =
                names.windows(2).all(|pair| under(pair[0], &extents).end <= under(pair[1], &extents).start);
            for name in if are_apart { names } else { vec![phrase] } {
                let (mut named, (left, right)) =
                    (under(name, &extents), (name[0].left, name[name.len() - 1].right));
                let between = overlapped(&extents, (left.midpoint(right), left.midpoint(right)));
                // A name that is centred between two columns, which have names of their own, is of both.
                let is_between = between.is_empty() && (2..columns.len()).contains(&between.start);
                if is_between && has_name[between.start - 1] && has_name[between.start] {
                    named = named.start.min(between.start - 1)..named.end.max(between.start + 1);
                } else if named.len() == 1 && !has_name[named.start] {
                    let extent = &mut extents[named.start];
                    *extent = (extent.0.min(left), extent.1.max(right));
                }
                above[named].iter_mut().for_each(|words| words.extend_from_slice(name));
            }
        }
    }
    // Only a header is shaped so.
    let is_certain = lines.len() > 1 || above[0].is_empty();
    let cells = above.into_iter().enumerate().map(|(column, words)| cell(column, words, body, vocabulary));
    cells.map(|cell| Cell { is_header: cell.is_header || is_certain, ..cell }).collect()
}

/// The words of each cell. A line close under a row, with cells missing, is the wrapped rest of that row.
fn rows(lines: &[Line], columns: &[Span], body: BodyType) -> Vec<Vec<Vec<Word>>> {
    let cells_of = |line: &Line| {
        let mut cells = vec![Vec::new(); columns.len()];
        for word in &line.words {
            cells[columns.partition_point(|column| column.0 <= word.left).saturating_sub(1)]
                .push(word.clone());
        }
        cells
    };
    let filled = |cells: &[Vec<Word>]| cells.iter().filter(|cell| !cell.is_empty()).count();
    let steps = lines.windows(2).map(|pair| pair[1].baseline - pair[0].baseline);
    let lower: Vec<(Vec<Vec<Word>>, f64)> = lines[1..].iter().map(cells_of).zip(steps).collect();
    // The fullest lines and those with a name and a figure start rows, so they show how far apart rows are.
    let most = lower.iter().map(|(cells, _)| filled(cells)).max().unwrap_or(0);
    let starts = lower
        .iter()
        .filter(|(cells, _)| {
            filled(cells) == most || !cells[0].is_empty() && cells.iter().skip(1).any(|it| is_figure(it))
        })
        .map(|(_, step)| -step);
    let row_step = -median(starts.collect()).unwrap_or(0.0);
    let mut rows = vec![cells_of(&lines[0])];
    for ((cells, step), line) in lower.into_iter().zip(&lines[1..]) {
        // A name with a figure beside it, or a label in bold with its value, is a row wherever it stands.
        let is_named = line.words[0].text.starts_with(char::is_uppercase) && filled(&cells) > 1;
        let is_row = is_named
            && (cells.iter().any(|cell| is_figure(cell))
                || is_bold(&line.words[..1], body) && !is_bold(&line.words, body));
        let is_rest = !is_row
            && step < 1.5 * line.size
            && filled(&cells) < columns.len()
            && (step < 0.85 * row_step || cells[0].is_empty() && filled(&cells) * 2 <= columns.len());
        let stacks_numbers = |row: &[Vec<Word>]| {
            row.iter().zip(&cells).any(|(a, b)| is_figure(&a[a.len().saturating_sub(1)..]) && is_figure(b))
        };
        let is_set_apart = step > BLANK_ROW * row_step && rows.len() > 1;
        match rows.last_mut().filter(|row| is_rest && !stacks_numbers(row)) {
            Some(row) => row.iter_mut().zip(cells).for_each(|(cell, rest)| cell.extend(rest)),
            None if is_set_apart => rows.extend([Vec::new(), cells]),
            None => rows.push(cells),
        }
    }
    rows
}

fn cell(column: usize, words: Vec<Word>, body: BodyType, vocabulary: &Vocabulary) -> Cell {
    Cell { is_header: is_bold(&words, body), ..Cell::new(column, vocabulary.join_all(&lines(words))) }
}
