//! What a change of the catalog means for the generations that a store keeps.

use llmgw_catalog::{Catalog, Change, Collection, Generation, Model, Record};
use std::collections::HashMap;

/// The states of a generation's row. A dropped one waits for [`crate::Store::sweep`].
pub const SERVING: &str = "serving";
pub const FILLING: &str = "filling";

/// Passages or documents that one step of a sweep deletes, so that other writes get their turns.
pub const SWEPT: i64 = 500;

#[derive(Default)]
pub struct Transitions {
    /// Each with its state.
    pub created: Vec<(Generation, &'static str)>,
    /// Those that an existing collection answers from now. They must lack no document.
    pub promoted: Vec<Generation>,
    pub dropped: Vec<Generation>,
    /// Ids.
    pub created_collections: Vec<String>,
    pub removed_collections: Vec<String>,
    /// Those that kept their unanswered questions, and no longer do.
    pub no_longer_keeping: Vec<String>,
}

pub fn of(catalog: &Catalog) -> HashMap<String, (Generation, &'static str)> {
    let state = |it: &Generation| match catalog.collection_by_id(&it.collection) {
        Some(collection) if collection.generation == *it => SERVING,
        _ => FILLING,
    };
    catalog.generations().map(|it| (it.id.clone(), (it.clone(), state(&it)))).collect()
}

impl Transitions {
    pub fn between(before: &Catalog, after: &Catalog, changes: &[Change]) -> Self {
        let mut all = Self::default();
        if !changes.iter().any(|change| [Model::KIND, Collection::KIND].contains(&&*change.kind)) {
            return all;
        }
        let keeps = |collection: &Collection| collection.settings.keep_unanswered.is_some();
        let stopped = |it: &&Collection| keeps(it) && !after.collection_by_id(&it.id).is_some_and(keeps);
        all.no_longer_keeping = before.collections.iter().filter(stopped).map(|it| it.id.clone()).collect();
        let (old, new) = (of(before), of(after));
        for (id, (generation, state)) in &new {
            let old_state = old.get(id).map(|&(_, state)| state);
            if old_state.is_none() {
                all.created.push((generation.clone(), state));
            }
            if *state == SERVING && old_state != Some(SERVING) {
                match before.collection_by_id(&generation.collection) {
                    Some(_) => all.promoted.push(generation.clone()),
                    None => all.created_collections.push(generation.collection.clone()),
                }
            }
        }
        for (generation, state) in old.into_values().filter(|(it, _)| !new.contains_key(&it.id)) {
            if state == SERVING && after.collection_by_id(&generation.collection).is_none() {
                all.removed_collections.push(generation.collection.clone());
            }
            all.dropped.push(generation);
        }
        all
    }
}
