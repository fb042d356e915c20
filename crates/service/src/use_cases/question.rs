//! What a search is asked, checked and in one form, whether it comes from the filter or from a person.

use super::access::ViewAs;
use crate::{
    error::{Kind, Result},
    limits::{FILTER_LOADING_WAIT, LOADING_WAIT},
    session::Session,
};
use llmgw_catalog::{Caller, Catalog};
use llmgw_index::{Filter, Probe, Role, fusion::Mode};
use llmgw_protocol::{
    DEFAULT_K, MAX_ANSWER_BYTES, MAX_K, MAX_QUERY_BYTES, Query, SearchRequest, Selection, code, window::ends,
};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, time::Duration};

/// As in the filter: a follow-up is searched with this many user messages before it.
pub(super) const EARLIER_MESSAGES: usize = 2;

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// Ids, names, paths or `*`. Empty means the caller's default.
    #[serde(default)]
    pub collections: Vec<String>,
    pub question: String,
    /// The user's earlier messages, oldest first.
    #[serde(default)]
    pub earlier: Vec<String>,
    /// The assistant's last answer before the question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// From 1 to 100; 5 when absent.
    pub k: Option<u32>,
    /// The text of a metadata filter.
    pub filter: Option<String>,
    #[serde(default)]
    pub mode: Mode,
}

pub(super) enum Asker {
    /// Its queries bring their vectors.
    Filter(Selection),
    Person(ViewAs),
}

pub(super) struct Search {
    pub asker: Asker,
    pub collections: Vec<String>,
    /// The question, and for a follow-up the conversation.
    pub queries: Vec<Query>,
    /// A person's earlier messages, oldest first, and then the question.
    pub messages: Vec<String>,
    pub answer: Option<String>,
    pub k: usize,
    /// Whether a context size may decide the number of sources.
    pub k_is_default: bool,
    pub filter: Option<Filter>,
    pub mode: Mode,
    /// A trial, whose passages go to nobody.
    pub is_shadow: bool,
}

fn checked_k(k: u32, most: u32) -> Result<usize> {
    let is_valid = (1..=most).contains(&k);
    is_valid.then_some(k as usize).ok_or_else(|| Kind::Invalid.because(format!("k must be from 1 to {most}")))
}

fn parsed(filter: Option<String>) -> Result<Option<Filter>> {
    filter
        .as_deref()
        .map(Filter::parse)
        .transpose()
        .map_err(|cause| Kind::Invalid.because(cause).coded(code::INVALID_FILTER))
}

impl Search {
    pub fn of_filter(mut request: SearchRequest) -> Result<Self> {
        let queries: Vec<_> = [request.question].into_iter().chain(request.conversation).collect();
        if queries.iter().any(|query| query.text.len() > MAX_QUERY_BYTES) {
            return Err(Kind::Invalid.because(format!("a query's text has at most {MAX_QUERY_BYTES} bytes")));
        }
        Ok(Self {
            collections: std::mem::take(&mut request.selection.collections),
            asker: Asker::Filter(request.selection),
            queries,
            messages: Vec::new(),
            answer: request.answer.map(|text| ends(&text, MAX_ANSWER_BYTES)),
            k: checked_k(request.k, MAX_K)?,
            k_is_default: request.k_is_default,
            filter: parsed(request.filter)?,
            mode: Mode::Hybrid,
            is_shadow: request.shadow,
        })
    }

    pub fn of_person(request: Question, view_as: ViewAs, most: u32) -> Result<Self> {
        let question = request.question.trim();
        if question.is_empty() {
            return Err(Kind::Invalid.because("the question is empty"));
        }
        let earlier: Vec<_> =
            request.earlier.iter().map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        let recent = &earlier[earlier.len().saturating_sub(EARLIER_MESSAGES)..];
        let conversation = (!recent.is_empty()).then(|| format!("{}\n{question}", recent.join("\n")));
        let texts = [question].into_iter().chain(conversation.as_deref());
        Ok(Self {
            asker: Asker::Person(view_as),
            collections: request.collections,
            queries: texts
                .map(|text| Query { text: ends(text, MAX_QUERY_BYTES), ..Query::default() })
                .collect(),
            messages: recent.iter().chain([&question]).map(|text| ends(text, MAX_QUERY_BYTES)).collect(),
            k: checked_k(request.k.unwrap_or(DEFAULT_K), most)?,
            k_is_default: request.k.is_none(),
            answer: request.answer.map(|text| ends(&text, MAX_ANSWER_BYTES)),
            filter: parsed(request.filter)?,
            mode: request.mode,
            is_shadow: false,
        })
    }

    /// Without their vectors. The queries come first, in their order.
    pub fn probes(&self) -> Vec<Probe> {
        let queries =
            [Role::Question, Role::Conversation].into_iter().zip(self.queries.iter().map(|it| &it.text));
        let texts = queries.chain(self.answer.iter().map(|text| (Role::Answer, text)));
        texts.map(|(role, text)| Probe { role, text: text.clone(), vectors: HashMap::new() }).collect()
    }

    pub fn caller(&self, session: &Session, catalog: &Catalog) -> Result<Caller> {
        match &self.asker {
            Asker::Filter(selection) => session.caller_for(catalog, selection),
            Asker::Person(view_as) => view_as.caller(session, catalog),
        }
    }

    /// How long it waits for an index to load.
    pub fn patience(&self) -> Duration {
        if matches!(self.asker, Asker::Filter(_)) { FILTER_LOADING_WAIT } else { LOADING_WAIT }
    }
}
