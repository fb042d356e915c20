//! A spreadsheet or CSV file, on which tables can stand side by side.

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::Range;

use super::header::{is_value, names_columns};
use super::{Cell, Table};
use crate::{Builder, MAX_COLUMNS, Refusal};

/// How many cells are held back to find the empty columns between tables.
const LOOKAHEAD: usize = 10_000;
/// More empty columns than this only space out one table.
const MAX_TABLES: usize = 16;

/// Takes rows one at a time. A block is a run of rows without a blank one.
pub(crate) struct Sheet {
    leftmost: Table,
    held: Vec<Vec<Cell>>,
    held_cells: usize,
    held_bytes: usize,
    /// The other tables of this block, once they are known.
    beside: Option<Vec<Beside>>,
    /// The columns that earlier blocks have filled.
    filled: BTreeSet<usize>,
}

struct Beside {
    start: usize,
    table: Table,
    /// Its rows, if they wait for the end of the block. Those of a table that is level with the leftmost do
    /// not: it may be more columns of that, so their rows stay together.
    waiting: Option<Vec<Vec<Cell>>>,
}

impl Sheet {
    pub fn new() -> Self {
        Self {
            leftmost: Table::of_sheet(),
            held: Vec::new(),
            held_cells: 0,
            held_bytes: 0,
            beside: None,
            filled: BTreeSet::new(),
        }
    }

    pub fn row(&mut self, mut cells: Vec<Cell>, out: &mut Builder) -> Result<(), Refusal> {
        cells.retain(|cell| !cell.text.trim().is_empty());
        if cells.iter().any(|cell| cell.column >= MAX_COLUMNS) {
            return Err(Refusal::TooWide);
        }
        if cells.is_empty() {
            self.end_block(out)?;
            return self.leftmost.row(cells, out);
        }
        if self.beside.is_some() {
            return self.deal(cells, out);
        }
        self.held_cells += cells.len();
        self.held_bytes += cells.iter().map(|cell| cell.text.len()).sum::<usize>();
        out.afford(self.held_bytes)?;
        self.held.push(cells);
        if self.held_cells > LOOKAHEAD { self.release(out) } else { Ok(()) }
    }

    /// Passes over rows that the file leaves out.
    pub fn skip_rows(&mut self, count: usize, out: &mut Builder) -> Result<(), Refusal> {
        if count > 0 {
            self.end_block(out)?;
            self.leftmost.skip_rows(count);
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Builder) -> Result<(), Refusal> {
        self.end_block(out)?;
        self.leftmost.finish(out)
    }

    fn release(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        (self.held_cells, self.held_bytes) = (0, 0);
        let rows = take(&mut self.held);
        self.beside = Some(self.tables_beside(&rows));
        rows.into_iter().try_for_each(|row| self.deal(row, out))
    }

    fn deal(&mut self, cells: Vec<Cell>, out: &mut Builder) -> Result<(), Refusal> {
        let beside = self.beside.as_deref_mut().unwrap_or_default();
        if beside.is_empty() {
            return self.leftmost.row(cells, out);
        }
        let mut parts = vec![Vec::new(); beside.len() + 1];
        for cell in cells {
            parts[beside.partition_point(|table| table.start <= cell.column)].push(cell);
        }
        self.leftmost.row(parts.remove(0), out)?;
        for (Beside { table, waiting, .. }, cells) in beside.iter_mut().zip(parts) {
            match waiting {
                Some(waiting) => {
                    out.charge(cells.iter().map(|cell| cell.text.len()).sum::<usize>() + size_of::<Cell>())?;
                    waiting.push(cells);
                }
                None => table.row(cells, out)?,
            }
        }
        Ok(())
    }

    fn end_block(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        if !self.held.is_empty() {
            self.release(out)?;
        }
        let mut beside = self.beside.take().unwrap_or_default();
        while !beside.is_empty() && !self.leftmost.waiting.is_empty() {
            self.leftmost.write_next(out)?;
            beside.iter_mut().try_for_each(|other| other.table.write_next(out))?;
        }
        for Beside { mut table, waiting, .. } in beside {
            waiting.into_iter().flatten().try_for_each(|row| table.row(row, out))?;
            table.finish(out)?;
        }
        Ok(())
    }

    fn tables_beside(&mut self, rows: &[Vec<Cell>]) -> Vec<Beside> {
        let strips = strips(rows);
        let mut tables = Vec::new();
        if let Some(first) = strips.first().filter(|_| (2..=MAX_TABLES).contains(&strips.len())) {
            let mut left = Strip::new(rows, first);
            for pair in strips.windows(2) {
                let right = Strip::new(rows, &pair[1]);
                // A column may be empty only in this part of a long table.
                let was_filled = self.filled.range(pair[0].end..pair[1].start).next().is_some();
                match (&left, right) {
                    (Some(own), Some(right))
                        if right.is_apart_from(own) && (!was_filled || right.is_headed) =>
                    {
                        let is_level = right.rows == own.rows && right.rows.start == 0;
                        let (start, table) = (pair[1].start, Table::of_sheet());
                        tables.push(Beside { start, table, waiting: (!is_level).then(Vec::new) });
                        left = Some(right);
                    }
                    (None, right) => left = right,
                    _ => {}
                }
            }
        }
        self.filled.extend(rows.iter().filter(|row| row.len() > 1).flatten().map(|cell| cell.column));
        tables
    }
}

/// The runs of columns that have text. A cell that is alone in its row is a title, and may reach over several.
fn strips(rows: &[Vec<Cell>]) -> Vec<Range<usize>> {
    let cells = rows.iter().filter(|row| row.len() > 1).flatten();
    let mut strips: Vec<Range<usize>> = cells.map(|cell| cell.column..cell.end()).collect();
    strips.sort_unstable_by_key(|strip| strip.start);
    strips.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    strips
}

/// What stands in a run of columns, if that could be a table.
struct Strip<'a> {
    /// From its first to its last row of several cells.
    rows: Range<usize>,
    corner: &'a str,
    is_headed: bool,
    /// Whether its first column says what each row is about, as that of more figures for the same rows does not.
    names_rows: bool,
}

impl<'a> Strip<'a> {
    fn new(rows: &'a [Vec<Cell>], columns: &Range<usize>) -> Option<Self> {
        let within = |row: &'a Vec<Cell>| {
            let from = |column: usize| row.partition_point(|cell| cell.column < column);
            row.get(from(columns.start)..from(columns.end)).filter(|cells| cells.len() > 1)
        };
        let own: Vec<(usize, &[Cell])> =
            rows.iter().enumerate().filter_map(|(index, row)| Some((index, within(row)?))).collect();
        let [(first, head), .., (last, _)] = own[..] else { return None };
        let named = own[1..]
            .iter()
            .filter(|(_, cells)| cells[0].text.contains(char::is_alphabetic) && !is_value(&cells[0].text));
        Some(Self {
            rows: first..last + 1,
            corner: &head[0].text,
            is_headed: head.iter().all(|cell| cell.is_header) || names_columns(head),
            names_rows: named.count() * 2 > own.len() - 1,
        })
    }

    fn is_apart_from(&self, left: &Self) -> bool {
        let is_offset =
            self.rows.start.abs_diff(left.rows.start) > 1 || self.rows.end.abs_diff(left.rows.end) > 1;
        self.names_rows
            || self.corner == left.corner
            || is_offset && self.is_headed
            || self.rows.start > left.rows.start + 1
    }
}
