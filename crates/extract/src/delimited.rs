//! CSV and TSV, as spreadsheets export them and as people type them.
//!
//! The splitting is our own because strict parsers misread hand-made files: they take `a, "b, c"` for three
//! fields, and let one stray quote swallow the rest of the file.

use std::collections::BTreeMap;

use crate::table::{Cell, Sheet};
use crate::{Builder, MAX_COLUMNS, Refusal};

/// The last wins a tie: a comma is the likeliest to be part of the text.
const DELIMITERS: [char; 4] = ['|', ',', ';', '\t'];
const SAMPLE_ROWS: usize = 100;

pub(crate) fn read(text: &str, usual_delimiter: char, out: &mut Builder) -> Result<(), Refusal> {
    let text = without_fence(text).unwrap_or(text);
    let (delimiter, rest) = declared(text).unwrap_or_else(|| (sniff(text).unwrap_or(usual_delimiter), text));
    let mut sheet = Sheet::new();
    Rows::new(rest, delimiter).try_for_each(|row| sheet.row(row, out))?;
    sheet.finish(out)
}

/// The code fence that comes along when a table is copied from a chat.
fn without_fence(text: &str) -> Option<&str> {
    text.trim().strip_prefix("```")?.split_once('\n')?.1.strip_suffix("```")
}

/// Excel's `sep=;` line.
fn declared(text: &str) -> Option<(char, &str)> {
    let (first, rest) = text.split_once('\n')?;
    let (name, value) = first.trim_matches('"').split_once('=')?;
    let delimiter = value.chars().next().filter(|c| !c.is_alphanumeric() && !matches!(c, '"' | '\\'))?;
    let is_alone = value.chars().all(|c| c == delimiter || c == ' ');
    (name.eq_ignore_ascii_case("sep") && is_alone).then_some((delimiter, rest))
}

/// The delimiter that gives the most rows the same number of fields.
fn sniff(text: &str) -> Option<char> {
    let agreement = |delimiter| {
        let mut rows_by_width = BTreeMap::new();
        let rows = Rows::new(text, delimiter).filter(|row| !row.is_empty()).take(SAMPLE_ROWS);
        let mut total = 0;
        for row in rows {
            total += 1;
            if let Some(last) = row.last().filter(|cell| cell.column > 0) {
                *rows_by_width.entry(last.column).or_insert(0) += 1;
            }
        }
        let split: usize = rows_by_width.values().sum();
        let (width, agreeing) = rows_by_width.into_iter().max_by_key(|(_, rows)| *rows)?;
        (split * 3 > total && split >= total.min(2)).then_some((split + agreeing, width))
    };
    let scores = DELIMITERS.into_iter().filter_map(|delimiter| Some((agreement(delimiter)?, delimiter)));
    scores.max_by_key(|(score, _)| *score).map(|(_, delimiter)| delimiter)
}

struct Rows<'a> {
    rest: &'a str,
    delimiter: char,
    /// The last column of the row before.
    last_column: usize,
}

impl Iterator for Rows<'_> {
    type Item = Vec<Cell>;

    fn next(&mut self) -> Option<Vec<Cell>> {
        if self.rest.is_empty() {
            return None;
        }
        let mut cells = Vec::new();
        for column in 0.. {
            let text = self.quoted(column).unwrap_or_else(|| self.bare());
            let mut rest = self.rest.chars();
            let is_last = rest.next() != Some(self.delimiter);
            self.rest = rest.as_str();
            // An empty last field is kept to show the row's width; one cell too many shows it is too wide.
            if (!text.is_empty() || is_last && column > 0) && cells.len() <= MAX_COLUMNS {
                cells.push(Cell::new(column, text));
            }
            if is_last {
                self.last_column = if column > 0 { column } else { self.last_column };
                break;
            }
        }
        Some(cells)
    }
}

impl<'a> Rows<'a> {
    fn new(rest: &'a str, delimiter: char) -> Self {
        Self { rest, delimiter, last_column: 0 }
    }

    /// Takes a field in quotes, if they close where a field can end. `="007"` is Excel's way to keep zeros.
    fn quoted(&mut self, column: usize) -> Option<String> {
        let start = self.rest.trim_start_matches(' ');
        let mut rest = start.strip_prefix('=').unwrap_or(start).strip_prefix('"')?;
        let mut text = String::new();
        loop {
            let (part, after) = rest.split_once('"')?;
            text.push_str(part);
            let next = after.trim_start_matches(' ');
            if next.is_empty() || next.starts_with([self.delimiter, '\n']) {
                if self.joins_rows(column, &text, next) {
                    return None;
                }
                self.rest = next;
                return Some(text);
            }
            rest = match after.strip_prefix('"') {
                Some(after_pair) => after_pair,
                None => text.pop().filter(|c| *c == '\\').map(|_| after)?,
            };
            text.push('"');
        }
    }

    /// Whether a field in quotes is really the end of one row and the start of another, between a stray quote
    /// and an inch mark. Then each line is a whole row, and no delimiter is followed by a space as in prose.
    fn joins_rows(&self, column: usize, field: &str, after: &str) -> bool {
        if !field.contains('\n') || !field.contains(self.delimiter) {
            return false;
        }
        let delimiters = |text: &str| text.matches(self.delimiter).count();
        let mut counts: Vec<usize> = field.split('\n').map(delimiters).collect();
        let last = counts.len() - 1;
        counts[0] += column;
        counts[last] += delimiters(after.split('\n').next().unwrap_or_default());
        let is_prose = field.split(self.delimiter).skip(1).any(|part| part.starts_with(' '));
        let could_be_stray = self.delimiter == '\t' || !is_prose && field.ends_with(char::is_numeric);
        could_be_stray && counts.iter().all(|count| *count == self.last_column)
    }

    fn bare(&mut self) -> String {
        let (text, rest) =
            self.rest.split_at(self.rest.find([self.delimiter, '\n']).unwrap_or(self.rest.len()));
        self.rest = rest;
        text.to_owned()
    }
}
