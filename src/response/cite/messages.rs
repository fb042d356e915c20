//! Citations in Anthropic's Messages. In a stream, a text block's closing event waits for the next event, which
//! tells whether a tool call follows.

use super::{Addition, AnswerText, Citations, Citer, Handling, Source};
use crate::body::json::{Value, quote};
use crate::body::splice::Splice;
use crate::response::events::{Event, write_typed};

struct MessagesCiter {
    citations: Citations,
    /// The text of the block that is open or was last closed, if that is a text block.
    text: Option<AnswerText>,
    calls_tool: bool,
}

pub fn new(citations: Citations) -> Box<dyn Citer> {
    Box::new(MessagesCiter { citations, text: None, calls_tool: false })
}

/// Of Anthropic's kinds of citation, the one that needs no document in the request.
fn citation(source: &Source, index: usize, _: (usize, usize)) -> String {
    let (address, title, text) = (quote(&source.address), quote(source.title()), quote(&source.passage.text));
    format!(
        r#"{{"type":"search_result_location","source":{address},"title":{title},"cited_text":{text},"search_result_index":{index},"start_block_index":0,"end_block_index":1}}"#
    )
}

impl MessagesCiter {
    /// The deltas that go before `stop`, the event that closes the answer's last block.
    fn write_deltas(&mut self, stop: Option<&Event>, out: &mut Vec<u8>) -> Option<()> {
        let index = stop?.json()?.get("index")?.count()?;
        let deltas = match self.citations.addition(&self.text.take()?, citation)? {
            Addition::Text(text) => vec![format!(r#""text_delta","text":"{text}""#)],
            Addition::Annotations(all) => {
                all.iter().map(|it| format!(r#""citations_delta","citation":{it}"#)).collect()
            }
        };
        for delta in deltas {
            write_typed(
                "content_block_delta",
                &format!(r#""index":{index},"delta":{{"type":{delta}}}"#),
                out,
            );
        }
        Some(())
    }
}

impl Citer for MessagesCiter {
    fn whole(&mut self, response: Value) -> Vec<Splice> {
        let blocks = response.items_of("content");
        let calls_tool = blocks.iter().any(|block| block.has("type", "tool_use"));
        let cite = |&block: &Value| {
            let text = AnswerText::of(block.get("text"));
            Some(self.citations.addition(&text, citation)?.splice(block, ("text", "citations")))
        };
        blocks.last().filter(|_| !calls_tool).and_then(cite).into_iter().collect()
    }

    fn event(&mut self, event: &Event, held: &[Event], out: &mut Vec<u8>) -> Handling {
        let Some(data) = event.json() else { return Handling::Overtake };
        match &*data.get("type").map(|kind| kind.name()).unwrap_or_default() {
            b"ping" => return Handling::Overtake,
            b"content_block_start" => {
                let block = data.get("content_block");
                self.calls_tool |= block.is_some_and(|block| block.has("type", "tool_use"));
                self.text =
                    block.filter(|block| block.has("type", "text")).map(|it| AnswerText::of(it.get("text")));
            }
            b"content_block_delta" => {
                if let (Some(text), Some(delta)) = (&mut self.text, data.get("delta")) {
                    text.push(delta.get("text"));
                }
            }
            b"content_block_stop" if self.text.is_some() && !self.calls_tool => return Handling::Hold,
            b"message_delta" | b"message_stop" if self.write_deltas(held.last(), out).is_some() => {
                held.iter().chain([event]).for_each(|event| event.write(Vec::new(), out));
                return Handling::Rewritten;
            }
            _ => {}
        }
        Handling::Pass
    }
}
