//! On every route, a caller gets exactly what it would get if its hidden documents had never been added.
//!
//! Each caller is asked the same things in two services: one with everything, and a twin with no restriction
//! that has only ever held what the caller may read. [`world`] decides what that is, without the service's code.

mod probes;
mod world;

use crate::rig::{Client, Rig};
use llmgw_store::testing::Scratch;
use probes::Probe;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use world::{Caller, World};

/// `HIDDEN_SEEDS=100` makes a longer run.
fn seeds() -> u64 {
    std::env::var("HIDDEN_SEEDS").map_or(3, |seeds| seeds.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn hidden_documents_change_nothing_on_sqlite() {
    hidden_documents_change_nothing(Scratch::sqlite, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn hidden_documents_change_nothing_on_postgres() {
    hidden_documents_change_nothing(Scratch::postgres, 1000).await;
}

async fn hidden_documents_change_nothing(store: fn() -> Scratch, first_seed: u64) {
    let (mut hidden, mut restricted_but_read, mut with_text) = (0, 0, BTreeSet::new());
    for seed in first_seed..first_seed + seeds() {
        let whole = Rig::empty(store()).await;
        let world = World::grow(&whole.admin, seed).await;
        let backup = whole.admin.get("/v1/export").await.text;
        let (mut salts, writer) = (BTreeMap::new(), &world.callers[0]);
        world.use_hidden_documents(&whole.admin, writer).await;
        let mut compare = async |caller: &Caller, probes: Vec<Probe>| {
            let twin = Rig::empty(store()).await;
            for line in backup.lines().filter_map(|line| world.for_twin(caller, line)) {
                twin.admin.post("/v1/import", line).await.ok();
            }
            for probe in probes {
                let (got, mut expected) =
                    (ask(&whole.admin, caller, &probe).await, ask(&twin.admin, caller, &probe).await);
                if probe.route == probes::SOURCES {
                    withhold_runs(&world, caller, &probe, &got, &mut expected);
                }
                assert_eq!(got, expected, "seed {seed}: {caller:?}: {probe:?}");
                with_text.extend(got.to_string().contains(world::IN_EVERY_TEXT).then_some(probe.route));
            }
        };
        for caller in &world.callers {
            let mut probes = probes::reading(&world, caller);
            if !caller.writes {
                probes.extend(probes::writing(&world, caller));
            }
            compare(caller, probes).await;
            for (collection, salt) in salts_of(&whole.admin, &world, caller).await {
                let seen = world.seen_by(caller, &collection);
                let earlier = salts.entry(salt).or_insert(seen.clone());
                assert_eq!(
                    *earlier, seen,
                    "seed {seed}: {caller:?} shares a salt with a reader of other documents"
                );
                hidden += world.documents_of(&collection).count() - seen.len();
                restricted_but_read +=
                    seen.iter().filter(|name| world.is_restricted(&collection, name)).count();
            }
        }
        // Last, since these change the collection.
        compare(writer, probes::writing(&world, writer)).await;
    }
    // Two services that answered nothing, or hid nothing, would agree too.
    assert!(hidden > 20 && restricted_but_read > 20, "{hidden} {restricted_but_read}");
    assert!(probes::GIVING_TEXT.iter().all(|route| with_text.contains(route)), "{with_text:?}");
}

/// A run was told of every document, so the twin's is no more fit to show. It must be withheld if any document is
/// hidden, and may be if one could be.
fn withhold_runs(world: &World, caller: &Caller, probe: &Probe, got: &Value, expected: &mut Value) {
    let collection = world.collections.iter().find(|it| probe.path.contains(&world::escaped(it))).unwrap();
    let hides = world.seen_by(caller, collection).len() < world.documents_of(collection).count();
    if hides || got[1][0]["last_run"].is_null() {
        for source in expected[1].as_array_mut().into_iter().flatten() {
            (source["last_run"], source["locations"]) = (Value::Null, json!([]));
        }
    }
}

/// The salt of each collection that the caller reads. A request with nothing to search for gets the same.
async fn salts_of(service: &Client, world: &World, caller: &Caller) -> Vec<(String, String)> {
    let mut salts = Vec::new();
    for collection in world.collections.iter().filter(|collection| caller.reads(collection)) {
        let (selection, client) = (caller.selection(&[collection]), service.holding(&caller.token));
        let salt = async |path, body: Value| {
            client.send_with(&caller.headers, "POST", path, body.to_string()).await.ok()["collections"]
                .to_string()
        };
        let searched = salt("/v1/search", probes::search(selection.clone(), "leave", 5)).await;
        assert_eq!(searched, salt("/v1/resolve", selection).await);
        salts.push((collection.clone(), searched));
    }
    salts
}

async fn ask(service: &Client, caller: &Caller, Probe { route, path, body }: &Probe) -> Value {
    let method = route.split(' ').next().unwrap();
    let reply = service.holding(&caller.token).send_with(&caller.headers, method, path, body.clone()).await;
    let mut body = serde_json::from_str(&reply.text).unwrap_or(Value::String(reply.text));
    forget_what_must_differ(&mut body);
    json!([reply.status, body])
}

/// Times, the mark on a restricted document that the caller reads, and the part of the salt for restrictions.
fn forget_what_must_differ(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| {
                !["milliseconds", "last_used", "last_asked", "restricted"].contains(&&**name)
            });
            fields.values_mut().for_each(forget_what_must_differ);
        }
        Value::Array(items) => {
            items.retain(|item| !item.as_str().is_some_and(|id| id.starts_with("view_")));
            items.iter_mut().for_each(forget_what_must_differ);
        }
        _ => {}
    }
}

/// A new route, or a new MCP tool, fails this until it has a probe or needs the admin key.
#[tokio::test(flavor = "multi_thread")]
async fn every_route_that_a_tenant_can_call_is_probed() {
    let rig = Rig::empty(Scratch::sqlite()).await;
    let world = World::grow(&rig.admin, 0).await;
    let writer = world.callers.iter().find(|caller| caller.writes).unwrap();
    let probes = probes::reading(&world, writer).into_iter().chain(probes::writing(&world, writer));
    let probed: BTreeSet<_> = probes.map(|probe| probe.route).collect();
    let client = rig.admin.holding(&writer.token);

    for (path, methods) in rig.admin.get("/openapi.json").await.ok()["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let route = format!("{method} {path}");
            if !probed.contains(&*route) && !probes::OF_NO_TENANT.contains(&&*route) {
                let reply = client.send(&method, &path.replace(['{', '}'], ""), "{}").await;
                assert!(reply.status == 403 && reply.text.contains("the admin key"), "{route} needs a probe");
            }
        }
    }
    let listed =
        client.send_with(&writer.headers, "POST", "/mcp", probes::mcp("tools/list", json!({}))).await.ok();
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert!(!tools.is_empty());
    for route in tools.iter().map(|tool| format!("POST /mcp {}", tool["name"].as_str().unwrap())) {
        assert!(probed.contains(&*route), "{route} needs a probe");
    }
}

/// Only what is in the OpenAPI document is checked above, so nothing else may declare a route.
#[test]
fn routes_outside_the_openapi_document_are_known() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut declaring = Vec::new();
    for file in walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().map(Result::unwrap) {
        let code = std::fs::read_to_string(file.path()).unwrap_or_default();
        let count: usize =
            [".route(", ".route_service(", ".nest("].iter().map(|call| code.matches(call).count()).sum();
        let name = file.path().strip_prefix(&folder).unwrap().display().to_string();
        declaring.extend((count > 0).then_some((name, count)));
    }
    let known = [("api/console.rs", 2), ("api/mcp/mod.rs", 1), ("api/mod.rs", 1)];
    assert_eq!(declaring, known.map(|(name, count)| (name.to_owned(), count)));
}
