//! Making, listing, changing and removing collections.

use super::edit::Options;
use crate::{error::Result, service::Service, session::Session};
use llmgw_catalog::{Catalog, Collection, CollectionSettings, DeclaredCollection, Generation};
use llmgw_store::Size;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CollectionInfo {
    pub id: String,
    pub path: String,
    pub name: String,
    #[serde(flatten)]
    pub settings: CollectionSettings,
    #[serde(flatten)]
    pub size: Size,
    /// Set while the collection is being embedded again.
    pub moving: Option<Moving>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Moving {
    /// The model that answers until the move is done.
    pub from: String,
    pub documents_done: u64,
    /// Why it is not getting on. It keeps trying.
    pub error: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollectionChange {
    pub name: Option<String>,
    pub model: Option<String>,
    /// `null` removes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Option<f32>>,
    /// `null` removes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub reranker: Option<Option<String>>,
    /// Characters of context. `null` removes it.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub context: Option<Option<u32>>,
    /// How long to keep the questions that found nothing, such as `30d`. `null` turns that off, and deletes them.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub keep_unanswered: Option<Option<String>>,
}

/// Tells `null` (clear it) from a field that is left out (keep it).
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

impl Service {
    pub async fn collections(&self, session: &Session) -> Result<Vec<CollectionInfo>> {
        self.describe_all(session, &session.catalog.readable(&session.caller()?)).await
    }

    pub async fn collection(&self, session: &Session, name: &str) -> Result<CollectionInfo> {
        self.describe(session, session.catalog.find_readable(&session.caller()?, name)?).await
    }

    pub async fn create_collection(
        &self,
        session: &Session,
        new: DeclaredCollection,
    ) -> Result<CollectionInfo> {
        let create = |catalog: &mut Catalog| {
            Ok(catalog.create_collection(&session.caller_in(catalog)?, &new.path, new.settings.clone())?)
        };
        self.describe(session, &self.edit(Some(session), create).await?).await
    }

    pub async fn change_collection(
        &self,
        session: &Session,
        name: &str,
        change: CollectionChange,
    ) -> Result<CollectionInfo> {
        let changed = self.edit(Some(session), |catalog| {
            let old = catalog.find_writable(&session.caller_in(catalog)?, name)?.clone();
            let settings = CollectionSettings {
                model: change.model.clone().unwrap_or(old.settings.model),
                threshold: change.threshold.unwrap_or(old.settings.threshold),
                reranker: change.reranker.clone().unwrap_or(old.settings.reranker),
                context: change.context.unwrap_or(old.settings.context),
                keep_unanswered: change.keep_unanswered.clone().unwrap_or(old.settings.keep_unanswered),
            };
            let name = change.name.clone().unwrap_or(old.name);
            Ok(catalog.put_collection(Collection { name, settings, ..old })?)
        });
        self.describe(session, &changed.await?).await
    }

    pub async fn remove_collection(
        &self,
        session: &Session,
        name: &str,
        delete_documents: bool,
    ) -> Result<CollectionInfo> {
        let info = self.describe(session, session.catalog.find_writable(&session.caller()?, name)?).await?;
        let remove = |catalog: &mut Catalog| {
            catalog.find_writable(&session.caller_in(catalog)?, &info.id)?;
            catalog.remove_collections(&[info.id.clone()].into());
            Ok(())
        };
        self.edit_with(Some(session), Options { delete_documents, dry_run: false }, remove).await?;
        Ok(info)
    }

    async fn describe(&self, session: &Session, collection: &Collection) -> Result<CollectionInfo> {
        Ok(self.describe_all(session, &[collection]).await?.remove(0))
    }

    async fn describe_all(
        &self,
        session: &Session,
        collections: &[&Collection],
    ) -> Result<Vec<CollectionInfo>> {
        let next: Vec<_> = collections.iter().map(|it| session.catalog.next_generation(it)).collect();
        let generations = collections.iter().map(|it| &it.generation).chain(next.iter().flatten());
        let ids: Vec<_> = generations.map(|it| &*it.id).collect();
        let heads = self.store.heads(&ids).await?;
        let size =
            |generation: &Generation| heads.get(&generation.id).map(|head| head.size).unwrap_or_default();
        let clearances = session.catalog.clearances(&session.caller()?, collections);
        let mut described = Vec::new();
        for ((&collection, next), clearance) in collections.iter().zip(&next).zip(clearances) {
            let whole = size(&collection.generation);
            let seen = match clearance.is_full() || whole.documents == 0 {
                true => whole,
                false => self.visible_size(collection, clearance).await?,
            };
            let moving = next.as_ref().map(|next| Moving {
                from: collection.generation.model.clone(),
                // In proportion, so that hidden documents are not counted.
                documents_done: size(next).documents * seen.documents / whole.documents.max(1),
                error: self.stuck_moves.lock().get(&next.id).map(|cause| cause.shown_to(session.is_admin())),
            });
            let Collection { id, name, settings, .. } = collection.clone();
            described.push(CollectionInfo {
                id,
                path: collection.path(),
                name,
                settings,
                size: seen,
                moving,
            });
        }
        Ok(described)
    }
}
