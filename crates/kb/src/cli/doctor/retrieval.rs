//! Checks of the filter's callouts. None of them costs the model server a token.

use super::{
    gateway::{Answer, Gateway, completion},
    report::{Checked, Finding},
    service::{self, Specimen},
};
use crate::cli::client::Client;
use llmgw_protocol::{DEFAULT_K, MAX_K, code};
use llmgw_service::Hit;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

/// No passage holds these words, so vectors alone decide the order.
const GIBBERISH: &str = "zqxjv wkqzp";
/// In standard deviations of the fused score. Two runs of one model differ by far less.
const SAME_SCORE: f32 = 0.25;
pub const POINT_AT_SERVICE: &str = "Point `retrieval.cluster` at the llmgw-kb of LLMGW_KB_URL. Envoy must have a \
    cluster of that name, with a host that is up.";
const SHARE_SECRET: &str =
    "Give the variable in `retrieval.secret_env` the value of the service's LLMGW_KB_GATEWAY_SECRET.";
pub const LIST_PATH: &str = "List /chat/completions in the plugin's `paths.chat_completions`.";

/// The model server refuses a message that is a number, and the filter reports its sources all the same.
fn malformed(model: &str) -> Value {
    completion(model, json!([{"role": "user", "content": GIBBERISH}, 0]))
}

pub async fn check(client: &Client, gateway: &Gateway, model: &str, specimen: &Specimen) -> Checked {
    let collection = &specimen.collection;
    let body = malformed(model);
    let answer = gateway.send(gateway.chat(&collection.id, DEFAULT_K as usize).json(&body)).await?;
    result(&answer, specimen)?;

    let sources: Vec<_> =
        answer.header("x-llmgw-sources").unwrap_or_default().split_terminator(',').collect();
    let hits =
        service::search(client, &service::question(collection, GIBBERISH, MAX_K)).await.unwrap_or_default();
    if sources.len() < 2 || hits.len() < 2 || collection.settings.reranker.is_some() {
        return Ok(Finding::ok("the filter embeds and searches; its ranking could not be compared"));
    }
    if ranks_alike(&sources, &hits) {
        return Ok(Finding::ok("the filter embeds and searches, and ranks as the service does"));
    }
    Err(Finding::failed(
        "the filter ranks passages otherwise than the service, so it embeds with another model",
    )
    .fix(same_server(specimen)))
}

fn same_server(specimen: &Specimen) -> String {
    format!(
        "Point `embeddings.cluster`, or the model's entry in `embeddings.models`, at the server that gives the \
         service {}: the one in `llmgw-kb model list`, its --embeddings-url, or else the service itself.",
        service::answering_model(&specimen.collection)
    )
}

/// Passages of all but the same score may change places, and hits that touch are one source.
fn ranks_alike(sources: &[&str], hits: &[Hit]) -> bool {
    let score_of = |source: &&str| {
        let source = percent_decode_str(source).decode_utf8_lossy();
        // A long name has lost its start.
        let is_named = |hit: &&Hit| {
            let name = format!("{}#{}", hit.passage.document, hit.passage.ord);
            name == source || source.strip_prefix('…').is_some_and(|end| name.ends_with(end))
        };
        hits.iter().find(is_named).or(hits.last()).map_or(0.0, |hit| hit.scores.score)
    };
    let scores: Vec<_> = sources.iter().map(score_of).collect();
    let [best, least] = [0, hits.len().min(DEFAULT_K as usize) - 1].map(|rank| hits[rank].scores.score);
    scores[0] >= best - SAME_SCORE
        && scores.windows(2).all(|pair| (least - SAME_SCORE..=pair[0] + SAME_SCORE).contains(&pair[1]))
}

/// The value of `x-llmgw-retrieval`, or why the filter refused.
pub fn result<'a>(answer: &'a Answer, specimen: &Specimen) -> Checked<&'a str> {
    if let Some(result) = answer.header("x-llmgw-retrieval") {
        return Ok(result);
    }
    let is_embeddings = answer.message.starts_with("The embeddings service");
    let fix = match answer.code() {
        // A key beside a token searches as the token's user, which takes the secret.
        _ if answer.message.contains("gateway secret") => SHARE_SECRET.into(),
        "embeddings_refused" if matches!(answer.status, 401 | 403) => {
            "Give the filter the embeddings server's key by `embeddings.key_env`, or by the `key_env` of the \
             model's entry in `embeddings.models`."
                .into()
        }
        "embeddings_refused" if answer.status == 429 => "Raise the embeddings cluster's rate limit.".into(),
        "embeddings_refused" => format!("{} Check `embeddings.path` too.", same_server(specimen)),
        "callout_timeout" => {
            "Give that service more room, or raise `timeout_ms` and `default_timeout_ms`.".into()
        }
        "callout_unavailable" | "callout_bad_answer" if is_embeddings => {
            format!(
                "{} Envoy must have a cluster of that name, with a host that is up.",
                same_server(specimen)
            )
        }
        // The service refuses a vector of another length with a 502, and the filter passes on only that.
        "callout_bad_answer" if answer.message.ends_with("status 502.") => {
            format!("The question's vector probably has the wrong dimensions. {}", same_server(specimen))
        }
        "callout_unavailable"
        | "callout_bad_answer"
        | code::INVALID_KEY
        | code::NOT_A_MEMBER
        | code::COLLECTION_NOT_FOUND => POINT_AT_SERVICE.into(),
        "unsupported_path" => LIST_PATH.into(),
        "body_not_held" => {
            "Put envoy.filters.http.buffer between ours and the later filter that pauses.".into()
        }
        _ => {
            "Let x-llmgw-retrieval and x-llmgw-sources pass any proxy in front, and read Envoy's log.".into()
        }
    };
    Err(Finding::failed(format!("no search was reported; the answer was {answer}")).fix(fix))
}

/// The other checks name their collection, which works in every mode. Most clients name none.
pub async fn default(gateway: &Gateway, model: &str) -> Checked {
    let answer = gateway.send(gateway.chat_in(None).json(&malformed(model))).await?;
    Ok(match answer.header("x-llmgw-retrieval") {
        Some("shadow") => Finding::warning("in shadow mode: a request that names no collection gets no passages")
            .fix("When the trial is over, set the plugin's `mode` to \"on\", in `overrides` too."),
        Some("skipped") => Finding::warning("a request that names no collection went on without its search").fix(
            "The access log's `llmgw.error` has the cause. Raise `default_timeout_ms` if it is a timeout; after an \
             outage, try again shortly.",
        ),
        Some(_) => Finding::ok("a request that names no collection is searched"),
        None => Finding::ok("none applies to this key: none is set, or `mode` or `percent` leaves it out"),
    })
}

/// Without a key, the caller is whoever the token names. The filter resolves it before it reads the body.
pub async fn identity(gateway: &Gateway, collection: &str) -> Checked {
    let answer = gateway.send(gateway.with_key(None).chat(collection, 1).body("{}")).await?;
    Ok(match answer.code() {
        "invalid_body" | code::COLLECTION_NOT_FOUND => {
            Finding::ok("the token's identity is bound to a scope")
        }
        // With `"admit": "known"`, these two come under the codes for any unknown caller.
        code if code == code::UNTRUSTED_GATEWAY || answer.message.contains("gateway secret") => {
            Finding::failed(&answer.message).fix(SHARE_SECRET)
        }
        code if code == code::NOT_A_MEMBER || answer.message.contains("not bound") => {
            Finding::warning(&answer.message).fix("Give it one with `llmgw-kb binding add`.")
        }
        code::INVALID_KEY => Finding::unknown("the filter takes no identity from the token").fix(
            "If it should, set the plugin's `identity`; `payload_key` must be Envoy's `payload_in_metadata`.",
        ),
        _ => Finding::unknown(format!("the answer was {answer}")),
    })
}
