//! The embedding models that collections may use.

use super::{
    app::{Routes, Shared},
    extractors::{Input, Named},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_catalog::{Model, ModelSettings, Precision};
use llmgw_service::Admin;
use serde::{Deserialize, Serialize};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_models, add_model)).routes(routes!(change_model, remove_model))
}

#[derive(Serialize, Deserialize, utoipa::ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct ModelChange {
    /// Text that goes before each question
    #[arg(long, value_name = "TEXT")]
    pub query_prefix: Option<String>,
    /// Text that goes before each passage
    #[arg(long, value_name = "TEXT")]
    pub document_prefix: Option<String>,
    /// The model's window (256 for a new model)
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<u32>,
    /// Where it runs: a name from `serve --embeddings-server`, `built-in`, or '' for the service's default
    #[arg(long, value_name = "NAME")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// What the built-in embedder computes with. A new model gets int8 if it bears that
    #[arg(long)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<PrecisionChange>,
}

#[derive(Clone, Copy, Serialize, Deserialize, utoipa::ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PrecisionChange {
    Int8,
    Float32,
    Default,
}

impl ModelChange {
    pub fn applied_to(&self, model: ModelSettings) -> ModelSettings {
        ModelSettings {
            query_prefix: self.query_prefix.clone().unwrap_or(model.query_prefix),
            document_prefix: self.document_prefix.clone().unwrap_or(model.document_prefix),
            max_tokens: self.max_tokens.unwrap_or(model.max_tokens),
            server: self.server.clone().or(model.server).filter(|name| !name.is_empty()),
            precision: match self.precision {
                None => model.precision,
                Some(PrecisionChange::Int8) => Some(Precision::Int8),
                Some(PrecisionChange::Float32) => Some(Precision::Float32),
                Some(PrecisionChange::Default) => None,
            },
            name: model.name,
        }
    }
}

/// List the models
#[utoipa::path(get, path = "/v1/models", tag = "models", responses((status = OK, body = [Model])))]
async fn list_models(State(service): Shared, admin: Admin) -> Json<Vec<Model>> {
    Json(service.models(&admin))
}

/// Add a model, and try it out
#[utoipa::path(post, path = "/v1/models", tag = "models", request_body = ModelSettings, responses((status = OK, body = Model)))]
async fn add_model(State(service): Shared, admin: Admin, Input(new): Input<ModelSettings>) -> Answer<Model> {
    Ok(Json(service.add_model(&admin, new).await?))
}

/// Change a model. A new document prefix, window or precision embeds its collections again, in the background
#[utoipa::path(patch, path = "/v1/models/{model}", tag = "models", params(("model" = String, Path)), request_body = ModelChange, responses((status = OK, body = Model)))]
async fn change_model(
    State(service): Shared,
    admin: Admin,
    Named(name): Named,
    Input(change): Input<ModelChange>,
) -> Answer<Model> {
    Ok(Json(service.change_model(&admin, &name, |model| change.applied_to(model)).await?))
}

/// Remove a model that no collection uses
#[utoipa::path(delete, path = "/v1/models/{model}", tag = "models", params(("model" = String, Path)), responses((status = OK, body = Model)))]
async fn remove_model(State(service): Shared, admin: Admin, Named(name): Named) -> Answer<Model> {
    Ok(Json(service.remove_model(&admin, &name).await?))
}
