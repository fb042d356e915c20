//! A random tree with documents, restrictions and callers, and who may read what in it.

use crate::rig::{Client, GATEWAY_SECRET};
use fastrand::Rng;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

pub const IN_EVERY_TEXT: &str = "everywhere";
const WORDS: &str = "leave salary merger laptop travel bonus office policy notice budget audit the of and is \
    pension review contract hiring severance parking badge payroll plan";
const FOLDERS: [&str; 6] = ["", "hr/", "hr/payroll/", "hr-public/", "legal/", "büro/"];
const PREFIXES: [&str; 8] = ["hr/", "hr/", "hr/payroll/", "hr", "legal/", "büro/", "legal/merger", ""];
const SOURCES: [&str; 3] = ["hr", "legal", "büro"];
const USERS: [&str; 3] = ["ann", "bob", "hr"];
const GROUPS: [&str; 4] = ["hr", "legal", "eng", "ann"];

pub struct Document {
    pub collection: String,
    pub name: String,
    pub sections: Vec<Value>,
    readers: Option<Vec<String>>,
}

#[derive(Debug)]
pub struct Caller {
    pub token: String,
    pub headers: Vec<(&'static str, String)>,
    /// What the filter would add to a selection.
    asserted: Value,
    /// Whose collections it reads, with those of the scopes above.
    pub scope: String,
    /// The readers that it is.
    names: Vec<String>,
    pub writes: bool,
}

pub struct World {
    pub collections: Vec<String>,
    ids: Vec<String>,
    pub documents: Vec<Document>,
    restrictions: Vec<(String, &'static str, Vec<String>)>,
    pub callers: Vec<Caller>,
    pub questions: Vec<String>,
}

pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn is_within(scope: &str, outer: &str) -> bool {
    format!("{scope}/").starts_with(&format!("{outer}/"))
}

fn words(rng: &mut Rng, count: usize) -> String {
    // Some words are much rarer than others.
    let all: Vec<_> = WORDS.split_whitespace().collect();
    (0..count).map(|_| all[rng.usize(..all.len()).min(rng.usize(..all.len()))]).collect::<Vec<_>>().join(" ")
}

fn readers(rng: &mut Rng, scopes: &[String]) -> Vec<String> {
    let count = rng.usize(..5);
    let reader = |_| match rng.u8(..4) {
        0 => format!("user:{}", rng.choice(USERS).unwrap()),
        1 => format!("scope:{}", rng.choice(scopes).unwrap()),
        _ => format!("group:{}", rng.choice(GROUPS).unwrap()),
    };
    (0..count).map(reader).collect()
}

impl Caller {
    pub fn reads(&self, collection: &str) -> bool {
        is_within(&self.scope, collection.rsplit_once('/').unwrap().0)
    }

    pub fn selection(&self, collections: &[&String]) -> Value {
        let mut selection = self.asserted.clone();
        selection["collections"] = json!(collections);
        selection
    }
}

impl World {
    pub async fn grow(admin: &Client, seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut scopes = vec!["acme".to_owned()];
        for team in ["acme/hr", "acme/hrx", "acme/eng"].iter().take(rng.usize(2..=3)) {
            scopes.push(team.to_string());
            scopes.extend((0..rng.usize(1..=2)).map(|project| format!("{team}/p{project}")));
        }
        admin.post("/v1/models", json!({"name": "first", "max_tokens": 48})).await.ok();
        for path in &scopes {
            admin.post("/v1/scopes", json!({"path": path})).await.ok();
        }
        let questions =
            (0..3).map(|at| words(rng, 1 + 2 * at)).chain(["summarise the merger plan".into()]).collect();
        let (ids, documents, restrictions, callers) = Default::default();
        let collections = vec!["acme/drive".into(), format!("{}/notes", rng.choice(&scopes[..2]).unwrap())];
        let mut world = Self { collections, ids, documents, restrictions, callers, questions };
        for collection in world.collections.clone() {
            world.fill(admin, rng, &collection, &scopes).await;
        }
        let default = json!({"target": "acme", "collections": world.collections, "when": "related"});
        admin.post("/v1/defaults", default).await.ok();
        world.add_callers(admin, rng, &scopes).await;
        world
    }

    async fn fill(&mut self, admin: &Client, rng: &mut Rng, collection: &str, scopes: &[String]) {
        let (threshold, context) = (rng.bool().then_some(0.5), rng.bool().then_some(1500));
        let settings =
            json!({"path": collection, "model": "first", "threshold": threshold, "context": context});
        self.ids.push(admin.post("/v1/collections", settings).await.ok()["id"].as_str().unwrap().into());
        let name = |_| format!("{}{}.md", rng.choice(FOLDERS).unwrap(), words(rng, 2).replace(' ', "-"));
        // In the order of a backup, since the older of two equal passages ranks first.
        let names: std::collections::BTreeSet<_> = (0..14).map(name).collect();
        let route =
            |name: &str| format!("/v1/collections/{}/document?name={}", escaped(collection), escaped(name));
        let copied = format!("{IN_EVERY_TEXT} {}", words(rng, 12));
        for name in names {
            let count = rng.usize(1..4);
            let section = |_| {
                let length = rng.usize(3..70);
                let text = if rng.u8(..5) == 0 {
                    copied.clone()
                } else {
                    format!("{IN_EVERY_TEXT} {}.", words(rng, length))
                };
                json!({"headings": Vec::from_iter(rng.bool().then(|| words(rng, 2))), "text": text})
            };
            let sections: Vec<_> = (0..count).map(section).collect();
            let metadata = json!({"side": rng.bool(), "date": format!("202{}-01-01", rng.u8(..6))});
            // A first version with other readers leaves deleted passages in the index.
            let mut own = None;
            for _ in 0..rng.usize(1..=2) {
                own = (rng.u8(..3) == 0).then(|| readers(rng, scopes));
                let body = json!({"sections": sections, "metadata": metadata, "readers": own});
                admin.send("PUT", &route(&name), body.to_string()).await.ok();
                let question = json!({"collections": [collection], "question": "leave"});
                admin.post("/v1/explain", json!({"query": question})).await.ok();
            }
            self.documents.push(Document { collection: collection.into(), name, sections, readers: own });
        }
        // Runs that name and count all of a folder's documents.
        for source in SOURCES {
            let names = self.documents_of(collection).map(|it| &it.name).filter(|it| is_within(it, source));
            let names: Vec<_> = names.collect();
            let failures: Vec<_> =
                names.iter().map(|name| json!({"document": name, "cause": "bad"})).collect();
            let run = json!({"failed": names.len(), "failures": failures, "error": format!("at {names:?}")});
            let report = json!({"name": source, "locations": names, "run": run});
            admin.post(&format!("/v1/collections/{}/sources", escaped(collection)), report).await.ok();
        }
        for _ in 0..rng.usize(..4) {
            let (prefix, readers) = (rng.choice(PREFIXES).unwrap(), readers(rng, scopes));
            let body = json!({"collection": collection, "prefix": prefix, "readers": readers});
            admin.post("/v1/restrictions", body).await.ok();
            self.restrictions.retain(|earlier| (&*earlier.0, earlier.1) != (collection, prefix));
            self.restrictions.push((collection.into(), prefix, readers));
        }
    }

    async fn add_callers(&mut self, admin: &Client, rng: &mut Rng, scopes: &[String]) {
        let key =
            async |holder| admin.post("/v1/keys", holder).await.ok()["key"].as_str().unwrap().to_owned();
        let caller = |token, scope: &str| Caller {
            token,
            headers: vec![("host", "kb".into()), ("content-type", "application/json".into())],
            asserted: json!({}),
            scope: scope.into(),
            names: scopes.iter().filter(|it| is_within(scope, it)).map(|it| format!("scope:{it}")).collect(),
            writes: false,
        };
        let scope = rng.choice(scopes).unwrap();
        self.callers.push(caller(key(json!({"scope": scope})).await, scope));

        let (user, project) = (rng.choice(USERS).unwrap(), &scopes[2]);
        admin.post("/v1/members", json!({"project": project, "user": user})).await.ok();
        let mut member = caller(key(json!({"user": user})).await, project);
        member.names.push(format!("user:{user}"));
        member.headers.push(("x-llmgw-project", project.clone()));
        member.asserted = json!({"project": project});
        self.callers.push(member);

        // A JWT alone, one beside the key of a chat UI, and one that is bound to no scope beside that key.
        let ui_key = key(json!({"scope": scopes[1]})).await;
        for (number, field) in ["identity", "user", "user"].into_iter().enumerate() {
            let (user, is_bound) = (rng.choice(USERS).unwrap(), number < 2);
            let scope = if is_bound { rng.choice(scopes).unwrap() } else { &scopes[1] };
            let mut groups: Vec<_> = GROUPS.into_iter().filter(|_| rng.bool()).map(String::from).collect();
            let mut person =
                caller(if field == "user" { ui_key.clone() } else { GATEWAY_SECRET.into() }, scope);
            if is_bound {
                groups.push(format!("staff{number}"));
                admin.post("/v1/bindings", json!({"scope": scope, "group": groups.last()})).await.ok();
            } else {
                person.names.clear();
            }
            person
                .names
                .extend(groups.iter().map(|group| format!("group:{group}")).chain([format!("user:{user}")]));
            let identity = json!({"subject": user, "groups": groups});
            person.headers.push(("x-llmgw-identity", escaped(&identity.to_string())));
            person.headers.extend((field == "user").then(|| ("x-llmgw-gateway", GATEWAY_SECRET.into())));
            person.asserted = json!({field: identity});
            self.callers.push(person);
        }
        let writer = caller(key(json!({"scope": "acme", "write": true})).await, "acme");
        // First, so that only its own searches have been counted when it asks for the usage.
        self.callers.insert(0, Caller { writes: true, ..writer });
    }

    /// Puts the documents that are hidden from the caller among the most used, and counts no other.
    pub async fn use_hidden_documents(&self, admin: &Client, caller: &Caller) {
        for Document { collection, name, .. } in self.documents.iter().step_by(2) {
            if !self.seen_by(caller, collection).contains(name) {
                let filter = json!({"$document": name}).to_string();
                let query = json!({"collections": [collection], "question": IN_EVERY_TEXT, "filter": filter, "mode": "text"});
                admin.post("/v1/query", query).await.ok();
            }
        }
    }

    pub fn documents_of<'a>(&'a self, collection: &'a str) -> impl Iterator<Item = &'a Document> {
        self.documents.iter().filter(move |document| document.collection == collection)
    }

    fn conditions(&self, collection: &str, name: &str) -> Vec<Vec<String>> {
        let covering = self.restrictions.iter().filter(|it| it.0 == collection && name.starts_with(it.1));
        let own = self.documents_of(collection).find(|it| it.name == name).and_then(|it| it.readers.clone());
        covering.map(|it| it.2.clone()).chain(own).collect()
    }

    pub fn is_restricted(&self, collection: &str, name: &str) -> bool {
        !self.conditions(collection, name).is_empty()
    }

    pub fn seen_by(&self, caller: &Caller, collection: &str) -> Vec<String> {
        let meets = |readers: &Vec<String>| readers.iter().any(|reader| caller.names.contains(reader));
        let names = self.documents_of(collection).map(|document| document.name.clone());
        names.filter(|name| self.conditions(collection, name).iter().all(meets)).collect()
    }

    fn shows_source(&self, caller: &Caller, record: &Value) -> bool {
        let collection = self.collections.iter().find(|it| record["collection"] == self.id_of(it)).unwrap();
        let conditions = self.conditions(collection, &format!("{}/", record["name"].as_str().unwrap()));
        conditions.iter().all(|readers| readers.iter().any(|reader| caller.names.contains(reader)))
    }

    pub fn id_of(&self, collection: &str) -> &str {
        &self.ids[self.collections.iter().position(|it| it == collection).unwrap()]
    }

    /// A line of the backup without any restriction, unless it is of a document that the caller may not read.
    pub fn for_twin(&self, caller: &Caller, line: &str) -> Option<Value> {
        let mut line: Value = serde_json::from_str(line).unwrap();
        if let Some(records) = line.pointer_mut("/catalog/records") {
            records.as_array_mut().unwrap().retain(|it| it[0] != "restriction" && it[0] != "own_readers");
            records
                .as_array_mut()
                .unwrap()
                .retain(|it| it[0] != "source" || self.shows_source(caller, &it[1]));
        }
        if let Some(entry) = line.get_mut("document") {
            let collection =
                self.collections.iter().find(|it| entry["collection"] == self.id_of(it)).unwrap();
            self.seen_by(caller, collection).iter().find(|name| entry["document"]["name"] == **name)?;
            entry["document"]["content"]["metadata"].as_object_mut().unwrap().remove("$readers");
        }
        Some(line)
    }
}
