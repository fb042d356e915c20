//! Turns texts into unit vectors, with the built-in embedder or an embeddings server.

mod builtin;
mod remote;
pub mod vector;
mod window;

pub use builtin::Builtin;
pub use remote::Remote;
pub use window::Window;

use crate::{
    catalog::{Calibration, ModelSettings},
    error::{Kind, Result},
};
use async_trait::async_trait;

/// A question is answered at once or not at all. Documents wait their turn, and wait out a busy server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Question,
    Document,
}

#[async_trait]
pub trait Embedder: Send + Sync {
    /// A unit vector for each text. Fails with [`Kind::TooLarge`] if one is more than the model takes.
    async fn embed(&self, model: &str, texts: Vec<String>, urgency: Urgency) -> Result<Vec<Vec<f32>>>;

    async fn window(&self, model: &str, max_tokens: u32) -> Result<Window>;

    /// Whether the models run here, so that `/v1/embeddings` is ours to serve.
    fn is_builtin(&self) -> bool;
}

/// No two are about the same thing.
const UNRELATED: [&str; 12] = [
    "The bridge was repainted last spring.",
    "Knead the dough until it is smooth.",
    "Invoices are due within thirty days.",
    "The compiler reports a type error.",
    "Whales migrate to warmer water.",
    "Her second novel won a prize.",
    "Take one tablet after each meal.",
    "The goalkeeper saved a penalty.",
    "A court dismissed the appeal.",
    "Jupiter has dozens of moons.",
    "The cello is tuned in fifths.",
    "Flights to Lisbon leave at noon.",
];

/// Models differ in the cosine that they give unrelated texts, from 0.0 to over 0.7. Knowing it puts all
/// models on one scale.
pub async fn calibrate(embedder: &dyn Embedder, model: &ModelSettings) -> Result<Calibration> {
    let texts = UNRELATED.iter().map(|text| format!("{}{text}", model.document_prefix)).collect();
    let vectors = embedder.embed(&model.name, texts, Urgency::Document).await?;
    let dimensions = vectors[0].len();
    vectors.iter().try_for_each(|vector| check_dimensions(&model.name, vector, dimensions))?;
    let pairs =
        vectors.iter().enumerate().flat_map(|(at, a)| vectors[..at].iter().map(|b| vector::dot(a, b)));
    let cosines: Vec<f32> = pairs.collect();
    let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
    Ok(Calibration { dimensions, unrelated_cosine: mean.clamp(0.0, 0.9) })
}

pub fn check_dimensions(model: &str, vector: &[f32], dimensions: usize) -> Result<()> {
    if vector.len() == dimensions {
        return Ok(());
    }
    let found = vector.len();
    Err(Kind::Upstream.because(format!("{model} has {dimensions} dimensions, but this vector has {found}")))
}
