//! Turns a table into one paragraph a row, each value after its header: `Name: Ada; Team: Support`.
//!
//! A wrong label states something false, and a missing one does not. So in doubt a row has none.

mod header;
mod names;
mod sheet;

use std::collections::VecDeque;

use self::header::{Header, Opening, Trust};
pub(crate) use self::header::{is_period, is_value};
pub(crate) use self::sheet::Sheet;
use crate::clean::one_line;
use crate::{Builder, MAX_COLUMNS, Refusal};

/// How many rows are held back to tell titles, headers and data apart.
const LOOKAHEAD: usize = 24;

#[derive(Debug, Clone)]
pub(crate) struct Cell {
    pub text: String,
    /// From 0.
    pub column: usize,
    pub column_span: usize,
    pub row_span: usize,
    /// Whether the file marks the cell as a header, or sets it in bold.
    pub is_header: bool,
}

impl Cell {
    pub fn new(column: usize, text: impl Into<String>) -> Self {
        Self { text: text.into(), column, column_span: 1, row_span: 1, is_header: false }
    }

    fn end(&self) -> usize {
        self.column.saturating_add(self.column_span)
    }
}

/// The cells of a row that hold text, from left to right. Never empty.
struct Row {
    cells: Vec<Cell>,
    follows_blank: bool,
}

impl Row {
    fn text_at(&self, column: usize) -> Option<&str> {
        let position = self.cells.binary_search_by_key(&column, |cell| cell.column).ok()?;
        Some(&self.cells[position].text)
    }

    fn starts_group(&self) -> bool {
        self.follows_blank || self.is_divider()
    }

    fn is_marked(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_header)
    }

    /// A row merged into one cell, which belongs to no column.
    fn is_divider(&self) -> bool {
        matches!(&self.cells[..], [only] if only.column_span > 1)
    }
}

/// Takes rows one at a time, so that a large sheet is never held whole.
#[derive(Default)]
pub(crate) struct Table {
    waiting: VecDeque<Row>,
    /// Merged cells that reach down into the next row.
    hanging: Vec<Cell>,
    follows_blank: bool,
    header: Option<Header>,
    trust: Trust,
}

impl Table {
    pub fn write(rows: impl IntoIterator<Item = Vec<Cell>>, out: &mut Builder) -> Result<(), Refusal> {
        let mut table = Self::default();
        for row in rows {
            table.row(row, out)?;
        }
        table.finish(out)
    }

    fn of_sheet() -> Self {
        Self { trust: Trust::Custom, ..Self::default() }
    }

    /// A table whose first row is data like the rest.
    pub fn without_header() -> Self {
        Self { header: Some(Header::default()), ..Self::default() }
    }

    pub fn row(&mut self, mut cells: Vec<Cell>, out: &mut Builder) -> Result<(), Refusal> {
        for cell in &mut cells {
            cell.text = one_line(&cell.text);
        }
        cells.retain(|cell| !cell.text.is_empty());
        if cells.iter().any(|cell| cell.column >= MAX_COLUMNS) {
            return Err(Refusal::TooWide);
        }
        let is_blank = cells.is_empty();
        cells.append(&mut self.hanging);
        cells.sort_by_key(|cell| cell.column);
        let reaching_down = cells.iter().filter(|cell| cell.row_span > 1);
        self.hanging =
            reaching_down.map(|cell| Cell { row_span: cell.row_span - 1, ..cell.clone() }).collect();
        if is_blank {
            self.follows_blank = true;
            // Nothing is written for this row, so the copies have to count some other way.
            return out.charge(self.hanging.iter().map(|cell| size_of::<Cell>() + cell.text.len()).sum());
        }
        let row = Row { cells, follows_blank: std::mem::take(&mut self.follows_blank) };
        self.waiting.push_back(row);
        if self.waiting.len() > LOOKAHEAD { self.write_next(out) } else { Ok(()) }
    }

    /// Passes over rows that the file leaves out.
    fn skip_rows(&mut self, count: usize) {
        self.follows_blank |= count > 0;
        self.hanging.retain_mut(|cell| {
            cell.row_span = cell.row_span.saturating_sub(count);
            cell.row_span > 0
        });
    }

    /// Writes the rows held back, as at the end of a page. The header stays for those that follow.
    pub fn flush(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        while !self.waiting.is_empty() {
            self.write_next(out)?;
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Builder) -> Result<(), Refusal> {
        self.flush(out)?;
        self.end_header(out)
    }

    fn write_next(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        if self.header.as_ref().is_some_and(|header| header.ends_before(&self.waiting)) {
            self.end_header(out)?;
            self.trust = Trust::Evidence;
        }
        if self.header.is_none() && !self.waiting.is_empty() {
            match header::opening(self.waiting.make_contiguous(), self.trust) {
                Opening::Title => {}
                Opening::Data => self.header = Some(Header::default()),
                Opening::Header { rows } => {
                    self.header = Some(Header::new(self.waiting.drain(..rows).collect()));
                    return Ok(());
                }
            }
        }
        let Some(row) = self.waiting.pop_front() else { return Ok(()) };
        if self.header.as_ref().is_some_and(|header| header.is_repeated_by(&row)) {
            return Ok(());
        }
        let mut text = String::new();
        let mut separator = "";
        for (index, cell) in row.cells.iter().enumerate() {
            let label = self.header.as_mut().map_or_else(String::new, |header| header.label(cell, &row));
            text.push_str(separator);
            if !label.is_empty() {
                text.push_str(&label);
                text.push_str(": ");
            }
            text.push_str(&cell.text);
            separator = match label.is_empty() {
                true if cell.text.ends_with([':', '：']) => " ",
                true if cell.is_header && row.cells.get(index + 1).is_some_and(|next| !next.is_header) => {
                    let is_pair = index == 0 || index % 2 == 0 && row.cells[0].is_header;
                    if is_pair && !self.header.as_ref().is_some_and(Header::has_labels) { ": " } else { "; " }
                }
                _ => "; ",
            };
            out.afford(text.len())?;
        }
        out.paragraph(&text)
    }

    /// Writes the headers that no value stood under, which would otherwise be lost.
    fn end_header(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        self.header.take().map_or(Ok(()), |header| out.paragraph(&header.unused().join("; ")))
    }
}
