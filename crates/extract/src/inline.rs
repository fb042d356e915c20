//! Writes formatting that carries meaning as plain text would: `10^6`, `H₂O`, `~~30~~ 60 days`, `1/12`.
//!
//! Powers are written with `^`, and not as `10⁶`, because search folds that to `106`.

use llmgw_protocol::links::{is_address, without_addresses};

use crate::symbols::SymbolFont;

pub(crate) const STRUCK: &str = "~~";
/// Longer raised or lowered text is small print, and no power or index.
const MAX_SCRIPT_CHARS: usize = 40;
/// Longer struck text is marked sentence by sentence, so that no passage gets a part without its marks.
const MAX_STRUCK_BYTES: usize = 200;
const ORDINALS: [&str; 10] = ["st", "nd", "rd", "th", "er", "re", "ère", "ème", "º", "ª"];

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) enum Position {
    #[default]
    Normal,
    Raised,
    Lowered,
    /// A fraction or a root, which needs brackets if something is multiplied with it.
    Term,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) struct Style {
    pub position: Position,
    pub is_struck: bool,
    pub font: Option<SymbolFont>,
}

impl Style {
    pub fn at(self, position: Position) -> Self {
        Self { position, ..self }
    }
}

struct Run {
    text: String,
    position: Position,
    is_struck: bool,
}

/// The text of a paragraph or a cell, as it is collected.
#[derive(Default)]
pub(crate) struct Inline {
    runs: Vec<Run>,
    bytes: usize,
}

pub(crate) fn checkbox(is_checked: bool) -> &'static str {
    if is_checked { "[x]" } else { "[ ]" }
}

impl Inline {
    pub fn push(&mut self, text: &str, style: Style) {
        let Style { position, is_struck, font } = style;
        if let Some(font) = font {
            return self.push(&font.read(text), Style { font: None, ..style });
        }
        self.bytes += text.len();
        match self.runs.last_mut() {
            _ if text.is_empty() => {}
            Some(last)
                if (last.position, last.is_struck) == (position, is_struck) && position != Position::Term =>
            {
                last.text.push_str(text);
            }
            _ => self.runs.push(Run { text: text.to_owned(), position, is_struck }),
        }
    }

    pub fn plain(&mut self, text: &str) {
        self.push(text, Style::default());
    }

    /// Grows with every piece of text, which shows whether a link had any.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn last_char(&self) -> Option<char> {
        self.runs.last()?.text.chars().next_back()
    }

    /// Adds a word with spaces around it, such as the value of a form's field.
    pub fn word(&mut self, text: &str, style: Style) {
        if self.last_char().is_some_and(|c| !c.is_whitespace()) {
            self.push(" ", style);
        }
        self.push(text, Style { font: None, ..style });
        self.push(" ", style);
    }

    /// Adds the address of the link whose text has just ended, unless that text shows it.
    pub fn link(&mut self, target: &str) {
        let Some(address) = address(target) else { return };
        let mut space = String::new();
        while let Some(last) = self.runs.last_mut() {
            space.insert_str(0, &last.text.split_off(last.text.trim_end().len()));
            if !last.text.is_empty() {
                if !shows(&last.text, &address) {
                    self.plain(&format!(" <{address}>"));
                }
                break;
            }
            self.runs.pop();
        }
        self.plain(&space);
    }

    pub fn fraction(&mut self, numerator: &str, denominator: &str, style: Style) {
        self.push(&format!("{}/{}", operand(numerator), operand(denominator)), style.at(Position::Term));
    }

    pub fn root(&mut self, degree: &str, radicand: &str, style: Style) {
        let text = match degree.trim() {
            "" | "2" => format!("√{}", operand(radicand)),
            degree => format!("{}^(1/{})", operand(radicand), operand(degree)),
        };
        self.push(&text, style.at(Position::Term));
    }

    /// Adds an index or an exponent, which may have some of its own.
    pub fn script(&mut self, text: &str, position: Position, style: Style) {
        self.push(text.trim(), style.at(position));
    }

    pub fn take(&mut self) -> String {
        let mut runs = std::mem::take(self).runs;
        if let [Run { text, position: Position::Normal, is_struck: false }] = &mut runs[..] {
            return std::mem::take(text);
        }
        let mut text = String::new();
        let mut is_after_struck = false;
        for stretch in runs.chunk_by(|a, b| a.is_struck == b.is_struck) {
            if stretch[0].is_struck {
                let mut struck = String::new();
                write(stretch, &mut struck);
                is_after_struck = !struck.trim().is_empty();
                strike(&struck, &mut text);
                continue;
            }
            if is_after_struck && text.ends_with('~') && stretch[0].text.starts_with(char::is_alphanumeric) {
                text.push(' ');
            }
            write(stretch, &mut text);
        }
        text
    }
}

/// A link's target as it can stand in text. `None` if it has no meaning outside its document or site.
pub(crate) fn address(target: &str) -> Option<String> {
    let target = target.trim();
    let (scheme, rest) = match target.strip_prefix("//") {
        Some(_) => ("https", target),
        None => target.split_once(':')?,
    };
    let rest = rest.replace(' ', "%20").replace('<', "%3C").replace('>', "%3E");
    Some(format!("{}:{rest}", scheme.to_ascii_lowercase())).filter(|address| is_address(address))
}

/// Whether text ends in an address, as people write it.
pub(crate) fn shows(text: &str, address: &str) -> bool {
    let bare = address.split_once(':').map_or(address, |(_, rest)| rest.trim_matches('/'));
    text.trim_end_matches(['/', '.', ',', ';', ')', '>']).ends_with(bare.strip_prefix("www.").unwrap_or(bare))
}

/// Text as it is judged: without the addresses and marks that were added to it.
pub(crate) fn unmarked(text: &str) -> String {
    without_addresses(text).replace(STRUCK, "")
}

fn write(mut runs: &[Run], text: &mut String) {
    while let [run, rest @ ..] = runs {
        runs = rest;
        let core = run.text.trim();
        if run.position == Position::Normal || core.is_empty() {
            text.push_str(&run.text);
            continue;
        }
        let (before, after) = run.text.split_at(run.text.len() - run.text.trim_start().len());
        let after = &after[core.len()..];
        text.push_str(before);
        if let (Position::Raised, [slash, below, rest @ ..]) = (run.position, rest)
            && matches!(&*slash.text, "/" | "⁄")
            && below.position == Position::Lowered
        {
            separate(text);
            text.extend([core, "/", &below.text]);
            runs = rest;
            continue;
        }
        let next = rest.first().filter(|_| after.is_empty());
        match run.position {
            Position::Term => term(core, next, text),
            position => {
                let following = next.filter(|next| next.position == Position::Normal);
                script(core, position, following.map_or("", |next| &next.text), text);
            }
        }
        text.push_str(after);
    }
}

fn separate(text: &mut String) {
    if text.ends_with(char::is_alphanumeric) {
        text.push(' ');
    }
}

fn term(core: &str, next: Option<&Run>, text: &mut String) {
    let binds = |next: &Run| {
        next.position != Position::Normal || next.text.starts_with(|c: char| c.is_alphanumeric() || c == '(')
    };
    if next.is_some_and(binds) {
        text.extend(["(", core, ")"]);
    } else {
        separate(text);
        text.push_str(core);
    }
}

fn script(core: &str, position: Position, following: &str, text: &mut String) {
    let is_raised = position == Position::Raised;
    let is_after_number = text.ends_with(|c: char| c.is_ascii_digit());
    let is_glued = following.starts_with(char::is_alphanumeric);
    if core.chars().count() > MAX_SCRIPT_CHARS {
        separate(text);
        text.extend([core, if is_glued { " " } else { "" }]);
    } else if is_raised && is_after_number && core == "o" && following.starts_with(['C', 'F']) {
        text.push('°');
    } else if !core.contains(|c: char| c.is_alphanumeric() || c == '∞')
        || core.starts_with('[') && core.ends_with(']')
        || is_raised && is_after_number && ORDINALS.contains(&core.to_lowercase().as_str())
    {
        text.push_str(core);
    } else if !is_raised && core.bytes().all(|byte| byte.is_ascii_digit()) {
        text.extend(core.chars().filter_map(|digit| char::from_u32(u32::from('₀') + digit.to_digit(10)?)));
    } else if is_raised && text.is_empty() {
        // The number at the start of a footnote.
        text.extend(["^", core, if is_glued { " " } else { "" }]);
    } else {
        let unsigned = core.trim_start_matches(['-', '−', '+']);
        let is_plain = is_number(unsigned) || unsigned.chars().all(char::is_alphabetic) || core == "∞";
        text.push(if is_raised { '^' } else { '_' });
        if is_plain && !is_glued || is_bracketed(core) {
            text.push_str(core);
        } else {
            text.extend(["(", core, ")"]);
        }
    }
}

fn is_number(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','))
}

fn is_bracketed(text: &str) -> bool {
    let inner = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let step =
        |depth: usize, c| if c == ')' { depth.checked_sub(1) } else { Some(depth + usize::from(c == '(')) };
    inner.is_some_and(|inner| inner.chars().try_fold(0, step).is_some())
}

fn operand(text: &str) -> String {
    let text = text.trim();
    if is_number(text) || text.chars().count() == 1 || is_bracketed(text) {
        text.to_owned()
    } else {
        format!("({text})")
    }
}

fn strike(struck: &str, text: &mut String) {
    let is_long = struck.len() > MAX_STRUCK_BYTES;
    let lines = struck.split_inclusive('\n');
    for part in lines.flat_map(|line| line.split_inclusive(if is_long { ". " } else { "\n" })) {
        let core = part.trim();
        let (before, after) = part.split_at(part.len() - part.trim_start().len());
        text.push_str(before);
        if !core.is_empty() {
            separate(text);
            text.extend([STRUCK, core, STRUCK, &after[core.len()..]]);
        }
    }
}
