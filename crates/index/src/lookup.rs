//! Finds the candidates of a search in one or more indexes.

use crate::{
    asked::{Asked, Statistics},
    best::{self, Candidate},
    documents::Documents,
    filter::Filter,
    index::Index,
    part::{Part, Query},
    vectors::Question,
    words::wording::Wording,
};
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// A message that says less than this has no subject of its own.
pub const BARE_SUBSTANCE: f32 = 1.0;
/// One that says more than this stands alone, whatever it refers to.
pub const FOLLOW_UP_SUBSTANCE: f32 = 4.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Question,
    /// The user's last few messages.
    Conversation,
    /// The assistant's last answer.
    Answer,
}

/// One text to search with.
#[derive(Debug, Clone)]
pub struct Probe {
    pub role: Role,
    pub text: String,
    /// A unit vector for each model of the searched indexes. An answer has none.
    pub vectors: HashMap<String, Vec<f32>>,
}

#[derive(Debug, PartialEq)]
pub struct Weighed {
    pub role: Role,
    /// How much it says: the weight of its terms, in words that no passage holds.
    pub substance: f32,
}

#[derive(Debug, Default, PartialEq)]
pub struct Candidates {
    pub all: Vec<Candidate>,
    /// In the order of each candidate's matches.
    pub probes: Vec<Weighed>,
    /// The share of the question that each bit of `Match::held` stands for.
    pub shares: Vec<f32>,
    pub wording: Wording,
    /// As in "summarise this document".
    pub names_no_subject: bool,
    /// Of the searched indexes.
    pub passages: usize,
    /// In those, on average.
    pub passages_a_document: f32,
}

impl Candidates {
    pub fn question_substance(&self) -> f32 {
        self.probes.first().map_or(0.0, |question| question.substance)
    }

    /// Whether the question takes its subject from what was said before it.
    pub fn leans_on_chat(&self) -> bool {
        let most = if self.wording.refers_back { FOLLOW_UP_SUBSTANCE } else { BARE_SUBSTANCE };
        self.question_substance() <= most
    }
}

pub struct Searched {
    pub index: Arc<Index>,
    pub model: String,
}

#[derive(Debug, Clone)]
pub struct Lookup {
    /// The question comes first.
    pub probes: Vec<Probe>,
    pub filter: Option<Filter>,
    /// How many distinct passages each index puts forward, for each probe, by words and by vector.
    pub depth: usize,
}

impl Lookup {
    /// BM25's statistics are those of the searched indexes together, and of no others. Gives up, with no
    /// candidates, once `is_abandoned` is set.
    pub fn run(&self, indexes: &[Searched], is_abandoned: &AtomicBool) -> Candidates {
        let statistics = Statistics::of(indexes.iter().flat_map(|searched| &searched.index.parts).collect());
        let wording = Wording::of(&self.probes[0].text);
        let mut asked: Vec<_> = self.probes.iter().map(|probe| statistics.weigh(probe, wording)).collect();
        let found =
            (0..indexes.len()).map(|at| self.candidates(at, &indexes[at], &asked, &statistics, is_abandoned));
        let Some(found) = found.collect::<Option<Vec<_>>>() else { return Candidates::default() };
        let weighed =
            |(probe, asked): (&Probe, &Asked)| Weighed { role: probe.role, substance: asked.substance };
        Candidates {
            all: found.into_iter().flatten().collect(),
            probes: self.probes.iter().zip(&asked).map(weighed).collect(),
            names_no_subject: asked[0].terms.iter().all(|term| term.subject_share == 0.0),
            shares: asked.swap_remove(0).shares,
            wording,
            passages: statistics.passages,
            passages_a_document: statistics.passages_a_document(),
        }
    }

    fn candidates(
        &self,
        number: usize,
        Searched { index, model }: &Searched,
        asked: &[Asked],
        statistics: &Statistics,
        is_abandoned: &AtomicBool,
    ) -> Option<Vec<Candidate>> {
        let vectors =
            self.probes.iter().map(|probe| probe.vectors.get(model).map(|it| (&it[..], Question::new(it))));
        let vectors: Vec<_> = vectors.collect();
        let (mut origins, mut slots, mut matches) = (Vec::new(), Vec::new(), vec![Vec::new(); asked.len()]);
        for (at, part) in index.parts.iter().enumerate() {
            if is_abandoned.load(Ordering::Relaxed) {
                return None;
            }
            let queries = asked.iter().zip(&vectors).map(|(asked, vector)| Query {
                bm25: &statistics.bm25,
                lists: asked.lists(part),
                shares: &asked.shares,
                vector: vector.as_ref(),
            });
            let queries: Vec<_> = queries.collect();
            let listed = self.short_list(part, &queries);
            queries.iter().zip(&mut matches).for_each(|(query, matches)| part.score(query, &listed, matches));
            slots.extend(listed.iter().map(|&slot| part.segment.slots()[slot]));
            origins.extend(listed.into_iter().map(|slot| (at, slot)));
        }
        let best = matches
            .iter()
            .zip(&vectors)
            .map(|(it, vector)| best::best_of(&slots, it, vector.is_some(), self.depth));
        let mut picked: Vec<_> = best.flatten().collect();
        picked.sort_unstable();
        picked.dedup();
        let candidate = |&at: &usize| {
            let (slot, (part, within)) = (slots[at], origins[at]);
            Candidate {
                id: slot.id,
                index: number,
                fingerprint: slot.fingerprint,
                age: slot.age,
                shape: index.parts[part].segment.shapes()[within],
                matches: matches.iter().map(|it| it[at]).collect(),
            }
        };
        let mut candidates: Vec<_> = picked.iter().map(candidate).collect();
        let has_names = asked.iter().flat_map(|asked| &asked.terms).any(|term| term.name_weight > 0.0);
        if statistics.passages_a_document() == 1.0 && !has_names {
            // The documents are their passages, and have nothing to add.
            return Some(candidates);
        }
        let documents = Documents::of(index, &picked.iter().map(|&at| origins[at]).collect::<Vec<_>>());
        for (probe, asked) in asked.iter().enumerate() {
            documents.rate(&mut candidates, probe, asked, statistics.passages_a_document());
        }
        Some(candidates)
    }

    fn short_list(&self, part: &Part, queries: &[Query]) -> Vec<usize> {
        let (allowed, mut listed) = (part.allowed(self.filter.as_ref()), Vec::new());
        for query in queries {
            listed.extend(part.best_by_words(query, &allowed, self.depth));
            listed.extend(part.best_by_vector(query, &allowed, self.depth));
        }
        listed.sort_unstable();
        listed.dedup();
        listed
    }
}
