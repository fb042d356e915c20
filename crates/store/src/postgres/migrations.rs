//! Makes the tables in a new database, or brings those of an earlier release up to date.

use super::{
    catalog,
    sql::{self, run},
};
use crate::{
    error::{Error, Result},
    generations,
};
use tokio_postgres::{Client, Transaction};

/// Versions 1 and 2 searched inside Postgres, with pgvector.
const VERSION: i32 = 4;

pub async fn run_all(db: &mut Client) -> Result<()> {
    let db = sql::writing(db).await?;
    // Replicas that start together take turns, and all but the first find nothing to do.
    db.batch_execute(
        "SET LOCAL client_min_messages = warning; SET LOCAL lock_timeout = 0;
         SELECT pg_advisory_xact_lock(hashtext('llmgw schema'));
         CREATE TABLE IF NOT EXISTS llmgw_migrations (version integer PRIMARY KEY)",
    )
    .await?;
    let found = db.query_typed("SELECT coalesce(max(version), 0) FROM llmgw_migrations", &[]).await?;
    match found[0].get(0) {
        VERSION => return Ok(db.commit().await?),
        0 => db.batch_execute(concat!(include_str!("catalog.sql"), include_str!("generations.sql"))).await?,
        1 | 2 => leave_pgvector(&db).await?,
        3 => {}
        found => return Err(Error::NewerSchema { found: found as usize, known: VERSION as usize }),
    }
    db.batch_execute(include_str!("usage.sql")).await?;
    run(&db, "INSERT INTO llmgw_migrations VALUES ($1)", &[&VERSION]).await?;
    Ok(db.commit().await?)
}

/// The old tables go in the same transaction, so a replica of the old release fails from then on, and cannot
/// write anything that the change log would miss.
async fn leave_pgvector(db: &Transaction<'_>) -> Result<()> {
    tracing::info!("migrating the database to schema version {VERSION}, which copies every passage");
    // Version 1 has the first of these, and version 2 the second. Only this schema's: `IF EXISTS` would go on
    // along the search path.
    let sql = "SELECT oid::regclass::text FROM pg_class WHERE relname IN ('llmgw_terms', 'llmgw_segments')
               AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'llmgw_revision'::regclass)";
    let rest: String =
        db.query_typed(sql, &[]).await?.iter().map(|it| ", ".to_owned() + it.get::<_, &str>(0)).collect();
    // Every lock comes first. Old replicas take them in any order, and a deadlock after the copy would undo it.
    db.batch_execute(&format!(
        "DO $$ BEGIN LOOP
             BEGIN
                 LOCK llmgw_revision, llmgw_shelves, llmgw_documents, llmgw_passages, llmgw_vectors,
                      llmgw_postings {rest};
                 EXIT;
             EXCEPTION WHEN deadlock_detected THEN NULL;
             END;
         END LOOP; END $$;
         DROP TABLE llmgw_postings {rest};
         ALTER TABLE llmgw_passages RENAME TO llmgw_old_passages"
    ))
    .await?;
    db.batch_execute(include_str!("generations.sql")).await?;
    let kept: Vec<_> = generations::of(&catalog::load(db).await?.catalog).into_values().collect();
    catalog::create_generations(db, &kept).await?;
    // pgvector's binary form is four bytes of header, and then big-endian floats.
    db.batch_execute(
        "INSERT INTO llmgw_passages
         SELECT p.id, p.document, v.fingerprint, p.page, g.number, p.ord, p.text_hash, p.headings, p.text,
                substring(vector_send(v.embedding) FROM 5)
         FROM llmgw_old_passages p JOIN llmgw_vectors v ON v.passage = p.id
         JOIN llmgw_shelves s ON s.number = p.shelf JOIN llmgw_generations g ON g.id = s.id ORDER BY p.id;
         SELECT setval(pg_get_serial_sequence('llmgw_passages', 'id'), max(id)) FROM llmgw_passages;
         UPDATE llmgw_generations g SET (documents, passages) =
             (SELECT count(DISTINCT document), count(*) FROM llmgw_passages WHERE generation = g.number);
         DROP TABLE llmgw_vectors, llmgw_old_passages, llmgw_shelves;
         ALTER TABLE llmgw_documents DROP COLUMN facets;
         ANALYZE llmgw_passages",
    )
    .await?;
    Ok(())
}
