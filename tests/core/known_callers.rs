//! For how long the service's word for a caller holds, on a clock that the tests set.

use crate::proxy::{Proxy, Shared, World, answer, worker_with};
use llmgw_rag::host::Answer;
use llmgw_rag::worker::Worker;
use serde_json::json;
use std::rc::Rc;

const MINUTE: u64 = 60_000;

fn vouches() -> Answer {
    answer(200, &json!({"models": []}))
}

fn refuses() -> Answer {
    answer(401, &json!({"error": {"message": "No.", "code": "invalid_api_key"}}))
}

fn is_down() -> Answer {
    Answer { status: Some(503), retry_after: None, body: b"no healthy upstream".to_vec() }
}

fn worker_of(cluster: &str) -> Rc<Worker> {
    worker_with(json!({"admit": "known", "upstream": {"key_env": "sk"}, "retrieval": {"cluster": cluster}}))
}

/// Every request meets a worker that has seen none before.
#[derive(Default)]
struct Envoy(Shared);

impl Envoy {
    fn start(&self, worker: &Rc<Worker>, key: &str, now: u64) -> Proxy {
        let mut world = World::default();
        (world.now, world.shared) = (now, Rc::clone(&self.0));
        let key = format!("llmgw_{key}");
        Proxy::new(worker, world, &[(":method", "GET"), (":path", "/v1/models"), ("x-llmgw-key", &key)])
    }

    fn ask(&self, key: &str, now: u64, service: &Answer) -> (u16, u32) {
        finish(self.start(&worker_of("kb"), key, now), service)
    }
}

/// The status, and the number of calls.
fn finish(mut proxy: Proxy, service: &Answer) -> (u16, u32) {
    while let Some((token, _)) = proxy.world.pending.pop() {
        assert!(!proxy.world.headers_gone);
        proxy.answer(token, service);
    }
    let has_key = proxy.world.request_headers.iter().any(|(_, value)| value == "Bearer sk");
    assert_eq!([has_key, proxy.world.headers_gone], [proxy.reply.is_none(); 2]);
    (proxy.reply.map_or(200, |reply| reply.status), proxy.world.calls)
}

#[test]
fn a_revocation_holds_within_thirty_seconds_and_then_through_an_outage() {
    let envoy = Envoy::default();
    assert_eq!(envoy.ask("a", 0, &vouches()), (200, 1));
    assert_eq!(envoy.ask("a", 29_999, &refuses()), (200, 0));
    assert_eq!(envoy.ask("a", 30_000, &refuses()), (401, 1));
    assert_eq!(envoy.ask("a", 30_001, &is_down()), (401, 1));
    assert_eq!(envoy.ask("a", 30_002, &vouches()), (200, 1));
}

#[test]
fn a_known_caller_outlasts_fifteen_minutes_of_outage_and_no_more() {
    let envoy = Envoy::default();
    envoy.ask("a", 0, &vouches());
    for now in [30_000, 14 * MINUTE, 15 * MINUTE - 1] {
        assert_eq!(envoy.ask("a", now, &is_down()), (200, 1));
        assert_eq!(envoy.ask("b", now, &is_down()), (503, 1));
    }
    assert_eq!(envoy.ask("a", 15 * MINUTE, &is_down()), (503, 1));
}

#[test]
fn an_expiry_ends_the_trust_also_in_an_outage() {
    for lifetime in [3000, 2 * MINUTE] {
        let envoy = Envoy::default();
        let mut slow = envoy.start(&worker_of("kb"), "a", 0);
        slow.world.now = 900;
        finish(slow, &answer(200, &json!({"models": [], "expires_in_ms": lifetime})));
        assert_eq!(envoy.ask("a", lifetime - 1, &is_down()).0, 200);
        assert_eq!(envoy.ask("a", lifetime, &is_down()).0, 401);
    }
}

#[test]
fn a_late_answer_does_not_undo_a_refusal() {
    let envoy = Envoy::default();
    envoy.ask("a", 0, &vouches());
    let mut slow = envoy.start(&worker_of("kb"), "a", MINUTE);
    envoy.ask("a", MINUTE + 5, &refuses());
    slow.world.now = MINUTE + 9;
    finish(slow, &vouches());
    assert_eq!(envoy.ask("a", MINUTE + 10, &is_down()).0, 401);
}

#[test]
fn one_services_word_counts_for_nothing_with_another() {
    let envoy = Envoy::default();
    envoy.ask("a", 0, &vouches());
    assert_eq!(finish(envoy.start(&worker_of("other"), "a", 1), &refuses()), (401, 1));
    assert_eq!(envoy.ask("a", 2, &refuses()), (200, 0));
}

#[test]
fn a_caller_who_was_turned_away_is_asked_about_again_after_five_seconds() {
    let (envoy, worker) = (Envoy::default(), worker_of("kb"));
    assert_eq!(finish(envoy.start(&worker, "a", 0), &refuses()), (401, 1));
    assert_eq!(finish(envoy.start(&worker, "a", 4999), &vouches()), (401, 0));
    assert_eq!(finish(envoy.start(&worker, "a", 5000), &vouches()), (200, 1));
}

#[test]
fn made_up_keys_take_no_room_and_known_ones_a_bounded_amount() {
    let (envoy, worker) = (Envoy::default(), worker_of("kb"));
    let held = || envoy.0.borrow().values().map(|(bytes, _)| bytes.len()).sum::<usize>();
    envoy.ask("a", 0, &vouches());
    let (before, refusal, word) = (held(), refuses(), vouches());
    for n in 0..20_000 {
        finish(envoy.start(&worker, &format!("made-up-{n}"), 1), &refusal);
    }
    assert_eq!((held(), envoy.ask("a", MINUTE, &is_down()).0), (before, 200));
    for n in 0..80_000 {
        finish(envoy.start(&worker, &n.to_string(), MINUTE), &word);
    }
    assert!((1 << 20..=2 << 20).contains(&held()), "{}", held());
}
