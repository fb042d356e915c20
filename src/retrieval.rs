//! Resolve, embed, search: the callouts that turn a selection and a question into passages.

use crate::body::prompt::Texts;
use crate::body::question::{cautious_input, conversation, embedding_input, joined};
use crate::cache::{self, Lookup};
use crate::callout::{Callouts, Purpose, Response, embeddings, is_silence, service};
use crate::circuits::{self, Turn};
use crate::failure::{Cause, Failure};
use crate::host::{Answer, Host};
use crate::request::intent::Options;
use crate::telemetry::{Timer, field, printable};
use crate::trust::Standing;
use crate::worker::Worker;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use llmgw_protocol::{DEFAULT_K, MAX_K, Query, Resolution, SearchRequest, SearchResponse, Selection};
use sha2::{Digest, Sha256};
use std::rc::Rc;

/// Another retrieval service may have ids of any length, and each cached lookup keeps one.
const MAX_AFFINITY_BYTES: usize = 128;

/// Call [`Self::resolve`] until it is [`Progress::Resolved`], then [`Self::search`] until it is
/// [`Progress::Found`], passing every answer to [`Self::on_answer`]. A failure ends it.
pub struct Retrieval {
    worker: Rc<Worker>,
    callouts: Callouts,
    cache_key: cache::Key,
    is_from_cache: bool,
    /// Filled in as the question and its vectors become known.
    search: SearchRequest,
    /// The questions before the last, oldest first.
    earlier: Vec<String>,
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
    pub fn new(worker: Rc<Worker>, mut callouts: Callouts, selection: Selection) -> Self {
        callouts.names_project = selection.project.is_some();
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
            is_from_cache: false,
            search,
            earlier: Vec::new(),
            doubt: None,
            is_cautious: false,
        }
    }

    pub fn is_by_default(&self) -> bool {
        self.search.selection.collections.is_empty()
    }

    pub fn configure(&mut self, timeout_ms: u64, is_shadow: bool) {
        (self.callouts.timeout_ms, self.search.shadow) = (timeout_ms, is_shadow);
    }

    pub fn refuses_caller(&self, failure: &Failure) -> bool {
        self.callouts.refuses_caller(failure)
    }

    pub fn record_time(&self, host: &mut dyn Host) {
        host.time(Timer::Retrieval, self.callouts.spent_ms());
    }

    /// Unless the caller's `standing` is [`Standing::Known`], a success is the service's word of just now.
    pub fn resolve(&mut self, standing: Standing, host: &mut dyn Host) -> Result<Progress, Failure> {
        let now = host.now_ms();
        let mut cached = match standing {
            Standing::Known => self.worker.lookups.borrow().get(&self.cache_key, &self.search.selection, now),
            _ => self.worker.lookups.borrow().recent_failure(&self.cache_key, now),
        };
        let needs_service =
            cached.as_ref().is_none_or(|it| it.as_ref().is_ok_and(|it| !it.models.is_empty()));
        if needs_service && self.is_by_default() {
            match self.worker.circuits.borrow_mut().turn(&|name| name == circuits::SERVICE, now) {
                Turn::Go => {}
                // A caller who was never seen has only the service's answer to gain.
                Turn::Skip if standing != Standing::Unknown => return Err(suspended()),
                // The trial is a look-up, which no tenant's flood or index can hold up.
                _ => cached = None,
            }
        }
        self.is_from_cache = cached.is_some();
        match cached {
            Some(lookup) => self.resolved(lookup, host),
            None => match self.callouts.send(Purpose::Resolve, &self.search.selection, host) {
                Ok(()) => Ok(Progress::Waiting),
                Err(failure) => self.looked_up(Err(failure), host),
            },
        }
    }

    /// Once resolved: fails if a model's server, or this caller's searches, have stopped answering.
    pub fn take_turn(&self, host: &dyn Host) -> Result<(), Failure> {
        let models = &self.callouts.resolution.models;
        let is_needed = |name: &[u8]| {
            *name == *self.cache_key || models.iter().any(|model| model.name.as_bytes() == name)
        };
        let skips = self.is_by_default()
            && self.worker.circuits.borrow_mut().turn(&is_needed, host.now_ms()) == Turn::Skip;
        if skips { Err(suspended()) } else { Ok(()) }
    }

    pub fn search(
        &mut self,
        texts: Texts,
        options: &Options,
        host: &mut dyn Host,
    ) -> Result<Progress, Failure> {
        self.search.conversation =
            conversation(&texts.earlier, &texts.question).map(|text| Query { text, ..Query::default() });
        (self.search.question.text, self.earlier) = (texts.question, texts.earlier);
        self.search.answer = texts.answer;
        (self.search.k, self.search.k_is_default) = (options.k, options.k_is_default);
        self.search.filter.clone_from(&options.filter);
        self.embed(host)
    }

    /// Instead of a search: asks which collections one would read. [`Self::on_collections`] takes the answer.
    pub fn ask_for_collections(&mut self, host: &mut dyn Host) -> Result<(), Failure> {
        self.callouts.send(Purpose::Resolve, &self.search.selection, host)
    }

    /// What their salt is made of. Nothing when the answer is not the one expected.
    pub fn on_collections(
        &mut self,
        token: u32,
        answer: &Answer,
        host: &mut dyn Host,
    ) -> Option<Result<Vec<String>, Failure>> {
        let (_, response) = self.receive(token, answer, host)?;
        let resolution = response.and_then(|response| self.callouts.read_resolution(response, true, host));
        Some(resolution.map(|resolution| resolution.collections))
    }

    /// In place of collections that cannot be learned: what makes a salt that no other caller has.
    pub fn private_salt_part(&self) -> String {
        ["caller ", &STANDARD.encode(&self.cache_key)].concat()
    }

    pub fn on_answer(
        &mut self,
        token: u32,
        answer: &Answer,
        host: &mut dyn Host,
    ) -> Result<Progress, Failure> {
        let Some((purpose, response)) = self.receive(token, answer, host) else {
            return Ok(Progress::Waiting);
        };
        let progress = match purpose {
            Purpose::Resolve => {
                let may_be_empty = self.search.selection.may_be_empty();
                let lookup = response.and_then(|it| self.callouts.read_resolution(it, may_be_empty, host));
                return self.looked_up(lookup.map(to_remember), host);
            }
            Purpose::Embed(model) => response.and_then(|response| self.embedded(model, response, host)),
            _ => response.and_then(|response| self.searched(self.callouts.read(purpose, response, host)?)),
        };
        progress.or_else(|failure| self.recover(purpose, failure, host))
    }

    /// Also tells the circuits. Failures count only under a default: what a client names may be slow by itself.
    fn receive<'a>(
        &mut self,
        token: u32,
        answer: &'a Answer,
        host: &mut dyn Host,
    ) -> Option<(Purpose, Result<Response<'a>, Failure>)> {
        let (purpose, response) = self.callouts.receive(token, answer, host)?;
        let (mut circuits, server) = (self.worker.circuits.borrow_mut(), self.callouts.circuit(purpose));
        if !is_silence(&response) {
            circuits.answered(server);
            if purpose == Purpose::Search {
                circuits.answered(&self.cache_key);
            }
        } else if self.is_by_default() {
            circuits.failed(server, host.now_ms());
            if purpose != Purpose::Resolve && server == circuits::SERVICE {
                circuits.failed(&self.cache_key, host.now_ms());
            }
        }
        Some((purpose, response))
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
        let previous = std::mem::replace(&mut self.callouts.resolution, lookup?);
        if self.callouts.caller_name.is_empty() && !self.callouts.resolution.caller.is_empty() {
            self.callouts.caller_name = printable(&self.callouts.resolution.caller).into_owned();
            host.set_log_field(field::CALLER, &self.callouts.caller_name);
        }
        match &self.doubt {
            _ if self.callouts.resolution.models.is_empty() => Ok(Progress::NoCollections),
            None => Ok(Progress::Resolved),
            Some(doubt)
                if doubt.cause != Cause::StaleModels
                    && previous.models == self.callouts.resolution.models =>
            {
                Err(doubt.clone())
            }
            Some(_) => self.embed(host),
        }
    }

    fn embed(&mut self, host: &mut dyn Host) -> Result<Progress, Failure> {
        queries(&mut self.search).for_each(|query| query.vectors.clear());
        let input = if self.is_cautious { cautious_input } else { embedding_input };
        for (place, model) in Rc::clone(&self.callouts.resolution).models.iter().enumerate() {
            let mut inputs: Vec<_> =
                queries(&mut self.search).map(|query| input(&query.text, model)).collect();
            // The service embeds each message once for this user. A caller's name would not do: two can share it.
            let is_remembered = model.built_in == Some(true) && !self.is_cautious;
            let user = is_remembered.then(|| STANDARD.encode(Sha256::digest(&self.cache_key)));
            self.callouts.earlier_lengths.clear();
            if let Some(chat) = inputs.get_mut(1).filter(|_| is_remembered) {
                *chat = input(&joined(&self.earlier, &self.search.question.text), model);
                let lengths: Vec<_> = self.earlier.iter().map(|text| text.len().to_string()).collect();
                self.callouts.earlier_lengths = lengths.join(",");
            }
            self.callouts.send(
                Purpose::Embed(place),
                &embeddings::Request::new(&model.name, inputs, user),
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
        let model = self.callouts.resolution.models.get(place).ok_or_else(|| purpose.nonsense())?;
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
        match (service::ids(&found.collections).is_empty(), self.search.selection.may_be_empty()) {
            (false, _) => Ok(Progress::Found(found)),
            (true, false) => Err(Purpose::Search.nonsense()),
            (true, true) => {
                self.forget();
                Ok(Progress::NoCollections)
            }
        }
    }

    /// Changes how questions are embedded if that may help with this failure. Each change is made once.
    fn embed_otherwise(&mut self, purpose: Purpose, failure: &Failure) -> bool {
        match failure.cause {
            Cause::EmbeddingsRefused(status @ (401 | 404)) => self.callouts.embed_at_service(purpose, status),
            Cause::EmbeddingsRefused(400 | 413 | 422) if !self.is_cautious => {
                let models = &self.callouts.resolution.models;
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
    fn recover(
        &mut self,
        purpose: Purpose,
        failure: Failure,
        host: &mut dyn Host,
    ) -> Result<Progress, Failure> {
        if self.embed_otherwise(purpose, &failure) {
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
        self.resolve(Standing::Known, host)
    }

    fn forget(&self) {
        self.worker.lookups.borrow_mut().forget(&self.cache_key);
    }
}

fn suspended() -> Failure {
    Cause::Suspended.because("Retrieval is suspended after repeated failures.")
}

fn queries(search: &mut SearchRequest) -> impl Iterator<Item = &mut Query> {
    [&mut search.question].into_iter().chain(&mut search.conversation)
}

/// Of the ids only the least is kept, for the affinity header: searches that share collections tend to share it.
fn to_remember(resolution: Resolution) -> Rc<Resolution> {
    let least =
        service::ids(&resolution.collections).iter().min().filter(|id| id.len() <= MAX_AFFINITY_BYTES);
    let collections = least.map(|id| printable(id).into_owned()).into_iter().collect();
    Rc::new(Resolution { collections, ..resolution })
}
