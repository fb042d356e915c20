//! Everything that can go wrong with a request, and the answer that it makes.

use crate::api::Api;
use crate::described::described_enum;
use crate::host::Reply;
use llmgw_protocol::code;

described_enum! {
    /// Each doc comment is a row in `docs/requests.md`.
    pub enum Cause {
        /// A POST to another path names collections
        UnsupportedPath,
        /// One of our headers is out of range, too long, repeated or not UTF-8
        InvalidHeader,
        /// The same for the metadata filter, or the service does not understand it
        InvalidFilter,
        /// The body is not a JSON object, or has no list of messages
        InvalidBody,
        /// The passage route's query names no passage
        InvalidSource,
        /// The name fits collections in several of the caller's scopes, or a source fits passages in several
        /// collections
        AmbiguousCollection,
        /// No key, or an unknown, expired or revoked one. With `"admit": "known"`, any
        /// [unknown caller](filter.md#known-callers)
        InvalidKey,
        /// The caller is not in that project, or in no scope at all
        NotAMember,
        /// No readable collection has that id or name
        CollectionNotFound,
        /// No readable collection has that passage
        PassageNotFound,
        /// The body is over `max_body_bytes`
        BodyTooLarge,
        /// The body has a `Content-Encoding`
        EncodedBody,
        /// A [later filter](ext-proc.md) made Envoy send the body on
        BodyNotHeld,
        /// [Envoy AI Gateway's ext_proc](ai-gateway.md#in-the-wrong-order) has had the body before the filter
        FilterOrder,
        /// The filter has no `retrieval`
        NotConfigured,
        /// The embeddings service refused. Its status, message and `Retry-After` are passed on
        EmbeddingsRefused(u16),
        /// A collection's embedding model changed twice during the request
        StaleModels,
        /// The retrieval service refused the gateway secret
        UntrustedGateway,
        /// A service failed, answered nonsense or was cut off
        BadAnswer,
        /// A service cannot be reached or is overloaded. Its `Retry-After` is passed on
        Unreachable,
        /// The Envoy worker has [too many retrievals in progress](filter.md#memory)
        Overloaded,
        /// The callouts took longer than `timeout_ms`
        TimedOut,
        /// Only in the access log: a default was skipped at once, in [an outage](rollout.md#outages)
        Suspended,
    }
}

impl Cause {
    fn status_and_code(self) -> (u16, &'static str) {
        match self {
            Self::UnsupportedPath => (400, "unsupported_path"),
            Self::InvalidHeader => (400, "invalid_header"),
            Self::InvalidFilter => (400, code::INVALID_FILTER),
            Self::InvalidBody => (400, "invalid_body"),
            Self::InvalidSource => (400, "invalid_source"),
            Self::AmbiguousCollection => (400, code::AMBIGUOUS_COLLECTION),
            Self::InvalidKey => (401, code::INVALID_KEY),
            Self::NotAMember => (403, code::NOT_A_MEMBER),
            Self::CollectionNotFound => (404, code::COLLECTION_NOT_FOUND),
            Self::PassageNotFound => (404, code::PASSAGE_NOT_FOUND),
            Self::BodyTooLarge => (413, "body_too_large"),
            Self::EncodedBody => (415, "encoded_body"),
            Self::BodyNotHeld => (500, "body_not_held"),
            Self::FilterOrder => (500, "filter_order"),
            Self::NotConfigured => (501, "retrieval_not_configured"),
            Self::EmbeddingsRefused(status) => (status, "embeddings_refused"),
            Self::StaleModels => (503, code::STALE_MODELS),
            Self::UntrustedGateway => (502, code::UNTRUSTED_GATEWAY),
            Self::BadAnswer => (502, "callout_bad_answer"),
            Self::Unreachable => (503, "callout_unavailable"),
            Self::Overloaded => (503, "gateway_overloaded"),
            Self::TimedOut => (504, "callout_timeout"),
            Self::Suspended => (503, "retrieval_suspended"),
        }
    }

    pub fn status(self) -> u16 {
        self.status_and_code().0
    }

    pub fn code(self) -> &'static str {
        self.status_and_code().1
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { cause: self, message: message.into(), retry_after: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub cause: Cause,
    /// For the client. It may quote the client's own text, so it is never logged.
    pub message: String,
    pub retry_after: Option<String>,
}

impl Failure {
    pub fn reply(&self, api: &Api) -> Reply {
        let mut headers = Vec::new();
        if let Some(retry_after) = &self.retry_after {
            headers.push(("retry-after", retry_after.clone()));
        }
        if self.cause == Cause::InvalidKey {
            headers.push(("www-authenticate", "Bearer".to_owned()));
        }
        Reply { status: self.cause.status(), headers, body: (api.error_body)(self) }
    }

    /// A line for the proxy's log, when the operator has something to mend.
    pub fn warning(&self) -> Option<String> {
        let detail = match self.cause {
            Cause::EmbeddingsRefused(_) => "The embeddings service refused.",
            // The failures that led to a suspension were logged, and so is each trial that fails.
            Cause::NotConfigured | Cause::Suspended => return None,
            // These messages are wholly ours.
            cause if cause.status() >= 500 => &self.message,
            _ => return None,
        };
        Some(format!("{} ({}): {detail}", self.cause.code(), self.cause.status()))
    }
}
