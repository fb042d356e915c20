//! Excel: each sheet is a table under its name. Only the cells in the file are visited, however far apart.

use std::collections::HashMap;

use super::drawing;
use super::number_format::{Epoch, NumberFormat};
use super::package::Package;
use super::xml::{self, Element};
use crate::table::{Cell, Table};
use crate::{Builder, Refusal};

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let (mut package, main) = Package::open(bytes, "workbook")?;
    out.metadata = package.properties();
    let links = package.links(&main)?;
    let listing = package.tree(&main)?;
    let is_1904 =
        matches!(listing.child("workbookPr").and_then(|pr| pr.attribute("date1904")), Some("1" | "true"));
    let mut workbook = Workbook {
        strings: Vec::new(),
        styles: styles(&package.optional(&links, "styles")?),
        epoch: if is_1904 { Epoch::Year1904 } else { Epoch::Year1900 },
    };
    if let Some(part) = links.of_kind("sharedStrings").next() {
        xml::for_each(
            &package.text(part)?,
            |name| name == "si",
            |string| {
                workbook.strings.push(rich_text(&string));
                Ok(())
            },
        )?;
    }
    for sheet in listing.all("sheet") {
        let Some(part) = links.target(sheet.reference("id")) else { continue };
        out.heading(1, sheet.attribute("name").unwrap_or_default())?;
        workbook.sheet(&package.text(part)?, out)?;
        // Text boxes hold a sheet's instructions. Its charts only repeat its cells.
        let links = package.links(part)?;
        drawing::paragraphs(&package.optional(&links, "drawing")?)
            .iter()
            .try_for_each(|text| out.paragraph(text))?;
        out.drop_unused_heading();
    }
    Ok(())
}

struct Workbook {
    strings: Vec<String>,
    styles: Vec<Style>,
    epoch: Epoch,
}

struct Style {
    format: NumberFormat,
    is_bold: bool,
}

/// A column and a row, both from 0.
type Position = (usize, usize);

impl Workbook {
    fn sheet(&self, xml: &str, out: &mut Builder) -> Result<(), Refusal> {
        let merged = merged_ranges(xml)?;
        let mut table = Table::default();
        let mut next_row = 0;
        xml::for_each(
            xml,
            |name| name == "row",
            |row| {
                let index = row.number("r").map_or(next_row, |number| number.saturating_sub(1));
                table.skip_rows(index.saturating_sub(next_row));
                next_row = index.saturating_add(1);
                let mut cells = Vec::new();
                let (mut next_column, mut row_bytes) = (0, 0);
                for cell in row.children.iter().filter(|cell| cell.name == "c") {
                    let column =
                        cell.attribute("r").and_then(position).map_or(next_column, |(column, _)| column);
                    next_column = column.saturating_add(1);
                    let style = self.styles.get(cell.number("s").unwrap_or(0));
                    let (column_span, row_span) = merged.get(&(column, index)).copied().unwrap_or((1, 1));
                    let is_header = style.is_some_and(|style| style.is_bold);
                    let text = self.value(cell, style)?;
                    // One long shared string can stand in every cell of a row.
                    row_bytes += text.len();
                    out.afford(row_bytes)?;
                    cells.push(Cell { text, column, column_span, row_span, is_header });
                }
                table.row(cells, out)
            },
        )?;
        table.finish(out)
    }

    fn value(&self, cell: &Element, style: Option<&Style>) -> Result<String, Refusal> {
        let stored = cell.child("v").map_or("", |value| &value.text);
        Ok(match cell.attribute("t") {
            Some("inlineStr") => cell.child("is").map(rich_text).unwrap_or_default(),
            Some("str" | "e") => unescape(stored),
            // A script wrote the formula, and no spreadsheet has computed it yet.
            _ if stored.is_empty() => cell
                .child("f")
                .filter(|f| !f.text.is_empty())
                .map(|f| format!("={}", f.text))
                .unwrap_or_default(),
            Some("s") => {
                let string = stored.trim().parse().ok().and_then(|index: usize| self.strings.get(index));
                string.ok_or_else(|| Refusal::corrupt("the text of a cell is missing"))?.clone()
            }
            Some("b") => if stored == "0" { "FALSE" } else { "TRUE" }.to_owned(),
            Some("d") => stored.trim_end_matches("T00:00:00").replace('T', " "),
            _ => style.map_or(&NumberFormat::General, |style| &style.format).show(stored, self.epoch),
        })
    }
}

fn styles(sheet: &Element) -> Vec<Style> {
    let list = |name| sheet.child(name).map_or(&[][..], |list| &list.children);
    let custom: HashMap<usize, NumberFormat> = list("numFmts")
        .iter()
        .filter_map(|format| {
            Some((format.number("numFmtId")?, NumberFormat::of_code(format.attribute("formatCode")?)))
        })
        .collect();
    let fonts = list("fonts");
    let style = |style: &Element| {
        let id = style.number("numFmtId").unwrap_or(0);
        let font = style.number("fontId").and_then(|index| fonts.get(index));
        Style {
            format: custom.get(&id).cloned().unwrap_or_else(|| NumberFormat::built_in(id)),
            is_bold: font.and_then(|font| font.flag("b")).unwrap_or(false),
        }
    };
    list("cellXfs").iter().map(style).collect()
}

/// The width and height of each merged range, by its first cell. They are listed after the rows.
fn merged_ranges(xml: &str) -> Result<HashMap<Position, (usize, usize)>, Refusal> {
    let mut ranges = HashMap::new();
    if xml.contains("mergeCell") {
        xml::for_each(
            xml,
            |name| name == "mergeCell",
            |range| {
                let corners = range.attribute("ref").and_then(|range| range.split_once(':'));
                if let Some((first, last)) =
                    corners.and_then(|(first, last)| position(first).zip(position(last)))
                {
                    ranges.insert(
                        first,
                        (last.0.saturating_sub(first.0) + 1, last.1.saturating_sub(first.1) + 1),
                    );
                }
                Ok(())
            },
        )?;
    }
    Ok(ranges)
}

fn position(reference: &str) -> Option<Position> {
    let (letters, digits) = reference.split_at(reference.find(|c: char| !c.is_ascii_uppercase())?);
    let column = letters.bytes().try_fold(0usize, |column, letter| {
        column.checked_mul(26)?.checked_add(usize::from(letter - b'A') + 1)
    })?;
    Some((column.checked_sub(1)?, digits.parse::<usize>().ok()?.checked_sub(1)?))
}

/// The text of a string's runs, without the phonetic guide of Japanese ones.
fn rich_text(string: &Element) -> String {
    let runs = string.children.iter().filter(|child| child.name == "r");
    let parts = std::iter::once(string).chain(runs).filter_map(|run| run.child("t"));
    unescape(&parts.map(|part| part.text.as_str()).collect::<String>())
}

/// Excel writes characters that XML cannot hold as `_x000D_`.
fn unescape(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once("_x") {
        plain.push_str(before);
        let digits = after.get(..5).and_then(|escape| escape.strip_suffix('_'));
        match digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?)) {
            Some(c) => {
                plain.push(c);
                text = &after[5..];
            }
            None => {
                plain.push_str("_x");
                text = after;
            }
        }
    }
    plain + text
}
