//! Tells whether vectors that were made elsewhere are a model's own, by embedding a sample of their texts.
//!
//! Another model's vectors can have the same length, and a search among them gives wrong passages and no error.

use super::{
    embedder::{Embedder, Urgency},
    window::Window,
};
use crate::{
    error::{Error, Kind, Result},
    limits::{SAMPLE_INTERVAL, SAMPLE_PAUSE},
};
use llmgw_catalog::{Calibration, Generation};
use llmgw_extract::Format;
use llmgw_index::dot;
use llmgw_store::EmbeddedPassage;
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc, time::Instant};

/// Where 0 is an unrelated text and 1 the same one. The other index may have embedded a title or metadata
/// too, or cut the text elsewhere.
const MIN_AGREEMENT: f32 = 0.6;
/// A much shorter text is outweighed by such additions, and a much longer one may have been cut.
const TELLING_BYTES: usize = 600;
const FIRST_DOCUMENTS: u64 = 3;

/// Embeds one of the passages. Gives its place and its cosine, if its vector is not what the model makes.
pub async fn disagreement(
    embedder: &dyn Embedder,
    tenant: &str,
    generation: &Generation,
    Calibration { dimensions, unrelated_cosine }: Calibration,
    passages: &[&EmbeddedPassage],
) -> Result<Option<(usize, f32)>> {
    let Generation { model, document_prefix, max_tokens, .. } = generation;
    let sample =
        passages.iter().copied().enumerate().min_by_key(|(_, it)| it.text.len().abs_diff(TELLING_BYTES));
    let Some((at, EmbeddedPassage { text, headings, vector, .. })) = sample else { return Ok(None) };
    let without_headings = text.split_once('\n').filter(|_| !headings.is_empty()).map(|(_, body)| body);
    let window = embedder.window(model, *max_tokens).await?.after(document_prefix);
    let mut best = f32::MIN;
    for text in without_headings.into_iter().chain([text.as_str()]) {
        let embed = |window: Window| {
            let input = format!("{document_prefix}{}", window.start_of(text));
            embedder.embed(tenant, model, vec![input], Urgency::Document)
        };
        for own in window.clone().narrowing(embed).await? {
            super::check_dimensions(model, &own, dimensions)?;
            best = best.max(dot(&own, vector));
        }
        if best - unrelated_cosine >= MIN_AGREEMENT * (1.0 - unrelated_cosine) {
            return Ok(None);
        }
    }
    Ok(Some((at, best)))
}

/// Chooses the documents to sample. After one has failed, each is, until a few have passed again.
#[derive(Default)]
pub struct Sampling(Mutex<Runs>);

/// By generation and file, each with the time of its last document.
type Runs = HashMap<(String, String), (Instant, Arc<tokio::sync::Mutex<Run>>)>;

#[derive(Default)]
struct Run {
    passed: u64,
    /// When the model last failed to answer, and why.
    outage: Option<(Instant, Error)>,
}

impl Sampling {
    /// `compare` is awaited only if the document is in the sample. The rest of its run waits for the verdict.
    pub async fn check(
        &self,
        generation: &Generation,
        document: &str,
        compare: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let (arrived, run) = (Instant::now(), self.run(generation, document));
        let mut run = run.lock().await;
        // Those that waited behind a silent server do not each wait for it again.
        if let Some((_, cause)) = run.outage.as_ref().filter(|(at, _)| *at > arrived) {
            return Err(cause.clone());
        }
        let is_sampled = run.passed < FIRST_DOCUMENTS || run.passed.is_multiple_of(SAMPLE_INTERVAL);
        let outcome = if is_sampled { compare.await } else { Ok(()) };
        match &outcome {
            Ok(()) => run.passed += 1,
            Err(cause) if cause.kind == Kind::Unavailable => {
                run.outage = Some((Instant::now(), cause.clone()))
            }
            Err(_) => run.passed = 0,
        }
        outcome
    }

    /// Each file of records may be the export of another index, so one does not vouch for the next.
    fn run(&self, generation: &Generation, document: &str) -> Arc<tokio::sync::Mutex<Run>> {
        let mut places = document.match_indices('/').map(|(at, _)| &document[..at]);
        let file = places.find(|place| Format::of(place) == Some(Format::JsonLines)).unwrap_or_default();
        let mut runs = self.0.lock();
        runs.retain(|_, (last, run)| last.elapsed() < SAMPLE_PAUSE || Arc::strong_count(run) > 1);
        let key = (generation.id.clone(), file.to_owned());
        let (last, run) = runs.entry(key).or_insert_with(|| (Instant::now(), Arc::default()));
        *last = Instant::now();
        run.clone()
    }
}
