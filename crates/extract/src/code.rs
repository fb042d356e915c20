//! Source code: a section for each function or type, under its first line.
//!
//! Code in any language shows its structure by its indentation, so no grammar is needed. Where that misleads,
//! only a heading is wrong: the lines stay whole and in order.

use crate::format::is_listed;
use crate::{Builder, Refusal};

/// How deep definitions are looked for: a method in a class in a namespace.
const MAX_DEPTH: usize = 3;
const MAX_TITLE_BYTES: usize = 120;
/// A shorter class is read whole.
const MIN_SPLIT_LINES: usize = 30;
const CONTAINERS: &str =
    "class impl struct interface trait module mod namespace object extension enum describe";
/// These open a block that defines nothing.
const STATEMENTS: &str = "if else elif elsif for foreach while until do try catch except finally switch case match \
    with return import from use using require unless begin where select";
const CLOSERS: &str = "end fi done esac where begin";
const COMMENTS: [&str; 9] = ["#", "//", "/*", "*", "--", ";", "@", "[", "template"];

pub(crate) fn read(text: &str, out: &mut Builder) -> Result<(), Refusal> {
    definitions(&text.lines().collect::<Vec<_>>(), 0, 0, out)
}

/// Reads lines in which definitions start at `margin`.
fn definitions(lines: &[&str], margin: usize, depth: usize, out: &mut Builder) -> Result<(), Refusal> {
    let (mut written, mut at) = (0, 0);
    while at < lines.len() {
        let length = if indent(lines[at]) == Some(margin) && is_definition(lines[at]) {
            block(&lines[at..], margin)
        } else {
            1
        };
        if length > 1 {
            let is_comment = |line: &&&str| COMMENTS.iter().any(|mark| line.trim_start().starts_with(mark));
            let start = at - lines[written..at].iter().rev().take_while(is_comment).count();
            write(&lines[written..start], margin, out)?;
            out.heading(depth + 1, title(lines[at]))?;
            written = at + length;
            let inner =
                lines[at..written].iter().filter_map(|line| indent(line)).filter(|it| *it > margin).min();
            match inner
                .filter(|_| depth + 1 < MAX_DEPTH && length >= MIN_SPLIT_LINES && is_container(lines[at]))
            {
                Some(inner) => definitions(&lines[start..written], inner, depth + 1, out)?,
                None => write(&lines[start..written], margin, out)?,
            }
            out.end_headings(depth + 1)?;
        }
        at += length;
    }
    let rest = &lines[written..];
    // The brace that ends a class would be a passage of its own.
    if depth > 0 && rest.iter().all(|line| line.trim().is_empty() || is_closer(line)) {
        Ok(())
    } else {
        write(rest, margin, out)
    }
}

/// How many lines the block has that the first one opens. 1 if it opens none.
fn block(lines: &[&str], margin: usize) -> usize {
    let (mut length, mut has_body) = (1, false);
    for (line, count) in lines[1..].iter().zip(2..) {
        match indent(line) {
            None if has_body => continue,
            Some(deeper) if deeper > margin => has_body = true,
            Some(same) if same == margin && is_closer(line) => {}
            // C's labels and macros stand further left than their block.
            Some(_) if has_body && is_label(line) => continue,
            _ => break,
        }
        length = count;
    }
    if has_body { length } else { 1 }
}

fn indent(line: &str) -> Option<usize> {
    line.find(|c: char| c != ' ' && c != '\t')
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_definition(line: &str) -> bool {
    line.trim_start().starts_with(|c: char| c.is_alphabetic() || matches!(c, '_' | '(' | '~'))
        && !is_label(line)
        && words(line).next().is_some_and(|word| !is_listed(STATEMENTS, word) && !is_listed(CLOSERS, word))
}

fn is_container(line: &str) -> bool {
    words(line.split('(').next().unwrap_or(line)).any(|word| is_listed(CONTAINERS, word))
}

/// A line that ends or opens a block which the lines above have begun.
fn is_closer(line: &str) -> bool {
    let line = line.trim();
    line.starts_with(['{', '}', ')', ']', '>']) || is_listed(CLOSERS, line.trim_end_matches([';', '.']))
}

fn is_label(line: &str) -> bool {
    let line = line.trim();
    ["#if", "#el", "#endif"].iter().any(|it| line.starts_with(it))
        || line.strip_suffix(':').is_some_and(|it| it.chars().all(char::is_alphanumeric))
}

fn title(line: &str) -> &str {
    let line = line.trim();
    line[..line.floor_char_boundary(MAX_TITLE_BYTES)].trim_end_matches([' ', '{', '(', '[', ':', '=', ','])
}

/// Without the indentation that the lines share, since a paragraph loses that of its first.
fn write(lines: &[&str], margin: usize, out: &mut Builder) -> Result<(), Refusal> {
    let shared = lines.iter().filter_map(|line| indent(line)).fold(margin, usize::min);
    out.paragraph(
        &lines.iter().map(|line| line.get(shared..).unwrap_or_default()).collect::<Vec<_>>().join("\n"),
    )
}
