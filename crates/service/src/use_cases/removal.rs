//! Removes the documents of a collection that have a prefix, or pass a filter.

use crate::{
    audit::{Event, Named},
    error::{Kind, Result},
    limits::{MAX_PAGE, MAX_REMOVED_NAMES},
    service::Service,
    session::Session,
};
use llmgw_catalog::{Caller, Collection};
use llmgw_extract::Metadata;
use llmgw_index::Filter;
use llmgw_protocol::code;
use llmgw_store::DocumentInfo;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A write deletes documents until it has this many passages, so that other writes get their turns.
const BATCH_PASSAGES: u32 = 500;

#[derive(Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Removal {
    /// The start of their names, such as `hr/2019/`. It must not be empty.
    pub prefix: Option<String>,
    /// The text of a metadata filter, no part of which may be empty. With a prefix, a document must match both.
    pub filter: Option<String>,
    /// With a prefix alone: also those that this key may not read. A filter would give their metadata away.
    #[serde(default)]
    pub hidden: bool,
    /// Only say what would be removed.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Removed {
    /// How many documents went, or would go.
    pub documents: u64,
    /// The first 1,000 of them.
    pub names: Vec<String>,
    pub dry_run: bool,
}

struct Selector {
    prefix: String,
    filter: Option<Filter>,
}

impl Selector {
    fn new(prefix: Option<String>, filter: Option<&str>) -> Result<Self> {
        let refusal = |what: &str| {
            Kind::Invalid.because(format!("{what}; to remove every document, remove the collection"))
        };
        match prefix.as_deref() {
            None if filter.is_none() => return Err(refusal("give a prefix or a filter")),
            Some("") => return Err(refusal("the prefix is empty")),
            Some(prefix) if prefix.contains('\0') => {
                return Err(Kind::Invalid.because("the prefix holds a NUL"));
            }
            _ => {}
        }
        let filter = filter.map(Filter::parse).transpose();
        let filter = filter.map_err(|cause| Kind::Invalid.because(cause).coded(code::INVALID_FILTER))?;
        if filter.as_ref().is_some_and(Filter::has_empty_part) {
            return Err(
                refusal("the filter, or a list, prefix or bound in it, is empty").coded(code::INVALID_FILTER)
            );
        }
        Ok(Self { prefix: prefix.unwrap_or_default(), filter })
    }

    fn matches(&self, name: &str, metadata: &Metadata) -> bool {
        name.starts_with(&self.prefix) && self.filter.as_ref().is_none_or(|it| it.matches(name, metadata))
    }
}

impl Service {
    /// It reads each document's name and metadata once, and removes in steps. If it is cut off, what it has
    /// removed stays removed. A document that is replaced meanwhile stays.
    pub async fn remove_documents(
        &self,
        session: &Session,
        collection: &str,
        removal: Removal,
    ) -> Result<Removed> {
        let caller = session.caller()?;
        let collection = session.catalog.find_writable(&caller, collection)?;
        if removal.hidden && removal.filter.is_some() {
            return Err(
                Kind::Invalid.because("`hidden` takes no filter: the admin key filters every document")
            );
        }
        let reader = if removal.hidden { Caller::admin() } else { caller };
        let clearance = session.catalog.clearance(&reader, collection);
        let selector = Arc::new(Selector::new(removal.prefix, removal.filter.as_deref())?);
        let mut removed = Removed { documents: 0, names: Vec::new(), dry_run: removal.dry_run };
        let mut next = Some(selector.prefix.clone());
        while let Some(from) = next {
            let turn = self.capacity.listings.turn(session.tenant()).await;
            let page = self.visible_documents(collection, &clearance, &from, MAX_PAGE).await?;
            drop(turn);
            next = page
                .last()
                .filter(|it| it.name.starts_with(&selector.prefix))
                .map(|it| format!("{}\0", it.name));
            let selector = selector.clone();
            let choosing = self.capacity.in_bulk(session.tenant(), move |_| {
                Ok(page.into_iter().filter(|it| selector.matches(&it.name, &it.metadata)).collect())
            });
            for batch in batches(choosing.await?) {
                let names = match removal.dry_run {
                    true => batch.into_iter().map(|(name, _)| name).collect(),
                    false => self.remove_batch(session, collection, batch).await?,
                };
                removed.documents += names.len() as u64;
                removed.names.extend(names.into_iter().take(MAX_REMOVED_NAMES - removed.names.len()));
            }
        }
        Ok(removed)
    }

    async fn remove_batch(
        &self,
        session: &Session,
        collection: &Collection,
        batch: Vec<(String, String)>,
    ) -> Result<Vec<String>> {
        // A long removal stops when its key is revoked.
        let catalog = self.catalog_for(session).await?;
        catalog.find_writable(&session.caller_in(&catalog)?, &collection.id)?;
        let _turn = self.capacity.writes.turn(session.tenant()).await;
        let names = self.store.delete_documents(&collection.id, batch).await?;
        for name in &names {
            self.tally.forget(&collection.id, name);
            self.audit(session, Event::Removed(Named::new(collection, name)));
        }
        Ok(names)
    }
}

/// Of names and digests.
fn batches(documents: Vec<DocumentInfo>) -> Vec<Vec<(String, String)>> {
    let (mut batches, mut passages) = (Vec::<Vec<_>>::new(), 0);
    for document in documents {
        let listed = (document.name, document.digest);
        match batches.last_mut().filter(|_| passages < BATCH_PASSAGES) {
            Some(batch) => batch.push(listed),
            None => {
                batches.push(vec![listed]);
                passages = 0;
            }
        }
        passages += document.passages.max(1);
    }
    batches
}
