//! Elements that show something which is not their text: icons, the fields of forms, and Confluence's macros.

use scraper::{ElementRef, Node};

use super::{BLOCKS, is_listed};
use crate::inline::checkbox;

const TICKS: &str = "check checkmark tick done yes";
const CROSSES: &str = "times xmark cross close x no";

/// What an element shows in place of its content. `None` if that is just its content.
pub(super) fn shown(element: ElementRef, is_in_cell: bool) -> Option<String> {
    let attribute = |name| element.attr(name).map(str::trim).filter(|value| !value.is_empty());
    let is_blank = || element.text().all(|text| text.trim().is_empty());
    let text: &str = match element.value().name() {
        "img" | "svg" => return Some(picture(element, is_in_cell).unwrap_or_default()),
        "input" => match attribute("type").unwrap_or("text").to_ascii_lowercase().as_str() {
            // Many pages have a box that only opens a tab or a menu.
            "checkbox" | "radio" if is_switch(element) => "",
            "checkbox" | "radio" => checkbox(element.attr("checked").is_some()),
            "hidden" | "password" | "file" | "image" | "search" => "",
            "submit" | "button" | "reset" if !is_in_sentence(element) => "",
            _ => attribute("value").unwrap_or_default(),
        },
        "select" => {
            let options = element.descendent_elements().filter(|option| option.attr("selected").is_some());
            return Some(
                options.map(|option| option.text().collect::<String>()).collect::<Vec<_>>().join(", "),
            );
        }
        "time" if is_blank() => attribute("datetime")?,
        "ac:task-status" => checkbox(element.text().any(|status| status.trim() == "complete")),
        "ac:task-id" | "ac:task-uuid" | "ac:placeholder" => "",
        "ac:parameter" if !matches!(attribute("ac:name"), Some("title" | "key")) => "",
        "ac:emoticon" => sign(attribute("ac:name")?).or(attribute("ac:emoji-fallback"))?,
        "ac:link" if is_blank() => element
            .child_elements()
            .find_map(|target| target.attr("ri:content-title").or(target.attr("ri:filename")))?,
        _ if attribute("role") == Some("img") => attribute("aria-label")?,
        "i" | "span" if is_in_cell && element.child_elements().next().is_none() && is_blank() => {
            attribute("aria-label").or(attribute("title")).or_else(|| sign(attribute("class")?))?
        }
        _ => return None,
    };
    Some(text.to_owned())
}

/// A word or two names an icon, which says something only in a cell or a sentence. More describes a picture.
fn picture(element: ElementRef, is_in_cell: bool) -> Option<String> {
    let title = element.child_elements().find(|child| child.value().name() == "title");
    let stated =
        ["alt", "aria-label", "title"].into_iter().filter_map(|name| element.attr(name)).map(str::to_owned);
    let name = stated.chain(title.map(|title| title.text().collect())).find(|name| !name.trim().is_empty());
    match name {
        Some(name) => {
            (is_in_cell || name.split_whitespace().count() > 2 || is_in_sentence(element)).then_some(name)
        }
        None if is_in_cell => {
            let file = element.attr("src").and_then(|path| path.rsplit('/').next());
            Some(sign(file.or(element.attr("class"))?)?.to_owned())
        }
        None => None,
    }
}

/// The tick or cross that an icon's class or file name stands for.
fn sign(name: &str) -> Option<&'static str> {
    let has = |list| name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| is_listed(list, word));
    match (has(TICKS), has(CROSSES)) {
        (true, false) => Some("✓"),
        (false, true) => Some("✗"),
        _ => None,
    }
}

fn is_switch(input: ElementRef) -> bool {
    let names = input.value().classes().chain(input.value().id());
    names
        .flat_map(|name| name.split(['-', '_']))
        .any(|word| is_listed("toggle tab tabbed accordion menu", word))
}

/// Whether words stand beside an element on its line.
pub(super) fn is_in_sentence(element: ElementRef) -> bool {
    /// Looking further would take quadratic time in a long row of icons.
    const NEIGHBOURS: usize = 4;
    let is_line = |outer: &ElementRef| !is_listed(BLOCKS, outer.value().name());
    let outers = element.ancestors().filter_map(ElementRef::wrap).take_while(is_line);
    let is_in_code = || element.ancestors().filter_map(ElementRef::wrap).any(|it| it.value().name() == "pre");
    let has_words = |outer: ElementRef| {
        let mut near = outer.prev_siblings().take(NEIGHBOURS).chain(outer.next_siblings().take(NEIGHBOURS));
        near.any(|node| matches!(node.value(), Node::Text(text) if text.contains(char::is_alphanumeric)))
    };
    std::iter::once(element).chain(outers).any(has_words) && !is_in_code()
}
