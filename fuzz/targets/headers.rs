//! Header parsing. The input is lines of `NAME VALUE`, where a name that starts with `@` is a property of
//! Envoy's. It is also sent, escaped, as a collection's name, a document's name and a group.
#![no_main]

mod seeds;

use std::rc::Rc;

use llmgw_rag::config::Config;
use llmgw_rag::exchange::Exchange;
use llmgw_rag::host::{Call, Edit, Host, Step};
use llmgw_rag::request::caller::Caller;
use llmgw_rag::request::headers::Headers;
use llmgw_rag::request::intent::Intent;
use llmgw_rag::request::mcp;
use llmgw_rag::telemetry::{Outcome, Timer};
use llmgw_rag::worker::Worker;
use serde_json::{Value, json};

const SEEDS: [&str; 6] = [
    ":method POST\n:path /v1/llmgw/mcp\nx-api-key llmgw_k\nx-llmgw-project p\n@cluster_name kb",
    ":method GET\n:path /v1/llmgw/mcp?a\nauthorization Bearer jwt\nx-llmgw-identity x\n@sub ada\n@cluster_name kb",
    ":method POST\n:path /v1/chat%2Fcompletions?a\nauthorization Bearer llmgw_k\nx-llmgw-knowledge a, %C3%A9\n\
     x-llmgw-knowledge a\nx-llmgw-knowledge-k 20\nx-llmgw-project a/b\nx-llmgw-sources body\ncontent-length 9",
    ":method POST\n:path /v1/messages\nx-api-key llmgw_k\napi-key llmgw_k\nx-llmgw-knowledge-filter {}\n\
     content-encoding identity\ntrailer x\nx-request-id 1\nx-b3-spanid 2",
    ":method GET\n:path /v1/llmgw/passage?source=a%252Fb%231&collection=c+d\nx-llmgw-key llmgw_k\n\
     authorization Basic x\nx-llmgw-knowledge none",
    ":method POST\n:path /v1/responses\nauthorization Bearer jwt\n@sub ada\n@iss i\n@user bo\n@teams a, b\n\
     @groups \u{1}\0\0\0\u{2}\0\0\0\0\0\0\0hr\0\0\n@uri_san_peer_certificate spiffe://a",
];

fn config() -> Config {
    let identity = json!({
        "jwt": {"payload_key": "p"}, "ext_authz": {"subject_key": "user", "groups_key": "teams"}, "mtls": true,
    });
    let config = json!({
        "retrieval": {"cluster": "kb", "secret_env": "gateway"}, "embeddings": {"cluster": "e"},
        "upstream": {"key_env": "server"}, "identity": identity,
    });
    Config::parse(config.to_string().as_bytes(), &|name| Some(format!("{name}-secret"))).unwrap()
}

libfuzzer_sys::fuzz_target!(init: seeds::plant(SEEDS.map(Vec::from)), |input: &[u8]| {
    let worker = Rc::new(Worker::new(config()));
    check_request(input, &worker);
    if let Ok(text) = std::str::from_utf8(input)
        && (1..=1024).contains(&text.len())
    {
        check_round_trips(text, &worker.config);
    }
});

type Lines = Vec<(String, Vec<u8>)>;

/// Keeps the headers as the model server would get them, and checks each callout.
#[derive(Default)]
struct Recorder {
    properties: Lines,
    forwarded: Lines,
    offered: Lines,
    calls: u32,
}

impl Host for Recorder {
    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        let name = format!("@{}", path.last()?);
        self.properties.iter().find(|(known, _)| *known == name).map(|(_, value)| value.clone())
    }
    fn set_request_header(&mut self, name: &str, value: Option<&str>) {
        self.forwarded.retain(|(known, _)| known != name);
        self.forwarded.extend(value.map(|value| (name.to_owned(), value.into())));
    }
    fn offer_to_route(&mut self, name: &str, value: &str) {
        self.offered.push((name.to_owned(), value.into()));
    }
    fn call(&mut self, call: &Call) -> Option<u32> {
        let body = serde_json::from_slice::<Value>(call.body).unwrap().to_string();
        for (name, value) in &call.headers {
            assert!(value.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{name} is unfit to send");
            if *name == "authorization" && !value.starts_with("Bearer llmgw_") {
                assert_eq!(*value, "Bearer gateway-secret", "a token that is not ours went to the service");
                assert!(body.contains("\"identity\":") && !self.properties.is_empty());
            }
        }
        self.calls += 1;
        Some(self.calls)
    }
    fn now_ms(&self) -> u64 {
        0
    }
    fn request_body(&self, _: usize) -> Option<Vec<u8>> {
        None
    }
    fn response_header(&self, _: &str) -> Option<Vec<u8>> {
        None
    }
    fn shared(&self, _: &str) -> (Vec<u8>, Option<u32>) {
        (Vec::new(), None)
    }
    fn set_shared(&mut self, _: &str, _: &[u8], _: Option<u32>) -> bool {
        true
    }
    fn edit_request_frame(&mut self, _: &Edit) {}
    fn set_response_header(&mut self, _: &str, _: Option<&str>) {}
    fn count(&mut self, _: Outcome) {}
    fn time(&mut self, _: Timer, _: u64) {}
    fn set_log_field(&mut self, _: &str, _: &str) {}
    fn warn(&mut self, _: &str) {}
}

fn check_request(input: &[u8], worker: &Rc<Worker>) {
    let line = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
        Some((String::from_utf8_lossy(name).to_ascii_lowercase(), value[1..].to_vec()))
    };
    let lines = input.split(|&byte| byte == b'\n').filter_map(line);
    let (properties, mut sent): (Lines, Lines) = lines.partition(|(name, _)| name.starts_with('@'));
    // Envoy refuses these itself.
    sent.retain(|(_, value)| !value.iter().any(|byte| byte.is_ascii_control() && *byte != b'\t'));
    let headers = Headers(sent.iter().map(|(name, value)| (name.as_bytes(), &value[..])).collect());
    let mut host = Recorder { properties, forwarded: sent.clone(), ..Recorder::default() };
    let caller = Caller::of(&headers, &worker.config, &host);
    let step = Exchange::new(Rc::clone(worker)).on_request_headers(&headers, true, &mut host);

    let is_secret = |line: &&(String, Vec<u8>)| line.1.ends_with(b"gateway-secret");
    assert!(host.forwarded.iter().filter(is_secret).all(|line| sent.contains(line)), "the secret leaked");
    let is_for_service = host.property(&["cluster_name"]).is_some_and(|name| name == b"kb");
    if is_for_service && headers.target().0.ends_with(b"/v1/llmgw/mcp") {
        assert!(step == Step::Proceed && host.calls == 0);
        return check_mcp(&host, caller.as_ref());
    }
    assert!(host.offered.is_empty(), "credentials were offered to another route");
    let is_as_sent = host.forwarded.iter().all(|line| sent.contains(line));
    assert!(is_as_sent, "the server's key was given before the service had answered");
    for (name, value) in &host.forwarded {
        assert!(!name.starts_with("x-llmgw-"), "{name} reached the model server");
        let value = String::from_utf8_lossy(value);
        if let (Some(Caller::Key(key, _)), "authorization" | "x-api-key" | "api-key") = (&caller, &**name) {
            assert!(value.trim_ascii() != key && !value.ends_with(&format!(" {key}")), "the key leaked");
        }
    }
    let method = headers.first(":method").unwrap_or_default();
    let has = |name| headers.first(name).is_some();
    match step {
        Step::Wait => assert_eq!(host.calls, 1, "it waits for nothing"),
        Step::Proceed => assert_eq!(host.calls, 0),
        Step::Splice(_) => panic!("an edit before the body"),
        Step::Reply(reply) => {
            assert!(serde_json::from_str::<Value>(&reply.body).is_ok_and(|body| body["error"].is_object()));
            let asks = has("x-llmgw-knowledge") || has("x-llmgw-knowledge-filter");
            assert!(method == b"GET" || (method == b"POST" && asks), "refused without having asked");
        }
    }
    if let Intent::Chat(chat) = Intent::of(&headers, caller.as_ref(), &worker.config) {
        let names = &chat.selection.collections;
        assert!(method == b"POST" && caller.is_some() && names.len() <= 32);
        assert!(names.iter().enumerate().all(|(at, name)| !name.is_empty() && !names[..at].contains(name)));
        assert!(chat.options.map_or(names.is_empty(), |options| (1..=20).contains(&options.k)));
    }
}

/// The service is told of the caller, and of nobody else.
fn check_mcp(host: &Recorder, caller: Option<&Caller>) {
    let lines = |among: &Lines, name: &str| -> Vec<_> {
        let named = among.iter().filter(|(known, _)| known == name);
        named.map(|(_, value)| String::from_utf8_lossy(value).into_owned()).collect()
    };
    let token = caller.map(|caller| match caller {
        Caller::Key(key, _) => format!("Bearer {key}"),
        Caller::Identity(_) => "Bearer gateway-secret".to_owned(),
    });
    for name in ["authorization", llmgw_protocol::GATEWAY_HEADER] {
        assert!(lines(&host.forwarded, name).is_empty(), "{name} would follow the request to any route");
    }
    assert_eq!(lines(&host.offered, mcp::AUTHORIZATION_STATE), Vec::from_iter(token));
    let has_user = matches!(caller, Some(Caller::Key(_, Some(_))));
    assert_eq!(
        lines(&host.offered, mcp::GATEWAY_STATE),
        Vec::from_iter(has_user.then_some("gateway-secret"))
    );
    let identities = lines(&host.forwarded, llmgw_protocol::IDENTITY_HEADER);
    assert_eq!(identities.len(), usize::from(has_user || matches!(caller, Some(Caller::Identity(_)))));
    assert!(identities.concat().bytes().all(|byte| byte.is_ascii_graphic()), "an identity is unfit to send");
}

/// Whatever a client escapes, or Envoy encodes, comes back as it was.
fn check_round_trips(text: &str, config: &Config) {
    let escaped: String = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let intent = |method: &str, path: &str| {
        let knowledge = format!("first,, {escaped}\t,first");
        let lines = [(":method", method), (":path", path), ("x-llmgw-knowledge", &knowledge)];
        let headers = Headers(lines.map(|(name, value)| (name.as_bytes(), value.as_bytes())).into());
        Intent::of(&headers, Some(&Caller::Key("llmgw_k".into(), None)), config)
    };
    let Intent::Chat(chat) = intent("POST", "/v1/messages") else { panic!("a name was refused") };
    let mut expected = vec!["first", text];
    expected.dedup();
    assert_eq!(chat.selection.collections, expected);

    let path = format!("/v1/llmgw/passage?ord=7&document={escaped}");
    let Intent::Passage(request) = intent("GET", &path) else { panic!("a document was refused") };
    assert_eq!((&*request.document, request.ord), (text, 7));

    if !text.contains(char::is_control) {
        let lengths = [1, text.len() as u32, 0].map(u32::to_le_bytes).concat();
        let list = [&lengths, text.as_bytes(), &[0, 0]].concat();
        let host = Recorder { properties: vec![("@groups".into(), list)], ..Recorder::default() };
        let Some(Caller::Identity(identity)) = Caller::of(&Headers(Vec::new()), config, &host) else {
            panic!("a group was not read")
        };
        assert_eq!(identity.groups, [text]);
    }
}
