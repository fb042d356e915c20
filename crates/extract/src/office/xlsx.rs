//! Excel: each sheet is a table under its name. Only the cells in the file are visited, however far apart.

use std::collections::HashMap;

use super::drawing;
use super::number_format::{Epoch, NumberFormat};
use super::package::{Links, Package};
use super::xml::{self, Element};
use crate::inline::{self, Inline};
use crate::symbols::SymbolFont;
use crate::table::{Cell, Sheet};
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
                workbook.strings.push(Text::new(&string));
                Ok(())
            },
        )?;
    }
    for sheet in listing.all("sheet") {
        let Some(part) = links.target(sheet.reference("id")) else { continue };
        out.heading(1, sheet.attribute("name").unwrap_or_default())?;
        let links = package.links(part)?;
        workbook.sheet(&package.text(part)?, &links, out)?;
        // Text boxes hold a sheet's instructions. Its charts only repeat its cells.
        let boxes = package.optional(&links, "drawing")?;
        let links = links.of_kind("drawing").next().map(|part| package.links(part)).transpose()?;
        drawing::paragraphs(&boxes, &links.unwrap_or_default())
            .iter()
            .try_for_each(|text| out.paragraph(text))?;
        out.drop_unused_heading();
    }
    Ok(())
}

struct Workbook {
    strings: Vec<Text>,
    styles: Vec<Style>,
    epoch: Epoch,
}

struct Style {
    format: NumberFormat,
    is_bold: bool,
    font: inline::Style,
}

/// A string, with its runs if it has any. A run without a font has its cell's.
struct Text {
    start: String,
    runs: Vec<(String, Option<inline::Style>)>,
}

/// A column and a row, both from 0.
type Position = (usize, usize);

impl Workbook {
    fn sheet(&self, xml: &str, links: &Links, out: &mut Builder) -> Result<(), Refusal> {
        let Ranges { merged, linked } = Ranges::read(xml, links)?;
        let mut table = Sheet::new();
        let mut next_row = 0;
        xml::for_each(
            xml,
            |name| name == "row",
            |row| {
                let index = row.number("r").map_or(next_row, |number| number.saturating_sub(1));
                table.skip_rows(index.saturating_sub(next_row), out)?;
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
                    let mut text = Inline::default();
                    self.write(cell, style, &mut text)?;
                    text.link(
                        linked
                            .get(&(column, index))
                            .copied()
                            .or_else(|| formula_link(cell))
                            .unwrap_or_default(),
                    );
                    let text = text.take();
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

    fn write(&self, cell: &Element, style: Option<&Style>, text: &mut Inline) -> Result<(), Refusal> {
        let font = style.map(|style| style.font).unwrap_or_default();
        let stored = cell.child("v").map_or("", |value| &value.text);
        let value = match cell.attribute("t") {
            Some("inlineStr") => {
                cell.child("is").into_iter().for_each(|string| Text::new(string).write(font, text));
                return Ok(());
            }
            Some("str" | "e") => unescape(stored),
            // A script wrote the formula, and no spreadsheet has computed it yet.
            _ if stored.is_empty() => cell
                .child("f")
                .filter(|f| !f.text.is_empty())
                .map(|f| format!("={}", f.text))
                .unwrap_or_default(),
            Some("s") => {
                let string = stored.trim().parse().ok().and_then(|index: usize| self.strings.get(index));
                string.ok_or_else(|| Refusal::corrupt("the text of a cell is missing"))?.write(font, text);
                return Ok(());
            }
            Some("b") => if stored == "0" { "FALSE" } else { "TRUE" }.to_owned(),
            Some("d") => stored.trim_end_matches("T00:00:00").replace('T', " "),
            _ => style.map_or(&NumberFormat::General, |style| &style.format).show(stored, self.epoch),
        };
        text.push(&value, font);
        Ok(())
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
            font: font.map(font_style).unwrap_or_default(),
        }
    };
    list("cellXfs").iter().map(style).collect()
}

fn font_style(font: &Element) -> inline::Style {
    let position = match font.property("vertAlign") {
        Some("superscript") => inline::Position::Raised,
        Some("subscript") => inline::Position::Lowered,
        _ => inline::Position::Normal,
    };
    let name = font.property("name").or(font.property("rFont"));
    inline::Style {
        position,
        is_struck: font.flag("strike") == Some(true),
        font: name.and_then(SymbolFont::named),
    }
}

/// What a sheet lists after its rows, by the first cell of each range.
#[derive(Default)]
struct Ranges<'a> {
    /// The width and height.
    merged: HashMap<Position, (usize, usize)>,
    linked: HashMap<Position, &'a str>,
}

impl<'a> Ranges<'a> {
    fn read(xml: &str, links: &'a Links) -> Result<Self, Refusal> {
        let mut ranges = Self::default();
        if !xml.contains("mergeCell") && !xml.contains("hyperlink") {
            return Ok(ranges);
        }
        let note = |range: Element| {
            let mut corners = range.attribute("ref").unwrap_or_default().split(':').map(position);
            match (corners.next().flatten(), corners.next().flatten()) {
                (Some(first), _) if range.name == "hyperlink" => {
                    ranges
                        .linked
                        .extend(links.address(range.reference("id")).map(|address| (first, address)));
                }
                (Some(first), Some(last)) => {
                    ranges.merged.insert(
                        first,
                        (last.0.saturating_sub(first.0) + 1, last.1.saturating_sub(first.1) + 1),
                    );
                }
                _ => {}
            }
            Ok(())
        };
        xml::for_each(xml, |name| matches!(name, "mergeCell" | "hyperlink"), note)?;
        Ok(ranges)
    }
}

/// Of `HYPERLINK("address", "text")`, once it has been computed.
fn formula_link(cell: &Element) -> Option<&str> {
    let (address, rest) = cell.child("f")?.text.strip_prefix("HYPERLINK(\"")?.split_once('"')?;
    (rest.trim_start().starts_with(',') && !cell.child("v")?.text.is_empty()).then_some(address)
}

fn position(reference: &str) -> Option<Position> {
    let (letters, digits) = reference.split_at(reference.find(|c: char| !c.is_ascii_uppercase())?);
    let column = letters.bytes().try_fold(0usize, |column, letter| {
        column.checked_mul(26)?.checked_add(usize::from(letter - b'A') + 1)
    })?;
    Some((column.checked_sub(1)?, digits.parse::<usize>().ok()?.checked_sub(1)?))
}

impl Text {
    /// Leaves out the phonetic guide of Japanese strings.
    fn new(string: &Element) -> Self {
        let text = |parent: &Element| parent.child("t").map(|part| unescape(&part.text)).unwrap_or_default();
        let runs = string.children.iter().filter(|child| child.name == "r");
        Self {
            start: text(string),
            runs: runs.map(|run| (text(run), run.child("rPr").map(font_style))).collect(),
        }
    }

    fn write(&self, cell_font: inline::Style, text: &mut Inline) {
        text.push(&self.start, cell_font);
        self.runs.iter().for_each(|(run, font)| text.push(run, font.unwrap_or(cell_font)));
    }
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
