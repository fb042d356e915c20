//! Citations that a person can see: each API's own, or a list of links at the end of the text.
//!
//! Only the answer's last text gets them. A turn that calls a tool is not yet the answer, and is left alone.

pub mod chat_completions;
mod links;
pub mod messages;
pub mod responses;
mod text;

use super::events::Event;
use super::sources;
use crate::body::json::{Kind, Value, quote};
use crate::body::splice::Splice;
use llmgw_protocol::Passage;
use text::AnswerText;

/// Knows where one API's responses take citations.
pub trait Citer {
    /// The edits to a response that is not streamed.
    fn whole(&mut self, response: Value) -> Vec<Splice>;

    /// `held` are the events that were held and have not gone on. `out` is only for [`Handling::Rewritten`].
    fn event(&mut self, event: &Event, held: &[Event], out: &mut Vec<u8>) -> Handling;
}

pub enum Handling {
    /// The held events go on, and then this one.
    Pass,
    /// This one goes on, and the held ones stay: it only keeps the connection open.
    Overtake,
    /// Never for an event with a token in it.
    Hold,
    /// What was written goes on in place of the held events and this one.
    Rewritten,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Annotations,
    Links,
}

/// What an answer's text gets.
enum Addition {
    /// Escaped.
    Text(String),
    /// One JSON object for each passage.
    Annotations(Vec<String>),
}

impl Addition {
    /// The edit to the object that holds a text and its citations under these keys.
    fn splice(&self, holder: Value, (text_key, citations_key): (&str, &str)) -> Splice {
        match self {
            Self::Text(text) => Splice::extending_member(holder, text_key, Kind::String, text),
            Self::Annotations(all) => {
                Splice::extending_member(holder, citations_key, Kind::Array, &all.join(","))
            }
        }
    }
}

pub struct Citations {
    style: Style,
    sources: Vec<Source>,
}

struct Source {
    passage: Passage,
    /// Its web address, or else its path on the passage route. No two sources share one, since Open WebUI
    /// numbers sources by their distinct addresses.
    address: String,
}

impl Source {
    fn title(&self) -> &str {
        self.passage.title.as_deref().unwrap_or(&self.passage.document)
    }

    /// The members that both of OpenAI's APIs give a `url_citation`.
    fn url_citation(&self, (start, end): (usize, usize)) -> String {
        let (url, title) = (quote(&self.address), quote(self.title()));
        format!(r#""url":{url},"title":{title},"start_index":{start},"end_index":{end}"#)
    }
}

impl Citations {
    pub fn new(style: Style, passages: &[Passage]) -> Self {
        let mut sources: Vec<Source> = Vec::new();
        for (number, passage) in (1..).zip(passages) {
            let mut address = sources::link(passage).unwrap_or_else(|| sources::path(passage));
            if sources.iter().any(|earlier| earlier.address == address) {
                // Each is a way of adding to the fragment that leaves its target as it is.
                let joiner = match address.split_once('#') {
                    None => "#",
                    Some((_, fragment)) if fragment.starts_with("page=") => "&",
                    Some(_) => ":~:",
                };
                address = format!("{address}{joiner}source={number}");
            }
            sources.push(Source { passage: passage.clone(), address });
        }
        Self { style, sources }
    }

    /// `annotation` is given a source, its index, and the characters of the text that first cite it.
    fn addition(
        &self,
        text: &AnswerText,
        annotation: fn(&Source, usize, (usize, usize)) -> String,
    ) -> Option<Addition> {
        match self.style {
            _ if text.is_blank() => None,
            Style::Links if text.is_json() => None,
            Style::Links => Some(Addition::Text(links::list(&self.sources, text))),
            Style::Annotations => {
                let annotations =
                    (0..).zip(&self.sources).map(|(at, source)| annotation(source, at, text.mark(at)));
                Some(Addition::Annotations(annotations.collect()))
            }
        }
    }

    /// A member for a streamed event, from which Open WebUI shows the passages' texts. From an annotation it
    /// takes only the title. The ids are the annotations' addresses, so that it counts each source once.
    fn open_webui_member(&self) -> String {
        let metadata = |source: &Source| {
            let page = source.passage.page.map(|page| format!(r#","page":{}"#, page.saturating_sub(1)));
            let (id, name) = (quote(&source.address), quote(source.title()));
            format!(r#"{{"source":{id},"name":{name}{}}}"#, page.unwrap_or_default())
        };
        let list =
            |item: &dyn Fn(&Source) -> String| self.sources.iter().map(item).collect::<Vec<_>>().join(",");
        let (texts, metadata) = (list(&|source| quote(&source.passage.text)), list(&metadata));
        format!(
            r#""event":{{"type":"source","data":{{"source":{{"name":"llmgw"}},"document":[{texts}],"metadata":[{metadata}]}}}}"#
        )
    }
}
