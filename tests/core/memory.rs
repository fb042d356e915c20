//! However many requests are under way, the module holds no more than its pools allow.

use crate::proxy::{Proxy, World, worker};
use llmgw_rag::telemetry::Outcome;
use llmgw_rag::worker::Worker;
use serde_json::json;
use std::rc::Rc;

fn begin(worker: &Rc<Worker>, knowledge: &str) -> Proxy {
    begin_citing(worker, knowledge, "header")
}

fn begin_citing(worker: &Rc<Worker>, knowledge: &str, sources: &str) -> Proxy {
    let mut world = World::default();
    world.is_http1 = true;
    let headers = [
        (":method", "POST"),
        (":path", "/chat/completions"),
        ("x-llmgw-key", "llmgw_k"),
        ("x-llmgw-knowledge", knowledge),
        ("x-llmgw-sources", sources),
    ];
    let mut proxy = Proxy::new(worker, world, &headers);
    proxy.answer_all_well();
    proxy
}

#[test]
fn uploads_past_the_pool_wait_in_envoy_and_lose_nothing() {
    let (worker, padding) = (worker(), "x".repeat(25_000));
    let start = |_| {
        let mut proxy = begin(&worker, "hr");
        proxy.frame(format!(r#"{{"pad":"{padding}"#).as_bytes(), false);
        proxy
    };
    let mut uploads: Vec<_> = (0..2000).map(start).collect();
    uploads.iter_mut().for_each(|proxy| proxy.frame(padding.as_bytes(), false));
    let in_module = uploads.iter().filter(|proxy| proxy.world.buffer.is_empty()).count();
    assert!((60 << 20..=64 << 20).contains(&(in_module * 2 * padding.len())), "{in_module}");
    for proxy in &mut uploads {
        proxy.frame(br#"","messages":[{"role":"user","content":"q"}]}"#, true);
        proxy.answer_all_well();
        assert_eq!(proxy.world.outcomes, [Outcome::Found]);
        let body: serde_json::Value = serde_json::from_slice(&proxy.forwarded).unwrap();
        assert_eq!(body["pad"], padding.repeat(2));
    }
    assert!(start(0).world.buffer.is_empty(), "the pool was not given back");
}

#[test]
fn retrievals_past_the_pool_fail_until_one_ends() {
    let worker = worker();
    let mut admitted: Vec<_> =
        (0..10_000).map(|_| begin(&worker, "hr")).take_while(|proxy| proxy.reply.is_none()).collect();
    assert!((8000..8192).contains(&admitted.len()), "{}", admitted.len());
    let refusal = begin(&worker, "hr").reply.unwrap();
    assert!(refusal.status == 503 && refusal.body.contains("gateway_overloaded"));
    assert_eq!(begin(&worker, "").world.outcomes, [Outcome::Skipped]);
    admitted.pop();
    assert!(begin(&worker, "hr").reply.is_none());
}

#[test]
fn the_largest_context_is_charged_to_the_pool_while_its_response_waits() {
    // The widest character, and the one that grows most when it is escaped.
    for (character, place, bytes) in
        [("🙂", "annotations", 800_000), ("🙂", "body", 400_000), ("\u{1}", "body", 600_000)]
    {
        let worker = crate::fitting::worker(1 << 20, None);
        let hit = json!({"text": character.repeat(4999)});
        let source = json!({"document": "d", "ord": 0, "text": character.repeat(5000), "hit": hit});
        let mut waiting = begin_citing(&worker, "hr", place);
        waiting.world.max_body_bytes = Some(1 << 20);
        waiting.frame(br#"{"messages":[{"role":"user","content":"q"}]}"#, true);
        waiting
            .answer_finding(&json!({"collections": ["c"], "passages": vec![source; 20], "context": 100_000}));
        assert_eq!(waiting.world.outcomes, [Outcome::Found]);

        let admitted = || {
            let all = (0..10_000).map(|_| begin(&worker, "hr")).take_while(|proxy| proxy.reply.is_none());
            all.collect::<Vec<_>>()
        };
        let _filling_the_pool = admitted();
        drop(waiting);
        let charged = admitted().len() * llmgw_rag::limits::RETRIEVAL_BYTES;
        assert!(charged.abs_diff(bytes) < 64 << 10, "{place}: {charged}");
    }
}
