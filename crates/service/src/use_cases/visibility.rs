//! Applies a caller's clearance to what the store and the indexes hold.

use crate::{
    audit::{Event, Named},
    error::Result,
    limits::{LOADING_WAIT, MAX_PAGE, SALT_LOADING_WAIT},
    service::Service,
    session::Session,
    source,
};
use llmgw_catalog::{Clearance, Collection};
use llmgw_protocol::Passage;
use llmgw_store::{DocumentInfo, NewPassage, Size};
use sha2::{Digest, Sha256};
use std::collections::HashSet;

/// What a cache salt is made of: the collections' ids and, if restrictions bear on the caller, a digest of how.
/// Callers with the same restrictions unmet, whom documents name by the same readers, read the same documents.
pub(super) fn salt_parts(
    collections: &[&Collection],
    clearances: &[Clearance],
    named_by: &[Vec<String>],
) -> Vec<String> {
    let mut views: Vec<_> = (collections.iter().zip(clearances).zip(named_by))
        .map(|((collection, clearance), named_by)| (&collection.id, &*clearance.unmet, named_by))
        .filter(|(_, unmet, named_by)| !unmet.is_empty() || !named_by.is_empty())
        .collect();
    views.sort();
    let view = (!views.is_empty()).then(|| {
        let digest = Sha256::digest(serde_json::to_vec(&views).expect("they are plain data"));
        format!("view_{}", hex::encode(&digest[..16]))
    });
    collections.iter().map(|collection| collection.id.clone()).chain(view).collect()
}

impl Service {
    /// As a search would give them. While an index loads, all the caller's names stand in for those that
    /// documents use: that salt is shared by fewer callers, and never by more.
    pub(super) async fn salt_parts_without_search(
        &self,
        tenant: &str,
        collections: &[&Collection],
        clearances: &[Clearance],
    ) -> Vec<String> {
        let mut named_by = vec![Vec::new(); collections.len()];
        for (at, clearance) in clearances.iter().enumerate().filter(|(_, it)| it.has_own_readers) {
            let sight = self.indexes.sight(tenant, collections[at], clearance, SALT_LOADING_WAIT).await;
            let all = || clearance.names.to_vec();
            named_by[at] = sight.ok().flatten().map_or_else(all, |(_, named_by)| named_by);
        }
        salt_parts(collections, clearances, &named_by)
    }

    pub(super) async fn visible_size(&self, collection: &Collection, clearance: Clearance) -> Result<Size> {
        let sight = self.indexes.sight(&collection.owner, collection, &clearance, LOADING_WAIT).await?;
        Ok(sight.map(|(size, _)| size).unwrap_or_default())
    }

    /// For documents that have just been read.
    pub(super) async fn tightened(
        &self,
        clearance: &Clearance,
        collection: &Collection,
    ) -> Result<Clearance> {
        Ok(self.store.catalog().await?.tightened(clearance.clone(), collection))
    }

    /// Up to `limit` documents from `from` on, of those that the clearance admits.
    pub(super) async fn visible_documents(
        &self,
        collection: &Collection,
        clearance: &Clearance,
        from: &str,
        limit: u32,
    ) -> Result<Vec<DocumentInfo>> {
        let (mut visible, mut from, mut asked) = (Vec::new(), from.to_owned(), limit);
        loop {
            let page = self.store.documents(&collection.generation, &from, asked).await?;
            let clearance = self.tightened(clearance, collection).await?;
            let last = page.last().filter(|_| page.len() == asked as usize).map(|it| it.name.clone());
            visible.extend(page.into_iter().filter(|it| clearance.admits(&it.name, &it.metadata)));
            let Some(last) = last.filter(|_| visible.len() < limit as usize) else {
                visible.truncate(limit as usize);
                return Ok(visible);
            };
            // A hidden folder is stepped over, and not read.
            let hidden = clearance.hidden_prefixes.iter().filter(|prefix| last.starts_with(*prefix));
            let past = hidden.map(|prefix| format!("{prefix}{}", char::MAX));
            (from, asked) = (past.fold(format!("{last}\0"), String::max), MAX_PAGE);
        }
    }

    /// How many of these texts the document did not have before, as far as the caller can see. The number that
    /// was really embedded would tell a writer whether a hidden document holds a text that it has guessed.
    pub(super) async fn visibly_new(
        &self,
        collection: &Collection,
        clearance: &Clearance,
        name: &str,
        passages: &[NewPassage],
    ) -> Result<usize> {
        let (earlier, metadata) = self.store.document_passages(&collection.generation, name, None).await?;
        let mut texts: HashSet<_> = passages.iter().map(|passage| &passage.embedded.text).collect();
        if clearance.admits(name, &metadata) {
            for passage in &earlier {
                texts.remove(&passage.text);
            }
        }
        Ok(texts.len())
    }

    /// A document's passages, or the one at `ord`. None if it is hidden, which the audit log alone is told.
    pub(super) async fn visible_passages(
        &self,
        session: &Session,
        (collection, clearance): (&Collection, &Clearance),
        name: &str,
        ord: Option<u32>,
    ) -> Result<Vec<Passage>> {
        let (passages, metadata) = self.store.document_passages(&collection.generation, name, ord).await?;
        if !passages.is_empty() && !self.tightened(clearance, collection).await?.admits(name, &metadata) {
            let document = Some(Named::new(collection, name));
            self.audit(session, Event::Refused { reason: "restricted", document });
            return Ok(Vec::new());
        }
        Ok(passages.into_iter().map(|passage| source::described(passage, &metadata, &[collection])).collect())
    }
}
