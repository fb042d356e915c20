//! Makes a document's passages, with no vectors but those that it brings, and counts their memory.

use crate::{
    capacity::Claim,
    chunk::{Chunk, each_chunk, whole},
    embedding::Window,
    error::{Kind, Result, code},
    limits::{MAX_GIVEN_PASSAGE_BYTES, MAX_PASSAGE_TOKENS, MAX_PASSAGES},
    reading::{Footprint, STRING_BYTES, Vector},
};
use llmgw_protocol::links::without_addresses;
use llmgw_store::{Document, EmbeddedPassage, NewPassage};
use sha2::{Digest, Sha256};
use std::sync::atomic::{AtomicBool, Ordering};
use xxhash_rust::xxh3::xxh3_64;

/// A shorter text means different things under different headings, so it is no copy by itself.
const MIN_COPY_BYTES: usize = 200;
/// The store makes a copy of all that it writes, as JSON or as a statement's parameters.
const COPIES: usize = 2;
const BYTES_PER_TOKEN: usize = 3;

/// The memory that a document's content takes until it is stored.
pub fn content_bytes(footprint: Footprint) -> usize {
    (COPIES + 1) * (footprint.bytes + footprint.vector_bytes)
}

/// A guess at the memory that its passages will take.
pub fn expected_bytes(footprint: Footprint, max_tokens: u32, dimensions: usize) -> usize {
    let passages = footprint.sections
        + footprint.bytes / (BYTES_PER_TOKEN * MAX_PASSAGE_TOKENS.min(max_tokens as usize));
    COPIES * footprint.bytes * 5 / 4 + passages * fixed_bytes(dimensions)
}

fn fixed_bytes(dimensions: usize) -> usize {
    COPIES * (size_of::<NewPassage>() + dimensions * size_of::<f32>())
}

pub fn bytes_of(passage: &NewPassage, dimensions: usize) -> usize {
    let EmbeddedPassage { text, headings, .. } = &passage.embedded;
    let headings: usize = headings.iter().map(|heading| heading.len() + STRING_BYTES).sum();
    COPIES * (text.len() + headings) + fixed_bytes(dimensions)
}

/// `claim` grows from `held` bytes as the passages are made.
pub fn cut(
    document: &Document,
    window: &Window,
    dimensions: usize,
    claim: &Claim,
    mut held: usize,
    is_abandoned: &AtomicBool,
) -> Result<Vec<NewPassage>> {
    let mut passages = Vec::new();
    each_chunk(&document.content.sections, window, |chunk| {
        if is_abandoned.load(Ordering::Relaxed) {
            return Err(Kind::Unavailable.because("the client left"));
        }
        if passages.len() == MAX_PASSAGES {
            return Err(Kind::Unreadable.because(format!("it has more than {MAX_PASSAGES} passages")));
        }
        let passage = hashed(unembedded(chunk));
        held += bytes_of(&passage, dimensions);
        passages.push(passage);
        claim.cover(held)
    })?;
    if passages.is_empty() { Err(Kind::Empty.because("it holds no text")) } else { Ok(passages) }
}

/// One passage for each section, with the vector that it brought. `claim` grows from `held` bytes.
pub fn as_given(
    document: &Document,
    vectors: &[Vector],
    model: &str,
    dimensions: usize,
    claim: &Claim,
    mut held: usize,
) -> Result<Vec<NewPassage>> {
    if vectors.len() > MAX_PASSAGES {
        return Err(Kind::Unreadable.because(format!("it has more than {MAX_PASSAGES} passages")));
    }
    let mut passages = Vec::new();
    for (at, (section, Vector(vector))) in document.content.sections.iter().zip(vectors).enumerate() {
        let refused = |fault: String| Kind::Unreadable.because(format!("sections[{at}]: {fault}"));
        if vector.len() != dimensions {
            let fault = format!("its vector has {} dimensions, but {model} has {dimensions}", vector.len());
            return Err(refused(fault).coded(code::WRONG_VECTORS));
        }
        if section.text.trim().is_empty() {
            return Err(refused("it has a vector, but no text".into()));
        }
        if section.text.len() > MAX_GIVEN_PASSAGE_BYTES {
            return Err(refused(format!(
                "a passage that brings its vector has at most {} KiB; without one, it is cut and embedded",
                MAX_GIVEN_PASSAGE_BYTES >> 10
            )));
        }
        let mut passage = hashed(EmbeddedPassage { vector: vector.clone(), ..unembedded(whole(section)) });
        // Under another hash, it is never taken for the model's own vector. So a text that comes again without
        // a vector is embedded, which is how a wrong one is put right.
        passage.text_hash = passage.text_hash.map(|byte| !byte);
        held += bytes_of(&passage, dimensions);
        claim.cover(held)?;
        passages.push(passage);
    }
    Ok(passages)
}

fn unembedded(Chunk { text, body_start, headings, page }: Chunk) -> EmbeddedPassage {
    let compared = Some(&text[body_start..]).filter(|body| body.len() >= MIN_COPY_BYTES).unwrap_or(&text);
    let fingerprint =
        xxh3_64(compared.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ").as_bytes());
    EmbeddedPassage { text, headings, page, fingerprint, vector: Vec::new() }
}

/// The hash is of what is embedded, so a link that only changes its address keeps its vector.
pub fn hashed(embedded: EmbeddedPassage) -> NewPassage {
    let text_hash = Sha256::digest(without_addresses(&embedded.text).as_bytes())[..16]
        .try_into()
        .expect("SHA-256 has 32 bytes");
    NewPassage { embedded, text_hash }
}
