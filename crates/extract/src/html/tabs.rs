//! Pairs tabs with their panels. In the markup all names come first, so a panel's text would not say whose it is.

use std::collections::{HashMap, HashSet};

use ego_tree::NodeId;
use scraper::ElementRef;

use super::is_listed;
use crate::clean::one_line;

const PANEL_CLASSES: &str = "tab-pane tab-panel tabbed-block sd-tab-content";
/// The attributes in which a control names what it opens.
const TARGETS: [&str; 4] = ["aria-controls", "data-bs-target", "data-target", "href"];

#[derive(Default)]
pub(super) struct Tabs {
    names: HashMap<NodeId, String>,
    paired: HashSet<NodeId>,
}

impl Tabs {
    pub fn of(root: ElementRef) -> Self {
        let mut tabs = Self::default();
        let controls: Vec<ElementRef> =
            root.descendent_elements().filter(|element| is_tab(*element)).collect();
        if controls.is_empty() {
            return tabs;
        }
        let by_id: HashMap<&str, ElementRef> =
            root.descendent_elements().filter_map(|element| Some((element.value().id()?, element))).collect();
        for tab in controls {
            if let Some(panel) = targets(tab).find_map(|id| by_id.get(id)) {
                tabs.pair(tab, *panel);
            }
        }
        for panel in root.descendent_elements().filter(|element| is_panel(*element)) {
            if let Some(tab) =
                panel.attr("aria-labelledby").and_then(|id| by_id.get(id)).filter(|it| is_tab(**it))
            {
                tabs.pair(*tab, panel);
            }
        }
        tabs.pair_in_order(root);
        tabs
    }

    /// The name of the tab that opens this element.
    pub fn name_of(&self, panel: ElementRef) -> Option<&str> {
        self.names.get(&panel.id()).map(String::as_str)
    }

    pub fn heads_a_panel(&self, tab: ElementRef) -> bool {
        self.paired.contains(&tab.id())
    }

    fn pair(&mut self, tab: ElementRef, panel: ElementRef) {
        if !self.names.contains_key(&panel.id()) && self.paired.insert(tab.id()) {
            let name = one_line(&tab.text().collect::<String>());
            self.names.insert(
                panel.id(),
                tab.attr("aria-label").filter(|_| name.is_empty()).map_or(name, one_line),
            );
        }
    }

    /// Where no ids say it, the nearest element that has as many tabs as panels does. Returns those left over.
    fn pair_in_order<'a>(&mut self, element: ElementRef<'a>) -> [Vec<ElementRef<'a>>; 2] {
        let [mut tabs, mut panels] = [Vec::new(), Vec::new()];
        for child in element.child_elements() {
            let [inner_tabs, inner_panels] = self.pair_in_order(child);
            if is_tab(child) {
                tabs.extend(Some(child).filter(|tab| !self.heads_a_panel(*tab)));
            } else if is_panel(child) {
                panels.extend(Some(child).filter(|panel| self.name_of(*panel).is_none()));
            } else {
                tabs.extend(inner_tabs);
                panels.extend(inner_panels);
            }
        }
        if tabs.is_empty() || panels.is_empty() {
            return [tabs, panels];
        }
        if tabs.len() == panels.len() {
            tabs.into_iter().zip(panels).for_each(|(tab, panel)| self.pair(tab, panel));
        } else if let ([panel], Some(tab)) =
            (&panels[..], tabs.iter().find(|tab| tab.attr("aria-selected") == Some("true")))
        {
            self.pair(*tab, *panel);
        }
        [Vec::new(), Vec::new()]
    }
}

/// The ids of what an element may open.
pub(super) fn targets<'a>(control: ElementRef<'a>) -> impl Iterator<Item = &'a str> {
    TARGETS.into_iter().filter_map(move |name| Some(control.attr(name)?.trim_start_matches('#')))
}

pub(super) fn is_tab(element: ElementRef) -> bool {
    let is_in_set = || {
        let parent = element.parent().and_then(ElementRef::wrap);
        parent
            .is_some_and(|it| it.value().classes().any(|class| is_listed("tabbed-labels sd-tab-set", class)))
    };
    element.attr("role") == Some("tab")
        || matches!(element.attr("data-toggle").or(element.attr("data-bs-toggle")), Some("tab" | "pill"))
        || element.value().name() == "label" && is_in_set()
}

fn is_panel(element: ElementRef) -> bool {
    element.attr("role") == Some("tabpanel")
        || element.value().classes().any(|class| is_listed(PANEL_CLASSES, class))
}
