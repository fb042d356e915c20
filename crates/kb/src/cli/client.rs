//! Calls the HTTP API.

use crate::{
    api::documents::MAX_PAGE,
    error::OVERLOADED,
    store::DocumentInfo,
    upstream::{cause_of, message_of, url_below},
};
use anyhow::{Context, Result, ensure};
use llmgw_protocol::ErrorBody;
use reqwest::{
    Method, RequestBuilder, Response,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{fmt, time::Duration};

const DEFAULT_URL: &str = "http://127.0.0.1:8080";

const MAX_OVERLOAD_SECONDS: u32 = 60;
/// A request may rightly take hours. While it does, the service is asked this often whether it is alive.
const PROBE_PAUSE: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
/// A shorter secret may be an ordinary word of a message.
const MIN_HIDDEN_BYTES: usize = 8;

pub struct Client {
    http: reqwest::Client,
    base: String,
    key: String,
}

/// The service's own refusal, as opposed to a failure to reach it.
#[derive(Debug)]
pub struct Refused {
    pub status: u16,
    pub message: String,
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refused {}

/// Secrets are often read from files that end in a newline.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A server's address without the `/v1` that OpenAI's clients have taught everybody to add.
pub fn root_of(url: &str) -> Result<String> {
    let root = url.trim_end_matches('/').trim_end_matches("/v1");
    url_below(root, &[]).map(|_| root.into())
}

pub fn bearer(token: &str) -> Result<HeaderValue> {
    Ok(HeaderValue::from_bytes(format!("Bearer {token}").as_bytes())?)
}

/// A header with the value of a variable, if that is set.
pub fn header_from(name: &'static str, variable: &'static str) -> Result<Option<(HeaderName, HeaderValue)>> {
    let value = setting(variable).map(|value| HeaderValue::from_bytes(value.as_bytes())).transpose();
    Ok(value.context(variable)?.map(|value| (HeaderName::from_static(name), value)))
}

/// Some servers quote the token that they refuse.
pub fn without_secret(body: &[u8], secret: &str) -> Vec<u8> {
    match secret.len() < MIN_HIDDEN_BYTES {
        true => body.to_vec(),
        false => String::from_utf8_lossy(body).replace(secret, "[key]").into_bytes(),
    }
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        Self::with_timeout(None)
    }

    pub fn with_timeout(timeout: Option<Duration>) -> Result<Self> {
        let base = setting("LLMGW_KB_URL").unwrap_or_else(|| DEFAULT_URL.into());
        ensure!(!base.contains('@'), "LLMGW_KB_URL takes no password: put the key in LLMGW_KB_KEY");
        let base = root_of(&base).context("LLMGW_KB_URL")?;
        let key = setting("LLMGW_KB_KEY").context("set LLMGW_KB_KEY to a key, or to the admin key")?;
        let mut headers = HeaderMap::from_iter([(AUTHORIZATION, bearer(&key).context("LLMGW_KB_KEY")?)]);
        headers.extend(header_from("x-llmgw-project", "LLMGW_KB_PROJECT")?);
        let http = reqwest::Client::builder()
            .default_headers(headers)
            .connect_timeout(Duration::from_secs(10))
            .redirect(Policy::none());
        let http = timeout.into_iter().fold(http, reqwest::ClientBuilder::timeout);
        Ok(Self { http: http.build()?, base, key })
    }

    pub fn readiness(&self) -> RequestBuilder {
        self.http.get(url_below(&self.base, &["readyz"]).expect("checked at the start"))
    }

    /// A request to `/v1/` and these segments, each escaped whole.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        self.http.request(
            method,
            url_below(&self.base, &[&["v1"], segments].concat()).expect("checked at the start"),
        )
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let body = self.unless_frozen(self.open(request).await?.bytes()).await?;
        serde_json::from_slice(&body).with_context(|| format!("{} does not answer as llmgw-kb", self.base))
    }

    /// A successful response, with its body unread. Waits out a service that is shedding load.
    pub async fn open(&self, request: RequestBuilder) -> Result<Response> {
        let mut waits = 0..MAX_OVERLOAD_SECONDS;
        loop {
            let attempt = request.try_clone().context("the request cannot be built")?;
            let response = self.unless_frozen(attempt.send()).await?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let body = self.unless_frozen(response.bytes()).await?;
            let body = without_secret(&body, &self.key);
            let message = match serde_json::from_slice(&body) {
                Ok(ErrorBody { error })
                    if error.code.as_deref() == Some(OVERLOADED) && waits.next().is_some() =>
                {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
                Ok(ErrorBody { error }) => error.message,
                Err(_) => format!("{} answered {status}: {}", self.base, message_of(&body)),
            };
            return Err(Refused { status: status.as_u16(), message }.into());
        }
    }

    /// Waits for the service for as long as it answers anything.
    pub async fn unless_frozen<T>(&self, waiting: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        let frozen = async {
            loop {
                tokio::time::sleep(PROBE_PAUSE).await;
                let probe = self.http.get(url_below(&self.base, &["healthz"]).expect("checked at the start"));
                if probe.timeout(PROBE_TIMEOUT).send().await.is_err_and(|cause| cause.is_timeout()) {
                    return "it has stopped answering".to_owned();
                }
            }
        };
        let outcome =
            tokio::select! { outcome = waiting => outcome.map_err(cause_of), cause = frozen => Err(cause) };
        outcome.map_err(|cause| {
            anyhow::anyhow!("cannot reach llmgw-kb at {} (LLMGW_KB_URL): {cause}", self.base)
        })
    }

    pub async fn get(&self, segments: &[&str]) -> Result<Value> {
        self.send(self.request(Method::GET, segments)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, segments: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.request(Method::POST, segments).json(body)).await
    }

    pub async fn patch(&self, segments: &[&str], body: &impl Serialize) -> Result<Value> {
        self.send(self.request(Method::PATCH, segments).json(body)).await
    }

    pub async fn delete(&self, segments: &[&str], query: &impl Serialize) -> Result<Value> {
        self.send(self.request(Method::DELETE, segments).query(query)).await
    }

    pub async fn documents(&self, collection: &str, from: &str, limit: u32) -> Result<Vec<DocumentInfo>> {
        let request = self.request(Method::GET, &["collections", collection, "documents"]);
        self.send(request.query(&[("from", from), ("limit", &limit.to_string())])).await
    }

    /// Every document of a collection, a page at a time.
    pub async fn each_document(
        &self,
        collection: &str,
        mut visit: impl AsyncFnMut(DocumentInfo) -> Result<()>,
    ) -> Result<()> {
        let mut from = String::new();
        loop {
            let page = self.documents(collection, &from, MAX_PAGE).await?;
            let Some(last) = page.last() else { return Ok(()) };
            from = format!("{}\0", last.name);
            for document in page {
                visit(document).await?;
            }
        }
    }
}
