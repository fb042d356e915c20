//! Markdown, as CommonMark with GitHub's tables, task lists and footnotes.

use std::mem::take;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::table::{Cell, Table};
use crate::{Builder, MAX_NESTING, Refusal, front_matter, html};

pub(crate) fn read(text: &str, out: &mut Builder) -> Result<(), Refusal> {
    let (metadata, body) = front_matter::split(text);
    out.metadata = metadata;
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_TASKLISTS;
    let mut reader = Reader::default();
    let mut events = Parser::new_ext(body, options).into_offset_iter().peekable();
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

#[derive(Default)]
struct Reader {
    text: String,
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
            | Event::DisplayMath(text) => self.text.push_str(&text),
            Event::InlineHtml(tag) => self.text.push_str(inline_html(&tag)),
            Event::FootnoteReference(name) => self.text.push_str(&format!("[{name}]")),
            Event::TaskListMarker(is_done) => self.text.push_str(if is_done { "[x] " } else { "[ ] " }),
            Event::SoftBreak => self.text.push(' '),
            Event::HardBreak => self.text.push('\n'),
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
            TagEnd::Heading(level) => out.heading(level as usize, without_anchor(&take(&mut self.text)))?,
            TagEnd::CodeBlock => {
                self.text = fenced(&take(&mut self.language), &self.text);
                self.end_paragraph(out)?;
            }
            TagEnd::HtmlBlock => html::read_fragment(&take(&mut self.text), out)?,
            TagEnd::TableCell => self.row.push(Cell::new(self.row.len(), take(&mut self.text))),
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
        out.marked_paragraph(&mut self.marker, &take(&mut self.text))
    }
}

/// With a fence longer than any that the code holds.
fn fenced(language: &str, code: &str) -> String {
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

/// Drops formatting tags, and keeps what only looks like one, such as `<your-token>`.
fn inline_html(tag: &str) -> &str {
    let name = tag.trim_start_matches(['<', '/']).split(['>', '/', ' ', '\n']).next().unwrap_or_default();
    match name.to_ascii_lowercase().as_str() {
        "br" | "p" | "li" | "div" => "\n",
        "a" | "abbr" | "b" | "code" | "em" | "font" | "i" | "img" | "kbd" | "mark" | "ol" | "small"
        | "span" | "strong" | "sub" | "sup" | "tt" | "u" | "ul" => "",
        _ if tag.starts_with("<!--") => "",
        _ => tag,
    }
}
