//! Other ways in which people write the same token. Passages and questions both get the terms of all of them.

use std::borrow::Cow;

/// A longer token is no word, but data or text without spaces.
const MAX_TOKEN_BYTES: usize = 128;
/// The article, alone or behind a conjunction or preposition. Longest first.
const ARTICLES: [&str; 13] = ["وال", "بال", "كال", "فال", "لل", "ال", "וה", "שה", "מה", "ה", "ב", "ל", "ו"];
const MIN_LETTERS_AFTER_ARTICLE: usize = 3;
const THOUSANDS_SEPARATORS: [char; 6] = [',', '.', '\'', '’', '\u{a0}', '\u{202f}'];

/// `C++` and `C#` would otherwise both be `C`.
pub fn with_signs_spelt(token: &str) -> Cow<'_, str> {
    if !token.contains(['+', '#']) {
        return token.into();
    }
    let (mut spelt, mut rest) = (String::new(), token);
    while let Some(letter) = rest.chars().next() {
        let stands_alone =
            letter.is_ascii_alphabetic() && !spelt.ends_with(|c: char| c.is_ascii_alphanumeric());
        spelt.push(letter);
        rest = &rest[letter.len_utf8()..];
        for (sign, name) in [("++", "pp"), ("#", "sharp")] {
            let after =
                rest.strip_prefix(sign).filter(|it| !it.starts_with(|c: char| c.is_ascii_alphabetic()));
            if let Some(after) = after.filter(|_| stands_alone) {
                spelt.push_str(name);
                rest = after;
                break;
            }
        }
    }
    spelt.into()
}

pub fn variants(token: &str) -> Vec<String> {
    if token.len() > MAX_TOKEN_BYTES || token.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let word = token.trim_matches(|c: char| !c.is_alphanumeric());
    [split_at_case, without_umlauts, without_article, without_separators, with_whole_year]
        .into_iter()
        .filter_map(|variant| variant(word))
        .collect()
}

/// `getUserById` and `HTTPServer`, but not `VPCs`.
fn split_at_case(word: &str) -> Option<String> {
    let letters: Vec<char> = word.chars().collect();
    let is_lower = |at: usize| letters.get(at).is_some_and(|c| c.is_lowercase());
    let mut split = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let ends_acronym = || letters[at - 1].is_uppercase() && is_lower(at + 1) && is_lower(at + 2);
        if at > 0 && letter.is_uppercase() && (is_lower(at - 1) || ends_acronym()) {
            split.push(' ');
        }
        split.push(letter);
    }
    (split.len() > word.len()).then_some(split)
}

fn without_umlauts(word: &str) -> Option<String> {
    let plain = [("ä", "ae"), ("ö", "oe"), ("ü", "ue"), ("ø", "oe"), ("å", "aa"), ("\u{308}", "e")];
    let lower = (!word.is_ascii()).then(|| word.to_lowercase())?;
    Some(plain.iter().fold(lower.clone(), |word, (from, to)| word.replace(from, to)))
        .filter(|it| *it != lower)
}

fn without_article(word: &str) -> Option<String> {
    let plain = (!word.is_ascii()).then(|| String::from_iter(super::terms::normalise(word)))?;
    let mut rests = ARTICLES.iter().filter_map(|article| plain.strip_prefix(article));
    rests.find(|rest| rest.chars().count() >= MIN_LETTERS_AFTER_ARTICLE).map(String::from)
}

/// `1,500.00` gives `1500`.
fn without_separators(word: &str) -> Option<String> {
    let mut groups = word.split(THOUSANDS_SEPARATORS);
    let is_number = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first =
        groups.next().filter(|it| is_number(it) && (1..=3).contains(&it.len()) && !it.starts_with('0'))?;
    let thousands: String = groups.take_while(|group| is_number(group) && group.len() == 3).collect();
    (!thousands.is_empty()).then(|| format!("{first}{thousands}"))
}

/// `FY23` is the fiscal year 2023.
fn with_whole_year(word: &str) -> Option<String> {
    let year = word.get(..2).filter(|start| start.eq_ignore_ascii_case("fy")).map(|_| &word[2..])?;
    let year = year.trim_start_matches(['\'', '’', '-']);
    (year.len() == 2 && year.bytes().all(|byte| byte.is_ascii_digit())).then(|| format!("20{year}"))
}
