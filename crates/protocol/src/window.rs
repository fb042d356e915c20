//! Cuts a question to an embedding model's window, so that the filter and the service embed the same text.

/// A tokenizer may read any length of unknown script as one token, so bytes are bounded too.
const MAX_BYTES_PER_TOKEN: usize = 8;
/// The start and end markers that models add.
pub const SPECIAL_TOKENS: usize = 2;
/// No window is taken to be smaller.
pub const MIN_TOKENS: usize = 4;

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

/// About the tokens that WordPiece and SentencePiece vocabularies give, and a little more for English.
pub fn estimate(text: &str) -> usize {
    let (mut tokens, mut letters, mut digits) = (0, 0usize, 0usize);
    for c in text.chars().chain([' ']) {
        if c.is_ascii_alphabetic() {
            letters += 1;
        } else if c.is_ascii_digit() {
            digits += 1;
        } else {
            let word = if letters > 0 && digits > 0 {
                (letters + digits) * 3 / 4
            } else {
                letters.div_ceil(6) + digits.div_ceil(2)
            };
            tokens += word + usize::from(!c.is_whitespace());
            (letters, digits) = (0, 0);
        }
    }
    tokens
}
