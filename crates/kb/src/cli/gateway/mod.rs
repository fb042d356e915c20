//! Calls the gateway as a client of the model server does.

mod keys;

pub use keys::Keys;

use crate::cli::environment::{bearer, header_from, root_of, setting, without_secret};
use anyhow::{Context, Result, ensure};
use llmgw_protocol::code;
use llmgw_service::upstream::{cause_of, message_of, url_below};
use reqwest::{
    Client, Method, RequestBuilder,
    header::{CONTENT_TYPE, HeaderMap},
    redirect::Policy,
};
use serde_json::{Value, json};
use std::{fmt, time::Duration};

const MAX_ANSWER_BYTES: usize = 4 << 20;
const TOKEN: &str = "LLMGW_GATEWAY_TOKEN";

#[derive(Clone)]
pub struct Gateway {
    http: Client,
    /// Without its `/v1`.
    pub base: String,
    token: Option<String>,
    key: Option<String>,
}

pub struct Answer {
    pub status: u16,
    /// Of a stream: its last event that has the usage, or else its first.
    pub json: Value,
    pub message: String,
    headers: HeaderMap,
}

impl Gateway {
    pub fn new(url: &str, timeout: Duration) -> Result<Self> {
        let has_more = url.contains(['@', '?', '#']);
        ensure!(!has_more, "--gateway takes no password or query: put a token in {TOKEN}");
        let base = root_of(url).context("--gateway")?;
        let token = setting(TOKEN);
        ensure!(
            token.is_none() || token != setting("LLMGW_KB_KEY"),
            "{TOKEN} must not be LLMGW_KB_KEY: it can reach the model server"
        );
        let mut headers = HeaderMap::new();
        token.as_deref().map(bearer).transpose().context(TOKEN)?;
        headers.extend(header_from("x-llmgw-project", "LLMGW_KB_PROJECT")?);
        let http = Client::builder().default_headers(headers).timeout(timeout).redirect(Policy::none());
        // A refusal in mid-upload leaves its connection unfit for the next request.
        Ok(Self { http: http.pool_max_idle_per_host(0).build()?, base, token, key: None })
    }

    pub fn with_key(&self, key: Option<String>) -> Self {
        Self { key, ..self.clone() }
    }

    /// As somebody who has none of the command's credentials, and sends this one.
    pub fn as_stranger(&self, token: String) -> Self {
        Self { token: Some(token), key: None, ..self.clone() }
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let url = url_below(&self.base, &[&["v1"], route].concat()).expect("checked at the start");
        let request = self.token.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth);
        self.key.iter().fold(request, |request, key| request.header("x-llmgw-key", key))
    }

    pub fn models(&self) -> RequestBuilder {
        self.request(Method::GET, &["models"])
    }

    /// A chat request, as yet without a body, that searches `knowledge` or else the caller's default.
    pub fn chat_in(&self, knowledge: Option<&str>) -> RequestBuilder {
        let request =
            self.request(Method::POST, &["chat", "completions"]).header(CONTENT_TYPE, "application/json");
        knowledge.into_iter().fold(request, |request, it| request.header("x-llmgw-knowledge", it))
    }

    /// The same, for `k` passages.
    pub fn chat(&self, knowledge: &str, k: usize) -> RequestBuilder {
        self.chat_in(Some(knowledge)).header("x-llmgw-knowledge-k", k)
    }

    /// The filter refuses a K of 0, so this needs no key and reaches no model. See [`Answer::shows_filter`].
    pub fn probe(&self) -> RequestBuilder {
        self.chat("doctor", 0).body("{}")
    }

    pub async fn try_send(&self, request: RequestBuilder) -> Result<Answer, String> {
        let mut response = request.send().await.map_err(cause_of)?;
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER_BYTES
            && let Some(bytes) = response.chunk().await.map_err(cause_of)?
        {
            body.extend_from_slice(&bytes);
        }
        let json = serde_json::from_slice(&body).ok().or_else(|| telling_event(&body)).unwrap_or_default();
        let shown =
            self.token.iter().chain(&self.key).fold(body, |body, secret| without_secret(&body, secret));
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Answer { status, json, message: message_of(&shown), headers })
    }
}

fn telling_event(stream: &[u8]) -> Option<Value> {
    let data = stream.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
    let events = data.filter_map(|json| serde_json::from_slice::<Value>(json).ok());
    events.reduce(|kept, next| if next["usage"].is_object() { next } else { kept })
}

/// A request for one token.
pub fn completion(model: &str, messages: Value) -> Value {
    json!({"model": model, "messages": messages, "max_tokens": 1})
}

impl Answer {
    pub fn code(&self) -> &str {
        self.json["error"]["code"].as_str().unwrap_or_default()
    }

    /// Whether this answer to [`Gateway::probe`] is the filter's own.
    pub fn shows_filter(&self) -> bool {
        self.code() == "invalid_header" || self.is_not_admitted()
    }

    /// With `"admit": "known"` the filter turns a caller away, before it looks at anything else.
    pub fn is_not_admitted(&self) -> bool {
        match self.code() {
            // A model server has this code too, but does not speak of our header or our command.
            code::INVALID_KEY => self.message.to_ascii_lowercase().contains("llmgw"),
            code => code == "callout_unavailable",
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn first_model(&self) -> Option<&str> {
        self.json["data"][0]["id"].as_str()
    }

    pub fn is_completion(&self) -> bool {
        self.status == 200 && self.json["choices"].is_array()
    }

    /// Some servers write 0 for a count that they do not have.
    pub fn prompt_tokens(&self) -> Option<u64> {
        self.json["usage"]["prompt_tokens"].as_u64().filter(|&tokens| tokens > 0)
    }

    pub fn cached_tokens(&self) -> Option<u64> {
        self.json["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64()
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.status, self.message.is_empty()) {
            (200, _) | (_, true) => write!(f, "{}", self.status),
            (status, false) => write!(f, "{status}: {}", self.message),
        }
    }
}
