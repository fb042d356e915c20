//! Reads documents and passages from SQLite.

use crate::{
    error::Result,
    records::{Document, DocumentInfo, EmbeddedPassage, Pending, TextHash},
    vector,
};
use llmgw_catalog::Generation;
use llmgw_extract::{Extracted, Metadata};
use llmgw_protocol::Passage;
use rusqlite::{Connection, OptionalExtension, Row, params, types::Type};
use serde::de::DeserializeOwned;

const DOCUMENTS: &str = "SELECT name, digest, updated, metadata, sections FROM documents d";
const PASSAGES: &str =
    "SELECT d.collection, d.name, p.ord, p.text, p.headings, p.page, d.metadata, p.generation
    FROM documents d JOIN passages p ON p.document = d.id";
const HAS_PASSAGES: &str = "EXISTS (SELECT 1 FROM passages WHERE document = d.id AND generation = ?2)";

pub fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}

fn read_document(row: &Row) -> rusqlite::Result<Document> {
    let content = Extracted { metadata: from_json(row, 3)?, sections: from_json(row, 4)? };
    Ok(Document { name: row.get(0)?, digest: row.get(1)?, updated: row.get(2)?, content })
}

pub fn document(db: &Connection, collection: &str, name: &str) -> Result<Option<Document>> {
    let mut select = db.prepare_cached(&format!("{DOCUMENTS} WHERE collection = ? AND name = ?"))?;
    Ok(select.query_row([collection, name], read_document).optional()?)
}

pub fn next_document(
    db: &Connection,
    generation: &Generation,
    after: &str,
) -> Result<Option<(Document, Vec<EmbeddedPassage>)>> {
    let mut select = db.prepare_cached(&format!(
        "{DOCUMENTS} WHERE collection = ?1 AND {HAS_PASSAGES} AND name > ?3 ORDER BY name LIMIT 1"
    ))?;
    let found = select.query_row([&generation.collection, &generation.id, after], read_document);
    let Some(document) = found.optional()? else { return Ok(None) };
    let mut select = db.prepare_cached(
        "SELECT text, headings, page, fingerprint, vector FROM documents d JOIN passages p ON p.document = d.id
         WHERE d.collection = ? AND d.name = ? AND p.generation = ? ORDER BY p.ord",
    )?;
    let passages = select.query_map([&generation.collection, &document.name, &generation.id], embedded)?;
    Ok(Some((document, passages.collect::<Result<_, _>>()?)))
}

/// From a row that starts with its fields, in their order.
pub fn embedded(row: &Row) -> rusqlite::Result<EmbeddedPassage> {
    Ok(EmbeddedPassage {
        text: row.get(0)?,
        headings: from_json(row, 1)?,
        page: row.get(2)?,
        fingerprint: row.get::<_, i64>(3)?.cast_unsigned(),
        vector: vector::from_bytes(row.get_ref(4)?.as_blob()?),
    })
}

pub fn pending(db: &Connection, generation: &Generation, after: &str, limit: u32) -> Result<Vec<Pending>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT name, octet_length(sections) FROM documents d
         WHERE collection = ?1 AND NOT {HAS_PASSAGES} AND name > ?3 ORDER BY name LIMIT ?4"
    ))?;
    let rows = select.query_map(params![generation.collection, generation.id, after, limit], |row| {
        Ok(Pending { name: row.get(0)?, bytes: row.get::<_, i64>(1)? as usize })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn documents(
    db: &Connection,
    generation: &Generation,
    from: &str,
    limit: u32,
) -> Result<Vec<DocumentInfo>> {
    let mut select = db.prepare_cached(
        "SELECT name, digest, metadata, (SELECT count(*) FROM passages WHERE document = d.id AND generation = ?), updated
         FROM documents d WHERE collection = ? AND name >= ? ORDER BY name LIMIT ?",
    )?;
    let rows = select.query_map(params![generation.id, generation.collection, from, limit], |row| {
        Ok(DocumentInfo {
            name: row.get(0)?,
            digest: row.get(1)?,
            metadata: from_json(row, 2)?,
            passages: row.get(3)?,
            updated: row.get(4)?,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn passage(row: &Row) -> rusqlite::Result<Passage> {
    Ok(Passage {
        collection: row.get(0)?,
        document: row.get(1)?,
        ord: row.get(2)?,
        text: row.get(3)?,
        headings: from_json(row, 4)?,
        page: row.get(5)?,
        ..Passage::default()
    })
}

pub fn document_passages(
    db: &Connection,
    generation: &Generation,
    name: &str,
    ord: Option<u32>,
) -> Result<(Vec<Passage>, Metadata)> {
    let mut select = db.prepare_cached(&format!(
        "{PASSAGES} WHERE d.collection = ? AND d.name = ? AND p.generation = ? AND p.ord BETWEEN ? AND ? ORDER BY p.ord"
    ))?;
    let values =
        params![generation.collection, name, generation.id, ord.unwrap_or(0), ord.unwrap_or(u32::MAX)];
    let (mut rows, mut passages, mut metadata) = (select.query(values)?, Vec::new(), Metadata::new());
    while let Some(row) = rows.next()? {
        if passages.is_empty() {
            metadata = from_json(row, 6)?;
        }
        passages.push(passage(row)?);
    }
    Ok((passages, metadata))
}

pub fn passage_by_id(
    db: &Connection,
    generations: &[String],
    id: i64,
) -> Result<Option<(Passage, Metadata)>> {
    let mut select = db.prepare_cached(&format!(
        "{PASSAGES} JOIN generations g ON g.id = p.generation WHERE p.id = ? AND g.state != 'dropped'"
    ))?;
    let found = select.query_row([id], |row| Ok((row.get(7)?, (passage(row)?, from_json(row, 6)?))));
    Ok(found.optional()?.filter(|(generation, _)| generations.contains(generation)).map(|(_, found)| found))
}

pub fn vector_of(db: &Connection, generation: &Generation, text: &TextHash) -> Result<Option<Vec<f32>>> {
    let mut select =
        db.prepare_cached("SELECT vector FROM passages WHERE generation = ? AND text_hash = ?")?;
    let read = |row: &Row| Ok(vector::from_bytes(row.get_ref(0)?.as_blob()?));
    Ok(select.query_row(params![generation.id, text], read).optional()?)
}
