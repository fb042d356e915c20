//! The schema's migrations, and the background work that one replica does for all: the HNSW indexes.

use super::{segments, sql::rows};
use crate::error::{Error, Kind, Result};
use deadpool_postgres::{Object, Pool};
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

/// Each takes the schema up one version. Released ones never change.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("segments.sql")];
/// The version that brought the present segments.
const SEGMENTS_SINCE: i32 = 2;
/// Passages times dimensions. A smaller shelf is searched exactly, which is quick enough and loses nothing.
const MIN_INDEXED_VALUES: i64 = 8_000_000;
/// The most that pgvector indexes. Longer vectors are found by this much of them, and then scored whole.
pub const MAX_INDEXED_DIMENSIONS: usize = 4000;
/// With pgvector's default of 64, a million clustered vectors have too few links between their clusters.
const BUILD_BREADTH: u32 = 200;
const PAUSE: Duration = Duration::from_secs(1);
/// A shelf's first index waits until it has gained no more passages than this in so many pauses in a row:
/// building one at the end of an ingest is several times quicker than adding to it.
const BULK_GROWTH: i64 = 100;
const QUIET_PAUSES: u32 = 10;

pub async fn migrate(pool: &Pool) -> Result<()> {
    let mut connection = pool.get().await?;
    let db = connection.transaction().await?;
    // Replicas that start together take turns, and all but the first find nothing to do.
    db.batch_execute(
        "SET LOCAL client_min_messages = warning; SELECT pg_advisory_xact_lock(hashtext('llmgw schema'));
         CREATE TABLE IF NOT EXISTS llmgw_migrations (version integer PRIMARY KEY)",
    )
    .await?;
    let version: i32 =
        db.query_one("SELECT coalesce(max(version), 0) FROM llmgw_migrations", &[]).await?.get(0);
    let pending = MIGRATIONS
        .get(version as usize..)
        .ok_or_else(|| Error::newer_schema(version as usize, MIGRATIONS.len()))?;
    for (migration, version) in pending.iter().zip(version + 1..) {
        db.batch_execute(migration).await?;
        db.execute("INSERT INTO llmgw_migrations VALUES ($1)", &[&version]).await?;
    }
    if version < SEGMENTS_SINCE {
        segments::make_all(&db).await?;
    }
    let sql = "SELECT extversion FROM pg_extension WHERE extname = 'vector' AND string_to_array(extversion, '.')::int[] < '{0,8}'";
    if let Some(old) = db.query_opt(sql, &[]).await? {
        return Err(
            Kind::Conflict.because(format!("pgvector {} is too old: 0.8 is needed", old.get::<_, &str>(0)))
        );
    }
    Ok(db.commit().await?)
}

/// The expression and the condition of a shelf's index, which a query must spell the same way. The `+ 0`
/// keeps the planner from preferring the index on `shelf` and a sort, whose cost it underrates.
pub fn indexed(shelf: i32, dimensions: usize) -> (String, String) {
    let width = dimensions.min(MAX_INDEXED_DIMENSIONS);
    (format!("(subvector(embedding, 1, {width})::halfvec({width}))"), format!("shelf + 0 = {shelf}"))
}

/// Leads whenever no other replica does. The lead is a lock of the connection, so it ends with the replica.
pub async fn run(pool: Pool, leads: Arc<AtomicBool>) {
    let mut last_failure = String::new();
    loop {
        let Err(failure) = lead(&pool, &leads).await;
        leads.store(false, Ordering::Relaxed);
        if failure.message != last_failure {
            tracing::warn!("background work waits: {failure}");
            last_failure = failure.message;
        }
        pool.retain(|_, _| false);
        tokio::time::sleep(5 * PAUSE).await;
    }
}

async fn lead(pool: &Pool, leads: &AtomicBool) -> Result<std::convert::Infallible> {
    let db = pool.get().await?;
    // With a table's id, as another schema of this database may hold another store.
    let try_lead =
        "SELECT pg_try_advisory_lock(hashtext('llmgw lead'), 'llmgw_revision'::regclass::oid::int)";
    while !rows(&db, try_lead, &[]).await?[0].get::<_, bool>(0) {
        tokio::time::sleep(PAUSE).await;
    }
    leads.store(true, Ordering::Relaxed);
    db.batch_execute("SET client_min_messages = warning").await?;
    let mut waiting = Waiting::new();
    loop {
        drop_unused_indexes(&db).await?;
        waiting = build_due_indexes(&db, &waiting).await?;
        tokio::time::sleep(PAUSE).await;
    }
}

async fn drop_unused_indexes(db: &Object) -> Result<()> {
    // Those of shelves that are gone, and those whose build was cut off.
    let unused = "SELECT c.oid::regclass::text FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
                  WHERE i.indrelid = 'llmgw_vectors'::regclass AND c.relname ~ '^llmgw_hnsw_[0-9]+$'
                  AND c.relname NOT IN (SELECT 'llmgw_hnsw_' || number FROM llmgw_shelves WHERE indexed)";
    for row in rows(db, unused, &[]).await? {
        db.batch_execute(&format!("DROP INDEX CONCURRENTLY IF EXISTS {}", row.get::<_, &str>(0))).await?;
    }
    Ok(())
}

/// The shelves that wait for an index, each with its size and its quiet pauses so far.
type Waiting = HashMap<i32, (i64, u32)>;

async fn build_due_indexes(db: &Object, before: &Waiting) -> Result<Waiting> {
    let due = "SELECT number, dimensions, passages FROM llmgw_shelves
               WHERE NOT indexed AND passages * dimensions >= $1";
    let mut waiting = HashMap::new();
    for row in rows(db, due, &[&MIN_INDEXED_VALUES]).await? {
        let (number, passages): (i32, i64) = (row.get(0), row.get(2));
        let quiet = before.get(&number).filter(|(size, _)| passages - size <= BULK_GROWTH);
        let quiet = quiet.map_or(0, |(_, pauses)| pauses + 1);
        if quiet < QUIET_PAUSES {
            waiting.insert(number, (passages, quiet));
            continue;
        }
        let (expression, condition) = indexed(number, row.get::<_, i32>(1) as usize);
        tracing::info!("building the index llmgw_hnsw_{number}");
        db.batch_execute(&format!(
            "CREATE INDEX CONCURRENTLY llmgw_hnsw_{number} ON llmgw_vectors
             USING hnsw ({expression} halfvec_ip_ops) WITH (ef_construction = {BUILD_BREADTH}) WHERE {condition}"
        ))
        .await?;
        db.execute("UPDATE llmgw_shelves SET indexed = true WHERE number = $1", &[&number]).await?;
    }
    Ok(waiting)
}
