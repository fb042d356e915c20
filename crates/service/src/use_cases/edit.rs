//! Changes the catalog, all at once or not at all.

use crate::{
    audit::{Event, Trail},
    capacity::UPKEEP,
    embedding::calibrate,
    error::{Kind, Result},
    service::Service,
    session::{Admin, Session},
};
use llmgw_catalog::{Calibration, Catalog, Change};
use llmgw_store::Written;
use tokio::task::block_in_place;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub delete_documents: bool,
    pub dry_run: bool,
}

impl Service {
    /// Leaves the catalog untouched if `edit` fails. `edit` runs again if another replica was first.
    /// Without a session, the edit is the service's own.
    pub(super) async fn edit_with<T>(
        &self,
        by: Option<&Session>,
        options: Options,
        edit: impl Fn(&mut Catalog) -> Result<T>,
    ) -> Result<(T, Vec<Change>)> {
        let _turn = self.capacity.editing.turn(by.map_or(UPKEEP, Session::tenant)).await;
        loop {
            let before = self.store.catalog().await?;
            // The token may have been revoked, or have expired, while the edit waited for its turn.
            by.map(|session| session.credentials_in(&before)).transpose()?;
            let (value, mut after) = block_in_place(|| -> Result<_> {
                let mut after = Catalog::clone(&before);
                let value = edit(&mut after)?;
                self.check_rerankers(&before, &after)?;
                Ok((value, after))
            })?;
            self.check_models(&before, &mut after).await?;
            let changes = block_in_place(|| before.changes_to(&after));
            if !options.delete_documents {
                self.check_keeps_documents(by, &before, &after).await?;
            }
            if options.dry_run || changes.is_empty() {
                return Ok((value, changes));
            }
            if self.store.replace_catalog(before, after, options.delete_documents).await? == Written::Done {
                self.edited.notify_waiters();
                self.audit_changes(by, &changes);
                return Ok((value, changes));
            }
        }
    }

    pub(super) fn audit_changes(&self, by: Option<&Session>, changes: &[Change]) {
        let own = Trail::default();
        changes
            .iter()
            .for_each(|it| self.audit_log.write(by.map_or(&own, Session::trail), &Event::changed(it)));
    }

    /// An edit that removes no collection.
    pub(super) async fn edit<T>(
        &self,
        by: Option<&Session>,
        edit: impl Fn(&mut Catalog) -> Result<T>,
    ) -> Result<T> {
        self.edit_with(by, Options::default(), edit).await.map(|(value, _)| value)
    }

    pub(super) async fn administer<T>(
        &self,
        Admin(session): &Admin,
        edit: impl Fn(&mut Catalog) -> llmgw_catalog::Result<T>,
    ) -> Result<T> {
        self.edit(Some(session), |catalog| Ok(edit(catalog)?)).await
    }

    async fn check_keeps_documents(
        &self,
        by: Option<&Session>,
        before: &Catalog,
        after: &Catalog,
    ) -> Result<()> {
        let gone: Vec<_> =
            before.collections.iter().filter(|it| after.collection_by_id(&it.id).is_none()).collect();
        if gone.is_empty() {
            return Ok(());
        }
        let heads = self.store.heads(&gone.iter().map(|it| &*it.generation.id).collect::<Vec<_>>()).await?;
        for collection in gone {
            let documents = heads.get(&collection.generation.id).map_or(0, |head| head.size.documents);
            if documents > 0 {
                // The number counts documents that may be hidden from a write key.
                let is_admin = by.is_none_or(Session::is_admin);
                let number = if is_admin { format!(" ({documents})") } else { String::new() };
                return Err(Kind::Conflict.because(format!(
                    "removing {} would delete its documents{number}; allow that with --delete-documents",
                    collection.path()
                )));
            }
        }
        Ok(())
    }

    fn check_rerankers(&self, before: &Catalog, after: &Catalog) -> Result<()> {
        let reranker_before = |id| before.collection_by_id(id).and_then(|it| it.settings.reranker.as_ref());
        let mut reranked = after.collections.iter().filter(|it| it.settings.reranker.is_some());
        if self.reranker.is_none()
            && reranked.any(|it| it.settings.reranker.as_ref() != reranker_before(&it.id))
        {
            return Err(Kind::Invalid.because("a reranker needs `llmgw-kb serve --rerank-url URL`"));
        }
        Ok(())
    }

    /// Measures the model the first time that it is needed.
    pub(super) async fn calibration(&self, catalog: &Catalog, model: &str) -> Result<Calibration> {
        let known = catalog.model(model)?;
        if let Some(calibration) = known.calibration {
            return Ok(calibration);
        }
        // It may have been measured since this catalog was read.
        if let Some(calibration) = self.store.catalog().await?.model(model)?.calibration {
            return Ok(calibration);
        }
        let embedder = self.embedder(known, known.settings.precision).await?;
        let measured = calibrate(&*embedder, &known.settings).await?;
        self.edit(None, |catalog| Ok(catalog.calibrate(model, measured)?)).await
    }
}
