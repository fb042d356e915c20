//! Searching: the three routes that the filter calls, and two for people.

use super::{
    Answer, Routes, Shared,
    access::Standpoint,
    extractors::{FromFilter, Input, Keyed},
};
use crate::{
    catalog::Collection,
    error::{Kind, Result},
    ingest::check_document_name,
    search::{Explanation, Filter, Found, Mode, Search, models_of},
    source,
};
use axum::{Json, extract::State};
use llmgw_protocol::{
    DEFAULT_K, EmbeddingModel, MAX_K, MAX_QUERY_BYTES, Passage, PassageRequest, Query, Resolution,
    SearchRequest, SearchResponse, Selection, code, window::ends,
};
use serde::{Deserialize, Serialize};
use utoipa_axum::routes;

pub const MAX_QUESTION_K: u32 = 100;
/// As in the filter: a follow-up is searched with this many user messages before it.
const EARLIER_MESSAGES: usize = 2;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(resolve))
        .routes(routes!(search))
        .routes(routes!(passage))
        .routes(routes!(query))
        .routes(routes!(explain))
}

fn checked_k(k: u32, most: u32) -> Result<usize> {
    let is_valid = (1..=most).contains(&k);
    is_valid.then_some(k as usize).ok_or_else(|| Kind::Invalid.because(format!("k must be from 1 to {most}")))
}

/// Check a selection, and learn which models to embed the question with
#[utoipa::path(post, path = "/v1/resolve", tag = "filter", request_body = Selection, responses((status = OK, body = Resolution)))]
async fn resolve(
    State(service): Shared,
    FromFilter(credentials): FromFilter,
    Input(selection): Input<Selection>,
) -> Answer<Resolution> {
    let catalog = service.store.catalog().await?;
    let caller = catalog.caller(&credentials, &selection)?;
    let collections = catalog.select(&caller, &selection.collections)?;
    let models = models_of(&catalog, &collections)?.into_iter().map(|model| EmbeddingModel {
        name: model.settings.name.clone(),
        query_prefix: model.settings.query_prefix.clone(),
        max_tokens: model.settings.max_tokens,
        built_in: Some(service.embedder.is_builtin()),
    });
    Ok(Json(Resolution {
        caller: caller.name,
        models: models.collect(),
        collections: collections.iter().map(|collection| collection.id.clone()).collect(),
    }))
}

/// Search with a question that is already embedded
#[utoipa::path(post, path = "/v1/search", tag = "filter", request_body = SearchRequest, responses((status = OK, body = SearchResponse)))]
async fn search(
    State(service): Shared,
    FromFilter(credentials): FromFilter,
    Input(request): Input<SearchRequest>,
) -> Answer<SearchResponse> {
    let queries: Vec<_> = [request.question].into_iter().chain(request.conversation).collect();
    if queries.iter().any(|query| query.text.len() > MAX_QUERY_BYTES) {
        return Err(Kind::Invalid.because(format!("a query's text has at most {MAX_QUERY_BYTES} bytes")));
    }
    let search = Search {
        selection: request.selection,
        queries,
        embeds_here: false,
        k: checked_k(request.k, MAX_K)?,
        filter: request.filter.as_deref().map(Filter::parse).transpose()?,
        mode: Mode::Hybrid,
    };
    let Found { collections, hits } = service.search(&credentials, &search).await?;
    Ok(Json(SearchResponse { collections, passages: hits.into_iter().map(|hit| hit.passage).collect() }))
}

/// Get the passage behind a source
#[utoipa::path(post, path = "/v1/passage", tag = "filter", request_body = PassageRequest, responses((status = OK, body = Passage)))]
async fn passage(
    State(service): Shared,
    FromFilter(credentials): FromFilter,
    Input(request): Input<PassageRequest>,
) -> Answer<Passage> {
    let PassageRequest { selection, document, ord } = request;
    let is_name = check_document_name(&document).is_ok();
    let catalog = service.store.catalog().await?;
    let caller = catalog.caller(&credentials, &selection)?;
    let mut rounds = vec![catalog.select(&caller, &selection.collections)?];
    if selection.collections.is_empty() {
        rounds.push(catalog.readable(&caller));
    }
    for collections in rounds.into_iter().filter(|_| is_name) {
        let mut found: Option<(&Collection, Passage)> = None;
        for collection in collections {
            let (mut passages, metadata) =
                service.store.document_passages(&collection.shelf, &document, Some(ord)).await?;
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
        if let Some((_, passage)) = found {
            return Ok(Json(passage));
        }
    }
    Err(Kind::NotFound.because(format!("no passage {ord} of {document:?}")).coded(code::PASSAGE_NOT_FOUND))
}

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// Ids, names, paths or `*`. Empty means the caller's default.
    #[serde(default)]
    pub collections: Vec<String>,
    pub question: String,
    /// The user's earlier messages, oldest first.
    #[serde(default)]
    pub earlier: Vec<String>,
    /// From 1 to 100; 5 when absent.
    pub k: Option<u32>,
    /// The text of a metadata filter.
    pub filter: Option<String>,
    #[serde(default)]
    pub mode: Mode,
}

impl Question {
    fn into_search(self, project: Option<String>, most: u32) -> Result<Search> {
        let question = self.question.trim();
        if question.is_empty() {
            return Err(Kind::Invalid.because("the question is empty"));
        }
        let earlier: Vec<_> =
            self.earlier.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        let recent = &earlier[earlier.len().saturating_sub(EARLIER_MESSAGES)..];
        let conversation = (!recent.is_empty()).then(|| format!("{}\n{question}", recent.join("\n")));
        let texts = [question].into_iter().chain(conversation.as_deref());
        Ok(Search {
            selection: Selection { collections: self.collections, project, identity: None },
            queries: texts
                .map(|text| Query { text: ends(text, MAX_QUERY_BYTES), ..Query::default() })
                .collect(),
            embeds_here: true,
            k: checked_k(self.k.unwrap_or(DEFAULT_K), most)?,
            filter: self.filter.as_deref().map(Filter::parse).transpose()?,
            mode: self.mode,
        })
    }
}

/// Search with a question in plain text, and see the scores
#[utoipa::path(post, path = "/v1/query", tag = "search", request_body = Question, responses((status = OK, body = Found)))]
async fn query(State(service): Shared, key: Keyed, Input(request): Input<Question>) -> Answer<Found> {
    service.search(&key.credentials, &request.into_search(key.project, MAX_QUESTION_K)?).await.map(Json)
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Inquiry {
    /// As for `/v1/query`, but `k` is at most 20, as in the filter.
    query: Question,
    #[serde(default, rename = "as")]
    standpoint: Standpoint,
}

/// Search as a place that the key governs, and see what matched, what was left out and what took the time
#[utoipa::path(post, path = "/v1/explain", tag = "search", request_body = Inquiry, responses((status = OK, body = Explanation)))]
async fn explain(State(service): Shared, key: Keyed, Input(request): Input<Inquiry>) -> Answer<Explanation> {
    let (credentials, project) = request.standpoint.taken_by(&key)?;
    service.explain(&credentials, request.query.into_search(project, MAX_K)?).await.map(Json)
}
