//! Checks that the passages reach the model, by the prompt tokens that it counts.
//!
//! `x-llmgw-retrieval` says only what the filter did. A later filter can still send the body as it first saw it.

use super::{
    chat,
    gateway::Gateway,
    report::{Checked, Finding},
    service::Specimen,
};
use serde_json::{Value, json};
use std::cmp::Ordering;

const REORDER: &str = "A later filter sends its own copy of the body, as Envoy AI Gateway's ext_proc does for \
    streams and retries. Put the filters in this order: ours, envoy.filters.http.buffer, ext_proc.";

pub struct Prompt<'a> {
    gateway: &'a Gateway,
    collection: &'a str,
    body: Value,
    /// The count for `body` without retrieval.
    bare: Option<u64>,
}

impl<'a> Prompt<'a> {
    pub async fn measure(gateway: &'a Gateway, model: &str, specimen: &'a Specimen) -> Checked<Self> {
        let body = chat::question(model, specimen);
        let answer = gateway.send(gateway.chat("none", 1).json(&body)).await?;
        if !answer.is_completion() {
            return Err(Finding::unknown(format!("a request of the check was answered with {answer}")));
        }
        Ok(Self { gateway, collection: &specimen.collection.id, body, bare: answer.prompt_tokens() })
    }

    pub async fn whole(&self) -> Checked {
        self.verdict(self.count(&self.body).await?)
    }

    /// Asks as most clients do first. A gateway that counts tokens rewrites only a request that does not ask
    /// for them itself, and it is in rewriting that it loses the passages.
    pub async fn streamed(&self) -> Checked {
        let mut body = self.body.clone();
        body["stream"] = true.into();
        if let Some(tokens) = self.count(&body).await? {
            return self.verdict(Some(tokens));
        }
        body["stream_options"] = json!({"include_usage": true});
        self.verdict(self.count(&body).await?)
    }

    async fn count(&self, body: &Value) -> Checked<Option<u64>> {
        let answer = self.gateway.send(self.gateway.chat(self.collection, 1).json(body)).await?;
        if !answer.is_completion() {
            return Err(match body.get("stream_options") {
                Some(_) => Finding::unknown(format!("a request for the usage was answered with {answer}")),
                None => Finding::failed(format!("the request gave no chat completion, but {answer}")).fix(
                    "Read the logs of Envoy and the model server. Nothing between them may hold up a stream.",
                ),
            });
        }
        match answer.header("x-llmgw-retrieval") {
            Some("found") => Ok(answer.prompt_tokens()),
            result => Err(Finding::unknown(format!(
                "the search gave the model no passage: x-llmgw-retrieval is {}",
                result.unwrap_or("missing")
            ))),
        }
    }

    fn verdict(&self, counted: Option<u64>) -> Checked {
        let Some((bare, counted)) = self.bare.zip(counted) else {
            return Ok(Finding::unknown("the answer has no usage.prompt_tokens"));
        };
        match counted.cmp(&bare) {
            Ordering::Greater => Ok(Finding::ok(format!(
                "the model got the passage: {counted} prompt tokens, against {bare} without it"
            ))),
            Ordering::Equal => Err(Finding::failed(format!(
                "the response says `found`, but the model got no passage: {bare} prompt tokens with and without"
            ))
            .fix(REORDER)),
            Ordering::Less => Ok(Finding::unknown(format!(
                "the model server counts {counted} prompt tokens with a passage, and {bare} without"
            ))),
        }
    }
}
