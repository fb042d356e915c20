//! Tells from plain text what a line is. Readers write a list's items with their markers, and a table's rows
//! as cells between semicolons.

pub const FENCE: &str = "```";
/// The ends of the line in which a passage repeats what it goes on from: a list's lead-in, or a long row's start.
pub const RECAP: [&str; 2] = ["[", " ⋯]\n"];
const HEADING_SEPARATOR: &str = " > ";
/// An item or row of this length may have been cut in two.
pub const LONG_LINE_BYTES: usize = 400;
const MAX_LEAD_IN_BYTES: usize = 300;
/// A line with longer cells on average is a sentence with semicolons, unless the cells have labels.
const MAX_CELL_BYTES: usize = 60;
const BULLETS: [char; 9] = ['-', '*', '•', '▪', '◦', '–', '●', '■', '・'];
/// How a definition, or the comment or attribute above it, starts in the usual languages.
const DEFINITIONS: [&str; 22] = [
    "def ",
    "class ",
    "async ",
    "fn ",
    "pub ",
    "pub(",
    "impl",
    "struct ",
    "enum ",
    "func ",
    "function ",
    "export ",
    "interface ",
    "public ",
    "private ",
    "protected ",
    "static ",
    "#[",
    "@",
    "///",
    "/**",
    "mod ",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Line {
    Text,
    Item,
    Row,
    Code,
}

impl Line {
    pub const ALL: [Self; 4] = [Self::Text, Self::Item, Self::Row, Self::Code];

    pub fn of(line: &str) -> Self {
        let cells = line.matches("; ").count() + 1;
        if is_item(line) {
            Self::Item
        } else if cells > 1
            && (line.len() / cells <= MAX_CELL_BYTES || line.matches(": ").count() >= cells - 1)
        {
            Self::Row
        } else {
            Self::Text
        }
    }
}

fn is_item(line: &str) -> bool {
    let Some((marker, _)) = line.trim_start().split_once(' ') else { return false };
    let label = marker.strip_suffix(['.', ')']).map(|label| label.trim_start_matches('('));
    let is_label = |label: &str| {
        (1..=3).contains(&label.len())
            && (label.bytes().all(|byte| byte.is_ascii_digit() || b"ivx".contains(&byte))
                || (label.len() == 1 && label.bytes().all(|byte| byte.is_ascii_lowercase())))
    };
    marker.strip_prefix(BULLETS) == Some("") || label.is_some_and(is_label) || step_number(line).is_some()
}

/// Of `3. Press`, `3) Press` or `Step 3: Press`.
pub fn item_number(line: &str) -> Option<u8> {
    let marker = line.trim_start().split_once(' ')?.0;
    marker.strip_suffix(['.', ')']).and_then(|number| number.parse().ok()).or_else(|| step_number(line))
}

pub fn step_number(line: &str) -> Option<u8> {
    let (word, rest) = line.trim_start().split_once(' ')?;
    let is_step =
        ["step", "schritt", "Étape", "paso", "passo", "stap"].iter().any(|it| it.eq_ignore_ascii_case(word));
    rest.split(|c: char| !c.is_ascii_digit()).next().filter(|_| is_step)?.parse().ok()
}

/// Whether the text opens a block of code without closing it, or the reverse.
pub fn toggles_fence(text: &str) -> bool {
    let is_fence = |line: &&str| {
        // The block may be the first thing in a list's item.
        let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t-.".contains(c));
        line.strip_prefix(FENCE).is_some_and(|rest| !rest.trim_start_matches('`').contains('`'))
    };
    text.lines().filter(is_fence).count() % 2 == 1
}

pub fn opens_definition(line: &str) -> bool {
    DEFINITIONS.iter().any(|start| line.trim_start().starts_with(start))
}

/// Whether most of these lines end or begin as lines of a program do.
pub fn is_code(lines: &[&str]) -> bool {
    let is_statement = |line: &&&str| {
        (line.starts_with([' ', '\t'])
            || opens_definition(line)
            || line.ends_with([';', '{', '}', '(', ')', ':']))
            && Line::of(line) == Line::Text
            && line.len() < 160
    };
    let has_signs =
        lines.iter().any(|line| line.contains(" = ") || line.ends_with('{') || opens_definition(line));
    lines.len() > 2 && has_signs && 2 * lines.iter().filter(is_statement).count() > lines.len()
}

/// A passage's text without the lines that lead it: its headings, and its [`RECAP`].
pub fn body_of<'a>(text: &'a str, headings: &[String]) -> &'a str {
    let after = |from: usize| {
        let rest =
            headings[from + 1..].iter().try_fold(text.strip_prefix(&headings[from])?, |rest, heading| {
                rest.strip_prefix(HEADING_SEPARATOR)?.strip_prefix(heading)
            })?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('\n') }
    };
    let body = (0..headings.len()).find_map(after).unwrap_or(text);
    let recap =
        body.split_inclusive('\n').next().filter(|it| it.starts_with(RECAP[0]) && it.ends_with(RECAP[1]));
    &body[recap.map_or(0, str::len)..]
}

/// What the text after this passage may be about: the start of a last row that is long enough to go on
/// there, or else the end of the last paragraph that is no row or item.
pub fn lead_in(body: &str) -> &str {
    let mut lines = body.lines().rev().filter(|line| !line.trim().is_empty()).peekable();
    if let Some(long) = lines.next_if(|line| line.len() >= LONG_LINE_BYTES && Line::of(line) == Line::Row) {
        let start = &long[..long.floor_char_boundary(MAX_LEAD_IN_BYTES / 2)];
        return start.rsplit_once(' ').map_or(start, |(words, _)| words);
    }
    let line = lines.find(|line| Line::of(line) == Line::Text && !toggles_fence(line)).unwrap_or_default();
    let end = &line[line.ceil_char_boundary(line.len().saturating_sub(MAX_LEAD_IN_BYTES))..];
    match end.len() < line.len() {
        true => end.split_once(". ").or_else(|| end.split_once(' ')).map_or(end, |(_, rest)| rest),
        false => end,
    }
}
