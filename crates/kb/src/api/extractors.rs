//! What handlers take from a request. Each fails with the API's own error.

use crate::{
    catalog::{Caller, Catalog, Collection, Credentials},
    error::{Error, Kind, Result},
    service::Service,
};
use axum::{
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{
        HeaderMap,
        header::{AUTHORIZATION, CONTENT_LENGTH},
        request::Parts,
    },
};
use futures_util::StreamExt;
use llmgw_protocol::{KEY_PREFIX, Selection, code};
use serde::de::DeserializeOwned;
use std::{sync::Arc, time::Duration};

const MAX_JSON_BYTES: usize = 4 << 20;
const BODY_SILENCE: Duration = Duration::from_secs(60);

pub fn bearer(headers: &HeaderMap) -> Option<String> {
    let value = String::from_utf8_lossy(headers.get(AUTHORIZATION)?.as_bytes());
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

impl FromRequestParts<Arc<Service>> for Credentials {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        match bearer(&parts.headers) {
            Some(token) => service.authenticate(&token).await,
            None => Err(Kind::Unauthenticated
                .because("send a key as `Authorization: Bearer`")
                .coded(code::INVALID_KEY)),
        }
    }
}

/// The credentials of a call from the filter.
pub struct FromFilter(pub Credentials);

impl FromRequestParts<Arc<Service>> for FromFilter {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        // The filter sends our keys or its own secret, so any other token is a secret that we do not share.
        let is_secret =
            |value: &axum::http::HeaderValue| !String::from_utf8_lossy(value.as_bytes()).contains(KEY_PREFIX);
        match Credentials::from_request_parts(parts, service).await {
            Err(cause)
                if cause.kind == Kind::Unauthenticated
                    && parts.headers.get(AUTHORIZATION).is_some_and(is_secret) =>
            {
                Err(Error::untrusted_gateway())
            }
            outcome => outcome.map(Self),
        }
    }
}

/// The catalog, for the holder of the admin key alone.
pub struct Admin(pub Arc<Catalog>);

impl FromRequestParts<Arc<Service>> for Admin {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        match Credentials::from_request_parts(parts, service).await? {
            Credentials::Admin => Ok(Self(service.store.catalog().await?)),
            _ => Err(Kind::Forbidden.because("this needs the admin key")),
        }
    }
}

/// Any key, placed by `X-Llmgw-Project` if it is a personal one.
pub struct Keyed {
    pub catalog: Arc<Catalog>,
    pub caller: Caller,
    pub credentials: Credentials,
    pub project: Option<String>,
}

impl Keyed {
    pub fn readable(&self, collection: &str) -> Result<&Collection> {
        self.catalog.find_readable(&self.caller, collection)
    }

    pub fn writable(&self, collection: &str) -> Result<&Collection> {
        self.catalog.find_writable(&self.caller, collection)
    }
}

impl FromRequestParts<Arc<Service>> for Keyed {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let credentials = Credentials::from_request_parts(parts, service).await?;
        let project = parts
            .headers
            .get("x-llmgw-project")
            .map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        let catalog = service.store.catalog().await?;
        let caller =
            catalog.caller(&credentials, &Selection { project: project.clone(), ..Selection::default() })?;
        Ok(Self { catalog, caller, credentials, project })
    }
}

/// The one variable segment of a route.
pub struct Named(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let segment = Path::from_request_parts(parts, state).await;
        segment.map(|Path(name)| Self(name)).map_err(|cause| Kind::Invalid.because(cause.body_text()))
    }
}

pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(it)| Self(it))
            .map_err(|cause| Kind::Invalid.because(cause.body_text()))
    }
}

/// A JSON body, whatever its content type claims.
pub struct Input<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Input<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_json(&read_body(request, MAX_JSON_BYTES).await?).map(Self)
    }
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let json = axum::Json::from_bytes(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    json.map(|axum::Json(value)| value).map_err(|cause| Kind::Invalid.because(cause.body_text()))
}

pub async fn read_body(request: Request, limit: usize) -> Result<Vec<u8>> {
    let too_large = || Kind::TooLarge.because(format!("the body is larger than {} MiB", limit >> 20));
    let declared =
        request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse::<usize>().ok());
    if declared.is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let (mut frames, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    let broken =
        |cause: &dyn std::fmt::Display| Kind::Invalid.because(format!("the body broke off: {cause}"));
    while let Some(frame) =
        tokio::time::timeout(BODY_SILENCE, frames.next()).await.map_err(|cause| broken(&cause))?
    {
        bytes.extend_from_slice(&frame.map_err(|cause| broken(&cause))?);
        if bytes.len() > limit {
            return Err(too_large());
        }
    }
    Ok(bytes)
}

/// In a change, tells `null` (clear it) from a field that is left out (keep it).
pub fn given<'de, T: serde::Deserialize<'de>, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}
