//! Markdown, as CommonMark with GitHub's tables, task lists and footnotes.

mod extensions;

use std::mem::{replace, take};
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use self::extensions::{CLOSE_TAB, OPEN_TAB};
use crate::clean::one_line;
use crate::inline::{Inline, Style};
use crate::table::{Cell, Table};
use crate::{Builder, MAX_NESTING, Refusal, front_matter, html};

const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_FOOTNOTES).union(Options::ENABLE_TASKLISTS);

pub(crate) fn read(text: &str, is_mdx: bool, out: &mut Builder) -> Result<(), Refusal> {
    let (metadata, body) = front_matter::split(text);
    let body = &*extensions::rewrite(body, is_mdx);
    let title = metadata.get("title").and_then(|title| title.as_str()).map(one_line).unwrap_or_default();
    out.metadata = metadata;
    // Site generators print the title above the text.
    if !title.is_empty() && !first_heading(Parser::new_ext(body, OPTIONS)).eq_ignore_ascii_case(&title) {
        out.heading(0, &title)?;
    }
    read_body(body, out)
}

pub(crate) fn read_body(body: &str, out: &mut Builder) -> Result<(), Refusal> {
    let mut reader = Reader::default();
    let mut events = Parser::new_ext(body, OPTIONS).into_offset_iter().peekable();
    let last_table_end = body.rfind("</table>").unwrap_or(0);
    while let Some((event, Range { start, mut end })) = events.next() {
        let opens_table = event == Event::Start(Tag::HtmlBlock)
            && reader.depth == 0
            && start < last_table_end
            && body[start..end].contains("<table");
        if !opens_table {
            reader.event(event, out)?;
            continue;
        }
        // A blank line ends an HTML block, but the table that it opened goes on.
        let table_end = start + body[start..].find("</table>").unwrap_or(0);
        // Blocks go to the table whole, so that the reader never meets the end of one that it did not start.
        let mut open = 1;
        while let Some((event, block)) = events.next_if(|(_, block)| open > 0 || block.start <= table_end) {
            open += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
            end = end.max(block.end);
        }
        html::read_fragment(&body[start..end], out)?;
    }
    reader.end_paragraph(out)
}

/// The first heading's text, if it is of the top level.
fn first_heading(events: Parser) -> String {
    let mut events = events.skip_while(|event| !matches!(event, Event::Start(Tag::Heading { .. })));
    if !matches!(events.next(), Some(Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }))) {
        return String::new();
    }
    let parts = events.map_while(|event| match event {
        Event::End(TagEnd::Heading(_)) => None,
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => Some(String::new()),
    });
    one_line(without_anchor(&parts.collect::<String>()))
}

#[derive(Default)]
struct Reader {
    text: Inline,
    style: Style,
    /// The open links and HTML tags: the name, the style outside, the target, and the length of the text before.
    open: Vec<(String, Style, String, usize)>,
    /// The bullet, number or footnote name that the next paragraph starts with.
    marker: String,
    /// The next number of each open list; `None` for bullets.
    lists: Vec<Option<u64>>,
    /// Of the open block of code.
    language: String,
    table: Table,
    row: Vec<Cell>,
    depth: usize,
}

impl Reader {
    fn event(&mut self, event: Event, out: &mut Builder) -> Result<(), Refusal> {
        match event {
            Event::Start(tag) => return self.start(tag, out),
            Event::End(tag) => return self.end(tag, out),
            Event::Text(text)
            | Event::Code(text)
            | Event::Html(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text) => self.text.push(&text, self.style),
            Event::InlineHtml(tag) => return self.html(&tag),
            Event::FootnoteReference(name) => self.text.plain(&format!("[{name}]")),
            Event::TaskListMarker(is_done) => self.text.plain(if is_done { "[x] " } else { "[ ] " }),
            Event::SoftBreak => self.text.push(" ", self.style),
            Event::HardBreak => self.text.plain("\n"),
            Event::Rule => return self.end_paragraph(out),
        }
        Ok(())
    }

    fn start(&mut self, tag: Tag, out: &mut Builder) -> Result<(), Refusal> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(Refusal::TooDeep);
        }
        if !is_inline(tag.to_end()) {
            self.end_paragraph(out)?;
        }
        match tag {
            Tag::Link { link_type, dest_url, .. } => {
                let target =
                    if link_type == LinkType::Email { String::new() } else { dest_url.into_string() };
                self.open.push((String::new(), self.style, target, self.text.bytes()));
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => match self.lists.last_mut() {
                Some(Some(number)) => {
                    self.marker = format!("{number}. ");
                    *number += 1;
                }
                _ => self.marker = "- ".into(),
            },
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.language = info.split([' ', ',', '`']).next().unwrap_or_default().into();
            }
            Tag::FootnoteDefinition(name) => self.marker = format!("[{name}] "),
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, tag: TagEnd, out: &mut Builder) -> Result<(), Refusal> {
        self.depth -= 1;
        match tag {
            TagEnd::Heading(level) => out.heading(level as usize, without_anchor(&self.take_text()))?,
            TagEnd::CodeBlock => {
                let code = fenced(&take(&mut self.language), &self.take_text());
                self.text.plain(&code);
                self.end_paragraph(out)?;
            }
            TagEnd::HtmlBlock => html::read_fragment(&self.take_text(), out)?,
            TagEnd::TableCell => {
                let text = self.take_text();
                self.row.push(Cell::new(self.row.len(), text));
            }
            TagEnd::Link => self.close(""),
            TagEnd::TableHead | TagEnd::TableRow => {
                self.row.iter_mut().for_each(|cell| cell.is_header = tag == TagEnd::TableHead);
                self.table.row(take(&mut self.row), out)?;
            }
            TagEnd::Table => take(&mut self.table).finish(out)?,
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Item => {
                self.end_paragraph(out)?;
                self.marker.clear();
            }
            _ if is_inline(tag) => {}
            _ => self.end_paragraph(out)?,
        }
        Ok(())
    }

    fn end_paragraph(&mut self, out: &mut Builder) -> Result<(), Refusal> {
        let text = self.take_text();
        if let Some(name) = text.strip_prefix(OPEN_TAB) {
            return out.open_part(name);
        }
        if text.starts_with(CLOSE_TAB) {
            out.close_part()
        } else {
            out.marked_paragraph(&mut self.marker, &text)
        }
    }

    /// A tag that is left open ends with its paragraph.
    fn take_text(&mut self) -> String {
        self.open.clear();
        self.style = Style::default();
        self.text.take()
    }

    /// Follows formatting tags, and keeps what only looks like one, such as `<your-token>`.
    fn html(&mut self, tag: &str) -> Result<(), Refusal> {
        let name = tag.trim_start_matches(['<', '/']).split(['>', '/', ' ', '\n']).next().unwrap_or_default();
        let name = name.to_ascii_lowercase();
        match name.as_str() {
            "br" | "p" | "li" | "div" => self.text.plain("\n"),
            "abbr" | "b" | "code" | "em" | "ins" | "kbd" | "mark" | "ol" | "small" | "strong" | "tt"
            | "u" | "ul" => {}
            // Without a type, it is more likely a placeholder.
            "input" if !tag.contains("type") => self.text.push(tag, self.style),
            "a" | "del" | "font" | "i" | "img" | "input" | "s" | "span" | "strike" | "sub" | "sup" => {
                if tag.starts_with("</") {
                    self.close(&name);
                    return Ok(());
                }
                let (style, shown, target) = html::read_tag(tag, self.style)?;
                self.text.push(&shown, self.style);
                if !matches!(&*name, "img" | "input") && self.open.len() < MAX_NESTING {
                    self.open.push((name, replace(&mut self.style, style), target, self.text.bytes()));
                }
            }
            _ if tag.starts_with("<!--") => {}
            _ => self.text.push(tag, self.style),
        }
        Ok(())
    }

    fn close(&mut self, name: &str) {
        let Some(at) = self.open.iter().rposition(|(open, ..)| open == name) else { return };
        if let Some((_, outer, target, start)) = self.open.drain(at..).next() {
            self.style = outer;
            self.text.link(if self.text.bytes() > start { &target } else { "" });
        }
    }
}

/// With a fence longer than any that the code holds.
pub(crate) fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    if code.trim().is_empty() {
        String::new()
    } else {
        format!("{fence}{language}\n{}\n{fence}", code.trim_end())
    }
}

fn is_inline(tag: TagEnd) -> bool {
    matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image)
}

/// Drops the `{#anchor}` that site generators allow after a heading.
fn without_anchor(heading: &str) -> &str {
    heading.rsplit_once("{#").filter(|_| heading.ends_with('}')).map_or(heading, |(text, _)| text)
}
