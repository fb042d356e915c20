//! The parts of a running service. `search` and `ingest` add its main operations.

use crate::{
    api::console::GatewayUrl,
    catalog::{Calibration, Catalog, Change, Credentials, Manifest, hash_secret},
    embedding::{self, Embedder},
    error::{Kind, Result},
    ingest::Moves,
    metrics::Metrics,
    search::Reranker,
    store::{Store, Written},
};
use llmgw_protocol::code;
use std::{sync::atomic::AtomicBool, time::Duration};
use tokio::sync::Mutex;

pub struct Service {
    pub store: Box<dyn Store>,
    pub embedder: Box<dyn Embedder>,
    pub reranker: Option<Reranker>,
    pub metrics: Metrics,
    pub moves: Moves,
    /// Hashes are compared, so the time that a comparison takes says nothing of the secret.
    pub admin_hash: String,
    pub gateway_hash: Option<String>,
    /// Where the console asks for answers.
    pub gateway_url: Option<GatewayUrl>,
    pub read_time_limit: Duration,
    pub is_draining: AtomicBool,
    /// Changes to the catalog take turns. If they raced, each loser would start again, and a long one never end.
    pub editing: Mutex<()>,
}

impl Service {
    pub async fn authenticate(&self, token: &str) -> Result<Credentials> {
        let hash = hash_secret(token);
        if hash == self.admin_hash {
            return Ok(Credentials::Admin);
        }
        if self.gateway_hash.as_ref() == Some(&hash) {
            return Ok(Credentials::Gateway);
        }
        let key = self.store.catalog().await?.keys.get(&hash).cloned();
        key.map(Credentials::Key).ok_or_else(|| {
            Kind::Unauthenticated.because("the key is unknown or revoked").coded(code::INVALID_KEY)
        })
    }

    /// Changes the catalog, or leaves it untouched if `edit` fails. `edit` runs again if another
    /// replica or a move was first.
    pub async fn edit<T>(&self, edit: impl Fn(&mut Catalog) -> Result<T>) -> Result<T> {
        self.edit_checked(edit, true, false).await.map(|(value, _)| value)
    }

    /// As [`Self::edit`], for an edit that may drop collections, or be a rehearsal. Returns what changes.
    pub async fn edit_checked<T>(
        &self,
        edit: impl Fn(&mut Catalog) -> Result<T>,
        delete_documents: bool,
        dry_run: bool,
    ) -> Result<(T, Vec<Change>)> {
        let _turn = self.editing.lock().await;
        loop {
            let before = self.store.catalog().await?;
            let mut after = Catalog::clone(&before);
            let value = edit(&mut after)?;
            self.check_rerankers(&before, &after)?;
            if !delete_documents {
                self.check_keeps_documents(&before, &after).await?;
            }
            let changes = before.changes_to(&after);
            if dry_run || changes.is_empty() {
                return Ok((value, changes));
            }
            if self.store.replace_catalog(before, after, delete_documents).await? == Written::Done {
                self.moves.wake();
                return Ok((value, changes));
            }
        }
    }

    async fn check_keeps_documents(&self, before: &Catalog, after: &Catalog) -> Result<()> {
        for gone in before.collections.iter().filter(|it| after.collection_by_id(&it.id).is_none()) {
            let documents = self.store.size(&gone.shelf).await?.documents;
            if documents > 0 {
                return Err(Kind::Conflict.because(format!(
                    "removing {} would delete its documents ({documents}); allow that with --delete-documents",
                    gone.path()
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

    pub async fn apply(
        &self,
        manifest: &Manifest,
        delete_documents: bool,
        dry_run: bool,
    ) -> Result<Vec<Change>> {
        let (_, changes) = self.edit_checked(|it| manifest.apply_to(it), delete_documents, dry_run).await?;
        Ok(changes)
    }

    /// Measures the model the first time that it is needed.
    pub async fn calibration(&self, model: &str) -> Result<Calibration> {
        let known = self.store.catalog().await?.model(model)?.clone();
        if let Some(calibration) = known.calibration {
            return Ok(calibration);
        }
        let measured = embedding::calibrate(&*self.embedder, &known.settings).await?;
        self.edit(|catalog| catalog.calibrate(model, measured)).await
    }
}
