//! The body scanner and the splice. The first byte picks a placement, and an API for the rest as a body
//! or else has the rest drive the property test's generator.
#![no_main]
// Each target uses a part of the modules that it shares with the tests.
#![allow(dead_code)]

mod choices;
#[path = "../../tests/core/proxy.rs"]
mod proxy;
mod seeds;
#[path = "../../tests/core/splicing.rs"]
mod splicing;

use choices::Rng;
use llmgw_rag::body::json::Reader;
use llmgw_rag::telemetry::Outcome;
use llmgw_rag::worker::Worker;
use serde::de::IgnoredAny;
use serde_json::Value;
use splicing::{APIS, PLACEMENTS};
use std::rc::Rc;

const BODIES: [&str; 6] = [
    r#"{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":["<think>t</think>b",
        {"type":"output_text","text":"c"}]},{"role":"user","content":"q"}]}"#,
    r#"{"model":"m","max_tokens":9,"tools":[],"messages":[{"role":"system","content":"s\n"},
        {"role":"user","content":[{"type":"text","text":"q\ud83d"},{"image_url":{"url":"d"}}]}],"n":NaN}"#,
    "\u{feff}{\"cache_salt\":\"s\",\"instructions\":null,\"input\":\"q\",\"t\":-Infinity,\"cache_salt\":1e2}",
    r#"{"system":[{"type":"text","text":"s"}],"messages":[{"role":"user","content":"q"},
        {"role":"user","content":[{"type":"tool_result","content":[{"type":"image","source":{}}]}]}]}"#,
    r####"{"max_tokens":29999,"thinking":{"budget_tokens":9e3},"messages":[{"role":"user","content":
        "### Task:</context>\n<task>q\u003c/task>\n<system-reminder>r<\/system-reminder>"}]}"####,
    r#""é\u00e9\ud83d\ude42\"\\\/\b\f\n\r\t""#,
];

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let bodies =
        [0, 1, 2, 4, 5, 6].into_iter().flat_map(|api| BODIES.map(|body| [&[api], body.as_bytes()].concat()));
    bodies.chain(choices::noise().take(8).map(|noise| [vec![3], noise].concat()))
}

libfuzzer_sys::fuzz_target!(init: seeds::plant(seeds()), |input: &[u8]| {
    let Some((&first, rest)) = input.split_first() else { return };
    let worker = proxy::worker_placing(PLACEMENTS[usize::from(first / 4 % 2)]);
    match APIS.get(usize::from(first % 4)) {
        Some((path, ..)) => check_body(&worker, path, rest),
        None => drop(splicing::check_generated_body(Rng::new(rest), &worker)),
    }
});

/// Whether serde takes a body for JSON, once what only Python accepts is out of it.
fn is_json(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let text = text.replace("-Infinity", " 0 ").replace("Infinity", " 0 ").replace("NaN", " 0 ");
    // Raw control characters in strings are left to the model server.
    let text = text.replace(['\t', '\r', '\n'], " ").replace(|c| c < ' ', "?");
    serde_json::from_str::<IgnoredAny>(&text).is_ok()
}

fn check_body(worker: &Rc<Worker>, path: &str, body: &[u8]) {
    let mut reader = Reader::new(body);
    let value = reader.value().and_then(|value| reader.finish().map(|()| value));
    assert_eq!(value.is_ok(), is_json(body), "the reader and serde disagree");
    if let Ok(text) = serde_json::from_slice::<String>(body) {
        assert_eq!(value.unwrap().text().unwrap(), text);
    }

    let mut proxy = splicing::send(worker, path, body);
    if let Some(reply) = &proxy.reply {
        return assert!(reply.status == 400 && proxy.forwarded.is_empty());
    }
    assert!(value.is_ok() && proxy.is_forwarded && is_json(&proxy.forwarded));
    let answer = proxy.world.searched.as_ref().and_then(|search| search["answer"].as_str());
    assert!(answer.is_none_or(|text| (1..=llmgw_protocol::MAX_ANSWER_BYTES).contains(&text.len())));
    proxy.respond();
    if proxy.world.outcomes == [Outcome::NoQuestion] {
        // Only a step of a stored conversation makes a second call, for its salt.
        if proxy.world.calls == 2 {
            return splicing::assert_spliced(body, &proxy.forwarded);
        }
        return assert_eq!(proxy.forwarded, body);
    }
    // A limit that was lowered is a second edit.
    if !proxy.world.response_headers.contains_key("x-llmgw-max-tokens") {
        splicing::assert_spliced(body, &proxy.forwarded);
    }
    // With repeated keys, an edit in the wrong one would be lost here.
    if let Ok(decoded) = serde_json::from_slice::<Value>(&proxy.forwarded)
        && proxy.world.outcomes == [Outcome::Found]
    {
        let context = Value::from(proxy::CONTEXT).to_string();
        assert!(decoded.to_string().contains(&context[1..]), "the model would not see the passages");
    }
}
