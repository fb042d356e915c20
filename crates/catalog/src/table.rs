//! The records of one kind, and how two sets of them differ.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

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

    pub(crate) fn by_id(&self, id: &str) -> Option<&R> {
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

    pub(crate) fn remove(&mut self, key: &str) -> Option<R> {
        let record = self.records.remove(key)?;
        record.id().and_then(|id| self.keys_by_id.remove(id));
        Some(record)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&R) -> bool) {
        self.records.retain(|_, record| keep(record));
        self.keys_by_id.retain(|_, key| self.records.contains_key(key));
    }

    /// Edits every record, even in ways that change its key. Gives each [`identity`] that changed, and to what.
    pub(crate) fn rewrite(&mut self, edit: impl Fn(&mut R)) -> Vec<(String, String)> {
        let mut moved = Vec::new();
        for (key, mut record) in std::mem::take(self).records {
            edit(&mut record);
            if record.id().is_none() && record.key() != key {
                moved.push((compound(R::KIND, &key), identity(&record)));
            }
            self.put(record);
        }
        moved
    }

    /// The records whose key is [`compound`] of `first` and anything.
    pub(crate) fn under<'a>(&'a self, first: &str) -> impl Iterator<Item = &'a R> + use<'a, R> {
        self.records.range(format!("{first}\u{1f}")..format!("{first}\u{20}")).map(|(_, record)| record)
    }

    pub(crate) fn changes_to(&self, after: &Self) -> Vec<Change> {
        let change = |action, record: &R| Change {
            action,
            kind: R::KIND.into(),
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

    pub(crate) fn restore(&mut self, json: &str) -> serde_json::Result<()> {
        serde_json::from_str(json).map(|record| self.put(record))
    }
}

/// No name holds a control character, so the parts cannot run together.
pub(crate) fn compound(first: &str, second: &str) -> String {
    format!("{first}\u{1f}{second}")
}

/// Tells a record from every other, of any kind.
pub(crate) fn identity<R: Record>(record: &R) -> String {
    compound(R::KIND, &record.id().map_or_else(|| record.key(), String::from))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    Change,
    Remove,
}

/// One record that differs between two catalogs.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
pub struct Change {
    pub action: Action,
    #[cfg_attr(feature = "schemas", schema(value_type = String))]
    pub kind: Cow<'static, str>,
    pub name: String,
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    pub json: String,
}
