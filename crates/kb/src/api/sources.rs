//! The sources that a collection is kept in step with. These routes are for its writers.

use super::{
    app::{Routes, Shared},
    extractors::{Input, Named, Params},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_service::{RunReport, Session, SourceInfo};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_sources, report_run, forget_source))
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Shown {
    /// Also the names and locations that a restriction would keep from this key.
    #[serde(default)]
    pub hidden: bool,
}

#[derive(Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct SourceName {
    /// The source's name.
    pub name: String,
}

/// List the sources, with their last runs
#[utoipa::path(get, path = "/v1/collections/{collection}/sources", tag = "sources", params(("collection" = String, Path), Shown), responses((status = OK, body = [SourceInfo])))]
async fn list_sources(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(Shown { hidden }): Params<Shown>,
) -> Answer<Vec<SourceInfo>> {
    Ok(Json(service.synced_sources(&session, &collection, hidden).await?))
}

/// Record how a source's run went
#[utoipa::path(post, path = "/v1/collections/{collection}/sources", tag = "sources", params(("collection" = String, Path)), request_body = RunReport, responses((status = OK, body = SourceName)))]
async fn report_run(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Input(report): Input<RunReport>,
) -> Answer<SourceName> {
    service.report_run(&session, &collection, &report).await?;
    Ok(Json(SourceName { name: report.name }))
}

/// Forget a source's locations and last run. Its documents stay
#[utoipa::path(delete, path = "/v1/collections/{collection}/sources", tag = "sources", params(("collection" = String, Path), SourceName), responses((status = OK, body = SourceName)))]
async fn forget_source(
    State(service): Shared,
    session: Session,
    Named(collection): Named,
    Params(source): Params<SourceName>,
) -> Answer<SourceName> {
    service.forget_source(&session, &collection, &source.name).await?;
    Ok(Json(source))
}
