//! Checks of the service alone: its store, and each model and reranker by a real search.

use super::report::{Checked, Finding, Report};
use crate::cli::{
    client::{Client, Refused},
    environment::setting,
    serve::embeddings_servers::embeddings_key_variable,
};
use anyhow::Result;
use llmgw_catalog::Model;
use llmgw_index::fusion::Mode;
use llmgw_protocol::{Passage, PassageRequest, Selection};
use llmgw_service::{BUILT_IN, CollectionInfo, Found, Hit, Question, code};
use serde_json::json;
use std::collections::BTreeMap;

pub const FILL: &str = "Add documents with `llmgw-kb collection create` and `llmgw-kb ingest`.";
/// A passage asked as a question is near its own stored vector, whatever the prefixes. In another model's
/// space it is near nothing.
const MIN_OWN_COSINE: f32 = 0.35;
const NAMES_SHOWN: usize = 5;

pub fn answering_model(collection: &CollectionInfo) -> &str {
    collection.moving.as_ref().map_or(&collection.settings.model, |moving| &moving.from)
}

/// The collection that stands for its model, with a passage to search for.
pub struct Specimen {
    pub collection: CollectionInfo,
    pub passage: Option<Passage>,
}

pub struct Inventory {
    pub is_admin: bool,
    /// Those with a passage come first.
    pub specimens: Vec<Specimen>,
}

/// Nothing if the service cannot be used at all.
pub async fn check(client: &Client, only: Option<&str>, report: &mut Report) -> Result<Option<Inventory>> {
    if !report.add("service", "", readiness(client).await)? {
        return Ok(None);
    }
    let (collections, models) = match catalog(client, only).await {
        Ok(catalog) => catalog,
        Err(finding) => return report.add("store", "", Err(finding)).map(|_| None),
    };
    report.add("store", "", Ok(contents(&collections)))?;
    for collection in &collections {
        if let Some(cause) = collection.moving.as_ref().and_then(|moving| moving.error.as_ref()) {
            let finding =
                Finding::failed(format!("its move to {} is stuck: {cause}", collection.settings.model))
                    .fix("Mend that model, or go back with `llmgw-kb collection set --model`.");
            report.add("store", &collection.path, Err(finding))?;
        }
    }

    let mut specimens = Vec::new();
    let by_model = representatives(&collections, |it| Some(answering_model(it)));
    for (&name, &collection) in &by_model {
        let known = models.iter().flatten().find(|model| model.settings.name == name);
        let passage = first_passage(client, collection).await;
        let specimen =
            Specimen { collection: collection.clone(), passage: passage.as_ref().ok().cloned().flatten() };
        let finding = match passage {
            Ok(_) => embeds(client, &specimen, known).await,
            Err(finding) => Err(finding),
        };
        report.add("model", name, finding)?;
        specimens.push(specimen);
    }
    for Model { settings, .. } in models.iter().flatten().filter(|_| only.is_none()) {
        if !by_model.contains_key(&*settings.name) {
            report.add("model", &settings.name, Ok(Finding::unknown("no collection answers with it")))?;
        }
    }
    for (name, collection) in representatives(&collections, |it| it.settings.reranker.as_deref()) {
        report.add("reranker", name, reranks(client, collection).await)?;
    }
    specimens.sort_by_key(|specimen| specimen.passage.is_none());
    Ok(Some(Inventory { is_admin: models.is_some(), specimens }))
}

async fn readiness(client: &Client) -> Checked {
    let Err(cause) = client.open(client.readiness()).await else { return Ok(Finding::ok("ready")) };
    let fix = match Refused::status_of(&cause) {
        _ if Refused::code_of(&cause) == Some(code::INDEX_LOADING) => {
            "It runs with --warm: wait until it has loaded them."
        }
        Some(500..) => "Unless it is shutting down, its store is away: check the database, and its log.",
        _ => "Start `llmgw-kb serve`, and set LLMGW_KB_URL to its address, not the gateway's.",
    };
    Err(Finding::failed(format!("{cause:#}")).fix(fix))
}

/// The models are listed for the admin key alone.
async fn catalog(client: &Client, only: Option<&str>) -> Checked<(Vec<CollectionInfo>, Option<Vec<Model>>)> {
    let read = async {
        let collections = match only {
            Some(name) => vec![client.get(&["collections", name]).await?],
            None => client.get(&["collections"]).await?,
        };
        let models = match client.get(&["models"]).await {
            Err(cause) if Refused::status_of(&cause) == Some(403) => None,
            models => Some(models?),
        };
        anyhow::Ok((collections, models))
    };
    read.await.map_err(|cause| {
        Finding::failed(format!("{cause:#}")).fix(match Refused::status_of(&cause) {
            Some(401) => "Set LLMGW_KB_KEY to the service's LLMGW_KB_ADMIN_KEY, or to a key that it made.",
            Some(403) => "Set LLMGW_KB_PROJECT to a project of the key's user.",
            Some(400 | 404) => "Give --collection a path from `llmgw-kb collection list`.",
            _ => "Check that LLMGW_KB_URL is llmgw-kb's address, and read its log.",
        })
    })
}

fn contents(collections: &[CollectionInfo]) -> Finding {
    let empty: Vec<_> =
        collections.iter().filter(|it| it.size.passages == 0).map(|it| it.path.as_str()).collect();
    let total = |size: fn(&CollectionInfo) -> u64| collections.iter().map(size).sum::<u64>();
    let (count, documents, passages) =
        (collections.len(), total(|it| it.size.documents), total(|it| it.size.passages));
    let sizes = format!("collections {count}, documents {documents}, passages {passages}");
    if collections.is_empty() {
        Finding::warning("this key reads no collection")
            .fix(format!("{FILL} A personal key needs LLMGW_KB_PROJECT."))
    } else if empty.is_empty() {
        Finding::ok(sizes)
    } else {
        let more = if empty.len() > NAMES_SHOWN { ", …" } else { "" };
        Finding::warning(format!(
            "{sizes}; empty: {}{more}",
            empty[..empty.len().min(NAMES_SHOWN)].join(", ")
        ))
        .fix("Fill them with `llmgw-kb ingest`: until then their readers are told that nothing was found.")
    }
}

/// For each name, the collection whose search shows most: filled, and with nothing to cut or reorder it.
fn representatives<'a>(
    collections: &'a [CollectionInfo],
    name: impl Fn(&'a CollectionInfo) -> Option<&'a str>,
) -> BTreeMap<&'a str, &'a CollectionInfo> {
    let mut ranked: Vec<_> = collections.iter().collect();
    ranked.sort_by_key(|it| {
        (
            it.size.passages > 0,
            it.settings.reranker.is_none(),
            it.settings.threshold.is_none(),
            it.size.passages,
        )
    });
    let mut best = BTreeMap::new();
    best.extend(ranked.into_iter().filter_map(|collection| Some((name(collection)?, collection))));
    best
}

async fn first_passage(client: &Client, collection: &CollectionInfo) -> Checked<Option<Passage>> {
    let read = async {
        let Some(document) = client.documents(&collection.id, "", 1, false).await?.pop() else {
            return Ok(None);
        };
        let (collections, project) = (vec![collection.id.clone()], setting("LLMGW_KB_PROJECT"));
        let selection = Selection { collections, project, ..Selection::default() };
        client.post(&["passage"], &PassageRequest { selection, document: document.name, ord: 0 }).await
    };
    read.await.map_err(|cause| {
        Finding::failed(format!("cannot read {}: {cause:#}", collection.path)).fix("Read the service's log.")
    })
}

pub fn question(collection: &CollectionInfo, text: &str, k: u32) -> Question {
    Question {
        collections: vec![collection.id.clone()],
        question: text.into(),
        k: Some(k),
        ..Question::default()
    }
}

pub async fn search(client: &Client, question: &Question) -> Result<Vec<Hit>> {
    let Found { hits, .. } = client.post(&["query"], question).await?;
    Ok(hits)
}

async fn embeds(client: &Client, specimen: &Specimen, known: Option<&Model>) -> Checked {
    let Specimen { collection, passage } = specimen;
    let other_model = format!(
        "Serve the model that embedded {} under this name again. To change models, `llmgw-kb model add` the new \
         one under another name, and move to it with `llmgw-kb collection set --model`.",
        collection.path
    );
    let question = Question {
        filter: passage.as_ref().map(|passage| json!({"$document": passage.document}).to_string()),
        mode: Mode::Vector,
        ..question(collection, passage.as_ref().map_or("Hello", |passage| &passage.text), 1)
    };
    let start_it = match known.and_then(|model| model.settings.server.as_deref()) {
        Some(BUILT_IN) => "The built-in embedder needs the model's files, or a way to fetch them.".into(),
        Some(server) => format!(
            "Start the server at `serve --embeddings-server {server}=URL`, and check that it has this model and \
             takes {}.",
            embeddings_key_variable(server)
        ),
        None => "Start the server at `serve --embeddings-url`, or the one that the model names, and check that it \
                 has this model and takes LLMGW_KB_EMBEDDINGS_KEY. The built-in embedder needs the model's files, \
                 or a way to fetch them."
            .into(),
    };
    let hits = search(client, &question).await.map_err(|cause| {
        Finding::failed(format!("{cause:#}")).fix(match Refused::code_of(&cause) {
            Some(code::WRONG_DIMENSIONS) => &other_model,
            Some(code::INDEX_LOADING) => "Wait until the index is loaded, or raise --timeout-seconds.",
            _ => &start_it,
        })
    })?;
    let size =
        known.and_then(|model| model.calibration).map(|it| format!(" in {} dimensions", it.dimensions));
    let embeds = format!("embeds{}", size.unwrap_or_default());
    match hits.first().map(|hit| hit.scores.vector_score) {
        None => Ok(Finding::ok(format!("{embeds}; no stored passage to compare with"))),
        Some(MIN_OWN_COSINE..) => Ok(Finding::ok(format!("{embeds}, as it did for {}", collection.path))),
        Some(cosine) => Err(Finding::failed(format!(
            "{embeds}, but as another model: a passage has a cosine of {cosine:.2} with its own stored vector"
        ))
        .fix(other_model)),
    }
}

async fn reranks(client: &Client, collection: &CollectionInfo) -> Checked {
    let untried = |why: String| Finding::unknown(format!("{} {why}", collection.path));
    let passage = first_passage(client, collection).await?.ok_or_else(|| untried("is empty".into()))?;
    let hits = search(client, &question(collection, &passage.text, 1)).await;
    let hit = hits.map_err(|cause| untried(format!("cannot be searched: {cause:#}")))?.pop();
    match hit.ok_or_else(|| untried("gave nothing to rerank".into()))?.scores.rerank_score {
        Some(_) => Ok(Finding::ok(format!("reorders {}", collection.path))),
        None => Err(Finding::failed(format!("a search of {} was not reranked", collection.path)).fix(
            "The service's log has the cause. Check `serve --rerank-url`, LLMGW_KB_RERANK_KEY and the model's \
             name, or raise --rerank-timeout-ms.",
        )),
    }
}
