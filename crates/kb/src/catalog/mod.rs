//! Everything an administrator sets up, as one value that knows no store.
//!
//! A request reads one immutable [`Catalog`]. A change edits a copy, which the store swaps in whole.

mod access;
mod edit;
mod manifest;
mod names;
mod records;
#[cfg(test)]
mod tests;

pub use access::{Caller, Credentials};
pub use manifest::{DeclaredCollection, Manifest};
pub use names::hash_secret;
pub use records::*;

use crate::error::{Kind, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::collections::{BTreeMap, HashMap};

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub models: Table<Model>,
    pub scopes: Table<Scope>,
    pub collections: Table<Collection>,
    pub keys: Table<Key>,
    pub members: Table<Member>,
    pub bindings: Table<Binding>,
    pub defaults: Table<DefaultList>,
}

pub trait Record: Clone + PartialEq + Serialize + DeserializeOwned {
    /// Stored with each record: never renamed.
    const KIND: &str;
    /// What makes it unique, and what requests look it up by.
    fn key(&self) -> String;
    /// What it can also be looked up by, and keeps when its key changes.
    fn id(&self) -> Option<&str> {
        None
    }
    /// Its name in a plan.
    fn label(&self) -> String {
        self.key()
    }
}

#[derive(Debug, Clone)]
pub struct Table<R> {
    records: BTreeMap<String, R>,
    keys_by_id: HashMap<String, String>,
}

impl<R> Default for Table<R> {
    fn default() -> Self {
        Self { records: BTreeMap::new(), keys_by_id: HashMap::new() }
    }
}

impl<R: Record> Table<R> {
    pub fn get(&self, key: &str) -> Option<&R> {
        self.records.get(key)
    }

    fn by_id(&self, id: &str) -> Option<&R> {
        self.get(self.keys_by_id.get(id)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.records.values()
    }

    pub fn to_vec(&self) -> Vec<R> {
        self.iter().cloned().collect()
    }

    /// Replaces the record with its key, and the one with its id.
    pub fn put(&mut self, record: R) {
        let key = record.key();
        self.remove(&key);
        if let Some(earlier) = record.id().and_then(|id| self.keys_by_id.insert(id.into(), key.clone())) {
            self.records.remove(&earlier);
        }
        self.records.insert(key, record);
    }

    fn remove(&mut self, key: &str) -> Option<R> {
        let record = self.records.remove(key)?;
        record.id().and_then(|id| self.keys_by_id.remove(id));
        Some(record)
    }

    fn retain(&mut self, keep: impl Fn(&R) -> bool) {
        self.records.retain(|_, record| keep(record));
        self.keys_by_id.retain(|_, key| self.records.contains_key(key));
    }

    /// Edits every record, even in ways that change its key.
    fn rewrite(&mut self, edit: impl Fn(&mut R)) {
        for mut record in std::mem::take(self).records.into_values() {
            edit(&mut record);
            self.put(record);
        }
    }

    /// The records whose key is [`compound`] of `first` and anything.
    fn under<'a>(&'a self, first: &str) -> impl Iterator<Item = &'a R> + use<'a, R> {
        self.records.range(format!("{first}\u{1f}")..format!("{first}\u{20}")).map(|(_, record)| record)
    }

    fn changes_to(&self, after: &Self) -> Vec<Change> {
        let change = |action, record: &R| Change {
            action,
            kind: R::KIND,
            name: record.label(),
            key: record.key(),
            json: serde_json::to_string(record).expect("records are plain data"),
        };
        let removed = self.records.iter().filter(|(key, _)| !after.records.contains_key(*key));
        let written = after.records.iter().filter_map(|(key, record)| match self.records.get(key) {
            None => Some(change(Action::Add, record)),
            Some(before) => (before != record).then(|| change(Action::Change, record)),
        });
        removed.map(|(_, record)| change(Action::Remove, record)).chain(written).collect()
    }

    fn restore(&mut self, json: &str) -> serde_json::Result<()> {
        serde_json::from_str(json).map(|record| self.put(record))
    }
}

/// No name holds a control character, so the parts cannot run together.
fn compound(first: &str, second: &str) -> String {
    format!("{first}\u{1f}{second}")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    Change,
    Remove,
}

/// One record that differs between two catalogs.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Change {
    pub action: Action,
    pub kind: &'static str,
    pub name: String,
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    pub json: String,
}

impl Catalog {
    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        let tables = [
            self.models.changes_to(&after.models),
            self.scopes.changes_to(&after.scopes),
            self.collections.changes_to(&after.collections),
            self.keys.changes_to(&after.keys),
            self.members.changes_to(&after.members),
            self.bindings.changes_to(&after.bindings),
            self.defaults.changes_to(&after.defaults),
        ];
        tables.into_iter().flatten().collect()
    }

    /// Takes back a record that was stored from a [`Change`].
    pub fn restore(&mut self, kind: &str, json: &str) -> Result<()> {
        match kind {
            Model::KIND => self.models.restore(json),
            Scope::KIND => self.scopes.restore(json),
            Collection::KIND => self.collections.restore(json),
            Key::KIND => self.keys.restore(json),
            Member::KIND => self.members.restore(json),
            Binding::KIND => self.bindings.restore(json),
            DefaultList::KIND => self.defaults.restore(json),
            _ => return Err(Kind::Internal.because(format!("the store holds an unknown record: {kind}"))),
        }
        .map_err(|cause| Kind::Internal.because(format!("a stored {kind} is damaged: {cause}")))
    }

    pub fn model(&self, name: &str) -> Result<&Model> {
        self.models.get(name).ok_or_else(|| {
            Kind::NotFound.because(format!("no model {name:?}; add it with `llmgw-kb model add`"))
        })
    }

    /// By path or id.
    pub fn scope(&self, scope: &str) -> Result<&Scope> {
        let by_path = self.scopes.get(&names::fold(scope.trim_matches('/')));
        by_path.or_else(|| self.scopes.by_id(scope)).ok_or_else(|| {
            Kind::NotFound.because(format!("no scope {scope:?}; add it with `llmgw-kb scope add`"))
        })
    }

    pub fn collection_by_id(&self, id: &str) -> Option<&Collection> {
        self.collections.by_id(id)
    }

    /// By its owner's path and its name, in any letter case.
    fn collection_at(&self, path: &str) -> Option<&Collection> {
        let (owner, name) = path.trim_matches('/').rsplit_once('/')?;
        self.collections.get(&compound(&self.scopes.get(&names::fold(owner))?.path, &names::fold(name)))
    }

    /// The shelf that a collection is moving to, if its model is not the one that it was embedded with.
    pub fn next_shelf(&self, collection: &Collection) -> Option<Shelf> {
        let wanted = self.models.get(&collection.settings.model)?.shelf(&collection.id);
        (wanted != collection.shelf).then_some(wanted)
    }

    /// Every shelf that a store must keep.
    pub fn shelves(&self) -> impl Iterator<Item = Shelf> {
        self.collections.iter().flat_map(|it| [Some(it.shelf.clone()), self.next_shelf(it)]).flatten()
    }
}
