//! The SQL for documents and passages.

use super::index::{Entry, Index};
use crate::{
    catalog::Shelf,
    embedding::vector,
    error::Result,
    search::Terms,
    store::{Document, DocumentInfo, Embedding, NewPassage, TextHash, to_json},
};
use llmgw_extract::{Extracted, Metadata};
use llmgw_protocol::Passage;
use rusqlite::{Connection, OptionalExtension, Row, params, types::Type};
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;

fn from_json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}

pub fn insert_document(db: &Connection, collection: &str, document: &Document) -> Result<i64> {
    let Extracted { metadata, sections } = &document.content;
    let sql = "INSERT INTO documents (collection, name, digest, updated, metadata, sections)
               VALUES (?, ?, ?, ?, ?, ?)";
    let values = params![
        collection,
        document.name,
        document.digest,
        document.updated,
        to_json(metadata),
        to_json(sections)
    ];
    Ok(db.prepare_cached(sql)?.insert(values)?)
}

pub fn insert_passages(
    db: &Connection,
    shelf: &Shelf,
    document: i64,
    passages: Vec<NewPassage>,
) -> Result<Vec<Entry>> {
    let mut insert = db.prepare_cached(
        "INSERT INTO passages (document, shelf, ord, page, text_hash, fingerprint, headings, text, terms, vector)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let entries = passages.into_iter().zip(0u32..).map(|(passage, ord)| {
        let NewPassage {
            embedding: Embedding { text, headings, page, fingerprint, vector },
            text_hash,
            terms,
        } = passage;
        let id = insert.insert(params![
            document,
            shelf.id,
            ord,
            page,
            text_hash,
            fingerprint.cast_signed(),
            to_json(&headings),
            text,
            terms.as_bytes(),
            vector::to_bytes(&vector)
        ])?;
        Ok(Entry { id, fingerprint, terms, vector })
    });
    entries.collect()
}

/// Returns the id that it had.
pub fn delete_document(db: &Connection, collection: &str, name: &str) -> Result<Option<i64>> {
    let sql = "DELETE FROM documents WHERE collection = ? AND name = ? RETURNING id";
    Ok(db.prepare_cached(sql)?.query_row([collection, name], |row| row.get(0)).optional()?)
}

pub fn has_documents(db: &Connection, collection: &str) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM documents WHERE collection = ?")?.exists([collection])?)
}

const IS_SHELVED: &str = "EXISTS (SELECT 1 FROM passages WHERE document = d.id AND shelf = ?2)";

/// The id of the document, if it is unchanged and not yet on the shelf.
pub fn awaiting_shelf(db: &Connection, shelf: &Shelf, document: &Document) -> Result<Option<i64>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT id FROM documents d WHERE collection = ?1 AND NOT {IS_SHELVED} AND name = ?3 AND digest = ?4"
    ))?;
    let values = [&shelf.collection, &shelf.id, &document.name, &document.digest];
    Ok(select.query_row(values, |row| row.get(0)).optional()?)
}

pub fn contents(
    db: &Connection,
    shelf: &Shelf,
    is_shelved: bool,
    after: &str,
    limit: u32,
) -> Result<Vec<Document>> {
    let mut select = db.prepare_cached(&format!(
        "SELECT name, digest, updated, metadata, sections FROM documents d
         WHERE collection = ?1 AND {IS_SHELVED} = ?3 AND name > ?4 ORDER BY name LIMIT ?5"
    ))?;
    let rows = select.query_map(params![shelf.collection, shelf.id, is_shelved, after, limit], |row| {
        let content = Extracted { metadata: from_json(row, 3)?, sections: from_json(row, 4)? };
        Ok(Document { name: row.get(0)?, digest: row.get(1)?, updated: row.get(2)?, content })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn embeddings(db: &Connection, shelf: &Shelf, name: &str) -> Result<Vec<Embedding>> {
    let mut select = db.prepare_cached(
        "SELECT text, headings, page, fingerprint, vector FROM documents d JOIN passages p ON p.document = d.id
         WHERE d.collection = ? AND d.name = ? AND p.shelf = ? ORDER BY p.ord",
    )?;
    let rows = select.query_map([&shelf.collection, name, &shelf.id], |row| {
        Ok(Embedding {
            text: row.get(0)?,
            headings: from_json(row, 1)?,
            page: row.get(2)?,
            fingerprint: row.get::<_, i64>(3)?.cast_unsigned(),
            vector: vector::from_bytes(row.get_ref(4)?.as_blob()?),
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn documents(db: &Connection, shelf: &Shelf, from: &str, limit: u32) -> Result<Vec<DocumentInfo>> {
    let mut select = db.prepare_cached(
        "SELECT name, digest, metadata, (SELECT count(*) FROM passages WHERE document = d.id AND shelf = ?), updated
         FROM documents d WHERE collection = ? AND name >= ? ORDER BY name LIMIT ?",
    )?;
    let rows = select.query_map(params![shelf.id, shelf.collection, from, limit], |row| {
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

const PASSAGES: &str = "SELECT d.collection, d.name, p.ord, p.text, p.headings, p.page, d.metadata
    FROM documents d JOIN passages p ON p.document = d.id";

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
    shelf: &Shelf,
    name: &str,
    ord: Option<u32>,
) -> Result<(Vec<Passage>, Metadata)> {
    let mut select = db.prepare_cached(&format!(
        "{PASSAGES} WHERE d.collection = ? AND d.name = ? AND p.shelf = ? AND p.ord BETWEEN ? AND ? ORDER BY p.ord"
    ))?;
    let values = params![shelf.collection, name, shelf.id, ord.unwrap_or(0), ord.unwrap_or(u32::MAX)];
    let (mut rows, mut passages, mut metadata) = (select.query(values)?, Vec::new(), Metadata::new());
    while let Some(row) = rows.next()? {
        if passages.is_empty() {
            metadata = from_json(row, 6)?;
        }
        passages.push(passage(row)?);
    }
    Ok((passages, metadata))
}

pub fn passage_by_id(db: &Connection, id: i64) -> Result<Option<(Passage, Metadata)>> {
    let mut select = db.prepare_cached(&format!("{PASSAGES} WHERE p.id = ?"))?;
    Ok(select.query_row([id], |row| Ok((passage(row)?, from_json(row, 6)?))).optional()?)
}

pub fn vector_of(db: &Connection, shelf: &Shelf, text: &TextHash) -> Result<Option<Vec<f32>>> {
    let mut select = db.prepare_cached("SELECT vector FROM passages WHERE shelf = ? AND text_hash = ?")?;
    let read = |row: &Row| Ok(vector::from_bytes(row.get_ref(0)?.as_blob()?));
    Ok(select.query_row(params![shelf.id, text], read).optional()?)
}

/// Makes an index hold exactly the shelf's documents. One that changed has a new id, so ids tell all.
pub fn catch_up(db: &Connection, shelf: &Shelf, index: &mut Index) -> Result<()> {
    let mut select = db.prepare_cached("SELECT id FROM documents WHERE collection = ?")?;
    let stored =
        select.query_map([&shelf.collection], |row| row.get(0))?.collect::<Result<BTreeSet<i64>, _>>()?;
    let indexed: BTreeSet<_> = index.documents().collect();
    indexed.difference(&stored).for_each(|&id| index.remove(id));

    let mut documents = db.prepare_cached("SELECT name, metadata FROM documents WHERE id = ?")?;
    let mut passages = db.prepare_cached(
        "SELECT id, fingerprint, terms, vector FROM passages WHERE document = ? AND shelf = ? ORDER BY ord",
    )?;
    for &id in stored.difference(&indexed) {
        let (name, metadata) = documents.query_row([id], |row| Ok((row.get(0)?, from_json(row, 1)?)))?;
        let entries = passages.query_map(params![id, shelf.id], |row| {
            Ok(Entry {
                id: row.get(0)?,
                fingerprint: row.get::<_, i64>(1)?.cast_unsigned(),
                terms: Terms::from_bytes(row.get(2)?),
                vector: vector::from_bytes(row.get_ref(3)?.as_blob()?),
            })
        })?;
        index.insert(id, name, metadata, &entries.collect::<Result<Vec<_>, _>>()?);
    }
    Ok(())
}
