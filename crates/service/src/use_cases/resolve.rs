//! What the filter asks besides a search: which models to embed with, and the passage behind a source.

use super::search::models_of;
use crate::{
    error::{Kind, Result},
    reading::check_document_name,
    service::Service,
    session::Session,
    source,
};
use llmgw_catalog::Collection;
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
        Ok(Resolution {
            caller: caller.name,
            models: models.collect(),
            collections: collections.iter().map(|collection| collection.id.clone()).collect(),
            expires_in_ms: None,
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
                if let Some(passage) = self.passage_among(collections, &document, ord).await? {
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
        collections: &[&Collection],
        document: &str,
        ord: u32,
    ) -> Result<Option<Passage>> {
        let mut found: Option<(&Collection, Passage)> = None;
        for &collection in collections {
            let (mut passages, metadata) =
                self.store.document_passages(&collection.generation, document, Some(ord)).await?;
            match (passages.pop(), &found) {
                (Some(passage), None) => {
                    found = Some((collection, source::described(passage, &metadata, &[collection])));
                }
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
