//! The audit log: who was given which documents, who changed or exported what, and who was refused.
//!
//! An [`Event`] has no field that could hold a key, a question or a passage.

mod writer;

pub use writer::{AuditLog, Destination};

use crate::{
    error::{Error, Kind},
    service::Service,
    session::Session,
};
use llmgw_catalog::{Action, Change, Collection, hash_secret};
use llmgw_protocol::{Identity, KEY_PREFIX, Passage, code};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use std::collections::HashSet;

/// Digits of a key's hash: enough to tell keys apart.
const FINGERPRINT: usize = 12;

/// What is known of one request. Its adapter makes it, and it learns who is calling as the request goes on.
#[derive(Default, Serialize)]
pub struct Trail {
    #[serde(skip_serializing_if = "String::is_empty")]
    request_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    route: String,
    #[serde(flatten, serialize_with = "locked")]
    who: Mutex<Who>,
}

#[derive(Default, Serialize)]
struct Who {
    /// Who holds the token.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<String>,
    /// Of a key that is not known, or no longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    issuer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peer: Option<String>,
    /// Only where there is no user or peer to name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
}

fn locked<S: serde::Serializer>(who: &Mutex<Who>, out: S) -> Result<S::Ok, S::Error> {
    who.lock().serialize(out)
}

impl Trail {
    pub fn new(request_id: String, route: String) -> Self {
        Self { request_id, route, who: Mutex::default() }
    }

    /// Only our own keys are long and random enough for a part of their hash to give nothing away.
    pub fn refused_token(&self, token: &str) {
        if token.starts_with(KEY_PREFIX) {
            self.who.lock().fingerprint = Some(hash_secret(token)[..FINGERPRINT].into());
        }
    }

    pub(crate) fn held_by(&self, caller: String, user: Option<String>) {
        *self.who.lock() = Who { caller: Some(caller), user, ..Who::default() };
    }

    /// The identity must be one that is believed.
    pub(crate) fn asked_for(&self, Identity { issuer, subject, groups, peer }: &Identity) {
        let mut who = self.who.lock();
        (who.user, who.issuer, who.peer) = (subject.clone(), issuer.clone(), peer.clone());
        if subject.is_none() && peer.is_none() {
            who.groups.clone_from(groups);
        }
    }
}

#[derive(Serialize, PartialEq, Eq, Hash, Clone)]
pub(crate) struct Named<'a> {
    collection: String,
    document: &'a str,
}

impl<'a> Named<'a> {
    pub fn new(collection: &Collection, document: &'a str) -> Self {
        Self { collection: collection.path(), document }
    }

    /// Each document once, in the order of the passages.
    pub fn all(passages: impl IntoIterator<Item = &'a Passage>, collections: &[&Collection]) -> Vec<Self> {
        let mut seen = HashSet::new();
        let distinct = passages.into_iter().filter(|it| seen.insert((&it.collection, &it.document)));
        let named = |passage: &'a Passage| {
            Some(Self::new(collections.iter().find(|it| it.id == passage.collection)?, &passage.document))
        };
        distinct.filter_map(named).collect()
    }
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event<'a> {
    /// Text of these documents went to the caller.
    Given {
        documents: Vec<Named<'a>>,
        /// The filter ran the search as a trial, and passed nothing on.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        shadow: bool,
    },
    /// Names and metadata did: those that the caller may see, from the first to the last.
    Listed {
        collection: String,
        first: &'a str,
        last: &'a str,
        count: usize,
    },
    /// The names of the documents most or never used did.
    UsageListed {
        collection: String,
        count: usize,
    },
    /// Questions that found nothing did.
    QuestionsListed {
        collection: String,
        count: usize,
    },
    Stored(Named<'a>),
    Removed(Named<'a>),
    Changed {
        action: Action,
        kind: &'a str,
        name: &'a str,
        record: Value,
    },
    ExportBegan,
    ExportEnded {
        documents: Option<u64>,
    },
    Refused {
        reason: &'static str,
        #[serde(flatten)]
        document: Option<Named<'a>>,
    },
}

impl<'a> Event<'a> {
    pub fn given(documents: Vec<Named<'a>>) -> Self {
        Self::Given { documents, shadow: false }
    }

    pub fn changed(change: &'a Change) -> Self {
        let mut record: Value = serde_json::from_str(&change.json).unwrap_or_default();
        if let Some(fields) = record.as_object_mut()
            && let Some(Value::String(hash)) = fields.remove("hash")
        {
            fields.insert("fingerprint".into(), hash.get(..FINGERPRINT).into());
        }
        Self::Changed { action: change.action, kind: &change.kind, name: &change.name, record }
    }
}

impl Service {
    pub(crate) fn audit(&self, session: &Session, event: Event) {
        self.audit_log.write(&session.trail, &event);
    }

    /// Records the failure if it is a refusal. Its message stays out, as it may quote the request.
    pub fn audit_failure(&self, trail: &Trail, cause: &Error) {
        let reason = match (cause.kind, cause.code) {
            (Kind::Unauthenticated, code) => code.unwrap_or(code::INVALID_KEY),
            (Kind::Forbidden, code) => code.unwrap_or("forbidden"),
            // Another tenant's collection is answered as a missing one.
            (_, Some(code::COLLECTION_NOT_FOUND)) => code::COLLECTION_NOT_FOUND,
            _ => return,
        };
        self.audit_log.write(trail, &Event::Refused { reason, document: None });
    }
}
