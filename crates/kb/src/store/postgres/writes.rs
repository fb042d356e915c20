//! Writes documents together with all that is derived from them. Each caller holds the collection's lock.

use super::{
    facets::facets,
    segments,
    sql::{first, rows, run},
};
use crate::{
    catalog::Shelf,
    error::Result,
    search::Terms,
    store::{Document, NewPassage, to_json},
};
use deadpool_postgres::Transaction;
use futures_util::future::try_join_all;
use std::collections::{BTreeMap, BTreeSet};

/// Passages sent before the first answer is awaited.
const PIPELINED: usize = 256;
const MAX_COLLECTION_LOCKS: usize = 1000;

/// Writes to one collection take turns, across replicas too, since they all change its segments.
pub async fn lock_collection(db: &Transaction<'_>, collection: &str) -> Result<()> {
    // The timeout frees the lock of a replica that froze.
    let sql = "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
                      pg_advisory_xact_lock_shared(hashtext('llmgw all'), 'llmgw_shelves'::regclass::oid::int),
                      pg_advisory_xact_lock(hashtext('llmgw collection'), hashtext($1))";
    run(db, sql, &[&collection]).await.map(drop)
}

/// Postgres has room for only some thousands of locks, so one lock stands in for many.
pub async fn lock_collections(db: &Transaction<'_>, collections: &BTreeSet<&str>) -> Result<()> {
    if collections.len() > MAX_COLLECTION_LOCKS {
        let sql = "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
                          pg_advisory_xact_lock(hashtext('llmgw all'), 'llmgw_shelves'::regclass::oid::int)";
        return run(db, sql, &[]).await.map(drop);
    }
    for collection in collections {
        lock_collection(db, collection).await?;
    }
    Ok(())
}

/// The shelf's number, and whether its collection answers from it.
pub async fn find_shelf(db: &Transaction<'_>, shelf: &Shelf) -> Result<Option<(i32, bool)>> {
    let row = first(db, "SELECT number, serving FROM llmgw_shelves WHERE id = $1", &[&shelf.id]).await?;
    Ok(row.map(|row| (row.get(0), row.get(1))))
}

pub async fn insert_document(db: &Transaction<'_>, collection: &str, document: &Document) -> Result<i64> {
    let Document { name, digest, updated, content } = document;
    let sql = "INSERT INTO llmgw_documents (collection, name, digest, updated, facets, metadata, sections)
               VALUES ($1, $2, $3, $4, $5::text::jsonb, $6, $7) RETURNING id";
    let (facets, metadata) = (facets(name, &content.metadata), to_json(&content.metadata));
    let values =
        rows(db, sql, &[&collection, name, digest, updated, &facets, &metadata, &to_json(&content.sections)])
            .await?;
    Ok(values[0].get(0))
}

/// The id of the document, if it is unchanged and not yet on the shelf.
pub async fn awaiting_shelf(
    db: &Transaction<'_>,
    collection: &str,
    shelf: i32,
    document: &Document,
) -> Result<Option<i64>> {
    let sql = "SELECT id FROM llmgw_documents d WHERE collection = $1 AND name = $2 AND digest = $3
               AND NOT EXISTS (SELECT FROM llmgw_passages WHERE document = d.id AND shelf = $4)";
    Ok(first(db, sql, &[&collection, &document.name, &document.digest, &shelf]).await?.map(|row| row.get(0)))
}

pub async fn insert_passages(
    db: &Transaction<'_>,
    shelf: i32,
    document: i64,
    passages: &[NewPassage],
) -> Result<()> {
    let sql = "WITH new AS (
                   INSERT INTO llmgw_passages (document, shelf, ord, page, text_hash, headings, text, terms)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id)
               INSERT INTO llmgw_vectors SELECT id, $1, $9, $2, $10::real[]::vector FROM new RETURNING passage";
    let insert = db.prepare_cached(sql).await?;
    let mut inserted = Vec::new();
    for (batch, ord) in passages.chunks(PIPELINED).zip((0..).step_by(PIPELINED)) {
        let inserts = batch.iter().zip(ord..).map(
            async |(NewPassage { embedding: it, text_hash, terms }, ord): (_, i32)| {
                let (page, headings, fingerprint) =
                    (it.page.map(i64::from), to_json(&it.headings), it.fingerprint.cast_signed());
                let (hash, terms) = (&text_hash[..], terms.as_bytes());
                db.query_one(
                    &insert,
                    &[
                        &document,
                        &shelf,
                        &ord,
                        &page,
                        &hash,
                        &headings,
                        &it.text,
                        &terms,
                        &fingerprint,
                        &it.vector,
                    ],
                )
                .await
            },
        );
        for (row, passage) in try_join_all(inserts.collect::<Vec<_>>()).await?.iter().zip(batch) {
            inserted.push((row.get(0), &passage.terms));
        }
    }
    let dimensions = passages.first().map_or(0, |passage| passage.embedding.vector.len() as i32);
    inserted.sort_unstable_by_key(|&(id, _)| id);
    segments::add(db, shelf, &inserted).await?;
    count(db, shelf, 1, &inserted, dimensions).await
}

/// Returns whether it was there.
pub async fn delete_document(db: &Transaction<'_>, collection: &str, name: &str) -> Result<bool> {
    let sql =
        "SELECT p.shelf, p.id, p.terms FROM llmgw_documents d JOIN llmgw_passages p ON p.document = d.id
               WHERE d.collection = $1 AND d.name = $2";
    let mut found = rows(db, sql, &[&collection, &name]).await?;
    found.sort_by_cached_key(|row| row.get::<_, i64>(1));
    let terms: Vec<_> = found.iter().map(|row| Terms::from_bytes(row.get(2))).collect();
    let mut shelves = BTreeMap::<i32, Vec<_>>::new();
    for (row, terms) in found.iter().zip(&terms) {
        shelves.entry(row.get(0)).or_default().push((row.get(1), terms));
    }
    for (shelf, passages) in shelves {
        segments::remove(db, shelf, &passages).await?;
        count(db, shelf, -1, &passages, 0).await?;
    }
    Ok(run(db, "DELETE FROM llmgw_documents WHERE collection = $1 AND name = $2", &[&collection, &name])
        .await?
        > 0)
}

pub async fn delete_shelf(db: &Transaction<'_>, shelf: &Shelf) -> Result<()> {
    let Some((number, _)) = find_shelf(db, shelf).await? else { return Ok(()) };
    segments::remove_all(db, number).await?;
    db.execute("DELETE FROM llmgw_passages WHERE shelf = $1", &[&number]).await?;
    run(db, "DELETE FROM llmgw_shelves WHERE number = $1", &[&number]).await.map(drop)
}

/// Counts a document in, or with a `sign` of -1 out.
async fn count(
    db: &Transaction<'_>,
    shelf: i32,
    sign: i64,
    passages: &[(i64, &Terms)],
    dimensions: i32,
) -> Result<()> {
    let sql = "UPDATE llmgw_shelves SET documents = documents + $2, passages = passages + $2 * $3,
                   total_length = total_length + $2 * $4, dimensions = greatest(dimensions, $5)
               WHERE number = $1";
    let length: i64 = passages.iter().map(|(_, terms)| i64::from(terms.length())).sum();
    run(db, sql, &[&shelf, &sign, &(passages.len() as i64), &length, &dimensions]).await.map(drop)
}
