//! One search: authorise, embed, find candidates, fuse, rerank, grow, read.

use super::{
    access::ViewAs,
    question::{Asker, Question, Search},
    reranking::{RERANK_DEPTH, Reranked},
    sources::{self, Policy},
    visibility::salt_parts,
};
use crate::{
    audit::{Event, Named},
    embedding::{Urgency, Window, check_dimensions},
    error::{Error, Kind, Result},
    indexes::{Finding, QUIET, View},
    limits::MAX_QUESTION_K,
    service::Service,
    session::Session,
    source,
};
use llmgw_catalog::{Caller, Catalog, Clearance, Collection, Model};
use llmgw_extract::Metadata;
use llmgw_index::{
    Lookup, Probe, context,
    fusion::{self, Mode, Ranked, Scores, Standard},
    is_related, unit,
};
use llmgw_protocol::{MAX_K, Passage, Query, READERS_FIELD, SearchRequest, SearchResponse, code};
use llmgw_store::vector;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, time::Instant};

/// Candidates from each half. Their scores are the background that the best stand out from.
const DEPTH: usize = 100;
/// A search starts again when a write replaces one of its passages under it.
pub const TRIES: usize = 20;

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
    /// Whether the search counts as a use of its collections.
    const IS_USE: bool = false;
    fn finished(&mut self, _step: &'static str) {}
    fn selected(&mut self, _: &Catalog, _: &Caller, _: &[&Collection]) {}
    fn ranked(&mut self, _: &[Ranked]) {}
    fn warned(&mut self, _warning: String) {}
}

impl Observer for () {
    const IS_USE: bool = true;
}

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
    clearances: &'a [Clearance],
    /// The catalog was read after this.
    since: Instant,
    policy: Policy,
}

/// What a search is to give.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// This many of the best passages, with their scores.
    pub hits: usize,
    pub sources: bool,
}

pub(super) struct Outcome {
    pub hits: Vec<Hit>,
    /// It has no passages unless sources were wanted.
    pub response: SearchResponse,
}

/// Reads passages that were found in a view.
struct Reading<'a> {
    service: &'a Service,
    collections: &'a [&'a Collection],
    clearances: &'a [Clearance],
    /// Until the store has confirmed that the view is current.
    unconfirmed: Option<&'a View>,
}

impl Reading<'_> {
    /// `None` if a write got in between.
    async fn read(&mut self, ids: &[i64]) -> Result<Option<Vec<(Passage, Metadata)>>> {
        let generations = self.collections.iter().map(|collection| &*collection.generation.id);
        let mut read = match self.unconfirmed.take() {
            Some(view) => {
                let positions: Vec<_> = generations.zip(view.positions.iter().copied()).collect();
                self.service.store.passages_at(&positions, ids).await?
            }
            None if ids.is_empty() => Some(Vec::new()),
            None => self.service.store.passages(&generations.collect::<Vec<_>>(), ids).await?,
        };
        for (passage, metadata) in read.iter_mut().flatten() {
            // A second look, at the store's own rows, so that a faulty index cannot bring a hidden passage out.
            let at = self.collections.iter().position(|collection| collection.id == passage.collection);
            if !at.is_some_and(|at| self.clearances[at].admits(&passage.document, metadata)) {
                return Err(Error::internal("an index put forward a passage that its caller may not read"));
            }
            metadata.remove(READERS_FIELD);
            metadata.remove(super::syncing::MARK_FIELD);
        }
        Ok(read)
    }

    async fn hits(&mut self, ranked: &[Ranked]) -> Result<Option<Vec<Hit>>> {
        let passages = self.read(&ranked.iter().map(|it| it.id).collect::<Vec<_>>()).await?;
        let hit = |((passage, metadata), ranked): (_, &Ranked)| Hit {
            passage: source::described(passage, &metadata, self.collections),
            scores: ranked.scores,
            metadata,
        };
        Ok(passages.map(|passages| passages.into_iter().zip(ranked).map(hit).collect()))
    }
}

impl Service {
    /// With a question that is already embedded.
    pub async fn search(&self, session: &Session, request: SearchRequest) -> Result<SearchResponse> {
        self.sources(session, &Search::of_filter(request)?).await
    }

    /// What the filter would be given for a question in plain text.
    pub async fn context(&self, session: &Session, question: Question) -> Result<SearchResponse> {
        self.sources(session, &Search::of_person(question, ViewAs::default(), MAX_K)?).await
    }

    async fn sources(&self, session: &Session, search: &Search) -> Result<SearchResponse> {
        Ok(self.observed_search(session, search, Wanted { hits: 0, sources: true }, &mut ()).await?.response)
    }

    /// The best passages for a question in plain text, as they are stored.
    pub async fn query(&self, session: &Session, question: Question) -> Result<Found> {
        let search = Search::of_person(question, ViewAs::default(), MAX_QUESTION_K)?;
        let wanted = Wanted { hits: search.k, sources: false };
        let Outcome { hits, response } = self.observed_search(session, &search, wanted, &mut ()).await?;
        Ok(Found { collections: response.collections, hits })
    }

    pub(super) async fn observed_search(
        &self,
        session: &Session,
        search: &Search,
        wanted: Wanted,
        observer: &mut impl Observer,
    ) -> Result<Outcome> {
        let mut authorising = crate::trace::Span::start("authorise");
        let mut catalog = self.catalog_for(session).await?;
        let mut caller = search.caller(session, &catalog)?;
        let _admitted = self.capacity.admit_search(caller.tenant())?;
        let mut probes = search.probes();
        for attempt in 0..TRIES {
            let collections = catalog.select(&caller, &search.collections)?;
            observer.selected(&catalog, &caller, &collections);
            observer.finished("authorise");
            authorising.finish();
            for model in models_of(&catalog, &collections)? {
                self.add_vectors(caller.tenant(), &mut probes[..search.queries.len()], model, search).await?;
                observer.finished("embed");
            }
            let lookup = Lookup { probes: probes.clone(), filter: search.filter.clone(), depth: DEPTH };
            let policy = Policy::of(&catalog, &caller, search, &collections);
            let (tenant, clearances) = (caller.tenant(), &catalog.clearances(&caller, &collections));
            let authorised = Authorised {
                tenant,
                catalog: &catalog,
                collections: &collections,
                clearances,
                since: session.began,
                policy,
            };
            let finding = self.find(authorised, lookup, search, wanted, attempt == 0, observer);
            if let Some(outcome) = self.metrics.step("search", finding).await? {
                self.reauthenticate(session).await?;
                let passages =
                    outcome.response.passages.iter().chain(outcome.hits.iter().map(|it| &it.passage));
                let documents = Named::all(passages, &collections);
                if !documents.is_empty() {
                    self.audit(session, Event::Given { documents, shadow: search.is_shadow });
                }
                return Ok(outcome);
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
                self.metrics.step("embed", self.embed_questions(tenant, model, search)).await?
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
        record: &Model,
        Search { queries, messages, mode, .. }: &Search,
    ) -> Result<Vec<Vec<f32>>> {
        let model = &record.settings;
        // As for the filter. Without keywords, though, a conversation ranks clearly better if it is embedded whole.
        if self.embedders.is_builtin(model) && *mode != Mode::Vector {
            let messages: Vec<_> = messages.iter().map(String::as_str).collect();
            return Ok(self.embed_chat(tenant, None, record, &messages).await?.vectors);
        }
        let embedder = &self.embedder(record, model.precision).await?;
        let longest = queries.iter().map(|query| query.text.len()).max().unwrap_or(0);
        let attempt = |window: Window| async move {
            let (prefix, queries) = (model.query_prefix.clone(), queries.to_vec());
            let fit = move || {
                Ok(queries.iter().map(|query| format!("{prefix}{}", window.fit(&query.text))).collect())
            };
            let texts = self.capacity.tokenise(tenant, longest, fit).await?;
            embedder.embed(tenant, &model.name, texts, Urgency::Question).await
        };
        let window = embedder.window(&model.name, model.max_tokens).await?;
        window.after(&model.query_prefix).narrowing(attempt).await
    }

    /// `None` if a write got in between. An optimistic search asks the store only once, after it has searched.
    async fn find<O: Observer>(
        &self,
        Authorised { tenant, catalog, collections, clearances, since, policy }: Authorised<'_>,
        lookup: Lookup,
        search: &Search,
        wanted: Wanted,
        is_optimistic: bool,
        observer: &mut O,
    ) -> Result<Option<Outcome>> {
        let likely = is_optimistic.then(|| self.indexes.likely_view(collections)).flatten();
        let is_confirmed = likely.is_none();
        let view = if is_confirmed {
            self.indexes.current_view(collections, search.patience()).await?
        } else {
            likely
        };
        let Some(view) = view else { return Ok(None) };
        // A likely view has had no write for a while. Any other may hold documents that came after the catalog
        // was read, behind a restriction that came just before them.
        if is_confirmed || since.elapsed() >= QUIET {
            let now = self.store.catalog().await?;
            let is_tighter =
                |(old, it): (&Clearance, &&Collection)| now.tightened(old.clone(), it).unmet != old.unmet;
            if !std::ptr::eq(&*now, catalog) && clearances.iter().zip(collections).any(is_tighter) {
                return Ok(None);
            }
        }
        let Finding { candidates, searched, named_by } =
            self.indexes.find(tenant, &view, clearances, lookup).await?;
        observer.finished("find");
        let standard = |collection: &&Collection| {
            let calibration =
                catalog.models.get(&collection.generation.model).and_then(|model| model.calibration);
            let unrelated_cosine = calibration.map_or(0.0, |it| it.unrelated_cosine);
            Standard { unrelated_cosine, threshold: collection.settings.threshold }
        };
        let standards: Vec<_> = collections.iter().map(standard).collect();
        let mut ranked = fusion::rank(&candidates, &standards, search.mode);
        observer.ranked(&ranked);
        ranked.retain(|it| it.cut.is_none());
        let unrelated = wanted.sources && policy.only_related && !is_related(&candidates, &standards);
        observer.finished("fuse");

        let mut reading =
            Reading { service: self, collections, clearances, unconfirmed: (!is_confirmed).then_some(&view) };
        let is_reranked = search.mode == Mode::Hybrid
            && !unrelated
            && collections.iter().any(|collection| collection.settings.reranker.is_some());
        let depth = wanted.hits.max(if is_reranked { RERANK_DEPTH } else { 0 });
        let mut hits = Vec::new();
        if depth > 0 {
            let Some(read) = reading.hits(&ranked[..depth.min(ranked.len())]).await? else { return Ok(None) };
            observer.finished("read");
            hits = read;
        }
        if let Some(query) = search.queries.last().filter(|_| is_reranked) {
            self.reorder(&mut hits, &mut ranked, collections, &query.text, observer).await;
        }
        hits.truncate(wanted.hits);

        let mut response = SearchResponse { unrelated, ..SearchResponse::default() };
        if wanted.sources {
            let given = if unrelated { &[] } else { &ranked[..] };
            let plan = context::plan(&searched, &candidates, given, policy.budget);
            let ids = sources::ids(&plan);
            let Some(passages) = reading.read(&ids).await? else { return Ok(None) };
            observer.finished("read");
            response.passages = sources::written(&plan, &ids, &passages, collections);
            response.context = policy.budget.k.is_none().then_some(policy.budget.chars as u32);
        }
        response.collections = match search.asker {
            _ if unrelated => Vec::new(),
            Asker::Filter(_) => salt_parts(collections, clearances, &named_by),
            Asker::Person(_) => collections.iter().map(|it| it.id.clone()).collect(),
        };
        if O::IS_USE && !search.is_shadow {
            self.count_uses(hits.iter().map(|hit| &hit.passage).chain(&response.passages));
            self.note_unanswered(collections, &search.queries[0].text, || {
                let is_empty = hits.is_empty() && response.passages.is_empty();
                !candidates.wording.is_pleasantry && (is_empty || !is_related(&candidates, &standards))
            });
        }
        Ok(Some(Outcome { hits, response }))
    }

    /// `None` if a passage has been replaced since it was ranked.
    pub(super) async fn hits(
        &self,
        collections: &[&Collection],
        clearances: &[Clearance],
        ranked: &[Ranked],
    ) -> Result<Option<Vec<Hit>>> {
        Reading { service: self, collections, clearances, unconfirmed: None }.hits(ranked).await
    }

    /// Puts the hits, and the start of `ranked` with them, in the rerankers' order.
    async fn reorder(
        &self,
        hits: &mut Vec<Hit>,
        ranked: &mut [Ranked],
        collections: &[&Collection],
        question: &str,
        observer: &mut impl Observer,
    ) {
        let passages: Vec<_> = hits.iter().map(|hit| &hit.passage).collect();
        let Some(Reranked { order, warnings }) = self.rerank(&passages, collections, question).await else {
            return;
        };
        observer.finished("rerank");
        warnings.into_iter().for_each(|warning| observer.warned(warning));
        // Each rank keeps its fused score, from which a context is planned: a reranker's scores have no scale.
        let moved: Vec<_> = order.iter().map(|&(from, _)| ranked[from]).collect();
        ranked
            .iter_mut()
            .zip(moved)
            .for_each(|(rank, moved)| *rank = Ranked { scores: rank.scores, ..moved });
        let scored = |(at, rerank_score): (usize, _)| Hit {
            scores: Scores { rerank_score, ..hits[at].scores },
            ..hits[at].clone()
        };
        *hits = order.into_iter().map(scored).collect();
    }
}
