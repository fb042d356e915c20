//! The names that operators see: metrics and access-log fields.

use crate::failure::Failure;
use crate::host::Host;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use std::borrow::Cow;

/// How a retrieval ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Found,
    Nothing,
    NoRoom,
    NoQuestion,
    Skipped,
    Refused,
}

impl Outcome {
    pub const ALL: [Self; 6] =
        [Self::Found, Self::Nothing, Self::NoRoom, Self::NoQuestion, Self::Skipped, Self::Refused];

    pub fn name(self) -> &'static str {
        match self {
            Self::Found => "found",
            Self::Nothing => "nothing",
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    Retrieval,
    Resolve,
    Embed,
    Search,
    Passage,
}

impl Timer {
    pub const ALL: [Self; 5] = [Self::Retrieval, Self::Resolve, Self::Embed, Self::Search, Self::Passage];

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

pub(crate) mod field {
    pub const RESULT: &str = "llmgw.result";
    pub const CALLER: &str = "llmgw.caller";
    pub const COLLECTIONS: &str = "llmgw.collections";
    pub const SOURCES: &str = "llmgw.sources";
    pub const ERROR: &str = "llmgw.error";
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
