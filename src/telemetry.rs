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
        /// Defaults that failed, so that the request went on unedited
        Skipped,
        /// Requests that the filter answered with an error, the passage route aside
        Refused,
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
        /// `found`, `nothing`, `unrelated`, `no-room`, `no-question`, `skipped` or `refused`
        RESULT = "llmgw.result";
        /// The caller as the retrieval service names it. Never a key
        CALLER = "llmgw.caller";
        /// Ids of the collections searched, comma-joined
        COLLECTIONS = "llmgw.collections";
        /// The value of `x-llmgw-sources`
        SOURCES = "llmgw.sources";
        /// For `skipped` and `refused`, the [error code](requests.md#errors)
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
