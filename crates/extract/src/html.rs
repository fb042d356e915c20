//! HTML: the content of a page, without the site around it.

mod looks;
mod math;
mod navigation;
mod parse;
mod tabs;
mod widgets;

use std::mem::replace;

use scraper::{ElementRef, Node};

use self::looks::Looks;
use self::navigation::Navigation;
use self::tabs::Tabs;
use crate::clean::one_line;
use crate::inline::{Inline, Position, Style};
use crate::table::{Cell, Table};
use crate::{Builder, MAX_COLUMNS, Refusal, decode, properties};

const BLOCKS: &str = "address article aside blockquote body caption center dd details dialog div dl dt \
    fieldset figcaption figure footer form header hgroup hr legend li main nav p section summary table td \
    th tr ac:task ac:rich-text-body ac:layout-cell";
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
    Reader::new(&Page::new(root, Navigation::of(root)), out).block(root)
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
    let page = parse::document(html)?;
    Reader::new(&Page::new(page.root_element(), Navigation::default()), out).block(page.root_element())
}

/// Like [`read_fragment`], for a chapter that is XML whether or not it says so.
pub(crate) fn read_xhtml(xhtml: &str, out: &mut Builder) -> Result<(), Refusal> {
    read_fragment(&format!("<?xml?>{}", xhtml.trim_start_matches('\u{feff}')), out)
}

/// What a tag in another document's text does: the style inside it, what it shows, and where it links to.
pub(crate) fn read_tag(tag: &str, outer: Style) -> Result<(Style, String, String), Refusal> {
    let page = parse::document(tag)?;
    let body = page.root_element().child_elements().last();
    let Some(element) = body.and_then(|body| body.child_elements().next()) else {
        return Ok((outer, String::new(), String::new()));
    };
    let shown = widgets::shown(element, true).unwrap_or_default();
    Ok((Looks::default().inside(element, outer), shown, element.attr("href").unwrap_or_default().to_owned()))
}

/// What has to be known of the whole page to read a part.
struct Page {
    navigation: Navigation,
    looks: Looks,
    tabs: Tabs,
}

impl Page {
    fn new(root: ElementRef, navigation: Navigation) -> Self {
        Self { navigation, looks: Looks::of(root), tabs: Tabs::of(root) }
    }
}

struct Reader<'a> {
    page: &'a Page,
    out: &'a mut Builder,
    text: Inline,
    /// The bullet or number that the next paragraph starts with.
    marker: String,
    style: Style,
    /// The target of the open link until it is written, and the length of the text before the link.
    link: Option<(String, usize)>,
    is_preformatted: bool,
    is_in_cell: bool,
    /// The length of the text after the last icon or field, which no word may run into.
    after_widget: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(page: &'a Page, out: &'a mut Builder) -> Self {
        let (text, marker, style) = Default::default();
        Self {
            page,
            out,
            text,
            marker,
            style,
            link: None,
            after_widget: None,
            is_preformatted: false,
            is_in_cell: false,
        }
    }

    fn element(&mut self, element: ElementRef) -> Result<(), Refusal> {
        if self.page.navigation.includes(element) || self.page.tabs.heads_a_panel(element) {
            return Ok(());
        }
        let style = self.page.looks.inside(element, self.style);
        let outer = replace(&mut self.style, style);
        match self.page.tabs.name_of(element) {
            Some(name) => self.panel(name, element)?,
            None if self.widget(element) => {}
            None => self.content(element)?,
        }
        self.style = outer;
        Ok(())
    }

    fn panel(&mut self, name: &str, panel: ElementRef) -> Result<(), Refusal> {
        self.end_paragraph()?;
        self.out.open_part(name)?;
        self.content(panel)?;
        self.end_paragraph()?;
        self.out.close_part()
    }

    /// Writes an element that shows something other than its content, if it is one.
    fn widget(&mut self, element: ElementRef) -> bool {
        match element.value().name() {
            "math" => math::write(element, self.style, &mut self.text),
            "script" if element.attr("type").is_some_and(|kind| kind.starts_with("math/tex")) => {
                element.text().for_each(|text| self.push(text));
            }
            name => match widgets::shown(element, self.is_in_cell) {
                Some(text) if !text.is_empty() => self.spaced(&text),
                Some(_) => {}
                None => return is_listed(NEVER_TEXT, name),
            },
        }
        true
    }

    /// Keeps text from running into a word before it.
    fn spaced(&mut self, text: &str) {
        if self.text.last_char().is_some_and(|c| c.is_alphanumeric() || matches!(c, ':' | ']' | '?')) {
            self.push(" ");
        }
        self.push(text);
        self.after_widget = Some(self.text.bytes());
    }

    fn content(&mut self, element: ElementRef) -> Result<(), Refusal> {
        let name = element.value().name();
        match name {
            "br" if self.text.last_char() == Some('\n') && !self.is_preformatted => self.end_paragraph()?,
            "br" => self.text.plain("\n"),
            "a" => self.link(element)?,
            "button" if widgets::is_in_sentence(element) => {
                self.spaced("");
                self.children(element)?;
                self.after_widget = Some(self.text.bytes());
            }
            "ac:structured-macro" => {
                if let Some(kind @ ("warning" | "note" | "info" | "tip")) = element.attr("ac:name") {
                    self.end_paragraph()?;
                    self.marker = format!("{}{}: ", kind[..1].to_uppercase(), &kind[1..]);
                }
                self.children(element)?;
            }
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.end_paragraph()?;
                self.marker.clear();
                let heading = self.text_of(element, self.style, false)?;
                self.out.heading(usize::from(name.as_bytes()[1] - b'0'), &heading)?;
            }
            "pre" | "ac:plain-text-body" => {
                let outer = replace(&mut self.is_preformatted, true);
                self.block(element)?;
                self.is_preformatted = outer;
            }
            "ul" | "ol" => self.list(element)?,
            "table" if holds_data(element) => self.table(element)?,
            _ if is_listed(BLOCKS, name) || name == "button" || tabs::is_tab(element) => {
                self.block(element)?
            }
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

    fn link(&mut self, link: ElementRef) -> Result<(), Refusal> {
        let target = link.attr("href").unwrap_or_default();
        let is_raised = self.style.position == Position::Raised
            || link.child_elements().any(|inner| inner.value().name() == "sup");
        if is_raised && target.starts_with('#') {
            let note = one_line(&link.text().collect::<String>());
            if !note.is_empty() && note.chars().all(char::is_alphanumeric) {
                self.text.push(&format!("[{note}]"), self.style.at(Position::Normal));
                return Ok(());
            }
        }
        self.link = Some((target.to_owned(), self.text.bytes()));
        if tabs::is_tab(link) {
            self.block(link)?
        } else {
            self.children(link)?
        }
        self.end_link();
        self.link = None;
        Ok(())
    }

    /// A link around whole blocks has its address after the first that has text.
    fn end_link(&mut self) {
        if let Some((target, _)) = self.link.take_if(|(_, start)| self.text.bytes() > *start) {
            self.text.link(&target);
        }
    }

    fn push(&mut self, text: &str) {
        if self.after_widget == Some(self.text.bytes()) && text.starts_with(char::is_alphanumeric) {
            self.text.push(
                if self.text.last_char().is_some_and(|c| c.is_alphanumeric() || c == ']') { " " } else { "" },
                self.style,
            );
        }
        if self.is_preformatted {
            return self.text.push(text, self.style);
        }
        let mut collapsed = String::with_capacity(text.len());
        let mut is_after_space = matches!(self.text.last_char(), None | Some(' ' | '\n'));
        for c in text.chars() {
            let is_space = c.is_ascii_whitespace() || c == '\u{a0}';
            if !(is_space && is_after_space) {
                collapsed.push(if is_space { ' ' } else { c });
            }
            is_after_space = is_space;
        }
        self.text.push(&collapsed, self.style);
    }

    fn end_paragraph(&mut self) -> Result<(), Refusal> {
        self.end_link();
        self.link.iter_mut().for_each(|(_, start)| *start = 0);
        self.after_widget = None;
        self.out.marked_paragraph(&mut self.marker, &self.text.take())
    }

    fn text_of(&self, element: ElementRef, style: Style, is_in_cell: bool) -> Result<String, Refusal> {
        self.out.flatten(|out| Reader { style, is_in_cell, ..Reader::new(self.page, out) }.block(element))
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
        for (index, row) in rows(element).filter(|row| !self.page.navigation.includes(*row)).enumerate() {
            let in_head =
                row.parent().and_then(ElementRef::wrap).is_some_and(|p| p.value().name() == "thead");
            let row_style = self.page.looks.inside(row, self.style);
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
                let text = self.text_of(cell, self.page.looks.inside(cell, row_style), true)?;
                cells.push(Cell { text, column, column_span, row_span, is_header });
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
    let is_set_bold = |inner: &ElementRef| {
        let css = inner.attr("style").unwrap_or_default().replace(' ', "");
        matches!(inner.value().name(), "b" | "strong")
            || css.contains("font-weight:bold")
            || css.contains("font-weight:700")
    };
    let bold = cell.descendent_elements().find(is_set_bold);
    bold.is_some_and(|bold| bold.text().collect::<String>().trim() == cell.text().collect::<String>().trim())
}

fn is_svg(element: ElementRef) -> bool {
    element.value().name() == "svg"
}

fn number(element: ElementRef, attribute: &str) -> Option<usize> {
    element.attr(attribute)?.trim().parse().ok()
}

fn is_listed(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}
