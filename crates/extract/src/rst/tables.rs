//! The grid, simple and list tables of reStructuredText.

use std::mem::take;

use unicode_width::UnicodeWidthChar;

use super::inline::Definitions;
use crate::table::{Cell, Table};
use crate::{Builder, Refusal};

/// Reads the table that `lines` starts with, if it does, and returns its length.
pub(super) fn read(
    lines: &[&str],
    definitions: &Definitions,
    out: &mut Builder,
) -> Result<Option<usize>, Refusal> {
    let (rows, length) = if is_grid_border(lines[0]) {
        grid(lines)
    } else if is_simple_border(lines[0]) {
        simple(lines)
    } else {
        return Ok(None);
    };
    let inner = lines[..length].get(1..length - 1).unwrap_or_default();
    let has_header = inner.iter().any(|line| line.starts_with("+=") || is_simple_border(line));
    write(rows, has_header, definitions, out).map(|()| Some(length))
}

pub(super) fn read_list(
    lines: &[&str],
    has_header: bool,
    definitions: &Definitions,
    out: &mut Builder,
) -> Result<(), Refusal> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for line in lines.iter().filter(|line| !line.is_empty()) {
        if line.starts_with(['*', '-']) || rows.is_empty() {
            rows.push(Vec::new());
        }
        let Some(row) = rows.last_mut() else { continue };
        let line = line.strip_prefix(['*', '-']).unwrap_or(line);
        let starts_cell = super::indent(line) <= 2 && line.trim_start().starts_with(['-', '*']);
        match row.last_mut() {
            Some(cell) if !starts_cell => cell.push_str(line),
            _ => row.push(line.trim_start()[usize::from(starts_cell)..].to_owned()),
        }
    }
    write(rows, has_header, definitions, out)
}

fn write(
    rows: Vec<Vec<String>>,
    has_header: bool,
    definitions: &Definitions,
    out: &mut Builder,
) -> Result<(), Refusal> {
    let cells = |(index, row): (usize, Vec<String>)| {
        let is_header = has_header && index == 0;
        let cell = |(column, text): (usize, &String)| Cell {
            is_header,
            ..Cell::new(column, definitions.plain(text))
        };
        row.iter().enumerate().map(cell).collect()
    };
    Table::write(rows.into_iter().filter(|row| !row.is_empty()).enumerate().map(cells), out)
}

fn is_grid_border(line: &str) -> bool {
    line.len() > 2 && line.starts_with('+') && line.ends_with('+') && line.chars().all(|c| "+-=".contains(c))
}

fn is_simple_border(line: &str) -> bool {
    line.starts_with('=') && line.contains(" =") && line.chars().all(|c| c == '=' || c == ' ')
}

fn grid(lines: &[&str]) -> (Vec<Vec<String>>, usize) {
    let length = lines.iter().take_while(|line| line.starts_with(['+', '|'])).count();
    let starts: Vec<usize> = lines[0].match_indices('+').map(|(position, _)| position).collect();
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    for line in &lines[..length] {
        if is_grid_border(line) {
            rows.push(take(&mut row));
            continue;
        }
        let mut column = 0;
        for (position, c) in positions(line) {
            match starts.binary_search(&position) {
                Ok(index) if c == '|' || c == '+' => {
                    column = index;
                    append(&mut row, column, ' ');
                }
                _ => append(&mut row, column, c),
            }
        }
    }
    rows.push(row);
    (rows, length)
}

fn simple(lines: &[&str]) -> (Vec<Vec<String>>, usize) {
    let starts: Vec<usize> = lines[0].match_indices(" =").map(|(position, _)| position + 1).collect();
    let mut rows: Vec<Vec<String>> = Vec::new();
    for (index, line) in lines.iter().enumerate().skip(1) {
        if is_simple_border(line) && lines.get(index + 1).is_none_or(|next| next.is_empty()) {
            return (rows, index + 1);
        }
        if line.chars().all(|c| "=- ".contains(c)) {
            continue;
        }
        // An empty first column continues the row above.
        if super::indent(line) < starts[0] || rows.is_empty() {
            rows.push(Vec::new());
        }
        let Some(row) = rows.last_mut() else { continue };
        let (mut column, mut previous) = (0, ' ');
        for (position, c) in positions(line) {
            let under = starts.partition_point(|start| *start <= position);
            if under != column && previous == ' ' {
                column = under;
                append(row, column, ' ');
            }
            append(row, column, c);
            previous = c;
        }
    }
    (rows, lines.len())
}

/// Each character with the screen column it starts at; Chinese and Japanese ones take two.
fn positions(line: &str) -> impl Iterator<Item = (usize, char)> {
    line.chars().scan(0, |next, c| Some((std::mem::replace(next, *next + c.width().unwrap_or(1)), c)))
}

fn append(row: &mut Vec<String>, column: usize, c: char) {
    if row.len() <= column {
        row.resize(column + 1, String::new());
    }
    row[column].push(c);
}
