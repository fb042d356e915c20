//! reStructuredText, with the directives and roles that Sphinx adds.

mod inline;
mod tables;

use self::inline::Definitions;
use crate::{Builder, Refusal, delimited};

/// How deep directives and quotes are followed. Each level reads its lines again, and
/// deeper ones stay verbatim.
const MAX_DEPTH: usize = 16;

pub(crate) fn read(text: &str, out: &mut Builder) -> Result<(), Refusal> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    Reader { out, definitions: Definitions::new(&lines), adornments: Vec::new() }.blocks(&lines, 0)
}

struct Reader<'a> {
    out: &'a mut Builder,
    definitions: Definitions<'a>,
    /// The heading styles in order of appearance, which is what sets their levels.
    adornments: Vec<(char, bool)>,
}

impl Reader<'_> {
    fn blocks(&mut self, mut lines: &[&str], depth: usize) -> Result<(), Refusal> {
        if depth > MAX_DEPTH {
            return self.out.paragraph(&lines.join("\n"));
        }
        while let Some(first) = lines.first() {
            let used = if first.is_empty() { 1 } else { self.block(lines, depth)? };
            lines = &lines[used..];
        }
        Ok(())
    }

    /// Reads the block that `lines` starts with, and returns its length.
    fn block(&mut self, lines: &[&str], depth: usize) -> Result<usize, Refusal> {
        if let Some((title, style)) = heading(lines) {
            if !self.adornments.contains(&style) {
                self.adornments.push(style);
            }
            let level = self.adornments.iter().take_while(|known| **known != style).count();
            self.out.heading(level, &self.definitions.plain(title))?;
            return Ok(if style.1 { 3 } else { 2 });
        }
        if let Some(used) = tables::read(lines, &self.definitions, self.out)? {
            return Ok(used);
        }
        let first = lines[0];
        if adornment(first).is_some() && first.len() >= 4 {
            return Ok(1);
        }
        if indent(first) > 0 {
            let quote = indented(lines);
            self.blocks(&dedent(quote), depth + 1)?;
            return Ok(quote.len());
        }
        if first == ".." || first.starts_with(".. ") {
            let body = indented(&lines[1..]);
            self.explicit(first[2..].trim(), &dedent(body), depth)?;
            return Ok(1 + body.len());
        }
        self.paragraph(lines)
    }

    fn paragraph(&mut self, lines: &[&str]) -> Result<usize, Refusal> {
        let is_list = is_item(lines[0]);
        let continues = |line: &&&str| !(line.is_empty() || is_list && is_item(line.trim_start()));
        let length = 1 + lines[1..].iter().take_while(continues).count();
        if lines[0].starts_with(">>>") {
            self.out.paragraph(&lines[..length].join("\n"))?;
            return Ok(length);
        }
        let mut text = lines[..length].iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ");
        if text.starts_with("* ") || text.starts_with("+ ") {
            text.replace_range(..1, "-");
        }
        let Some(lead) = text.strip_suffix("::") else {
            self.out.paragraph(&self.definitions.plain(&text))?;
            return Ok(length);
        };
        let colon = if lead.is_empty() || lead.ends_with(' ') { "" } else { ":" };
        self.out.paragraph(&(self.definitions.plain(lead) + colon))?;
        let literal = indented(&lines[length..]);
        self.out.paragraph(&dedent(literal).join("\n"))?;
        Ok(length + literal.len())
    }

    /// A directive, footnote, link target or comment.
    fn explicit(&mut self, first: &str, body: &[&str], depth: usize) -> Result<(), Refusal> {
        if first.starts_with('[') {
            return self.blocks(&[&[first], body].concat(), depth + 1);
        }
        let Some((name, argument)) = first.split_once("::").filter(|(name, _)| !name.trim().contains(' '))
        else {
            return Ok(());
        };
        let (name, argument) = (name.trim().to_lowercase(), argument.trim());
        let options = body.iter().take_while(|line| is_field(line)).count();
        let (options, content) = body.split_at(options);
        match name.as_str() {
            "toctree" | "contents" | "index" | "module" | "currentmodule" | "highlight" | "include"
            | "image" | "meta" | "raw" | "role" | "default-role" | "sectnum" | "literalinclude"
            | "tabularcolumns" => Ok(()),
            "code" | "code-block" | "sourcecode" | "doctest" | "math" | "parsed-literal" => {
                self.out.paragraph(if name == "math" { argument } else { "" })?;
                self.out.paragraph(&dedent(content).join("\n"))
            }
            "list-table" => {
                self.out.paragraph(&self.definitions.plain(argument))?;
                let has_header =
                    options.iter().any(|it| it.starts_with(":header-rows:") && !it.ends_with(" 0"));
                tables::read_list(&dedent(content), has_header, &self.definitions, self.out)
            }
            "csv-table" => {
                self.out.paragraph(&self.definitions.plain(argument))?;
                let header = options.iter().filter_map(|option| option.strip_prefix(":header:"));
                let rows: Vec<&str> = header.chain(content.iter().copied()).collect();
                delimited::read(&rows.join("\n"), ',', self.out)
            }
            "tab" | "tab-item" | "group-tab" => {
                self.out.open_part(&self.definitions.plain(argument))?;
                self.blocks(content, depth + 1)?;
                self.out.close_part()
            }
            "figure" | "only" | "container" => self.blocks(content, depth + 1),
            _ => {
                let lead = format!("{}{argument}", label(&name));
                let content = if argument.is_empty() { skip_blank(content) } else { content };
                self.blocks(&[&[lead.trim_end()], content].concat(), depth + 1)
            }
        }
    }
}

/// The words that a directive puts before its text.
fn label(directive: &str) -> &'static str {
    match directive {
        "note" => "Note: ",
        "tip" | "hint" => "Tip: ",
        "warning" | "caution" | "danger" => "Warning: ",
        "important" | "attention" => "Important: ",
        "seealso" => "See also: ",
        "deprecated" => "Deprecated since version ",
        "versionadded" => "Added in version ",
        "versionchanged" => "Changed in version ",
        _ => "",
    }
}

/// A title, its adornment, and whether that is above it too.
fn heading<'a>(lines: &[&'a str]) -> Option<(&'a str, (char, bool))> {
    let is_title = |title: &str, under: &str| {
        !title.is_empty() && adornment(title).is_none() && under.len() >= title.trim().chars().count().min(3)
    };
    match *lines {
        [over, title, under, ..] if over == under && is_title(title, under) && adornment(over).is_some() => {
            Some((title, (adornment(over)?, true)))
        }
        [title, under, ..] if indent(title) == 0 && is_title(title, under) => {
            Some((title, (adornment(under)?, false)))
        }
        _ => None,
    }
}

fn adornment(line: &str) -> Option<char> {
    let first = line.chars().next().filter(char::is_ascii_punctuation)?;
    (line != "::" && line != ".." && line.chars().all(|c| c == first)).then_some(first)
}

fn is_item(line: &str) -> bool {
    let marker = line.split(' ').next().unwrap_or_default();
    let number = marker.strip_suffix(['.', ')']).map(|number| number.trim_start_matches('('));
    matches!(marker, "-" | "*" | "+" | "•" | "|" | "#.")
        || number.is_some_and(|number| number.parse::<u32>().is_ok() || number.len() == 1)
        || is_field(line)
}

fn is_field(line: &str) -> bool {
    let after_name = line.strip_prefix(':').and_then(|rest| rest.split_once(':'));
    after_name.is_some_and(|(_, value)| value.is_empty() || value.starts_with(' '))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn indented<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    &lines[..lines.iter().take_while(|line| line.is_empty() || indent(line) > 0).count()]
}

fn skip_blank<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    &lines[lines.iter().take_while(|line| line.is_empty()).count()..]
}

fn dedent<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let common = lines.iter().filter(|line| !line.is_empty()).map(|line| indent(line)).min().unwrap_or(0);
    lines.iter().map(|line| line.get(common..).unwrap_or_default()).collect()
}
