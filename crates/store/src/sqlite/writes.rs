//! Writes documents in SQLite. Each function says what it did to each generation, for the log.

use crate::{
    error::Result,
    generations::{FILLING, SERVING},
    log::Deltas,
    records::{Document, EmbeddedPassage, NewPassage, to_json},
    store::{Passages, Written},
    vector,
};
use llmgw_catalog::Generation;
use rusqlite::{Connection, OptionalExtension, params};

fn has_state(db: &Connection, generation: &Generation, state: &str) -> Result<bool> {
    Ok(db
        .prepare_cached("SELECT 1 FROM generations WHERE id = ? AND state = ?")?
        .exists([&generation.id, state])?)
}

pub fn put(
    db: &Connection,
    deltas: &mut Deltas<String>,
    document: &Document,
    serving: &Passages,
    next: Option<&Passages>,
) -> Result<Written> {
    if !has_state(db, &serving.0, SERVING)? {
        return Ok(Written::Stale);
    }
    let Document { name, digest, updated, content } = document;
    delete_rows(db, deltas, &serving.0.collection, name)?;
    let sql = "INSERT INTO documents (collection, name, digest, updated, metadata, sections) VALUES (?, ?, ?, ?, ?, ?)";
    let (metadata, sections) = (to_json(&content.metadata), to_json(&content.sections));
    let id = db.prepare_cached(sql)?.insert(params![
        serving.0.collection,
        name,
        digest,
        updated,
        metadata,
        sections
    ])?;
    insert_passages(db, deltas, id, serving)?;
    if let Some(next) = next
        && has_state(db, &next.0, FILLING)?
    {
        insert_passages(db, deltas, id, next)?;
    }
    Ok(Written::Done)
}

pub fn fill(
    db: &Connection,
    deltas: &mut Deltas<String>,
    document: &Document,
    passages: &Passages,
) -> Result<Written> {
    let mut select = db.prepare_cached(
        "SELECT id FROM documents d WHERE collection = ? AND name = ? AND digest = ?
         AND NOT EXISTS (SELECT 1 FROM passages WHERE document = d.id AND generation = ?)",
    )?;
    let values = [&passages.0.collection, &document.name, &document.digest, &passages.0.id];
    match select.query_row(values, |row| row.get(0)).optional()? {
        Some(id) if has_state(db, &passages.0, FILLING)? => {
            insert_passages(db, deltas, id, passages).map(|()| Written::Done)
        }
        _ => Ok(Written::Stale),
    }
}

/// Returns whether it was there.
pub fn delete(db: &Connection, deltas: &mut Deltas<String>, collection: &str, name: &str) -> Result<bool> {
    delete_rows(db, deltas, collection, name)?;
    db.prepare_cached("DELETE FROM usage WHERE collection = ? AND name = ?")?.execute([collection, name])?;
    Ok(!deltas.0.is_empty())
}

pub fn has_digest(db: &Connection, collection: &str, name: &str, digest: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM documents WHERE collection = ? AND name = ? AND digest = ?";
    Ok(db.prepare_cached(sql)?.exists([collection, name, digest])?)
}

fn delete_rows(db: &Connection, deltas: &mut Deltas<String>, collection: &str, name: &str) -> Result<()> {
    let mut select = db.prepare_cached(
        "SELECT p.generation, d.id, count(*) FROM documents d CROSS JOIN passages p ON p.document = d.id
         CROSS JOIN generations g ON g.id = p.generation
         WHERE d.collection = ? AND d.name = ? AND g.state != 'dropped' GROUP BY p.generation",
    )?;
    for row in select.query_map([collection, name], |row| row.try_into())? {
        let (generation, document, passages) = row?;
        deltas.remove(generation, document, passages);
    }
    db.prepare_cached("DELETE FROM documents WHERE collection = ? AND name = ?")?
        .execute([collection, name])?;
    Ok(())
}

fn insert_passages(
    db: &Connection,
    deltas: &mut Deltas<String>,
    document: i64,
    (generation, passages): &Passages,
) -> Result<()> {
    let mut insert = db.prepare_cached(
        "INSERT INTO passages (document, generation, ord, page, text_hash, fingerprint, headings, text, vector)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    for (NewPassage { embedded, text_hash }, ord) in passages.iter().zip(0u32..) {
        let EmbeddedPassage { text, headings, page, fingerprint, vector } = embedded;
        let (fingerprint, headings, vector) =
            (fingerprint.cast_signed(), to_json(headings), vector::to_bytes(vector));
        insert.execute(params![
            document,
            generation.id,
            ord,
            page,
            text_hash,
            fingerprint,
            headings,
            text,
            vector
        ])?;
    }
    deltas.add(generation.id.clone(), passages.len());
    Ok(())
}
