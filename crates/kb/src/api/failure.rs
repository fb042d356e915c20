//! The one place where an error becomes a response.

use super::app::Shared;
use axum::{
    Json,
    extract::{Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{AUTHORIZATION, RETRY_AFTER},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use llmgw_protocol::{ErrorBody, ErrorDetail};
use llmgw_service::{Error, Kind, code};
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

/// A client that tries again at once would otherwise spend the cores on refusals.
const PAUSE_WHEN_OVERLOADED: Duration = Duration::from_millis(50);
/// With many clients refused at once, each waits longer: this much for each of them, up to the longest pause.
const PAUSE_A_CLIENT: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub type Answer<T> = Result<Json<T>, Failure>;

pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self(cause)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = render(&self.0, false);
        response.extensions_mut().insert(self.0);
        response
    }
}

pub fn bearer(authorization: Option<&HeaderValue>) -> Option<String> {
    let value = String::from_utf8_lossy(authorization?.as_bytes());
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

/// Logs a failure, and adds its detail for the administrator.
pub async fn follow_up(State(service): Shared, request: Request, next: Next) -> Response {
    let authorization = request.headers().get(AUTHORIZATION).cloned();
    let mut response = next.run(request).await;
    let Some(cause) = response.extensions_mut().remove::<Error>() else { return response };
    if cause.is_for_the_log() {
        tracing::error!(%cause, "a request failed");
    }
    if cause.code == Some(code::OVERLOADED) {
        pause().await;
    }
    let is_admin = bearer(authorization.as_ref()).is_some_and(|token| service.is_admin_key(&token));
    if is_admin { render(&cause, true) } else { response }
}

async fn pause() {
    static PAUSING: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
    let counted = PAUSING.clone();
    let pause = PAUSE_A_CLIENT * Arc::strong_count(&counted) as u32;
    tokio::time::sleep(pause.clamp(PAUSE_WHEN_OVERLOADED, LONGEST_PAUSE)).await;
}

fn render(cause: &Error, is_admin: bool) -> Response {
    let (status, kind) = match cause.kind {
        Kind::Invalid => (StatusCode::BAD_REQUEST, "invalid_request_error"),
        Kind::Unauthenticated => (StatusCode::UNAUTHORIZED, "authentication_error"),
        Kind::Forbidden => (StatusCode::FORBIDDEN, "permission_error"),
        Kind::NotFound => (StatusCode::NOT_FOUND, "not_found_error"),
        Kind::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "invalid_request_error"),
        Kind::Conflict => (StatusCode::CONFLICT, "invalid_request_error"),
        Kind::TooLarge | Kind::OverWindow => (StatusCode::PAYLOAD_TOO_LARGE, "invalid_request_error"),
        Kind::Unreadable | Kind::Empty => (StatusCode::UNPROCESSABLE_ENTITY, "invalid_request_error"),
        Kind::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "server_error"),
        Kind::Upstream => (StatusCode::BAD_GATEWAY, "server_error"),
        Kind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "server_error"),
        Kind::DiskFull => (StatusCode::INSUFFICIENT_STORAGE, "server_error"),
    };
    let (message, code) = (cause.shown_to(is_admin), cause.code.map(Into::into));
    let error = ErrorDetail { message, kind: kind.into(), param: None, code };
    let retry = (cause.kind == Kind::Unavailable).then_some([(RETRY_AFTER, "1")]);
    (status, retry, Json(ErrorBody { error })).into_response()
}
