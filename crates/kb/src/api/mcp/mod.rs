//! The Model Context Protocol. Each request is authenticated and answered alone, so any replica will do.

mod tools;

use super::{
    app::{App, Shared},
    extractors::{authenticate, counted_body, header},
    failure::Failure,
    limits::MAX_MCP_BYTES,
};
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header as names},
    response::{IntoResponse, Response},
    routing::post,
};
use llmgw_protocol::{GATEWAY_HEADER, MCP_PATH};
use llmgw_service::{Kind, Result};
use percent_encoding::percent_decode_str;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use std::sync::Arc;
use tools::Tools;

pub fn routes() -> Router<App> {
    Router::new().route(MCP_PATH, post(serve))
}

async fn serve(State(app): Shared, request: Request) -> Response {
    answer(app, request).await.unwrap_or_else(|cause| {
        let challenge = (cause.kind == Kind::Unauthenticated)
            .then_some([(names::WWW_AUTHENTICATE, r#"Bearer realm="llmgw""#)]);
        (challenge, Failure(cause)).into_response()
    })
}

async fn answer(app: App, request: Request) -> Result<Response> {
    let mut headers = request.headers().clone();
    check_origin(&app, &headers)?;
    let project = header(&headers, "x-llmgw-project").as_deref().map(name);
    let session = authenticate(&app, &headers, request.extensions(), project).await?.checked()?;
    let body = counted_body(&session, request, MAX_MCP_BYTES).await?;
    let tools = Arc::new(Tools {
        app,
        session,
        trace: llmgw_service::trace::Parent::current(),
        named: collections(&headers),
        filter: header(&headers, "x-llmgw-knowledge-filter").filter(|filter| !filter.trim().is_empty()),
    });
    // The library has no use for the key, and wants to be allowed a stream that it will never send.
    headers.remove(names::AUTHORIZATION);
    headers.remove(GATEWAY_HEADER);
    headers.insert(names::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let mut request = Request::new(Body::from(body));
    (*request.method_mut(), *request.headers_mut()) = (axum::http::Method::POST, headers);
    // A gateway passes on its own name as the host. A key, and not the network, is what admits a caller.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let server =
        StreamableHttpService::new(move || Ok(tools.clone()), NeverSessionManager::default().into(), config);
    Ok(server.handle(request).await.into_response())
}

/// A page of another site must not act with an identity that the browser adds by itself.
fn check_origin(app: &App, headers: &HeaderMap) -> Result<()> {
    let Some(origin) = header(headers, names::ORIGIN.as_str()) else { return Ok(()) };
    let host = header(headers, names::HOST.as_str()).unwrap_or_default();
    let is_own = origin.split_once("://").is_some_and(|(_, it)| it.eq_ignore_ascii_case(&host));
    if is_own || app.gateway_url.as_ref().is_some_and(|url| url.origin() == origin) {
        return Ok(());
    }
    Err(Kind::Forbidden.because("a page of another origin may not call the MCP server"))
}

/// As the filter reads `X-Llmgw-Knowledge`.
fn collections(headers: &HeaderMap) -> Vec<String> {
    let lines = headers.get_all("x-llmgw-knowledge").iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    lines.collect::<Vec<_>>().join(",").split(',').map(name).filter(|name| !name.is_empty()).collect()
}

/// Percent-decoded, unless that gives no text.
fn name(item: &str) -> String {
    percent_decode_str(item.trim()).decode_utf8().unwrap_or(item.trim().into()).into_owned()
}
