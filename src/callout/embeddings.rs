//! OpenAI's embeddings API. A vector stays in base64, as the search takes it.

use super::{Purpose, Response, shortened};
use crate::body::json::{self, Malformed, Reader};
use crate::failure::{Cause, Failure};
use crate::simd::{Block, skip_to};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
pub struct Request<'a> {
    model: &'a str,
    input: Vec<String>,
    encoding_format: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
}

impl<'a> Request<'a> {
    pub fn new(model: &'a str, input: Vec<String>, user: Option<String>) -> Self {
        Self { model, input, encoding_format: "base64", user }
    }
}

/// One vector for each of `inputs`, in order. `credential` is what the call was made with.
pub fn read(
    purpose: Purpose,
    response: Response,
    inputs: usize,
    credential: Option<&str>,
) -> Result<Vec<String>, Failure> {
    if response.status != 200 {
        return Err(refusal(purpose, response, credential));
    }
    let mut data = data(response.body).ok().filter(|data| data.len() == inputs).unwrap_or_default();
    // There are at most two.
    if !data.is_sorted_by_key(|(index, _)| *index) {
        data.reverse();
    }
    let vectors: Vec<_> = data.into_iter().filter_map(|(_, embedding)| vector(embedding?)).collect();
    if vectors.len() == inputs { Ok(vectors) } else { Err(purpose.nonsense()) }
}

/// Each item's index and embedding. Not by serde, which is slow to find the end of a long string.
fn data(body: &[u8]) -> json::Result<Vec<(usize, Option<json::Value<'_>>)>> {
    let (mut reader, mut data) = (Reader::new(body), Vec::new());
    reader.object(|reader, key| match &*key.name() {
        b"data" => reader.array(|reader| item(reader).map(|item| data.push(item))).map(drop),
        _ => reader.value().map(drop),
    })?;
    reader.finish().map(|()| data)
}

fn item<'a>(reader: &mut Reader<'a>) -> json::Result<(usize, Option<json::Value<'a>>)> {
    let (mut index, mut embedding) = (0, None);
    reader.object(|reader, key| {
        let value = reader.value()?;
        match &*key.name() {
            b"index" => index = serde_json::from_slice(value.raw).map_err(|_| Malformed(value.start))?,
            b"embedding" => embedding = Some(value),
            _ => {}
        }
        Ok(())
    })?;
    Ok((index, embedding))
}

fn refusal(purpose: Purpose, response: Response, credential: Option<&str>) -> Failure {
    let json: Option<Value> = serde_json::from_slice(response.body).ok();
    let failure = match response.status {
        // Envoy's own answers to a failed connection and to a timeout.
        status @ (503 | 504) if json.is_none() => purpose.outage(status),
        status @ 400..600 => {
            let said = match &json {
                Some(json) => ["/error/message", "/error", "/message", "/detail"]
                    .into_iter()
                    .find_map(|pointer| json.pointer(pointer)?.as_str()),
                None => std::str::from_utf8(response.body).ok().filter(|text| !text.contains('<')),
            };
            let message = match (said.filter(|said| !said.trim().is_empty()), credential) {
                // Some servers quote the key that they refuse, and it may be the operator's.
                (Some(said), Some(secret)) => shortened(&said.replace(secret, "[key]")),
                (Some(said), None) => shortened(said),
                (None, _) => format!("The embeddings service answered with status {status}."),
            };
            Cause::EmbeddingsRefused(status).because(message)
        }
        status => purpose.outage(status),
    };
    Failure { retry_after: response.retry_after, ..failure }
}

/// From base64 or from a list of numbers, which some servers answer whatever was asked.
fn vector(embedding: json::Value) -> Option<String> {
    let Some(text) = embedding.text() else {
        let floats: Vec<f32> = serde_json::from_slice(embedding.raw).ok()?;
        let is_vector = !floats.is_empty() && floats.iter().all(|float| float.is_finite());
        let bytes: Vec<_> = floats.into_iter().flat_map(f32::to_le_bytes).collect();
        return is_vector.then(|| STANDARD.encode(bytes));
    };
    let digits = text.trim_end_matches('=').as_bytes();
    let is_digit =
        |block: Block| block.folded().within(b'a', b'z') | block.within(b'/', b'9') | block.is(b'+');
    let is_base64 = skip_to(digits, |block| is_digit(block).bits() ^ 0xFFFF).is_empty();
    let bytes = digits.len() * 3 / 4;
    let is_vector = bytes > 0 && bytes.is_multiple_of(4) && text.len() == bytes.div_ceil(3) * 4;
    (is_base64 && is_vector).then(|| text.into_owned())
}
