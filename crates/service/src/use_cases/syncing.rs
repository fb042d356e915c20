//! What the service keeps for `ingest`: where each document came from, and each source's last run.

use crate::{
    error::{Kind, Result},
    limits::MAX_VERSION_BYTES,
    service::Service,
    session::Session,
};
use llmgw_catalog::{Catalog, Collection, Run, Source, check_source_name};
use llmgw_extract::Metadata;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

/// Where stored metadata holds a [`Mark`]. No filter can name it.
pub(crate) const MARK_FIELD: &str = "$source";

/// Where a document came from. A replacement that brings no mark has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mark {
    /// The name of the source that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// By which its sender knows, without fetching it, that it has not changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Mark {
    pub(super) fn check(&self) -> Result<()> {
        self.source.as_deref().map(check_source_name).transpose()?;
        if self.version.as_ref().is_some_and(|it| it.len() > MAX_VERSION_BYTES || it.contains('\0')) {
            return Err(
                Kind::Invalid.because(format!("a version has up to {MAX_VERSION_BYTES} bytes and no NUL"))
            );
        }
        Ok(())
    }

    pub(super) fn take_from(metadata: &mut Metadata) -> Self {
        metadata.remove(MARK_FIELD).and_then(|mark| serde_json::from_value(mark).ok()).unwrap_or_default()
    }

    /// Also when it is empty: a file's own metadata must not be able to put it in a source.
    pub(super) fn put_in(&self, metadata: &mut Metadata) {
        metadata.remove(MARK_FIELD);
        if *self != Self::default() {
            metadata.insert(MARK_FIELD.into(), json!(self));
        }
    }

    /// A source's name leads those of its documents, so a restriction that was set without it misses them.
    pub(super) fn missed_restriction(
        &self,
        catalog: &Catalog,
        collection: &Collection,
        name: &str,
    ) -> Option<String> {
        let source = self.source.as_ref()?;
        let path = name.strip_prefix(source)?.strip_prefix('/')?;
        let is_covered = |name| catalog.restrictions_of(collection).any(|it| it.covers(name));
        (is_covered(path) && !is_covered(name)).then(|| {
            format!("{path} would be restricted, but this is not: start the restriction with {source}/")
        })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunReport {
    pub name: String,
    /// Its folders and addresses, without credentials. Empty keeps those of the run before.
    #[serde(default)]
    pub locations: Vec<String>,
    pub run: Run,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SourceInfo {
    pub name: String,
    /// Its folders and addresses. For a key from which documents may be hidden, only with `hidden`.
    pub locations: Vec<String>,
    /// When its last run ended, in seconds since 1970.
    pub finished: i64,
    /// When the last run without an error did.
    pub succeeded: Option<i64>,
    /// Not for a key from which documents may be hidden, since it counts and names them.
    pub last_run: Option<Run>,
}

impl Service {
    /// `hidden` adds names and locations, as it adds names to a list of documents.
    pub async fn synced_sources(
        &self,
        session: &Session,
        collection: &str,
        hidden: bool,
    ) -> Result<Vec<SourceInfo>> {
        let (catalog, caller) = (&session.catalog, session.caller()?);
        let collection = catalog.find_writable(&caller, collection)?;
        let clearance = catalog.clearance(&caller, collection);
        let is_shown = |it: &&Source| hidden || clearance.admits(&format!("{}/", it.name), &Metadata::new());
        let describe = |source: &Source| SourceInfo {
            name: source.name.clone(),
            locations: if hidden || clearance.is_full() { source.locations.clone() } else { Vec::new() },
            finished: source.finished,
            succeeded: source.succeeded,
            last_run: clearance.is_full().then(|| source.last_run.clone()),
        };
        Ok(catalog.sources_of(&collection.id).filter(is_shown).map(describe).collect())
    }

    pub async fn report_run(&self, session: &Session, collection: &str, report: &RunReport) -> Result<()> {
        let note = |catalog: &mut Catalog| {
            let id = catalog.find_writable(&session.caller_in(catalog)?, collection)?.id.clone();
            let now = jiff::Timestamp::now().as_second();
            Ok(catalog.note_run(&id, &report.name, &report.locations, report.run.clone(), now)?)
        };
        self.edit(Some(session), note).await
    }

    /// Its documents stay. It answers alike whether or not there was one, as the source may be hidden.
    pub async fn forget_source(&self, session: &Session, collection: &str, name: &str) -> Result<()> {
        let forget = |catalog: &mut Catalog| {
            let id = catalog.find_writable(&session.caller_in(catalog)?, collection)?.id.clone();
            catalog.forget_source(&id, name);
            Ok(())
        };
        self.edit(Some(session), forget).await
    }
}
