//! Calls to a model server: for embeddings, or to rerank.

use crate::{limits::MAX_REPLY_BYTES, trace};
use anyhow::{Context, ensure};
use reqwest::{
    Client, Url,
    header::{HeaderMap, RETRY_AFTER},
    redirect::Policy,
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::Duration;

const MAX_MESSAGE_CHARS: usize = 300;

pub struct Upstream {
    client: Client,
    url: Url,
    key: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Failure {
    Unreachable(String),
    Refused { status: u16, message: String, retry_after: Option<Duration> },
    Nonsense(String),
}

impl Failure {
    /// Without the server's own words, which may quote a question or another tenant's text.
    pub fn summary(&self) -> String {
        match self {
            Self::Unreachable(_) => "cannot be reached".into(),
            Self::Refused { status, .. } => format!("answered {status}"),
            Self::Nonsense(_) => "answered nonsense".into(),
        }
    }

    pub fn may_be_about_size(&self) -> bool {
        match self {
            Self::Refused { status: 400 | 413 | 422, .. } => true,
            // llama.cpp's answer to an input longer than its physical batch.
            Self::Refused { status: 500, message, .. } => message.contains("too large"),
            _ => false,
        }
    }

    pub fn detail(&self) -> &str {
        let (Self::Unreachable(detail) | Self::Refused { message: detail, .. } | Self::Nonsense(detail)) =
            self;
        detail
    }
}

/// `base` with `segments` after its path.
pub fn url_below(base: &str, segments: &[&str]) -> anyhow::Result<Url> {
    let scheme = base.trim().split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    ensure!(
        matches!(scheme.as_deref(), Some("http" | "https")),
        "{base:?} is not a URL that starts with http:// or https://"
    );
    let mut url = Url::parse(base).with_context(|| format!("{base:?} is not a URL"))?;
    url.path_segments_mut().expect("HTTP URLs have a path").pop_if_empty().extend(segments);
    Ok(url)
}

impl Upstream {
    pub fn new(base: &str, route: &str, key: Option<String>) -> anyhow::Result<Self> {
        let url = url_below(base, &[route])?;
        // vLLM closes a connection that has been idle for 5 s.
        let client = Client::builder()
            .connect_timeout(Duration::from_secs(5))
            .pool_idle_timeout(Duration::from_secs(4));
        let client = if key.is_some() { client.redirect(within(&url)) } else { client };
        Ok(Self { client: client.build()?, url, key })
    }

    pub async fn post<T: DeserializeOwned>(&self, body: &Value, timeout: Duration) -> Result<T, Failure> {
        let unreachable = |cause| Failure::Unreachable(cause_of(cause));
        let mut request = self.client.post(self.url.clone()).json(body).timeout(timeout);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        for (name, value) in trace::headers() {
            request = request.header(name, value);
        }
        let mut response = request.send().await.map_err(unreachable)?;
        let mut reply = Vec::new();
        while let Some(bytes) = response.chunk().await.map_err(unreachable)? {
            reply.extend_from_slice(&bytes);
            if reply.len() > MAX_REPLY_BYTES {
                return Err(Failure::Nonsense(format!("more than {} MiB", MAX_REPLY_BYTES >> 20)));
            }
        }
        if response.status().is_success() {
            return serde_json::from_slice(&reply).map_err(|cause| Failure::Nonsense(cause.to_string()));
        }
        Err(Failure::Refused {
            status: response.status().as_u16(),
            message: message_of(&reply),
            retry_after: retry_after(response.headers()),
        })
    }
}

/// The header holds seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    Duration::try_from_secs_f64(value.parse().ok().or_else(until)?).ok()
}

/// A key is for one server, wherever that server points.
fn within(url: &Url) -> Policy {
    let origin = url.origin();
    Policy::custom(move |attempt| match attempt.url().origin() == origin {
        true => Policy::default().redirect(attempt),
        false => attempt.stop(),
    })
}

/// Why a call got no answer. Without its URL, which may hold a credential.
pub fn cause_of(failure: reqwest::Error) -> String {
    anyhow::Error::new(failure.without_url()).root_cause().to_string()
}

/// Servers disagree on where an error's message goes.
pub fn message_of(reply: &[u8]) -> String {
    let json: Value = serde_json::from_slice(reply).unwrap_or_default();
    let found =
        ["/error/message", "/message", "/error", "/detail"].iter().find_map(|at| json.pointer(at)?.as_str());
    found.unwrap_or(&String::from_utf8_lossy(reply)).trim().chars().take(MAX_MESSAGE_CHARS).collect()
}
