//! Asks the questions as chat requests, and reads what the filter gave the model.

use super::{Eval, dataset::Case};
use crate::cli::{
    client::Client,
    gateway::{Answer, Gateway, Keys, completion},
    limits::{EVAL_ATTEMPTS, EVAL_TIMEOUT},
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use llmgw_protocol::SearchResponse;
use llmgw_service::{CollectionInfo, Me};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

const RETRIEVAL: &str = "x-llmgw-retrieval";

pub async fn ask_all(
    eval: &Eval,
    client: &Client,
    url: &str,
    collection: &CollectionInfo,
    cases: &[&Case],
) -> Result<Vec<SearchResponse>> {
    let gateway = Gateway::new(url, EVAL_TIMEOUT)?;
    let is_admin = client.get::<Me>(&["me"]).await?.key.is_none();
    // Only the filter keeps a key from the model server.
    let probed = send(&gateway, gateway.probe()).await?;
    ensure!(
        probed.shows_filter(),
        "the filter does not handle a chat request at {url}; the answer was {probed}. See `llmgw-kb doctor`"
    );
    let mut keys = Keys::new(client, is_admin, "llmgw-kb eval")?;
    let gateway = gateway.with_key(keys.reading(&collection.path).await?);
    let knowledge = (!eval.default).then_some(collection.id.as_str());
    let asking = async {
        let model = model(&gateway, eval.chat_model.as_deref()).await?;
        eval.ask_all(cases.iter().copied(), async |case| ask(&gateway, &model, knowledge, case).await).await
    };
    let outcome = keys.unless_stopped(asking).await;
    for (id, cause) in keys.revoke().await {
        eprintln!("warning: a key made for this run is left ({cause:#}): run `llmgw-kb key revoke {id}`");
    }
    outcome
}

async fn send(gateway: &Gateway, request: RequestBuilder) -> Result<Answer> {
    gateway.try_send(request).await.map_err(|cause| anyhow!("no answer from {}: {cause}", gateway.base))
}

async fn model(gateway: &Gateway, named: Option<&str>) -> Result<String> {
    if let Some(model) = named {
        return Ok(model.into());
    }
    let listed = send(gateway, gateway.models()).await?;
    let advice = || format!("/v1/models lists no model; the answer was {listed}. Name one with --chat-model");
    listed.first_model().map(String::from).with_context(advice)
}

async fn ask(gateway: &Gateway, model: &str, knowledge: Option<&str>, case: &Case) -> Result<SearchResponse> {
    let body = completion(model, json!(case.messages));
    let mut attempt = 1;
    let answer = loop {
        let request = gateway.chat_in(knowledge).header("x-llmgw-sources", "body").json(&body);
        let answer = send(gateway, request).await?;
        let may_pass =
            matches!(answer.status, 429 | 503 | 504) || answer.header(RETRIEVAL) == Some("skipped");
        if !may_pass || attempt == EVAL_ATTEMPTS {
            break answer;
        }
        tokio::time::sleep(Duration::from_secs(attempt.into())).await;
        attempt += 1;
    };
    // A failure that counted as a miss would pass for bad ranking.
    ensure!(answer.is_completion(), "the gateway gave no chat completion; the answer was {answer}");
    match answer.header(RETRIEVAL) {
        Some("found") => {
            let passages = Vec::deserialize(&answer.json["llmgw_sources"]);
            Ok(SearchResponse {
                passages: passages.context("the answer lacks `llmgw_sources`")?,
                ..SearchResponse::default()
            })
        }
        Some("shadow") => bail!("the gateway's defaults are in shadow mode, so the model gets no passages"),
        Some("skipped") => bail!("the gateway's search failed: see Envoy's log, or try fewer --jobs"),
        Some(result) => Ok(SearchResponse { unrelated: result == "unrelated", ..SearchResponse::default() }),
        None => bail!("the gateway ran no search. A new default can take 30 s to reach it"),
    }
}
