//! When defaults are skipped at once, for whom, and how they come back.

use crate::proxy::{Proxy, World, answer, good_answer, worker, worker_with};
use llmgw_rag::host::Answer;
use llmgw_rag::telemetry::Outcome::{self, Found, Skipped};
use llmgw_rag::worker::Worker;
use serde_json::json;
use std::rc::Rc;

type Service<'a> = &'a dyn Fn(&str) -> Answer;

fn timeout() -> Answer {
    Answer { status: Some(504), retry_after: None, body: b"upstream request timeout".to_vec() }
}

fn error(status: u16, code: &str) -> Answer {
    answer(status, &json!({"error": {"message": "No.", "code": code}}))
}

fn failing_at(failing: &str, failure: &Answer) -> impl Fn(&str) -> Answer {
    move |path| if path == failing { failure.clone() } else { good_answer(path) }
}

fn start(worker: &Rc<Worker>, mut world: World, key: &str, knowledge: &str, now: u64) -> Proxy {
    world.now = now;
    let key = format!("llmgw_{key}");
    let target = [(":method", "POST"), (":path", "/chat/completions")];
    Proxy::new(worker, world, &[target, [("x-llmgw-key", &key), ("x-llmgw-knowledge", knowledge)]].concat())
}

/// The outcome, and whether any call was made.
fn finish(mut proxy: Proxy, service: Service) -> (Outcome, bool) {
    let serve = |proxy: &mut Proxy| {
        while let Some((token, path)) = proxy.world.pending.pop() {
            proxy.answer(token, &service(&path));
        }
    };
    serve(&mut proxy);
    proxy.frame(br#"{"messages":[{"role":"user","content":"q"}]}"#, true);
    serve(&mut proxy);
    (proxy.world.outcomes[0], proxy.world.calls > 0)
}

fn ask(worker: &Rc<Worker>, key: &str, now: u64, service: Service) -> (Outcome, bool) {
    finish(start(worker, World::default(), key, "", now), service)
}

#[test]
fn after_repeated_silence_one_request_in_five_seconds_tries_until_one_is_answered() {
    for failure in [timeout(), error(503, "store_unavailable")] {
        let (worker, down) = (worker(), |_: &str| failure.clone());
        for (key, now) in [("a", 0), ("b", 1), ("c", 2), ("d", 3)] {
            assert_eq!(ask(&worker, key, now, &down), (Skipped, true));
        }
        for now in [503, 5002] {
            assert_eq!(ask(&worker, "e", now, &good_answer), (Skipped, false));
        }
        let trial = start(&worker, World::default(), "f", "", 5003);
        assert_eq!(ask(&worker, "e", 5004, &good_answer), (Skipped, false));
        assert_eq!(finish(trial, &good_answer), (Found, true));
        assert_eq!(ask(&worker, "e", 5005, &good_answer), (Found, true));
    }
}

#[test]
fn named_collections_are_always_tried_and_their_answer_ends_the_suspension() {
    let worker = worker();
    for key in ["a", "b", "c", "d"] {
        ask(&worker, key, 0, &|_| timeout());
    }
    assert_eq!(ask(&worker, "e", 1000, &good_answer), (Skipped, false));
    assert_eq!(finish(start(&worker, World::default(), "e", "hr", 1000), &good_answer), (Found, true));
    assert_eq!(ask(&worker, "e", 1000, &good_answer), (Found, true));
}

#[test]
fn one_tenants_failures_cost_no_other_its_default() {
    for (path, failure) in [
        ("/v1/resolve", error(503, "overloaded")),
        ("/v1/embeddings", error(503, "overloaded")),
        ("/v1/embeddings", Answer { status: Some(429), ..timeout() }),
        ("/v1/search", error(503, "index_loading")),
        ("/v1/search", error(400, "invalid_filter")),
        ("/v1/search", error(500, "oops")),
        ("/v1/search", timeout()),
    ] {
        let worker = worker();
        for step in 1..=200 {
            ask(&worker, &format!("tenant-{}", step % 7), step * 100, &failing_at(path, &failure));
            if step % 20 == 0 {
                assert_eq!(ask(&worker, "other", step * 100, &good_answer), (Found, true), "{failure:?}");
            }
        }
    }
}

#[test]
fn a_caller_whose_own_searches_time_out_stops_waiting_for_them() {
    let (worker, silence) = (worker(), timeout());
    let slow = failing_at("/v1/search", &silence);
    assert_eq!([0, 1, 2, 3, 600].map(|now| ask(&worker, "a", now, &slow).1), [true, true, true, true, false]);
    assert_eq!(ask(&worker, "a", 5003, &good_answer), (Found, true));
}

#[test]
fn a_silent_embeddings_server_is_skipped_while_callers_are_still_checked() {
    let (worker, silence) = (worker_with(json!({"admit": "known"})), timeout());
    let shared = World::default().shared;
    let start = |key, now| {
        let mut world = World::default();
        world.shared = Rc::clone(&shared);
        start(&worker, world, key, "", now)
    };
    for (key, now) in [("a", 0), ("b", 28_000), ("c", 28_000), ("d", 28_000)] {
        assert_eq!(finish(start(key, now), &failing_at("/v1/embeddings", &silence)), (Skipped, true));
    }
    assert_eq!(finish(start("a", 29_000), &good_answer), (Skipped, false));
    assert_eq!(finish(start("a", 30_000), &|_| error(401, "invalid_api_key")), (Outcome::Refused, true));
    assert_eq!(finish(start("b", 33_000), &good_answer), (Found, true));
}
