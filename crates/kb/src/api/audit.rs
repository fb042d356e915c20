//! Gives each request its id and its trail in the audit log, and records refusals.

use super::{app::Shared, limits::MAX_REQUEST_ID_BYTES};
use axum::{
    extract::{MatchedPath, Request, State},
    http::HeaderValue,
    middleware::Next,
    response::Response,
};
use llmgw_service::{Error, Trail};
use std::sync::Arc;

const REQUEST_ID: &str = "x-request-id";

pub async fn follow(State(service): Shared, mut request: Request, next: Next) -> Response {
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
    let id = given
        .filter(|id| (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()))
        .map_or_else(|| format!("{:032x}", fastrand::u128(..)), String::from);
    // The route's pattern, since a path may hold anything.
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str);
    let (route, answered_id) = (format!("{} {route}", request.method()), HeaderValue::from_str(&id));
    let trail = Arc::new(Trail::new(id, route));
    request.extensions_mut().insert(trail.clone());
    let mut response = next.run(request).await;
    if let Some(cause) = response.extensions().get::<Error>() {
        service.audit_failure(&trail, cause);
    }
    response
        .headers_mut()
        .extend(answered_id.ok().map(|id| (axum::http::HeaderName::from_static(REQUEST_ID), id)));
    response
}
