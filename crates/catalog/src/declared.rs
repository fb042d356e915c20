//! What the file of `serve --config` has declared, so that the next file can take it back. It serves records
//! of any kind.

use crate::{
    catalog::Catalog,
    error::Result,
    names::fold,
    records::Collection,
    table::{Action, Change, Record, Table, compound, identity},
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A catalog has one, from its first start with a file. Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    /// The records that the file manages, each by its identity.
    entries: BTreeSet<String>,
    /// Those that were there before this record was. An earlier file may have declared them.
    inherited: BTreeSet<String>,
    /// The id of each collection that a file has named without declaring it, by where and how it was named.
    /// None is forgotten, since an older file may come back.
    borrowed: BTreeMap<String, String>,
}

impl Record for Declared {
    const KIND: &str = "declared";
    fn key(&self) -> String {
        "--config".into()
    }
}

impl Declared {
    /// Whether this change brings back a record that somebody has removed since the file declared it.
    pub fn is_restored_by(&self, change: &Change) -> bool {
        change.action == Action::Add && self.entries.contains(&compound(&change.kind, &change.key))
    }

    /// Takes what [`Table::rewrite`] gives.
    pub(crate) fn follow(&mut self, moved: &[(String, String)]) {
        for identities in [&mut self.entries, &mut self.inherited] {
            for (old, new) in moved {
                if identities.remove(old) {
                    identities.insert(new.clone());
                }
            }
        }
    }
}

/// The bookkeeping of one start: what the file declares now, against what it did before.
pub(crate) struct Ledger {
    earlier: Option<Declared>,
    now: Declared,
    warnings: Vec<String>,
}

impl Ledger {
    pub fn open(catalog: &Catalog) -> Self {
        let earlier = catalog.declared.iter().next().cloned();
        let borrowed = earlier.as_ref().map(|it| it.borrowed.clone()).unwrap_or_default();
        Self { earlier, now: Declared { borrowed, ..Declared::default() }, warnings: Vec::new() }
    }

    /// Gives the warnings.
    pub fn close(self, catalog: &mut Catalog) -> Vec<String> {
        catalog.declared.put(self.now);
        self.warnings
    }

    pub fn declare(&mut self, record: &impl Record) {
        self.now.entries.insert(identity(record));
    }

    pub fn declares(&self, record: &impl Record) -> bool {
        self.now.entries.contains(&identity(record))
    }

    /// Whether the file used to declare it, and no longer does.
    pub fn is_dropped(&self, record: &impl Record) -> bool {
        let identity = identity(record);
        !self.now.entries.contains(&identity)
            && self.earlier.as_ref().is_some_and(|earlier| earlier.entries.contains(&identity))
    }

    /// The dropped records that can go. One for which `why_kept` gives a reason stays the file's, with a
    /// warning, and goes at a later start.
    pub fn removable<R: Record>(
        &mut self,
        table: &Table<R>,
        why_kept: impl Fn(&R) -> Option<String>,
    ) -> Vec<R> {
        let dropped: Vec<&R> = table.iter().filter(|record| self.is_dropped(*record)).collect();
        let mut removable = Vec::new();
        for record in dropped {
            let Some(reason) = why_kept(record) else {
                removable.push(record.clone());
                continue;
            };
            self.declare(record);
            let (kind, name) = (R::KIND, record.label());
            self.warnings
                .push(format!("keeps the {kind} {name}, which the file no longer declares: {reason}"));
        }
        removable
    }

    /// Removes the dropped records of a table that nothing else refers to.
    pub fn prune<R: Record>(&mut self, table: &mut Table<R>, why_kept: impl Fn(&R) -> Option<String>) {
        for record in self.removable(table, why_kept) {
            table.remove(&record.key());
        }
    }

    /// Warns of the undeclared records of a store that remembers no file. An earlier release would have removed
    /// those of a section that the file gives, so that warning comes at every start.
    pub fn report_inherited<'a, R: Record + 'a>(
        &mut self,
        records: impl Iterator<Item = &'a R>,
        is_given: bool,
    ) {
        for record in records {
            let identity = identity(record);
            let is_inherited = self.earlier.as_ref().is_none_or(|it| it.inherited.contains(&identity));
            if is_inherited && !self.now.entries.contains(&identity) {
                self.warnings.push(format!(
                    "keeps the {} {}, which is not in the file: if an earlier file declared it, remove it by hand",
                    R::KIND,
                    record.label()
                ));
                self.now.inherited.extend(is_given.then_some(identity));
            }
        }
    }

    /// The id of a collection that `entry` names and the file does not declare. `found` is what the name
    /// means today.
    ///
    /// Tenants make, rename and remove such collections, so only a name that has never been found is a mistake.
    pub fn borrow(
        &mut self,
        catalog: &Catalog,
        entry: &str,
        name: &str,
        found: Result<&Collection>,
    ) -> Result<Option<String>> {
        let folded = fold(name.trim_matches('/'));
        let reference = compound(entry, &folded);
        let earlier = self.now.borrowed.get(&reference).map(|id| catalog.collection_by_id(id));
        let collection = match (earlier, found) {
            // A collection made since then does not take the name over.
            (Some(Some(same)), _) if fold(&same.name) == folded => same,
            (_, Ok(found)) => found,
            (None, Err(mistake)) => return Err(mistake),
            (Some(Some(renamed)), Err(_)) => {
                self.warnings.push(format!("takes {name:?} in {entry} for {}, its new path", renamed.path()));
                renamed
            }
            (Some(None), Err(_)) => {
                self.warnings.push(format!("leaves {name:?} out of {entry}: that collection was removed"));
                return Ok(None);
            }
        };
        self.now.borrowed.insert(reference, collection.id.clone());
        Ok(Some(collection.id.clone()))
    }
}
