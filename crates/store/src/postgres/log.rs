//! The change log in Postgres.

use super::{
    reads::embedded,
    sql::{self, first, json, rows, run},
};
use crate::{
    error::Result,
    log::{
        AddedDocument, AddedPassage, Changes, Cursor, Delta, Deltas, Entry, Head, Page, Position, new_stamp,
        trimmed,
    },
    records::Size,
};
use std::collections::HashMap;
use tokio_postgres::{Client, Row, Transaction};

const HEADS: &str = "SELECT id, version, stamp, documents, passages, number FROM llmgw_generations";

fn read_head(row: &Row) -> Head {
    let size = Size { documents: row.get::<_, i64>(3) as u64, passages: row.get::<_, i64>(4) as u64 };
    Head { position: Position { version: row.get(1), stamp: row.get(2) }, size }
}

pub async fn heads(db: &Client, generations: &[&str]) -> Result<HashMap<String, Head>> {
    let found = rows(db, &format!("{HEADS} WHERE id = ANY($1)"), &[&generations]).await?;
    Ok(found.iter().map(|row| (row.get(0), read_head(row))).collect())
}

pub async fn append(db: &Transaction<'_>, Deltas(deltas): Deltas<i32>) -> Result<()> {
    let sql = "WITH entry AS (
                   INSERT INTO llmgw_changes SELECT number, version + 1, stamp, $2 FROM llmgw_generations WHERE number = $1)
               UPDATE llmgw_generations SET version = version + 1, stamp = $3, documents = documents + $4,
                   passages = passages + $5 WHERE number = $1 RETURNING version";
    for (generation, Delta { removed, documents, passages }) in deltas {
        let version =
            rows(db, sql, &[&generation, &removed, &new_stamp(), &documents, &passages]).await?[0].get(0);
        trim(db, generation, trimmed(version)).await?;
    }
    Ok(())
}

/// One entry for each document. They commit together, so no follower is ever at a version between them, and
/// those need no stamps of their own.
pub async fn append_removals(
    db: &Transaction<'_>,
    generation: i32,
    removed: Vec<i64>,
    passages: i64,
) -> Result<()> {
    let sql = "WITH entries AS (
                   INSERT INTO llmgw_changes SELECT number, version + nth, stamp, document
                   FROM llmgw_generations, unnest($2) WITH ORDINALITY gone(document, nth) WHERE number = $1)
               UPDATE llmgw_generations SET version = version + $3, stamp = $4, documents = documents - $3,
                   passages = passages - $5 WHERE number = $1 RETURNING version";
    let count = removed.len() as i64;
    let version: i64 =
        rows(db, sql, &[&generation, &removed, &count, &new_stamp(), &passages]).await?[0].get(0);
    trim(db, generation, (version - count + 1..=version).rev().find_map(trimmed)).await
}

async fn trim(db: &Transaction<'_>, generation: i32, last: Option<i64>) -> Result<()> {
    let Some(last) = last else { return Ok(()) };
    run(db, "DELETE FROM llmgw_changes WHERE generation = $1 AND version <= $2", &[&generation, &last]).await
}

pub async fn changes(db: &mut Client, generation: &str, cursor: Cursor, limit: u32) -> Result<Changes> {
    let db = sql::snapshot(db).await?;
    let changes = read_changes(&db, generation, cursor, limit).await?;
    db.commit().await?;
    Ok(changes)
}

async fn read_changes(db: &Transaction<'_>, generation: &str, cursor: Cursor, limit: u32) -> Result<Changes> {
    let Some(row) = first(db, &format!("{HEADS} WHERE id = $1"), &[&generation]).await? else {
        return Ok(Changes::Gone);
    };
    let (head, number): (_, i32) = (read_head(&row), row.get("number"));
    let sql = "SELECT version - 1, previous_stamp, removed FROM llmgw_changes
               WHERE generation = $1 AND version > $2 ORDER BY version";
    let entry = |row: &Row| Entry {
        previous: Position { version: row.get(0), stamp: row.get(1) },
        removed: row.get(2),
    };
    let entries: Vec<_> = rows(db, sql, &[&number, &cursor.since(&head)]).await?.iter().map(entry).collect();
    let Some(removed) = cursor.removals(&head, &entries) else { return Ok(Changes::Diverged) };

    // Only the index on (generation, id) can give this order. With a plain `generation = $1`, the planner may
    // walk every collection's passages by id.
    let sql = "SELECT document, id, text, headings, page, fingerprint, vector FROM llmgw_passages
               WHERE (generation, id) > ($1, $2) AND generation <= $1 ORDER BY generation, id LIMIT $3";
    let passages = rows(db, sql, &[&number, &cursor.last_passage, &i64::from(limit)]).await?;
    let runs: Vec<_> = passages.chunk_by(|a, b| a.get::<_, i64>(0) == b.get::<_, i64>(0)).collect();
    let ids: Vec<i64> = runs.iter().map(|run| run[0].get(0)).collect();
    let documents =
        rows(db, "SELECT id, name, metadata FROM llmgw_documents WHERE id = ANY($1)", &[&ids]).await?;
    let documents: HashMap<i64, _> = documents.iter().map(|row| (row.get(0), row)).collect();
    let passage = |row: &Row| Ok(AddedPassage { id: row.get(1), embedded: embedded(row)? });
    let added = ids.iter().zip(runs).map(|(&id, run)| {
        let (row, passages) = (documents[&id], run.iter().map(passage).collect::<Result<_>>()?);
        Ok(AddedDocument { id, name: row.get("name"), metadata: json(row, "metadata")?, passages })
    });
    let added = added.collect::<Result<_>>()?;
    Ok(Changes::Page(Page { head, removed, added, is_last: passages.len() < limit as usize }))
}
