//! Rewrites what site generators add to Markdown: MDX, shortcodes, admonitions and tabs. Their markup goes,
//! and the words that they would show stay.

use std::borrow::Cow;

/// A paragraph that starts with this opens a tab, whose name follows. Cleaned text has no such characters.
pub(super) const OPEN_TAB: char = '\u{1}';
pub(super) const CLOSE_TAB: char = '\u{2}';

/// How far the end of a tag is looked for, which keeps the reading linear.
const MAX_TAG_BYTES: usize = 1024;
const NOTES: [&str; 14] = [
    "note",
    "tip",
    "info",
    "hint",
    "warning",
    "caution",
    "danger",
    "important",
    "alert",
    "callout",
    "admonition",
    "notice",
    "aside",
    "details",
];
/// The attributes whose values are shown.
const SHOWN: [&str; 10] =
    ["label", "title", "header", "heading", "text", "caption", "summary", "description", "alt", "term_id"];
/// Liquid's other tags are conditions and loops, which say something that is not to be had without them.
const LIQUID: [&str; 7] = ["raw", "highlight", "tabs", "tab", "hint", "note", "warning"];

pub(super) fn rewrite(text: &str, is_mdx: bool) -> Cow<'_, str> {
    let is_mdx = is_mdx || text.trim_start().lines().next().is_some_and(is_module_line);
    if !is_mdx
        && !["{{<", "{{%", "{%", ":::", "!!! ", "???", "=== \"", "<Tab"].iter().any(|it| text.contains(it))
    {
        return text.into();
    }
    let mut rewriter = Rewriter { is_mdx, ..Rewriter::default() };
    let mut rest = text;
    while !rest.is_empty() {
        rest = rewriter.line(rest);
    }
    rewriter.text.into()
}

#[derive(Default)]
struct Rewriter {
    is_mdx: bool,
    text: String,
    /// The fence of the open block of code.
    fence: Option<String>,
    /// The open blocks whose lines are indented.
    blocks: Vec<Block>,
}

struct Block {
    /// Of the line that opened it.
    indent: usize,
    /// A tag's block ends with its closing tag, and the others where the indentation does.
    tag: Option<String>,
    is_tab: bool,
    /// Of its first line.
    inner_indent: Option<usize>,
}

impl Rewriter {
    /// Rewrites the first line, and returns what is left.
    fn line<'a>(&mut self, text: &'a str) -> &'a str {
        let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
        let content = line.trim_start_matches([' ', '\t']);
        let indent = line.len() - content.len();
        let width = indent + 3 * line[..indent].matches('\t').count();
        while let Some(ended) =
            self.blocks.pop_if(|it| it.tag.is_none() && !content.is_empty() && width <= it.indent)
        {
            self.fence = None;
            self.paragraph(&if ended.is_tab { CLOSE_TAB.into() } else { String::new() });
        }
        match self.blocks.last_mut().filter(|_| !content.is_empty()) {
            Some(block) => {
                let margin = *block.inner_indent.get_or_insert(width);
                self.text.extend(std::iter::repeat_n(' ', width.saturating_sub(margin)));
            }
            None => self.text.push_str(&line[..indent]),
        }
        let marker = content.split(|c| c != '`' && c != '~').next().filter(|marker| marker.len() >= 3);
        match (self.fence.clone(), marker) {
            (Some(_), _)
                if Tag::parse(content, false)
                    .is_some_and(|(tag, _)| tag.name == "highlight" && tag.is_end) =>
            {
                self.text.push_str(&self.fence.take().unwrap_or_default());
            }
            (Some(open), _) => {
                if content.starts_with(open.as_str()) && marker == Some(content.trim_end()) {
                    self.fence = None;
                }
                self.text.push_str(content);
            }
            (None, Some(marker)) if !content[marker.len()..].contains('`') => {
                self.fence = Some(marker.to_owned());
                self.text.push_str(content);
            }
            _ if self.is_mdx && indent == 0 && is_module_line(line) => {
                return text.split_once("\n\n").map_or("", |(_, rest)| rest);
            }
            _ if self.admonition(content, width) => {}
            _ => return self.tags(&text[indent..], width),
        }
        self.text.push('\n');
        rest
    }

    /// `:::warning Title`, `!!! warning "Title"` and `=== "Tab"`.
    fn admonition(&mut self, line: &str, indent: usize) -> bool {
        if line.starts_with(":::") {
            let line = line.trim_start_matches([':', ' ']);
            let (kind, title) = line.split_at(line.find([' ', '[']).unwrap_or(line.len()));
            self.paragraph(&note(kind.trim_matches(['{', '}', '.']), title.trim_matches([' ', '[', ']'])));
            return true;
        }
        let Some((marker, rest)) = line.split_once(' ') else { return false };
        let (kind, title) = rest
            .split_once('"')
            .map_or((rest, ""), |(kind, title)| (kind, title.trim_end_matches([' ', '"'])));
        let is_tab = matches!(marker, "===" | "===+" | "===!") && kind.is_empty();
        let is_word = !kind.trim().is_empty() && kind.trim().bytes().all(|byte| byte.is_ascii_lowercase());
        if is_tab {
            self.paragraph(&format!("{OPEN_TAB}{title}"));
        } else if matches!(marker, "!!!" | "???" | "???+") && is_word {
            self.paragraph(&note(kind.trim(), title));
        } else {
            return false;
        }
        self.blocks.push(Block { indent, tag: None, is_tab, inner_indent: None });
        true
    }

    /// Rewrites up to the end of a line. A tag may run over several.
    fn tags<'a>(&mut self, mut text: &'a str, indent: usize) -> &'a str {
        let start = self.text.len();
        while let Some(at) = text.find(['\n', '`', '{', '<']) {
            self.text.push_str(&text[..at]);
            text = &text[at..];
            let near = &text[..text.floor_char_boundary(MAX_TAG_BYTES)];
            if let Some(rest) = text.strip_prefix('\n') {
                self.text.push('\n');
                return rest;
            } else if let Some(end) =
                near.strip_prefix("{/*").filter(|_| self.is_mdx).and_then(|it| it.find("*/}"))
            {
                text = &text[end + 6..];
            } else if let Some((tag, length)) = Tag::parse(near, self.is_mdx) {
                text = &text[length..];
                let is_alone =
                    self.text[start..].trim().is_empty() && text.trim_start_matches(' ').starts_with('\n');
                self.tag(&tag, is_alone.then_some(indent));
            } else {
                let ticks = near.len() - near.trim_start_matches('`').len();
                let line = near[ticks..].split('\n').next().unwrap_or_default();
                let length = line.find(&near[..ticks]).map_or(ticks, |end| end + 2 * ticks).max(1);
                self.text.push_str(&text[..length]);
                text = &text[length..];
            }
        }
        self.text.push_str(text);
        ""
    }

    /// `indent` is given for a tag that has its line to itself.
    fn tag(&mut self, tag: &Tag, indent: Option<usize>) {
        let name = tag.name.as_str();
        let is_tab = matches!(name, "tab" | "tabitem" | "tabs.tab");
        let first = || tag.value("").or(tag.value("name")).or(tag.value("tabname"));
        let shown = || SHOWN.iter().filter_map(|name| tag.value(name));
        if tag.is_end {
            let ended = self.blocks.pop_if(|block| block.tag.as_deref() == Some(name));
            if is_tab || ended.is_some() {
                self.paragraph(&if is_tab { CLOSE_TAB.into() } else { String::new() });
            }
            return;
        }
        if is_tab {
            let title = shown().next().or_else(first).or(tag.value("value")).unwrap_or_default();
            self.paragraph(&format!("{OPEN_TAB}{title}"));
            self.paragraph(&if tag.is_closed { CLOSE_TAB.into() } else { String::new() });
        } else if NOTES.contains(&name) {
            let stated = ["type", "style", "color", ""].into_iter().filter_map(|name| tag.value(name));
            let (kinds, titles): (Vec<&str>, Vec<&str>) = stated.partition(|kind| NOTES.contains(kind));
            let title = shown().next().or(titles.last().copied().filter(|_| tag.value("").is_some()));
            self.paragraph(&note(kinds.first().unwrap_or(&name), title.unwrap_or_default()));
        } else if name == "highlight" && indent.is_some() && !tag.is_jsx {
            self.fence = Some("````".into());
            self.text.extend(["````", first().unwrap_or_default()]);
        } else if !matches!(name, "tabs" | "tabpane") {
            let words: Vec<&str> =
                shown().take(if name.starts_with("glossary") { 1 } else { SHOWN.len() }).collect();
            let mut words =
                if words.is_empty() { tag.value("").unwrap_or_default().into() } else { words.join(": ") };
            if let Some(address) = tag.value("href").filter(|_| !words.is_empty()) {
                words = format!("[{words}](<{address}>)");
            }
            match indent {
                Some(_) => self.paragraph(&words),
                None => self.text.extend([
                    words.as_str(),
                    if words.is_empty() || tag.is_closed || !tag.is_jsx { "" } else { ": " },
                ]),
            }
        }
        // What is indented inside a component is no code.
        if let Some(indent) = indent.filter(|_| tag.is_jsx && !tag.is_closed) {
            self.blocks.push(Block { indent, tag: Some(tag.name.clone()), is_tab, inner_indent: None });
        }
    }

    fn paragraph(&mut self, text: &str) {
        self.text.extend(["\n\n", text, "\n\n"]);
    }
}

fn note(kind: &str, title: &str) -> String {
    let mut letters = kind.chars();
    match letters.next().filter(|_| !matches!(kind, "callout" | "admonition" | "aside" | "details")) {
        Some(first) => format!("{}{}: {title}", first.to_uppercase(), letters.as_str()),
        None => title.to_owned(),
    }
}

fn is_module_line(line: &str) -> bool {
    let is_import = line.starts_with("import ")
        && ([" from '", " from \"", "import '", "import \""].iter().any(|it| line.contains(it))
            || line.ends_with('{'));
    is_import
        || ["export const ", "export default ", "export function "].iter().any(|it| line.starts_with(it))
}

/// A component, a shortcode or one of Liquid's tags.
struct Tag<'a> {
    /// In lower case.
    name: String,
    /// A value without a name has an empty one.
    attributes: Vec<(&'a str, &'a str)>,
    is_jsx: bool,
    is_end: bool,
    is_closed: bool,
}

impl<'a> Tag<'a> {
    /// The tag that `text` starts with, and its length.
    fn parse(text: &'a str, is_mdx: bool) -> Option<(Self, usize)> {
        let (open, close) = [("{{<", ">}}"), ("{{%", "%}}"), ("{%", "%}"), ("<", ">")]
            .into_iter()
            .find(|(open, _)| text.starts_with(open))?;
        let (is_jsx, is_liquid) = (open == "<", open == "{%");
        let mut rest = &text[open.len()..];
        rest = if is_jsx { rest } else { rest.trim_start_matches(['-', ' ']) };
        let after_end = rest.strip_prefix(if is_liquid { "end" } else { "/" });
        rest = after_end.map_or(rest, str::trim_start);
        let name;
        (name, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))?);
        let is_known = match open {
            "<" if is_mdx => name.starts_with(char::is_uppercase),
            "<" => matches!(name, "Tabs" | "TabItem"),
            _ => !name.is_empty() && (!is_liquid || LIQUID.contains(&name)),
        };
        if !is_known {
            return None;
        }
        let mut tag = Self {
            name: name.to_lowercase(),
            attributes: Vec::new(),
            is_jsx,
            is_end: after_end.is_some(),
            is_closed: false,
        };
        loop {
            rest = rest.trim_start();
            tag.is_closed = rest.starts_with('/');
            if let Some(after) = rest.trim_start_matches(['/', '-']).strip_prefix(close) {
                return Some((tag, text.len() - after.len()));
            }
            let (word, after) = token(rest, close)?;
            let attribute;
            (attribute, rest) = match after.strip_prefix('=') {
                Some(value) => token(value, close).map(|(value, after)| ((word, value), after))?,
                None => (if is_jsx { (word, "") } else { ("", word) }, after),
            };
            tag.attributes.push(attribute);
        }
    }

    fn value(&self, name: &str) -> Option<&'a str> {
        self.attributes
            .iter()
            .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
            .map(|(_, it)| *it)
    }
}

/// A word, a string, or an expression, of which only a string's value is known.
fn token<'a>(text: &'a str, close: &str) -> Option<(&'a str, &'a str)> {
    match text.chars().next()? {
        quote @ ('"' | '\'' | '`') => text[1..].split_once(quote),
        '{' => {
            let mut depth = 0;
            let end = text.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0
            })?;
            let string = text[1..end]
                .trim()
                .strip_prefix(['"', '\'', '`'])
                .and_then(|it| it.strip_suffix(['"', '\'', '`']));
            Some((string.unwrap_or_default(), &text[end + 1..]))
        }
        _ => {
            let end = text.find(|c: char| c.is_whitespace() || c == '=' || close.starts_with(c))?;
            (end > 0).then(|| text.split_at(end))
        }
    }
}
