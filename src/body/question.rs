//! The text that is searched for, and how it is cut to its start and its end.

use super::json::{outside_escapes, unescape};
use crate::tokens;
use llmgw_protocol::{EmbeddingModel, MAX_QUERY_BYTES, window};
use std::borrow::Cow;

/// Room for the special tokens that an embedding model puts around its input.
const SPECIAL_TOKENS: usize = 4;

/// Escaped texts, decoded, joined by newlines, trimmed, and cut to `max_bytes`.
pub fn text_of(parts: &[&[u8]], max_bytes: usize) -> String {
    let whole = if let [only] = parts {
        ends_of(only, max_bytes)
    } else {
        let mut parts = parts.iter();
        let mut texts = enough_of(&mut parts, max_bytes);
        texts.extend(enough_of(&mut parts.rev(), max_bytes).into_iter().rev());
        texts.join("\n").into()
    };
    cut(whole.trim(), max_bytes).into_owned()
}

pub fn bounded(text: &str) -> String {
    cut(text.trim(), MAX_QUERY_BYTES).into_owned()
}

/// Decodes parts until they alone would fill `max_bytes`.
fn enough_of<'a>(parts: &mut dyn Iterator<Item = &&'a [u8]>, max_bytes: usize) -> Vec<Cow<'a, str>> {
    let (mut texts, mut len) = (Vec::new(), 0);
    while len <= max_bytes
        && let Some(part) = parts.next()
    {
        let text = ends_of(part, max_bytes);
        len += text.trim().len();
        texts.push(text);
    }
    texts
}

/// The questions in the order asked.
pub fn joined(earlier: &[String], question: &str) -> String {
    earlier.iter().map(String::as_str).chain([question]).collect::<Vec<_>>().join("\n")
}

/// As much of them as a search takes, or nothing when the last stands alone.
pub fn conversation(earlier: &[String], question: &str) -> Option<String> {
    (!earlier.is_empty()).then(|| cut(&joined(earlier, question), MAX_QUERY_BYTES).into_owned())
}

/// The model's prefix, and as much of `text` as the retrieval service would embed for its own searches.
pub fn embedding_input(text: &str, model: &EmbeddingModel) -> String {
    match model.built_in {
        // The service has the tokenizer, and is asked to cut.
        Some(true) => [&model.query_prefix, text].concat(),
        Some(false) => {
            let size = |text: &str| window::size(text, window::estimate(text));
            let room = (model.max_tokens as usize)
                .saturating_sub(window::SPECIAL_TOKENS + size(&model.query_prefix));
            model.query_prefix.clone() + &window::fit(text, room.max(window::MIN_TOKENS), &size)
        }
        None => cautious_input(text, model),
    }
}

/// The model's prefix, and as much of `text` as fits its window with any tokenizer.
pub fn cautious_input(text: &str, model: &EmbeddingModel) -> String {
    let overhead = tokens::estimate(&model.query_prefix) + SPECIAL_TOKENS;
    let room = (model.max_tokens as usize).saturating_sub(overhead).max(SPECIAL_TOKENS);
    let mut kept = cut(text, room.saturating_mul(8));
    // No text is estimated at more than a token a byte, so this ends.
    while kept.len() > room
        && let estimate = tokens::estimate(&kept)
        && estimate > room
    {
        kept = cut(text, kept.len() * room / estimate);
    }
    [&model.query_prefix, &*kept].concat()
}

/// At most `max_bytes` of the start and the end, with a newline between.
fn cut(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = text.get(..text.floor_char_boundary(max_bytes.saturating_sub(1) / 2)).unwrap_or_default();
    let tail_len = max_bytes.saturating_sub(head.len() + 1);
    let tail = text.get(text.ceil_char_boundary(text.len() - tail_len)..).unwrap_or_default();
    [head, tail].join("\n").into()
}

/// Decodes a string, leaving out a middle that would be cut anyway: it may be megabytes.
fn ends_of(raw: &[u8], max_bytes: usize) -> Cow<'_, str> {
    // An escape takes at most six bytes for one, so this holds half of `max_bytes` and some to spare.
    let end = 4 * max_bytes;
    if raw.len() > 2 * end {
        let head = unescape(raw.get(..end).unwrap_or_default());
        let tail = unescape(raw.get(outside_escapes(raw, raw.len() - end)..).unwrap_or_default());
        if head.trim_start().len().min(tail.trim_end().len()) > max_bytes / 2 + 16 {
            return [head, tail].concat().into();
        }
    }
    unescape(raw)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::body::json::Reader;
    use llmgw_protocol::MAX_ANSWER_BYTES;

    #[test]
    fn leaving_out_the_middle_changes_nothing() {
        let pieces = ["a", " ", "\\\\", "\\n", "\\u0041", "\\ud83d\\ude42", "年", "\\\"", "u", "n"];
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let some: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.choice(pieces).unwrap()).collect();
            let inside: String = (0..70_000).map(|_| *rng.choice(&some).unwrap()).collect();
            let json = format!("\"{}{inside}\"", " ".repeat(rng.usize(..2) * 40_000));
            let whole: String = serde_json::from_str(&json).unwrap();
            let value = Reader::new(json.as_bytes()).value().unwrap();
            for max in [MAX_QUERY_BYTES, MAX_ANSWER_BYTES] {
                assert_eq!(text_of(&[value.inside()], max), cut(whole.trim(), max), "seed {seed}");
            }
        }
    }

    #[test]
    fn leaving_out_the_middle_parts_changes_nothing() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let part = |_| rng.choice(["a", " ", "é ", "b"]).unwrap().repeat(rng.usize(..5000));
            let texts: Vec<_> = (0..seed % 24).map(part).collect();
            let quoted: Vec<_> = texts.iter().map(|text| format!("\"{text}\"")).collect();
            let parts: Vec<_> =
                quoted.iter().map(|json| Reader::new(json.as_bytes()).value().unwrap().inside()).collect();
            for max in [MAX_QUERY_BYTES, MAX_ANSWER_BYTES] {
                assert_eq!(text_of(&parts, max), cut(texts.join("\n").trim(), max), "seed {seed}");
            }
        }
    }

    #[test]
    fn any_window_gets_an_input() {
        for max_tokens in [0, 1, 5, 9, 64, u32::MAX] {
            let model = EmbeddingModel {
                name: "m".into(),
                query_prefix: "query: ".into(),
                max_tokens,
                built_in: None,
            };
            for text in ["🙂".repeat(2000), "7".repeat(8000), "a".into()] {
                let input = embedding_input(&text, &model);
                assert!(input.len() > model.query_prefix.len());
                assert!(tokens::estimate(&input) <= (max_tokens as usize).max(16));
            }
        }
    }
}
