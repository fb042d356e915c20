//! The token estimate, which works on sixteen bytes at once, equals its rules applied byte by byte. A long
//! body's samples give no less than all of it would.

use crate::Rng;
use llmgw_rag::body::counting::{counted, tokens_in};
use llmgw_rag::limits::MAX_COUNTED_BYTES;
use serde_json::{Value, json};

/// Costs are summed in these fractions of a token.
const TOKEN: usize = 16;
const LONGEST_ENGLISH_WORD: usize = 16;

fn plain_estimate(text: &str) -> usize {
    let (mut cost, mut english_left) = (0usize, 0usize);
    let mut rest = text.as_bytes();
    while let Some((&byte, after)) = rest.split_first() {
        if !byte.is_ascii_alphabetic() {
            let joins_word = byte == b' ' && after.first().is_some_and(u8::is_ascii_alphabetic);
            cost = cost.saturating_add(if joins_word { 0 } else { TOKEN });
            rest = after;
            continue;
        }
        let len = rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (word, after) = rest.split_at_checked(len).unwrap_or((rest, &[]));
        english_left =
            if looks_english(word) { english_reach(word).max(english_left.saturating_sub(1)) } else { 0 };
        cost = cost.saturating_add(word_cost(word, english_left > 0));
        rest = after;
    }
    cost.div_ceil(TOKEN).min(text.len())
}

fn word_cost(word: &[u8], is_english: bool) -> usize {
    let len = word.len();
    if word.iter().skip(1).any(u8::is_ascii_uppercase) {
        // Acronyms, identifiers and base64.
        len.saturating_mul(TOKEN * 7 / 8).saturating_add(TOKEN / 4)
    } else if !is_english {
        len.saturating_mul(TOKEN * 5 / 8).saturating_add(TOKEN / 2)
    } else if word.first().is_some_and(u8::is_ascii_uppercase) {
        // Names come from any language.
        TOKEN + len.saturating_sub(3) * (TOKEN * 3 / 8)
    } else {
        let rare_letters = word.iter().filter(|letter| matches!(letter, b'j' | b'k' | b'q' | b'x' | b'z'));
        TOKEN + len.saturating_sub(4) * (TOKEN / 4) + rare_letters.count() * (TOKEN * 3 / 4)
    }
}

fn looks_english(word: &[u8]) -> bool {
    let is_vowel = |letter: &u8| matches!(letter | 0x20, b'a' | b'e' | b'i' | b'o' | b'u' | b'y');
    let longest_cluster = word.len().saturating_sub(1).clamp(1, 4);
    word.len() <= LONGEST_ENGLISH_WORD && word.split(is_vowel).all(|cluster| cluster.len() <= longest_cluster)
}

/// For how many words, itself included, a word vouches that the text is English.
#[rustfmt::skip]
fn english_reach(word: &[u8]) -> usize {
    match word {
        b"the" | b"The" | b"and" | b"of" | b"that" | b"this" | b"This" | b"with" | b"from" | b"you" | b"your"
        | b"have" | b"which" | b"what" | b"What" | b"How" | b"they" | b"their" | b"were" | b"would" => 12,
        // These are words of other languages too.
        b"to" | b"in" | b"is" | b"for" | b"are" | b"was" | b"it" | b"be" | b"by" | b"or" | b"not" | b"can" => 5,
        _ => 0,
    }
}

/// In many languages, and code, numbers and the like.
fn texts() -> Vec<String> {
    let texts: Value = serde_json::from_str(include_str!("../cases/texts.json")).unwrap();
    texts.as_object().unwrap().values().map(|text| text.as_str().unwrap().into()).collect()
}

#[test]
fn the_estimate_follows_its_rules() {
    let words = "the The and of that this This with from you your have which what What How they their were would \
        to in is for are was it be by or not can a e y A Z b j k q x z st str @ [ ` { 7 é \0";
    let words: Vec<_> = words.split(' ').collect();
    let generated = (0..4000).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let gaps = rng.choice([&["", " "][..], &[" "], &["", "", "", "", "", "", "  ", ". "]]).unwrap();
        (0..rng.u8(..40)).flat_map(|_| [&words, gaps].map(|list| *rng.choice(list).unwrap())).collect()
    });
    for text in generated.chain(texts()) {
        assert_eq!(llmgw_rag::tokens::estimate(&text), plain_estimate(&text), "{text}");
    }
}

/// As Python writes it by default.
fn escaped_to_ascii(json: &str) -> String {
    let escape = |unit| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    json.encode_utf16().map(escape).collect()
}

#[test]
fn a_bodys_count_does_not_depend_on_how_its_json_is_written() {
    for text in texts() {
        let body = json!({"messages": [{"role": "user", "content": text}], "tools": [{"a": [1, "b"]}]});
        let (compact, alone) = (body.to_string(), llmgw_rag::tokens::estimate(&text));
        let tokens = counted(compact.as_bytes());
        assert!((alone + 20..alone * 21 / 20 + 60).contains(&tokens), "{tokens} for {alone}: {text}");
        for other in [format!("{body:#}"), escaped_to_ascii(&compact)] {
            assert_eq!(counted(other.as_bytes()), tokens, "{other}");
        }
    }
}

#[test]
fn samples_give_no_less_than_the_whole_body_and_little_more() {
    let (texts, mut ratios) = (texts(), Vec::new());
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        // Few kinds of text or many, in short runs or long ones, and one of them far more often than the rest.
        let kinds: Vec<_> = (0..rng.usize(1..6)).map(|_| rng.choice(&texts).unwrap()).collect();
        let (longest, rarity) = (rng.choice([1, 1, 4, 30]).unwrap(), rng.choice([1, 5, 40]).unwrap());
        let (size, mut len, mut messages) = (MAX_COUNTED_BYTES << rng.u8(..6), 0, Vec::new());
        while len <= size {
            let kind = if rng.usize(..rarity) == 0 { rng.choice(&kinds).unwrap() } else { &kinds[0] };
            let content = kind.repeat(rng.usize(1..=longest));
            len += content.len();
            messages.push(json!({"role": "user", "content": content}));
        }
        let body = json!({"messages": messages}).to_string();
        let body = if rng.bool() { escaped_to_ascii(&body) } else { body };
        ratios.push(tokens_in(body.as_bytes()) as f64 / counted(body.as_bytes()) as f64);
    }
    ratios.sort_by(f64::total_cmp);
    let (least, median, most) = (ratios[0], ratios[150], ratios[299]);
    assert!(least >= 1.0 && median <= 1.04 && most <= 1.3, "{least} {median} {most}");
}

#[test]
fn records_of_any_length_do_not_fall_in_step_with_the_samples() {
    let size = 1 << 20;
    for period in [256, 512, 1024, 2048, 4096, 8192] {
        for shift in (0..period).step_by(period / 8) {
            let record = "the text".repeat(period / 16) + &"7".repeat(period / 2);
            let body = &record.repeat(size / period + 1).into_bytes()[shift..][..size];
            assert!(tokens_in(body) >= counted(body), "{period} {shift}");
        }
    }
}
