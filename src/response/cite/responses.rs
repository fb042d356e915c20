//! Citations in OpenAI's Responses. A stream repeats a text in each event that closes it, and clients differ in
//! which they read. So those wait for the next event, and if that ends the response they are all edited alike.

use super::{Addition, AnswerText, Citations, Citer, Handling, Source};
use crate::body::json::{Value, quote};
use crate::body::splice::Splice;
use crate::response::events::{Event, write_typed};

/// The items that the client must act on. Other tools run on the server, before the answer.
const CLIENT_CALLS: [&str; 7] = [
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
];

struct ResponsesCiter {
    citations: Citations,
}

pub fn new(citations: Citations) -> Box<dyn Citer> {
    Box::new(ResponsesCiter { citations })
}

fn annotation(source: &Source, _: usize, mark: (usize, usize)) -> String {
    format!(r#"{{"type":"url_citation",{}}}"#, source.url_citation(mark))
}

/// The part that ends a response's answer.
struct LastText<'a> {
    item: Value<'a>,
    output_index: usize,
    part: Value<'a>,
    content_index: usize,
    addition: Addition,
}

impl LastText<'_> {
    fn splice(&self, part: Value) -> Splice {
        self.addition.splice(part, ("text", "annotations"))
    }

    /// The edit to an event that closes or repeats this text.
    fn splice_in(&self, event: Value) -> Option<Splice> {
        let is_text_done = event.has("type", "response.output_text.done");
        let part = match (event.get("part"), event.get("item"), &self.addition) {
            _ if event.get("response").is_some() => self.part,
            (Some(part), ..) => part,
            (_, Some(item), _) => item.items_of("content").pop()?,
            (.., Addition::Text(_)) if is_text_done => event,
            _ => return None,
        };
        Some(self.splice(part))
    }
}

impl ResponsesCiter {
    fn last_text<'a>(&self, response: Value<'a>) -> Option<LastText<'a>> {
        let mut items = response.items_of("output");
        if items.iter().any(|item| CLIENT_CALLS.iter().any(|call| item.has("type", call))) {
            return None;
        }
        let item = items.pop().filter(|item| item.has("type", "message"))?;
        let mut parts = item.items_of("content");
        let part = parts.pop().filter(|part| part.has("type", "output_text"))?;
        let addition = self.citations.addition(&AnswerText::of(part.get("text")), annotation)?;
        Some(LastText { item, output_index: items.len(), part, content_index: parts.len(), addition })
    }

    /// The type and the particular members of each event that streams the addition.
    fn new_events(&self, text: &LastText) -> Vec<(&'static str, String)> {
        match &text.addition {
            Addition::Text(text) => {
                vec![("response.output_text.delta", format!(r#""delta":"{text}","logprobs":[]"#))]
            }
            Addition::Annotations(all) => {
                let mut for_open_webui = Some(format!(",{}", self.citations.open_webui_member()));
                let event = |(index, annotation)| {
                    let more = for_open_webui.take().unwrap_or_default();
                    let members = format!(r#""annotation_index":{index},"annotation":{annotation}{more}"#);
                    ("response.output_text.annotation.added", members)
                };
                (text.part.items_of("annotations").len()..).zip(all).map(event).collect()
            }
        }
    }

    fn write_ending(&self, held: &[Event], last: &Event, out: &mut Vec<u8>) -> Option<()> {
        let text = self.last_text(last.json()?.get("response")?)?;
        let first = held.first().unwrap_or(last).json()?;
        // A server may give the item another id in the whole response than in its events.
        let id = quote(&first.get("item_id").or(text.item.get("id"))?.text()?);
        let index = |name, or| first.get(name).and_then(|index| index.count()).unwrap_or(or);
        let (item, part) =
            (index("output_index", text.output_index), index("content_index", text.content_index));

        let new_events = self.new_events(&text);
        for (sequence, (kind, members)) in
            (index("sequence_number", 0).min(usize::MAX / 2)..).zip(&new_events)
        {
            let place = format!(r#""item_id":{id},"output_index":{item},"content_index":{part}"#);
            write_typed(kind, &format!(r#""sequence_number":{sequence},{place},{members}"#), out);
        }
        for event in held.iter().chain([last]) {
            let data = event.json()?;
            let renumbered = data.get("sequence_number").and_then(|number| {
                Some(Splice::replacing(number, number.count()?.saturating_add(new_events.len()).to_string()))
            });
            event.write(renumbered.into_iter().chain(text.splice_in(data)).collect(), out);
        }
        Some(())
    }
}

impl Citer for ResponsesCiter {
    fn whole(&mut self, response: Value) -> Vec<Splice> {
        self.last_text(response).map(|text| text.splice(text.part)).into_iter().collect()
    }

    fn event(&mut self, event: &Event, held: &[Event], out: &mut Vec<u8>) -> Handling {
        let Some(data) = event.json() else { return Handling::Overtake };
        match &*data.get("type").map(|kind| kind.name()).unwrap_or_default() {
            b"response.output_text.done" if held.is_empty() => Handling::Hold,
            b"response.content_part.done" | b"response.output_item.done" if closes_same_item(held, data) => {
                Handling::Hold
            }
            b"response.completed" | b"response.incomplete"
                if self.write_ending(held, event, out).is_some() =>
            {
                Handling::Rewritten
            }
            _ => Handling::Pass,
        }
    }
}

/// Some servers leave out the events that close the text and its part.
fn closes_same_item(held: &[Event], data: Value) -> bool {
    let index = |data: Value| data.get("output_index")?.count();
    match held.first() {
        Some(first) => first.json().and_then(index) == index(data),
        None => data.get("item").is_some_and(|item| item.has("type", "message")),
    }
}
