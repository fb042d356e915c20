//! Word: the text as it reads with all tracked changes accepted.

use std::collections::{HashMap, HashSet};
use std::mem::replace;
use std::rc::Rc;

use super::fields::{self, Fields};
use super::numbering::Numbering;
use super::package::{Links, Package};
use super::styles::Styles;
use super::xml::{self, Element};
use super::{drawing, math};
use crate::inline::{Inline, Style, checkbox, unmarked};
use crate::symbols::{SymbolFont, UNKNOWN, is_font_code};
use crate::table::{Cell, Table};
use crate::{Builder, MAX_BOLD_HEADING_CHARS, Refusal, html};

/// Many authors make a heading by setting a short line in bold. It ranks below all real ones.
const BOLD_HEADING_LEVEL: usize = 10;

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let (mut package, main) = Package::open(bytes, "document")?;
    out.metadata = package.properties();
    let links = package.links(&main)?;
    let styles = package.optional(&links, "styles")?;
    let numbering = package.optional(&links, "numbering")?;
    let note_parts = [package.optional(&links, "footnotes")?, package.optional(&links, "endnotes")?];
    let notes = note_parts.iter().flat_map(|part| &part.children);
    let notes =
        notes.filter_map(|note| Some(((format!("{}Reference", note.name), note.number("id")?), note)));
    let mut note_links = HashMap::new();
    for kind in ["footnote", "endnote"] {
        if let Some(part) = links.of_kind(&format!("{kind}s")).next() {
            note_links.insert(kind, Rc::new(package.links(part)?));
        }
    }
    let body = package.text(&main)?;
    let mut reader = Reader {
        package,
        links: Rc::new(links),
        note_links,
        styles: Styles::new(&styles),
        numbering: Numbering::new(&numbering),
        notes: notes.collect(),
        notes_read: 0,
    };
    xml::for_each(&body, |name| matches!(name, "p" | "tbl" | "altChunk"), |block| reader.block(&block, out))?;
    reader.margins(out)
}

struct Reader<'a> {
    package: Package<'a>,
    /// Of the part that is being read.
    links: Rc<Links>,
    note_links: HashMap<&'static str, Rc<Links>>,
    styles: Styles<'a>,
    numbering: Numbering<'a>,
    /// Footnotes and endnotes not yet read, by the name and id of their reference.
    notes: HashMap<(String, usize), &'a Element>,
    notes_read: usize,
}

/// What a paragraph holds.
#[derive(Default)]
struct Runs<'a> {
    text: Inline,
    fields: Fields,
    /// The length of the text after the last box to tick.
    after_box: Option<usize>,
    paragraph_style: Option<&'a str>,
    has_regular_weight: bool,
    /// Text boxes and charts, which are read after it.
    floating: Vec<&'a Element>,
    notes: Vec<(usize, &'a Element)>,
}

impl<'a> Reader<'a> {
    fn block(&mut self, block: &Element, out: &mut Builder) -> Result<(), Refusal> {
        match block.name.as_str() {
            "p" => self.paragraph(block, out),
            "tbl" => self.table(block, out),
            "graphicData" => drawing::graphic(block, &mut self.package, &self.links, out),
            "altChunk" => match self.links.target(block.reference("id")) {
                Some(part) if part.contains(".htm") => html::read_fragment(&self.package.text(part)?, out),
                _ => Ok(()),
            },
            _ => block.children.iter().try_for_each(|child| self.block(child, out)),
        }
    }

    fn paragraph(&mut self, paragraph: &Element, out: &mut Builder) -> Result<(), Refusal> {
        let style = self.styles.of(paragraph);
        if style.is_table_of_contents {
            return Ok(());
        }
        let paragraph_style = paragraph.child("pPr").and_then(|properties| properties.property("pStyle"));
        let mut runs = Runs { paragraph_style, ..Runs::default() };
        self.runs(paragraph, style.is_bold, Style::default(), &mut runs);
        let is_deleted = paragraph.child("pPr").is_some_and(|properties| properties.first("del").is_some());
        let marker =
            style.list.filter(|_| !is_deleted).and_then(|(list, level)| self.numbering.next(list, level));
        let text = runs.text.take();
        let text = text.trim();
        if !text.is_empty() {
            let looks_like_heading = !runs.has_regular_weight
                && marker.as_deref() != Some("-")
                && unmarked(text).chars().count() <= MAX_BOLD_HEADING_CHARS
                && !unmarked(text).ends_with(['.', ',', ';', '!', '。']);
            let text = marker.map_or_else(|| text.to_owned(), |marker| format!("{marker} {text}"));
            match style.heading_level.or(looks_like_heading.then_some(BOLD_HEADING_LEVEL)) {
                Some(level) => out.heading(level, &text)?,
                None => out.paragraph(&text)?,
            }
        }
        for (number, note) in runs.notes {
            // A note has no notes of its own; allowing them would let the recursion run away.
            let unread = std::mem::take(&mut self.notes);
            let links = self.note_links.get(note.name.as_str()).cloned().unwrap_or_default();
            let text = self.flatten(note, links, out)?;
            self.notes = unread;
            out.paragraph(&format!("[{number}] {text}"))?;
        }
        runs.floating.into_iter().try_for_each(|block| self.block(block, out))
    }

    /// The text of a note or a margin, which has links of its own.
    fn flatten(&mut self, part: &Element, links: Rc<Links>, out: &Builder) -> Result<String, Refusal> {
        let outer = replace(&mut self.links, links);
        let text = out.flatten(|out| self.block(part, out));
        self.links = outer;
        text
    }

    fn runs<'b>(&mut self, parent: &'b Element, is_bold: bool, style: Style, runs: &mut Runs<'b>)
    where
        'a: 'b,
    {
        for element in &parent.children {
            let start = runs.text.bytes();
            match element.name.as_str() {
                "pPr" | "rPr" | "del" | "moveFrom" | "rt" => {}
                "t" => {
                    // A box brings its own space.
                    let is_spaced = runs.after_box == Some(start);
                    runs.text.push(if is_spaced { element.text.trim_start() } else { &element.text }, style);
                    runs.has_regular_weight |= !is_bold && !element.text.trim().is_empty();
                }
                "sym" => {
                    runs.text.push(&symbol(element).to_string(), Style { font: None, ..style });
                    runs.has_regular_weight |= !is_bold;
                }
                "tab" | "ptab" => runs.text.push("\t", style),
                "br" | "cr" => runs.text.push("\n", style),
                "noBreakHyphen" => runs.text.push("-", Style { font: None, ..style }),
                "oMath" | "oMathPara" => {
                    math::write(element, style, &mut runs.text);
                    runs.has_regular_weight = true;
                }
                "instrText" => runs.fields.instruct(&element.text),
                "fldChar" => {
                    runs.fields.mark(element, Style { font: None, ..style }, &mut runs.text);
                    runs.after_box = element.first("checkBox").map(|_| runs.text.bytes()).or(runs.after_box);
                }
                "fldSimple" => {
                    self.runs(element, is_bold, style, runs);
                    fields::finish(
                        element.attribute("instr").unwrap_or_default(),
                        start,
                        style,
                        &mut runs.text,
                    );
                }
                "hyperlink" => {
                    self.runs(element, is_bold, style, runs);
                    let address =
                        self.links.address(element.reference("id")).filter(|_| runs.text.bytes() > start);
                    match (address, element.attribute("anchor")) {
                        (Some(address), Some(anchor)) => runs.text.link(&format!("{address}#{anchor}")),
                        (address, _) => runs.text.link(address.unwrap_or_default()),
                    }
                }
                "sdt" if let Some(state) = element.child("sdtPr").and_then(|it| it.child("checkbox")) => {
                    runs.text.word(checkbox(state.flag("checked") == Some(true)), style);
                    runs.after_box = Some(runs.text.bytes());
                }
                "txbxContent" => runs.floating.push(element),
                "graphicData" if element.child("chart").or(element.child("relIds")).is_some() => {
                    runs.floating.push(element);
                }
                "footnoteReference" | "endnoteReference" => {
                    if let Some(note) =
                        element.number("id").and_then(|id| self.notes.remove(&(element.name.clone(), id)))
                    {
                        self.notes_read += 1;
                        runs.text.plain(&format!("[{}]", self.notes_read));
                        runs.notes.push((self.notes_read, note));
                    }
                }
                "r" => {
                    if let Some(style) = self.styles.of_run(element, runs.paragraph_style) {
                        self.runs(element, self.is_bold(element, is_bold), style, runs);
                    }
                }
                _ => self.runs(element, is_bold, style, runs),
            }
        }
    }

    fn is_bold(&self, run: &Element, is_paragraph_bold: bool) -> bool {
        let format = run.child("rPr");
        let by_style = || is_paragraph_bold || self.styles.is_bold(format.and_then(|f| f.property("rStyle")));
        format.and_then(|format| format.flag("b")).unwrap_or_else(by_style)
    }

    fn table(&mut self, table: &Element, out: &mut Builder) -> Result<(), Refusal> {
        let source_rows = table.all("tr");
        // A single row or column frames ordinary text.
        if source_rows.len() == 1 || source_rows.iter().all(|row| row.all("tc").len() == 1) {
            return table.children.iter().try_for_each(|row| self.block(row, out));
        }
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        // For each column, the row and position of the cell that a vertical merge would extend.
        let mut tops: HashMap<usize, (usize, usize)> = HashMap::new();
        let is_first_row_marked = self.styles.marks_first_row(table)
            || matches!(source_rows[..], [first, second, ..] if is_shaded(first) && !is_shaded(second));
        for row in source_rows {
            let row_format = row.child("trPr");
            let is_header_row = row_format.and_then(|format| format.flag("tblHeader")) == Some(true)
                || is_first_row_marked && rows.is_empty();
            let mut column = row_format.and_then(|f| f.child("gridBefore")?.number("val")).unwrap_or(0);
            let mut cells = Vec::new();
            for cell in row.all("tc") {
                let format = |name| cell.child("tcPr").and_then(|format| format.child(name));
                let column_span = format("gridSpan").and_then(|span| span.number("val")).unwrap_or(1).max(1);
                let continues =
                    format("vMerge").is_some_and(|merge| merge.attribute("val") != Some("restart"));
                let text = out.flatten(|out| self.block(cell, out))?;
                let top =
                    tops.get(&column).and_then(|(row, position)| rows.get_mut(*row)?.get_mut(*position));
                if let Some(top) = top.filter(|_| continues && text.is_empty()) {
                    top.row_span += 1;
                } else {
                    tops.insert(column, (rows.len(), cells.len()));
                    let is_header = is_header_row || self.is_all_bold(cell);
                    cells.push(Cell { text, column, column_span, row_span: 1, is_header });
                }
                column = column.saturating_add(column_span);
            }
            rows.push(cells);
        }
        Table::write(rows, out)
    }

    fn is_all_bold(&self, cell: &Element) -> bool {
        cell.all("p").into_iter().all(|paragraph| {
            let is_bold = self.styles.of(paragraph).is_bold;
            paragraph.all("r").into_iter().all(|run| run.child("t").is_none() || self.is_bold(run, is_bold))
        })
    }

    /// Page headers and footers, each once, at the end: they often hold the document's number or owner.
    fn margins(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        let mut seen = HashSet::new();
        let links = self.links.clone();
        for part in links.of_kind("header").chain(links.of_kind("footer")) {
            let (margin, links) = (self.package.tree(part)?, self.package.links(part)?);
            let text = self.flatten(&margin, links.into(), out)?;
            if text.contains(char::is_alphabetic) && seen.insert(text.clone()) {
                out.end_headings(1)?;
                out.paragraph(&text)?;
            }
        }
        Ok(())
    }
}

fn symbol(element: &Element) -> char {
    let code = element.attribute("char").and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
    match (code, element.attribute("font").and_then(SymbolFont::named)) {
        (Some(code), Some(font)) => font.character(code),
        (code, _) => code.filter(|code| !is_font_code(*code)).unwrap_or(UNKNOWN),
    }
}

fn is_shaded(row: &Element) -> bool {
    row.all("tc").into_iter().all(|cell| {
        let fill = cell.child("tcPr").and_then(|format| format.child("shd")?.attribute("fill"));
        fill.is_some_and(|fill| !matches!(fill, "auto" | "FFFFFF" | "ffffff"))
    })
}
