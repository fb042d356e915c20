//! The names that operators see: metrics and access-log fields. Their doc comments are the rows of
//! `docs/observability.md`.

use crate::described::described_enum;
use crate::failure::Failure;
use crate::host::Host;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use std::borrow::Cow;

described_enum! {
    /// How a retrieval ended, and so what each counter counts.
    pub enum Outcome {
        /// Requests that were given passages
        Found,
        /// Searches that found nothing
        Nothing,
        /// Messages that a default let go on unedited, as its documents have nothing to do with them
        Unrelated,
        /// Searches whose best passage did not fit
        NoRoom,
        /// Requests whose body had nothing to search for
        NoQuestion,
        /// Defaults that failed, so that the request went on unedited. The one to alert on
        Skipped,
        /// Requests that the filter answered with an error, the passage route aside
        Refused,
        /// Requests that went on unedited as the service refused their key, identity or project
        UnknownCaller,
        /// Requests for which no default was tried, because of [`mode` or `percent`](rollout.md)
        LeftOut,
        /// Searches in [shadow mode](rollout.md#shadow-mode) that would have given passages
        ShadowFound,
        /// Those that found nothing
        ShadowNothing,
        /// Those for an unrelated message
        ShadowUnrelated,
        /// Those whose best passage would not have fitted
        ShadowNoRoom,
        /// Those that failed
        ShadowSkipped,
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Found => "found",
            Self::Nothing => "nothing",
            Self::Unrelated => "unrelated",
            Self::NoRoom => "no-room",
            Self::NoQuestion => "no-question",
            Self::Skipped => "skipped",
            Self::Refused => "refused",
            Self::UnknownCaller => "unknown-caller",
            Self::LeftOut => "left-out",
            Self::ShadowFound => "shadow-found",
            Self::ShadowNothing => "shadow-nothing",
            Self::ShadowUnrelated => "shadow-unrelated",
            Self::ShadowNoRoom => "shadow-no-room",
            Self::ShadowSkipped => "shadow-skipped",
        }
    }

    /// The value of `x-llmgw-retrieval`.
    pub fn told(self) -> Option<&'static str> {
        match self {
            Self::LeftOut => None,
            Self::UnknownCaller => Some(Self::Skipped.name()),
            _ if self.name().starts_with("shadow") => Some("shadow"),
            _ => Some(self.name()),
        }
    }

    pub(crate) fn in_shadow(self, is_shadow: bool) -> Self {
        match self {
            _ if !is_shadow => self,
            Self::Found => Self::ShadowFound,
            Self::Nothing => Self::ShadowNothing,
            Self::Unrelated => Self::ShadowUnrelated,
            Self::NoRoom => Self::ShadowNoRoom,
            Self::Skipped => Self::ShadowSkipped,
            _ => self,
        }
    }

    pub fn metric(self) -> String {
        format!("llmgw_retrievals_{}_total", self.name().replace('-', "_"))
    }
}

described_enum! {
    /// What each histogram measures.
    pub enum Timer {
        /// All callouts of one retrieval, without the client's upload
        Retrieval,
        /// One look-up of a caller's collections
        Resolve,
        /// One embeddings call
        Embed,
        /// One search
        Search,
        /// One look-up for the passage route
        Passage,
    }
}

impl Timer {
    pub fn metric(self) -> &'static str {
        match self {
            Self::Retrieval => "llmgw_retrieval_duration_ms",
            Self::Resolve => "llmgw_resolve_duration_ms",
            Self::Embed => "llmgw_embed_duration_ms",
            Self::Search => "llmgw_search_duration_ms",
            Self::Passage => "llmgw_passage_duration_ms",
        }
    }
}

pub mod field {
    crate::described::described_names! {
        /// `found`, `nothing`, `unrelated`, `no-room`, `no-question`, `skipped`, `refused`, `unknown-caller`,
        /// `left-out`, or `shadow-` and what it would have been
        RESULT = "llmgw.result";
        /// The caller as the retrieval service names it. Never a key
        CALLER = "llmgw.caller";
        /// Ids of the collections searched, comma-joined
        COLLECTIONS = "llmgw.collections";
        /// The value of `x-llmgw-sources`, or in shadow mode what it would have been
        SOURCES = "llmgw.sources";
        /// For `skipped`, `shadow-skipped`, `unknown-caller` and `refused`, the [error code](requests.md#errors)
        ERROR = "llmgw.error";
    }
}

pub(crate) fn record(host: &mut dyn Host, outcome: Outcome) {
    host.count(outcome);
    host.set_log_field(field::RESULT, outcome.name());
}

pub(crate) fn record_failure(host: &mut dyn Host, failure: &Failure) {
    host.set_log_field(field::ERROR, failure.cause.code());
    if let Some(warning) = failure.warning() {
        host.warn(&warning);
    }
}

/// Text as one word that can end neither a log line, a quoted field nor a header.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\\').add(b'%');
    utf8_percent_encode(text, ESCAPED).into()
}
