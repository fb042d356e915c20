//! Probes and metrics. They need no key, and name no scope, collection or document.

use super::{
    app::{Routes, Shared},
    failure::Failure,
};
use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(liveness)).routes(routes!(readiness)).routes(routes!(metrics))
}

/// Liveness: the service can serve
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = OK, body = String)))]
async fn liveness() -> &'static str {
    "ok\n"
}

/// Readiness: the store answers, and the service is neither warming up nor shutting down
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses((status = OK, body = String)))]
async fn readiness(State(service): Shared) -> Result<&'static str, Failure> {
    service.readiness().await?;
    Ok("ok\n")
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operations", security(()), responses((status = OK, body = String)))]
async fn metrics(State(service): Shared) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        service.render_metrics().await,
    )
}
