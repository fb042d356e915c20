//! What handlers take from a request. Each fails with the API's own error.

use super::{
    app::App,
    failure::{Failure, bearer},
    limits::{BODY_SILENCE, MAX_JSON_BYTES},
};
use axum::{
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{
        Extensions, HeaderMap,
        header::{AUTHORIZATION, CONTENT_LENGTH},
        request::Parts,
    },
};
use futures_util::StreamExt;
use llmgw_protocol::{GATEWAY_HEADER, IDENTITY_HEADER, KEY_PREFIX, code};
use llmgw_service::{Admin, Kind, Result, Session, Trail, json};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use std::{fmt::Display, sync::Arc};

/// A larger body takes long enough to parse that other requests must not wait for its thread.
const QUICK_TO_PARSE: usize = 128 << 10;

pub fn header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

fn bearer_of(headers: &HeaderMap) -> Result<String> {
    let no_key =
        || Kind::Unauthenticated.because("send a key as `Authorization: Bearer`").coded(code::INVALID_KEY);
    bearer(headers.get(AUTHORIZATION)).ok_or_else(no_key)
}

pub async fn authenticate(
    service: &App,
    headers: &HeaderMap,
    extensions: &Extensions,
    project: Option<String>,
) -> Result<Session> {
    let (token, trail) = (bearer_of(headers)?, extensions.get::<Arc<Trail>>().cloned().unwrap_or_default());
    let (identity, secret) = (header(headers, IDENTITY_HEADER), header(headers, GATEWAY_HEADER));
    let session = service.authenticate(&token, project).await.map_err(|cause| {
        trail.refused_token(&token);
        // Alone beside an identity, the token is meant as the gateway secret.
        let is_secret = cause.kind == Kind::Unauthenticated && identity.is_some() && secret.is_none();
        if is_secret { llmgw_catalog::Error::untrusted_gateway().into() } else { cause }
    })?;
    let session = service.through_gateway(session.on(trail), secret.as_deref());
    let Some(identity) = identity else { return Ok(session) };
    let identity = json::parse(&percent_decode_str(&identity).collect::<Vec<_>>());
    session.for_identity(identity.map_err(|it| it.within(IDENTITY_HEADER))?)
}

impl FromRequestParts<App> for Session {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &App) -> Result<Self, Failure> {
        let project = header(&parts.headers, "x-llmgw-project");
        let session = authenticate(service, &parts.headers, &parts.extensions, project).await?;
        // For `Input`, which counts the body against the caller.
        parts.extensions.insert(session.clone());
        Ok(session)
    }
}

impl FromRequestParts<App> for Admin {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &App) -> Result<Self, Failure> {
        Ok(Session::from_request_parts(parts, service).await?.into_admin()?)
    }
}

/// The session of a call from the filter.
pub struct FromFilter(pub Session);

impl FromRequestParts<App> for FromFilter {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &App) -> Result<Self, Failure> {
        // The filter sends our keys or its own secret, so any other token is a secret that we do not share.
        let is_secret =
            |headers| header(headers, AUTHORIZATION.as_str()).is_some_and(|it| !it.contains(KEY_PREFIX));
        let outcome = Session::from_request_parts(parts, service).await;
        match outcome {
            Err(Failure(cause)) if cause.kind == Kind::Unauthenticated && is_secret(&parts.headers) => {
                Err(Failure(llmgw_catalog::Error::untrusted_gateway().into()))
            }
            outcome => outcome.map(Self),
        }
    }
}

/// The one variable segment of a route.
pub struct Named(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let segment = Path::from_request_parts(parts, state).await;
        segment.map(|Path(name)| Self(name)).map_err(|cause| Kind::Invalid.because(cause.body_text()).into())
    }
}

pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|Query(it)| Self(it)).map_err(|cause| Kind::Invalid.because(cause.body_text()).into())
    }
}

/// A JSON body, whatever its content type claims. It comes after the extractor of the session.
pub struct Input<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Input<T> {
    type Rejection = Failure;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Failure> {
        let session =
            request.extensions_mut().remove::<Session>().expect("no body is read before its caller is known");
        let body = counted_body(&session, request, MAX_JSON_BYTES).await?;
        let parse = || json::parse(&body);
        Ok(Self(if body.len() <= QUICK_TO_PARSE { parse() } else { tokio::task::block_in_place(parse) }?))
    }
}

/// A body of at most `most` bytes, which count against the caller until its session ends.
pub async fn counted_body(session: &Session, request: Request, most: usize) -> Result<Vec<u8>> {
    let hold = |bytes| match (bytes <= most, most >> 20) {
        (true, _) => session.hold_body(bytes),
        (false, 0) => Err(Kind::TooLarge.because(format!("the body is larger than {} KiB", most >> 10))),
        (false, mebibytes) => Err(Kind::TooLarge.because(format!("the body is larger than {mebibytes} MiB"))),
    };
    hold(declared_length(&request))?;
    let mut body = Vec::new();
    read_body(request, |part| hold(body.len() + part.len()).map(|()| body.extend_from_slice(part))).await?;
    Ok(body)
}

/// 0 for a chunked body.
pub fn declared_length(request: &Request) -> usize {
    request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(0)
}

pub async fn read_body(request: Request, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let broken = |cause: &dyn Display| Kind::Invalid.because(format!("the body broke off: {cause}"));
    let mut frames = request.into_body().into_data_stream();
    while let Some(frame) =
        tokio::time::timeout(BODY_SILENCE, frames.next()).await.map_err(|cause| broken(&cause))?
    {
        take(&frame.map_err(|cause| broken(&cause))?)?;
    }
    Ok(())
}
