//! Cuts a question to an embedding model's window, so that the filter and the service embed the same text.

/// A tokenizer may read any length of unknown script as one token, so bytes are bounded too.
const MAX_BYTES_PER_TOKEN: usize = 8;
/// The start and end markers that models add.
pub const SPECIAL_TOKENS: usize = 2;
/// No window is taken to be smaller.
pub const MIN_TOKENS: usize = 4;
/// English has one of these in every few words, and other languages hardly ever.
const ENGLISH: [&str; 11] = ["the", "of", "and", "to", "is", "for", "that", "with", "are", "this", "be"];
const WORDS_AN_ENGLISH_ONE: usize = 25;

/// How much of a window `text` takes, if a tokenizer makes `tokens` of it.
pub fn size(text: &str, tokens: usize) -> usize {
    tokens.max(text.len().div_ceil(MAX_BYTES_PER_TOKEN))
}

/// A text that is too long keeps its start and its end, where questions usually are.
pub fn fit(text: &str, tokens: usize, size_of: &dyn Fn(&str) -> usize) -> String {
    let mut fitted = text.to_owned();
    while let size = size_of(&fitted)
        && size > tokens
    {
        fitted = ends(text, fitted.len() * tokens / size * 19 / 20);
    }
    fitted
}

/// The start and the end of `text`, in at most `bytes`.
pub fn ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.into();
    }
    let half = bytes.saturating_sub(1) / 2;
    [&text[..text.floor_char_boundary(half)], "\n", &text[text.ceil_char_boundary(text.len() - half)..]]
        .concat()
}

/// About the tokens that WordPiece and SentencePiece vocabularies give, and a little more for English. Many
/// vocabularies are English, and cut the words of any other language into much shorter pieces.
pub fn estimate(text: &str) -> usize {
    let (mut tokens, mut as_english, mut as_foreign) = (0, 0, 0);
    let (mut words, mut english_words) = (0, 0);
    for word in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        match word.bytes().filter(u8::is_ascii_digit).count() {
            0 => {
                as_english += word.len().div_ceil(6);
                as_foreign += if word.len() <= 3 { 1 } else { (2 * word.len()).div_ceil(5) };
                words += 1;
                english_words += usize::from(ENGLISH.iter().any(|it| it.eq_ignore_ascii_case(word)));
            }
            digits if digits == word.len() => tokens += digits.div_ceil(2),
            _ => tokens += word.len() * 3 / 4,
        }
    }
    tokens += text.chars().filter(|c| !c.is_ascii_alphanumeric() && !c.is_whitespace()).count();
    tokens + if english_words * WORDS_AN_ENGLISH_ONE >= words { as_english } else { as_foreign }
}

#[cfg(test)]
mod tests {
    use super::estimate;

    #[test]
    fn long_words_cost_more_in_a_text_that_is_not_english() {
        let english = "The application for the holiday is approved by a supervisor. ".repeat(9);
        let german = "Der Urlaubsantrag wird vom Vorgesetzten schriftlich genehmigt. ".repeat(9);
        assert!(estimate(&english) < english.len() / 3 && estimate(&german) > german.len() / 3);
    }
}
