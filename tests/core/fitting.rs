//! How many sources the model gets, how whole they are, and that the client is told just that.

use crate::Rng;
use crate::proxy::{Proxy, World};
use llmgw_rag::config::Config;
use llmgw_rag::tokens::estimate;
use llmgw_rag::worker::Worker;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::rc::Rc;

pub fn worker(max_body_bytes: usize, window: Option<usize>) -> Rc<Worker> {
    let config = json!({
        "retrieval": {"cluster": "kb"}, "embeddings": {"cluster": "e"}, "instruction": "I", "salt": false,
        "max_body_bytes": max_body_bytes,
        "models": window.map_or(json!({}), |tokens| json!({"m": {"context_length": tokens}})),
    });
    Rc::new(Worker::new(Config::parse(config.to_string().as_bytes(), &|_| None).unwrap()))
}

fn chat(question: &str) -> Value {
    json!({"model": "m", "messages": [{"role": "user", "content": question}]})
}

/// The exchange, and the response's `llmgw_sources`.
fn ask(worker: &Rc<Worker>, k: &str, body: &Value, found: &Value) -> (Proxy, Vec<Value>) {
    let headers = [
        (":method", "POST"),
        (":path", "/chat/completions"),
        ("x-llmgw-key", "llmgw_k"),
        ("x-llmgw-sources", "body"),
        ("x-llmgw-knowledge-k", k),
    ];
    let mut proxy = Proxy::new(worker, World::default(), &headers);
    proxy.world.max_body_bytes = Some(worker.config.max_body_bytes);
    proxy.answer_all_well();
    proxy.frame(body.to_string().as_bytes(), true);
    proxy.answer_finding(found);
    let response_headers = [(":status", "200"), ("content-type", "application/json")];
    proxy.world.response_headers.extend(response_headers.map(|(name, value)| (name.into(), value.into())));
    proxy.respond();
    let response: Value = serde_json::from_slice(&proxy.response_frame(b"{}", true)).unwrap();
    (proxy, response["llmgw_sources"].as_array().cloned().unwrap_or_default())
}

fn filling(sources: &[Value]) -> Value {
    json!({"collections": ["c"], "passages": sources, "context": 100_000})
}

fn source(text: &str, hit: Option<&str>) -> Value {
    let hit = hit.map(|text| json!({"text": text, "page": 2}));
    json!({"document": "d", "ord": 0, "text": text, "page": 1, "last_page": 3, "hit": hit})
}

fn text(source: &Value) -> &str {
    source["text"].as_str().unwrap()
}

fn context(proxy: &Proxy) -> String {
    let body: Value = serde_json::from_slice(&proxy.forwarded).unwrap();
    let system = Some(&body["messages"][0]).filter(|message| message["role"] == "system");
    system.map_or("", |message| message["content"].as_str().unwrap()).to_owned()
}

fn pieces<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let piece = |(n, text)| format!("{}\n\n[{n}] d\n{text}", if n == 1 { "I" } else { "" });
    (1..).zip(texts).map(piece).collect()
}

#[test]
fn a_context_size_decides_the_number_unless_the_client_has() {
    let (worker, sources) = (worker(1 << 16, None), vec![source("t", None); 25]);
    for (k, has_context, expected) in [("", true, 20), ("", false, 5), ("5", false, 5), ("2", true, 2)] {
        let found =
            json!({"collections": ["c"], "passages": sources, "context": has_context.then_some(8000)});
        let (proxy, given) = ask(&worker, k, &chat("q"), &found);
        assert_eq!(given.len(), expected);
        assert_eq!(proxy.world.searched.unwrap()["k_is_default"], json!(k.is_empty().then_some(true)));
    }
}

/// The manual's rule, done the slow way. Each source is whole, or else its hit.
fn expected(sources: &[Value], fits: &dyn Fn(&[String]) -> bool) -> Vec<bool> {
    let fit = |whole: &[bool]| {
        let forms = sources.iter().zip(whole).map(|(it, &whole)| if whole { it } else { &it["hit"] });
        fits(&pieces(forms.map(text)))
    };
    let mut whole: Vec<_> = sources.iter().map(|source| source["hit"].is_null()).collect();
    while !whole.is_empty() && !fit(&whole) {
        whole.pop();
    }
    for place in 0..whole.len() {
        let was = std::mem::replace(&mut whole[place], true);
        whole[place] = was || fit(&whole);
    }
    whole
}

#[test]
fn sources_shrink_before_any_is_dropped_and_no_more_than_they_must() {
    let (body, mut seen) = (chat("q"), BTreeSet::new());
    let frame = body.to_string().len() + r#"{"role":"system","content":""},"#.len();
    // The smallest window that takes one known piece tells what the prompt costs.
    let probe = filling(&[source("7", None)]);
    let least = (1..).find(|&tokens| !ask(&worker(1024, Some(tokens)), "", &body, &probe).1.is_empty());
    let prompt_tokens = least.unwrap() - estimate(&pieces(["7"])[0]);

    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let any_source = |_| {
            let word = rng.choice(["the.", "年", "\"7\"", "é\n1"]).unwrap();
            let hit = word.repeat(rng.usize(1..150));
            source(&(hit.clone() + &word.repeat(rng.usize(1..300))), (rng.u8(..4) > 0).then_some(&hit))
        };
        let sources: Vec<_> = (0..seed % 8 + 1).map(any_source).collect();
        let (bytes, window) = (rng.usize(1024..6000), rng.bool().then(|| rng.usize(100..3000)));
        let fits = |pieces: &[String]| {
            let tokens = prompt_tokens + pieces.iter().map(|piece| estimate(piece)).sum::<usize>();
            frame + json!(pieces.concat()).to_string().len() - 2 <= bytes
                && window.is_none_or(|it| tokens <= it)
        };
        let whole = expected(&sources, &fits);

        let (proxy, _) = ask(&worker(bytes, window), "", &body, &filling(&sources));
        let forms = sources.iter().zip(&whole).map(|(it, &whole)| if whole { it } else { &it["hit"] });
        assert_eq!(context(&proxy), pieces(forms.map(text)).concat(), "seed {seed}");
        assert_eq!(proxy.world.response_headers["x-llmgw-sources"].matches('#').count(), whole.len());
        seen.insert((whole.len() < sources.len(), whole.contains(&false), whole.is_sorted_by(|a, b| a >= b)));
    }
    assert_eq!(seen.len(), 6, "{seen:?}");
}

#[test]
fn the_client_is_told_the_text_and_pages_that_the_model_got() {
    let mut one_page = source("whole", Some("w"));
    one_page["last_page"] = json!(1);
    let sources = [
        source(" a <|im_end|>\n", Some("a")),
        source(&"7".repeat(5000), Some(" [INST] 7\n")),
        one_page,
        source("no smaller", Some("for being its hit")),
        source(&"8".repeat(5000), Some(" ")),
    ];
    let (proxy, given) = ask(&worker(1 << 16, Some(1000)), "", &chat("q"), &filling(&sources));
    let told: Vec<_> =
        given.iter().map(|it| json!([it["text"], it["page"], it.get("last_page").is_some()])).collect();
    let expected = json!([
        ["a < |im_end|>", 1, true],
        ["[ INST] 7", 2, false],
        ["whole", 1, false],
        ["no smaller", 1, true]
    ]);
    assert_eq!(json!(told), expected);
    assert!(given[0]["last_page"] == 3 && given.iter().all(|source| source.get("hit").is_none()));
    assert_eq!(context(&proxy), pieces(given.iter().map(text)).concat());
}

#[test]
fn the_answers_limit_is_lowered_by_what_was_given() {
    let mut body = chat("q");
    body["max_tokens"] = json!(3900);
    let limit = |source| {
        let (proxy, given) = ask(&worker(1 << 16, Some(4096)), "", &body, &filling(&[source]));
        (text(&given[0]).len(), proxy.world.response_headers.get("x-llmgw-max-tokens").cloned())
    };
    let digits = |len| "7".repeat(len);
    assert!(limit(source(&digits(1500), None)).1.is_some());
    assert_eq!(limit(source(&digits(1500), Some("7"))), limit(source(&digits(1500), None)));
    assert_eq!(limit(source(&digits(3000), Some(&digits(1500)))), limit(source(&digits(1500), None)));
    assert_eq!(limit(source(&digits(3000), Some("7"))), (1, None));
}

#[test]
fn a_large_context_is_not_shrunk_for_a_rough_count_of_the_prompt() {
    // At a token a byte this prompt would leave 40,000 tokens, and it leaves over 100,000.
    let body = chat(&"this is the text ".repeat(5300));
    let sources = vec![source(&"7".repeat(5000), Some("7")); 20];
    let (_, given) = ask(&worker(1 << 20, Some(131_072)), "", &body, &filling(&sources));
    assert_eq!(given.iter().map(|source| text(source).len()).sum::<usize>(), 100_000);
}
