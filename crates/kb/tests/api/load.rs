//! One tenant takes all that it can get, and the others go on.

use crate::{
    embedder::HELD,
    rig::{MAX_SEARCHES, Rig, eventually},
};
use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};
use serde_json::json;
use std::convert::Infallible;
use tokio::task::JoinSet;

on_both_stores!(
    a_flood_of_searches_is_shed_and_its_room_is_freed_when_it_leaves,
    stalled_uploads_hold_up_no_other_tenant_and_no_revocation,
    a_heading_is_not_copied_whole_into_every_passage,
    a_document_that_cannot_fit_the_budget_is_refused_with_the_cause,
);

async fn a_flood_of_searches_is_shed_and_its_room_is_freed_when_it_leaves(rig: Rig) {
    let mut flood = JoinSet::new();
    for _ in 0..3 * MAX_SEARCHES {
        let acme = rig.acme.clone();
        flood.spawn(async move { acme.ask(HELD).await });
    }
    for _ in 0..2 * MAX_SEARCHES {
        let shed = flood.join_next().await.unwrap().unwrap();
        assert_eq!((shed.status, &shed.json()["error"]["code"]), (503, &json!("overloaded")));
    }
    rig.globex.ask("anything").await.ok();
    flood.abort_all();
    eventually(async || rig.acme.ask("anything").await.status == 200).await;
}

async fn stalled_uploads_hold_up_no_other_tenant_and_no_revocation(rig: Rig) {
    let (mut flood, part) = (JoinSet::new(), Bytes::from(vec![b'a'; 8 << 20]));
    for number in 0..20 {
        let (acme, path) = (rig.acme.clone(), format!("/v1/collections/docs/file?name={number}.txt"));
        let stalled = stream::iter([Ok::<_, Infallible>(part.clone())]).chain(stream::pending());
        flood.spawn(async move { acme.send("PUT", &path, Body::from_stream(stalled)).await });
    }
    assert_eq!(flood.join_next().await.unwrap().unwrap().status, 503);
    assert_eq!(rig.acme.put("small", "One line").await.status, 503);
    rig.globex.put("small", "One line").await.ok();
    rig.admin.revoke(&rig.acme).await;
}

async fn a_heading_is_not_copied_whole_into_every_passage(rig: Rig) {
    let section = json!({"headings": ["title ".repeat(20_000)], "text": "Some words of text. ".repeat(500)});
    let path = "/v1/collections/docs/document?name=long";
    let passages =
        rig.acme.send("PUT", path, json!({"sections": [section]}).to_string()).await.ok()["passages"]
            .as_u64()
            .unwrap();
    assert!(passages > 5 && (rig.acme.get(path).await.text.len() as u64) < passages * 8000);
}

async fn a_document_that_cannot_fit_the_budget_is_refused_with_the_cause(rig: Rig) {
    let file: String = (0..60_000).map(|number| format!("# Part {number}\n\nText\n\n")).collect();
    let refusal = rig.acme.send("PUT", "/v1/collections/docs/file?name=wide.md", file).await;
    assert!(refusal.status == 413 && refusal.text.contains("--memory"), "{}", refusal.text);
    rig.acme.put("small", "One line").await.ok();
}
