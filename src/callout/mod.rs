//! The callouts of one request: made as its caller, with its trace context, under one deadline.

mod destination;
pub mod embeddings;
pub mod service;

use crate::config::Services;
use crate::failure::{Cause, Failure};
use crate::host::{Answer, Call, Host};
use crate::limits::MAX_RETRIES;
use crate::request::caller::Caller;
use crate::request::headers::ascii;
use crate::telemetry::Timer;
use crate::trust::Trust;
use llmgw_protocol::Resolution;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::rc::Rc;

/// Envoy's timers and its clock may disagree by this much.
const CLOCK_SLACK_MS: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Resolve,
    /// With the model's place in the resolution.
    Embed(usize),
    Search,
    Passage,
}

impl Purpose {
    fn timer(self) -> Timer {
        match self {
            Self::Resolve => Timer::Resolve,
            Self::Embed(_) => Timer::Embed,
            Self::Search => Timer::Search,
            Self::Passage => Timer::Passage,
        }
    }

    fn failure(self, cause: Cause, problem: &str) -> Failure {
        let peer = if matches!(self, Self::Embed(_)) { "embeddings" } else { "retrieval" };
        cause.because(format!("The {peer} service {problem}."))
    }

    pub fn nonsense(self) -> Failure {
        self.failure(Cause::BadAnswer, "gave an answer that makes no sense")
    }

    /// For a status that says nothing about the request itself.
    fn outage(self, status: u16) -> Failure {
        match status {
            429 | 503 => self.failure(Cause::Unreachable, "is unavailable"),
            504 => self.failure(Cause::TimedOut, "did not answer in time"),
            _ => self.failure(Cause::BadAnswer, &format!("answered with status {status}")),
        }
    }
}

/// An answer that arrived whole.
pub struct Response<'a> {
    pub status: u16,
    pub body: &'a [u8],
    pub retry_after: Option<String>,
    sent_at: u64,
}

/// Whether a call came to nothing, or to no more than that its server, or the server's database, is away.
pub fn is_silence(response: &Result<Response, Failure>) -> bool {
    match response {
        // A proxy's own answers are not JSON.
        Ok(Response { status: 502..=504, body, .. }) => {
            !body.starts_with(b"{") || service::has_lost_its_store(body)
        }
        Ok(_) => false,
        Err(failure) => failure.cause == Cause::TimedOut,
    }
}

pub struct Callouts {
    services: Rc<Services>,
    pub caller: Caller,
    /// Where to note what the service says of the caller, if anything depends on that.
    trust: Option<Trust>,
    pub names_project: bool,
    /// The caller's name, once the retrieval service has told it.
    pub caller_name: String,
    /// For [`llmgw_protocol::EARLIER_HEADER`]. Empty unless a built-in model is sent the whole conversation.
    pub earlier_lengths: String,
    /// Its models are those that [`Purpose::Embed`] counts, and its first collection is the search's affinity.
    pub resolution: Rc<Resolution>,
    /// Whether calls for built-in models go to the retrieval cluster, whatever the configuration says.
    embeds_at_service: bool,
    trace: Vec<(String, String)>,
    pending: Vec<(u32, Purpose, u64)>,
    pub timeout_ms: u64,
    /// Time counts only while a callout is pending, so a slow upload uses none of it.
    spent_ms: u64,
    counted_until: u64,
}

impl Callouts {
    pub fn new(
        services: Rc<Services>,
        caller: Caller,
        trust: Option<Trust>,
        trace: Vec<(String, String)>,
        timeout_ms: u64,
    ) -> Self {
        let (caller_name, resolution, embeds_at_service, pending) = Default::default();
        Self {
            services,
            caller,
            trust,
            names_project: false,
            caller_name,
            earlier_lengths: String::new(),
            resolution,
            embeds_at_service,
            trace,
            pending,
            timeout_ms,
            spent_ms: 0,
            counted_until: 0,
        }
    }

    /// Empty for an identity.
    pub fn key(&self) -> &str {
        match &self.caller {
            Caller::Key(key, _) => key,
            Caller::Identity(_) => "",
        }
    }

    pub fn spent_ms(&self) -> u64 {
        self.spent_ms
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Makes the answers to all pending callouts unexpected.
    pub fn abandon(&mut self) {
        self.pending.clear();
    }

    pub fn send(
        &mut self,
        purpose: Purpose,
        message: &impl Serialize,
        host: &mut dyn Host,
    ) -> Result<(), Failure> {
        let body = serde_json::to_vec(message).map_err(|_| purpose.nonsense())?;
        self.send_bytes(purpose, &body, host)
    }

    pub fn send_bytes(&mut self, purpose: Purpose, body: &[u8], host: &mut dyn Host) -> Result<(), Failure> {
        let now = self.count_time(host);
        let timeout_ms = self.timeout_ms.saturating_sub(self.spent_ms);
        if timeout_ms == 0 {
            return Err(purpose.outage(504));
        }
        let (embedder, retrieval) = (self.embedder(purpose), &self.services.retrieval);
        let (endpoint, path) = match (embedder, purpose) {
            (Some(embedder), _) => (&embedder.endpoint, embedder.endpoint.path.as_str()),
            (None, Purpose::Resolve) => (retrieval, llmgw_protocol::RESOLVE_PATH),
            (None, Purpose::Search) => (retrieval, llmgw_protocol::SEARCH_PATH),
            (None, Purpose::Passage) => (retrieval, llmgw_protocol::PASSAGE_PATH),
            (None, Purpose::Embed(_)) => (retrieval, llmgw_protocol::EMBEDDINGS_PATH),
        };
        let retries = MAX_RETRIES.to_string();
        let mut headers = Vec::with_capacity(10 + self.trace.len());
        headers.extend([
            (":method", "POST"),
            (":path", path),
            (":authority", &endpoint.authority),
            ("content-type", "application/json"),
            // Servers close idle connections, and every call here is safe to repeat.
            ("x-envoy-retry-on", "reset,connect-failure,refused-stream"),
            ("x-envoy-max-retries", &retries),
        ]);
        let bearer = self.credential(purpose).map(|secret| ["Bearer ", secret].concat());
        headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
        if let Purpose::Embed(_) = purpose {
            if embedder.is_none_or(|embedder| embedder.key.is_none()) && !self.caller_name.is_empty() {
                headers.push(("x-llmgw-caller", &self.caller_name));
            }
            // The service's own embedder cuts questions to the window.
            if self.is_built_in(purpose) {
                headers.push((llmgw_protocol::CUT_HEADER, "ends"));
                if !self.earlier_lengths.is_empty() {
                    headers.push((llmgw_protocol::EARLIER_HEADER, &self.earlier_lengths));
                }
            }
        } else if let (Caller::Key(_, Some(_)), Some(secret)) = (&self.caller, &self.services.gateway_secret)
        {
            headers.push((llmgw_protocol::GATEWAY_HEADER, secret));
        }
        if let (Purpose::Search, Some(affinity)) = (purpose, self.resolution.collections.first()) {
            headers.push((llmgw_protocol::AFFINITY_HEADER, affinity));
        }
        headers.extend(self.trace.iter().map(|(name, value)| (name.as_str(), value.as_str())));

        let token = host.call(&Call { cluster: &endpoint.cluster, headers, body, timeout_ms });
        let problem = "cannot be reached: its cluster is unknown or has no healthy host";
        self.pending.push((token.ok_or_else(|| purpose.failure(Cause::Unreachable, problem))?, purpose, now));
        Ok(())
    }

    /// What the answer was for and what it says, or nothing when it is not expected.
    pub fn receive<'a>(
        &mut self,
        token: u32,
        answer: &'a Answer,
        host: &mut dyn Host,
    ) -> Option<(Purpose, Result<Response<'a>, Failure>)> {
        let place = self.pending.iter().position(|(pending, ..)| *pending == token)?;
        let now = self.count_time(host);
        let (_, purpose, sent_at) = self.pending.swap_remove(place);
        host.time(purpose.timer(), now.saturating_sub(sent_at));
        let response = match answer.status {
            Some(status) => {
                let retry_after = answer.retry_after.as_ref().and_then(|value| ascii(value, 64));
                Ok(Response { status, body: &answer.body, retry_after, sent_at })
            }
            None if self.spent_ms + CLOCK_SLACK_MS >= self.timeout_ms => Err(purpose.outage(504)),
            None => Err(purpose.failure(Cause::BadAnswer, "gave an answer that was cut off or too long")),
        };
        Some((purpose, response))
    }

    /// The retrieval service's answer to a search or on the passage route.
    pub fn read<T: DeserializeOwned>(
        &self,
        purpose: Purpose,
        response: Response,
        host: &mut dyn Host,
    ) -> Result<T, Failure> {
        service::read(purpose, response).inspect_err(|failure| self.note(failure, host))
    }

    /// With a resolution, the service vouches for the caller.
    pub fn read_resolution(
        &self,
        response: Response,
        may_be_empty: bool,
        host: &mut dyn Host,
    ) -> Result<Resolution, Failure> {
        let sent_at = response.sent_at;
        let resolution = service::resolution(response, may_be_empty).inspect_err(|it| self.note(it, host))?;
        if let Some(trust) = &self.trust {
            trust.renew(sent_at, resolution.expires_in_ms, host);
        }
        Ok(resolution)
    }

    /// Whether the service refuses the caller itself, and not only what it has asked for.
    pub fn refuses_caller(&self, failure: &Failure) -> bool {
        let is_unbound = matches!(self.caller, Caller::Identity(_)) && !self.names_project;
        failure.cause == Cause::InvalidKey || (failure.cause == Cause::NotAMember && is_unbound)
    }

    fn note(&self, failure: &Failure, host: &mut dyn Host) {
        if let Some(trust) = self.trust.filter(|_| self.refuses_caller(failure)) {
            trust.end(host);
        }
    }

    fn count_time(&mut self, host: &dyn Host) -> u64 {
        let now = host.now_ms();
        if !self.pending.is_empty() {
            self.spent_ms += now.saturating_sub(self.counted_until);
        }
        self.counted_until = now;
        now
    }
}

/// Another service's message, short enough to pass on and to cache.
fn shortened(message: &str) -> String {
    message.get(..message.floor_char_boundary(2048)).unwrap_or_default().trim().to_owned()
}
