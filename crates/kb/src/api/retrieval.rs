//! Searching: the three routes that the filter calls, and three for people.

use super::{
    app::{Routes, Shared},
    extractors::{FromFilter, Input},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_protocol::{Passage, PassageRequest, Resolution, SearchRequest, SearchResponse, Selection};
use llmgw_service::{Explanation, Found, Question, Session, ViewAs};
use serde::Deserialize;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(resolve))
        .routes(routes!(search))
        .routes(routes!(passage))
        .routes(routes!(query))
        .routes(routes!(context))
        .routes(routes!(explain))
}

/// Check a selection, and learn which models to embed the question with
#[utoipa::path(post, path = "/v1/resolve", tag = "filter", request_body = Selection, responses((status = OK, body = Resolution)))]
async fn resolve(
    State(service): Shared,
    FromFilter(session): FromFilter,
    Input(selection): Input<Selection>,
) -> Answer<Resolution> {
    Ok(Json(service.resolve(&session, &selection).await?))
}

/// Search with a question that is already embedded
#[utoipa::path(post, path = "/v1/search", tag = "filter", request_body = SearchRequest, responses((status = OK, body = SearchResponse)))]
async fn search(
    State(service): Shared,
    FromFilter(session): FromFilter,
    Input(request): Input<SearchRequest>,
) -> Answer<SearchResponse> {
    Ok(Json(service.search(&session, request).await?))
}

/// Get the passage behind a source
#[utoipa::path(post, path = "/v1/passage", tag = "filter", request_body = PassageRequest, responses((status = OK, body = Passage)))]
async fn passage(
    State(service): Shared,
    FromFilter(session): FromFilter,
    Input(request): Input<PassageRequest>,
) -> Answer<Passage> {
    Ok(Json(service.passage(&session, request).await?))
}

/// Search with a question in plain text, and see the scores
#[utoipa::path(post, path = "/v1/query", tag = "search", request_body = Question, responses((status = OK, body = Found)))]
async fn query(State(service): Shared, session: Session, Input(question): Input<Question>) -> Answer<Found> {
    Ok(Json(service.query(&session, question).await?))
}

/// Get the sources that the model would be given for a question in plain text. `k` is at most 20
#[utoipa::path(post, path = "/v1/context", tag = "search", request_body = Question, responses((status = OK, body = SearchResponse)))]
async fn context(
    State(service): Shared,
    session: Session,
    Input(question): Input<Question>,
) -> Answer<SearchResponse> {
    Ok(Json(service.context(&session, question).await?))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Inquiry {
    /// As for `/v1/query`, but `k` is at most 20, as in the filter.
    query: Question,
    #[serde(default, rename = "as")]
    view_as: ViewAs,
}

/// Search as a scope that the key governs, and see what matched, what was left out and what took the time
#[utoipa::path(post, path = "/v1/explain", tag = "search", request_body = Inquiry, responses((status = OK, body = Explanation)))]
async fn explain(
    State(service): Shared,
    session: Session,
    Input(request): Input<Inquiry>,
) -> Answer<Explanation> {
    Ok(Json(service.explain(&session, request.query, request.view_as).await?))
}
