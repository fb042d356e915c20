//! The terms of a question, with the help of an index's vocabulary: typing mistakes are mended, and words that
//! a document's name runs together are found.

use super::terms::{COMMON_WORD_WEIGHT, Term, WeightedTerm, as_name, normalise, stem_term, token_terms};
use super::wording::is_request;
use std::{collections::BTreeMap, ops::RangeInclusive};

/// A shorter word is one letter away from too many others.
const MENDED_LETTERS: RangeInclusive<usize> = 4..=20;
/// With more unknown words, the question is in another language or on another subject.
const MAX_MENDED_WORDS: usize = 3;
/// After this many right letters, the word is found by its prefix anyway.
const MISSING_LETTER_REACH: usize = 6;
/// About 30 different words. In a shorter question, a repeated word says little.
const LONG_QUESTION_TERMS: usize = 48;
/// BM25's saturation of a term's count in the question.
const K3: f32 = 2.0;
const VARIANT_WEIGHT: f32 = 0.5;
const REQUEST_WEIGHT: f32 = 0.3;

/// In the order of the terms.
pub fn question_terms(text: &str) -> Vec<WeightedTerm> {
    weighed(text.split_ascii_whitespace().flat_map(|token| token_terms(token).0))
}

/// `holding` says how many passages hold a term.
pub fn informed_terms(text: &str, holding: &impl Fn(Term) -> usize) -> Vec<WeightedTerm> {
    let tokens: Vec<_> = text.split_ascii_whitespace().collect();
    let words: Vec<_> = tokens.iter().map(|token| plain_word(token)).collect();
    let mut terms: Vec<_> = tokens.iter().map(|token| token_terms(token).0).collect();

    let is_unknown = |&at: &usize| {
        let is_mendable =
            words[at].as_ref().is_some_and(|word| MENDED_LETTERS.contains(&word.chars().count()));
        is_mendable && terms[at][0].weight > COMMON_WORD_WEIGHT && holding(terms[at][0].term) == 0
    };
    let unknown: Vec<_> = (0..tokens.len()).filter(is_unknown).take(MAX_MENDED_WORDS + 1).collect();
    for &at in unknown.iter().filter(|_| unknown.len() <= MAX_MENDED_WORDS) {
        if let Some(mended) = words[at].as_ref().and_then(|word| mended(word, holding)) {
            terms[at] = token_terms(&mended).0;
        }
    }

    for terms in terms.iter_mut().filter(|terms| terms.first().is_some_and(|it| is_request(it.term))) {
        terms.iter_mut().for_each(|it| it.weight *= REQUEST_WEIGHT);
    }

    let joined =
        words.windows(2).filter_map(|pair| Some([pair[0].as_deref()?, pair[1].as_deref()?].concat()));
    let names = joined.map(|word| stem_term(&word)).filter(|&term| holding(as_name(term)) > 0);
    let names: Vec<_> = names.map(|term| WeightedTerm { term, weight: 2.0, is_variant: true }).collect();
    weighed(terms.into_iter().flatten().chain(names))
}

/// A term that a long question repeats is more likely its subject.
fn weighed(terms: impl Iterator<Item = WeightedTerm>) -> Vec<WeightedTerm> {
    let mut distinct = BTreeMap::<Term, (WeightedTerm, f32)>::new();
    for mut new in terms {
        new.weight *= if new.is_variant { VARIANT_WEIGHT } else { 1.0 };
        let (known, count) = distinct.entry(new.term).or_insert((new, 0.0));
        (known.weight, known.is_variant) = (known.weight.max(new.weight), known.is_variant && new.is_variant);
        *count += 1.0;
    }
    let is_long = distinct.len() >= LONG_QUESTION_TERMS;
    let repeated = |(term, count): (WeightedTerm, f32)| match is_long && term.weight > COMMON_WORD_WEIGHT {
        true => WeightedTerm { weight: term.weight * count * (K3 + 1.0) / (count + K3), ..term },
        false => term,
    };
    distinct.into_values().map(repeated).collect()
}

/// The token as one word of letters, without its punctuation or a possessive.
fn plain_word(token: &str) -> Option<String> {
    let word = token.trim_matches(|c: char| !c.is_alphanumeric());
    let word = ["'s", "’s"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    let letters = normalise(word);
    let is_spaced = |c: &char| c.is_alphabetic() && super::terms::class(*c) == super::terms::Class::Spaced;
    (!letters.is_empty() && letters.iter().all(is_spaced)).then(|| String::from_iter(letters))
}

/// The most frequent known word with two letters swapped, or else with one letter more or fewer.
fn mended(word: &str, holding: &impl Fn(Term) -> usize) -> Option<String> {
    let letters: Vec<char> = word.chars().collect();
    let edited = |edit: &dyn Fn(&mut Vec<char>)| {
        let mut letters = letters.clone();
        edit(&mut letters);
        String::from_iter(letters)
    };
    let best = |words: &mut dyn Iterator<Item = String>| {
        let known = words.map(|word| (holding(stem_term(&word)), word)).filter(|(count, _)| *count > 0);
        known.max().map(|(_, word)| word)
    };
    best(&mut (1..letters.len()).map(|at| edited(&|it| it.swap(at - 1, at)))).or_else(|| {
        // People seldom mistype the first letter, and other real words often differ there.
        let shorter = (1..letters.len()).map(|at| edited(&|it| _ = it.remove(at)));
        let places = (1..letters.len().min(MISSING_LETTER_REACH)).filter(|_| word.is_ascii());
        let longer = places.flat_map(|at| ('a'..='z').map(move |letter| (at, letter)));
        let longer = longer.map(|(at, letter)| edited(&|it| it.insert(at, letter)));
        best(&mut shorter.chain(longer).filter(|_| letters.len() > *MENDED_LETTERS.start()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::Terms;

    fn terms_among(question: &str, known: &str) -> Vec<Term> {
        let known = Terms::of(known);
        informed_terms(question, &|term| known.count(term).map_or(0, usize::from))
            .iter()
            .map(|it| it.term)
            .collect()
    }

    #[test]
    fn only_an_unknown_word_is_mended() {
        let known = "reimbursement parental leave form from";
        for typed in ["riembursement", "reimbursemnet", "reimmbursement", "rembursement"] {
            assert_eq!(terms_among(typed, known), terms_among("reimbursement", known), "{typed}");
        }
        assert_eq!(terms_among("Praental laeve?", known), terms_among("parental leave", known));
        assert_ne!(terms_among("form", known), terms_among("from", known));
        assert_ne!(terms_among("cleave", known), terms_among("leave", known));
    }
}
