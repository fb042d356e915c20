//! What the built-in embedder and an embeddings server have in common.

use super::window::Window;
use crate::error::Result;
use async_trait::async_trait;

/// A question is answered at once or not at all. Documents wait their turn, and wait out a busy server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Question,
    Document,
}

#[async_trait]
pub trait Embedder: Send + Sync {
    /// A unit vector for each text. Fails with [`crate::Kind::OverWindow`] if one is more than the model takes.
    async fn embed(
        &self,
        tenant: &str,
        model: &str,
        texts: Vec<String>,
        urgency: Urgency,
    ) -> Result<Vec<Vec<f32>>>;

    async fn window(&self, model: &str, max_tokens: u32) -> Result<Window>;
}
