//! Finds the parts of a page that belong to the site and not to the document.
//!
//! Only what the markup itself calls navigation goes. Scoring text, as reader modes do, drops short
//! paragraphs and tables, which is where a company's facts often are.

use std::collections::HashSet;

use ego_tree::NodeId;
use scraper::{ElementRef, Node};

use super::widgets::is_in_sentence;
use super::{BLOCKS, NEVER_TEXT, is_listed, tabs};

const ROLES: &str = "navigation search menu menubar dialog alertdialog";
/// Classes and ids that say enough by themselves.
const NAMES: &str = "navbar navbox breadcrumb breadcrumbs skip-link cookie-banner cookie-consent \
    cookie-notice site-header site-footer headerlink hash-link mw-editsection mw-cite-backlink \
    mw-jump-link noprint printfooter catlinks vector-dropdown katex-html mwe-math-mathml-a11y";
/// Words in a class or id that count only if the element is mostly links: a canteen has a menu too.
const WORDS: &str = "nav navigation menu sidebar sphinxsidebar toc header footer pagination pager \
    share social related breadcrumb breadcrumbs topnav sidenav";
/// Words in the class or id of something that a reader can open.
const PANELS: &str = "panel pane answer collapse collapsible accordion tab content faq details body more";

#[derive(Default)]
pub(super) struct Navigation(HashSet<NodeId>);

#[derive(Default, Clone, Copy)]
struct Content {
    letters: usize,
    linked_letters: usize,
    has_title: bool,
    has_main: bool,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    /// The ids of what the page's controls open.
    opened: &'a HashSet<&'a str>,
    page_has_main: bool,
    in_main: bool,
    in_article: bool,
}

impl Navigation {
    pub fn of(root: ElementRef) -> Self {
        let page_has_main = root
            .descendent_elements()
            .filter(|element| is_main(*element))
            .any(|main| main.text().any(|text| !text.trim().is_empty()));
        let mut navigation = Self::default();
        let opened = &root.descendent_elements().flat_map(tabs::targets).collect();
        let left = navigation.mark(root, Place { opened, page_has_main, in_main: false, in_article: false });
        // A page with nothing else, such as an index, is about its links.
        if left.letters == 0 { Self::default() } else { navigation }
    }

    pub fn includes(&self, element: ElementRef) -> bool {
        self.0.contains(&element.id())
    }

    /// Marks the navigation in an element, and returns what is left of it.
    fn mark(&mut self, element: ElementRef, outer: Place) -> Content {
        let name = element.value().name();
        if is_listed(NEVER_TEXT, name) {
            return Content::default();
        }
        let inner = Place {
            in_main: outer.in_main || is_main(element),
            in_article: outer.in_article || matches!(name, "article" | "section"),
            ..outer
        };
        let mut content =
            Content { has_title: name == "h1", has_main: is_main(element), ..Content::default() };
        for child in element.children() {
            if let Node::Text(text) = child.value() {
                content.letters += text.chars().filter(|c| c.is_alphanumeric()).count();
            } else if let Some(child) = ElementRef::wrap(child) {
                let part = self.mark(child, inner);
                content.letters += part.letters;
                content.linked_letters += part.linked_letters;
                content.has_title |= part.has_title;
                content.has_main |= part.has_main;
            }
        }
        if name == "a" && element.attr("href").is_some() {
            content.linked_letters = content.letters;
        }
        if content.has_main || matches!(name, "html" | "body") || !is_navigation(element, content, outer) {
            return content;
        }
        self.0.insert(element.id());
        Content::default()
    }
}

fn is_main(element: ElementRef) -> bool {
    element.value().name() == "main" || element.attr("role") == Some("main")
}

fn is_navigation(element: ElementRef, content: Content, place: Place) -> bool {
    let name = element.value().name();
    let role = element.attr("role").unwrap_or_default();
    if name == "nav" || is_listed(ROLES, role) {
        return true;
    }
    if content.has_title {
        return false;
    }
    let names = || element.value().classes().chain(element.value().id());
    let is_named_so = || names().flat_map(|name| name.split(['-', '_'])).any(|word| is_listed(WORDS, word));
    let is_mostly_links = content.linked_letters * 2 > content.letters;
    let is_frame = matches!(name, "header" | "footer") || matches!(role, "banner" | "contentinfo");
    let is_aside = name == "aside" || role == "complementary";
    let is_outside_main = place.page_has_main && !place.in_main;
    // A button in a heading, or with a sentence on it, is the question of an FAQ.
    let in_heading = || {
        element
            .parent()
            .and_then(ElementRef::wrap)
            .is_some_and(|parent| is_listed("h1 h2 h3 h4 h5 h6", parent.value().name()))
    };
    let opens_text = || {
        element.attr("aria-expanded").is_some()
            || tabs::is_tab(element)
            || element.text().any(|text| text.trim_end().ends_with(['?', '？']))
            || element.next_siblings().find_map(ElementRef::wrap).is_some_and(is_named_as_panel)
    };
    let is_control = name == "button"
        && !in_heading()
        && content.letters < 16
        && !opens_text()
        && !is_in_sentence(element);
    is_hidden(element, content, place)
        || is_control
        || is_frame && !place.in_main && !place.in_article
        || is_aside && is_outside_main
        || names().any(|name| is_listed(NAMES, name))
        || is_mostly_links && (is_frame || is_aside || is_outside_main && name != "a" || is_named_so())
}

/// Short hidden text is a state that the page is not in, such as "Sold out", unless the reader can open it.
fn is_hidden(element: ElementRef, content: Content, place: Place) -> bool {
    const MAX_LABEL_LETTERS: usize = 24;
    let style = element.attr("style").unwrap_or_default().replace(' ', "").to_ascii_lowercase();
    // What is hidden only from screen readers is seen, as a tick in a table is.
    let is_hidden = element.attr("hidden").is_some()
        || element.attr("aria-hidden") == Some("true") && content.letters > 0
        || style.contains("display:none");
    let is_label = || content.letters <= MAX_LABEL_LETTERS && !can_be_opened(element, place);
    is_hidden && (content.linked_letters * 2 > content.letters || is_label())
}

fn can_be_opened(element: ElementRef, place: Place) -> bool {
    let name = element.value().name();
    let is_control = |control: ElementRef| {
        is_listed("summary dt label h2 h3 h4 h5 h6", control.value().name())
            || control.value().name() == "button" && control.attr("type") != Some("submit")
            || ["aria-expanded", "onclick"].iter().any(|name| control.attr(name).is_some())
            || control.text().last().is_some_and(|text| text.trim_end().ends_with(['?', '？']))
    };
    let before = element.prev_siblings().find_map(ElementRef::wrap);
    element.value().id().is_some_and(|id| place.opened.contains(id))
        || element.attr("hidden") == Some("until-found")
        || matches!(element.attr("role"), Some("tabpanel" | "region"))
        || matches!(name, "dd" | "tr")
        || is_listed(BLOCKS, name)
            && (is_named_as_panel(element)
                || before
                    .is_some_and(|it| is_control(it) || it.child_elements().next().is_some_and(is_control)))
}

fn is_named_as_panel(element: ElementRef) -> bool {
    let names = element.value().classes().chain(element.value().id());
    names.flat_map(|name| name.split(['-', '_'])).any(|word| is_listed(PANELS, word))
}
