//! Citations in generated responses: what a client reads, wherever the frames are cut, and how soon.

use crate::Rng;
use crate::proxy::{MAX_BODY_BYTES, Proxy, World, answer, good_answer, worker};
use llmgw_rag::worker::Worker;
use serde_json::{Value, json};
use std::rc::Rc;

const CHAT: &str = "/chat/completions";
const RESPONSES: &str = "/v1/responses";
const MESSAGES: &str = "/v1/messages";
const LIST: &str = "\n\nSources:\n\n1. [Leave](https://a.example/l.pdf#page=3), p. 3, 2024-03-01\n2. b.md";
const ADDRESSES: [&str; 2] =
    ["https://a.example/l.pdf#page=3", "/v1/llmgw/passage?collection=c1&document=b.md&ord=1"];

/// A request that has been given two passages, at the start of its response.
fn answering(worker: &Rc<Worker>, path: &str, style: &str, is_stream: bool) -> Proxy {
    let headers = [
        (":method", "POST"),
        (":path", path),
        ("x-llmgw-key", "llmgw_k"),
        ("x-llmgw-knowledge", "hr"),
        ("x-llmgw-sources", style),
    ];
    let mut proxy = Proxy::new(worker, World::default(), &headers);
    proxy.answer_all_well();
    proxy.frame(br#"{"input":"q","messages":[{"role":"user","content":"q"}]}"#, true);
    let found = json!({"collections": ["c1"], "passages": [
        {"document": "l.pdf", "ord": 0, "text": "a", "page": 3, "title": "Leave", "date": "2024-03-01", "url": "https://a.example/l.pdf"},
        {"collection": "c1", "document": "b.md", "ord": 1, "text": "b", "url": "javascript://%0Aalert(1)"},
    ]});
    while let Some((token, path)) = proxy.world.pending.pop() {
        proxy.answer(token, &if path == "/v1/search" { answer(200, &found) } else { good_answer(&path) });
    }
    let content_type = if is_stream { "text/event-stream" } else { "application/json" };
    let headers = [(":status", "200"), ("content-type", content_type)];
    proxy.world.response_headers = headers.map(|(name, value)| (name.into(), value.into())).into();
    proxy.respond();
    proxy
}

struct Case {
    path: &'static str,
    style: &'static str,
    is_stream: bool,
    tokens: Vec<String>,
    calls_tool: bool,
    /// The response's events, or its one value.
    units: Vec<String>,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let path = [CHAT, RESPONSES, MESSAGES][seed as usize % 3];
        let (style, is_stream) =
            (["links", "annotations"][seed as usize / 3 % 2], !(seed / 6).is_multiple_of(3));
        let words = ["é🙂", " [2]", "\"}]", "\\", "\n\ndata: ", " [", "1]", "{"];
        let mut tokens = vec!["A".to_owned()];
        tokens.extend((0..rng.usize(..4)).map(|_| rng.choice(words).unwrap().to_owned()));
        let calls_tool = rng.u8(..4) == 0;
        let (whole, events) = match path {
            CHAT => chat(&tokens, calls_tool, &mut rng),
            RESPONSES => responses(&tokens, calls_tool, &mut rng),
            _ => messages(&tokens, calls_tool, &mut rng),
        };
        let newline = rng.choice(["\n", "\n", "\r\n", "\r"]).unwrap();
        let (space, is_pretty) = (rng.choice(["", " "]).unwrap(), rng.u8(..5) == 0);
        let json = |value: &Value| if is_pretty { format!("{value:#}") } else { value.to_string() };
        let mut units = Vec::new();
        for event in &events {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
            let data = event.as_str().map_or_else(|| json(event), str::to_owned);
            units.extend((rng.u8(..8) == 0).then(|| ": alive\n\n".to_owned()));
            units.push(format!("{name}data:{space}{}\n\n", data.replace('\n', "\ndata:")));
        }
        let units = match is_stream {
            true => units.iter().map(|unit| unit.replace('\n', newline)).collect(),
            false => vec![format!("{space}{}{newline}", json(&whole))],
        };
        Self { path, style, is_stream, tokens, calls_tool, units }
    }

    fn relay<'a>(&self, worker: &Rc<Worker>, frames: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut proxy = answering(worker, self.path, self.style, self.is_stream);
        // No frame is the last, as when trailers follow.
        String::from_utf8(frames.into_iter().flat_map(|frame| proxy.response_frame(frame, false)).collect())
            .unwrap()
    }
}

fn chat(tokens: &[String], calls_tool: bool, rng: &mut Rng) -> (Value, Vec<Value>) {
    let chunk = |delta, reason: Value| json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    let calls = if calls_tool { json!([{"index": 0, "id": "t"}]) } else { json!([]) };
    let mut events = vec![chunk(json!({"role": "assistant", "content": null}), Value::Null)];
    events.extend(tokens.iter().map(|token| chunk(json!({"content": token}), Value::Null)));
    events.extend(calls_tool.then(|| chunk(json!({"tool_calls": calls}), Value::Null)));
    match rng.u8(..4) {
        0 => events.last_mut().unwrap()["choices"][0]["finish_reason"] = json!("stop"),
        1 => events.push(chunk(json!({}), json!("stop"))),
        2 => events.push(chunk(json!({"content": null, "annotations": null}), json!("length"))),
        _ => {}
    }
    events.extend([json!({"choices": [], "usage": {}}), json!("[DONE]")]);
    let message = json!({"content": tokens.concat(), "tool_calls": calls, "annotations": null});
    (json!({"choices": [{"index": 0, "message": message}]}), events)
}

fn responses(tokens: &[String], calls_tool: bool, rng: &mut Rng) -> (Value, Vec<Value>) {
    let part = json!({"type": "output_text", "text": tokens.concat(), "annotations": []});
    let item = json!({"type": "message", "id": "i", "content": [part]});
    let at = |kind: &str, name: &str, value: Value| json!({"type": format!("response.{kind}"), "item_id": "i", "output_index": 1, "content_index": 0, name: value});
    let mut output = vec![json!({"type": "reasoning"}), item.clone()];
    let mut events = vec![json!({"type": "response.output_item.done", "output_index": 0, "item": output[0]})];
    events.extend(tokens.iter().map(|token| at("output_text.delta", "delta", json!(token))));
    let closing = [
        at("output_text.done", "text", json!(tokens.concat())),
        at("content_part.done", "part", part),
        json!({"type": "response.output_item.done", "output_index": 1, "item": item}),
    ];
    events.extend(closing.into_iter().skip(rng.choice([0, 0, 2, 3]).unwrap()));
    if calls_tool {
        output.push(json!({"type": "function_call"}));
        events.push(json!({"type": "response.output_item.added", "output_index": 2, "item": output[2]}));
    }
    let whole = json!({"output": output});
    events
        .push(json!({"type": rng.choice(["response.completed", "response.incomplete"]), "response": whole}));
    events.iter_mut().zip(0..).for_each(|(event, n)| event["sequence_number"] = json!(n));
    (whole, events)
}

fn messages(tokens: &[String], calls_tool: bool, rng: &mut Rng) -> (Value, Vec<Value>) {
    let start =
        |index, kind| json!({"type": "content_block_start", "index": index, "content_block": {"type": kind}});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let delta = |token| json!({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": token}});
    let mut content = vec![json!({"type": "thinking"}), json!({"type": "text", "text": tokens.concat()})];
    let mut events = vec![start(0, "thinking"), stop(0), start(1, "text")];
    events
        .extend(tokens.iter().map(delta).chain([stop(1)]).chain(rng.bool().then(|| json!({"type": "ping"}))));
    if calls_tool {
        content.push(json!({"type": "tool_use"}));
        events.extend([start(2, "tool_use"), stop(2)]);
    }
    events.extend([json!({"type": "message_delta"}), json!({"type": "message_stop"})]);
    (json!({"content": content}), events)
}

fn parse_events(stream: &str) -> Vec<Value> {
    let data = |event: &str| event.lines().filter_map(|line| line.strip_prefix("data:")).collect::<String>();
    let stream = stream.replace("\r\n", "\n").replace('\r', "\n");
    let events = stream.split("\n\n").map(data).filter(|data| !data.is_empty());
    events.map(|data| serde_json::from_str(&data.replace("[DONE]", "null")).unwrap()).collect()
}

/// The text and the citations, in each of the places that a client might read them from.
fn readings(case: &Case, received: &str) -> Vec<(String, Vec<Value>)> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let read = |holder: &Value, text, citations| {
        (holder[text].as_str().unwrap().to_owned(), list(&holder[citations]))
    };
    if !case.is_stream {
        let whole: Value = serde_json::from_str(received).unwrap();
        return vec![match case.path {
            CHAT => read(&whole["choices"][0]["message"], "content", "annotations"),
            RESPONSES => read(&whole["output"][1]["content"][0], "text", "annotations"),
            _ => read(&whole["content"][1], "text", "citations"),
        }];
    }
    let (mut text, mut citations, mut repeats, mut is_closed) =
        (String::new(), Vec::new(), Vec::new(), false);
    for (number, event) in parse_events(received).iter().enumerate() {
        let (choice, delta, before) = (&event["choices"][0], &event["delta"], (text.len(), citations.len()));
        text.extend(
            [&choice["delta"]["content"], delta, &delta["text"]].into_iter().filter_map(Value::as_str),
        );
        citations.extend(list(&choice["delta"]["annotations"]));
        citations.extend(
            [&event["annotation"], &delta["citation"]].into_iter().filter(|it| it.is_object()).cloned(),
        );
        assert!(!is_closed || before == (text.len(), citations.len()), "added after its end: {event}");
        assert!(case.path != RESPONSES || event["sequence_number"] == number);
        let parts =
            [&event["part"], &event["item"]["content"][0], &event["response"]["output"][1]["content"][0]];
        repeats.extend(
            parts.into_iter().filter(|part| part.is_object()).map(|part| read(part, "text", "annotations")),
        );
        assert!(event["type"] != "response.output_text.done" || event["text"] == text);
        is_closed |= choice["finish_reason"].is_string()
            || event["type"] == "response.output_text.done"
            || (event["type"] == "content_block_stop" && event["index"] == 1);
    }
    repeats.into_iter().chain([(text, citations)]).collect()
}

#[test]
fn a_client_reads_the_answer_and_its_sources_and_a_tool_call_as_it_was() {
    let worker = worker();
    for seed in 0..1800 {
        let case = Case::new(seed);
        let (sent, answer) = (case.units.concat(), case.tokens.concat());
        let received = case.relay(&worker, [sent.as_bytes()]);
        if case.calls_tool {
            let without_pings =
                |stream| parse_events(stream).into_iter().filter(|event| event["type"] != "ping");
            assert!(
                without_pings(&received).eq(without_pings(&sent)) && received.len() == sent.len(),
                "seed {seed}"
            );
            assert!(received == sent || sent.contains("ping") || sent.contains("alive"), "seed {seed}");
            continue;
        }
        for (text, citations) in readings(&case, &received) {
            if case.style == "links" {
                assert_eq!((text, citations), (answer.clone() + LIST, Vec::new()), "seed {seed}");
                continue;
            }
            assert_eq!((&text, citations.len()), (&answer, 2), "seed {seed}");
            for ((citation, address), mark) in citations.iter().zip(ADDRESSES).zip(["[1]", "[2]"]) {
                let citation = citation.get("url_citation").unwrap_or(citation);
                assert_eq!(citation.get("url").unwrap_or(&citation["source"]), address, "seed {seed}");
                let start = text.find(mark).map(|at| text[..at].chars().count());
                let expected = json!(start.map_or([0, 0], |start| [start, start + 3]));
                let offsets = json!([citation["start_index"], citation["end_index"]]);
                assert!(case.path == MESSAGES || offsets == expected, "seed {seed}");
            }
        }
    }
}

#[test]
fn every_split_into_frames_gives_the_same_bytes() {
    let worker = worker();
    for seed in 0..108 {
        let (case, mut rng) = (Case::new(seed), Rng::with_seed(seed));
        let sent = case.units.concat().into_bytes();
        let expected = case.relay(&worker, [&sent[..]]);
        for cut in 0..=sent.len() {
            assert_eq!(
                case.relay(&worker, [&sent[..cut], &sent[cut..]]),
                expected,
                "seed {seed}, cut at {cut}"
            );
        }
        for len in 1..20 {
            assert_eq!(case.relay(&worker, sent.chunks(len)), expected, "seed {seed}, frames of {len}");
            let frames = sent.split_inclusive(|_| rng.usize(..len * 8) == 0);
            assert_eq!(case.relay(&worker, frames), expected, "seed {seed}");
        }
    }
}

#[test]
fn each_token_goes_on_with_the_frame_that_completes_it() {
    let worker = worker();
    for case in (0..600).map(Case::new).filter(|case| case.is_stream) {
        let (mut proxy, mut sent, mut received) =
            (answering(&worker, case.path, case.style, true), String::new(), Vec::new());
        for unit in &case.units {
            sent += unit;
            received.extend(proxy.response_frame(unit.as_bytes(), false));
            let streamed = |stream: &str| readings(&case, stream).pop().unwrap().0;
            assert!(streamed(str::from_utf8(&received).unwrap()).starts_with(&streamed(&sent)), "{sent}");
        }
    }
}

#[test]
fn a_response_that_breaks_off_loses_no_byte() {
    let worker = worker();
    for case in (0..36).map(Case::new) {
        // Up to where the first addition could go.
        let sent = case.units.concat();
        let endings = [
            "\"stop\"",
            "\"length\"",
            "[DONE]",
            "response.completed",
            "response.incomplete",
            "message_delta",
        ];
        let end =
            endings.iter().filter_map(|ending| sent.find(ending)).min().unwrap_or(sent.trim_end().len() - 1);
        for cut in 0..=end {
            let mut proxy = answering(&worker, case.path, case.style, case.is_stream);
            let mut received = proxy.response_frame(&sent.as_bytes()[..cut], false);
            received.extend(proxy.response_frame(b"", true));
            assert_eq!(received.len(), cut, "{sent}");
        }
    }
}

#[test]
fn a_damaged_response_causes_no_panic_and_is_never_shortened() {
    let worker = worker();
    for seed in 0..6000 {
        let (case, mut rng) = (Case::new(seed), Rng::with_seed(seed));
        let mut sent = case.units.concat().into_bytes();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..sent.len() - 8);
            sent.splice(at..at + rng.usize(..8), rng.choice(*b"{}[]\",:\n\r\\9\xFF"));
        }
        let received = answering(&worker, case.path, case.style, case.is_stream).response_frame(&sent, true);
        assert!(received.len() >= sent.len(), "seed {seed}");
    }
}

#[test]
fn a_response_too_large_to_hold_goes_on_as_sent() {
    let worker = worker();
    for len in [MAX_BODY_BYTES - 60, 3 * MAX_BODY_BYTES] {
        let sent = json!({"choices": [{"message": {"content": "a".repeat(len)}}]}).to_string();
        let mut proxy = answering(&worker, CHAT, "links", false);
        let received: Vec<_> =
            sent.as_bytes().chunks(1000).flat_map(|frame| proxy.response_frame(frame, false)).collect();
        assert!(received == sent.as_bytes());
    }
}

#[test]
fn links_stay_out_of_json_and_out_of_code() {
    let worker = worker();
    for (text, added) in [
        (" {\n \"days\": 27}", ""),
        ("[{\"days\": 27}]", ""),
        ("```json\n{\"days\": 27}\n```\n", ""),
        (" \n", ""),
        ("[1] says 27 days [2]", LIST),
        ("```json\n{}\n```\nThat is all.", LIST),
        ("Run:\n```sh\nls", &format!("\n```{LIST}")),
    ] {
        let sent = json!({"choices": [{"message": {"content": text}}]}).to_string();
        let received = answering(&worker, CHAT, "links", false).response_frame(sent.as_bytes(), true);
        let received: Value = serde_json::from_slice(&received).unwrap();
        assert_eq!(received["choices"][0]["message"]["content"], format!("{text}{added}"));
    }
}
