//! Fonts that draw Greek letters, signs and pictures at the codes of Latin letters: `m` in Symbol is `μ`.

/// Stands for a character that is shown, but that the file does not name.
pub(crate) const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// The Symbol font from code 0x20, and from 0xA0.
const SYMBOL_LOW: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_\
    ‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓\
    ◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SymbolFont {
    Symbol,
    Wingdings,
    Wingdings2,
    Wingdings3,
    Webdings,
    Dingbats,
}

impl SymbolFont {
    /// By a name as Office, CSS or a PDF writes it. "Segoe UI Symbol" and its like are Unicode fonts.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.split_once('+').map_or(name, |(_subset, name)| name);
        let family = name.split([',', '-']).next()?.bytes().filter(u8::is_ascii_alphanumeric);
        Some(match &family.map(|byte| byte.to_ascii_lowercase()).collect::<Vec<u8>>()[..] {
            b"symbol" | b"symbolmt" => Self::Symbol,
            b"wingdings" => Self::Wingdings,
            b"wingdings2" => Self::Wingdings2,
            b"wingdings3" => Self::Wingdings3,
            b"webdings" => Self::Webdings,
            b"zapfdingbats" | b"itczapfdingbats" | b"monotypesorts" => Self::Dingbats,
            _ => return None,
        })
    }

    pub fn read(self, text: &str) -> String {
        text.chars().map(|c| self.character(c)).collect()
    }

    /// Windows gives these fonts' codes a second place, from U+F000. All other characters are what they say.
    pub fn character(self, c: char) -> char {
        let code = u32::from(c);
        match u8::try_from(if is_font_code(c) { code - 0xf000 } else { code }) {
            Ok(0x20 | 0xa0) => ' ',
            Ok(code @ 0x21..) => self.at(code).unwrap_or(UNKNOWN),
            _ => c,
        }
    }

    fn at(self, code: u8) -> Option<char> {
        let from = |first: u8, characters: &str| characters.chars().nth(usize::from(code - first));
        Some(match (self, code) {
            (Self::Symbol, ..0x7f) => from(0x20, SYMBOL_LOW)?,
            (Self::Symbol, 0xa0..) => from(0xa0, SYMBOL_HIGH)?,
            (Self::Wingdings, 0x21..=0x2a) => from(0x21, "✏✂✁👓🔔📖🕯☎✆✉")?,
            (Self::Wingdings, 0x41..=0x4f) => from(0x41, "✌👌👍👎☜☞☝☟🖐☺😐☹💣☠⚐")?,
            (Self::Wingdings, 0x51..=0x54) => from(0x51, "✈☼💧❄")?,
            (Self::Wingdings, 0x6c..=0x78) => from(0x6c, "●❍■☐☐☐☐⬧⧫◆❖⬥☒")?,
            (Self::Wingdings, 0x80..=0x95) => from(0x80, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿")?,
            (Self::Wingdings, 0x9e..=0xab) => from(0x9e, "·•▪○○○◉◎○▪☐▲✦★")?,
            (Self::Wingdings, 0xd7..=0xda) => from(0xd7, "◄➢▲▼")?,
            (Self::Wingdings, 0xdf..=0xf4) => from(0xdf, "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳")?,
            (Self::Wingdings, 0xfb..=0xfe) => from(0xfb, "✗✓☒☑")?,
            (Self::Wingdings2, 0x4f..=0x54) => from(0x4f, "✗✓☒☑☒☒")?,
            (Self::Wingdings2, 0x69..=0x7e) => from(0x69, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿")?,
            (Self::Wingdings2, 0x95..=0x98) => '●',
            (Self::Wingdings2, 0x99..=0x9c) => '○',
            (Self::Wingdings2, 0x9f..=0xa2) => '■',
            (Self::Wingdings2, 0x2a | 0xa3..=0xa5) => '☐',
            (Self::Wingdings3, 0x21..=0x28) => from(0x21, "←→↑↓↖↗↙↘")?,
            (Self::Wingdings3, 0x66..=0x77) => from(0x66, "←→↑↓↖↗↙↘↔↕▲▼△▽◀▶◁▷")?,
            (Self::Wingdings3, 0x7c..=0x84) => from(0x7c, "◀▶▲▼▲▲▼◀▶")?,
            (Self::Webdings, 0x33..=0x36) => from(0x33, "◀▶▲▼")?,
            (Self::Webdings, 0x61) => '✓',
            (Self::Webdings, 0x63) => '☐',
            (Self::Webdings, 0x3c | 0x67) => '■',
            (Self::Webdings, 0x3d | 0x6e) => '●',
            (Self::Webdings, 0x72) => '✗',
            (Self::Dingbats, 0x33..=0x38) => from(0x33, "✓✔✕✖✗✘")?,
            (Self::Dingbats, 0x48) => '★',
            (Self::Dingbats, 0x6c..=0x76) => from(0x6c, "●❍■☐☐☐☐▲▼◆❖")?,
            _ => return None,
        })
    }
}

/// Whether a character is a symbol font's code, in the private area.
pub(crate) fn is_font_code(c: char) -> bool {
    ('\u{f020}'..='\u{f0ff}').contains(&c)
}
