//! Finds the candidates of a search in the indexes of its shelves.

use super::index::Index;
use crate::{
    search::Bm25,
    store::{Candidate, Lookup, pick},
};
use parking_lot::RwLock;
use std::sync::Arc;

pub fn run(indexes: &[&Arc<RwLock<Index>>], lookup: &Lookup) -> Vec<Candidate> {
    // Locks are taken in one order: a waiting writer blocks readers, so two searches could deadlock.
    let mut order: Vec<usize> = (0..indexes.len()).collect();
    order.sort_by_key(|&shelf| &lookup.shelves[shelf].id);
    let locked: Vec<_> = order.into_iter().map(|shelf| (shelf, indexes[shelf].read())).collect();

    let passages = locked.iter().map(|(_, index)| index.size().passages).sum();
    let bm25 = Bm25::new(passages, locked.iter().map(|(_, index)| index.total_length).sum());
    let holding = |term| locked.iter().map(|(_, index)| index.holding(term)).sum();
    let weights: Vec<_> = lookup.probes.iter().map(|probe| bm25.weights(&probe.terms, holding)).collect();

    let mut candidates = Vec::new();
    for (shelf, index) in &locked {
        let queries: Vec<_> = (lookup.probes.iter().zip(&weights))
            .map(|(probe, weights)| {
                let terms = probe.terms.iter().map(|it| it.term).zip(weights.iter().copied());
                index.query(&bm25, &terms.collect::<Vec<_>>(), &probe.vectors[&lookup.shelves[*shelf].model])
            })
            .collect();
        let allowed = index.allowed(lookup.filter.as_ref());
        let mut listed = Vec::new();
        for query in &queries {
            listed.extend(index.best_by_words(query, &allowed, lookup.depth));
            listed.extend(index.best_by_vector(query, &allowed, lookup.depth));
        }
        listed.sort_unstable();
        listed.dedup();
        let slots: Vec<_> = listed.iter().map(|&slot| index.slots[slot]).collect();
        let scores: Vec<_> = queries.iter().map(|query| index.score(query, &listed)).collect();
        candidates.extend(pick::candidates(*shelf, &slots, &scores, lookup.depth));
    }
    candidates
}
