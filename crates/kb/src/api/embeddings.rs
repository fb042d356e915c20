//! The built-in embedder as an OpenAI-compatible server, for the filter's embeddings cluster.

use super::{Answer, Routes, Shared, extractors::Input};
use crate::{
    catalog::Credentials,
    embedding::{Urgency, vector},
    error::Kind,
    work::blocking,
};
use axum::{Json, extract::State, http::HeaderMap};
use llmgw_protocol::CUT_HEADER;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

const MAX_INPUTS: usize = 64;
const MAX_INPUT_BYTES: usize = 32 << 10;
/// The filter sends a question and its conversation. More than that is bulk work.
const MAX_URGENT_INPUTS: usize = 2;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(embed))
}

#[derive(Deserialize, ToSchema)]
struct EmbeddingsRequest {
    model: String,
    input: Texts,
    #[serde(default)]
    encoding_format: Option<Encoding>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a string or a list of strings")]
enum Texts {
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
    _: Credentials,
    headers: HeaderMap,
    Input(request): Input<EmbeddingsRequest>,
) -> Answer<Embeddings> {
    if !service.embedder.is_builtin() {
        return Err(Kind::NotFound.because("this service embeds through --embeddings-url: call that server"));
    }
    // Only an administrator's models: a name could otherwise start any download.
    let model = service.store.catalog().await?.model(&request.model)?.settings.clone();
    let texts = match request.input {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    };
    if !(1..=MAX_INPUTS).contains(&texts.len()) || texts.iter().any(|text| text.len() > MAX_INPUT_BYTES) {
        return Err(Kind::Invalid
            .because(format!("input is 1 to {MAX_INPUTS} texts of at most {MAX_INPUT_BYTES} bytes")));
    }
    let window = service.embedder.window(&model.name, model.max_tokens).await?;
    let (are_questions, prefix) = (headers.contains_key(CUT_HEADER), model.query_prefix);
    let (tokens, texts) = blocking(move || {
        let cut = |text: String| match text.strip_prefix(&prefix).filter(|_| are_questions) {
            Some(question) => format!("{prefix}{}", window.after(&prefix).fit(question)),
            None => text,
        };
        let texts: Vec<_> = texts.into_iter().map(cut).collect();
        Ok((texts.iter().map(|text| window.size(text)).sum(), texts))
    })
    .await?;
    let urgency = if texts.len() <= MAX_URGENT_INPUTS { Urgency::Question } else { Urgency::Document };
    let vectors = service.metrics.step("embed", service.embedder.embed(&model.name, texts, urgency)).await?;
    let data = vectors.into_iter().enumerate().map(|(index, values)| {
        let embedding = match request.encoding_format {
            Some(Encoding::Base64) => vector::to_base64(&values).into(),
            _ => values.into(),
        };
        Embedding { object: "embedding", index, embedding }
    });
    let usage = Usage { prompt_tokens: tokens, total_tokens: tokens };
    Ok(Json(Embeddings { object: "list", model: model.name, data: data.collect(), usage }))
}
