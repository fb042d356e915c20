//! The HTTP API. Routes and their OpenAPI document come from the same declarations.

mod access;
mod backup;
pub mod collections;
pub mod console;
pub mod documents;
mod embeddings;
mod extractors;
mod failure;
pub mod keys;
mod linger;
pub mod models;
mod operations;
pub mod retrieval;
mod shed;
pub mod tenancy;

use crate::{error::Kind, service::Service};
use axum::{
    Json, Router,
    extract::{MatchedPath, Request, State},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use std::{sync::Arc, time::Instant};
use utoipa::{
    OpenApi,
    openapi::{
        Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Arc<Service>>;
type Shared = State<Arc<Service>>;
type Answer<T> = crate::error::Result<Json<T>>;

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

fn routes() -> (Router<Arc<Service>>, utoipa::openapi::OpenApi) {
    let (router, mut document) = Routes::with_openapi(Description::openapi())
        .merge(retrieval::routes())
        .merge(embeddings::routes())
        .merge(tenancy::routes())
        .merge(access::routes())
        .merge(keys::routes())
        .merge(models::routes())
        .merge(collections::routes())
        .merge(documents::routes())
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

pub fn router(service: Arc<Service>, max_searches: usize) -> Router {
    let (router, document) = routes();
    router
        .merge(console::routes(service.gateway_url.as_ref()))
        .route("/openapi.json", get(async move || Json(document)))
        .fallback(async || Kind::NotFound.because("no such route; see /openapi.json"))
        .method_not_allowed_fallback(async || Kind::WrongMethod.because("this route takes another method"))
        .layer(middleware::from_fn_with_state(
            shed::Room::new(max_searches, service.admin_hash.clone()),
            shed::admit,
        ))
        .layer(middleware::from_fn(linger::finish_reading))
        .layer(middleware::from_fn_with_state(service.clone(), measure))
        .with_state(service)
}

async fn measure(State(service): Shared, request: Request, next: Next) -> Response {
    let (route, started) = (request.extensions().get::<MatchedPath>().cloned(), Instant::now());
    let response = next.run(request).await;
    service.metrics.answered(
        route.as_ref().map_or("other", MatchedPath::as_str),
        response.status().as_u16(),
        started,
    );
    response
}
