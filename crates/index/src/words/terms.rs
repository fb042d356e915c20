//! Turns text in any script into the terms that BM25 counts, without knowing its language.
//!
//! After a change to what a text gives, raise `columns::FORMAT`, so that saved indexes are built anew.

use super::spellings;
use llmgw_protocol::links::around_addresses;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::FxHashSet;
use std::{collections::HashMap, sync::LazyLock};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use xxhash_rust::xxh3::xxh3_64;

/// The hash of a term's text.
pub type Term = u64;

/// Words that begin alike are mostly related, which stands in for a stemmer in any suffixing language.
const PREFIX_CHARS: usize = 5;
pub const COMMON_WORD_WEIGHT: f32 = 0.1;
/// Frequent in English questions and greetings, and too rare in documents for their statistics to discount them.
const COMMON_WORDS: &str = "a about an and any are as at be been but by can could did do does for from had has have \
    how i if in into is it its many me much my of on or our please s should so t tell than that the their them then \
    there these they this those to us was we were what when where which who whom why will with would you your \
    fy hello hey hi ok okay thank thanks";
static COMMON: LazyLock<FxHashSet<&str>> = LazyLock::new(|| COMMON_WORDS.split(' ').collect());

/// The distinct terms of a passage in order, each with its count, and its length.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Terms {
    counts: Vec<(Term, u8)>,
    length: u32,
}

impl Terms {
    pub fn of(text: &str) -> Self {
        Analyser::default().terms(text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Term, u8)> {
        self.counts.iter().copied()
    }

    pub fn count(&self, term: Term) -> Option<u8> {
        self.counts.binary_search_by_key(&term, |it| it.0).ok().map(|at| self.counts[at].1)
    }

    pub fn length(&self) -> u32 {
        self.length
    }

    /// Counts each of these once more. The length stays.
    pub fn add(&mut self, terms: impl Iterator<Item = Term>) {
        for term in terms {
            match self.counts.binary_search_by_key(&term, |it| it.0) {
                Ok(at) => self.counts[at].1 = self.counts[at].1.saturating_add(1),
                Err(at) => self.counts.insert(at, (term, 1)),
            }
        }
    }
}

/// Analyses each distinct token once, which is most of the work for a batch of passages.
#[derive(Default)]
pub struct Analyser<'a> {
    /// Where a token's terms are in `terms`, and what it adds to a length.
    known: HashMap<&'a str, (std::ops::Range<usize>, u32)>,
    terms: Vec<Term>,
}

impl<'a> Analyser<'a> {
    pub fn terms(&mut self, text: &'a str) -> Terms {
        let (mut all, mut length) = (Vec::new(), 0);
        for token in around_addresses(text).flat_map(str::split_ascii_whitespace) {
            let (range, size) = self.known.entry(token).or_insert_with(|| {
                let (start, (terms, size)) = (self.terms.len(), token_terms(token));
                self.terms.extend(terms.iter().map(|it| it.term));
                (start..self.terms.len(), size)
            });
            all.extend_from_slice(&self.terms[range.clone()]);
            length += *size;
        }
        all.sort_unstable();
        let counted = |same: &[Term]| (same[0], same.len().try_into().unwrap_or(u8::MAX));
        Terms { counts: all.chunk_by(Term::eq).map(counted).collect(), length }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct WeightedTerm {
    pub term: Term,
    /// What it counts for in a question, before its rarity.
    pub weight: f32,
    /// Whether it comes from another spelling of what was written.
    pub is_variant: bool,
}

/// The terms of a text without spaces, and what it adds to the length of a passage.
pub(super) fn token_terms(token: &str) -> (Vec<WeightedTerm>, u32) {
    let (mut terms, mut length) = (Vec::new(), 0);
    analyse(&spellings::with_signs_spelt(token), &mut |term, weight, size| {
        terms.push(WeightedTerm { term: xxh3_64(term.as_bytes()), weight, is_variant: false });
        length += size;
    });
    for variant in spellings::variants(token) {
        analyse(&variant, &mut |term, weight, _| {
            let term = xxh3_64(term.as_bytes());
            if terms.iter().all(|known| known.term != term) {
                terms.push(WeightedTerm { term, weight, is_variant: true });
            }
        });
    }
    (terms, length)
}

/// The term of one word's stem.
pub(super) fn stem_term(word: &str) -> Term {
    xxh3_64(stem(word).as_bytes())
}

/// As a word of a document's name or title. Only the document's first passage is posted under it.
pub fn as_name(term: Term) -> Term {
    !term
}

/// Every document's first passage is posted under it, which counts the documents.
pub const DOCUMENT: Term = 0;

/// Takes a term, its weight in a question, and what it adds to the length of a passage.
type Emit<'a> = dyn FnMut(&str, f32, u32) + 'a;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Of a script that puts spaces between words.
    Spaced,
    /// Chinese, Japanese and Korean: one character can be a word.
    Ideographic,
    /// Thai, Lao, Khmer, Burmese and Tibetan: letters without spaces.
    Unspaced,
    Other,
}

pub(super) fn class(c: char) -> Class {
    match c as u32 {
        _ if !c.is_alphanumeric() && !is_combining_mark(c) => Class::Other,
        0x0E00..=0x109F | 0x1780..=0x17FF => Class::Unspaced,
        0x1100..=0x11FF | 0x3005..=0x9FFF | 0xAC00..=0xD7FF | 0xF900..=0xFAFF | 0x20000..=0x323AF => {
            Class::Ideographic
        }
        _ => Class::Spaced,
    }
}

fn is_joiner(c: char) -> bool {
    matches!(c, '-' | '_' | '.' | '/' | ':' | ',' | '\u{2010}'..='\u{2013}')
}

/// Drops what people write in more than one way: letter case, width, accents and optional vowel marks.
pub(super) fn normalise(text: &str) -> Vec<char> {
    use caseless::Caseless;
    if text.is_ascii() {
        return text.chars().map(|c| c.to_ascii_lowercase()).collect();
    }
    let is_optional = |c: &char| {
        matches!(*c as u32, 0xAD | 0x300..=0x36F | 0x640 | 0x64B..=0x65F | 0x670 | 0x200C | 0x200D | 0xFE00..=0xFE0F)
            || (matches!(*c as u32, 0x591..=0x5C7) && is_combining_mark(*c))
    };
    let plain = |c| match c {
        'ı' => 'i',
        'ø' => 'o',
        'ł' => 'l',
        'đ' | 'ð' => 'd',
        'ى' | 'ی' => 'ي',
        'ک' => 'ك',
        '٠'..='٩' | '۰'..='۹' => char::from(b'0' + (c as u32 & 0xF) as u8),
        other => other,
    };
    text.nfkd().default_case_fold().nfkd().filter(|c| !is_optional(c)).map(plain).nfc().collect()
}

fn analyse(text: &str, emit: &mut Emit) {
    let text = normalise(text);
    let mut rest = &text[..];
    while let Some(&first) = rest.first() {
        let kind = class(first);
        let continues = |at: usize| {
            let joins_words =
                || is_joiner(rest[at]) && rest.get(at + 1).is_some_and(|&next| class(next) == kind);
            class(rest[at]) == kind || (kind == Class::Spaced && joins_words())
        };
        let (run, after) = rest.split_at((1..rest.len()).find(|&at| !continues(at)).unwrap_or(rest.len()));
        match kind {
            Class::Spaced => compound(run, emit),
            Class::Ideographic => {
                grams(run, 1, emit);
                grams(run, 2, emit);
            }
            Class::Unspaced => {
                grams(run, run.len().min(2), emit);
                grams(run, 3, emit);
            }
            Class::Other => {}
        }
        rest = after;
    }
}

fn grams(run: &[char], length: usize, emit: &mut Emit) {
    run.windows(length).for_each(|gram| emit(&String::from_iter(gram), 0.5, 1));
}

/// `ERR-4012`, `err_4012` and `ERR4012` all give `err`, `4012` and `err4012`.
fn compound(run: &[char], emit: &mut Emit) {
    let words = run.split(|&c| is_joiner(c));
    let parts: Vec<&[char]> =
        words.flat_map(|word| word.chunk_by(|a, b| a.is_numeric() == b.is_numeric())).collect();
    parts.iter().for_each(|part| word(part, emit));
    if parts.len() > 1 {
        let mut whole = String::new();
        for part in parts {
            // 3.14 is not 314.
            if whole.ends_with(char::is_numeric) && part[0].is_numeric() {
                whole.push('.');
            }
            whole.extend(part);
        }
        emit(&stem(&whole), 0.5, 1);
    }
}

pub(super) fn is_common(word: &str) -> bool {
    COMMON.contains(word)
}

fn word(letters: &[char], emit: &mut Emit) {
    let word = String::from_iter(letters);
    let weight = if is_common(&word) { COMMON_WORD_WEIGHT } else { 1.0 };
    if letters[0].is_numeric() {
        return emit(&word, weight, 1);
    }
    let stem = stem(&word);
    let prefix: Vec<char> = stem.chars().take(PREFIX_CHARS).collect();
    if prefix.len() < PREFIX_CHARS {
        // A short stem is its own prefix, so one term does for both.
        return emit(&stem, weight, 2);
    }
    emit(&stem, weight / 2.0, 1);
    emit(&prefix.into_iter().chain(['*']).collect::<String>(), weight / 2.0, 1);
}

fn stem(word: &str) -> String {
    let algorithm = match word.chars().next().map_or(0, u32::from) {
        0x370..=0x3FF => Algorithm::Greek,
        0x400..=0x4FF => Algorithm::Russian,
        0x600..=0x6FF => Algorithm::Arabic,
        0xB80..=0xBFF => Algorithm::Tamil,
        _ => Algorithm::English,
    };
    Stemmer::create(algorithm).stem(word).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the question's weight that the passage holds.
    fn found(question: &str, passage: &str) -> f32 {
        let (question, passage) = (crate::words::question_terms(question), Terms::of(passage));
        let held = question.iter().filter(|it| passage.iter().any(|(term, _)| term == it.term));
        held.map(|it| it.weight).sum::<f32>() / question.iter().map(|it| it.weight).sum::<f32>()
    }

    #[test]
    fn a_word_is_found_however_it_is_written() {
        for (question, passage) in [
            ("年假", "员工每年享有年假二十天"),
            ("猫", "办公室里不能养猫"),
            ("有給休暇", "社員の有給休暇は二十日です"),
            ("パスワード", "ﾊﾟｽﾜｰﾄﾞを変更"),
            ("휴가", "연차휴가는 이십일입니다"),
            ("วันลา", "พนักงานมีวันลาพักร้อน"),
            ("izin", "YILLIK İZİN"),
            ("yıllık", "YILLIK İZİN"),
            ("conge", "Le CONGÉ annuel"),
            ("café", "cafe\u{301}"),
            ("STRASSE", "Straße"),
            ("отпуск", "Дни ОТПУСКА"),
            ("άδεια", "ΑΔΕΙΑ"),
            ("كتاب", "الكِتَاب"),
            ("छुट्टी", "वार्षिक छुट्टी बीस दिन"),
            ("running", "She runs."),
            ("err4012", "See ERR-4012."),
            ("ERR-4012", "错误err_4012表示超时"),
            ("4012", "ＥＲＲ－４０１２"),
            ("email", "by e-mail"),
            ("1500", "up to $1,500."),
            ("1500", "bis 1.500 Euro"),
            ("user id", "call getUserById()"),
            ("getuserbyid", "call getUserById()"),
            ("http server", "an HTTPServer"),
            ("Mueller", "Herr Müller"),
            ("Muller", "Herr Müller"),
            ("חופשה", "ימי החופשה"),
            ("عمل", "ساعات العمل"),
            ("cpp", "in C++17"),
        ] {
            assert!(found(question, passage) > 0.49, "{question} in {passage}: {}", found(question, passage));
        }
    }

    #[test]
    fn a_question_finds_the_other_spelling_too() {
        for (question, passage) in [
            ("1,500", "1500"),
            ("getUserById", "the user by id"),
            ("Müller", "Mueller"),
            ("החופשה", "חופשה"),
            ("العمل", "عمل"),
            ("FY23", "fiscal 2023"),
        ] {
            assert!(found(question, passage) > 0.15, "{question} in {passage}: {}", found(question, passage));
        }
    }

    #[test]
    fn the_address_of_a_link_gives_no_terms() {
        assert_eq!(Terms::of("Use this form <https://hr.example/leave>."), Terms::of("Use this form."));
        assert!(found("leave", "See https://hr.example/leave") > 0.49);
    }

    #[test]
    fn different_words_stay_apart() {
        for (question, passage) in [
            ("C", "C++ and C#"),
            ("C++", "C or C#"),
            ("C#", "C, C++"),
            ("314", "3.14"),
            ("40125", "40126"),
            ("かき", "がぎ"),
            ("काम", "कम"),
        ] {
            assert_eq!(found(question, passage), 0.0, "{question} in {passage}");
        }
        assert!(found("ERR-4012", "ERR-4012") > found("ERR-4012", "ERR-4013 on port 4012"));
    }

    #[test]
    fn a_related_form_counts_for_less_than_the_word() {
        assert_eq!(found("çalışanların", "çalışanlar"), 0.5);
        assert_eq!(found("Urlaubstage", "Urlaub"), 0.5);
    }

    #[test]
    fn a_text_gives_stems_prefixes_parts_and_grams() {
        let hashed = |term: &str| (xxh3_64(term.as_bytes()), 1);
        let mut expected = ["holiday", "holid*", "err", "7", "err7", "年", "假", "年假"].map(hashed);
        expected.sort();
        let terms = Terms::of("Holidays: ERR-7 年假");
        assert_eq!((terms.iter().collect(), terms.length()), (expected.to_vec(), 9));
    }
}
