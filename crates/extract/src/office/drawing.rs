//! DrawingML, which all Office files share: text in shapes, tables on slides, charts and SmartArt.

use std::collections::BTreeMap;

use super::math;
use super::number_format::{Epoch, NumberFormat};
use super::package::{Links, Package};
use super::xml::Element;
use crate::inline::{Inline, Position, Style};
use crate::symbols::{SymbolFont, is_font_code};
use crate::table::{Cell, Table};
use crate::{Builder, Refusal};

/// The paragraphs inside an element.
pub(super) fn paragraphs(element: &Element, links: &Links) -> Vec<String> {
    let address = |run: &Element| links.address(run.child("rPr")?.child("hlinkClick")?.reference("id"));
    let text_of = |paragraph: &Element| {
        let mut text = Inline::default();
        for linked in paragraph.children.chunk_by(|a, b| address(a) == address(b)) {
            linked.iter().for_each(|run| collect(run, Style::default(), &mut text));
            text.link(address(&linked[0]).unwrap_or_default());
        }
        text.take()
    };
    element.all("p").into_iter().map(text_of).collect()
}

fn collect(element: &Element, style: Style, text: &mut Inline) {
    match element.name.as_str() {
        "t" => text.push(&element.text, style),
        "br" => text.plain("\n"),
        "oMath" | "oMathPara" => math::write(element, style, text),
        _ => match element.child("rPr").zip(element.child("t")) {
            Some((format, content)) => run(format, &content.text, text),
            None => element.children.iter().for_each(|child| collect(child, style, text)),
        },
    }
}

fn run(format: &Element, content: &str, text: &mut Inline) {
    let font = |name| format.child(name).and_then(|font| SymbolFont::named(font.attribute("typeface")?));
    let position = match format.attribute("baseline").map(|shift| shift.trim_end_matches('%').parse::<f64>())
    {
        Some(Ok(shift)) if shift > 0.0 => Position::Raised,
        Some(Ok(shift)) if shift < 0.0 => Position::Lowered,
        _ => Position::Normal,
    };
    let is_struck = matches!(format.attribute("strike"), Some("sngStrike" | "dblStrike"));
    // The font for symbols holds only for their codes, and often stays on for the words typed after one.
    let symbols = font("sym");
    let read = |c| symbols.filter(|_| is_font_code(c)).map_or(c, |font| font.character(c));
    text.push(
        &content.chars().map(read).collect::<String>(),
        Style { position, is_struck, font: font("latin") },
    );
}

/// Reads a `graphicData` element.
pub(super) fn graphic(
    data: &Element,
    package: &mut Package,
    links: &Links,
    out: &mut Builder,
) -> Result<(), Refusal> {
    for content in &data.children {
        let part = links.target(content.reference("id").or(content.reference("dm")));
        match (content.name.as_str(), part) {
            ("tbl", _) => table(content, links, out)?,
            ("chart", Some(part)) => chart(&package.tree(part)?, out)?,
            ("relIds", Some(part)) => {
                paragraphs(&package.tree(part)?, &package.links(part)?)
                    .iter()
                    .try_for_each(|text| out.paragraph(text))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn table(table: &Element, links: &Links, out: &mut Builder) -> Result<(), Refusal> {
    let is_on = |style| matches!(table.child("tblPr").and_then(|pr| pr.attribute(style)), Some("1" | "true"));
    let (has_header_row, has_header_column) = (is_on("firstRow"), is_on("firstCol"));
    let rows = table.all("tr").into_iter().enumerate().map(|(index, row)| {
        let cells = row.all("tc").into_iter().enumerate().map(|(column, cell)| Cell {
            text: paragraphs(cell, links).join(" "),
            column,
            column_span: cell.number("gridSpan").unwrap_or(1),
            row_span: cell.number("rowSpan").unwrap_or(1),
            is_header: has_header_row && index == 0 || has_header_column && column == 0,
        });
        cells.collect()
    });
    Table::write(rows, out)
}

/// A chart's titles, then a paragraph for each series: `Sales: Q1: 10; Q2: 12`.
fn chart(chart: &Element, out: &mut Builder) -> Result<(), Refusal> {
    for title in chart.all("title") {
        out.paragraph(&paragraphs(title, &Links::default()).join(" "))?;
    }
    for series in chart.all("ser") {
        let categories = points(series.child("cat").or(series.child("xVal")));
        let values = points(series.child("val").or(series.child("yVal"))).into_iter();
        let values = values.map(|(index, value)| match categories.get(&index) {
            Some(category) => format!("{category}: {value}"),
            None => value,
        });
        let name = series.child("tx").and_then(|name| name.first("v")).map(|name| format!("{}: ", name.text));
        out.paragraph(&(name.unwrap_or_default() + &values.collect::<Vec<_>>().join("; ")))?;
    }
    Ok(())
}

fn points(cache: Option<&Element>) -> BTreeMap<usize, String> {
    let Some(cache) = cache else { return BTreeMap::new() };
    let format = cache.first("formatCode").map(|code| NumberFormat::of_code(&code.text));
    let points = cache.first("lvl").unwrap_or(cache).all("pt").into_iter().filter_map(|point| {
        let value = &point.child("v")?.text;
        let text =
            format.as_ref().map_or_else(|| value.clone(), |format| format.show(value, Epoch::Year1900));
        Some((point.number("idx")?, text))
    });
    points.collect()
}
