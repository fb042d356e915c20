//! Tables whose cells are drawn with lines.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::Rect;

use super::BodyType;
use super::aligned_tables::{is_figure, phrases};
use super::geometry::{Grid, Span, Word, merge_spans};
use super::hyphens::Vocabulary;
use super::lines::{Line, is_bold, lines};
use super::paragraphs::is_list_marker;
use crate::table::{Cell, is_value};

/// Lines this close, in points, are the same line or meet.
const NEAR: f64 = 3.0;
/// A page with more lines in one direction is a drawing.
const MAX_RULES: usize = 1000;
/// A box with more words is a frame around text.
const MAX_CELL_WORDS: usize = 300;

/// A line across or down the page: where it lies, and from where to where it runs.
#[derive(Clone, Copy)]
struct Rule {
    at: f64,
    span: Span,
}

/// Lines that touch each other, and the borders of the rows and columns they make.
struct Lattice {
    across: Vec<Rule>,
    down: Vec<Rule>,
    xs: Vec<f64>,
    ys: Vec<f64>,
}

/// Takes the words that stand in tables out of `words`.
pub(super) fn take(
    words: &mut Vec<Word>,
    rules: &[Rect],
    body: BodyType,
    vocabulary: &Vocabulary,
) -> Vec<Grid> {
    let (across, down): (Vec<Rect>, Vec<Rect>) = rules.iter().partition(|rule| rule.width() > rule.height());
    let mut across = join(across.iter().map(|r| Rule { at: r.center().y, span: (r.x0, r.x1) }).collect());
    let mut down = join(down.iter().map(|r| Rule { at: r.center().x, span: (r.y0, r.y1) }).collect());
    let mut grids = Vec::new();
    while !across.is_empty() && across.len().max(down.len()) <= MAX_RULES {
        let lattice = Lattice::take_connected(&mut across, &mut down);
        if let Some(grid) = lattice.grid(words, body, vocabulary) {
            words.retain(|word| !grid.area.contains(word.area().center()));
            grids.push(grid);
        }
    }
    grids
}

/// Joins the pieces that a line is drawn in.
fn join(mut pieces: Vec<Rule>) -> Vec<Rule> {
    pieces.sort_by(|a, b| a.at.total_cmp(&b.at));
    let in_line = pieces.chunk_by(|a, b| b.at - a.at < NEAR / 2.0);
    let joined = in_line.flat_map(|pieces| {
        let spans = merge_spans(pieces.iter().map(|piece| piece.span).collect(), NEAR);
        spans.into_iter().map(|span| Rule { at: pieces[0].at, span })
    });
    joined.collect()
}

impl Rule {
    fn reaches(&self, position: f64) -> bool {
        (self.span.0 - NEAR..=self.span.1 + NEAR).contains(&position)
    }

    fn meets(&self, other: &Self) -> bool {
        self.reaches(other.at) && other.reaches(self.at)
    }
}

/// Where `rules` lie, and where `crossing` ends: a table need not have an outer frame.
fn borders(rules: &[Rule], crossing: &[Rule]) -> Vec<f64> {
    let starts = crossing.iter().map(|rule| rule.span.0).reduce(f64::min);
    let ends = crossing.iter().map(|rule| rule.span.1).reduce(f64::max);
    let mut borders: Vec<f64> = rules.iter().map(|rule| rule.at).chain(starts).chain(ends).collect();
    borders.sort_by(f64::total_cmp);
    borders.dedup_by(|next, last| *next - *last <= NEAR);
    borders
}

impl Lattice {
    fn take_connected(all_across: &mut Vec<Rule>, all_down: &mut Vec<Rule>) -> Self {
        let (mut across, mut down) = (Vec::from_iter(all_across.pop()), Vec::new());
        let mut followed = 0;
        while followed < across.len() {
            let known = down.len();
            down.extend(
                all_down.extract_if(.., |rule| across[followed..].iter().any(|other| rule.meets(other))),
            );
            followed = across.len();
            across.extend(
                all_across.extract_if(.., |rule| down[known..].iter().any(|other| rule.meets(other))),
            );
        }
        // Where lines start to divide a header's cell, a row starts, though no line may be drawn above it.
        let mut starts: Vec<Rule> = down.iter().map(|rule| Rule { at: rule.span.0, ..*rule }).collect();
        starts.sort_by(|a, b| a.at.total_cmp(&b.at));
        let shared =
            starts.chunk_by(|a, b| b.at - a.at < NEAR).filter(|level| level.len() > 1).map(|level| level[0]);
        let is_new = |start: &Rule| across.iter().all(|rule| (rule.at - start.at).abs() > 2.0 * NEAR);
        let levels: Vec<Rule> = across.iter().copied().chain(shared.filter(is_new)).collect();
        Self { xs: borders(&down, &across), ys: borders(&levels, &down), across, down }
    }

    fn grid(&self, words: &[Word], body: BodyType, vocabulary: &Vocabulary) -> Option<Grid> {
        let (columns, height) = (self.xs.len().checked_sub(1)?, self.ys.len().checked_sub(1)?);
        if columns < 2 || height == 0 {
            return None;
        }
        let area = Rect::new(self.xs[0], self.ys[0], self.xs[columns], self.ys[height]);
        let mut contents: BTreeMap<(usize, usize), Vec<Word>> = BTreeMap::new();
        for word in words.iter().filter(|word| area.contains(word.area().center())) {
            contents.entry(self.cell_of(word)).or_default().push(word.clone());
        }
        // The grid of a chart is nearly empty, and so are the boxes of a form.
        let printed = contents.values().filter(|words| words.iter().any(|word| !word.is_whole)).count();
        let is_sparse = printed < 2 || contents.len() * 10 < columns * height;
        if is_sparse || contents.values().any(|words| words.len() > MAX_CELL_WORDS) {
            return None;
        }
        let mut rows: Vec<Vec<(Cell, Vec<Line>)>> = (0..height).map(|_| Vec::new()).collect();
        for ((row, column), words) in contents {
            let cell = Cell {
                column_span: self.width(row, column),
                row_span: 1 + (row + 1..height).take_while(|next| self.goes_on_down(*next, column)).count(),
                is_header: is_bold(&words, body),
                ..Cell::new(column, "")
            };
            let lines = lines(words);
            // These lines frame a table, or only some of its columns. Its alignment tells more.
            if holds_table(&lines) {
                return None;
            }
            rows[row].push((cell, lines));
        }
        if lacks_columns(&rows) || lacks_names(&rows, words, area) {
            return None;
        }
        // A row in which no cell starts is only the lower part of those above.
        let mut reach = 0;
        let is_row = |(index, row): (usize, &Vec<(Cell, _)>)| {
            reach = row.iter().map(|(cell, _)| index + cell.row_span).fold(reach, usize::max);
            !row.is_empty() || index >= reach
        };
        let kept: Vec<bool> = rows.iter().enumerate().map(is_row).collect();
        for (index, row) in rows.iter_mut().enumerate() {
            for (cell, _) in row {
                cell.row_span = kept[index..index + cell.row_span].iter().filter(|is_kept| **is_kept).count();
            }
        }
        let rows: Vec<_> =
            rows.into_iter().zip(kept).filter_map(|(row, is_kept)| is_kept.then_some(row)).collect();
        let rows = rows.iter().flat_map(|row| fill(row, rows.len(), vocabulary)).collect();
        Some(Grid { area, columns, rows, may_have_header: true })
    }

    /// The first row and column of the cell, perhaps a merged one, that a word is in.
    fn cell_of(&self, word: &Word) -> (usize, usize) {
        let centre = word.area().center();
        let mut row = self.ys.partition_point(|y| *y <= centre.y) - 1;
        let mut column = self.xs.partition_point(|x| *x <= centre.x) - 1;
        while column > 0 && !self.has_left_border(row, column) {
            column -= 1;
        }
        while row > 0 && self.goes_on_down(row, column) {
            row -= 1;
        }
        (row, column)
    }

    fn width(&self, row: usize, column: usize) -> usize {
        1 + (column + 1..self.xs.len() - 1).take_while(|next| !self.has_left_border(row, *next)).count()
    }

    /// Whether the cell above reaches down into this row. One of another width does not, line or no line.
    fn goes_on_down(&self, row: usize, column: usize) -> bool {
        !self.has_top_border(row, column)
            && (column == 0 || self.has_left_border(row - 1, column))
            && self.width(row - 1, column) == self.width(row, column)
    }

    fn has_left_border(&self, row: usize, column: usize) -> bool {
        is_drawn(&self.down, self.xs[column], self.ys[row].midpoint(self.ys[row + 1]))
    }

    fn has_top_border(&self, row: usize, column: usize) -> bool {
        is_drawn(&self.across, self.ys[row], self.xs[column].midpoint(self.xs[column + 1]))
    }
}

fn is_drawn(rules: &[Rule], at: f64, position: f64) -> bool {
    rules.iter().any(|rule| (rule.at - at).abs() <= NEAR && (rule.span.0..=rule.span.1).contains(&position))
}

/// Whether cells hold several figures side by side, between which no line is drawn.
fn lacks_columns(rows: &[Vec<(Cell, Vec<Line>)>]) -> bool {
    let is_figure = |words: &&[Word]| is_figure(words) && words.iter().any(|word| is_value(&word.text));
    let lines = rows.iter().flatten().flat_map(|(_, lines)| lines);
    lines.filter(|line| phrases(line).filter(is_figure).count() > 1).count() >= 3
}

/// Whether the lines are drawn only around the figures, and the names of the rows stand to their left.
fn lacks_names(rows: &[Vec<(Cell, Vec<Line>)>], words: &[Word], area: Rect) -> bool {
    let first_cells = || rows.iter().filter_map(|row| row.first()).flat_map(|(_, lines)| lines);
    let figures: Vec<&Line> = first_cells().filter(|line| is_figure(&line.words)).collect();
    let is_named = |line: &&&Line| {
        words
            .iter()
            .any(|word| word.right < area.x0 && (word.baseline - line.baseline).abs() < 0.15 * line.size)
    };
    figures.len() * 2 >= first_cells().count().max(3)
        && figures.iter().filter(is_named).count() * 5 >= figures.len() * 4
}

fn holds_table(lines: &[Line]) -> bool {
    let is_row = |line: &&Line| {
        let spans = line.spans(2.0 * line.size);
        // A bullet or a currency sign is no cell.
        spans.len() > 1
            && (spans.len() > 2
                || line.words[0].text.contains(char::is_alphanumeric) && !is_list_marker(&line.words[0].text))
    };
    lines.iter().filter(is_row).count() >= 3
}

/// One row; or one for each line of text, where the table draws no lines between its rows.
fn fill(row: &[(Cell, Vec<Line>)], height: usize, vocabulary: &Vocabulary) -> Vec<Vec<Cell>> {
    let whole = |(cell, lines): &(Cell, Vec<Line>)| Cell { text: vocabulary.join_all(lines), ..cell.clone() };
    let baselines = inner_rows(row, height);
    if baselines.len() < 2 {
        return vec![row.iter().map(whole).collect()];
    }
    let mut rows = vec![Vec::new(); baselines.len()];
    for (index, content @ (cell, lines)) in row.iter().enumerate() {
        let row_of = |line: &Line| {
            baselines.partition_point(|y| *y < line.baseline + 0.3 * line.size).saturating_sub(1)
        };
        let is_level = |line: &Line| (baselines[row_of(line)] - line.baseline).abs() < 0.3 * line.size;
        // Text that is centred beside the rows, or is the one name of them all, holds for each.
        let is_shared = !lines.iter().any(is_level) && (lines.len() == 1 || runs_on(lines))
            || index == 0 && lines.len() < baselines.len() && (lines.len() == 1 || runs_on(lines));
        if is_shared {
            rows.iter_mut().for_each(|cells| cells.push(Cell { row_span: 1, ..whole(content) }));
            continue;
        }
        for part in lines.chunk_by(|a, b| row_of(a) == row_of(b)) {
            rows[row_of(&part[0])].push(Cell {
                text: vocabulary.join_all(part),
                row_span: 1,
                ..cell.clone()
            });
        }
    }
    rows
}

/// The baselines of the rows between two lines. Numbers do not wrap, so those under each other are in rows of
/// their own. So are the lines of cells that all have as many, if that is most of the table.
fn inner_rows(row: &[(Cell, Vec<Line>)], height: usize) -> Vec<f64> {
    let cells = || row.iter().filter(|(cell, _)| cell.row_span == 1).map(|(_, lines)| lines);
    let is_number = |line: &Line| {
        let text = line.text();
        (is_value(&text) || matches!(&*text, "-" | "–" | "—"))
            && (text.len() < 4 || !text.ends_with(['-', '–', '/', ',']))
    };
    let is_stack = |lines: &&Vec<Line>| {
        lines.len() > 1
            && lines.iter().filter(|line| is_number(line)).count() >= 2.max(lines.len() - lines.len() / 3)
    };
    let mut stacks: Vec<&Vec<Line>> = cells().filter(is_stack).collect();
    let depth = stacks.first().copied().or(cells().next()).map_or(0, Vec::len);
    let has_names = || cells().filter(|lines| lines.len() >= depth && !runs_on(lines)).count() > 1;
    if stacks.len() == 1 && !has_names() {
        stacks.clear();
    }
    let is_even =
        depth >= 3 && depth >= height && row.len() > 1 && row.iter().all(|(_, it)| it.len() == depth);
    if stacks.is_empty() && is_even && !cells().all(|lines| runs_on(lines)) {
        stacks.extend(cells().next());
    }
    if stacks.is_empty() {
        return Vec::new();
    }
    // A name with no number beside it is a row too, unless it is the wrapped rest of the name above.
    let names = cells().next().filter(|lines| lines.len() > 1).into_iter().flatten();
    let names = names.filter(|line| !line.words[0].text.starts_with(char::is_lowercase));
    let mut lines: Vec<&Line> = stacks.into_iter().flatten().collect();
    let is_among = |name: &&Line| {
        lines.iter().all(|line| !(0.3..0.8).contains(&((line.baseline - name.baseline).abs() / line.size)))
    };
    let names: Vec<&Line> = names.filter(is_among).collect();
    lines.extend(names);
    lines.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    lines.dedup_by(|next, last| next.baseline - last.baseline < 0.3 * last.size);
    lines.into_iter().map(|line| line.baseline).collect()
}

fn runs_on(lines: &[Line]) -> bool {
    lines.iter().skip(1).any(|line| line.words[0].text.starts_with(char::is_lowercase))
}
