//! Documents from their upload to their search, their move and their backup.

use crate::{
    embedder::{SECRET_HOST, STUCK_MODEL},
    rig::{Rig, eventually},
};
use llmgw_store::testing::Scratch;
use serde_json::json;

on_both_stores!(
    each_write_holds_from_the_next_search,
    a_file_is_read_and_only_its_new_passages_are_embedded,
    a_filter_narrows_the_search,
    a_move_ends_under_writes_and_beside_a_stuck_one,
    a_backup_opens_in_an_empty_store,
);

async fn each_write_holds_from_the_next_search(rig: Rig) {
    for (old, new) in [("apple", "banana"), ("banana", "cherry"), ("cherry", "damson")] {
        rig.acme.put("note", new).await.ok();
        assert_eq!(rig.acme.finds(new).await, ["note"]);
        assert!(rig.acme.finds(old).await.is_empty());
    }
    rig.acme.send("DELETE", "/v1/collections/docs/document?name=note", "").await.ok();
    assert!(rig.acme.finds("damson").await.is_empty());
}

async fn a_file_is_read_and_only_its_new_passages_are_embedded(rig: Rig) {
    let upload = async |days: u32| {
        let file = format!("# Leave\n\nYou have {days} days.\n\n# Travel\n\nTake the train.\n");
        rig.acme.send("PUT", "/v1/collections/docs/file?name=rules.md", file).await.ok()
    };
    assert_eq!(upload(25).await, json!({"passages": 2, "embedded": 2, "warning": null}));
    assert_eq!(upload(30).await, json!({"passages": 2, "embedded": 1, "warning": null}));
    assert!(rig.acme.ask("leave").await.ok()["hits"][0]["text"].as_str().unwrap().contains("30 days"));
    assert_eq!(rig.acme.send("PUT", "/v1/collections/docs/file?name=a.pdf", "not a PDF").await.status, 422);
}

async fn a_filter_narrows_the_search(rig: Rig) {
    rig.acme.put("apples", "Fruit is red").await.ok();
    rig.acme.put("bananas", "Fruit is yellow").await.ok();
    let question = |filter: &str| json!({"collections": ["docs"], "question": "red fruit", "filter": filter});
    let found = rig.acme.post("/v1/query", question(r#"{"initial": "b"}"#)).await.ok();
    assert_eq!(
        (found["hits"].as_array().unwrap().len(), &found["hits"][0]["document"]),
        (1, &json!("bananas"))
    );
    let refusal = rig.acme.post("/v1/query", question("{")).await;
    assert_eq!((refusal.status, &refusal.json()["error"]["code"]), (400, &json!("invalid_filter")));
}

async fn a_move_ends_under_writes_and_beside_a_stuck_one(rig: Rig) {
    for (tenant, model) in [(&rig.globex, STUCK_MODEL), (&rig.acme, "second")] {
        tenant.put("old", "Written before the move").await.ok();
        rig.admin.post("/v1/models", json!({"name": model})).await.ok();
        tenant.send("PATCH", "/v1/collections/docs", json!({"model": model}).to_string()).await.ok();
    }
    let mut written = 0;
    eventually(async || {
        written += 1;
        rig.acme.put(&format!("new{written}"), &format!("Text {written}")).await.ok();
        rig.acme.get("/v1/collections/docs").await.ok()["moving"].is_null()
    })
    .await;
    assert_eq!(rig.acme.get("/v1/collections/docs").await.ok()["documents"], written + 1);
    assert_eq!(rig.acme.finds("written").await, ["old"]);

    eventually(async || rig.globex.get("/v1/collections/docs").await.ok()["moving"]["error"].is_string())
        .await;
    assert!(!rig.globex.get("/v1/collections/docs").await.text.contains(SECRET_HOST));
    rig.globex.put("new", "Written while it is stuck").await.ok();
    assert_eq!(rig.globex.finds("stuck").await, ["new"]);
}

async fn a_backup_opens_in_an_empty_store(rig: Rig) {
    rig.acme.put("plan", "The merger is in May").await.ok();
    let restored = Rig::empty(Scratch::sqlite()).await;
    for line in rig.admin.get("/v1/export").await.text.lines() {
        restored.admin.send("POST", "/v1/import", line.to_owned()).await.ok();
    }
    assert_eq!(
        restored.admin.with_key_of(&rig.acme).ask("merger").await.ok(),
        rig.acme.ask("merger").await.ok()
    );
    assert!(restored.admin.get("/metrics").await.text.contains("embedded_passages_total 0"));
}
