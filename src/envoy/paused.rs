//! Writes to paused bodies, always from the root context.
//!
//! When a write takes a body over Envoy's buffer limit, Envoy ends the request from inside that host call
//! and re-enters the module. From a request's own callback, that panics the SDK and crashes all of Envoy.
//! From the root context it is an ordinary 413 or reset. A shared queue gets there without delay.

use super::host;
use crate::body::splice::Splices;
use crate::chain::{Hold, not_held};
use crate::host::{Edit, Host, Reply};
use proxy_wasm::hostcalls;
use proxy_wasm::types::BufferType::{self, HttpRequestBody, HttpResponseBody};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

const QUEUE_COUNTER: &str = "llmgw.queues";

/// How far a request has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Request,
    /// The body left while its edit was in the queue.
    SpliceLost {
        is_refused: bool,
    },
    Response,
    Ended,
}

/// What the root context needs to know of a request.
pub struct Stream {
    id: u32,
    pub phase: Cell<Phase>,
    frames: Cell<u32>,
}

impl Stream {
    pub fn new(id: u32) -> Rc<Self> {
        Rc::new(Self { id, phase: Cell::new(Phase::Request), frames: Cell::new(0) })
    }

    pub fn count_frame(&self) -> u32 {
        self.frames.set(self.frames.get().saturating_add(1));
        self.frames.get()
    }

    fn splice_request(&self, splices: &Splices, hold: Hold, envoy: &dyn Host) -> Option<()> {
        self.still_in(Phase::Request)?;
        hostcalls::set_effective_context(self.id).ok()?;
        let prefix = host::read(HttpRequestBody, splices.prefix_len());
        let Some(prefix) = prefix.filter(|_| !hold.is_overtaken(envoy)) else {
            let is_refused = !hold.can_go_on(envoy);
            self.phase.set(Phase::SpliceLost { is_refused });
            if !is_refused {
                return hostcalls::resume_http_request().ok();
            }
            host::send(&not_held().reply(hold.api));
            return None;
        };
        splices.apply(prefix, |replaced, with| {
            host::write(HttpRequestBody, replaced, with);
            self.still_in(Phase::Request)
        })?;
        hostcalls::resume_http_request().ok()
    }

    fn edit_response(&self, edit: &Edit) -> Option<()> {
        self.enter(Phase::Response, HttpResponseBody, 1)?;
        host::write(HttpResponseBody, edit.replaced, &edit.with);
        self.still_in(Phase::Response)?;
        hostcalls::resume_http_response().ok()
    }

    fn replace_response(&self, reply: &Reply) -> Option<()> {
        self.still_in(Phase::Response)?;
        hostcalls::set_effective_context(self.id).ok()?;
        self.phase.set(Phase::Ended);
        host::send(reply);
        Some(())
    }

    /// Directs the following host calls to this request and reads the start of its body, unless it has moved
    /// on. Another filter that resumed meanwhile has taken the body with it.
    fn enter(&self, phase: Phase, body: BufferType, len: usize) -> Option<Vec<u8>> {
        self.still_in(phase)?;
        hostcalls::set_effective_context(self.id).ok()?;
        host::read(body, len)
    }

    fn still_in(&self, phase: Phase) -> Option<()> {
        (self.phase.get() == phase).then_some(())
    }
}

pub enum Change {
    Request(Splices, Option<Hold>),
    Response(Edit),
    /// In place of a response whose headers are paused. Sent from their callback, it would end the request
    /// while a streaming ext_proc is about to hand us the body, which crashes Envoy 1.36.
    WholeResponse(Reply),
}

pub struct PausedBodies {
    queue: u32,
    edits: RefCell<VecDeque<(Rc<Stream>, Change)>>,
    /// Bodies paused at their first frame, with its size.
    watched: RefCell<Vec<(Rc<Stream>, usize)>>,
}

impl PausedBodies {
    pub fn new() -> Option<Self> {
        // A queue wakes only the last to register its name, so each worker needs a name of its own.
        let queue = hostcalls::register_shared_queue(&format!("llmgw.edits.{}", unique_number()?)).ok()?;
        Some(Self { queue, edits: RefCell::default(), watched: RefCell::default() })
    }

    /// An edit is for a body that has all arrived.
    pub fn edit_and_resume(&self, stream: &Rc<Stream>, change: Change) {
        self.edits.borrow_mut().push_back((Rc::clone(stream), change));
        let _ = hostcalls::enqueue_shared_queue(self.queue, Some(b"."));
    }

    /// Called once for each edit.
    pub fn on_queue_ready(&self, envoy: &dyn Host) {
        let _ = hostcalls::dequeue_shared_queue(self.queue);
        let Some((stream, change)) = self.edits.borrow_mut().pop_front() else { return };
        match change {
            Change::Request(splices, hold) => {
                hold.and_then(|hold| stream.splice_request(&splices, hold, envoy))
            }
            Change::Response(edit) => stream.edit_response(&edit),
            Change::WholeResponse(reply) => stream.replace_response(&reply),
        };
    }

    pub fn watch(&self, stream: &Rc<Stream>, size: usize) {
        self.watched.borrow_mut().push((Rc::clone(stream), size));
    }

    /// A body that passes Envoy's limit while headers are paused gets no 413: Envoy only stops reading it,
    /// and we would wait for the rest for ever. Writing it back unchanged makes Envoy judge it again.
    pub fn on_tick(&self) {
        for (stream, size) in self.watched.take() {
            if stream.frames.get() == 1
                && let Some(body) = stream.enter(Phase::Request, HttpRequestBody, size)
            {
                host::write(HttpRequestBody, size, &body);
            }
        }
    }
}

/// The main thread configures the plugin before any worker does, so only updates of the counter can race.
fn unique_number() -> Option<u64> {
    loop {
        let (bytes, version) = hostcalls::get_shared_data(QUEUE_COUNTER).ok()?;
        let number = bytes.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes) + 1;
        if hostcalls::set_shared_data(QUEUE_COUNTER, Some(&number.to_le_bytes()), version).is_ok() {
            return Some(number);
        }
    }
}
