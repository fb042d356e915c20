//! A text to search with, weighed by the statistics of the searched indexes.

use crate::{
    lookup::{Probe, Role},
    part::Part,
    words::{
        Bm25, COMMON_WORD_WEIGHT, DOCUMENT, Term, as_name, informed_terms,
        postings::List,
        question_terms,
        wording::{Wording, is_framing},
    },
};

/// An answer is long, and only its rarest words say what it is about.
const ANSWER_TERMS: usize = 32;

pub struct Statistics<'a> {
    parts: Vec<&'a Part>,
    pub bm25: Bm25,
    pub passages: usize,
    documents: usize,
}

#[derive(Clone, Copy)]
pub struct AskedTerm {
    pub term: Term,
    /// Its weight in the text times its rarity among passages.
    pub weight: f32,
    pub is_common: bool,
    /// Its weight times its rarity among the names of documents, or 0 if none has it.
    pub name_weight: f32,
    /// Its share of the words that say what the text is about.
    pub subject_share: f32,
}

pub struct Asked {
    /// Weightiest first.
    pub terms: Vec<AskedTerm>,
    /// What holding each term adds to a passage's coverage.
    pub shares: Vec<f32>,
    /// How much it says: the weight of its terms, in words that nothing holds.
    pub substance: f32,
}

impl<'a> Statistics<'a> {
    pub fn of(parts: Vec<&'a Part>) -> Self {
        let passages: usize = parts.iter().map(|part| part.passages()).sum();
        let bm25 = Bm25::new(passages as u64, parts.iter().map(|part| part.total_length()).sum());
        let statistics = Self { parts, bm25, passages, documents: 0 };
        Self { documents: statistics.holding(DOCUMENT), ..statistics }
    }

    pub fn passages_a_document(&self) -> f32 {
        self.passages.max(1) as f32 / self.documents.max(1) as f32
    }

    fn holding(&self, term: Term) -> usize {
        self.parts.iter().map(|part| part.holding(term)).sum()
    }

    pub fn weigh(&self, probe: &Probe, wording: Wording) -> Asked {
        let written = match probe.role {
            Role::Answer => question_terms(&probe.text),
            _ => informed_terms(&probe.text, &|term| self.holding(term)),
        };
        let is_about_whole = probe.role == Role::Question && wording.asks_for_whole;
        let weighed = written.iter().filter_map(|it| {
            let (holding, naming) = (self.holding(it.term), self.holding(as_name(it.term)));
            // Another spelling that nothing holds was not asked for, so no passage lacks it.
            if holding + naming == 0 && (it.is_variant || probe.role == Role::Answer) {
                return None;
            }
            let is_framing = is_framing(it.term);
            let is_common = it.weight <= COMMON_WORD_WEIGHT || (is_framing && is_about_whole);
            let weight = self.bm25.rarity(holding)
                * if is_common { it.weight.min(COMMON_WORD_WEIGHT) } else { it.weight };
            let name_rarity = ((self.documents as f32 + 1.0) / (naming as f32 + 0.5)).ln();
            Some(AskedTerm {
                term: it.term,
                weight,
                is_common,
                name_weight: if naming > 0 && !is_common { it.weight * name_rarity } else { 0.0 },
                subject_share: if is_framing || is_common { 0.0 } else { weight },
            })
        });
        let mut terms: Vec<_> = weighed.collect();
        terms.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        if probe.role == Role::Answer {
            terms.truncate(ANSWER_TERMS);
        }
        let subject: f32 = terms.iter().map(|it| it.subject_share).sum();
        terms.iter_mut().for_each(|it| it.subject_share /= subject.max(f32::MIN_POSITIVE));
        // A greeting that a passage happens to hold is not thereby answered, so the whole has a least weight.
        let (total, unknown) = (terms.iter().map(|it| it.weight).sum::<f32>(), self.bm25.rarity(0));
        let whole = total.max(self.bm25.rarity(1) / 2.0).max(f32::MIN_POSITIVE);
        Asked {
            shares: terms.iter().map(|it| it.weight / whole).collect(),
            substance: total / unknown,
            terms,
        }
    }
}

impl Asked {
    pub fn lists<'a>(&self, part: &'a Part) -> Vec<List<'a>> {
        let list = |(number, it): (usize, &AskedTerm)| {
            part.segment.words().term(it.term).map(|(postings, peak)| List {
                postings,
                peak,
                weight: it.weight,
                number,
            })
        };
        self.terms.iter().enumerate().filter_map(list).collect()
    }
}
