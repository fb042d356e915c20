//! Finds what a passage must repeat when it starts in a list or in a long row. Without "We do not reimburse:",
//! the items below it say the opposite.

use llmgw_index::{Line, RECAP};
use std::ops::Range;

const MAX_RECAP_BYTES: usize = 240;
/// A longer cell is what a row says, and not what it is about.
const MAX_KEY_BYTES: usize = 100;
/// A shorter row is hardly ever cut.
const MIN_ROW_BYTES: usize = 200;
/// With one of these, a sentence that ends in a full stop still leads a list.
const POINTERS: [&str; 4] = ["following", "follows", "below", "these"];

/// Follows a section's text, and goes on with it over the break of a page.
#[derive(Default)]
pub struct Recaps {
    /// The open lists, outermost first.
    lists: Vec<List>,
}

struct List {
    lead_in: String,
    /// Of the item that leads it, if one does.
    led_by: Option<Marker>,
    /// Of its own items, once there is one.
    marker: Option<Marker>,
}

/// Readers do not indent lists, so only the look of a marker tells their levels apart.
#[derive(Clone, Copy, PartialEq)]
enum Marker {
    Bullet,
    Number,
    Letter,
}

impl Recaps {
    /// For each stretch of the next text in which a passage would need it, what that passage repeats.
    pub fn of(&mut self, text: &str) -> Vec<(Range<usize>, String)> {
        let (mut recaps, mut end, mut is_in_item) = (Vec::new(), 0, false);
        for whole in text.split_inclusive('\n') {
            let (start, line) = (end, whole.trim());
            end += whole.len();
            let marker = (Line::of(line) == Line::Item).then(|| Marker::of(line));
            let is_indented =
                whole.starts_with([' ', '\t']) && self.lists.last().is_some_and(|it| it.marker.is_some());
            is_in_item = !line.is_empty() && (is_in_item || is_indented || marker.is_some());
            if is_in_item {
                marker.into_iter().for_each(|marker| self.enter(marker));
                recaps.extend(self.lists.last().map(|list| (start..end, list.lead_in.clone())));
                if marker.is_some() && line.ends_with([':', '：']) && self.lists.len() < 4 {
                    self.lists.push(List {
                        lead_in: shortened(last_sentence(line), MAX_RECAP_BYTES),
                        led_by: marker,
                        marker: None,
                    });
                }
            } else if !line.is_empty() {
                recaps.extend(row_key(line).map(|key| (start + 1..end, key)));
                let lead_in = Some(last_sentence(line)).filter(|sentence| leads_list(sentence));
                self.lists = Vec::from_iter(lead_in.map(|it| List {
                    lead_in: shortened(it, MAX_RECAP_BYTES),
                    led_by: None,
                    marker: None,
                }));
            }
        }
        recaps
    }

    /// Ends the lists that an item with this marker is not in.
    fn enter(&mut self, marker: Marker) {
        if let Some(sibling) = self.lists.iter().position(|list| list.led_by == Some(marker)) {
            self.lists.truncate(sibling);
        }
        if let Some(list) = self.lists.last_mut() {
            list.marker.get_or_insert(marker);
        }
    }
}

impl Marker {
    fn of(item: &str) -> Self {
        match item.trim_start_matches('(').chars().next() {
            Some(c) if c.is_ascii_digit() => Self::Number,
            Some(c) if c.is_alphabetic() => Self::Letter,
            _ => Self::Bullet,
        }
    }
}

/// The line that leads a passage, as short as `fits` asks. Empty if even a few words are too many.
pub fn line(recap: &str, fits: impl Fn(&str) -> bool) -> String {
    let lines = [usize::MAX, MAX_RECAP_BYTES / 2, MAX_RECAP_BYTES / 4]
        .map(|bytes| format!("{}{}{}", RECAP[0], shortened(recap, bytes), RECAP[1]));
    lines.into_iter().find(|line| fits(line)).unwrap_or_default()
}

fn leads_list(sentence: &str) -> bool {
    let points = || {
        sentence
            .split(|c: char| !c.is_alphabetic())
            .any(|word| POINTERS.iter().any(|it| it.eq_ignore_ascii_case(word)))
    };
    sentence.ends_with([':', '：'])
        || Line::of(sentence) == Line::Text && (sentence.ends_with(char::is_alphabetic) || points())
}

fn last_sentence(line: &str) -> &str {
    let after_marker = line
        .rmatch_indices(". ")
        .map(|(at, _)| at + 2)
        .find(|&at| at > 4 && line[at..].starts_with(char::is_uppercase));
    &line[after_marker.unwrap_or(0)..]
}

/// The start of a long sentence says what holds, and its end leads on. A negation can be in either.
fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let (start, end) = (
        &text[..text.floor_char_boundary(bytes / 2)],
        &text[text.ceil_char_boundary(text.len() - bytes / 2)..],
    );
    format!(
        "{} … {}",
        start.rsplit_once(' ').map_or(start, |it| it.0),
        end.split_once(' ').map_or(end, |it| it.1)
    )
}

/// The short cells of a long row, which say what it is about.
fn row_key(line: &str) -> Option<String> {
    let (first, _) = line.split_once("; ").filter(|_| line.len() >= MIN_ROW_BYTES)?;
    let is_labelled = first.split_once(": ").is_some_and(|(label, _)| label.len() <= MAX_KEY_BYTES);
    let keys = line.split("; ").enumerate().filter(|(at, cell)| {
        cell.len() <= MAX_KEY_BYTES && if is_labelled { cell.contains(": ") } else { *at == 0 }
    });
    let mut bytes = 0;
    let fits = |cell: &&str| {
        bytes += cell.len() + 2;
        bytes <= MAX_RECAP_BYTES / 2
    };
    Some(keys.map(|(_, cell)| cell).take_while(fits).collect::<Vec<_>>().join("; "))
        .filter(|key| !key.is_empty())
}
