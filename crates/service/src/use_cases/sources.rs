//! How much context a search gives, and its sources as the protocol has them.

use super::question::Search;
use crate::{limits::DEFAULT_CONTEXT_CHARS, source};
use llmgw_catalog::{Caller, Catalog, Collection, When};
use llmgw_extract::Metadata;
use llmgw_index::context::{Budget, Planned, Read, Written};
use llmgw_protocol::{Excerpt, Passage};

#[derive(Clone, Copy)]
pub struct Policy {
    pub budget: Budget,
    pub only_related: bool,
}

impl Policy {
    /// A default's settings hold only when the request names no collection.
    pub fn of(catalog: &Catalog, caller: &Caller, search: &Search, collections: &[&Collection]) -> Self {
        let default = catalog.nearest_default(caller).filter(|_| search.collections.is_empty());
        let largest = || collections.iter().filter_map(|collection| collection.settings.context).max();
        let chars = default.and_then(|default| default.context).or_else(largest);
        let k = Some(search.k).filter(|_| chars.is_none() || !search.k_is_default);
        Self {
            budget: Budget { chars: chars.unwrap_or(DEFAULT_CONTEXT_CHARS) as usize, k },
            only_related: !collections.is_empty()
                && default.is_some_and(|default| default.when == When::Related),
        }
    }
}

/// In order, and each once.
pub fn ids(plan: &[Planned]) -> Vec<i64> {
    let mut ids: Vec<_> = plan.iter().flat_map(Planned::ids).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// `passages` are those of `ids`.
pub fn written(
    plan: &[Planned],
    ids: &[i64],
    passages: &[(Passage, Metadata)],
    collections: &[&Collection],
) -> Vec<Passage> {
    let stored = |id: i64| &passages[ids.partition_point(|&other| other < id)];
    let read = |id| {
        let (Passage { text, headings, page, .. }, _) = stored(id);
        Read { text, headings, page: *page }
    };
    let source = |planned: &Planned| {
        let ((Written { text, page, last_page }, core), (hit, metadata)) =
            (planned.write(read), stored(planned.hit()));
        let hit_alone = core.map(|Written { text, page, .. }| Excerpt { text, page });
        source::described(
            Passage { text, page, last_page, hit: hit_alone, ..hit.clone() },
            metadata,
            collections,
        )
    };
    plan.iter().map(source).collect()
}
