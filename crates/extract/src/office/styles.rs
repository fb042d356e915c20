//! What a Word paragraph is, by its own properties and the styles it inherits from.

use std::collections::HashMap;

use super::xml::Element;
use crate::inline::{Position, Style};
use crate::symbols::SymbolFont;

/// How many `basedOn` links are followed; they can form a circle.
const MAX_INHERITANCE: usize = 16;
/// Text that is moved up or down by this many half points is an exponent or an index.
const MIN_SHIFT: i32 = 5;

pub(super) struct Styles<'a>(HashMap<&'a str, &'a Element>);

#[derive(Default)]
pub(super) struct ParagraphStyle {
    /// 0 for the document's title.
    pub heading_level: Option<usize>,
    /// The list's id, and the level in it.
    pub list: Option<(usize, usize)>,
    pub is_bold: bool,
    pub is_table_of_contents: bool,
}

impl<'a> Styles<'a> {
    pub fn new(part: &'a Element) -> Self {
        Self(part.children.iter().filter_map(|style| Some((style.attribute("styleId")?, style))).collect())
    }

    pub fn of(&self, paragraph: &Element) -> ParagraphStyle {
        let id = paragraph.child("pPr").and_then(|properties| properties.property("pStyle"));
        let chain: Vec<&Element> = std::iter::once(paragraph).chain(self.lineage(id)).collect();
        let numbering = |name| {
            chain
                .iter()
                .find_map(|link| link.child("pPr")?.child("numPr")?.property(name)?.parse::<usize>().ok())
        };
        // Names are English in the file, in every language of Word. Ids are not, and only stand in for them.
        let name =
            chain.get(1).and_then(|style| style.property("name")).or(id).unwrap_or_default().to_lowercase();
        let level = chain.iter().find_map(|link| outline_level(link)).or_else(|| named_level(&name));
        ParagraphStyle {
            heading_level: level.filter(|level| *level <= 9),
            list: numbering("numId").map(|list| (list, numbering("ilvl").unwrap_or(0))),
            is_bold: self.is_bold(id),
            is_table_of_contents: name.starts_with("toc "),
        }
    }

    pub fn is_bold(&self, id: Option<&str>) -> bool {
        self.lineage(id).find_map(|style| style.child("rPr")?.flag("b")).unwrap_or(false)
    }

    /// How a run is set, by its own properties, its style and its paragraph's style. `None` if it is hidden.
    pub fn of_run(&self, run: &Element, paragraph_style: Option<&str>) -> Option<Style> {
        let own = run.child("rPr");
        let styles =
            self.lineage(own.and_then(|it| it.property("rStyle"))).chain(self.lineage(paragraph_style));
        let chain: Vec<&Element> = own.into_iter().chain(styles.filter_map(|it| it.child("rPr"))).collect();
        let is_on = |name| chain.iter().find_map(|format| format.flag(name)) == Some(true);
        let shift = own.and_then(|format| format.property("position")?.parse().ok()).unwrap_or(0i32);
        let position = match chain.iter().find_map(|format| format.property("vertAlign")) {
            Some("superscript") => Position::Raised,
            Some("subscript") => Position::Lowered,
            _ if shift >= MIN_SHIFT => Position::Raised,
            _ if shift <= -MIN_SHIFT => Position::Lowered,
            _ => Position::Normal,
        };
        let font = chain.iter().find_map(|format| {
            let fonts = format.child("rFonts")?;
            ["asciiTheme", "ascii", "hAnsi"].into_iter().find_map(|name| fonts.attribute(name))
        });
        let is_struck = is_on("strike") || is_on("dstrike");
        (!is_on("vanish")).then(|| Style { position, is_struck, font: font.and_then(SymbolFont::named) })
    }

    /// Whether a table's style sets its first row apart.
    pub fn marks_first_row(&self, table: &Element) -> bool {
        let Some(properties) = table.child("tblPr") else { return false };
        let is_wanted = properties.child("tblLook").is_some_and(|look| match look.attribute("firstRow") {
            Some(flag) => matches!(flag, "1" | "true" | "on"),
            None => look
                .attribute("val")
                .and_then(|bits| u16::from_str_radix(bits, 16).ok())
                .is_some_and(|bits| bits & 0x20 != 0),
        });
        let mut parts = self.lineage(properties.property("tblStyle")).flat_map(|style| &style.children);
        is_wanted && parts.any(|part| part.name == "tblStylePr" && part.attribute("type") == Some("firstRow"))
    }

    fn lineage(&self, id: Option<&str>) -> impl Iterator<Item = &'a Element> {
        let first = id.and_then(|id| self.0.get(id).copied());
        std::iter::successors(first, |style| self.0.get(style.property("basedOn")?).copied())
            .take(MAX_INHERITANCE)
    }
}

fn outline_level(paragraph_or_style: &Element) -> Option<usize> {
    let stated = paragraph_or_style.child("pPr").and_then(|pr| pr.property("outlineLvl")?.parse::<u8>().ok());
    let named = || named_level(&paragraph_or_style.property("name")?.to_lowercase());
    named().or(stated.map(|level| usize::from(level) + 1))
}

fn named_level(name: &str) -> Option<usize> {
    if name == "title" { Some(0) } else { name.strip_prefix("heading")?.trim().parse().ok() }
}
