//! For generated bodies, the splice equals a plain decode, edit and encode, and keeps all other bytes.

use crate::Rng;
use crate::proxy::{CONTEXT, Proxy, World};
use llmgw_rag::body::json::Reader;
use llmgw_rag::config::Placement;
use llmgw_rag::worker::Worker;
use serde_json::{Value, json};
use std::rc::Rc;

/// Writes JSON in any of the ways that mean the same.
struct Writer(Rng);

impl Writer {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.0.usize(..items.len())]
    }

    fn spaced(&mut self, json: &str) -> String {
        let spaces = ["", "", "", " ", "\r\n\t "];
        [self.pick(&spaces), json, self.pick(&spaces)].concat()
    }

    fn string(&mut self, text: &str) -> String {
        let spell = |character: char| match self.0.u8(..12) {
            0 => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            1 => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
            _ => {
                let quoted = json!(character).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
        };
        format!("\"{}\"", text.chars().map(spell).collect::<String>())
    }

    fn text(&mut self) -> String {
        let pieces =
            ["\n", "\n", "\\", "\\", "n", "u000a", "\"", "]}", ",", " ", "é", "🙂", "q", "\"messages\":["];
        let text: String = (0..self.0.usize(..6)).map(|_| self.pick(&pieces)).collect();
        self.string(&text)
    }

    fn list(&mut self, items: Vec<String>) -> String {
        let items: Vec<_> = items.iter().map(|item| self.spaced(item)).collect();
        format!("[{}{}]", items.join(","), self.spaced(""))
    }

    /// In any order, with strangers among the members, and some keys given a false value first.
    fn object(&mut self, mut members: Vec<(&str, String)>) -> String {
        if self.0.bool() {
            members.push(("extra", self.anything(2)));
        }
        self.0.shuffle(&mut members);
        if !members.is_empty() && self.0.u8(..4) == 0 {
            members.insert(0, (members[self.0.usize(..members.len())].0, self.anything(1)));
        }
        let mut written = Vec::new();
        for (key, value) in members {
            let key = self.string(key);
            written.push(format!("{}:{}", self.spaced(&key), self.spaced(&value)));
        }
        format!("{{{}{}}}", written.join(","), self.spaced(""))
    }

    fn anything(&mut self, depth: u8) -> String {
        match self.0.u8(..if depth == 0 { 2 } else { 4 }) {
            0 => {
                self.pick(&["null", "true", "-0.10", "1e0", "12345678901234567890123", "{}", "[]"]).to_owned()
            }
            1 => self.text(),
            2 => {
                let items = (0..self.0.u8(..3)).map(|_| self.anything(depth - 1)).collect();
                self.list(items)
            }
            _ => {
                let key = self.pick(&["messages", "cache_salt", "system", "role"]);
                format!("{{\"{key}\":{}}}", self.anything(depth - 1))
            }
        }
    }

    fn content(&mut self) -> String {
        match self.0.u8(..8) {
            0 => "null".to_owned(),
            1..4 => {
                let parts = (0..self.0.u8(..3)).map(|_| {
                    let kind = self.pick(&["text", "text", "image_url"]);
                    let members = vec![("type", self.string(kind)), ("text", self.text())];
                    self.object(members)
                });
                let parts = parts.collect();
                self.list(parts)
            }
            _ => self.text(),
        }
    }

    fn body(&mut self, conversation_key: &str, system_key: &str) -> String {
        let messages = (0..self.0.u8(1..5)).map(|_| {
            let role = self.pick(&["system", "developer", "user", "user", "user", "assistant", "assistant"]);
            let mut members = vec![("role", self.string(role)), ("content", self.content())];
            members.truncate(if self.0.u8(..10) == 0 { 1 } else { 2 });
            self.object(members)
        });
        let messages = messages.collect();
        let mut members = vec![(conversation_key, self.list(messages)), ("model", self.string("m"))];
        if self.0.bool() {
            members.push((system_key, self.content()));
        }
        for _ in 0..self.pick(&[0, 0, 1, 3]) {
            members.push(("cache_salt", self.anything(1)));
        }
        if self.0.u8(..16) == 0 {
            // A long prefix is written back in pieces.
            members.push(("padding", format!("\"{}\"", " ".repeat(17_000))));
        }
        let object = self.object(members);
        self.spaced(&object)
    }
}

fn question(messages: &Value) -> Option<String> {
    messages.as_array()?.iter().rev().find_map(words)
}

fn words(message: &Value) -> Option<String> {
    let content = &Some(message).filter(|message| message["role"] == "user")?["content"];
    let text = match content.as_array() {
        Some(parts) => {
            let texts =
                parts.iter().filter(|part| part["type"] == "text").map(|part| part["text"].as_str().unwrap());
            texts.collect::<Vec<_>>().join("\n")
        }
        None => content.as_str()?.to_owned(),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// What the assistant last said before the question, but for blank parts.
fn answer(messages: &Value) -> Option<String> {
    let earlier = messages.as_array()?.iter().rev().skip_while(|message| words(message).is_none());
    earlier.filter(|message| message["role"] == "assistant").find_map(|message| {
        let mut content = message["content"].clone();
        if let Some(parts) = content.as_array_mut() {
            parts.retain(|part| !part["text"].as_str().unwrap().trim().is_empty());
        }
        words(&json!({"role": "user", "content": content}))
    })
}

fn join(content: &mut Value, text_type: &str) {
    let text = content.as_str().unwrap_or_default().trim_end_matches('\n');
    let joined = format!("{text}\n\n{CONTEXT}");
    match content.as_array_mut() {
        Some(parts) => parts.push(json!({"type": text_type, "text": joined})),
        None => *content = json!(joined),
    }
}

/// In a message's list, the context joins the first text part.
fn join_message(content: &mut Value, text_type: &str) {
    let Some(parts) = content.as_array_mut() else { return join(content, text_type) };
    match parts.iter_mut().find(|part| part["type"] == "text") {
        Some(first) => join(&mut first["text"], text_type),
        None => parts.insert(0, json!({"type": text_type, "text": format!("\n\n{CONTEXT}")})),
    }
}

fn text_type(path: &str) -> &'static str {
    if path == "/v1/responses" { "input_text" } else { "text" }
}

/// The rewrite of the question as the manual describes it.
fn edit_question(messages: &mut Value, path: &str) {
    let messages = messages.as_array_mut().unwrap();
    match &mut messages.iter_mut().rfind(|message| words(message).is_some()).unwrap()["content"] {
        Value::Array(parts) => parts.push(json!({"type": text_type(path), "text": format!("\n\n{CONTEXT}")})),
        text => *text = json!(format!("{}\n\n{CONTEXT}", text.as_str().unwrap())),
    }
}

/// The rewrite of the system prompt as the manual describes it.
fn edit_system(body: &mut Value, path: &str, conversation_key: &str, system_key: &str) {
    let text_type = text_type(path);
    let first = &body[conversation_key][0];
    let leads = (first["role"] == "system" || first["role"] == "developer") && first.get("content").is_some();
    match path {
        "/chat/completions" if leads => join_message(&mut body["messages"][0]["content"], text_type),
        "/chat/completions" => {
            body["messages"].as_array_mut().unwrap().insert(0, json!({"role": "system", "content": CONTEXT}));
        }
        "/v1/responses" if leads && body[system_key].is_null() => {
            join_message(&mut body["input"][0]["content"], text_type)
        }
        _ if body.get(system_key).is_some() => join(&mut body[system_key], text_type),
        _ => body[system_key] = json!(CONTEXT),
    }
}

/// The text of a body without its salts, and how many it had.
fn without_salts(body: &[u8]) -> (Vec<u8>, usize) {
    let (mut members, mut salts) = (Vec::new(), 0);
    let mut reader = Reader::new(body);
    let object = reader.object(|reader, key| {
        let value = reader.value()?;
        match *key.name() == *b"cache_salt" {
            true => salts += 1,
            false => members.extend(&body[key.start..value.end()]),
        }
        Ok(())
    });
    object.unwrap();
    (members, salts)
}

/// Asserts that `after` is `before` with one stretch added, in place of nothing, `null` or newlines.
fn assert_one_insertion(before: &[u8], after: &[u8]) {
    let same = |a: &mut dyn Iterator<Item = (&u8, &u8)>| a.take_while(|(a, b)| a == b).count();
    let start = same(&mut before.iter().zip(after));
    let end = same(&mut before[start..].iter().rev().zip(after.iter().rev()));
    let lost = String::from_utf8_lossy(&before[start..before.len() - end]);
    let is_allowed = lost == "null" || lost.chars().all(|c| "\\nu0aA".contains(c));
    assert!(is_allowed, "{lost} was lost from {}", String::from_utf8_lossy(before));
}

/// Each API's path, and the keys of its conversation and its system prompt.
pub const APIS: [(&str, &str, &str); 3] = [
    ("/chat/completions", "messages", "user"),
    ("/v1/responses", "input", "instructions"),
    ("/v1/messages", "messages", "system"),
];

pub const PLACEMENTS: [&str; 2] = ["system", "question"];

/// Takes a body through a retrieval in which all else works.
pub fn send(worker: &Rc<Worker>, path: &str, body: &[u8]) -> Proxy {
    let headers =
        [(":method", "POST"), (":path", path), ("x-llmgw-key", "llmgw_k"), ("x-llmgw-knowledge", "hr")];
    let mut proxy = Proxy::new(worker, World::default(), &headers);
    proxy.answer_all_well();
    proxy.frame(body, true);
    proxy.answer_all_well();
    proxy
}

/// Asserts that a body got one salt and one insertion, and kept all other bytes.
pub fn assert_spliced(sent: &[u8], forwarded: &[u8]) {
    let (after, salts) = without_salts(forwarded);
    assert_eq!(salts, 1);
    assert_one_insertion(&without_salts(sent).0, &after);
}

/// Checks a generated body against the manual's rewrite, and tells whether it had a question.
pub fn check_generated_body(mut rng: Rng, worker: &Rc<Worker>) -> bool {
    let (path, conversation_key, system_key) = APIS[rng.usize(..APIS.len())];
    let sent = Writer(rng).body(conversation_key, system_key);
    let proxy = send(worker, path, sent.as_bytes());

    let mut expected: Value = serde_json::from_str(&sent).unwrap();
    let Some(question) = question(&expected[conversation_key]) else {
        assert_eq!(proxy.forwarded, sent.as_bytes(), "{sent}");
        return false;
    };
    let searched = proxy.world.searched.unwrap();
    assert_eq!(searched["question"]["text"], question, "{sent}");
    assert_eq!(searched["answer"], json!(answer(&expected[conversation_key])), "{sent}");
    let forwarded: Value = serde_json::from_slice(&proxy.forwarded).unwrap();
    match worker.config.placement {
        Placement::System => edit_system(&mut expected, path, conversation_key, system_key),
        Placement::Question => edit_question(&mut expected[conversation_key], path),
    }
    assert_eq!(forwarded["cache_salt"].as_str().map(str::len), Some(32), "{sent}");
    expected["cache_salt"] = forwarded["cache_salt"].clone();
    assert_eq!(forwarded, expected, "{sent}");
    assert_spliced(sent.as_bytes(), &proxy.forwarded);
    true
}

#[test]
fn the_splice_is_a_plain_edit_that_keeps_all_other_bytes() {
    for worker in PLACEMENTS.map(crate::proxy::worker_placing) {
        let edited = (0..3000).filter(|&seed| check_generated_body(Rng::with_seed(seed), &worker)).count();
        assert!(edited > 1000, "only {edited} bodies had a question");
    }
}

#[test]
fn each_step_of_a_tool_loop_starts_with_the_bytes_of_the_step_before() {
    let steps = [
        r#"{"role":"assistant","content":null,"tool_calls":[]},{"role":"tool","content":TEXT}"#,
        r#"{"type":"function_call","arguments":"{}"},{"type":"function_call_output","output":TEXT}"#,
        r#"{"role":"assistant","content":[]},{"role":"user","content":[{"type":"tool_result","content":TEXT}]}"#,
    ];
    let worker = crate::proxy::worker_placing("question");
    for seed in 0..300 {
        let mut writer = Writer(Rng::with_seed(seed));
        let api = writer.0.usize(..APIS.len());
        let (path, conversation_key, _) = APIS[api];
        let question =
            writer.pick(&[r#""q\n""#, r#"[{"type":"text","text":"q"}]"#, r#"{"type":"text","text":"q"}"#]);
        let mut sent = format!(
            r#"{{"{conversation_key}":[{{"role":"user","content":{}}},{{"role":"user","content":{question}}}"#,
            writer.content()
        );
        let mut before = Vec::new();
        for _ in 0..4 {
            let proxy = send(&worker, path, format!("{sent}]}}").as_bytes());
            assert_eq!(proxy.world.outcomes, [llmgw_rag::telemetry::Outcome::Found], "{sent}");
            assert!(proxy.forwarded.starts_with(&before), "{sent}");
            before = proxy.forwarded.strip_suffix(b"]}").unwrap().to_vec();
            sent += &format!(",{}", steps[api].replace("TEXT", &writer.text()));
        }
    }
}

#[test]
fn a_message_that_starts_as_sdks_write_it_is_read_to_its_end() {
    let worker = crate::proxy::worker_placing("system");
    for (message, question) in [
        (r#"{"role":"user","content":"b" }"#, Some("b")),
        (r#"{"role":"user","content": "b","name":"n","content":"c"}"#, Some("c")),
        (r#"{"role":"user","content":"b","role":"assistant"}"#, Some("a")),
        (r#"{"role":"assistant","content":"b"}"#, Some("a")),
        (r#"{"role":"assistant","content":"b","role":"user"}"#, Some("b")),
        (r#"{"role":"user","content":"b",}"#, None),
        (r#"{"role":"user","content":"b"]"#, None),
    ] {
        let sent = format!(r#"{{"messages":[{{"role":"user","content":"a"}},{message}]}}"#);
        let searched = send(&worker, "/chat/completions", sent.as_bytes()).world.searched;
        assert_eq!(searched.as_ref().and_then(|it| it["question"]["text"].as_str()), question, "{sent}");
    }
}

#[test]
fn quoted_text_reads_back_as_it_was() {
    let characters: Vec<_> = ('\0'..'\u{81}').chain(['é', '🙂']).collect();
    for seed in 0..2000 {
        let mut writer = Writer(Rng::with_seed(seed));
        let run = |_| format!("{}{}", writer.pick(&characters), "a".repeat(writer.0.usize(..40)));
        let text: String = (0..seed % 6).map(run).collect();
        assert_eq!(serde_json::from_str::<String>(&llmgw_rag::body::json::quote(&text)).unwrap(), text);
    }
}

#[test]
fn the_reader_and_serde_agree_on_what_is_json() {
    let mut accepted = 0;
    for seed in 0..20_000 {
        let mut writer = Writer(Rng::with_seed(seed));
        let mut json = writer.anything(4).into_bytes();
        // Raw control characters in strings are left to the model server.
        json.retain(|byte| !byte.is_ascii_control());
        let at = writer.0.usize(..json.len());
        let stray = writer.pick(b"{}[],:\"\\0-.eu ");
        json.splice(at..at + writer.0.usize(..2), writer.0.bool().then_some(stray));

        let mut reader = Reader::new(&json);
        let ours = reader.value().and_then(|_| reader.finish()).is_ok();
        let text = String::from_utf8_lossy(&json);
        assert_eq!(ours, serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "seed {seed}: {text}");
        accepted += usize::from(ours);
    }
    assert!((2000..18_000).contains(&accepted));
}
