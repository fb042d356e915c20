//! Refuses at once what could only wait. Searches and administration each have room of their own, which no
//! ingest can take.

use super::extractors::bearer;
use crate::{catalog::hash_secret, error::Error};
use axum::{
    extract::{MatchedPath, Request, State},
    http::{
        Method,
        header::{CONTENT_LENGTH, TRANSFER_ENCODING},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use llmgw_extract::MAX_FILE_BYTES;
use llmgw_protocol::{PASSAGE_PATH, RESOLVE_PATH, SEARCH_PATH};
use std::sync::Arc;
use tokio::sync::Semaphore;

const SEARCH_ROUTES: [&str; 6] =
    [RESOLVE_PATH, SEARCH_PATH, PASSAGE_PATH, "/v1/query", "/v1/explain", "/v1/embeddings"];
/// An ingest, an import and an export are no administration, even with the admin key.
const BULK_ROUTES: [&str; 5] = [
    "/v1/collections/{collection}/documents",
    "/v1/collections/{collection}/document",
    "/v1/collections/{collection}/file",
    "/v1/import",
    "/v1/export",
];
/// The bodies of the administrator's requests together, counted as below.
const ADMINISTRATION_MIB: usize = 256;
/// The bodies of all other requests together, each counted as at least 1 MiB.
const OTHER_MIB: usize = 512;

pub struct Room {
    searches: Semaphore,
    administration: Semaphore,
    others: Semaphore,
    admin_hash: String,
}

impl Room {
    pub fn new(searches: usize, admin_hash: String) -> Arc<Self> {
        let [searches, administration, others] =
            [searches, ADMINISTRATION_MIB, OTHER_MIB].map(Semaphore::new);
        Arc::new(Self { searches, administration, others, admin_hash })
    }

    /// It takes the admin key, so that nobody else can fill this room with requests that never end.
    fn is_administration(&self, route: &str, request: &Request) -> bool {
        (request.method() == Method::DELETE || !BULK_ROUTES.contains(&route))
            && bearer(request.headers()).is_some_and(|token| hash_secret(&token) == self.admin_hash)
    }
}

pub async fn admit(State(room): State<Arc<Room>>, request: Request, next: Next) -> Response {
    let place = match request.extensions().get::<MatchedPath>().map(MatchedPath::as_str) {
        Some(route) if SEARCH_ROUTES.contains(&route) => room.searches.try_acquire(),
        Some(route) if route.starts_with("/v1/") => match room.is_administration(route, &request) {
            true => room.administration.try_acquire_many(mebibytes(&request)),
            false => room.others.try_acquire_many(mebibytes(&request)),
        },
        _ => return next.run(request).await,
    };
    match place {
        Ok(_place) => next.run(request).await,
        Err(_) => Error::overloaded("llmgw-kb is overloaded").into_response(),
    }
}

fn mebibytes(request: &Request) -> u32 {
    let declared = request.headers().get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    let unknown = if request.headers().contains_key(TRANSFER_ENCODING) { MAX_FILE_BYTES } else { 0 };
    (declared.unwrap_or(unknown).min(MAX_FILE_BYTES) >> 20) as u32 + 1
}
