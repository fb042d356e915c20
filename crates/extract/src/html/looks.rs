//! How an element sets its text, as far as that changes what the text says.

use std::collections::HashMap;

use scraper::ElementRef;

use crate::inline::{Position, Style};
use crate::symbols::SymbolFont;

/// What a page's own style sheets say of single classes. Exports from editors do all their formatting so.
#[derive(Default)]
pub(super) struct Looks(HashMap<String, Style>);

impl Looks {
    pub fn of(root: ElementRef) -> Self {
        let mut classes = HashMap::new();
        for sheet in root.descendent_elements().filter(|element| element.value().name() == "style") {
            let css: String = sheet.text().collect();
            for (selectors, declarations) in css.split('}').filter_map(|rule| rule.split_once('{')) {
                let style = declared(declarations);
                let is_name =
                    |name: &str| name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
                let named = selectors.split(',').filter_map(|selector| selector.trim().split_once('.'));
                for (_, class) in
                    named.filter(|(tag, class)| style != Style::default() && is_name(tag) && is_name(class))
                {
                    classes.insert(class.to_owned(), style);
                }
            }
        }
        Self(classes)
    }

    pub fn inside(&self, element: ElementRef, outer: Style) -> Style {
        let name = element.value().name();
        let own = Style {
            position: match name {
                "sup" => Position::Raised,
                "sub" => Position::Lowered,
                _ => Position::Normal,
            },
            is_struck: matches!(name, "s" | "strike" | "del"),
            font: element.attr("face").and_then(SymbolFont::named),
        };
        let css = element.attr("style").unwrap_or_default();
        let names_font = element.attr("face").is_some() || css.contains("font-family");
        let outer = Style { font: outer.font.filter(|_| !names_font), ..outer };
        let by_class = element.value().classes().filter_map(|class| match class {
            // The names that CSS frameworks give it, whose sheets are not in the page.
            "line-through" | "text-decoration-line-through" | "strikethrough" | "strike" => {
                Some(Style { is_struck: true, ..Style::default() })
            }
            _ => self.0.get(class).copied(),
        });
        let style = by_class.chain([own, declared(css)]).fold(outer, |outer, inner| Style {
            position: if inner.position == Position::Normal { outer.position } else { inner.position },
            is_struck: outer.is_struck || inner.is_struck,
            font: inner.font.or(outer.font),
        });
        // In a cell, vertical alignment is no exponent.
        if matches!(name, "td" | "th" | "tr") { style.at(outer.position) } else { style }
    }
}

fn declared(css: &str) -> Style {
    let mut style = Style::default();
    for (name, value) in css.split(';').filter_map(|declaration| declaration.split_once(':')) {
        let value = value.to_ascii_lowercase();
        match name.trim().to_ascii_lowercase().as_str() {
            "text-decoration" | "text-decoration-line" => style.is_struck = value.contains("line-through"),
            "vertical-align" | "font-variant-position" if value.contains("super") => {
                style.position = Position::Raised
            }
            "vertical-align" | "font-variant-position" if value.contains("sub") => {
                style.position = Position::Lowered
            }
            "font-family" => style.font = SymbolFont::named(&value),
            _ => {}
        }
    }
    style
}
