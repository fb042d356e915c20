//! Who may do what.

use crate::{
    embedder::{BROKEN, HELD, SECRET_HOST},
    rig::Rig,
};
use serde_json::json;

on_both_stores!(
    every_route_refuses_an_unknown_key,
    another_tenants_collection_does_not_exist,
    a_key_revoked_during_its_upload_stores_nothing,
    a_search_in_progress_misses_what_is_added_behind_a_new_restriction,
    only_the_administrator_is_shown_an_errors_detail,
    a_default_that_loses_its_last_collection_uncovers_the_one_above,
);

async fn every_route_refuses_an_unknown_key(rig: Rig) {
    rig.admin.revoke(&rig.acme).await;
    let document = rig.admin.get("/openapi.json").await.ok();
    let mut tried = 0;
    for (path, methods) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| path.starts_with("/v1/"))
    {
        for method in methods.as_object().unwrap().keys() {
            let reply = rig.acme.send(&method.to_uppercase(), &path.replace(['{', '}'], ""), "{}").await;
            assert_eq!(reply.status, 401, "{method} {path}: {}", reply.text);
            tried += 1;
        }
    }
    assert!(tried > 40, "{tried}");
}

async fn another_tenants_collection_does_not_exist(rig: Rig) {
    rig.acme.put("plan", "The merger is in May").await.ok();
    assert!(rig.globex.finds("merger").await.is_empty());
    let id = rig.acme.get("/v1/collections/docs").await.ok()["id"].as_str().unwrap().to_owned();
    for name in [&id, "acme%2Fdocs"] {
        for (method, route) in [
            ("GET", ""),
            ("DELETE", ""),
            ("GET", "/documents"),
            ("GET", "/document?name=plan"),
            ("DELETE", "/document?name=plan"),
            ("PUT", "/file?name=a.md"),
        ] {
            assert_eq!(
                rig.globex.send(method, &format!("/v1/collections/{name}{route}"), "text").await.status,
                404,
                "{method} {route}"
            );
        }
    }
    let question = json!({"collections": [id], "question": "merger"});
    assert_eq!(rig.globex.post("/v1/query", question.clone()).await.status, 404);
    assert_eq!(
        rig.globex.post("/v1/explain", json!({"query": question, "as": {"place": "acme"}})).await.status,
        403
    );
    assert_eq!(rig.globex.get("/v1/keys").await.status, 403);
    assert_eq!(rig.acme.finds("merger").await, ["plan"]);
}

async fn a_key_revoked_during_its_upload_stores_nothing(rig: Rig) {
    let revocation = async {
        rig.embedder.until_holding().await;
        rig.admin.revoke(&rig.acme).await;
        // A request keeps the catalog that it began with for a quarter of a second.
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        rig.embedder.release();
    };
    let (upload, ()) = tokio::join!(rig.acme.put("late", HELD), revocation);
    assert_eq!(upload.status, 401);
    assert_eq!(rig.admin.get("/v1/collections/acme%2Fdocs").await.ok()["documents"], 0);
}

async fn a_search_in_progress_misses_what_is_added_behind_a_new_restriction(rig: Rig) {
    rig.acme.put("canteen", "Soup is served at noon").await.ok();
    let meanwhile = async {
        rig.embedder.until_holding().await;
        let restriction = json!({"collection": "acme/docs", "prefix": "hr/", "readers": ["group:hr"]});
        rig.admin.post("/v1/restrictions", restriction).await.ok();
        rig.acme.put("hr/plan", "The merger is in May").await.ok();
        rig.embedder.release();
    };
    let question = json!({"collections": ["docs"], "question": format!("merger {HELD}")});
    let (found, ()) = tokio::join!(rig.acme.post("/v1/query", question), meanwhile);
    assert!(found.text.contains("Soup") && !found.text.contains("merger"), "{}", found.text);
}

async fn only_the_administrator_is_shown_an_errors_detail(rig: Rig) {
    let question = json!({"collections": ["acme/docs"], "question": BROKEN});
    let (tenant, admin) =
        (rig.acme.post("/v1/query", question.clone()).await, rig.admin.post("/v1/query", question).await);
    assert_eq!((tenant.status, admin.status), (502, 502));
    assert!(
        !tenant.text.contains(SECRET_HOST) && admin.text.contains(SECRET_HOST),
        "{} {}",
        tenant.text,
        admin.text
    );
}

async fn a_default_that_loses_its_last_collection_uncovers_the_one_above(rig: Rig) {
    rig.admin.post("/v1/scopes", json!({"path": "acme/team"})).await.ok();
    rig.admin.post("/v1/collections", json!({"path": "acme/team/notes", "model": "first"})).await.ok();
    rig.admin.post("/v1/defaults", json!({"target": "acme", "collections": ["docs"]})).await.ok();
    rig.admin.post("/v1/defaults", json!({"target": "acme/team", "collections": ["notes"]})).await.ok();
    rig.admin.send("DELETE", "/v1/collections/notes", "").await.ok();
    let default = &rig.admin.get("/v1/reach?place=acme/team").await.ok()["default"];
    assert_eq!(*default, json!({"origin": "acme", "collections": ["acme/docs"]}));
}
