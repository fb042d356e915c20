//! An embeddings server whose vectors count words. A test can make it hold back or refuse some texts.

use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::{net::TcpListener, sync::watch};

/// A text with this word is held back until [`Embedder::release`].
pub const HELD: &str = "heldback";
/// A text with this word gets an error that names a host.
pub const BROKEN: &str = "brokenword";
pub const SECRET_HOST: &str = "gpu-7.internal";
/// A model that takes the texts of a calibration and no other.
pub const STUCK_MODEL: &str = "stuck";

#[derive(Clone)]
pub struct Embedder {
    is_released: Arc<watch::Sender<bool>>,
    held: Arc<watch::Sender<usize>>,
}

impl Embedder {
    pub async fn start() -> (Self, String) {
        let embedder =
            Self { is_released: watch::Sender::new(false).into(), held: watch::Sender::new(0).into() };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let router = Router::new().route("/v1/embeddings", post(embed)).with_state(embedder.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        (embedder, url)
    }

    pub async fn until_holding(&self) {
        self.held.subscribe().wait_for(|&calls| calls > 0).await.unwrap();
    }

    pub fn release(&self) {
        self.is_released.send_replace(true);
    }
}

pub fn vector(text: &str) -> Vec<f32> {
    let mut vector = vec![0.01; 32];
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        vector[word.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % 1009) % 32] += 1.0;
    }
    vector
}

async fn embed(State(embedder): State<Embedder>, Json(request): Json<Value>) -> (StatusCode, Json<Value>) {
    let texts: Vec<_> = request["input"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    let is_stuck = request["model"] == STUCK_MODEL && texts.iter().any(|text| !text.ends_with('.'));
    if is_stuck || texts.iter().any(|text| text.contains(BROKEN)) {
        return (
            StatusCode::FORBIDDEN,
            Json(json!({"error": {"message": format!("{SECRET_HOST} says no")}})),
        );
    }
    if texts.iter().any(|text| text.contains(HELD)) {
        embedder.held.send_modify(|calls| *calls += 1);
        embedder.is_released.subscribe().wait_for(|&is_released| is_released).await.unwrap();
    }
    let data: Vec<_> = texts.iter().map(|text| json!({"embedding": vector(text)})).collect();
    (StatusCode::OK, Json(json!({"data": data})))
}
