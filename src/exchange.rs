//! One request, from its headers to its end: events in, a [`Step`] out.

use crate::api::{Api, CHAT_COMPLETIONS};
use crate::body::prompt::{self, Layout, Reading};
use crate::body::rewrite::Rewrite;
use crate::body::salt::SaltSlot;
use crate::body::splice::{self, Splices};
use crate::callout::{Callouts, Purpose, service};
use crate::config::SourcesIn;
use crate::failure::{Cause, Failure};
use crate::host::{Answer, Edit, Host, Reply, Step};
use crate::limits::RETRIEVAL_BYTES;
use crate::memory::{Lease, Pool};
use crate::request::caller::{self, Caller};
use crate::request::headers::Headers;
use crate::request::intent::{Chat, Intent, Options};
use crate::request::mcp;
use crate::response::{BodySources, Report, sources};
use crate::retrieval::{Progress, Retrieval};
use crate::telemetry::{self, Outcome, field, printable};
use crate::upload::{self, Arrival, Upload};
use crate::worker::Worker;
use llmgw_protocol::{Passage, PassageRequest, SearchResponse};
use std::rc::Rc;

/// [`Self::on_request_headers`] comes first. After it, events may come in any order, and those that no
/// longer matter are ignored. Headers are held only while the caller is resolved, so that a refusal for
/// key, project or collection never reaches the model server. Then the body is held instead.
pub struct Exchange {
    worker: Rc<Worker>,
    state: State,
    report: Report,
}

enum State {
    /// The rest of the request goes on untouched.
    Passing,
    /// It has been answered, and no more of it may go on.
    Closed,
    Retrieving(Box<Job>, Stage),
    /// The passage route is waiting for the retrieval service.
    Citing(Box<Callouts>, Lease),
}

struct Job {
    api: &'static Api,
    retrieval: Retrieval,
    lease: Lease,
}

enum Stage {
    /// The headers are held.
    Resolving(Result<Options, Failure>),
    Uploading(Options, Upload),
    /// The whole body is held.
    Searching(Options, Box<Layout>),
    /// The whole body, of this length, is held. It has no question, and waits only for its salt.
    Salting(SaltSlot, usize),
}

impl Exchange {
    pub fn new(worker: Rc<Worker>) -> Self {
        Self { worker, state: State::Passing, report: Report::default() }
    }

    pub fn on_request_headers(&mut self, headers: &Headers, has_body: bool, host: &mut dyn Host) -> Step {
        let worker = Rc::clone(&self.worker);
        let config = &worker.config;
        let caller = Caller::of(headers, config, host);
        if let Some(services) = mcp::destination(headers, config, host) {
            mcp::introduce(headers, caller.as_ref(), services, host);
            return Step::Proceed;
        }
        caller::scrub(headers, caller.as_ref(), config, host);
        let intent = Intent::of(headers, caller.as_ref(), config);
        let callouts =
            |timeout_ms| Some(Callouts::new(config.services.clone()?, caller?, headers.trace(), timeout_ms));
        match intent {
            Intent::None => Step::Proceed,
            Intent::Invalid(api, failure) => self.refuse(api, &failure, host),
            Intent::InvalidPassage(failure) => self.cite(Err(failure), host),
            Intent::Passage(request) => match callouts(config.timeout_ms) {
                Some(callouts) => self.ask_for_passage(&request, callouts, headers, host),
                None => Step::Proceed,
            },
            Intent::Chat(Chat { api, selection, mut options }) => {
                let by_default = selection.collections.is_empty();
                let timeout_ms = if by_default { config.default_timeout_ms } else { config.timeout_ms };
                let Some(callouts) = callouts(timeout_ms) else { return Step::Proceed };
                if !has_body {
                    options = Err(Cause::InvalidBody.because("The request has no body."));
                }
                let retrieval = Retrieval::new(Rc::clone(&worker), callouts, selection);
                let mut job = Box::new(Job { api, retrieval, lease: Lease::new(Pool::Retrievals) });
                let progress = admit(&mut job.lease, headers).and_then(|()| job.retrieval.resolve(host));
                self.advance(job, Stage::Resolving(options), progress, host)
            }
        }
    }

    /// `size` is all that the proxy holds of the body, not only what is new.
    pub fn on_request_body(&mut self, size: usize, is_last: bool, host: &mut dyn Host) -> Step {
        let State::Retrieving(_, Stage::Uploading(_, upload)) = &mut self.state else {
            return self.carry_on();
        };
        match upload.on_frame(size, is_last, self.worker.config.max_body_bytes, host) {
            Ok(Arrival::Buffering) => Step::Wait,
            Ok(Arrival::Emptied) => Step::Proceed,
            Ok(Arrival::Whole(len)) => self.on_whole_body(Ok(len), host),
            Err(failure) => self.on_whole_body(Err(failure), host),
        }
    }

    pub fn on_request_trailers(&mut self, host: &mut dyn Host) -> Step {
        let State::Retrieving(job, Stage::Uploading(_, upload)) = &self.state else { return self.carry_on() };
        match upload.on_trailers() {
            Some(len) => self.on_whole_body(Ok(len), host),
            None => {
                let message = "A chunked request with trailers must announce them in a Trailer header.";
                self.refuse(job.api, &Cause::InvalidHeader.because(message), host)
            }
        }
    }

    pub fn on_answer(&mut self, token: u32, answer: &Answer, host: &mut dyn Host) -> Step {
        match std::mem::replace(&mut self.state, State::Closed) {
            State::Retrieving(mut job, Stage::Salting(salt, len)) => {
                match job.retrieval.on_collections(token, answer, host) {
                    Some(collections) => self.salt(&salt, len, &collections, host),
                    None => self.wait_in(State::Retrieving(job, Stage::Salting(salt, len))),
                }
            }
            State::Retrieving(mut job, stage) => {
                let progress = job.retrieval.on_answer(token, answer, host);
                self.advance(job, stage, progress, host)
            }
            State::Citing(mut callouts, lease) => match callouts.receive(token, answer, host) {
                Some((purpose, response)) => {
                    self.cite(response.and_then(|r| service::read(purpose, r)), host)
                }
                None => self.wait_in(State::Citing(callouts, lease)),
            },
            settled => self.wait_in(settled),
        }
    }

    /// Any response: the model server's, Envoy's or our own. It may come while callouts are pending.
    /// The reply, if any, replaces it.
    pub fn on_response_headers(&mut self, host: &mut dyn Host) -> Option<Reply> {
        let step = match std::mem::replace(&mut self.state, State::Closed) {
            State::Passing => self.pass(),
            // The model has answered without the passages, which must not pass for a retrieval.
            State::Retrieving(job, Stage::Searching(..)) if host.request_body(1).is_none() => {
                self.fail(&job, &upload::not_held(), host)
            }
            _ => Step::Wait,
        };
        self.report.on_headers(host);
        if let Step::Reply(reply) = step { Some(reply) } else { None }
    }

    /// Whether [`Self::on_response_body`] needs to see the next frame.
    pub fn wants_response_body(&self) -> bool {
        self.report.wants_body()
    }

    pub fn on_response_body(&mut self, frame: &[u8], is_last: bool) -> Option<Edit> {
        self.report.on_frame(frame, is_last, self.worker.config.max_body_bytes)
    }

    fn carry_on(&self) -> Step {
        if matches!(self.state, State::Passing) { Step::Proceed } else { Step::Wait }
    }

    fn wait_in(&mut self, state: State) -> Step {
        self.state = state;
        Step::Wait
    }

    fn pass(&mut self) -> Step {
        self.state = State::Passing;
        Step::Proceed
    }

    fn pass_as(&mut self, outcome: Outcome, host: &mut dyn Host) -> Step {
        telemetry::record(host, outcome);
        self.report.outcome = Some(outcome);
        self.pass()
    }

    fn advance(
        &mut self,
        job: Box<Job>,
        stage: Stage,
        progress: Result<Progress, Failure>,
        host: &mut dyn Host,
    ) -> Step {
        match (progress, stage) {
            (Err(failure), _) | (Ok(Progress::Resolved), Stage::Resolving(Err(failure))) => {
                self.fail(&job, &failure, host)
            }
            (Ok(Progress::NoCollections), _) => self.pass(),
            (Ok(Progress::Unrelated), _) => {
                job.retrieval.record_time(host);
                self.pass_as(Outcome::Unrelated, host)
            }
            (Ok(Progress::Resolved), Stage::Resolving(Ok(options))) => self.await_body(job, options, host),
            (Ok(Progress::Found(found)), Stage::Searching(options, layout)) => {
                self.rewrite(&job, &options, *layout, found, host)
            }
            (Ok(_), stage) => self.wait_in(State::Retrieving(job, stage)),
        }
    }

    /// The last chance to change headers.
    fn await_body(&mut self, job: Box<Job>, options: Options, host: &mut dyn Host) -> Step {
        host.set_request_header("content-length", None);
        if options.sources != SourcesIn::Header {
            host.set_request_header("accept-encoding", Some("identity"));
        }
        let upload =
            Upload::new(&options, job.retrieval.is_by_default(), self.worker.config.max_body_bytes, host);
        self.state = State::Retrieving(job, Stage::Uploading(options, upload));
        Step::Proceed
    }

    fn on_whole_body(&mut self, len: Result<usize, Failure>, host: &mut dyn Host) -> Step {
        let State::Retrieving(mut job, Stage::Uploading(options, _)) =
            std::mem::replace(&mut self.state, State::Closed)
        else {
            return Step::Wait;
        };
        let body = len.and_then(|len| host.request_body(len).ok_or_else(upload::not_held));
        match body.and_then(|body| prompt::read(&body, job.api, options.query.as_deref(), &self.worker)) {
            Ok(Reading::Question(texts, layout)) => {
                let has_room = job.lease.grow(layout.salt.held_bytes());
                let progress =
                    if has_room { job.retrieval.search(texts, &options, host) } else { Err(overloaded()) };
                self.advance(job, Stage::Searching(options, layout), progress, host)
            }
            Ok(Reading::StoredStep { salt, body_len })
                if job.lease.grow(salt.held_bytes()) && job.retrieval.ask_for_collections(host).is_ok() =>
            {
                self.wait_in(State::Retrieving(job, Stage::Salting(salt, body_len)))
            }
            Ok(Reading::StoredStep { .. } | Reading::NoQuestion) => self.pass_as(Outcome::NoQuestion, host),
            Err(failure) => self.fail(&job, &failure, host),
        }
    }

    /// Such a step is never refused: without collections or room for their salt, it goes on as sent.
    fn salt(
        &mut self,
        salt: &SaltSlot,
        body_len: usize,
        collections: &[String],
        host: &mut dyn Host,
    ) -> Step {
        let as_sent = self.pass_as(Outcome::NoQuestion, host);
        let config = &self.worker.config;
        let splices = salt.filled(&config.salt, collections);
        let fits = splice::len_after(body_len, &splices) <= config.max_body_bytes;
        if collections.is_empty() || !fits || host.request_body(1).is_none() {
            return as_sent;
        }
        Step::Splice(Splices::new(splices))
    }

    fn rewrite(
        &mut self,
        job: &Job,
        options: &Options,
        mut layout: Layout,
        found: SearchResponse,
        host: &mut dyn Host,
    ) -> Step {
        if let Some(len) = layout.needs_second_reading(&found.passages)
            && let Some(body) = host.request_body(len)
        {
            layout.read_closely(&body, job.api);
        }
        let rewrite = Rewrite::plan(&layout, found.passages, &found.collections, &self.worker.config);
        let (outcome, given) = (rewrite.outcome, rewrite.given.as_slice());
        if host.request_body(1).is_none() {
            return self.fail(job, &upload::not_held(), host);
        }
        let header = sources::header(given);
        job.retrieval.record_time(host);
        telemetry::record(host, outcome);
        host.set_log_field(field::COLLECTIONS, &printable(&found.collections.join(",")));
        host.set_log_field(field::SOURCES, &header);
        self.report.outcome = Some(outcome);
        self.report.sources = Some(header);
        self.report.collections = Some(sources::collections_header(given));
        self.report.answer_limit = rewrite.answer_limit;
        self.report.body_sources = BodySources::new(options.sources, job.api, given, layout.is_structured);
        self.state = State::Passing;
        Step::Splice(rewrite.splices)
    }

    /// The one place that decides what a failure becomes. A default never refuses a request, except over
    /// a metadata filter: the client would take the answer for a filtered one.
    fn fail(&mut self, job: &Job, failure: &Failure, host: &mut dyn Host) -> Step {
        job.retrieval.record_time(host);
        if !job.retrieval.is_by_default() || failure.cause == Cause::InvalidFilter {
            return self.refuse(job.api, failure, host);
        }
        telemetry::record_failure(host, failure);
        self.pass_as(Outcome::Skipped, host)
    }

    fn refuse(&mut self, api: &Api, failure: &Failure, host: &mut dyn Host) -> Step {
        telemetry::record(host, Outcome::Refused);
        telemetry::record_failure(host, failure);
        self.state = State::Closed;
        Step::Reply(failure.reply(api))
    }

    fn ask_for_passage(
        &mut self,
        request: &PassageRequest,
        mut callouts: Callouts,
        headers: &Headers,
        host: &mut dyn Host,
    ) -> Step {
        let mut lease = Lease::new(Pool::Retrievals);
        match admit(&mut lease, headers).and_then(|()| callouts.send(Purpose::Passage, request, host)) {
            Ok(()) => self.wait_in(State::Citing(Box::new(callouts), lease)),
            Err(failure) => self.cite(Err(failure), host),
        }
    }

    fn cite(&mut self, passage: Result<Passage, Failure>, host: &mut dyn Host) -> Step {
        let mut reply = match passage {
            Ok(passage) => Reply { status: 200, headers: Vec::new(), body: sources::citation(&passage) },
            Err(failure) => {
                telemetry::record_failure(host, &failure);
                failure.reply(&CHAT_COMPLETIONS)
            }
        };
        // The answer depends on headers that a shared cache knows nothing of.
        reply.headers.push(("cache-control", "no-store".to_owned()));
        self.state = State::Closed;
        Step::Reply(reply)
    }
}

fn admit(lease: &mut Lease, headers: &Headers) -> Result<(), Failure> {
    lease.resize(RETRIEVAL_BYTES + 2 * headers.bytes()).then_some(()).ok_or_else(overloaded)
}

fn overloaded() -> Failure {
    let failure = Cause::Overloaded.because("The gateway has too many retrievals in progress.");
    Failure { retry_after: Some("1".to_owned()), ..failure }
}
