//! Checks that the filter is in the chain, and that the model server answers without and with a passage.

use super::{
    gateway::{Answer, Gateway, completion},
    report::{Checked, Finding},
    retrieval,
    service::Specimen,
};
use llmgw_protocol::code;
use serde_json::{Value, json};

const QUESTION_BYTES: usize = 200;
const GREETING: &str = "Hello";

pub async fn filter(gateway: &Gateway) -> Checked {
    let answer = gateway.send(gateway.probe()).await?;
    let fix = match (answer.code(), answer.status) {
        ("invalid_header", _) => return Ok(Finding::ok("it is in the chain")),
        _ if answer.is_not_admitted() => {
            return Ok(Finding::ok("it is in the chain, and admits only known callers"));
        }
        ("retrieval_not_configured", _) => "Add `retrieval` and `embeddings` to the plugin's configuration.",
        ("unsupported_path", _) => retrieval::LIST_PATH,
        (_, 401 | 403) => {
            "If the gateway wants a JWT, put one in LLMGW_GATEWAY_TOKEN. If that is the model server's answer, \
             add llmgw-rag.wasm to the listener's HTTP filters."
        }
        (_, 300..=399) => "Redirects are not followed: give --gateway the address that it leads to.",
        _ => {
            "Check that --gateway is Envoy's listener, and that llmgw-rag.wasm is among its HTTP filters, before \
             the router. If it is, Envoy's log says why the module failed."
        }
    };
    Err(Finding::failed(format!("the filter does not handle a chat request; the answer was {answer}"))
        .fix(fix))
}

/// The name of a model that answers a request without retrieval.
pub async fn model(gateway: &Gateway, model: Option<&str>) -> Checked<String> {
    let model = match model {
        Some(model) => model.to_owned(),
        None => {
            let listed = gateway.send(gateway.models()).await?;
            let first = listed.first_model();
            first.ok_or_else(|| refusal("/v1/models lists no model", &listed))?.to_owned()
        }
    };
    let answer = gateway.send(gateway.chat("none", 1).json(&greeting(&model))).await?;
    match answer.is_completion() {
        true => Ok(model),
        false => Err(refusal(&format!("{model} gives no chat completion"), &answer)),
    }
}

fn refusal(what: &str, answer: &Answer) -> Finding {
    Finding::failed(format!("{what}; the answer was {answer}")).fix(match answer.status {
        // The service has just made or accepted this key, so whoever does not know it is another service.
        _ if answer.code() == "callout_unavailable" => retrieval::POINT_AT_SERVICE,
        401 if answer.code() == code::INVALID_KEY && answer.message.contains("unknown or revoked") => {
            retrieval::POINT_AT_SERVICE
        }
        401 | 403 => {
            "Give the filter the model server's key by `upstream.key_env`, or put it in LLMGW_GATEWAY_TOKEN. The \
             filter adds it only for callers that the service at `retrieval.cluster` knows."
        }
        429 | 500.. => "Check that the model server is up, and that the route's cluster leads to it.",
        _ => "Name a chat model with --chat-model, and check that the route's cluster leads to the model server.",
    })
}

pub fn greeting(model: &str) -> Value {
    completion(model, json!([{"role": "user", "content": GREETING}]))
}

/// A request that the specimen's passage answers.
pub fn question(model: &str, specimen: &Specimen) -> Value {
    let text = specimen.passage.as_ref().map_or(GREETING, |passage| &passage.text);
    let question = &text[..text.floor_char_boundary(QUESTION_BYTES)];
    completion(model, json!([{"role": "user", "content": question}]))
}

pub async fn with_passage(gateway: &Gateway, model: &str, specimen: &Specimen) -> Checked {
    let body = question(model, specimen);
    let answer = gateway.send(gateway.chat(&specimen.collection.id, 1).json(&body)).await?;
    let result = retrieval::result(&answer, specimen)?;
    if !answer.is_completion() {
        let fix = match answer.message.to_lowercase() {
            said if said.contains("cache_salt") => {
                "Set the plugin's `salt` to false: this server refuses the field."
            }
            said if said.contains("system") => {
                "Set the plugin's `placement` to \"question\": this model's template refuses a system message."
            }
            _ => "If the prompt is too long, tell the filter the window, by `models` or `discover_models`.",
        };
        return Err(Finding::failed(format!("the edited request was answered with {answer}")).fix(fix));
    }
    match result {
        "no-room" => Err(Finding::failed("not even one passage fits beside a short question").fix(
            "Raise the plugin's `models.NAME.context_length` or `max_body_bytes`, or the model's window.",
        )),
        "nothing" => Ok(Finding::unknown("the model answered, but the search gave it no passage")),
        _ => Ok(Finding::ok("the model answers a request with a passage in it")),
    }
}
