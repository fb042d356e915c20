//! Turns texts into unit vectors, with the built-in embedder or with embeddings servers.

mod builtin;
mod embedder;
mod embedders;
mod recent;
mod remote;
mod sample;
mod window;

pub use builtin::Origin;
pub use embedder::{Embedder, Urgency};
pub use embedders::{BUILT_IN, Embedders, Embeddings};
pub use recent::{Message, Recent};
pub use sample::{Sampling, disagreement};
pub use window::Window;

use crate::{
    capacity::UPKEEP,
    error::{Kind, Result, code},
};
use llmgw_catalog::{Calibration, ModelSettings};
use llmgw_index::dot;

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
    let vectors = embedder.embed(UPKEEP, &model.name, texts, Urgency::Document).await?;
    let dimensions = vectors[0].len();
    vectors.iter().try_for_each(|vector| check_dimensions(&model.name, vector, dimensions))?;
    let pairs = vectors.iter().enumerate().flat_map(|(at, a)| vectors[..at].iter().map(|b| dot(a, b)));
    let cosines: Vec<f32> = pairs.collect();
    let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
    Ok(Calibration { dimensions, unrelated_cosine: mean.clamp(0.0, 0.9) })
}

pub fn check_dimensions(model: &str, vector: &[f32], dimensions: usize) -> Result<()> {
    if vector.len() == dimensions {
        return Ok(());
    }
    let found = vector.len();
    let message = format!("{model} has {dimensions} dimensions, but this vector has {found}");
    Err(Kind::Upstream.because(message).coded(code::WRONG_DIMENSIONS))
}
