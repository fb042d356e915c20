//! Export and import.

use super::{
    app::{Routes, Shared},
    extractors::{declared_length, read_body},
    failure::Answer,
};
use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    http::header::CONTENT_TYPE,
    response::IntoResponse,
};
use futures_util::{StreamExt, stream};
use llmgw_service::Admin;
use std::convert::Infallible;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(export)).routes(routes!(import))
}

/// Stream a backup. It is whole if its last line is an `end`
#[utoipa::path(get, path = "/v1/export", tag = "backup", responses((status = OK, content_type = "application/x-ndjson")))]
async fn export(State(service): Shared, admin: Admin) -> impl IntoResponse {
    let mut lines = service.export(&admin);
    let lines = stream::poll_fn(move |context| lines.poll_recv(context));
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines.map(Ok::<_, Infallible>)))
}

/// Take in one line of a backup. The first comes first, and needs an empty store
#[utoipa::path(post, path = "/v1/import", tag = "backup", request_body = Object, responses((status = OK)))]
async fn import(State(service): Shared, admin: Admin, request: Request) -> Answer<()> {
    let mut line = service.begin_import(&admin, declared_length(&request))?;
    read_body(request, |part| line.push(part)).await?;
    Ok(Json(service.import(&admin, line).await?))
}
