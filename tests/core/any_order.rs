//! Whatever the order of events and whichever host calls fail, a request ends exactly once.

use crate::Rng;
use crate::proxy::{MAX_BODY_BYTES, Proxy, World, answer, good_answer, worker, worker_with};
use llmgw_rag::config::{Admit, Mode};
use llmgw_rag::host::Answer;
use llmgw_rag::telemetry::Outcome;
use llmgw_rag::worker::Worker;
use serde_json::json;
use std::collections::BTreeSet;
use std::rc::Rc;

fn any_answer(rng: &mut Rng, path: &str) -> Answer {
    let error = |status, code| answer(status, &json!({"error": {"message": "No.", "code": code}}));
    match rng.u8(..40) {
        0 => Answer::default(),
        1 => answer(200, &json!({"models": [], "data": [], "collections": [], "passages": []})),
        2 => answer(200, &json!({"collections": ["c"], "passages": []})),
        3 => answer(rng.u16(..), &json!("llmgw_key")),
        4 => error(401, "invalid_api_key"),
        5 => error(404, "collection_not_found"),
        6 | 7 => error(409, "stale_models"),
        8 => {
            let mut damaged = good_answer(path);
            let at = rng.usize(..damaged.body.len());
            let end = damaged.body.len().min(at + rng.usize(..8));
            damaged.body.splice(at..end, (0..rng.u8(..16)).map(|_| rng.u8(..)));
            damaged
        }
        9 => answer(200, &json!({"collections": [], "passages": [], "unrelated": true})),
        10 => {
            let source =
                json!({"document": "d", "ord": 0, "text": "whole ".repeat(6000), "hit": {"text": "h"}});
            answer(200, &json!({"collections": ["c"], "passages": [source, source], "context": 100_000}))
        }
        _ => good_answer(path),
    }
}

/// Runs one request, and names how it ended.
pub fn run(rng: &mut Rng, now: u64, worker: &Rc<Worker>) -> String {
    let padding = " ".repeat(rng.choice([0, 0, 0, 0, MAX_BODY_BYTES - 60, MAX_BODY_BYTES]).unwrap());
    let closer = if rng.u8(..10) == 0 { "" } else { "}" };
    let body = format!(r#"{{"messages":[{{"role":"user","content":"q"}}]{padding}{closer}"#).into_bytes();
    let (knowledge, has_trailers) = (rng.choice(["hr", "hr", "", "", "none"]).unwrap(), rng.u8(..4) == 0);
    let (method, path) = if rng.u8(..10) == 0 {
        ("GET", "/v1/llmgw/passage?source=d%230")
    } else {
        ("POST", "/chat/completions")
    };
    let (key, length) = (format!("llmgw_{}", rng.u8(..9)), body.len().to_string());
    let mut headers =
        vec![(":method", method), (":path", path), ("x-llmgw-key", &key), ("x-llmgw-knowledge", knowledge)];
    headers.extend(rng.bool().then_some(("content-length", &*length)));
    headers.extend(has_trailers.then_some(("trailer", "x")));

    let mut world = World::default();
    (world.now, world.is_http1) = (now, rng.bool());
    world.faults = (rng.u8(..4) == 0).then(|| rng.fork().into());
    let mut proxy = Proxy::new(worker, world, &headers);

    let (mut unsent, mut is_sent, mut answered_early) = (&body[..], false, false);
    loop {
        let can_send = !is_sent && (proxy.world.headers_gone || proxy.reply.is_some());
        if !can_send && proxy.world.pending.is_empty() {
            break;
        }
        proxy.world.now = proxy.world.now.saturating_add_signed(rng.choice([0, 0, 1, 9, 900, -900]).unwrap());
        match rng.u8(..60) {
            0 if !proxy.has_response => {
                answered_early = !proxy.is_forwarded;
                proxy.respond();
            }
            1 => proxy.answer(u32::MAX, &good_answer("/v1/search")),
            ..30 if can_send && unsent.is_empty() && has_trailers => {
                is_sent = true;
                proxy.trailers();
            }
            ..30 if can_send => {
                let frame;
                (frame, unsent) = unsent.split_at(rng.usize(..=2 * unsent.len()).min(unsent.len()));
                is_sent = unsent.is_empty() && !has_trailers && rng.bool();
                proxy.frame(frame, is_sent);
            }
            _ if !proxy.world.pending.is_empty() => {
                let (token, path) = proxy.world.pending.swap_remove(rng.usize(..proxy.world.pending.len()));
                proxy.answer(token, &any_answer(rng, &path));
            }
            _ => {}
        }
    }

    let outcome = proxy.world.outcomes.first().copied();
    assert!(proxy.world.outcomes.len() <= 1 && proxy.world.calls <= 9);
    assert!(
        outcome != Some(Outcome::Unrelated) || knowledge.is_empty(),
        "named collections were passed over"
    );
    assert!(proxy.is_forwarded || proxy.reply.is_some() || answered_early, "it hangs");
    if let Some(reply) = &proxy.reply {
        assert!(proxy.forwarded.is_empty(), "a refused body went on");
        let is_turned_away = worker.config.admit == Admit::Known && matches!(reply.status, 401 | 503);
        assert!(knowledge == "hr" || method == "GET" || is_turned_away, "a default refused");
        assert!(serde_json::from_str::<serde_json::Value>(&reply.body).is_ok());
        return reply.status.to_string();
    }
    let is_shadow = worker.config.mode == Mode::Shadow && knowledge.is_empty();
    if is_shadow || !matches!(outcome, Some(Outcome::Found | Outcome::Nothing | Outcome::NoRoom)) {
        assert!(if proxy.is_forwarded {
            proxy.forwarded == body
        } else {
            body.starts_with(&proxy.forwarded)
        });
        assert!(knowledge != "hr" || proxy.forwarded.is_empty(), "a body went on without its search");
    }
    outcome.map_or(if answered_early { "early" } else { "passed" }, Outcome::name).to_owned()
}

#[test]
fn a_request_ends_exactly_once() {
    let workers = [
        json!({}),
        json!({"placement": "question"}),
        json!({"mode": "shadow", "percent": 70}),
        json!({"admit": "known", "upstream": {"key_env": "k"}}),
    ]
    .map(worker_with);
    let mut endings = BTreeSet::new();
    for seed in 0..12_000 {
        let request = || run(&mut Rng::with_seed(seed), seed * 500, &workers[seed as usize % 4]);
        let attempt = std::panic::catch_unwind(std::panic::AssertUnwindSafe(request));
        endings.insert(attempt.unwrap_or_else(|_| panic!("seed {seed}")));
    }
    for ending in
        "found nothing unrelated no-room skipped unknown-caller left-out shadow-found shadow-skipped passed early \
         200 400 401 404 413 502 503".split(' ')
    {
        assert!(endings.contains(ending), "no request ended in {ending}: {endings:?}");
    }
}

#[test]
fn unannounced_trailers_after_a_chunked_body_are_refused_rather_than_losing_it() {
    let headers = [(":method", "POST"), (":path", "/chat/completions"), ("x-llmgw-key", "llmgw_k")];
    let mut world = World::default();
    world.is_http1 = true;
    let mut proxy = Proxy::new(&worker(), world, &headers);
    proxy.answer_all_well();
    proxy.frame(b"{}", false);
    proxy.trailers();
    assert!(proxy.reply.unwrap().body.contains("Trailer header"));
    assert!(!proxy.is_forwarded);
}

#[test]
fn an_unrelated_message_goes_on_as_sent_and_the_lookup_is_kept() {
    let (worker, body) = (worker(), r#"{"cache_salt":"s", "messages":[{"role":"user","content":"hi"}]}"#);
    let headers = [(":method", "POST"), (":path", "/chat/completions"), ("x-llmgw-key", "llmgw_k")];
    // Two embeddings calls and a search, and a lookup the first time.
    for calls in [4, 3] {
        let mut proxy = Proxy::new(&worker, World::default(), &headers);
        proxy.answer_all_well();
        proxy.frame(body.as_bytes(), true);
        proxy.answer_finding(&json!({"collections": [], "passages": [], "unrelated": true}));
        proxy.respond();
        assert_eq!((&proxy.forwarded[..], proxy.world.calls), (body.as_bytes(), calls));
        assert_eq!(proxy.world.outcomes, [Outcome::Unrelated]);
        assert_eq!(json!(proxy.world.response_headers), json!({"x-llmgw-retrieval": "unrelated"}));
    }
}
