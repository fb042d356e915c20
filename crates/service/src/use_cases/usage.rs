//! What the writers of a collection may learn of its use.

use crate::{
    audit::Event,
    error::{Kind, Result},
    limits::MAX_PAGE,
    service::Service,
    session::Session,
    tally::kept_since,
};
use llmgw_protocol::READERS_FIELD;
use llmgw_store::{DocumentUsage, Unanswered, UsageList};
use std::sync::Arc;

impl Service {
    pub async fn most_used(
        self: &Arc<Self>,
        session: &Session,
        collection: &str,
        limit: Option<u32>,
    ) -> Result<Vec<DocumentUsage>> {
        self.usage(session, collection, UsageList::most_used(), limit).await
    }

    pub async fn never_used(
        self: &Arc<Self>,
        session: &Session,
        collection: &str,
        from: String,
        limit: Option<u32>,
    ) -> Result<Vec<DocumentUsage>> {
        self.usage(session, collection, UsageList::Unused { from }, limit).await
    }

    async fn usage(
        self: &Arc<Self>,
        session: &Session,
        collection: &str,
        mut list: UsageList,
        limit: Option<u32>,
    ) -> Result<Vec<DocumentUsage>> {
        let limit = limit.unwrap_or(MAX_PAGE);
        if limit > MAX_PAGE {
            return Err(Kind::Invalid.because(format!("limit is at most {MAX_PAGE}")));
        }
        let caller = session.caller()?;
        let collection = session.catalog.find_writable(&caller, collection)?;
        let clearance = session.catalog.clearance(&caller, collection);
        self.flush_usage().await?;
        let (mut shown, mut page_size) = (Vec::new(), limit);
        while shown.len() < limit as usize {
            let _turn = self.capacity.listings.turn(caller.tenant()).await;
            let page = self.store.usage(&collection.id, &list, page_size).await?;
            let is_last = page.len() < page_size as usize;
            page.last().inspect(|last| list.pass(last));
            let clearance = self.tightened(&clearance, collection).await?;
            shown.extend(page.into_iter().filter(|it| clearance.admits(&it.name, &it.metadata)));
            if is_last {
                break;
            }
            page_size = MAX_PAGE;
        }
        shown.truncate(limit as usize);
        for document in &mut shown {
            document.metadata.remove(READERS_FIELD);
            document.metadata.remove(super::syncing::MARK_FIELD);
        }
        self.audit(session, Event::UsageListed { collection: collection.path(), count: shown.len() });
        Ok(shown)
    }

    /// None, unless the collection keeps them.
    pub async fn unanswered(
        self: &Arc<Self>,
        session: &Session,
        collection: &str,
    ) -> Result<Vec<Unanswered>> {
        let caller = session.caller()?;
        let collection = session.catalog.find_writable(&caller, collection)?;
        let Some(since) = kept_since(collection) else { return Ok(Vec::new()) };
        self.flush_usage().await?;
        let _turn = self.capacity.listings.turn(caller.tenant()).await;
        let questions = self.store.unanswered(&collection.id, since).await?;
        self.audit(session, Event::QuestionsListed { collection: collection.path(), count: questions.len() });
        Ok(questions)
    }
}
