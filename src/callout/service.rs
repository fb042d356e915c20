//! Writes a search, and reads the retrieval service's answers.

use super::{Purpose, Response, shortened};
use crate::body::json::push_quoted;
use crate::failure::{Cause, Failure};
use crate::limits::MAX_RESOLUTION_BYTES;
use llmgw_protocol::{ErrorBody, ErrorDetail, MAX_COLLECTIONS, Query, Resolution, SearchRequest, code};
use serde::de::DeserializeOwned;

/// What serde would write, without its slow look at every byte of the vectors: base64 needs no escapes.
pub fn search_json(search: &SearchRequest) -> String {
    let SearchRequest { selection, question, conversation, answer, k, k_is_default, filter, shadow } = search;
    let vectors = question.vectors.values().map(String::len).sum::<usize>();
    let mut json = String::with_capacity(512 + question.text.len() + vectors);
    json.push_str(r#"{"selection":"#);
    json.push_str(&serde_json::to_string(selection).unwrap_or_default());
    json.push_str(r#","question":"#);
    push_query(&mut json, question);
    if let Some(conversation) = conversation {
        json.push_str(r#","conversation":"#);
        push_query(&mut json, conversation);
    }
    if let Some(answer) = answer {
        json.push_str(r#","answer":"#);
        push_quoted(&mut json, answer);
    }
    if *k_is_default {
        json.push_str(r#","k_is_default":true"#);
    }
    if *shadow {
        json.push_str(r#","shadow":true"#);
    }
    if let Some(filter) = filter {
        json.push_str(r#","filter":"#);
        push_quoted(&mut json, filter);
    }
    json.extend([r#","k":"#, &k.to_string(), "}"]);
    json
}

fn push_query(json: &mut String, Query { text, vectors }: &Query) {
    json.push_str(r#"{"text":"#);
    push_quoted(json, text);
    json.push_str(r#","vectors":{"#);
    for (place, (model, vector)) in vectors.iter().enumerate() {
        json.push_str(if place == 0 { "" } else { "," });
        push_quoted(json, model);
        json.extend([":\"", vector, "\""]);
    }
    json.push_str("}}");
}

pub fn read<T: DeserializeOwned>(purpose: Purpose, response: Response) -> Result<T, Failure> {
    if response.status != 200 {
        return Err(refusal(purpose, response));
    }
    serde_json::from_slice(response.body).map_err(|_| purpose.nonsense())
}

pub fn resolution(response: Response, may_be_empty: bool) -> Result<Resolution, Failure> {
    let len = response.body.len();
    let resolution: Resolution = read(Purpose::Resolve, response)?;
    let ids_len: usize = resolution.collections.iter().map(|id| id.len() + r#""","#.len()).sum();
    let is_small = len <= MAX_RESOLUTION_BYTES + ids_len;
    let expected_models = usize::from(!may_be_empty)..=MAX_COLLECTIONS;
    let is_sane = is_small && expected_models.contains(&resolution.models.len());
    if is_sane { Ok(resolution) } else { Err(Purpose::Resolve.nonsense()) }
}

/// The collections' ids alone. A last entry that stands for the caller's view of them is only for the salt.
pub fn ids(collections: &[String]) -> &[String] {
    match collections {
        [ids @ .., view] if view.starts_with("view_") => ids,
        ids => ids,
    }
}

/// Unlike the service's other errors, that one is every tenant's.
pub fn has_lost_its_store(body: &[u8]) -> bool {
    let is_away = |ErrorBody { error }| error.code.as_deref() == Some("store_unavailable");
    serde_json::from_slice(body).is_ok_and(is_away)
}

/// Only what the protocol lays at the client's door reaches the client as the service said it. A 403 from
/// a mesh or a 404 from the wrong server is the operator's trouble.
fn refusal(purpose: Purpose, response: Response) -> Failure {
    let failure = match serde_json::from_slice(response.body) {
        Ok(ErrorBody { error }) => protocol_failure(response.status, &error),
        Err(_) => None,
    };
    Failure {
        retry_after: response.retry_after,
        ..failure.unwrap_or_else(|| purpose.outage(response.status))
    }
}

fn protocol_failure(status: u16, error: &ErrorDetail) -> Option<Failure> {
    let cause = match (status, error.code.as_deref().unwrap_or_default()) {
        (401, code::UNTRUSTED_GATEWAY) => {
            return Some(
                Cause::UntrustedGateway.because("The retrieval service refused the gateway secret."),
            );
        }
        (409, code::STALE_MODELS) => {
            return Some(
                Cause::StaleModels.because("A collection is changing its embedding model. Try again."),
            );
        }
        (400, code::INVALID_FILTER) => Cause::InvalidFilter,
        (400, code::AMBIGUOUS_COLLECTION) => Cause::AmbiguousCollection,
        (401, _) => Cause::InvalidKey,
        (403, _) => Cause::NotAMember,
        (404, code::COLLECTION_NOT_FOUND) => Cause::CollectionNotFound,
        (404, code::PASSAGE_NOT_FOUND) => Cause::PassageNotFound,
        _ => return None,
    };
    Some(cause.because(shortened(&error.message)))
}
