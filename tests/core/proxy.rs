//! A proxy in miniature, which panics when the filter does what would hurt in Envoy.

use llmgw_rag::config::Config;
use llmgw_rag::exchange::Exchange;
use llmgw_rag::host::{Answer, Call, Edit, Host, Reply, Step};
use llmgw_rag::request::headers::Headers;
use llmgw_rag::telemetry::{Outcome, Timer};
use llmgw_rag::worker::Worker;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

pub const CONTEXT: &str = "I\n\n[1] d\n\"é\"";
pub const MAX_BODY_BYTES: usize = 1 << 16;
/// Stands for the path of an embeddings call that has a follow-up's two inputs.
const TWO_EMBEDDINGS: &str = "two embeddings";

pub fn worker() -> Rc<Worker> {
    worker_placing("system")
}

pub fn worker_placing(placement: &str) -> Rc<Worker> {
    worker_with(json!({"placement": placement}))
}

/// Each secret is its variable's name.
pub fn worker_with(mut more: Value) -> Rc<Worker> {
    let mut config = json!({
        "retrieval": {"cluster": "kb"}, "embeddings": {"cluster": "e"}, "instruction": "I",
        "max_body_bytes": MAX_BODY_BYTES, "models": {"m": {"context_length": 30_000}},
        "follow_ups": true,
    });
    config.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    Rc::new(Worker::new(Config::parse(config.to_string().as_bytes(), &|name| Some(name.to_owned())).unwrap()))
}

pub fn answer(status: u16, body: &Value) -> Answer {
    Answer { status: Some(status), retry_after: None, body: body.to_string().into_bytes() }
}

/// What a working service says.
pub fn good_answer(path: &str) -> Answer {
    let passage = json!({"document": "d", "ord": 0, "text": "\"é\""});
    let body = match path {
        "/v1/resolve" => {
            json!({"models": [{"name": "a", "max_tokens": 99}, {"name": "b", "max_tokens": 99}]})
        }
        "/v1/embeddings" => json!({"data": [{"embedding": [1.0]}]}),
        TWO_EMBEDDINGS => json!({"data": [{"embedding": [1.0]}, {"embedding": [2.0]}]}),
        "/v1/search" => json!({"collections": ["c1"], "passages": [passage]}),
        _ => passage,
    };
    answer(200, &body)
}

pub type Shared = Rc<RefCell<BTreeMap<String, (Vec<u8>, Option<u32>)>>>;

/// What the filter can see and do.
#[derive(Default)]
pub struct World {
    pub now: u64,
    pub is_http1: bool,
    /// In place of [`MAX_BODY_BYTES`].
    pub max_body_bytes: Option<usize>,
    /// Where Envoy has routed the request.
    pub cluster: Option<&'static str>,
    /// Decides which host calls fail: one in four, when set.
    pub faults: Option<RefCell<crate::Rng>>,
    /// Tokens and paths.
    pub pending: Vec<(u32, String)>,
    pub calls: u32,
    /// What the workers of one Envoy share.
    pub shared: Shared,
    pub searched: Option<Value>,
    pub outcomes: Vec<Outcome>,
    pub request_headers: Vec<(String, String)>,
    /// What a route may make headers of.
    pub offered: Vec<(String, String)>,
    pub headers_gone: bool,
    pub response_headers: BTreeMap<String, String>,
    /// What Envoy holds of the request's body.
    pub buffer: Vec<u8>,
    is_buffering: bool,
}

impl World {
    fn works(&self) -> bool {
        self.faults.as_ref().is_none_or(|rng| rng.borrow_mut().u8(..4) > 0)
    }

    fn apply(&mut self, edit: &Edit) {
        self.buffer.splice(..edit.replaced, edit.with.iter().copied());
    }
}

impl Host for World {
    fn now_ms(&self) -> u64 {
        self.now
    }
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        let value = match path {
            ["xds", "cluster_name"] => self.cluster,
            ["connection", "uri_san_peer_certificate"] => Some("spiffe://a/é"),
            ["upstream" | "filter_state", ..] => None,
            _ => self.is_http1.then_some("HTTP/1.1"),
        };
        value.filter(|_| self.works()).map(Vec::from)
    }
    fn set_request_header(&mut self, name: &str, value: Option<&str>) {
        assert!(!self.headers_gone, "{name} was written after the headers had gone");
        self.request_headers.retain(|(held, _)| held != name);
        self.request_headers.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    fn offer_to_route(&mut self, name: &str, value: &str) {
        assert!(!self.headers_gone, "{name} was offered after the headers had gone");
        self.offered.push((name.to_owned(), value.to_owned()));
    }
    fn request_body(&self, len: usize) -> Option<Vec<u8>> {
        self.works().then(|| self.buffer[..len].to_vec())
    }
    fn edit_request_frame(&mut self, edit: &Edit) {
        assert!(!self.is_buffering, "a paused body was edited outside the root context");
        self.apply(edit);
    }
    fn response_header(&self, name: &str) -> Option<Vec<u8>> {
        self.response_headers.get(name).map(|value| value.clone().into_bytes())
    }
    fn set_response_header(&mut self, name: &str, value: Option<&str>) {
        self.response_headers.remove(name);
        self.response_headers.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    fn call(&mut self, call: &Call) -> Option<u32> {
        assert!(call.timeout_ms > 0);
        self.calls += 1;
        let path = call.headers.iter().find(|(name, _)| *name == ":path").unwrap().1;
        if path == "/v1/search" {
            // The filter writes this by hand, so it is held to what the protocol's own type would write.
            let search: llmgw_protocol::SearchRequest = serde_json::from_slice(call.body).unwrap();
            self.searched = serde_json::from_slice(call.body).ok();
            assert_eq!(self.searched, serde_json::to_value(search).ok());
        }
        let is_pair = serde_json::from_slice::<Value>(call.body).unwrap()["input"].get(1).is_some();
        let path = if is_pair { TWO_EMBEDDINGS } else { path };
        self.works().then(|| self.pending.push((self.calls, path.to_owned()))).map(|()| self.calls)
    }
    fn shared(&self, name: &str) -> (Vec<u8>, Option<u32>) {
        self.shared.borrow().get(name).cloned().unwrap_or_default()
    }
    fn set_shared(&mut self, name: &str, value: &[u8], version: Option<u32>) -> bool {
        assert_eq!(self.shared(name).1, version);
        assert!(!value.windows(6).any(|bytes| bytes == b"llmgw_"), "a key was stored");
        let next = (value.to_vec(), Some(version.unwrap_or(0) + 1));
        self.works().then(|| self.shared.borrow_mut().insert(name.to_owned(), next)).is_some()
    }
    fn count(&mut self, outcome: Outcome) {
        self.outcomes.push(outcome);
    }
    fn time(&mut self, _: Timer, _: u64) {}
    fn set_log_field(&mut self, _: &str, _: &str) {}
    fn warn(&mut self, message: &str) {
        assert!(!message.contains("llmgw_"));
    }
}

pub struct Proxy {
    pub world: World,
    /// What the model server has of the body.
    pub forwarded: Vec<u8>,
    /// Whether it has seen the request's end.
    pub is_forwarded: bool,
    pub reply: Option<Reply>,
    pub has_response: bool,
    exchange: Exchange,
    has_ended: bool,
}

impl Proxy {
    pub fn new(worker: &Rc<Worker>, world: World, headers: &[(&str, &str)]) -> Self {
        let exchange = Exchange::new(Rc::clone(worker));
        let (forwarded, is_forwarded, reply, has_response, has_ended) = Default::default();
        let mut proxy = Self { world, forwarded, is_forwarded, reply, has_response, exchange, has_ended };
        proxy.world.request_headers =
            headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let headers =
            Headers(headers.iter().map(|&(name, value)| (name.as_bytes(), value.as_bytes())).collect());
        let step = proxy.exchange.on_request_headers(&headers, true, &mut proxy.world);
        proxy.take(step);
        proxy
    }

    pub fn frame(&mut self, frame: &[u8], is_last: bool) {
        self.world.buffer.extend(frame);
        self.has_ended = is_last;
        let step = self.exchange.on_request_body(self.world.buffer.len(), is_last, &mut self.world);
        self.world.is_buffering = true;
        self.take(step);
    }

    pub fn trailers(&mut self) {
        self.has_ended = true;
        let step = self.exchange.on_request_trailers(&mut self.world);
        self.take(step);
    }

    pub fn answer(&mut self, token: u32, answer: &Answer) {
        let step = self.exchange.on_answer(token, answer, &mut self.world);
        let is_paused = !self.world.headers_gone || self.world.is_buffering || self.has_ended;
        assert!(step == Step::Wait || is_paused, "{step:?} for a request that is not paused");
        self.take(step);
    }

    pub fn answer_all_well(&mut self) {
        while let Some((token, path)) = self.world.pending.pop() {
            self.answer(token, &good_answer(&path));
        }
    }

    /// As [`Self::answer_all_well`], but the search gives `found`.
    pub fn answer_finding(&mut self, found: &Value) {
        while let Some((token, path)) = self.world.pending.pop() {
            self.answer(token, &if path == "/v1/search" { answer(200, found) } else { good_answer(&path) });
        }
    }

    pub fn respond(&mut self) {
        if let Some(replacement) = self.exchange.on_response_headers(&mut self.world) {
            assert!(self.reply.replace(replacement).is_none(), "a second reply");
        }
        self.has_response = true;
    }

    /// What the client gets in place of this frame of the response.
    pub fn response_frame(&mut self, frame: &[u8], is_last: bool) -> Vec<u8> {
        let edit =
            self.exchange.wants_response_body().then(|| self.exchange.on_response_body(frame, is_last));
        edit.flatten().map_or(frame.to_vec(), |edit| [&edit.with, &frame[edit.replaced..]].concat())
    }

    fn take(&mut self, step: Step) {
        if step == Step::Wait {
            return;
        }
        assert!(self.reply.is_none() && !self.is_forwarded, "{step:?} after the request had ended");
        assert!(!self.has_response || step == Step::Proceed, "{step:?} after a response had begun");
        match step {
            Step::Reply(reply) => {
                self.reply = Some(reply);
                return self.respond();
            }
            Step::Splice(splices) => {
                assert!(self.has_ended);
                let prefix = self.world.buffer[..splices.prefix_len()].to_vec();
                let write = |replaced, with: &[u8]| {
                    self.world.apply(&Edit { replaced, with: with.to_vec() });
                    Some(())
                };
                splices.apply(prefix, write).unwrap();
                assert!(self.world.buffer.len() <= self.world.max_body_bytes.unwrap_or(MAX_BODY_BYTES));
            }
            _ => {}
        }
        self.forwarded.append(&mut self.world.buffer);
        (self.world.headers_gone, self.world.is_buffering, self.is_forwarded) = (true, false, self.has_ended);
    }
}
