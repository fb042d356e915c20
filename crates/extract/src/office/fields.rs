//! Word's fields: links, and the boxes and lists of forms, whose values are in no run of text.

use super::xml::Element;
use crate::inline::{Inline, Style, checkbox};
use crate::symbols::SymbolFont;

/// The fields that are open in a paragraph, each with its instruction and the length of the text before it.
#[derive(Default)]
pub(super) struct Fields(Vec<(String, usize)>);

impl Fields {
    pub fn instruct(&mut self, instruction: &str) {
        if let Some((open, _)) = self.0.last_mut() {
            open.push_str(instruction);
        }
    }

    /// Takes a `fldChar`, which begins or ends a field.
    pub fn mark(&mut self, mark: &Element, style: Style, text: &mut Inline) {
        match mark.attribute("fldCharType") {
            Some("begin") => {
                if let Some(form) = mark.child("ffData") {
                    form_value(form, style, text);
                }
                self.0.push((String::new(), text.bytes()));
            }
            Some("end") => {
                self.0.pop().into_iter().for_each(|(code, start)| finish(&code, start, style, text))
            }
            _ => {}
        }
    }
}

fn form_value(form: &Element, style: Style, text: &mut Inline) {
    if let Some(state) = form.child("checkBox") {
        text.word(checkbox(state.flag("checked").or(state.flag("default")) == Some(true)), style);
    } else if let Some(list) = form.child("ddList") {
        let chosen = list.child("result").or(list.child("default")).and_then(|it| it.number("val"));
        let entry = list.all("listEntry").get(chosen.unwrap_or(0)).and_then(|entry| entry.attribute("val"));
        text.push(entry.unwrap_or_default(), style);
    }
}

/// Adds what a field's instruction says and its result does not. `start` is where the result began.
pub(super) fn finish(instruction: &str, start: usize, style: Style, text: &mut Inline) {
    let mut words = instruction.split_whitespace();
    let quoted = instruction.split('"').nth(1);
    match (words.next(), words.next()) {
        (Some("HYPERLINK"), Some(target)) if text.bytes() > start => {
            text.link(quoted.filter(|_| target.starts_with('"')).unwrap_or(target));
        }
        (Some("SYMBOL"), Some(code)) if text.bytes() == start => {
            let symbol = code.parse().ok().and_then(char::from_u32).map(String::from).unwrap_or_default();
            text.push(&symbol, Style { font: quoted.and_then(SymbolFont::named), ..style });
        }
        _ => {}
    }
}
