//! The change log in SQLite.

use super::reads::{embedded, from_json};
use crate::{
    error::Result,
    log::{
        AddedDocument, AddedPassage, Changes, Cursor, Delta, Deltas, Entry, Head, Page, Position, new_stamp,
        trimmed,
    },
    records::Size,
};
use rusqlite::{Connection, OptionalExtension, Row, params};
use std::collections::HashMap;

const HEADS: &str =
    "SELECT id, version, stamp, documents, passages FROM generations WHERE state != 'dropped'";

fn read_head(row: &Row) -> rusqlite::Result<(String, Head)> {
    let position = Position { version: row.get(1)?, stamp: row.get(2)? };
    let size = Size { documents: row.get::<_, i64>(3)? as u64, passages: row.get::<_, i64>(4)? as u64 };
    Ok((row.get(0)?, Head { position, size }))
}

pub fn all_heads(db: &Connection) -> Result<HashMap<String, Head>> {
    Ok(db.prepare(HEADS)?.query_map([], read_head)?.collect::<Result<_, _>>()?)
}

pub fn head(db: &Connection, generation: &str) -> Result<Option<Head>> {
    let found = db.prepare_cached(&format!("{HEADS} AND id = ?"))?.query_row([generation], read_head);
    Ok(found.optional()?.map(|(_, head)| head))
}

/// Returns the generations that it changed.
pub fn append(db: &Connection, Deltas(deltas): Deltas<String>) -> Result<Vec<String>> {
    for (generation, Delta { removed, documents, passages }) in &deltas {
        db.prepare_cached(
            "INSERT INTO changes SELECT id, version + 1, stamp, ? FROM generations WHERE id = ?",
        )?
        .execute(params![removed, generation])?;
        let sql = "UPDATE generations SET version = version + 1, stamp = ?, documents = documents + ?,
                   passages = passages + ? WHERE id = ? RETURNING version";
        let values = params![new_stamp(), documents, passages, generation];
        if let Some(last) = trimmed(db.prepare_cached(sql)?.query_row(values, |row| row.get(0))?) {
            db.execute(
                "DELETE FROM changes WHERE generation = ? AND version <= ?",
                params![generation, last],
            )?;
        }
    }
    Ok(deltas.into_keys().collect())
}

pub fn changes(db: &Connection, generation: &str, cursor: Cursor, limit: u32) -> Result<Changes> {
    let Some(head) = head(db, generation)? else { return Ok(Changes::Gone) };
    let mut select = db.prepare_cached(
        "SELECT version - 1, previous_stamp, removed FROM changes WHERE generation = ? AND version > ? ORDER BY version",
    )?;
    let entries = select.query_map(params![generation, cursor.since(&head)], |row| {
        Ok(Entry { previous: Position { version: row.get(0)?, stamp: row.get(1)? }, removed: row.get(2)? })
    })?;
    let Some(removed) = cursor.removals(&head, &entries.collect::<Result<Vec<_>, _>>()?) else {
        return Ok(Changes::Diverged);
    };

    let mut documents = db.prepare_cached("SELECT name, metadata FROM documents WHERE id = ?")?;
    let mut select = db.prepare_cached(
        "SELECT text, headings, page, fingerprint, vector, document, id FROM passages INDEXED BY passages_by_generation
         WHERE generation = ? AND id > ? ORDER BY id LIMIT ?",
    )?;
    let mut rows = select.query(params![generation, cursor.last_passage, limit])?;
    let (mut added, mut count) = (Vec::<AddedDocument>::new(), 0);
    while let Some(row) = rows.next()? {
        let (id, passage) = (row.get(5)?, AddedPassage { id: row.get(6)?, embedded: embedded(row)? });
        match added.last_mut().filter(|last| last.id == id) {
            Some(last) => last.passages.push(passage),
            None => added.push(documents.query_row([id], |row| {
                Ok(AddedDocument {
                    id,
                    name: row.get(0)?,
                    metadata: from_json(row, 1)?,
                    passages: vec![passage],
                })
            })?),
        }
        count += 1;
    }
    Ok(Changes::Page(Page { head, removed, added, is_last: count < limit }))
}
