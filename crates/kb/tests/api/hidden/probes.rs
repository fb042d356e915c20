//! What each caller is asked: every route that does not need the admin key.

use super::world::{Caller, World, escaped};
use crate::embedder;
use llmgw_service::vector;
use serde_json::{Value, json};

/// They take no key, and say nothing of any one collection.
pub const OF_NO_TENANT: [&str; 3] = ["GET /healthz", "GET /readyz", "GET /metrics"];
pub const SOURCES: &str = "GET /v1/collections/{collection}/sources";
pub const GIVING_TEXT: [&str; 8] = [
    "POST /v1/search",
    "POST /v1/passage",
    "POST /v1/query",
    "POST /v1/context",
    "POST /v1/explain",
    "GET /v1/collections/{collection}/document",
    "POST /mcp search",
    "POST /mcp fetch",
];

#[derive(Debug)]
pub struct Probe {
    /// As in the OpenAPI document. For MCP, the tool follows.
    pub route: &'static str,
    pub path: String,
    pub body: String,
}

fn probe(route: &'static str, collection: &str, query: &str, body: impl ToString) -> Probe {
    let path = route.split(' ').nth(1).unwrap().replace("{collection}", &escaped(collection));
    Probe { route, path: format!("{path}?{query}"), body: body.to_string() }
}

fn post(route: &'static str, body: impl ToString) -> Probe {
    probe(route, "", "", body)
}

pub fn search(selection: Value, text: &str, k: u32) -> Value {
    let question = json!({"text": text, "vectors": {"first": vector::to_base64(&embedder::vector(text))}});
    json!({"selection": selection, "question": question, "k": k, "k_is_default": k == 5})
}

pub fn mcp(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

/// They leave the catalog and the documents as they were.
pub fn reading(world: &World, caller: &Caller) -> Vec<Probe> {
    let mut probes = vec![
        post("GET /v1/me", ""),
        post("GET /v1/reach", ""),
        post("GET /v1/collections", ""),
        post("POST /v1/embeddings", json!({"model": "first", "input": "leave"})),
        post("POST /mcp", mcp("tools/list", json!({}))),
    ];
    let keep = |time| {
        probe(
            "PATCH /v1/collections/{collection}",
            &world.collections[0],
            "",
            json!({"keep_unanswered": time}),
        )
    };
    probes.push(keep(Some("1d")));
    probes.extend(searches(world, caller));
    for collection in &world.collections {
        probes.extend(readings(world, caller, collection));
    }
    probes.push(keep(None));
    probes
}

fn searches(world: &World, caller: &Caller) -> Vec<Probe> {
    let (all, mut probes) = ("*".to_owned(), Vec::new());
    let selections = [vec![], vec![&all], vec![&world.collections[0]], vec![&world.collections[1]]];
    for (number, text) in world.questions.iter().enumerate() {
        let filter =
            [None, Some(r#"{"side": true}"#), Some(r#"{"$document": {"$prefix": "hr"}}"#)][number % 3];
        for collections in &selections[..2 + number % 3] {
            let selection = caller.selection(collections);
            let mut follow_up = search(selection.clone(), text, 20);
            (follow_up["answer"], follow_up["filter"]) = (json!(world.questions[2]), json!(filter));
            let mode = ["hybrid", "text", "vector", "hybrid"][number];
            let question =
                json!({"collections": collections, "question": text, "earlier": [world.questions[1]]});
            let ranked = json!({"collections": collections, "question": text, "k": 100, "mode": mode, "filter": filter});
            probes.extend([
                post("POST /v1/resolve", &selection),
                post("POST /v1/search", search(selection, text, 5)),
                post("POST /v1/search", follow_up),
                post("POST /v1/query", ranked),
                post("POST /v1/context", &question),
                post("POST /v1/explain", json!({"query": question})),
            ]);
        }
        probes.push(post(
            "POST /mcp search",
            mcp("tools/call", json!({"name": "search", "arguments": {"query": text}})),
        ));
    }
    probes
}

fn readings(world: &World, caller: &Caller, collection: &String) -> Vec<Probe> {
    let mut probes = vec![
        probe("GET /v1/collections/{collection}", collection, "", ""),
        probe("GET /v1/collections/{collection}/documents", collection, "", ""),
        probe("GET /v1/collections/{collection}/usage", collection, "", ""),
        probe("GET /v1/collections/{collection}/usage", collection, "limit=2", ""),
        probe("GET /v1/collections/{collection}/unused", collection, "", ""),
        probe("GET /v1/collections/{collection}/unused", collection, "limit=1&from=hr", ""),
        probe("GET /v1/collections/{collection}/unanswered", collection, "", ""),
        probe(SOURCES, collection, "", ""),
    ];
    if !caller.writes {
        probes.push(probe(SOURCES, collection, "hidden=true", ""));
        probes.push(probe("GET /v1/collections/{collection}/documents", collection, "hidden=true", ""));
    }
    for (number, name) in world.documents_of(collection).map(|document| &document.name).enumerate() {
        let named = [collection];
        let selection = caller.selection(&named[..number % 2]);
        let id = format!("{}/{name}#0", world.id_of(collection));
        probes.extend([
            probe(
                "GET /v1/collections/{collection}/documents",
                collection,
                &format!("limit=2&from={}", escaped(name)),
                "",
            ),
            probe(
                "GET /v1/collections/{collection}/document",
                collection,
                &format!("name={}", escaped(name)),
                "",
            ),
            post("POST /v1/passage", json!({"selection": selection, "document": name, "ord": number % 3})),
            post("POST /mcp fetch", mcp("tools/call", json!({"name": "fetch", "arguments": {"id": id}}))),
        ]);
    }
    probes
}

/// Only the writer's succeed.
pub fn writing(world: &World, caller: &Caller) -> Vec<Probe> {
    let collection = &world.collections[0];
    let text = json!({"sections": [{"text": "A text that no other document has."}]});
    let mut probes = vec![
        post("POST /v1/collections", json!({"path": collection, "model": "first"})),
        probe("PATCH /v1/collections/{collection}", collection, "", json!({"context": 900})),
    ];
    for name in ["hr", "legal", "new"] {
        let run = json!({"name": name, "run": {"added": 1}});
        probes.push(probe(
            "DELETE /v1/collections/{collection}/sources",
            collection,
            &format!("name={name}"),
            "",
        ));
        probes.push(probe("POST /v1/collections/{collection}/sources", collection, "", run));
    }
    let side = escaped(r#"{"side": true}"#);
    for query in ["prefix=hr&dry_run=true", &format!("filter={side}&dry_run=true"), "prefix=legal/"] {
        probes.push(probe("DELETE /v1/collections/{collection}/documents", collection, query, ""));
    }
    let names: Vec<_> =
        world.documents_of(collection).map(|it| format!("name={}", escaped(&it.name))).collect();
    for name in &names[..if caller.writes { names.len() } else { 2 }] {
        probes.push(probe("DELETE /v1/collections/{collection}/document", collection, name, ""));
    }
    // With all that it can see gone, the writer tries the text of a hidden document.
    let seen = world.seen_by(caller, collection);
    if let Some(hidden) = world.documents_of(collection).find(|it| !seen.contains(&it.name)) {
        let (name, guess) = (format!("name={}", escaped(&hidden.name)), json!({"sections": hidden.sections}));
        probes.push(probe("PUT /v1/collections/{collection}/document", collection, &name, guess));
    }
    probes.extend([
        probe("PUT /v1/collections/{collection}/document", collection, &names[0], text),
        probe("PUT /v1/collections/{collection}/file", collection, &names[1], "Nor has any this one."),
        probe("DELETE /v1/collections/{collection}", collection, "", ""),
    ]);
    probes
}
