//! One search: authorise, find candidates, fuse, rerank.

mod bm25;
mod explain;
mod filter;
mod fusion;
mod marks;
mod rerank;
mod terms;

pub use bm25::Bm25;
pub use explain::Explanation;
pub use filter::{Filter, NAME_FIELD, Test, holds_nul};
pub use fusion::{Mode, Scores};
pub use rerank::Reranker;
pub use terms::{Term, Terms, WeightedTerm, question_terms};

use crate::{
    catalog::{Caller, Catalog, Collection, Credentials, Model},
    embedding::{Urgency, check_dimensions, vector},
    error::{Error, Kind, Result},
    service::Service,
    source,
    store::{Lookup, Probe},
};
use fusion::{Ranked, Standard};
use futures_util::future::join_all;
use llmgw_extract::Metadata;
use llmgw_protocol::{Passage, Query, Selection, code, window::ends};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

/// Candidates from each half. Their scores are the background that the best stand out from.
const DEPTH: usize = 100;
const RERANK_DEPTH: usize = 20;
/// A cross-encoder's window holds the question and a passage together.
const RERANK_QUESTION_BYTES: usize = 600;
/// A search starts again when a write replaces one of its passages under it.
const TRIES: usize = 20;

pub struct Search {
    pub selection: Selection,
    /// The question, and for a follow-up the conversation.
    pub queries: Vec<Query>,
    /// Otherwise the queries bring their vectors.
    pub embeds_here: bool,
    pub k: usize,
    pub filter: Option<Filter>,
    pub mode: Mode,
}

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
trait Observer: Send {
    fn finished(&mut self, _step: &'static str) {}
    fn selected(&mut self, _: &Catalog, _: &Caller, _: &[&Collection]) {}
    fn ranked(&mut self, _: &[Ranked]) {}
    fn reranked(&mut self, _model: &str, _failure: Option<&str>) {}
}

impl Observer for () {}

/// The distinct models that these collections answer with.
pub fn models_of<'a>(catalog: &'a Catalog, collections: &[&Collection]) -> Result<Vec<&'a Model>> {
    let names: BTreeSet<_> = collections.iter().map(|collection| &collection.shelf.model).collect();
    names.into_iter().map(|name| catalog.model(name)).collect()
}

impl Service {
    pub async fn search(&self, credentials: &Credentials, search: &Search) -> Result<Found> {
        self.observed_search(credentials, search, &mut ()).await
    }

    async fn observed_search(
        &self,
        credentials: &Credentials,
        search: &Search,
        observer: &mut impl Observer,
    ) -> Result<Found> {
        let mut probes: Vec<_> = (search.queries.iter())
            .map(|query| Probe { terms: question_terms(&query.text), vectors: HashMap::new() })
            .collect();
        for _ in 0..TRIES {
            let catalog = self.store.catalog().await?;
            let caller = catalog.caller(credentials, &search.selection)?;
            let collections = catalog.select(&caller, &search.selection.collections)?;
            observer.selected(&catalog, &caller, &collections);
            observer.finished("authorise");
            for model in models_of(&catalog, &collections)? {
                self.add_vectors(&mut probes, model, search).await?;
                observer.finished("embed");
            }
            let finding = self.find(&catalog, &collections, probes.clone(), search, observer);
            let Some(mut hits) = self.metrics.step("search", finding).await? else { continue };
            self.rerank(&mut hits, &collections, search, observer).await;
            hits.truncate(search.k);
            return Ok(Found { collections: collections.iter().map(|it| it.id.clone()).collect(), hits });
        }
        Err(kept_changing())
    }

    async fn add_vectors(&self, probes: &mut [Probe], model: &Model, search: &Search) -> Result<()> {
        let name = &model.settings.name;
        if probes.iter().all(|probe| probe.vectors.contains_key(name)) {
            return Ok(());
        }
        let given = |query: &Query| {
            let stale = || Kind::Conflict.because(format!("no vector for {name}")).coded(code::STALE_MODELS);
            let decoded = vector::from_base64(query.vectors.get(name).ok_or_else(stale)?);
            decoded.and_then(vector::unit).map_err(|cause| Kind::Invalid.because(cause))
        };
        let vectors = match search.embeds_here {
            true => self.metrics.step("embed", self.embed_questions(model, &search.queries)).await?,
            false => search.queries.iter().map(given).collect::<Result<_>>()?,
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
        Model { settings: model, .. }: &Model,
        queries: &[Query],
    ) -> Result<Vec<Vec<f32>>> {
        let window = self.embedder.window(&model.name, model.max_tokens).await?.after(&model.query_prefix);
        window
            .narrowing(|window| {
                let texts =
                    queries.iter().map(|query| format!("{}{}", model.query_prefix, window.fit(&query.text)));
                self.embedder.embed(&model.name, texts.collect(), Urgency::Question)
            })
            .await
    }

    /// `None` if a write got in between.
    async fn find(
        &self,
        catalog: &Catalog,
        collections: &[&Collection],
        probes: Vec<Probe>,
        search: &Search,
        observer: &mut impl Observer,
    ) -> Result<Option<Vec<Hit>>> {
        let shelves = collections.iter().map(|collection| collection.shelf.clone()).collect();
        let lookup = Lookup { shelves, probes, filter: search.filter.clone(), depth: DEPTH.max(search.k) };
        let Some(candidates) = self.store.candidates(lookup).await? else { return Ok(None) };
        observer.finished("find");
        let standard = |collection: &&Collection| {
            let calibration = catalog.models.get(&collection.shelf.model).and_then(|model| model.calibration);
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
        let hits = self.hits(collections, &ranked).await;
        observer.finished("read");
        hits
    }

    /// `None` if a passage has been replaced since it was ranked.
    async fn hits(&self, collections: &[&Collection], ranked: &[Ranked]) -> Result<Option<Vec<Hit>>> {
        let passages = self.store.passages(ranked.iter().map(|it| it.id).collect()).await?;
        let hit = |((passage, metadata), ranked): (_, &Ranked)| Hit {
            passage: source::described(passage, &metadata, collections),
            scores: ranked.scores,
            metadata,
        };
        Ok(passages.map(|passages| passages.into_iter().zip(ranked).map(hit).collect()))
    }

    /// Each reranker reorders its collections' passages among the places that they hold: the scores of
    /// different rerankers cannot be compared.
    async fn rerank(
        &self,
        hits: &mut [Hit],
        collections: &[&Collection],
        search: &Search,
        observer: &mut impl Observer,
    ) {
        let (Some(reranker), Some(query), Mode::Hybrid) =
            (&self.reranker, search.queries.last(), search.mode)
        else {
            return;
        };
        let mut groups = HashMap::<&str, Vec<usize>>::new();
        for (place, hit) in hits.iter().enumerate().take(RERANK_DEPTH) {
            let collection = collections.iter().find(|collection| collection.id == hit.passage.collection);
            if let Some(model) = collection.and_then(|collection| collection.settings.reranker.as_deref()) {
                groups.entry(model).or_default().push(place);
            }
        }
        let question = ends(&query.text, RERANK_QUESTION_BYTES);
        let score = async |(model, places): (&&str, &Vec<usize>)| {
            let texts: Vec<_> = places.iter().map(|&place| hits[place].passage.text.as_str()).collect();
            self.metrics.step("rerank", reranker.score(model, &question, &texts)).await
        };
        let outcomes = join_all(groups.iter().map(score).collect::<Vec<_>>()).await;
        for ((model, places), outcome) in groups.iter().zip(outcomes) {
            match outcome {
                Ok(scores) => {
                    reorder(hits, places, scores);
                    observer.reranked(model, None);
                }
                Err(failure) => {
                    // Only the kind of failure: a server's message may quote the question.
                    tracing::warn!("the reranker {model} {}; the fused order stands", failure.summary());
                    self.metrics.rerank_failures.inc();
                    observer.reranked(model, Some(&failure.summary()));
                }
            }
        }
    }
}

fn kept_changing() -> Error {
    Kind::Unavailable.because("the passages kept changing during the search")
}

fn reorder(hits: &mut [Hit], places: &[usize], scores: Vec<f32>) {
    let mut scored: Vec<(Hit, f32)> = places.iter().map(|&place| hits[place].clone()).zip(scores).collect();
    scored.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    for (&place, (mut hit, score)) in places.iter().zip(scored) {
        hit.scores.rerank_score = Some(score);
        hits[place] = hit;
    }
}
