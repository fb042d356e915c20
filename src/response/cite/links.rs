//! The sources as a Markdown list, whose numbers are those that the model cites.

use super::Source;
use super::text::AnswerText;
use crate::body::json::push_escaped;
use crate::response::sources;

/// Escaped, to follow `text` in a JSON string.
pub(super) fn list(all: &[Source], text: &AnswerText) -> String {
    let mut list = String::from(if text.ends_in_code() { "\n```\n\nSources:\n" } else { "\n\nSources:\n" });
    for (number, source) in (1..).zip(all) {
        let title = literal(source.title());
        list += &match sources::link(&source.passage) {
            Some(url) => format!("\n{number}. [{title}]({})", url.replace('(', "%28").replace(')', "%29")),
            None => format!("\n{number}. {title}"),
        };
        // It tells a document's passages apart.
        let heading = source.passage.headings.last().filter(|heading| *heading != source.title());
        list.extend(heading.map(|heading| format!(", {}", literal(heading))));
        list.extend(source.passage.page.map(|page| match sources::last_page(&source.passage) {
            Some(last) => format!(", pp. {page}–{last}"),
            None => format!(", p. {page}"),
        }));
        list.extend(source.passage.date.as_deref().map(|date| format!(", {}", literal(date))));
    }
    let mut escaped = String::new();
    push_escaped(&mut escaped, &list);
    escaped
}

/// Markdown that shows as `text`, so that a title can add no link, image or HTML of its own.
fn literal(text: &str) -> String {
    let (mut markdown, mut before) = (String::new(), ' ');
    for character in text.chars() {
        match character {
            // Chat UIs take `\[` for the start of a formula.
            '[' => markdown += "&#91;",
            ']' => markdown += "&#93;",
            // Within a word it opens no emphasis, and file names are full of it.
            '_' if before.is_ascii_alphanumeric() => markdown.push('_'),
            '\\' | '`' | '*' | '_' | '<' | '>' | '&' | '#' | '~' | '$' => markdown.extend(['\\', character]),
            _ => markdown.push(if character.is_control() { ' ' } else { character }),
        }
        before = character;
    }
    markdown
}
