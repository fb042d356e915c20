//! Reads documents and passages.

use super::sql::{first, json, rows};
use crate::{
    catalog::Shelf,
    error::Result,
    store::{Document, DocumentInfo, Embedding, Size, TextHash},
};
use deadpool_postgres::GenericClient;
use llmgw_extract::{Extracted, Metadata};
use llmgw_protocol::Passage;
use std::collections::HashMap;
use tokio_postgres::Row;

/// The number of the shelf whose id is the first parameter.
const SHELF: &str = "(SELECT number FROM llmgw_shelves WHERE id = $1)";
const PASSAGES: &str = "SELECT p.id, d.collection, d.name, d.metadata, p.ord, p.text, p.headings, p.page
    FROM llmgw_documents d JOIN llmgw_passages p ON p.document = d.id";

pub async fn size(db: &impl GenericClient, shelf: &Shelf) -> Result<Size> {
    let row = first(db, "SELECT documents, passages FROM llmgw_shelves WHERE id = $1", &[&shelf.id]).await?;
    let count = |column: usize| row.as_ref().map_or(0, |row| row.get::<_, i64>(column) as u64);
    Ok(Size { documents: count(0), passages: count(1) })
}

pub async fn documents(
    db: &impl GenericClient,
    shelf: &Shelf,
    from: &str,
    limit: u32,
) -> Result<Vec<DocumentInfo>> {
    let sql = format!(
        "SELECT name, digest, metadata, updated,
                (SELECT count(*) FROM llmgw_passages WHERE document = d.id AND shelf = {SHELF}) AS passages
         FROM llmgw_documents d WHERE collection = $2 AND name >= $3 ORDER BY name LIMIT $4"
    );
    // Text cannot hold a NUL here, and no name does.
    let from = from.split_once('\0').map_or(from.into(), |(before, _)| format!("{before}\u{1}"));
    let info = |row: &Row| {
        Ok(DocumentInfo {
            name: row.get("name"),
            digest: row.get("digest"),
            metadata: json(row, "metadata")?,
            passages: row.get::<_, i64>("passages") as u32,
            updated: row.get("updated"),
        })
    };
    rows(db, &sql, &[&shelf.id, &shelf.collection, &from, &i64::from(limit)])
        .await?
        .iter()
        .map(info)
        .collect()
}

fn page(row: &Row) -> Option<u32> {
    row.get::<_, Option<i64>>("page").map(|page| page as u32)
}

fn passage(row: &Row) -> Result<Passage> {
    Ok(Passage {
        collection: row.get("collection"),
        document: row.get("name"),
        ord: row.get::<_, i32>("ord") as u32,
        text: row.get("text"),
        headings: json(row, "headings")?,
        page: page(row),
        ..Passage::default()
    })
}

pub async fn document_passages(
    db: &impl GenericClient,
    shelf: &Shelf,
    name: &str,
    ord: Option<u32>,
) -> Result<(Vec<Passage>, Metadata)> {
    let sql = format!(
        "{PASSAGES} WHERE p.shelf = {SHELF} AND d.collection = $2 AND d.name = $3
         AND p.ord BETWEEN $4::bigint AND $5::bigint ORDER BY p.ord"
    );
    let (least, most) = (i64::from(ord.unwrap_or(0)), i64::from(ord.unwrap_or(u32::MAX)));
    let found = rows(db, &sql, &[&shelf.id, &shelf.collection, &name, &least, &most]).await?;
    let metadata = found.first().map(|row| json(row, "metadata")).transpose()?;
    Ok((found.iter().map(passage).collect::<Result<_>>()?, metadata.unwrap_or_default()))
}

pub async fn passages(db: &impl GenericClient, ids: &[i64]) -> Result<Option<Vec<(Passage, Metadata)>>> {
    let sql = format!("{PASSAGES} WHERE p.id = ANY($1) ORDER BY array_position($1, p.id)");
    let found = rows(db, &sql, &[&ids]).await?;
    let read = |row| Ok((passage(row)?, json(row, "metadata")?));
    (found.len() == ids.len()).then(|| found.iter().map(read).collect()).transpose()
}

pub async fn known_vectors(
    db: &impl GenericClient,
    shelf: &Shelf,
    texts: &[TextHash],
) -> Result<HashMap<TextHash, Vec<f32>>> {
    let sql = format!(
        "SELECT (SELECT v.embedding::real[] FROM llmgw_passages p JOIN llmgw_vectors v ON v.passage = p.id
                 WHERE p.shelf = {SHELF} AND p.text_hash = wanted.hash LIMIT 1)
         FROM unnest($2::bytea[]) WITH ORDINALITY wanted(hash, place) ORDER BY place"
    );
    let hashes: Vec<&[u8]> = texts.iter().map(|hash| &hash[..]).collect();
    let found = rows(db, &sql, &[&shelf.id, &hashes]).await?;
    Ok(texts.iter().zip(found).filter_map(|(&hash, row)| Some((hash, row.get::<_, Option<_>>(0)?))).collect())
}

pub async fn contents(
    db: &impl GenericClient,
    shelf: &Shelf,
    is_shelved: bool,
    after: &str,
    limit: u32,
) -> Result<Vec<Document>> {
    let sql = format!(
        "SELECT name, digest, updated, metadata, sections FROM llmgw_documents d WHERE collection = $2 AND name > $3
         AND $4 = EXISTS (SELECT FROM llmgw_passages WHERE document = d.id AND shelf = {SHELF}) ORDER BY name LIMIT $5"
    );
    let document = |row: &Row| {
        let content = Extracted { metadata: json(row, "metadata")?, sections: json(row, "sections")? };
        Ok(Document {
            name: row.get("name"),
            digest: row.get("digest"),
            updated: row.get("updated"),
            content,
        })
    };
    rows(db, &sql, &[&shelf.id, &shelf.collection, &after, &is_shelved, &i64::from(limit)])
        .await?
        .iter()
        .map(document)
        .collect()
}

pub async fn embeddings(db: &impl GenericClient, shelf: &Shelf, name: &str) -> Result<Vec<Embedding>> {
    let sql = format!(
        "SELECT p.text, p.headings, p.page, v.fingerprint, v.embedding::real[]
         FROM llmgw_documents d JOIN llmgw_passages p ON p.document = d.id JOIN llmgw_vectors v ON v.passage = p.id
         WHERE p.shelf = {SHELF} AND d.collection = $2 AND d.name = $3 ORDER BY p.ord"
    );
    let embedding = |row: &Row| {
        Ok(Embedding {
            text: row.get("text"),
            headings: json(row, "headings")?,
            page: page(row),
            fingerprint: row.get::<_, i64>("fingerprint").cast_unsigned(),
            vector: row.get("embedding"),
        })
    };
    rows(db, &sql, &[&shelf.id, &shelf.collection, &name]).await?.iter().map(embedding).collect()
}
