//! One request, from its headers to its end: events in, a [`Step`] out.

mod admission;
mod citing;
mod job;

use crate::api::Api;
use crate::body::prompt::{self, Layout, Reading};
use crate::body::rewrite::Rewrite;
use crate::body::salt::SaltSlot;
use crate::body::splice::{self, Splices};
use crate::callout::{Callouts, service};
use crate::chain::{self, Hold};
use crate::config::{Fitting, SourcesIn};
use crate::failure::{Cause, Failure};
use crate::host::{Answer, Edit, Host, Reply, Step};
use crate::memory::Lease;
use crate::request::caller::Caller;
use crate::request::credentials::{self, Grant};
use crate::request::headers::Headers;
use crate::request::intent::{Chat, Intent, Options, spoken_api};
use crate::request::mcp;
use crate::response::{BodySources, Report, sources};
use crate::retrieval::Progress;
use crate::telemetry::{self, Outcome, field, printable};
use crate::trust::{Standing, Trust};
use crate::upload::{Arrival, Upload};
use crate::worker::Worker;
use admission::{Gate, is_preflight};
use job::{Job, make_room, overloaded};
use llmgw_protocol::{PassageRequest, SearchResponse};
use std::rc::Rc;

/// [`Self::on_request_headers`] comes first. After it, events may come in any order, and those that no
/// longer matter are ignored. Headers are held only while the caller is resolved, so that a refusal for
/// key, project or collection never reaches the model server. Then the body is held instead.
pub struct Exchange {
    worker: Rc<Worker>,
    state: State,
    report: Report,
    /// Set once any of the body waits in the proxy's buffer.
    hold: Option<Hold>,
    /// Set once the caller has been let in, or given the model server's key, as a known one.
    admitted: Option<Trust>,
    /// Set for a request to the service's MCP server, whose response may refuse the caller.
    introduced: Option<Trust>,
}

enum State {
    /// The rest of the request goes on untouched.
    Passing,
    /// It has been answered, and no more of it may go on.
    Closed,
    /// The headers are held, while the service is asked about the caller alone.
    Inquiring(Box<Gate>, Box<Next>),
    Retrieving(Box<Job>, Stage),
    /// The passage route is waiting for the retrieval service.
    Citing(Box<Callouts>, Lease),
}

/// What becomes of a request whose headers are still held, unless its caller is turned away.
enum Next {
    Pass(Option<Outcome>),
    Refuse(&'static Api, Failure),
    /// With the size of the request's headers.
    Cite(Box<Callouts>, PassageRequest, usize),
    RefuseCiting(Failure),
    /// With what came of its look-up.
    Retrieve(Box<Job>, Result<Options, Failure>, Result<Progress, Failure>),
}

enum Stage {
    /// The headers are held.
    Resolving(Result<Options, Failure>, Option<Box<Gate>>),
    Uploading(Options, Upload),
    /// The whole body is held.
    Searching(Options, Box<Layout>),
    /// The whole body, of this length, is held. It gets no passages, and waits only for its salt.
    Salting(SaltSlot, usize, Outcome),
}

impl Exchange {
    pub fn new(worker: Rc<Worker>) -> Self {
        let (report, hold, admitted, introduced) = Default::default();
        Self { worker, state: State::Passing, report, hold, admitted, introduced }
    }

    pub fn on_request_headers(&mut self, headers: &Headers, has_body: bool, host: &mut dyn Host) -> Step {
        let worker = Rc::clone(&self.worker);
        let config = &worker.config;
        let caller = Caller::of(headers, config, host);
        let is_guarding = self.admits_only_known() || config.upstream_key.is_some();
        let asked = caller.as_ref().zip(config.services.as_ref());
        let trust = asked.filter(|_| is_guarding).map(|(caller, to)| Trust::of(caller, &to.retrieval));
        // Before any header changes, which makes Envoy match the route again.
        let fitting = Fitting::of_route(config, host);
        let (grant, intent) = match mcp::destination(headers, config, host) {
            Some(services) => {
                mcp::introduce(headers, caller.as_ref(), services, host);
                self.introduced = trust;
                (Grant::default(), Intent::None)
            }
            None => (credentials::scrub(headers, config, host), Intent::of(headers, caller.as_ref(), config)),
        };
        let timeout_ms = fitting.profile(config).timeout_ms;
        let callouts = |caller| {
            Some(Callouts::new(config.services.clone()?, caller, trust, headers.trace(), timeout_ms))
        };

        let wants_key = grant != Grant::default() && matches!(intent, Intent::None | Intent::Chat(_));
        let (mut standing, mut gate) = (Standing::Known, None);
        if (wants_key || self.admits_only_known()) && !is_preflight(headers, has_body) {
            if let (Some(trust), Some(caller)) = (trust, &caller) {
                standing = trust.standing(host);
                if standing == Standing::Known {
                    self.admit(trust, grant, host);
                } else {
                    gate = callouts(caller.without_user()).map(|callouts| {
                        let (api, alone) =
                            (spoken_api(headers, config), callouts.caller.selection(Vec::new(), None));
                        let inquiry = Job::new(&worker, api, callouts, alone, fitting.clone());
                        Box::new(Gate { trust, grant, inquiry, header_bytes: headers.bytes() })
                    });
                }
            } else if self.admits_only_known() {
                return self.refuse(spoken_api(headers, config), &Caller::missing(), host);
            }
        }

        let callouts = || caller.and_then(callouts);
        let next = match intent {
            Intent::None => Next::Pass(None),
            Intent::Invalid(failure) => Next::Refuse(spoken_api(headers, config), failure),
            Intent::InvalidPassage(failure) => Next::RefuseCiting(failure),
            Intent::Passage(request) => {
                callouts().map_or(Next::Pass(None), |it| Next::Cite(Box::new(it), request, headers.bytes()))
            }
            Intent::Chat(Chat { api, selection, options }) => {
                let Some(callouts) = callouts() else { return self.through(gate, Next::Pass(None), host) };
                let mut job = Job::new(&worker, api, callouts, selection, fitting);
                match options {
                    _ if job.is_left_out() => Next::Pass(Some(Outcome::LeftOut)),
                    Err(failure) if job.refuses_over(&failure) => Next::Refuse(api, failure),
                    mut options => {
                        if !has_body {
                            options = Err(Cause::InvalidBody.because("The request has no body."));
                        }
                        let progress = make_room(&mut job.lease, headers.bytes())
                            .and_then(|()| job.retrieval.resolve(standing, host));
                        return self.advance(job, Stage::Resolving(options, gate), progress, host);
                    }
                }
            }
        };
        self.through(gate, next, host)
    }

    /// `size` is all that the proxy holds of the body, not only what is new.
    pub fn on_request_body(&mut self, size: usize, is_last: bool, host: &mut dyn Host) -> Step {
        let State::Retrieving(job, Stage::Uploading(_, upload)) = &mut self.state else {
            return self.carry_on();
        };
        let arrival = upload.on_frame(size, is_last, self.worker.config.max_body_bytes, host);
        if matches!(arrival, Ok(Arrival::Buffering | Arrival::Whole(_))) {
            self.hold
                .get_or_insert_with(|| Hold::begin(job.api, !job.refuses_over(&chain::not_held()), host));
        }
        match arrival {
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
            State::Inquiring(mut gate, next) => {
                let progress = gate.inquiry.retrieval.on_answer(token, answer, host);
                self.on_inquiry(gate, progress, *next, host)
            }
            State::Retrieving(mut job, Stage::Salting(salt, len, outcome)) => {
                let Some(collections) = job.retrieval.on_collections(token, answer, host) else {
                    return self.wait_in(State::Retrieving(job, Stage::Salting(salt, len, outcome)));
                };
                if self.has_lost_body(host) {
                    return self.give_up(&job, host);
                }
                match collections.as_ref().err().and_then(|failure| self.expulsion(&job, failure, host)) {
                    Some(refusal) => self.refuse(job.api, &refusal, host),
                    None => self.salt(&job, &salt, len, collections.unwrap_or_default(), outcome, host),
                }
            }
            State::Retrieving(mut job, stage) => {
                let progress = job.retrieval.on_answer(token, answer, host);
                self.advance(job, stage, progress, host)
            }
            State::Citing(mut callouts, lease) => match callouts.receive(token, answer, host) {
                Some((purpose, response)) => {
                    self.cite(response.and_then(|it| callouts.read(purpose, it, host)), host)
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
            State::Passing => {
                if let Some(trust) = self.introduced
                    && host.response_header(":status").is_some_and(|status| status == b"401")
                {
                    trust.end(host);
                }
                self.pass()
            }
            // The model has answered without the passages, which must not pass for a retrieval.
            State::Retrieving(job, Stage::Searching(..)) if self.has_lost_body(host) => {
                self.fail(&job, &chain::not_held(), host)
            }
            _ => Step::Wait,
        };
        self.report.on_headers(host);
        if let Step::Reply(reply) = step { Some(reply) } else { None }
    }

    /// For whoever applies a [`Step::Splice`] later, and must look again.
    pub fn hold(&self) -> Option<Hold> {
        self.hold
    }

    /// The body was gone by then. It comes before the response's headers.
    pub fn on_splice_lost(&mut self, is_refused: bool, host: &mut dyn Host) {
        self.report = Report::default();
        if is_refused {
            telemetry::record(host, Outcome::Refused);
        } else {
            self.pass_as(Outcome::Skipped, host);
        }
        telemetry::record_failure(host, &chain::not_held());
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

    fn through(&mut self, gate: Option<Box<Gate>>, next: Next, host: &mut dyn Host) -> Step {
        match gate {
            Some(gate) => self.examine(gate, next, host),
            None => self.go(next, host),
        }
    }

    fn go(&mut self, next: Next, host: &mut dyn Host) -> Step {
        match next {
            Next::Pass(None) | Next::Retrieve(_, _, Ok(Progress::NoCollections)) => self.pass(),
            Next::Pass(Some(outcome)) => self.pass_as(outcome, host),
            Next::Refuse(api, failure) => self.refuse(api, &failure, host),
            Next::Cite(callouts, request, bytes) => self.ask_for_passage(&request, callouts, bytes, host),
            Next::RefuseCiting(failure) => self.cite(Err(failure), host),
            Next::Retrieve(job, options, progress) => {
                let may_search = || chain::check_order(host).and_then(|()| job.retrieval.take_turn(host));
                match progress.and(options).and_then(|options| may_search().map(|()| options)) {
                    Ok(options) => self.await_body(job, options, host),
                    Err(failure) => self.fail(&job, &failure, host),
                }
            }
        }
    }

    fn advance(
        &mut self,
        job: Box<Job>,
        stage: Stage,
        progress: Result<Progress, Failure>,
        host: &mut dyn Host,
    ) -> Step {
        match (progress, stage) {
            (Ok(Progress::Waiting), stage) => self.wait_in(State::Retrieving(job, stage)),
            (progress, Stage::Resolving(options, gate)) => {
                self.through(gate, Next::Retrieve(job, options, progress), host)
            }
            _ if self.has_lost_body(host) => self.give_up(&job, host),
            (Err(failure), _) => self.fail(&job, &failure, host),
            (Ok(Progress::NoCollections), _) => self.pass(),
            (Ok(Progress::Unrelated), Stage::Searching(_, layout)) => {
                job.retrieval.record_time(host);
                let outcome = Outcome::Unrelated.in_shadow(job.is_shadow());
                if layout.has_stored_history {
                    self.ask_for_salt(job, layout.salt, layout.body_len, outcome, host)
                } else {
                    self.pass_as(outcome, host)
                }
            }
            (Ok(Progress::Found(found)), Stage::Searching(options, layout)) => {
                self.rewrite(&job, &options, *layout, found, host)
            }
            (Ok(_), stage) => self.wait_in(State::Retrieving(job, stage)),
        }
    }

    /// The last chance to change headers.
    fn await_body(&mut self, job: Box<Job>, options: Options, host: &mut dyn Host) -> Step {
        let config = &self.worker.config;
        if !job.is_shadow() {
            host.set_request_header("content-length", None);
            if options.sources.map_or_else(|| job.fitting.may_cite(config), |it| it != SourcesIn::Header) {
                host.set_request_header("accept-encoding", Some("identity"));
            }
        }
        let upload = Upload::new(&options, job.retrieval.is_by_default(), config.max_body_bytes, host);
        self.state = State::Retrieving(job, Stage::Uploading(options, upload));
        Step::Proceed
    }

    fn on_whole_body(&mut self, len: Result<usize, Failure>, host: &mut dyn Host) -> Step {
        let State::Retrieving(mut job, Stage::Uploading(options, _)) =
            std::mem::replace(&mut self.state, State::Closed)
        else {
            return Step::Wait;
        };
        let len =
            if self.hold.is_some_and(|it| it.is_overtaken(host)) { Err(chain::not_held()) } else { len };
        let body = len.and_then(|len| host.request_body(len).ok_or_else(chain::not_held));
        let query = options.query.as_deref();
        let reading =
            body.and_then(|body| prompt::read(&body, job.api, query, &self.worker, &mut job.fitting));
        job.apply_settings();
        match reading {
            Err(Failure { cause: Cause::BodyNotHeld, .. }) => self.give_up(&job, host),
            _ if job.is_left_out() => self.pass_as(Outcome::LeftOut, host),
            Ok(Reading::Question(texts, layout)) => {
                let has_room = job.lease.grow(layout.salt.held_bytes());
                let progress =
                    if has_room { job.retrieval.search(texts, &options, host) } else { Err(overloaded()) };
                self.advance(job, Stage::Searching(options, layout), progress, host)
            }
            Ok(Reading::StoredStep { salt, body_len }) if job.lease.grow(salt.held_bytes()) => {
                self.ask_for_salt(job, salt, body_len, Outcome::NoQuestion, host)
            }
            Ok(Reading::StoredStep { .. } | Reading::NoQuestion) => self.pass_as(Outcome::NoQuestion, host),
            Err(failure) => self.fail(&job, &failure, host),
        }
    }

    /// For a step that gets no passages itself, while the turns that the server holds may have some.
    fn ask_for_salt(
        &mut self,
        mut job: Box<Job>,
        salt: SaltSlot,
        body_len: usize,
        outcome: Outcome,
        host: &mut dyn Host,
    ) -> Step {
        if job.is_shadow() {
            return self.pass_as(outcome, host);
        }
        match job.retrieval.ask_for_collections(host) {
            Ok(()) => self.wait_in(State::Retrieving(job, Stage::Salting(salt, body_len, outcome))),
            Err(_) => self.salt(&job, &salt, body_len, Vec::new(), outcome, host),
        }
    }

    /// Without collections, such a step shares the prefix cache with nobody. Without room, it goes on as sent.
    fn salt(
        &mut self,
        job: &Job,
        salt: &SaltSlot,
        body_len: usize,
        mut collections: Vec<String>,
        outcome: Outcome,
        host: &mut dyn Host,
    ) -> Step {
        let as_sent = self.pass_as(outcome, host);
        let config = &self.worker.config;
        if collections.is_empty() {
            collections.push(job.retrieval.private_salt_part());
        }
        let splices = salt.filled(&config.salt, &collections);
        let fits = splice::len_after(body_len, &splices) <= config.max_body_bytes;
        if splices.is_empty() || !fits {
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
        let profile = job.profile();
        let rewrite =
            Rewrite::plan(&layout, found.passages, &found.collections, &self.worker.config, &profile);
        let (outcome, given) = (rewrite.outcome.in_shadow(job.is_shadow()), rewrite.given.as_slice());
        let header = sources::header(given);
        job.retrieval.record_time(host);
        host.set_log_field(field::COLLECTIONS, &printable(&service::ids(&found.collections).join(",")));
        host.set_log_field(field::SOURCES, &header);
        let as_sent = self.pass_as(outcome, host);
        if job.is_shadow() {
            return as_sent;
        }
        self.report.sources = Some(header);
        self.report.collections = Some(sources::collections_header(given));
        self.report.answer_limit = rewrite.answer_limit;
        let place = options.sources.unwrap_or(profile.sources);
        self.report.body_sources = BodySources::new(place, job.api, given, layout.is_structured);
        Step::Splice(rewrite.splices)
    }

    fn has_lost_body(&self, host: &dyn Host) -> bool {
        self.hold.is_some_and(|hold| hold.is_lost(host))
    }

    /// The body has gone on without us.
    fn give_up(&mut self, job: &Job, host: &mut dyn Host) -> Step {
        if self.hold.is_none_or(|hold| hold.can_go_on(host)) {
            return self.fail(job, &chain::not_held(), host);
        }
        job.retrieval.record_time(host);
        self.refuse(job.api, &chain::not_held(), host)
    }

    /// The one place that decides what a failure becomes, while the request can still go on.
    fn fail(&mut self, job: &Job, failure: &Failure, host: &mut dyn Host) -> Step {
        job.retrieval.record_time(host);
        if let Some(refusal) = self.expulsion(job, failure, host) {
            return self.refuse(job.api, &refusal, host);
        }
        if job.refuses_over(failure) {
            return self.refuse(job.api, failure, host);
        }
        telemetry::record_failure(host, failure);
        let outcome = match failure.cause {
            Cause::InvalidKey | Cause::NotAMember => Outcome::UnknownCaller,
            _ => Outcome::Skipped.in_shadow(job.is_shadow()),
        };
        self.pass_as(outcome, host)
    }

    fn refuse(&mut self, api: &Api, failure: &Failure, host: &mut dyn Host) -> Step {
        telemetry::record(host, Outcome::Refused);
        telemetry::record_failure(host, failure);
        self.state = State::Closed;
        Step::Reply(failure.reply(api))
    }
}
