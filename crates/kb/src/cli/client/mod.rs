//! Calls the HTTP API.

mod liveness;
mod refused;
mod retry;
mod trust;

pub use refused::Refused;

use super::{
    environment::{bearer, header_from, root_of, setting, without_secret},
    limits::{CONNECT_TIMEOUT, MAX_BULK_OVERLOAD_WAIT, MAX_LOADING_WAIT, MAX_OVERLOAD_WAIT, READ_TIMEOUT},
};
use crate::api::{documents::Page, sources::Shown};
use anyhow::{Context, Result, anyhow, ensure};
use liveness::Liveness;
use llmgw_protocol::ErrorBody;
use llmgw_service::{
    DocumentInfo, SourceInfo,
    limits::MAX_PAGE,
    upstream::{cause_of, message_of, url_below},
};
use reqwest::{
    Method, RequestBuilder, Response,
    header::{AUTHORIZATION, HeaderMap},
    redirect::Policy,
};
use retry::Retries;
use serde::{Serialize, de::DeserializeOwned};
use std::time::{Duration, Instant};

const DEFAULT_URL: &str = "http://127.0.0.1:8080";

pub struct Client {
    http: reqwest::Client,
    base: String,
    key: String,
    liveness: Liveness,
    retries: Retries,
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        Self::new(None, Retries::new(MAX_OVERLOAD_WAIT, MAX_LOADING_WAIT))
    }

    /// For a command of many requests, which nobody watches and which is costly to start again.
    pub fn for_bulk_work() -> Result<Self> {
        Self::new(None, Retries::new(MAX_BULK_OVERLOAD_WAIT, MAX_LOADING_WAIT))
    }

    pub fn with_timeout(timeout: Duration) -> Result<Self> {
        Self::new(Some(timeout), Retries::new(timeout, timeout))
    }

    fn new(timeout: Option<Duration>, retries: Retries) -> Result<Self> {
        let base = setting("LLMGW_KB_URL").unwrap_or_else(|| DEFAULT_URL.into());
        ensure!(!base.contains('@'), "LLMGW_KB_URL takes no password: put the key in LLMGW_KB_KEY");
        let base = root_of(&base).context("LLMGW_KB_URL")?;
        let key = setting("LLMGW_KB_KEY").context("set LLMGW_KB_KEY to a key, or to the admin key")?;
        let mut headers = HeaderMap::from_iter([(AUTHORIZATION, bearer(&key).context("LLMGW_KB_KEY")?)]);
        headers.extend(header_from("x-llmgw-project", "LLMGW_KB_PROJECT")?);
        let http = reqwest::Client::builder()
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .redirect(Policy::none());
        let http = if base.starts_with("https:") { trust::trusting_file(http)? } else { http };
        let http = timeout.into_iter().fold(http, reqwest::ClientBuilder::timeout).build()?;
        let liveness = Liveness::new(http.clone(), url_below(&base, &["healthz"])?);
        Ok(Self { http, base, key, liveness, retries })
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

    /// A successful response, with its body unread. Waits out a service that sheds load or loads an index.
    pub async fn open(&self, request: RequestBuilder) -> Result<Response> {
        let (began, mut attempt) = (Instant::now(), 0);
        loop {
            let copy = request.try_clone().context("the request cannot be built")?;
            let response = self.unless_frozen(copy.send()).await?;
            if response.status().is_success() {
                self.retries.record_success();
                return Ok(response);
            }
            let refused = self.refusal(response).await?;
            tokio::time::sleep(self.retries.pause(&refused, began, attempt).ok_or(refused)?).await;
            attempt += 1;
        }
    }

    async fn refusal(&self, response: Response) -> Result<Refused> {
        let status = response.status();
        let body = without_secret(&self.unless_frozen(response.bytes()).await?, &self.key);
        let (code, message) = match serde_json::from_slice(&body) {
            Ok(ErrorBody { error }) => (error.code, error.message),
            Err(_) => (None, format!("{} answered {status}: {}", self.base, message_of(&body))),
        };
        Ok(Refused { status: status.as_u16(), code, message })
    }

    /// Waits for the service for as long as it answers its liveness probe.
    pub async fn unless_frozen<T>(&self, waiting: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        let outcome = tokio::select! {
            biased;
            outcome = waiting => outcome.map_err(cause_of),
            () = self.liveness.lost() => Err("it has stopped answering, even on /healthz".into()),
        };
        outcome.map_err(|cause| {
            anyhow!("cannot reach llmgw-kb at {} (LLMGW_KB_URL): {cause}{}", self.base, trust::hint(&cause))
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, segments: &[&str]) -> Result<T> {
        self.send(self.request(Method::GET, segments)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, segments: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.request(Method::POST, segments).json(body)).await
    }

    pub async fn patch<T: DeserializeOwned>(&self, segments: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.request(Method::PATCH, segments).json(body)).await
    }

    pub async fn delete<T: DeserializeOwned>(&self, segments: &[&str], query: &impl Serialize) -> Result<T> {
        self.send(self.request(Method::DELETE, segments).query(query)).await
    }

    pub async fn documents(
        &self,
        collection: &str,
        from: &str,
        limit: u32,
        hidden: bool,
    ) -> Result<Vec<DocumentInfo>> {
        let request = self.request(Method::GET, &["collections", collection, "documents"]);
        self.send(request.query(&Page { from: from.into(), limit: Some(limit), hidden })).await
    }

    pub async fn sources(&self, collection: &str) -> Result<Vec<SourceInfo>> {
        let request = self.request(Method::GET, &["collections", collection, "sources"]);
        self.send(request.query(&Shown { hidden: true })).await
    }

    /// Every document of a collection, a page at a time. `hidden` is as in [`Page`].
    pub async fn each_document(
        &self,
        collection: &str,
        hidden: bool,
        mut visit: impl AsyncFnMut(DocumentInfo) -> Result<()>,
    ) -> Result<()> {
        let mut from = String::new();
        loop {
            let page = self.documents(collection, &from, MAX_PAGE, hidden).await?;
            let Some(last) = page.last() else { return Ok(()) };
            from = format!("{}\0", last.name);
            for document in page {
                visit(document).await?;
            }
        }
    }
}
