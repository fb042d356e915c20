//! Resolve, embed, search: the callouts that turn a selection and a question into passages.

use crate::body::prompt::Texts;
use crate::body::question::{cautious_input, embedding_input};
use crate::cache::{self, Lookup};
use crate::callout::{Callouts, Purpose, Response, embeddings, service};
use crate::failure::{Cause, Failure};
use crate::host::{Answer, Host};
use crate::request::intent::Options;
use crate::telemetry::{Timer, field, printable};
use crate::worker::Worker;
use llmgw_protocol::{DEFAULT_K, MAX_K, Query, Resolution, SearchRequest, SearchResponse, Selection};
use std::rc::Rc;

/// Another retrieval service may have ids of any length, and each cached lookup keeps one.
const MAX_AFFINITY_BYTES: usize = 128;

/// Call [`Self::resolve`] until it is [`Progress::Resolved`], then [`Self::search`] until it is
/// [`Progress::Found`], passing every answer to [`Self::on_answer`]. A failure ends it.
pub struct Retrieval {
    worker: Rc<Worker>,
    callouts: Callouts,
    cache_key: cache::Key,
    resolution: Rc<Resolution>,
    is_from_cache: bool,
    /// Filled in as the question and its vectors become known.
    search: SearchRequest,
    /// The failure that made us resolve a second time. There is no third.
    doubt: Option<Failure>,
    /// Whether the embeddings server has refused a question that may have been too long for it.
    is_cautious: bool,
}

pub enum Progress {
    Waiting,
    /// There is something to search.
    Resolved,
    /// The caller has no default, or may read nothing of it or of `*`.
    NoCollections,
    /// The default is for related messages alone, and this is none.
    Unrelated,
    Found(SearchResponse),
}

impl Retrieval {
    pub fn new(worker: Rc<Worker>, callouts: Callouts, selection: Selection) -> Self {
        let cache_key = cache::key(callouts.key(), &selection);
        let search = SearchRequest {
            selection,
            question: Query::default(),
            conversation: None,
            answer: None,
            k: DEFAULT_K,
            k_is_default: false,
            filter: None,
            shadow: false,
        };
        Self {
            worker,
            callouts,
            cache_key,
            resolution: Rc::default(),
            is_from_cache: false,
            search,
            doubt: None,
            is_cautious: false,
        }
    }

    pub fn is_by_default(&self) -> bool {
        self.search.selection.collections.is_empty()
    }

    pub fn record_time(&self, host: &mut dyn Host) {
        host.time(Timer::Retrieval, self.callouts.spent_ms());
    }

    pub fn resolve(&mut self, host: &mut dyn Host) -> Result<Progress, Failure> {
        let cached = self.worker.lookups.borrow().get(&self.cache_key, &self.search.selection, host.now_ms());
        self.is_from_cache = cached.is_some();
        match cached {
            Some(lookup) => self.resolved(lookup, host),
            None => match self.callouts.send(Purpose::Resolve, &self.search.selection, host) {
                Ok(()) => Ok(Progress::Waiting),
                Err(failure) => self.looked_up(Err(failure), host),
            },
        }
    }

    pub fn search(
        &mut self,
        texts: Texts,
        options: &Options,
        host: &mut dyn Host,
    ) -> Result<Progress, Failure> {
        self.search.question.text = texts.question;
        self.search.conversation = texts.conversation.map(|text| Query { text, ..Query::default() });
        self.search.answer = texts.answer;
        (self.search.k, self.search.k_is_default) = (options.k, options.k_is_default);
        self.search.filter.clone_from(&options.filter);
        self.embed(host)
    }

    /// Instead of a search: asks which collections one would read. [`Self::on_collections`] takes the answer.
    pub fn ask_for_collections(&mut self, host: &mut dyn Host) -> Result<(), Failure> {
        self.callouts.send(Purpose::Resolve, &self.search.selection, host)
    }

    /// Their ids, or none after a failure. Nothing when the answer is not the one expected.
    pub fn on_collections(
        &mut self,
        token: u32,
        answer: &Answer,
        host: &mut dyn Host,
    ) -> Option<Vec<String>> {
        let (_, response) = self.callouts.receive(token, answer, host)?;
        let resolution = response.and_then(|response| service::resolution(response, true));
        Some(resolution.map(|resolution| resolution.collections).unwrap_or_default())
    }

    pub fn on_answer(
        &mut self,
        token: u32,
        answer: &Answer,
        host: &mut dyn Host,
    ) -> Result<Progress, Failure> {
        let Some((purpose, response)) = self.callouts.receive(token, answer, host) else {
            return Ok(Progress::Waiting);
        };
        let progress = match purpose {
            Purpose::Resolve => {
                let lookup = response
                    .and_then(|response| service::resolution(response, self.search.selection.may_be_empty()));
                return self.looked_up(lookup.map(to_remember), host);
            }
            Purpose::Embed(model) => response.and_then(|response| self.embedded(model, response, host)),
            _ => response.and_then(|response| self.searched(service::read(purpose, response)?)),
        };
        progress.or_else(|failure| self.recover(failure, host))
    }

    fn looked_up(&mut self, lookup: Lookup, host: &mut dyn Host) -> Result<Progress, Failure> {
        self.worker.lookups.borrow_mut().insert(
            &self.cache_key,
            &self.search.selection,
            &lookup,
            host.now_ms(),
        );
        self.resolved(lookup, host)
    }

    fn resolved(&mut self, lookup: Lookup, host: &mut dyn Host) -> Result<Progress, Failure> {
        let previous = std::mem::replace(&mut self.resolution, lookup?);
        if self.callouts.caller_name.is_empty() && !self.resolution.caller.is_empty() {
            self.callouts.caller_name = printable(&self.resolution.caller).into_owned();
            host.set_log_field(field::CALLER, &self.callouts.caller_name);
        }
        self.callouts.affinity = self.resolution.collections.first().cloned();
        match &self.doubt {
            _ if self.resolution.models.is_empty() => Ok(Progress::NoCollections),
            None => Ok(Progress::Resolved),
            Some(doubt) if doubt.cause != Cause::StaleModels && previous.models == self.resolution.models => {
                Err(doubt.clone())
            }
            Some(_) => self.embed(host),
        }
    }

    fn embed(&mut self, host: &mut dyn Host) -> Result<Progress, Failure> {
        queries(&mut self.search).for_each(|query| query.vectors.clear());
        self.callouts.asks_for_cut = self.is_built_in();
        let input = if self.is_cautious { cautious_input } else { embedding_input };
        for (place, model) in self.resolution.models.iter().enumerate() {
            let inputs = queries(&mut self.search).map(|query| input(&query.text, model)).collect();
            self.callouts.send(
                Purpose::Embed(place),
                &embeddings::Request::new(&model.name, inputs),
                host,
            )?;
        }
        Ok(Progress::Waiting)
    }

    fn embedded(
        &mut self,
        place: usize,
        response: Response,
        host: &mut dyn Host,
    ) -> Result<Progress, Failure> {
        let (purpose, inputs) = (Purpose::Embed(place), queries(&mut self.search).count());
        let vectors = embeddings::read(purpose, response, inputs, self.callouts.credential(purpose))?;
        let model = self.resolution.models.get(place).ok_or_else(|| purpose.nonsense())?;
        for (query, vector) in queries(&mut self.search).zip(vectors) {
            query.vectors.insert(model.name.clone(), vector);
        }
        if self.callouts.is_idle() {
            self.callouts.send_bytes(Purpose::Search, service::search_json(&self.search).as_bytes(), host)?;
        }
        Ok(Progress::Waiting)
    }

    fn searched(&mut self, mut found: SearchResponse) -> Result<Progress, Failure> {
        // This says nothing against the lookup, which the next message needs.
        if found.unrelated && self.is_by_default() {
            return Ok(Progress::Unrelated);
        }
        let fills_context = found.context.is_some() && self.search.k_is_default;
        found.passages.truncate(if fills_context { MAX_K } else { self.search.k } as usize);
        match (found.collections.is_empty(), self.search.selection.may_be_empty()) {
            (false, _) => Ok(Progress::Found(found)),
            (true, false) => Err(Purpose::Search.nonsense()),
            (true, true) => {
                self.forget();
                Ok(Progress::NoCollections)
            }
        }
    }

    fn is_built_in(&self) -> bool {
        self.resolution.models.iter().all(|model| model.built_in == Some(true))
    }

    /// Changes how questions are embedded if that may help with this failure. Each change is made once.
    fn embed_otherwise(&mut self, failure: &Failure) -> bool {
        match failure.cause {
            Cause::EmbeddingsRefused(401) => self.is_built_in() && self.callouts.embed_at_service(),
            Cause::EmbeddingsRefused(400 | 413 | 422) if !self.is_cautious => {
                let models = &self.resolution.models;
                self.is_cautious = queries(&mut self.search).any(|Query { text, .. }| {
                    models
                        .iter()
                        .any(|model| cautious_input(text, model).len() < embedding_input(text, model).len())
                });
                self.is_cautious
            }
            _ => false,
        }
    }

    /// Embeds again if another way may work, and resolves again if the failure may come from the cache.
    fn recover(&mut self, failure: Failure, host: &mut dyn Host) -> Result<Progress, Failure> {
        if self.embed_otherwise(&failure) {
            self.callouts.abandon();
            return self.embed(host);
        }
        let is_suspect = match failure.cause {
            Cause::StaleModels => true,
            // A revoked key or a removed model shows first at the embeddings service, in its words.
            Cause::EmbeddingsRefused(400 | 401 | 403 | 404) => self.is_from_cache,
            Cause::InvalidKey | Cause::NotAMember | Cause::CollectionNotFound => {
                self.forget();
                false
            }
            _ => false,
        };
        if !is_suspect || self.doubt.is_some() {
            return Err(failure);
        }
        self.doubt = Some(failure);
        self.callouts.abandon();
        self.forget();
        self.resolve(host)
    }

    fn forget(&self) {
        self.worker.lookups.borrow_mut().forget(&self.cache_key);
    }
}

fn queries(search: &mut SearchRequest) -> impl Iterator<Item = &mut Query> {
    [&mut search.question].into_iter().chain(&mut search.conversation)
}

/// Of the ids only the least is kept, for the affinity header: searches that share collections tend to share it.
fn to_remember(resolution: Resolution) -> Rc<Resolution> {
    let least = resolution.collections.iter().min().filter(|id| id.len() <= MAX_AFFINITY_BYTES);
    let collections = least.map(|id| printable(id).into_owned()).into_iter().collect();
    Rc::new(Resolution { collections, ..resolution })
}
