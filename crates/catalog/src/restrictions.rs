//! Restrictions: the documents of a collection that only some of its readers may read.
//!
//! A reader is written `group:NAME`, `user:NAME` or `scope:PATH`. A scope is stored by its id, so that a
//! rename changes nothing, and a new scope cannot take over the documents of an old one by its path.

use crate::{
    access::Caller,
    catalog::Catalog,
    error::{Error, Kind, Result},
    limits::{MAX_READERS_BYTES, MAX_RESTRICTED_PREFIX_BYTES},
    names::{check_text, lineage, random},
    records::Collection,
    table::{Change, Record, compound},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use unicode_normalization::UnicodeNormalization;

/// Limits the documents whose names start with `prefix` to those who are one of `readers`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Restriction {
    /// Stands for it in cache salts, from which a hash of the prefix could be guessed.
    pub id: String,
    /// The collection's id.
    pub collection: String,
    pub prefix: String,
    pub readers: Vec<String>,
}

impl Record for Restriction {
    const KIND: &str = "restriction";
    fn key(&self) -> String {
        compound(&self.collection, &self.prefix)
    }
    fn label(&self) -> String {
        format!("{:?} in {}", self.prefix, self.collection)
    }
}

impl Restriction {
    /// An accent is one character on Linux and Windows, and often two on macOS. Either is the same folder.
    pub fn spellings(&self) -> Vec<String> {
        let mut spellings = vec![self.prefix.clone()];
        if !self.prefix.is_ascii() {
            let forms: [String; 2] = [self.prefix.nfc().collect(), self.prefix.nfd().collect()];
            spellings.extend(forms.into_iter().filter(|form| *form != self.prefix));
        }
        spellings
    }

    pub fn covers(&self, document: &str) -> bool {
        match self.prefix.is_ascii() {
            true => document.starts_with(&self.prefix),
            false => self.spellings().iter().any(|prefix| document.starts_with(prefix)),
        }
    }
}

/// Marks a collection in which documents have brought their own readers, before the first one is stored. In
/// the others, counts and cache salts need no look at the documents. A release that would ignore the readers
/// does not know this record either, and so refuses the store and its backups.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnReaders {
    pub collection: String,
}

impl Record for OwnReaders {
    const KIND: &str = "own_readers";
    fn key(&self) -> String {
        self.collection.clone()
    }
}

/// A restriction as people write it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DeclaredRestriction {
    /// The collection's path.
    pub collection: String,
    /// The start of the documents' names, such as `hr/`. Empty means all of them.
    pub prefix: String,
    /// Each is `group:NAME`, `user:NAME` or `scope:PATH`. Empty leaves the documents to the admin key.
    pub readers: Vec<String>,
}

pub(crate) fn listed_twice() -> Error {
    Kind::Invalid.because("this prefix is listed twice: put its readers in one list")
}

fn check_prefix(prefix: &str) -> Result<()> {
    // Each of these would match nothing, and so leave the documents open.
    let fault = if prefix.len() > MAX_RESTRICTED_PREFIX_BYTES {
        "is longer than a document's name can be"
    } else if prefix.contains(char::is_control) {
        "holds a control character"
    } else if prefix.ends_with('*') || prefix.contains("*.") || prefix.contains("*/") {
        "is a pattern: give the start of the names, such as hr/"
    } else if prefix.starts_with("./") {
        "starts with ./, which `ingest` leaves out of names"
    } else {
        return Ok(());
    };
    Err(Kind::Invalid.because(format!("the prefix {prefix:?} {fault}")))
}

impl Catalog {
    /// Replaces the restriction with the same prefix.
    pub fn restrict(&mut self, declared: DeclaredRestriction) -> Result<Restriction> {
        let DeclaredRestriction { collection, prefix, readers } = declared;
        check_prefix(&prefix)?;
        let collection = self.find_readable(&Caller::admin(), &collection)?;
        let known = self.restrictions.get(&compound(&collection.id, &prefix));
        let restriction = Restriction {
            id: known.map_or_else(|| random("restriction_", 12), |known| known.id.clone()),
            readers: self.stored_readers(collection, &readers)?,
            collection: collection.id.clone(),
            prefix,
        };
        self.restrictions.put(restriction.clone());
        Ok(restriction)
    }

    pub fn lift_restriction(&mut self, collection: &str, prefix: &str) -> Result<Restriction> {
        let collection = self.find_readable(&Caller::admin(), collection)?;
        let (key, path) = (compound(&collection.id, prefix), collection.path());
        let missing = || Kind::NotFound.because(format!("{path} has no restriction on {prefix:?}"));
        self.restrictions.remove(&key).ok_or_else(missing)
    }

    pub fn restrictions_of<'a>(
        &'a self,
        collection: &Collection,
    ) -> impl Iterator<Item = &'a Restriction> + use<'a> {
        self.restrictions.under(&collection.id)
    }

    /// Each is named by its collection's path, which the record does not hold.
    pub(crate) fn restriction_changes_to(&self, after: &Self) -> Vec<Change> {
        let mut changes = self.restrictions.changes_to(&after.restrictions);
        for Change { name, .. } in &mut changes {
            if let Some((prefix, id)) = name.rsplit_once(' ')
                && let Some(collection) = after.collection_by_id(id).or_else(|| self.collection_by_id(id))
            {
                *name = format!("{prefix} {}", collection.path());
            }
        }
        changes
    }

    pub fn note_own_readers(&mut self, collection: &str) {
        if self.collection_by_id(collection).is_some() {
            self.own_readers.put(OwnReaders { collection: collection.into() });
        }
    }

    /// Checked, in order and each once.
    pub fn stored_readers(&self, collection: &Collection, written: &[String]) -> Result<Vec<String>> {
        if written.iter().map(String::len).sum::<usize>() > MAX_READERS_BYTES {
            let most = MAX_READERS_BYTES >> 10;
            return Err(Kind::Invalid.because(format!("the readers take over {most} KiB: name a group")));
        }
        let stored = |reader: &String| match reader.split_once(':') {
            Some((kind @ ("user" | "group"), name)) => check_text(kind, name).map(|()| reader.clone()),
            Some(("scope", path)) => {
                // Another organisation's scope is answered as one that does not exist.
                let organisation = lineage(&collection.owner).last();
                let scope = self.scope(path).ok().filter(|it| lineage(&it.path).last() == organisation);
                scope.map(|scope| format!("scope:{}", scope.id)).ok_or_else(|| {
                    Kind::Invalid
                        .because(format!("{} has no scope {path:?}", organisation.unwrap_or_default()))
                })
            }
            _ => Err(Kind::Invalid
                .because(format!("the reader {reader:?} is not group:NAME, user:NAME or scope:PATH"))),
        };
        Ok(Vec::from_iter(written.iter().map(stored).collect::<Result<BTreeSet<_>>>()?))
    }

    /// As people write it. A scope that has been removed is left as its id, and is nobody.
    pub fn written_reader(&self, stored: &str) -> String {
        let scope = stored.strip_prefix("scope:").and_then(|id| self.scopes.by_id(id));
        scope.map_or_else(|| stored.into(), |scope| format!("scope:{}", scope.path))
    }
}
