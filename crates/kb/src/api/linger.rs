//! Reads what is left of a refused request's body. Otherwise the connection is reset under a client that
//! is still sending, and it never learns the cause.

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::{HeaderValue, header},
    middleware::Next,
    response::Response,
};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use llmgw_extract::MAX_FILE_BYTES;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(5);

pub async fn finish_reading(request: Request, next: Next) -> Response {
    // A client that asks before it sends needs no such help.
    let is_worth_it =
        !request.headers().contains_key(header::EXPECT) && request.size_hint().lower() <= 2 * MAX_FILE_BYTES;
    let (parts, body) = request.into_parts();
    let frames = Arc::new(Mutex::new(body.into_data_stream().fuse()));
    let shared = || {
        let frames = frames.clone();
        stream::poll_fn(move |context| {
            frames.lock().expect("polling a body does not panic").poll_next_unpin(context)
        })
    };
    let mut response = next.run(Request::from_parts(parts, Body::from_stream(shared()))).await;
    if !response.status().is_success() {
        let discarding = tokio::time::timeout(PATIENCE, shared().try_for_each(|_| future::ok(())));
        if !is_worth_it || !matches!(discarding.await, Ok(Ok(()))) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
    }
    response
}
