//! One search: authorise, embed, find candidates, fuse, read, rerank.

use super::{
    access::ViewAs,
    question::{Asker, Question, Search},
    reranking::RERANK_DEPTH,
};
use crate::{
    embedding::{Urgency, Window, check_dimensions},
    error::{Error, Kind, Result},
    limits::MAX_QUESTION_K,
    service::Service,
    session::Session,
    source,
};
use llmgw_catalog::{Caller, Catalog, Collection, Model, ModelSettings};
use llmgw_extract::Metadata;
use llmgw_index::{
    Lookup, Probe,
    fusion::{self, Mode, Ranked, Scores, Standard},
    question_terms, unit,
};
use llmgw_protocol::{Passage, Query, SearchRequest, SearchResponse, code};
use llmgw_store::vector;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

/// Candidates from each half. Their scores are the background that the best stand out from.
const DEPTH: usize = 100;
/// A search starts again when a write replaces one of its passages under it.
pub const TRIES: usize = 20;
/// A longer question takes long enough to tokenise that it has to wait for its turn.
const SHORT_QUESTION_BYTES: usize = 512;

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Hit {
    #[serde(flatten)]
    pub passage: Passage,
    #[serde(flatten)]
    pub scores: Scores,
    #[schema(value_type = Object)]
    pub metadata: Metadata,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Found {
    /// The ids of the collections searched.
    pub collections: Vec<String>,
    pub hits: Vec<Hit>,
}

/// Is told how a search goes. An ordinary search tells `()`, which compiles to nothing.
pub(super) trait Observer: Send {
    fn finished(&mut self, _step: &'static str) {}
    fn selected(&mut self, _: &Catalog, _: &Caller, _: &[&Collection]) {}
    fn ranked(&mut self, _: &[Ranked]) {}
    fn warned(&mut self, _warning: String) {}
}

impl Observer for () {}

/// The distinct models that these collections answer with.
pub fn models_of<'a>(catalog: &'a Catalog, collections: &[&Collection]) -> Result<Vec<&'a Model>> {
    let names: BTreeSet<_> = collections.iter().map(|collection| &collection.generation.model).collect();
    names.into_iter().map(|name| Ok(catalog.model(name)?)).collect()
}

pub fn kept_changing() -> Error {
    Kind::Unavailable.because("the passages kept changing during the search")
}

/// What a caller may search, and whom that counts against.
struct Authorised<'a> {
    tenant: &'a str,
    catalog: &'a Catalog,
    collections: &'a [&'a Collection],
}

fn ids_of(ranked: &[Ranked]) -> Vec<i64> {
    ranked.iter().map(|it| it.id).collect()
}

fn as_hits(passages: Vec<(Passage, Metadata)>, ranked: &[Ranked], collections: &[&Collection]) -> Vec<Hit> {
    let hit = |((passage, metadata), ranked): (_, &Ranked)| Hit {
        passage: source::described(passage, &metadata, collections),
        scores: ranked.scores,
        metadata,
    };
    passages.into_iter().zip(ranked).map(hit).collect()
}

impl Service {
    /// With a question that is already embedded.
    pub async fn search(&self, session: &Session, request: SearchRequest) -> Result<SearchResponse> {
        let Found { collections, hits } =
            self.observed_search(session, &Search::of_filter(request)?, &mut ()).await?;
        let passages = hits.into_iter().map(|hit| hit.passage).collect();
        Ok(SearchResponse { collections, passages, ..SearchResponse::default() })
    }

    /// What the filter would be given for a question in plain text.
    pub async fn context(&self, session: &Session, question: Question) -> Result<SearchResponse> {
        let search = Search::of_person(question, ViewAs::default(), llmgw_protocol::MAX_K)?;
        let Found { collections, hits } = self.observed_search(session, &search, &mut ()).await?;
        let passages = hits.into_iter().map(|hit| hit.passage).collect();
        Ok(SearchResponse { collections, passages, ..SearchResponse::default() })
    }

    /// With a question in plain text.
    pub async fn query(&self, session: &Session, question: Question) -> Result<Found> {
        let search = Search::of_person(question, ViewAs::default(), MAX_QUESTION_K)?;
        self.observed_search(session, &search, &mut ()).await
    }

    pub(super) async fn observed_search(
        &self,
        session: &Session,
        search: &Search,
        observer: &mut impl Observer,
    ) -> Result<Found> {
        let mut catalog = self.catalog_for(session).await?;
        let mut caller = search.caller(session, &catalog)?;
        let _admitted = self.capacity.admit_search(caller.tenant())?;
        let probe = |query: &Query| Probe { terms: question_terms(&query.text), vectors: HashMap::new() };
        let mut probes: Vec<_> = search.queries.iter().map(probe).collect();
        for attempt in 0..TRIES {
            let collections = catalog.select(&caller, &search.collections)?;
            observer.selected(&catalog, &caller, &collections);
            observer.finished("authorise");
            for model in models_of(&catalog, &collections)? {
                self.add_vectors(caller.tenant(), &mut probes, model, search).await?;
                observer.finished("embed");
            }
            let lookup =
                Lookup { probes: probes.clone(), filter: search.filter.clone(), depth: DEPTH.max(search.k) };
            let authorised =
                Authorised { tenant: caller.tenant(), catalog: &catalog, collections: &collections };
            let finding = self.find(authorised, lookup, search, attempt == 0, observer);
            if let Some(mut hits) = self.metrics.step("search", finding).await? {
                if let (Some(query), Mode::Hybrid) = (search.queries.last(), search.mode) {
                    hits = self.reranked(hits, &collections, &query.text, observer).await;
                }
                hits.truncate(search.k);
                return Ok(Found { collections: collections.iter().map(|it| it.id.clone()).collect(), hits });
            }
            catalog = self.store.catalog().await?;
            caller = search.caller(session, &catalog)?;
        }
        Err(kept_changing())
    }

    async fn add_vectors(
        &self,
        tenant: &str,
        probes: &mut [Probe],
        model: &Model,
        search: &Search,
    ) -> Result<()> {
        let name = &model.settings.name;
        if probes.iter().all(|probe| probe.vectors.contains_key(name)) {
            return Ok(());
        }
        let given = |query: &Query| {
            let stale = || Kind::Conflict.because(format!("no vector for {name}")).coded(code::STALE_MODELS);
            let decoded = vector::from_base64(query.vectors.get(name).ok_or_else(stale)?);
            decoded.and_then(unit).map_err(|cause| Kind::Invalid.because(cause))
        };
        let vectors = match search.asker {
            Asker::Filter(_) => search.queries.iter().map(given).collect::<Result<_>>()?,
            Asker::Person(_) => {
                self.metrics
                    .step("embed", self.embed_questions(tenant, &model.settings, &search.queries))
                    .await?
            }
        };
        for (probe, vector) in probes.iter_mut().zip(vectors) {
            if let Some(calibration) = model.calibration {
                check_dimensions(name, &vector, calibration.dimensions)?;
            }
            probe.vectors.insert(name.clone(), vector);
        }
        Ok(())
    }

    async fn embed_questions(
        &self,
        tenant: &str,
        model: &ModelSettings,
        queries: &[Query],
    ) -> Result<Vec<Vec<f32>>> {
        let is_short = queries.iter().all(|query| query.text.len() <= SHORT_QUESTION_BYTES);
        let attempt = |window: Window| async move {
            let (prefix, queries) = (model.query_prefix.clone(), queries.to_vec());
            let fit = move || {
                Ok(queries.iter().map(|query| format!("{prefix}{}", window.fit(&query.text))).collect())
            };
            let texts = if is_short { fit()? } else { self.capacity.on_question(tenant, fit).await? };
            self.embedder.embed(tenant, &model.name, texts, Urgency::Question).await
        };
        let window = self.embedder.window(&model.name, model.max_tokens).await?;
        window.after(&model.query_prefix).narrowing(attempt).await
    }

    /// `None` if a write got in between. An optimistic search asks the store only once, after it has searched.
    async fn find(
        &self,
        Authorised { tenant, catalog, collections }: Authorised<'_>,
        lookup: Lookup,
        search: &Search,
        is_optimistic: bool,
        observer: &mut impl Observer,
    ) -> Result<Option<Vec<Hit>>> {
        let likely = is_optimistic.then(|| self.indexes.likely_view(collections)).flatten();
        let is_confirmed = likely.is_none();
        let view = if is_confirmed {
            self.indexes.current_view(collections, search.patience()).await?
        } else {
            likely
        };
        let Some(view) = view else { return Ok(None) };
        let candidates = self.indexes.candidates(tenant, &view, lookup).await?;
        observer.finished("find");
        let standard = |collection: &&Collection| {
            let calibration =
                catalog.models.get(&collection.generation.model).and_then(|model| model.calibration);
            let unrelated_cosine = calibration.map_or(0.0, |it| it.unrelated_cosine);
            Standard { unrelated_cosine, threshold: collection.settings.threshold }
        };
        let mut ranked =
            fusion::rank(&candidates, &collections.iter().map(standard).collect::<Vec<_>>(), search.mode);
        observer.ranked(&ranked);
        ranked.retain(|it| it.cut.is_none());
        let is_reranked = collections.iter().any(|collection| collection.settings.reranker.is_some());
        ranked.truncate(if is_reranked { search.k.max(RERANK_DEPTH) } else { search.k });
        observer.finished("fuse");
        let hits = match is_confirmed {
            true => self.hits(collections, &ranked).await?,
            false => {
                let positions: Vec<_> =
                    collections.iter().map(|it| &*it.generation.id).zip(view.positions).collect();
                let passages = self.store.passages_at(&positions, &ids_of(&ranked)).await?;
                passages.map(|passages| as_hits(passages, &ranked, collections))
            }
        };
        observer.finished("read");
        Ok(hits)
    }

    /// `None` if a passage has been replaced since it was ranked.
    pub(super) async fn hits(
        &self,
        collections: &[&Collection],
        ranked: &[Ranked],
    ) -> Result<Option<Vec<Hit>>> {
        if ranked.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let generations: Vec<_> = collections.iter().map(|collection| &*collection.generation.id).collect();
        let passages = self.store.passages(&generations, &ids_of(ranked)).await?;
        Ok(passages.map(|passages| as_hits(passages, ranked, collections)))
    }

    async fn reranked(
        &self,
        hits: Vec<Hit>,
        collections: &[&Collection],
        question: &str,
        observer: &mut impl Observer,
    ) -> Vec<Hit> {
        let passages: Vec<_> = hits.iter().map(|hit| &hit.passage).collect();
        let Some(outcome) = self.rerank(&passages, collections, question).await else { return hits };
        observer.finished("rerank");
        outcome.warnings.into_iter().for_each(|warning| observer.warned(warning));
        let scored = |(at, rerank_score): (usize, _)| Hit {
            scores: Scores { rerank_score, ..hits[at].scores },
            ..hits[at].clone()
        };
        outcome.order.into_iter().map(scored).collect()
    }
}
