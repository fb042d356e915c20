//! Citations in Chat Completions. In a stream they go into the chunk that ends a choice, all at once: OpenAI's
//! SDK fails on annotations in more than one chunk.

use super::{Addition, AnswerText, Citations, Citer, Handling, Source, Style};
use crate::body::json::{Kind, Value};
use crate::body::splice::Splice;
use crate::limits::MAX_CHOICES;
use crate::response::events::Event;

/// In a message and in a delta alike.
const KEYS: (&str, &str) = ("content", "annotations");

struct ChatCiter {
    citations: Citations,
    choices: Vec<Choice>,
    /// The members that name the completion, for a chunk of our own.
    envelope: Option<String>,
}

#[derive(Default)]
struct Choice {
    text: AnswerText,
    /// It has ended, calls a tool, or has annotations that ours cannot join.
    is_settled: bool,
}

pub fn new(citations: Citations) -> Box<dyn Citer> {
    Box::new(ChatCiter { citations, choices: Vec::new(), envelope: None })
}

fn annotation(source: &Source, _: usize, mark: (usize, usize)) -> String {
    format!(r#"{{"type":"url_citation","url_citation":{{{}}}}}"#, source.url_citation(mark))
}

fn calls_tool(message: Value) -> bool {
    !message.items_of("tool_calls").is_empty()
        || message.get("function_call").is_some_and(|call| call.kind == Kind::Object)
}

impl ChatCiter {
    /// Follows one choice of a chunk, and gives the edit if that is its end.
    fn follow(&mut self, choice: Value) -> Option<Splice> {
        let index = choice.get("index").and_then(|index| index.count()).unwrap_or(0);
        if (self.choices.len()..MAX_CHOICES).contains(&index) {
            self.choices.resize_with(index + 1, Choice::default);
        }
        let state = self.choices.get_mut(index).filter(|state| !state.is_settled)?;
        let delta = choice.get("delta").filter(|delta| delta.kind == Kind::Object)?;
        state.text.push(delta.get("content"));
        let ends = choice.get("finish_reason").is_some_and(|reason| !reason.name().is_empty());
        let is_annotated =
            self.citations.style == Style::Annotations && !delta.items_of("annotations").is_empty();
        let is_call = calls_tool(delta);
        state.is_settled = ends || is_call || is_annotated;
        if !ends || is_call {
            return None;
        }
        Some(self.citations.addition(&state.text, annotation)?.splice(delta, KEYS))
    }

    /// For a server that ends its stream without having ended its choices.
    fn write_own_chunks(&mut self, out: &mut Vec<u8>) {
        for (index, choice) in (0..).zip(std::mem::take(&mut self.choices)).filter(|(_, it)| !it.is_settled) {
            let (delta, more) = match self.citations.addition(&choice.text, annotation) {
                None => continue,
                Some(Addition::Text(text)) => (format!(r#""content":"{text}""#), String::new()),
                Some(Addition::Annotations(all)) => (
                    format!(r#""annotations":[{}]"#, all.join(",")),
                    format!(",{}", self.citations.open_webui_member()),
                ),
            };
            let envelope = self.envelope.as_deref().unwrap_or_default();
            let choice = format!(r#"{{"index":{index},"delta":{{{delta}}},"finish_reason":null}}"#);
            out.extend(format!("data: {{{envelope}\"choices\":[{choice}]{more}}}\n\n").bytes());
        }
    }
}

fn envelope(chunk: Value) -> String {
    let member = |name| {
        let value = chunk.get(name).filter(|value| matches!(value.kind, Kind::String | Kind::Scalar))?;
        Some(format!("\"{name}\":{},", str::from_utf8(value.raw).ok()?))
    };
    ["id", "object", "created", "model"].into_iter().filter_map(member).collect()
}

impl Citer for ChatCiter {
    fn whole(&mut self, response: Value) -> Vec<Splice> {
        let cite = |choice: Value| {
            let message = choice.get("message").filter(|&message| !calls_tool(message))?;
            let text = AnswerText::of(message.get("content"));
            Some(self.citations.addition(&text, annotation)?.splice(message, KEYS))
        };
        response.items_of("choices").into_iter().filter_map(cite).collect()
    }

    fn event(&mut self, event: &Event, _: &[Event], out: &mut Vec<u8>) -> Handling {
        if event.data() == b"[DONE]" {
            self.write_own_chunks(out);
            event.write(Vec::new(), out);
            return Handling::Rewritten;
        }
        let Some(chunk) = event.json() else { return Handling::Pass };
        let choices = chunk.items_of("choices");
        if !choices.is_empty() {
            self.envelope.get_or_insert_with(|| envelope(chunk));
        } else if chunk.get("error").is_some() {
            self.choices.clear();
        }
        let mut splices: Vec<_> = choices.into_iter().filter_map(|choice| self.follow(choice)).collect();
        if splices.is_empty() {
            return Handling::Pass;
        }
        if self.citations.style == Style::Annotations && chunk.get("event").is_none() {
            splices.push(Splice::extending(chunk, &self.citations.open_webui_member()));
        }
        event.write(splices, out);
        Handling::Rewritten
    }
}
