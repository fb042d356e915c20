//! What the client is told about a retrieval: headers and, on request, the sources in the body.

pub mod cite;
mod events;
mod insertion;
mod relay;
pub mod sources;

use crate::api::Api;
use crate::config::SourcesIn;
use crate::header::response::{MAX_TOKENS, RETRIEVAL, SOURCE_COLLECTIONS, SOURCES};
use crate::host::{Edit, Host};
use crate::memory::{Lease, Pool};
use crate::telemetry::Outcome;
use cite::{Citations, Citer, Style};
use insertion::Insertion;
use llmgw_protocol::Passage;
use relay::Relay;

/// What is to go into a response's body.
pub struct BodySources {
    content: Content,
    /// An answer may take minutes, and this is held for as long.
    _lease: Lease,
}

enum Content {
    /// Until the response's headers say how its body is framed.
    Member(String),
    Citations(Box<dyn Citer>),
    /// After that.
    Inserting(Insertion),
    Relaying(Relay),
}

impl BodySources {
    pub fn new(place: SourcesIn, api: &Api, given: &[Passage], is_structured: bool) -> Option<Box<Self>> {
        let cited = |style| Content::Citations((api.citer)(Citations::new(style, given)));
        let content = match place {
            SourcesIn::Header => return None,
            SourcesIn::Body => Content::Member(sources::member(given)),
            _ if given.is_empty() => return None,
            SourcesIn::Annotations => cited(Style::Annotations),
            SourcesIn::Links if is_structured => return None,
            SourcesIn::Links => cited(Style::Links),
        };
        let held_bytes = match &content {
            Content::Member(member) => member.capacity(),
            _ => given.iter().map(sources::held_bytes).sum(),
        };
        let mut lease = Lease::new(Pool::Retrievals);
        lease.resize(held_bytes).then(|| Box::new(Self { content, _lease: lease }))
    }

    fn framed_as(mut self: Box<Self>, content_type: &[u8]) -> Option<Box<Self>> {
        let is_event_stream = content_type.starts_with(b"text/event-stream");
        self.content = match self.content {
            _ if !is_event_stream && !content_type.starts_with(b"application/json") => return None,
            Content::Member(member) => Content::Inserting(Insertion::new(is_event_stream, member)),
            Content::Citations(citer) => Content::Relaying(Relay::new(is_event_stream, citer)),
            framed => framed,
        };
        Some(self)
    }
}

#[derive(Default)]
pub struct Report {
    pub outcome: Option<Outcome>,
    /// The value of `x-llmgw-sources`.
    pub sources: Option<String>,
    /// The value of `x-llmgw-source-collections`.
    pub collections: Option<String>,
    /// The answer's limit, if we have lowered it.
    pub answer_limit: Option<usize>,
    pub body_sources: Option<Box<BodySources>>,
}

impl Report {
    /// For every response, since setting or removing our headers is what keeps others from forging them.
    pub fn on_headers(&mut self, host: &mut dyn Host) {
        host.set_response_header(RETRIEVAL, self.outcome.and_then(Outcome::told));
        host.set_response_header(SOURCES, self.sources.take().as_deref());
        // These only say more about a search, so requests without one are spared the calls.
        if let Some(collections) = self.collections.take() {
            host.set_response_header(SOURCE_COLLECTIONS, Some(&collections));
        }
        if let Some(tokens) = self.answer_limit {
            host.set_response_header(MAX_TOKENS, Some(&tokens.to_string()));
        }
        let Some(body_sources) = self.body_sources.take() else { return };
        let header = |name| host.response_header(name).unwrap_or_default().to_ascii_lowercase();
        if header(":status") == b"200" && header("content-encoding").is_empty() {
            self.body_sources = body_sources.framed_as(&header("content-type"));
        }
        if self.body_sources.is_some() {
            host.set_response_header("content-length", None);
        }
    }

    pub fn wants_body(&self) -> bool {
        self.body_sources.is_some()
    }

    /// The frame may be in Envoy's buffer, so nothing is added that would take it past `max_bytes`.
    pub fn on_frame(&mut self, frame: &[u8], is_last: bool, max_bytes: usize) -> Option<Edit> {
        let (edit, is_done) = match &mut self.body_sources.as_mut()?.content {
            Content::Inserting(insertion) => {
                let edit = insertion.on_frame(frame)?;
                ((frame.len() + edit.with.len() - edit.replaced <= max_bytes).then_some(edit), true)
            }
            Content::Relaying(relay) => {
                let (with, is_done) = relay.on_frame(frame, is_last, max_bytes);
                ((with != frame).then_some(Edit { replaced: frame.len(), with }), is_done)
            }
            Content::Member(_) | Content::Citations(_) => (None, true),
        };
        if is_done {
            self.body_sources = None;
        }
        edit
    }
}
