//! Removes the inline markup of reStructuredText, and keeps what it means.

use std::collections::HashMap;

use crate::inline::{Inline, Position, Style};

/// How far the end of a markup is looked for, which keeps the reading linear.
const MAX_MARKUP_BYTES: usize = 512;

/// What a document defines once, to be named anywhere in its text.
pub(super) struct Definitions<'a> {
    /// By their names in lower case.
    targets: HashMap<String, &'a str>,
    substitutions: HashMap<&'a str, &'a str>,
}

enum Markup<'a> {
    Text(&'a str, Style),
    Link { text: &'a str, target: &'a str },
}

impl<'a> Definitions<'a> {
    pub fn new(lines: &[&'a str]) -> Self {
        let defined = |start, separator| {
            let pairs = lines
                .iter()
                .filter_map(move |line| line.trim_start().strip_prefix(start)?.split_once(separator));
            pairs.filter(|(_, value): &(&str, &str)| value.len() <= MAX_MARKUP_BYTES)
        };
        let targets =
            defined(".. _", ": ").map(|(name, target)| (name.trim_matches('`').to_lowercase(), target));
        Self { targets: targets.collect(), substitutions: defined(".. |", "| replace:: ").collect() }
    }

    pub fn plain(&self, text: &str) -> String {
        let mut plain = Inline::default();
        self.write(text, true, &mut plain);
        plain.take()
    }

    /// A substitution has none inside it; they could form a circle.
    fn write(&self, mut rest: &str, may_substitute: bool, plain: &mut Inline) {
        let mut previous = ' ';
        while let Some(c) = rest.chars().next() {
            let near = &rest[..rest.floor_char_boundary(MAX_MARKUP_BYTES)];
            let at_start = !previous.is_ascii_alphanumeric();
            let substitution = || {
                let (name, after) = near.strip_prefix('|').filter(|_| may_substitute)?.split_once('|')?;
                Some((self.substitutions.get(name)?, after))
            };
            let after = if let Some((markup, after)) = at_start.then(|| self.markup(near)).flatten() {
                match markup {
                    Markup::Text(text, style) => plain.push(text, style),
                    Markup::Link { text, target } => {
                        plain.plain(text);
                        plain.link(target);
                    }
                }
                after
            } else if let Some((text, after)) = substitution() {
                self.write(text, false, plain);
                after
            } else if c == '\\' && near[1..].starts_with(['*', '`', '_', '|', '\\', ' ']) {
                // An escaped space lets markup touch a word.
                plain.plain(near[1..2].trim());
                &near[2..]
            } else {
                plain.plain(&near[..c.len_utf8()]);
                &near[c.len_utf8()..]
            };
            previous = near[..near.len() - after.len()].chars().next_back().unwrap_or(' ');
            rest = &rest[near.len() - after.len()..];
        }
    }

    /// The markup that `text` starts with, and what follows it.
    fn markup<'t>(&'t self, text: &'t str) -> Option<(Markup<'t>, &'t str)> {
        let between = |mark| {
            let (inner, after) = text.strip_prefix(mark)?.split_once(mark)?;
            (!inner.is_empty() && inner.trim() == inner)
                .then_some((Markup::Text(inner, Style::default()), after))
        };
        if text.starts_with(['`', '*', ':']) {
            return between("``")
                .or_else(|| between("**"))
                .or_else(|| between("*"))
                .or_else(|| self.interpreted(text));
        }
        // One word that names a target: `Python_`.
        let (word, after) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric())?);
        let after = after.strip_prefix('_').filter(|after| !after.starts_with(char::is_alphanumeric))?;
        Some((Markup::Link { text: word, target: self.targets.get(&word.to_lowercase())? }, after))
    }

    /// A role or link, such as ``:ref:`title <target>` `` or `` `title <address>`_ ``.
    fn interpreted<'t>(&'t self, text: &'t str) -> Option<(Markup<'t>, &'t str)> {
        let (role, rest) = text.split_once('`')?;
        if !(role.is_empty() || role.starts_with(':') && role.ends_with(':') && !role.contains(' ')) {
            return None;
        }
        let (inner, after) = rest.split_once('`')?;
        let (text, target) =
            inner.strip_suffix('>').and_then(|it| it.rsplit_once(" <")).unwrap_or((inner, inner));
        let style = Style::default();
        let markup = match role.trim_matches(':') {
            "" if after.starts_with('_') => {
                let named = self.targets.get(&target.trim_end_matches('_').to_lowercase());
                Markup::Link { text, target: named.unwrap_or(&target) }
            }
            "sup" | "superscript" => Markup::Text(inner, style.at(Position::Raised)),
            "sub" | "subscript" => Markup::Text(inner, style.at(Position::Lowered)),
            "strike" | "del" | "strikethrough" => Markup::Text(inner, Style { is_struck: true, ..style }),
            _ => Markup::Text(text.trim_start_matches('~'), style),
        };
        Some((markup, after.trim_start_matches('_')))
    }
}
