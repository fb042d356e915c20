//! The sources that `ingest --source` keeps a collection in step with, and how their last runs went.

use crate::{
    catalog::Catalog,
    error::{Kind, Result},
    limits::{MAX_LOCATIONS_BYTES, MAX_RUN_FAILURES, MAX_RUN_TEXT_BYTES, MAX_SOURCES},
    names::check_name,
    table::{Record, compound},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its id.
    pub collection: String,
    pub name: String,
    pub locations: Vec<String>,
    /// When the last run ended, in seconds since 1970.
    pub finished: i64,
    /// When the last run without an error did.
    pub succeeded: Option<i64>,
    pub last_run: Run,
}

impl Record for Source {
    const KIND: &str = "source";
    fn key(&self) -> String {
        compound(&self.collection, &self.name)
    }
    fn label(&self) -> String {
        format!("{} of {}", self.name, self.collection)
    }
}

/// What one run did, in documents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Run {
    pub added: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub removed: u64,
    pub skipped: u64,
    pub failed: u64,
    /// The first of those that failed.
    pub failures: Vec<RunFailure>,
    /// Why the run did not get to its end.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
pub struct RunFailure {
    pub document: String,
    pub cause: String,
}

impl Run {
    /// Every replica holds the whole catalog in memory.
    pub fn shortened(mut self) -> Self {
        self.failures.truncate(MAX_RUN_FAILURES);
        let texts = self.failures.iter_mut().flat_map(|it| [&mut it.document, &mut it.cause]);
        for text in texts.chain(&mut self.error) {
            *text = text.replace('\0', "\\0");
            if text.len() > MAX_RUN_TEXT_BYTES {
                text.truncate(text.floor_char_boundary(MAX_RUN_TEXT_BYTES - '…'.len_utf8()));
                text.push('…');
            }
        }
        self
    }
}

/// It is the first folder in the names of the source's documents.
pub fn check_source_name(name: &str) -> Result<()> {
    check_name("source", name)
}

impl Catalog {
    pub fn sources_of<'a>(&'a self, collection: &str) -> impl Iterator<Item = &'a Source> + use<'a> {
        self.sources.under(collection)
    }

    /// Without locations, the source keeps those that it has.
    pub fn note_run(
        &mut self,
        collection: &str,
        name: &str,
        locations: &[String],
        run: Run,
        now: i64,
    ) -> Result<()> {
        check_source_name(name)?;
        if locations.iter().map(|it| it.len() + 1).sum::<usize>() > MAX_LOCATIONS_BYTES {
            let most = MAX_LOCATIONS_BYTES >> 10;
            return Err(
                Kind::Invalid.because(format!("the source's paths take over {most} KiB: give a folder"))
            );
        }
        if locations.iter().any(|it| it.contains('\0')) {
            return Err(Kind::Invalid.because("a location holds a NUL"));
        }
        let earlier = self.sources.get(&compound(collection, name));
        if earlier.is_none() && self.sources_of(collection).count() >= MAX_SOURCES {
            return Err(Kind::Conflict.because(format!(
                "a collection has at most {MAX_SOURCES} sources; see `llmgw-kb source forget`"
            )));
        }
        let kept = earlier.filter(|_| locations.is_empty()).map(|it| it.locations.clone());
        let source = Source {
            collection: collection.into(),
            name: name.into(),
            locations: kept.unwrap_or_else(|| locations.into()),
            finished: now,
            succeeded: if run.error.is_none() { Some(now) } else { earlier.and_then(|it| it.succeeded) },
            last_run: run.shortened(),
        };
        self.sources.put(source);
        Ok(())
    }

    pub fn forget_source(&mut self, collection: &str, name: &str) {
        self.sources.remove(&compound(collection, name));
    }
}
