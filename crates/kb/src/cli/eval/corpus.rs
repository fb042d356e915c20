//! Matches labels to a collection's documents.

use crate::cli::client::Client;
use anyhow::{Result, ensure};
use llmgw_service::DocumentInfo;
use std::collections::HashSet;

/// The ids that a label may know a document by: its name, a JSON Lines record's id, or its file's name.
pub fn ids(name: &str) -> impl Iterator<Item = &str> {
    let record = [".jsonl/", ".ndjson/"].into_iter().find_map(|mark| Some(name.split_once(mark)?.1));
    let stem = name.rsplit_once('.').map(|(stem, _)| stem).filter(|_| record.is_none());
    [Some(name), record, stem, stem.and_then(|stem| stem.rsplit('/').next())].into_iter().flatten()
}

/// Low scores that come from a missing corpus would pass for bad ranking.
pub async fn check(client: &Client, collection: &str, mut missing: HashSet<&str>) -> Result<()> {
    let labelled = missing.len();
    let strike = async |document: DocumentInfo| {
        ids(&document.name).for_each(|id| _ = missing.remove(id));
        Ok(())
    };
    client.each_document(collection, false, strike).await?;
    let Some(example) = missing.iter().min() else { return Ok(()) };
    ensure!(
        missing.len() < labelled,
        "{collection} holds none of the labelled documents: ingest the corpus first. One is {example:?}"
    );
    eprintln!(
        "warning: {} of the {labelled} relevant documents are not in the collection, such as {example:?}",
        missing.len()
    );
    Ok(())
}
