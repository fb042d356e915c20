//! The HTTP API. Routes and their OpenAPI document come from the same declarations.

mod access;
mod app;
mod audit;
mod backup;
pub mod collections;
pub mod console;
pub mod documents;
mod embeddings;
mod extractors;
mod failure;
pub mod keys;
pub mod limits;
mod linger;
mod mcp;
pub mod models;
mod operations;
pub mod restrictions;
pub mod retrieval;
pub mod sources;
pub mod tenancy;
pub mod usage;

use app::{App, Routes, Shared};
use axum::{
    Json, Router,
    extract::{MatchedPath, Request, State},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use console::GatewayUrl;
use failure::Failure;
use llmgw_service::{Kind, Service};
use std::{sync::Arc, time::Instant};
use utoipa::{
    OpenApi,
    openapi::{
        Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "llmgw-kb",
        description = "The llmgw retrieval service. To put other retrieval behind the filter, implement the routes tagged `filter`."
    ),
    components(schemas(llmgw_protocol::ErrorBody)),
    security(("key" = []))
)]
struct Description;

fn routes() -> (Router<App>, utoipa::openapi::OpenApi) {
    let (router, mut document) = Routes::with_openapi(Description::openapi())
        .merge(retrieval::routes())
        .merge(embeddings::routes())
        .merge(tenancy::routes())
        .merge(access::routes())
        .merge(restrictions::routes())
        .merge(keys::routes())
        .merge(models::routes())
        .merge(collections::routes())
        .merge(documents::routes())
        .merge(sources::routes())
        .merge(usage::routes())
        .merge(backup::routes())
        .merge(operations::routes())
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    let failure = ResponseBuilder::new()
        .description("A failure")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ErrorBody"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.put, &mut path.post, &mut path.patch, &mut path.delete]
            .into_iter()
            .flatten()
        {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    (router, document)
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    routes().1
}

pub fn router(service: Arc<Service>, gateway_url: Option<GatewayUrl>) -> Router {
    let ((router, document), console) = (routes(), console::routes(gateway_url.as_ref()));
    let app = App { service, gateway_url: gateway_url.map(Arc::new) };
    router
        .merge(console)
        .merge(mcp::routes())
        .route("/openapi.json", get(async move || Json(document)))
        .fallback(async || Failure(Kind::NotFound.because("no such route; see /openapi.json")))
        .method_not_allowed_fallback(async || {
            Failure(Kind::WrongMethod.because("this route takes another method"))
        })
        .layer(middleware::from_fn_with_state(app.clone(), audit::follow))
        .layer(middleware::from_fn_with_state(app.clone(), failure::follow_up))
        .layer(middleware::from_fn(linger::finish_reading))
        .layer(middleware::from_fn_with_state(app.clone(), measure))
        .with_state(app)
}

async fn measure(State(service): Shared, request: Request, next: Next) -> Response {
    let (route, started) = (request.extensions().get::<MatchedPath>().cloned(), Instant::now());
    let response = next.run(request).await;
    let (route, status) = (route.as_ref().map_or("other", MatchedPath::as_str), response.status().as_u16());
    service.metrics.answered(route, status, started);
    // The route's pattern, and not the path, which may name a tenant's collection.
    tracing::debug!(route, status, milliseconds = started.elapsed().as_secs_f64() * 1000.0, "answered");
    response
}
