//! Words that say what a person wants done, and not what about.

use super::terms::{Term, is_common, stem_term, token_terms};
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

const REQUESTS: &str = "answer anyone describe explain find give help know like need not question something use using want \
    wonder write";
/// They ask for a document as a whole.
const WHOLE: &str = "gist highlights outline overview recap rundown summarise summarize summary takeaways tl;dr tldr \
    résumé résumer resumen resumir riassunto samenvatting überblick zusammenfassen zusammenfassung";
const WHOLE_PHRASES: [&str; 15] = [
    "sum up",
    "main points",
    "key points",
    "main ideas",
    "walk me through",
    "as a whole",
    " about?",
    " cover?",
    " cover,",
    "总结",
    "概述",
    "摘要",
    "要約",
    "概要",
    "요약",
];
/// They go with those, and say nothing of which document is meant.
const FRAMING: &str = "all article brief briefly broadly bullet chapter contain cover describe doc document entire explain few \
    file full get give guide high ideas just key level like main make manual need page points quick report say section \
    sentences short sum text through up walk want whole words write";
const REFERENCES: &str =
    "also else he her his it its she that their them then there these they this those why";
const PLEASANTRIES: &str = "afternoon awesome bye cheers cool danke evening good goodbye gracias great hallo hello hey hi hola \
    merci morning nice ok okay perfect thank thanks";

fn terms_of(words: &str) -> FxHashSet<Term> {
    words.split_whitespace().flat_map(|word| token_terms(word).0).map(|it| it.term).collect()
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != ';').filter(|word| !word.is_empty())
}

fn word_set(words: &str) -> FxHashSet<&str> {
    words.split_whitespace().collect()
}

pub fn is_request(stem: Term) -> bool {
    static STEMS: LazyLock<Vec<Term>> =
        LazyLock::new(|| REQUESTS.split_whitespace().map(stem_term).collect());
    STEMS.contains(&stem)
}

/// Whether the term is one of a request for a summary, rather than of its subject.
pub fn is_framing(term: Term) -> bool {
    static TERMS: LazyLock<FxHashSet<Term>> = LazyLock::new(|| &terms_of(WHOLE) | &terms_of(FRAMING));
    TERMS.contains(&term)
}

/// What a message's wording shows, whatever its subject.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Wording {
    pub asks_for_whole: bool,
    /// A greeting or thanks, with nothing else.
    pub is_pleasantry: bool,
    pub refers_back: bool,
}

impl Wording {
    pub fn of(message: &str) -> Self {
        let message = message.to_lowercase();
        static LISTS: LazyLock<[FxHashSet<&str>; 3]> =
            LazyLock::new(|| [WHOLE, PLEASANTRIES, REFERENCES].map(word_set));
        let [whole, pleasantries, references] = &*LISTS;
        let has_any = |list: &FxHashSet<&str>| words_of(&message).any(|word| list.contains(word));
        Self {
            asks_for_whole: has_any(whole) || WHOLE_PHRASES.iter().any(|phrase| message.contains(phrase)),
            is_pleasantry: has_any(pleasantries)
                && words_of(&message).all(|word| pleasantries.contains(word) || is_common(word))
                && !(has_any(references) && message.contains('?')),
            refers_back: has_any(references),
        }
    }
}
