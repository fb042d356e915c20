//! Which documents of a collection a caller may read. Nothing else decides it.

use crate::{access::Caller, catalog::Catalog, records::Collection, restrictions::Restriction};
use llmgw_protocol::READERS_FIELD;
use serde_json::{Map, Value};
use std::{collections::HashSet, sync::Arc};

/// One caller's rights in one collection that it reads. A document must pass every restriction that covers
/// it, and its own readers too. One reader of each is enough.
#[derive(Debug, Clone, Default)]
pub struct Clearance {
    /// The administrator reads everything.
    pub is_admin: bool,
    /// The readers that the caller is, in order.
    pub names: Arc<[String]>,
    pub hidden_prefixes: Arc<Vec<String>>,
    /// The ids of the restrictions that hide those.
    pub unmet: Arc<Vec<String>>,
    /// Whether documents of the collection may have readers of their own.
    pub has_own_readers: bool,
}

/// `None` if the document has none, which is not the same as an empty list.
pub fn own_readers(metadata: &Map<String, Value>) -> Option<impl Iterator<Item = &str>> {
    let readers = metadata.get(READERS_FIELD).filter(|readers| !readers.is_null())?;
    let listed = readers.as_array().map_or(std::slice::from_ref(readers), Vec::as_slice);
    Some(listed.iter().filter_map(Value::as_str))
}

impl Clearance {
    pub fn is(&self, reader: &str) -> bool {
        self.is_admin || self.names.binary_search_by(|it| it.as_str().cmp(reader)).is_ok()
    }

    pub fn admits(&self, document: &str, metadata: &Map<String, Value>) -> bool {
        self.is_admin
            || (!self.hidden_prefixes.iter().any(|prefix| document.starts_with(prefix))
                && own_readers(metadata).is_none_or(|mut readers| readers.any(|reader| self.is(reader))))
    }

    /// Whether the catalog alone shows that nothing is hidden.
    pub fn is_full(&self) -> bool {
        self.is_admin || (self.unmet.is_empty() && !self.has_own_readers)
    }
}

impl Catalog {
    pub fn clearance(&self, caller: &Caller, collection: &Collection) -> Clearance {
        self.clearances(caller, &[collection]).remove(0)
    }

    pub fn clearances(&self, caller: &Caller, collections: &[&Collection]) -> Vec<Clearance> {
        let names = self.reader_names(caller);
        let clearance = |collection: &&Collection| {
            let unrestricted =
                Clearance { is_admin: caller.is_admin, names: names.clone(), ..Clearance::default() };
            self.tightened(unrestricted, collection)
        };
        collections.iter().map(clearance).collect()
    }

    /// Adds what this catalog hides. A request that has read documents calls it with a catalog from after the
    /// reading: they may have been added behind a restriction that its own catalog does not have yet.
    pub fn tightened(&self, mut clearance: Clearance, collection: &Collection) -> Clearance {
        clearance.has_own_readers |= self.own_readers.get(&collection.id).is_some();
        if clearance.is_admin {
            return clearance;
        }
        let known: HashSet<_> = clearance.unmet.iter().collect();
        let is_met =
            |restriction: &Restriction| restriction.readers.iter().any(|reader| clearance.is(reader));
        let new: Vec<_> =
            self.restrictions_of(collection).filter(|it| !is_met(it) && !known.contains(&it.id)).collect();
        for restriction in new {
            Arc::make_mut(&mut clearance.hidden_prefixes).extend(restriction.spellings());
            Arc::make_mut(&mut clearance.unmet).push(restriction.id.clone());
        }
        clearance
    }
}
