//! A service with two tenants, `acme` and `globex`, each with a collection `docs` and a key that writes.

use crate::embedder::Embedder;
use axum::{
    Router,
    body::{Body, to_bytes},
    http::Request,
};
use llmgw_service::{Embeddings, Service, Settings, upstream::Upstream};
use llmgw_store::testing::Scratch;
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tempfile::TempDir;
use tokio::task::JoinSet;
use tower::ServiceExt;

const ADMIN_KEY: &str = "the-admin-key-of-these-tests";
pub const GATEWAY_SECRET: &str = "the-gateway-secret-of-these-tests";
const MEMORY: usize = 128 << 20;
pub const MAX_SEARCHES: usize = 8;

pub struct Rig {
    pub admin: Client,
    pub acme: Client,
    pub globex: Client,
    pub embedder: Embedder,
    embeddings_url: String,
    tasks: Vec<JoinSet<()>>,
    indexes: TempDir,
    scratch: Scratch,
}

#[derive(Clone)]
pub struct Client {
    router: Router,
    pub key: String,
    pub key_id: String,
}

pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()
    }
}

impl Client {
    pub fn with_key_of(&self, other: &Client) -> Self {
        Self { router: self.router.clone(), ..other.clone() }
    }

    pub fn holding(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub async fn send(&self, method: &str, path: &str, body: impl Into<Body>) -> Reply {
        self.send_with(&[], method, path, body).await
    }

    pub async fn send_with(
        &self,
        headers: &[(&str, String)],
        method: &str,
        path: &str,
        body: impl Into<Body>,
    ) -> Reply {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("authorization", format!("Bearer {}", self.key));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let response = self.router.clone().oneshot(request.body(body.into()).unwrap()).await.unwrap();
        let status = response.status().as_u16();
        Reply {
            status,
            text: String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into())
                .unwrap(),
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string()).await
    }

    pub async fn revoke(&self, other: &Client) {
        self.send("DELETE", &format!("/v1/keys/{}", other.key_id), "").await.ok();
    }

    pub async fn put(&self, name: &str, text: &str) -> Reply {
        let body = json!({"metadata": {"initial": name[..1]}, "sections": [{"text": text}]});
        self.send("PUT", &format!("/v1/collections/docs/document?name={name}"), body.to_string()).await
    }

    pub async fn ask(&self, question: &str) -> Reply {
        self.post("/v1/query", json!({"collections": ["docs"], "question": question, "mode": "text"})).await
    }

    /// The documents that have a word of the question, best first.
    pub async fn finds(&self, question: &str) -> Vec<String> {
        let found = self.ask(question).await.ok();
        found["hits"].as_array().unwrap().iter().map(|hit| hit["document"].as_str().unwrap().into()).collect()
    }

    async fn tenant(&self, scope: &str) -> Self {
        self.post("/v1/scopes", json!({"path": scope})).await.ok();
        self.post("/v1/collections", json!({"path": format!("{scope}/docs"), "model": "first"})).await.ok();
        let key = self.post("/v1/keys", json!({"scope": scope, "write": true})).await.ok();
        let text = |field: &str| key[field].as_str().unwrap().into();
        Self { router: self.router.clone(), key: text("key"), key_id: text("id") }
    }
}

impl Rig {
    pub async fn on(scratch: Scratch) -> Self {
        let mut rig = Self::empty(scratch).await;
        rig.admin.post("/v1/models", json!({"name": "first"})).await.ok();
        (rig.acme, rig.globex) = (rig.admin.tenant("acme").await, rig.admin.tenant("globex").await);
        rig
    }

    /// With no model and no tenant.
    pub async fn empty(scratch: Scratch) -> Self {
        llmgw_store::testing::install_tls();
        let (embedder, embeddings_url) = Embedder::start().await;
        let nobody = Client { router: Router::new(), key: String::new(), key_id: String::new() };
        let (admin, acme, globex) = (nobody.clone(), nobody.clone(), nobody);
        let indexes = tempfile::tempdir().unwrap();
        let mut rig =
            Self { admin, acme, globex, embedder, embeddings_url, tasks: Vec::new(), indexes, scratch };
        rig.admin = rig.replica().await;
        rig
    }

    /// Starts a service on the store, and returns its administrator.
    pub async fn replica(&mut self) -> Client {
        let server = Upstream::new(&self.embeddings_url, "embeddings", None).unwrap();
        let secrets = llmgw_service::Secrets::with_admin_key(ADMIN_KEY);
        secrets.set(llmgw_service::Role::Gateway, &[GATEWAY_SECRET.into()]).unwrap();
        let settings = Settings {
            secrets: secrets.into(),
            embeddings: Embeddings::Server { server, batch_size: 32, concurrency: 4 },
            embeddings_servers: [].into(),
            reranker: None,
            memory: MEMORY,
            max_searches: MAX_SEARCHES,
            index_folder: Some(self.indexes.path().into()),
            warm: false,
            reader: env!("CARGO_BIN_EXE_llmgw-kb").into(),
            read_time_limit: Duration::from_secs(120),
            audit_log: Default::default(),
        };
        let service = Arc::new(Service::new(self.scratch.open().await, settings).unwrap());
        self.tasks.push(service.start().await.unwrap());
        Client { router: llmgw_kb::api::router(service, None), key: ADMIN_KEY.into(), key_id: String::new() }
    }
}

/// Waits for background work. The bound only turns a hang into a failure.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it did not come about");
}
