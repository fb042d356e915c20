//! The seam between the filter's logic and the proxy that runs it.

use crate::body::splice::Splices;
use crate::telemetry::{Outcome, Timer};

/// What the logic may ask of the proxy. Nothing here ends or resumes a request: a [`Step`] does that.
pub trait Host {
    fn now_ms(&self) -> u64;
    fn property(&self, path: &[&str]) -> Option<Vec<u8>>;

    /// Replaces or removes every line of a header. Only until the headers have been let go.
    fn set_request_header(&mut self, name: &str, value: Option<&str>);
    /// Leaves a value in the request's state, from which a route may make a header. No other route gets it.
    fn offer_to_route(&mut self, name: &str, value: &str);
    /// The first `len` bytes that the proxy has of the request's body.
    fn request_body(&self, len: usize) -> Option<Vec<u8>>;
    /// Edits the frame being delivered. Never for a body that has been paused: that takes [`Step::Splice`].
    fn edit_request_frame(&mut self, edit: &Edit);

    fn response_header(&self, name: &str) -> Option<Vec<u8>>;
    fn set_response_header(&mut self, name: &str, value: Option<&str>);

    /// Starts a callout and gives its token, or nothing when the proxy refuses to.
    fn call(&mut self, call: &Call) -> Option<u32>;

    /// Data that all workers share, empty if there is none, and its version.
    fn shared(&self, name: &str) -> (Vec<u8>, Option<u32>);
    /// Writes it unless it has changed since `version`, and tells whether it did.
    fn set_shared(&mut self, name: &str, value: &[u8], version: Option<u32>) -> bool;

    fn count(&mut self, outcome: Outcome);
    fn time(&mut self, timer: Timer, ms: u64);
    fn set_log_field(&mut self, name: &str, value: &str);
    fn warn(&mut self, message: &str);
}

/// What becomes of the request after an event.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Keep what has arrived.
    Wait,
    /// Let what has arrived go on.
    Proceed,
    /// Edit the paused body, then let it go on.
    Splice(Splices),
    /// Answer the client ourselves.
    Reply(Reply),
}

/// Replaces the first `replaced` bytes of a body. Envoy can edit nowhere else.
#[derive(Debug, PartialEq, Eq)]
pub struct Edit {
    pub replaced: usize,
    pub with: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// JSON.
    pub body: String,
}

pub struct Call<'a> {
    pub cluster: &'a str,
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
    /// At least 1, since 0 means none.
    pub timeout_ms: u64,
}

/// A callout's answer.
#[derive(Debug, Clone, Default)]
pub struct Answer {
    /// None when it was cut off, or is longer than [`crate::limits::MAX_ANSWER_BYTES`].
    pub status: Option<u16>,
    pub retry_after: Option<Vec<u8>>,
    pub body: Vec<u8>,
}
