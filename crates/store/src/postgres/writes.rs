//! Writes documents in Postgres, each with its entries in the change log.

use super::{
    log,
    sql::{first, rows, run, vector_to_bytes},
    usage,
};
use crate::{
    error::Result,
    generations::{FILLING, SERVING},
    log::Deltas,
    records::{Document, NewPassage, to_json},
    store::{Passages, Written},
};
use llmgw_catalog::Generation;
use std::collections::BTreeSet;
use tokio_postgres::{Row, Transaction};

/// Passages in one statement.
const BATCH: usize = 256;

/// The generations that are not dropped.
pub struct Locked(Vec<Row>);

/// Writes to one collection take turns, across replicas too, so that passage ids rise in the order of commits.
pub async fn lock(db: &Transaction<'_>, collections: &[&str]) -> Result<Locked> {
    let sql = "SELECT number, id, state FROM llmgw_generations WHERE collection = ANY($1) AND id IS NOT NULL
               ORDER BY number FOR NO KEY UPDATE";
    let locked = rows(db, sql, &[&collections]).await?;
    // A statement that waited through a whole move does not see the generation that the move made.
    Ok(Locked(if locked.is_empty() { rows(db, sql, &[&collections]).await? } else { locked }))
}

impl Locked {
    fn number(&self, generation: &Generation, state: &str) -> Option<i32> {
        let is_it =
            |row: &&Row| row.get::<_, &str>("id") == generation.id && row.get::<_, &str>("state") == state;
        self.0.iter().find(is_it).map(|row| row.get("number"))
    }
}

pub async fn put(
    db: &Transaction<'_>,
    document: &Document,
    sections: String,
    serving: &Passages,
    next: Option<&Passages>,
) -> Result<Written> {
    let (collection, mut deltas) = (&serving.0.collection, Deltas::new());
    let locked = lock(db, &[collection]).await?;
    let Some(number) = locked.number(&serving.0, SERVING) else { return Ok(Written::Stale) };
    let Document { name, digest, updated, content } = document;
    delete_rows(db, &mut deltas, collection, name).await?;
    let sql = "INSERT INTO llmgw_documents (collection, name, digest, updated, metadata, sections)
               VALUES ($1, $2, $3, $4, $5, $6) RETURNING id";
    let id = rows(db, sql, &[collection, name, digest, updated, &to_json(&content.metadata), &sections])
        .await?[0]
        .get(0);
    drop(sections);
    insert_passages(db, &mut deltas, id, number, &serving.1).await?;
    if let Some((number, passages)) =
        next.and_then(|(it, passages)| Some((locked.number(it, FILLING)?, passages)))
    {
        insert_passages(db, &mut deltas, id, number, passages).await?;
    }
    log::append(db, deltas).await.map(|()| Written::Done)
}

pub async fn fill(
    db: &Transaction<'_>,
    document: &Document,
    (generation, passages): &Passages,
) -> Result<Written> {
    let locked = lock(db, &[&generation.collection]).await?;
    let Some(number) = locked.number(generation, FILLING) else { return Ok(Written::Stale) };
    let sql = "SELECT id FROM llmgw_documents d WHERE collection = $1 AND name = $2 AND digest = $3
               AND NOT EXISTS (SELECT FROM llmgw_passages WHERE document = d.id AND generation = $4)";
    let Some(row) =
        first(db, sql, &[&generation.collection, &document.name, &document.digest, &number]).await?
    else {
        return Ok(Written::Stale);
    };
    let mut deltas = Deltas::new();
    insert_passages(db, &mut deltas, row.get(0), number, passages).await?;
    log::append(db, deltas).await.map(|()| Written::Done)
}

/// Returns whether it was there.
pub async fn delete(db: &Transaction<'_>, collection: &str, name: &str) -> Result<bool> {
    let mut deltas = Deltas::new();
    lock(db, &[collection]).await?;
    delete_rows(db, &mut deltas, collection, name).await?;
    usage::forget_uses(db, collection, &[name]).await?;
    let was_there = !deltas.0.is_empty();
    log::append(db, deltas).await.map(|()| was_there)
}

/// Takes names and digests, and returns the names of those that were there.
pub async fn delete_many(
    db: &Transaction<'_>,
    collection: &str,
    listed: &[(String, String)],
) -> Result<Vec<String>> {
    lock(db, &[collection]).await?;
    let (names, digests): (Vec<&str>, Vec<&str>) =
        listed.iter().map(|(name, digest)| (&**name, &**digest)).unzip();
    // Each `OFFSET 0` keeps it one lookup for each document, whatever the planner's statistics say.
    let sql = "WITH gone AS (
                   DELETE FROM llmgw_documents WHERE id = ANY(ARRAY(
                       SELECT id FROM unnest($2, $3) listed(name, digest), LATERAL (SELECT id, digest FROM llmgw_documents
                           WHERE collection = $1 AND name = listed.name OFFSET 0) d WHERE d.digest = listed.digest))
                   RETURNING id, name)
               SELECT generation, id, name, count FROM gone, LATERAL (
                   SELECT generation, count(*) FROM llmgw_passages WHERE document = gone.id GROUP BY 1 OFFSET 0) held
               WHERE (SELECT g.id FROM llmgw_generations g WHERE number = generation) IS NOT NULL ORDER BY generation";
    let gone = rows(db, sql, &[&collection, &names, &digests]).await?;
    for same in gone.chunk_by(|a, b| a.get::<_, i32>(0) == b.get::<_, i32>(0)) {
        let column = |name| same.iter().map(move |row| row.get::<_, i64>(name));
        log::append_removals(db, same[0].get(0), column("id").collect(), column("count").sum()).await?;
    }
    let names = Vec::from_iter(gone.iter().map(|row| row.get("name")).collect::<BTreeSet<&str>>());
    usage::forget_uses(db, collection, &names).await?;
    Ok(names.into_iter().map(String::from).collect())
}

async fn delete_rows(
    db: &Transaction<'_>,
    deltas: &mut Deltas<i32>,
    collection: &str,
    name: &str,
) -> Result<()> {
    // The outer query still sees the passages that go with the document.
    let sql = "WITH gone AS (DELETE FROM llmgw_documents WHERE collection = $1 AND name = $2 RETURNING id)
               SELECT generation, document, count(*) FROM llmgw_passages WHERE document = (SELECT id FROM gone)
               GROUP BY 1, 2 HAVING (SELECT id FROM llmgw_generations WHERE number = generation) IS NOT NULL";
    for row in rows(db, sql, &[&collection, &name]).await? {
        deltas.remove(row.get(0), row.get(1), row.get(2));
    }
    Ok(())
}

async fn insert_passages(
    db: &Transaction<'_>,
    deltas: &mut Deltas<i32>,
    document: i64,
    generation: i32,
    passages: &[NewPassage],
) -> Result<()> {
    fn each<'a, T>(batch: &'a [NewPassage], field: impl Fn(&'a NewPassage) -> T) -> Vec<T> {
        batch.iter().map(field).collect()
    }
    let sql = "INSERT INTO llmgw_passages (document, generation, ord, fingerprint, page, text_hash, headings, text, vector)
               SELECT $1, $2, $3 + nth - 1, fingerprint, page, text_hash, headings, text, vector
               FROM unnest($4, $5, $6, $7, $8, $9) WITH ORDINALITY
                   new(fingerprint, page, text_hash, headings, text, vector, nth)
               ORDER BY nth";
    for (batch, first_ord) in passages.chunks(BATCH).zip((0i32..).step_by(BATCH)) {
        let fingerprints = each(batch, |it| it.embedded.fingerprint.cast_signed());
        let pages = each(batch, |it| it.embedded.page.map(i64::from));
        let hashes = each(batch, |it| &it.text_hash[..]);
        let headings = each(batch, |it| to_json(&it.embedded.headings));
        let texts = each(batch, |it| it.embedded.text.as_str());
        let vectors = each(batch, |it| vector_to_bytes(&it.embedded.vector));
        run(
            db,
            sql,
            &[
                &document,
                &generation,
                &first_ord,
                &fingerprints,
                &pages,
                &hashes,
                &headings,
                &texts,
                &vectors,
            ],
        )
        .await?;
    }
    deltas.add(generation, passages.len());
    Ok(())
}
