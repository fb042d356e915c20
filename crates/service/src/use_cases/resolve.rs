//! What the filter asks besides a search: which models to embed with, and the passage behind a source.

use super::search::models_of;
use crate::{
    audit::{Event, Named},
    error::{Kind, Result},
    reading::check_document_name,
    service::Service,
    session::Session,
};
use llmgw_catalog::{Clearance, Collection, Key};
use llmgw_protocol::{EmbeddingModel, Passage, PassageRequest, Resolution, Selection, code};

impl Service {
    pub async fn resolve(&self, session: &Session, selection: &Selection) -> Result<Resolution> {
        let mut authorising = crate::trace::Span::start("authorise");
        let catalog = self.catalog_for(session).await?;
        let caller = session.caller_for(&catalog, selection)?;
        // A request that would be shed later is shed before its question is embedded.
        let _admitted = self.capacity.admit_search(caller.tenant())?;
        let collections = catalog.select(&caller, &selection.collections)?;
        authorising.finish();
        let models = models_of(&catalog, &collections)?.into_iter().map(|model| EmbeddingModel {
            name: model.settings.name.clone(),
            query_prefix: model.settings.query_prefix.clone(),
            max_tokens: model.settings.max_tokens,
            built_in: Some(self.embedders.is_builtin(&model.settings)),
        });
        let (models, clearances) = (models.collect(), catalog.clearances(&caller, &collections));
        let expires_in = catalog.keys.get(&session.hash).and_then(Key::expires_in);
        Ok(Resolution {
            collections: self.salt_parts_without_search(caller.tenant(), &collections, &clearances).await,
            caller: caller.name,
            models,
            expires_in_ms: expires_in.map(|left| left.as_millis() as u64),
        })
    }

    pub async fn passage(&self, session: &Session, request: PassageRequest) -> Result<Passage> {
        let PassageRequest { selection, document, ord } = request;
        let catalog = self.catalog_for(session).await?;
        let caller = session.caller_for(&catalog, &selection)?;
        let _admitted = self.capacity.admit_search(caller.tenant())?;
        let mut rounds = vec![catalog.select(&caller, &selection.collections)?];
        if selection.collections.is_empty() {
            rounds.push(catalog.readable(&caller));
        }
        if check_document_name(&document).is_ok() {
            for collections in &rounds {
                let clearances = catalog.clearances(&caller, collections);
                if let Some(passage) =
                    self.passage_among(session, collections, &clearances, &document, ord).await?
                {
                    self.audit(session, Event::given(Named::all([&passage], collections)));
                    return Ok(passage);
                }
            }
        }
        Err(Kind::NotFound
            .because(format!("no passage {ord} of {document:?}"))
            .coded(code::PASSAGE_NOT_FOUND))
    }

    async fn passage_among(
        &self,
        session: &Session,
        collections: &[&Collection],
        clearances: &[Clearance],
        document: &str,
        ord: u32,
    ) -> Result<Option<Passage>> {
        let mut found: Option<(&Collection, Passage)> = None;
        for (&collection, clearance) in collections.iter().zip(clearances) {
            let mut passages =
                self.visible_passages(session, (collection, clearance), document, Some(ord)).await?;
            match (passages.pop(), &found) {
                (Some(passage), None) => found = Some((collection, passage)),
                (Some(passage), Some((first, earlier))) if passage.text != earlier.text => {
                    let (first, second) = (first.path(), collection.path());
                    let message =
                        format!("{document:?} is in {first} and in {second}: name the `collection`");
                    return Err(Kind::Invalid.because(message).coded(code::AMBIGUOUS_COLLECTION));
                }
                _ => {}
            }
        }
        Ok(found.map(|(_, passage)| passage))
    }
}
