//! Reads documents and passages from Postgres.

use super::sql::{self, first, json, rows};
use crate::{
    error::Result,
    records::{Document, DocumentInfo, EmbeddedPassage, Pending, TextHash},
};
use llmgw_catalog::Generation;
use llmgw_extract::{Extracted, Metadata};
use llmgw_protocol::Passage;
use std::collections::HashMap;
use tokio_postgres::{Client, GenericClient, Row};

/// The number of the generation whose id is the first parameter.
const GENERATION: &str = "(SELECT number FROM llmgw_generations WHERE id = $1)";
const DOCUMENTS: &str = "SELECT id, name, digest, updated, metadata, sections FROM llmgw_documents d";

/// The same lower bound on names. Text cannot hold a NUL here, and no name does.
pub fn without_nul(from: &str) -> String {
    from.split_once('\0').map_or(from.into(), |(before, _)| format!("{before}\u{1}"))
}

pub async fn documents(
    db: &Client,
    generation: &Generation,
    from: &str,
    limit: u32,
) -> Result<Vec<DocumentInfo>> {
    let sql = format!(
        "SELECT name, digest, metadata, updated,
                (SELECT count(*) FROM llmgw_passages WHERE document = d.id AND generation = {GENERATION}) AS passages
         FROM llmgw_documents d WHERE collection = $2 AND name >= $3 ORDER BY name LIMIT $4"
    );
    let from = without_nul(from);
    let info = |row: &Row| {
        Ok(DocumentInfo {
            name: row.get("name"),
            digest: row.get("digest"),
            metadata: json(row, "metadata")?,
            passages: row.get::<_, i64>("passages") as u32,
            updated: row.get("updated"),
        })
    };
    let found = rows(db, &sql, &[&generation.id, &generation.collection, &from, &i64::from(limit)]).await?;
    found.iter().map(info).collect()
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
    db: &Client,
    generation: &Generation,
    name: &str,
    ord: Option<u32>,
) -> Result<(Vec<Passage>, Metadata)> {
    // The metadata only once: a document may have 100,000 passages.
    let sql = format!(
        "SELECT d.collection, d.name, CASE p.ord WHEN $4 THEN d.metadata END AS metadata, p.ord, p.text, p.headings, p.page
         FROM llmgw_documents d JOIN llmgw_passages p ON p.document = d.id
         WHERE p.generation = {GENERATION} AND d.collection = $2 AND d.name = $3 AND p.ord BETWEEN $4 AND $5
         ORDER BY p.ord"
    );
    let (least, most) = (i64::from(ord.unwrap_or(0)), i64::from(ord.unwrap_or(u32::MAX)));
    let found = rows(db, &sql, &[&generation.id, &generation.collection, &name, &least, &most]).await?;
    let metadata = found.first().map(|row| json(row, "metadata")).transpose()?;
    Ok((found.iter().map(passage).collect::<Result<_>>()?, metadata.unwrap_or_default()))
}

pub async fn passages(
    db: &Client,
    generations: &[&str],
    stamps: &[i64],
    ids: &[i64],
) -> Result<Option<Vec<(Passage, Metadata)>>> {
    let found =
        rows(db, "SELECT * FROM llmgw_read_passages($1, $2, $3)", &[&ids, &generations, &stamps]).await?;
    let read = |&id: &i64| {
        let row = found.iter().find(|row| row.get::<_, i64>(0) == id)?;
        Some(passage(row).and_then(|passage| Ok((passage, json(row, "metadata")?))))
    };
    ids.iter().map(read).collect::<Option<Result<_>>>().transpose()
}

pub async fn known_vectors(
    db: &Client,
    generation: &Generation,
    texts: &[TextHash],
) -> Result<HashMap<TextHash, Vec<f32>>> {
    let sql = format!(
        "SELECT nth, vector FROM unnest($2) WITH ORDINALITY wanted(hash, nth),
         LATERAL (SELECT vector FROM llmgw_passages WHERE generation = {GENERATION} AND text_hash = hash LIMIT 1) known"
    );
    let hashes: Vec<&[u8]> = texts.iter().map(|hash| &hash[..]).collect();
    let found = rows(db, &sql, &[&generation.id, &hashes]).await?;
    Ok(found.iter().map(|row| (texts[row.get::<_, i64>(0) as usize - 1], sql::vector(row))).collect())
}

fn read_document(row: &Row) -> Result<Document> {
    let content = Extracted { metadata: json(row, "metadata")?, sections: json(row, "sections")? };
    Ok(Document { name: row.get("name"), digest: row.get("digest"), updated: row.get("updated"), content })
}

pub async fn document(db: &Client, collection: &str, name: &str) -> Result<Option<Document>> {
    let found =
        first(db, &format!("{DOCUMENTS} WHERE collection = $1 AND name = $2"), &[&collection, &name]).await?;
    found.as_ref().map(read_document).transpose()
}

pub fn embedded(row: &Row) -> Result<EmbeddedPassage> {
    Ok(EmbeddedPassage {
        text: row.get("text"),
        headings: json(row, "headings")?,
        page: page(row),
        fingerprint: row.get::<_, i64>("fingerprint").cast_unsigned(),
        vector: sql::vector(row),
    })
}

pub async fn next_document(
    db: &mut Client,
    generation: &Generation,
    after: &str,
) -> Result<Option<(Document, Vec<EmbeddedPassage>)>> {
    let db = sql::snapshot(db).await?;
    let sql = format!(
        "{DOCUMENTS} WHERE collection = $2 AND name > $3
         AND EXISTS (SELECT FROM llmgw_passages WHERE document = d.id AND generation = {GENERATION} OFFSET 0)
         ORDER BY name LIMIT 1"
    );
    let Some(row) = first(&db, &sql, &[&generation.id, &generation.collection, &after]).await? else {
        return Ok(None);
    };
    let sql = format!(
        "SELECT text, headings, page, fingerprint, vector FROM llmgw_passages
         WHERE generation = {GENERATION} AND document = $2 ORDER BY ord"
    );
    let passages = rows(&db, &sql, &[&generation.id, &row.get::<_, i64>("id")]).await?;
    db.commit().await?;
    Ok(Some((read_document(&row)?, passages.iter().map(embedded).collect::<Result<_>>()?)))
}

pub async fn pending(
    db: &(impl GenericClient + Sync),
    generation: &Generation,
    after: &str,
    limit: u32,
) -> Result<Vec<Pending>> {
    // `OFFSET 0` keeps it one lookup for each document. As a join, every page could read the whole generation.
    let sql = format!(
        "SELECT name, octet_length(sections) FROM llmgw_documents d WHERE collection = $2 AND name > $3
         AND NOT EXISTS (SELECT FROM llmgw_passages WHERE document = d.id AND generation = {GENERATION} OFFSET 0)
         ORDER BY name LIMIT $4"
    );
    let found = rows(db, &sql, &[&generation.id, &generation.collection, &after, &i64::from(limit)]).await?;
    Ok(found.iter().map(|row| Pending { name: row.get(0), bytes: row.get::<_, i32>(1) as usize }).collect())
}
