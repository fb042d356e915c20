//! HTML: the content of a page, without the site around it.

mod navigation;
mod parse;

use std::mem::take;

use scraper::{ElementRef, Node};

use self::navigation::Navigation;
use crate::clean::one_line;
use crate::table::{Cell, Table};
use crate::{Builder, MAX_COLUMNS, Refusal, decode, properties};

const BLOCKS: &str = "address article aside blockquote body caption center dd details dialog div dl dt \
    fieldset figcaption figure footer form header hgroup hr legend li main nav p section summary table td \
    th tr";
const NEVER_TEXT: &str = "head title script style template svg iframe object canvas audio video select \
    datalist noscript noframes noembed annotation annotation-xml rt rp";

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let page = parse::document(&decode::text_declared_as(bytes, parse::declared_encoding(bytes))?)?;
    let root = page.root_element();
    let named = |name| root.descendent_elements().find(|element| element.value().name() == name);
    let title = named("title").filter(|title| !title.ancestors().filter_map(ElementRef::wrap).any(is_svg));
    let title = title.map(|title| one_line(&title.text().collect::<String>())).unwrap_or_default();
    if named("h1").is_none() {
        out.heading(0, &title)?;
    }
    if !title.is_empty() {
        out.metadata.insert("title".into(), title.into());
    }
    read_properties(root, out);
    Reader::new(&Navigation::of(root), out).block(root)
}

/// The page's own address and date. Of several, the most telling is set last.
fn read_properties(root: ElementRef, out: &mut Builder) {
    let is_property = |element: &ElementRef| matches!(element.value().name(), "meta" | "link");
    let elements: Vec<_> = root.descendent_elements().filter(is_property).collect();
    let stated = |name: &str| {
        let is_named = |key| {
            move |element: &&ElementRef| element.attr(key).is_some_and(|it| it.eq_ignore_ascii_case(name))
        };
        let element =
            ["name", "property", "rel"].into_iter().find_map(|key| elements.iter().find(is_named(key)));
        element.and_then(|element| element.attr("content").or(element.attr("href"))).unwrap_or_default()
    };
    for name in ["og:url", "canonical"] {
        if stated(name).trim_start().starts_with("http") {
            properties::set(&mut out.metadata, "url", stated(name));
        }
    }
    for name in
        ["article:published_time", "date", "dcterms.modified", "last-modified", "article:modified_time"]
    {
        properties::set_date(&mut out.metadata, stated(name));
    }
}

/// Reads HTML that stands inside another document, where all of it is content.
pub(crate) fn read_fragment(html: &str, out: &mut Builder) -> Result<(), Refusal> {
    Reader::new(&Navigation::default(), out).block(parse::document(html)?.root_element())
}

struct Reader<'a> {
    navigation: &'a Navigation,
    out: &'a mut Builder,
    text: String,
    /// The bullet or number that the next paragraph starts with.
    marker: String,
    is_preformatted: bool,
}

impl<'a> Reader<'a> {
    fn new(navigation: &'a Navigation, out: &'a mut Builder) -> Self {
        Self { navigation, out, text: String::new(), marker: String::new(), is_preformatted: false }
    }

    fn element(&mut self, element: ElementRef) -> Result<(), Refusal> {
        let name = element.value().name();
        if is_listed(NEVER_TEXT, name) || self.navigation.includes(element) {
            return Ok(());
        }
        match name {
            "br" if self.text.ends_with('\n') && !self.is_preformatted => self.end_paragraph()?,
            "br" => self.text.push('\n'),
            // A word or two names an icon; more describes a picture.
            "img" => match element.attr("alt").filter(|alt| alt.split_whitespace().count() > 2) {
                Some(alt) => self.push(&format!(" {alt} ")),
                None => return Ok(()),
            },
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.end_paragraph()?;
                self.marker.clear();
                let heading = self.text_of(element)?;
                self.out.heading(usize::from(name.as_bytes()[1] - b'0'), &heading)?;
            }
            "pre" => {
                let outer = std::mem::replace(&mut self.is_preformatted, true);
                self.block(element)?;
                self.is_preformatted = outer;
            }
            "ul" | "ol" => self.list(element)?,
            "table" if holds_data(element) => self.table(element)?,
            _ if is_listed(BLOCKS, name) => self.block(element)?,
            _ => self.children(element)?,
        }
        Ok(())
    }

    fn children(&mut self, element: ElementRef) -> Result<(), Refusal> {
        for child in element.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => self.push(text),
                (_, Some(element)) => self.element(element)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn block(&mut self, element: ElementRef) -> Result<(), Refusal> {
        self.end_paragraph()?;
        self.children(element)?;
        self.end_paragraph()
    }

    fn push(&mut self, text: &str) {
        if self.is_preformatted {
            return self.text.push_str(text);
        }
        for c in text.chars() {
            if !c.is_ascii_whitespace() && c != '\u{a0}' {
                self.text.push(c);
            } else if !self.text.is_empty() && !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
        }
    }

    fn end_paragraph(&mut self) -> Result<(), Refusal> {
        self.out.marked_paragraph(&mut self.marker, &take(&mut self.text))
    }

    fn text_of(&self, element: ElementRef) -> Result<String, Refusal> {
        self.out.flatten(|out| Reader::new(self.navigation, out).block(element))
    }

    fn list(&mut self, list: ElementRef) -> Result<(), Refusal> {
        self.end_paragraph()?;
        let mut next = number(list, "start").unwrap_or(1);
        for child in list.children() {
            if let Node::Text(text) = child.value() {
                self.push(text);
            }
            let Some(item) = ElementRef::wrap(child) else { continue };
            if item.value().name() == "li" {
                self.end_paragraph()?;
                let position = number(item, "value").unwrap_or(next);
                next = position.saturating_add(1);
                self.marker = if list.value().name() == "ol" { format!("{position}. ") } else { "- ".into() };
            }
            self.element(item)?;
            self.marker.clear();
        }
        self.end_paragraph()
    }

    fn table(&mut self, element: ElementRef) -> Result<(), Refusal> {
        self.end_paragraph()?;
        for caption in element.child_elements().filter(|child| child.value().name() == "caption") {
            self.block(caption)?;
        }
        let mut table = Table::default();
        // For each column, the first row that no cell from above reaches into.
        let mut free_from: Vec<usize> = Vec::new();
        for (index, row) in rows(element).filter(|row| !self.navigation.includes(*row)).enumerate() {
            let in_head =
                row.parent().and_then(ElementRef::wrap).is_some_and(|p| p.value().name() == "thead");
            let mut cells = Vec::new();
            let mut column = 0;
            for cell in row.child_elements().filter(|cell| matches!(cell.value().name(), "td" | "th")) {
                while free_from.get(column).is_some_and(|free| *free > index) {
                    column += 1;
                }
                if column >= MAX_COLUMNS {
                    return Err(Refusal::TooWide);
                }
                // The bounds are those that browsers apply.
                let column_span = number(cell, "colspan").unwrap_or(1).clamp(1, 1000);
                let row_span = number(cell, "rowspan").unwrap_or(1).clamp(1, 65_534);
                if row_span > 1 {
                    free_from.resize(free_from.len().max(column + column_span), 0);
                    free_from[column..column + column_span].fill(index + row_span);
                }
                let is_header = in_head || cell.value().name() == "th" || is_bold(cell);
                cells.push(Cell { text: self.text_of(cell)?, column, column_span, row_span, is_header });
                column += column_span;
            }
            table.row(cells, self.out)?;
        }
        table.finish(self.out)
    }
}

fn rows(table: ElementRef) -> impl Iterator<Item = ElementRef> {
    table.child_elements().flat_map(|group| group.child_elements()).filter(|row| row.value().name() == "tr")
}

/// Old pages and emails use tables for layout. Those have headings or further tables inside, and no `th`.
fn holds_data(table: ElementRef) -> bool {
    let has_headers =
        rows(table).flat_map(|row| row.child_elements()).any(|cell| cell.value().name() == "th");
    let is_structure =
        |inner: ElementRef| matches!(inner.value().name(), "table" | "h1" | "h2" | "h3" | "pre");
    let is_grid = rows(table).filter(|row| row.child_elements().count() > 1).count() > 1;
    table.attr("role") != Some("presentation")
        && (has_headers || is_grid && !table.descendent_elements().skip(1).any(is_structure))
}

fn is_bold(cell: ElementRef) -> bool {
    let bold = cell.descendent_elements().find(|inner| matches!(inner.value().name(), "b" | "strong"));
    bold.is_some_and(|bold| bold.text().collect::<String>().trim() == cell.text().collect::<String>().trim())
}

fn is_svg(element: ElementRef) -> bool {
    element.value().name() == "svg"
}

fn number(element: ElementRef, attribute: &str) -> Option<usize> {
    element.attr(attribute)?.trim().parse().ok()
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
