//! Finds the candidates of a search in one or more indexes.

use crate::{
    best::{self, Candidate, Scores},
    filter::Filter,
    index::Index,
    part::{Part, Query},
    segment::dictionary::Peak,
    vectors::Question,
    words::{
        Bm25, WeightedTerm,
        postings::{List, Posting},
    },
};
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// One text to search with.
#[derive(Debug, Clone)]
pub struct Probe {
    pub terms: Vec<WeightedTerm>,
    /// A unit vector for each model of the searched indexes.
    pub vectors: HashMap<String, Vec<f32>>,
}

pub struct Searched {
    pub index: Arc<Index>,
    pub model: String,
}

#[derive(Debug, Clone)]
pub struct Lookup {
    pub probes: Vec<Probe>,
    pub filter: Option<Filter>,
    /// How many distinct passages each index puts forward, for each probe, by words and by vector.
    pub depth: usize,
}

impl Lookup {
    /// BM25's statistics are those of the searched indexes together, and of no others. Gives up, with no
    /// candidates, once `is_abandoned` is set.
    pub fn run(&self, indexes: &[Searched], is_abandoned: &AtomicBool) -> Vec<Candidate> {
        let parts = || indexes.iter().flat_map(|searched| &searched.index.parts);
        let passages: usize = parts().map(Part::passages).sum();
        let bm25 = Bm25::new(passages as u64, parts().map(Part::total_length).sum());
        let weights = |probe: &Probe| {
            let holding = |term| {
                parts().filter_map(|it| Some(it.holding(term, it.segment.words().term(term)?.0))).sum()
            };
            bm25.weights(&probe.terms, holding)
        };
        let weights: Vec<_> = self.probes.iter().map(weights).collect();

        let mut candidates = Vec::new();
        for (number, Searched { index, model }) in indexes.iter().enumerate() {
            let questions: Vec<_> = self.probes.iter().map(|it| Question::new(&it.vectors[model])).collect();
            let (mut slots, mut scores) = (Vec::new(), vec![Scores::default(); self.probes.len()]);
            for part in &index.parts {
                if is_abandoned.load(Ordering::Relaxed) {
                    return Vec::new();
                }
                let queries = self.probes.iter().zip(&weights).zip(&questions);
                let queries = queries.map(|((probe, weights), question)| Query {
                    bm25: &bm25,
                    lists: lists(part, &probe.terms, weights),
                    whole: weights.iter().sum(),
                    vector: &probe.vectors[model],
                    question,
                });
                let queries: Vec<_> = queries.collect();
                let listed = self.short_list(part, &queries);
                queries
                    .iter()
                    .zip(&mut scores)
                    .for_each(|(query, scores)| part.score(query, &listed, scores));
                slots.extend(listed.iter().map(|&slot| part.segment.slots()[slot]));
            }
            candidates.extend(best::candidates(number, &slots, &scores, self.depth));
        }
        candidates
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

fn lists<'a>(part: &'a Part, terms: &[WeightedTerm], weights: &[f32]) -> Vec<List<'a>> {
    let words = part.segment.words();
    let list = |(term, &weight): (&WeightedTerm, _)| {
        words.term(term.term).map(|(postings, peak): (&[Posting], Peak)| List { postings, peak, weight })
    };
    terms.iter().zip(weights).filter_map(list).collect()
}
