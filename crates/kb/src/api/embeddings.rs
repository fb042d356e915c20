//! The built-in embedder as an OpenAI-compatible server, for the filter's embeddings cluster.

use super::{
    app::{Routes, Shared},
    extractors::{Input, header},
    failure::Answer,
};
use axum::{Json, extract::State, http::HeaderMap};
use llmgw_protocol::{CUT_HEADER, EARLIER_HEADER};
use llmgw_service::{Embedded, Session, Texts, vector};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(embed))
}

#[derive(Deserialize, ToSchema)]
struct EmbeddingsRequest {
    model: String,
    input: Inputs,
    #[serde(default)]
    encoding_format: Option<Encoding>,
    /// From the filter: stands for the caller, for whom alone its questions' vectors are remembered.
    #[serde(default)]
    user: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a string or a list of strings")]
enum Inputs {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize, ToSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Float,
    Base64,
}

#[derive(Serialize, ToSchema)]
struct Embeddings {
    object: &'static str,
    model: String,
    data: Vec<Embedding>,
    usage: Usage,
}

#[derive(Serialize, ToSchema)]
struct Embedding {
    object: &'static str,
    index: usize,
    /// Numbers, or base64.
    embedding: serde_json::Value,
}

#[derive(Serialize, ToSchema)]
struct Usage {
    prompt_tokens: usize,
    total_tokens: usize,
}

/// Embed texts with the built-in embedder
#[utoipa::path(post, path = "/v1/embeddings", tag = "search", request_body = EmbeddingsRequest, responses((status = OK, body = Embeddings)))]
async fn embed(
    State(service): Shared,
    session: Session,
    headers: HeaderMap,
    Input(request): Input<EmbeddingsRequest>,
) -> Answer<Embeddings> {
    let texts = Texts {
        model: request.model.clone(),
        texts: match request.input {
            Inputs::One(text) => vec![text],
            Inputs::Many(texts) => texts,
        },
        are_questions: headers.contains_key(CUT_HEADER),
        on_behalf_of: header(&headers, "x-llmgw-caller"),
        user: request.user,
        earlier: header(&headers, EARLIER_HEADER),
    };
    let Embedded { vectors, tokens } = service.embed(&session, texts).await?;
    let data = vectors.into_iter().enumerate().map(|(index, values)| {
        let embedding = match request.encoding_format {
            Some(Encoding::Base64) => vector::to_base64(&values).into(),
            _ => values.into(),
        };
        Embedding { object: "embedding", index, embedding }
    });
    let usage = Usage { prompt_tokens: tokens, total_tokens: tokens };
    Ok(Json(Embeddings { object: "list", model: request.model, data: data.collect(), usage }))
}
