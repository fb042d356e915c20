//! The uses of documents, and the unanswered questions, in Postgres.

use super::{
    reads::without_nul,
    sql::{json, rows, run},
};
use crate::{
    error::Result,
    limits::MAX_UNANSWERED,
    usage::{DocumentUsage, KeptQuestions, NewUses, Unanswered, UsageList},
};
use tokio_postgres::{Client, Row, Transaction};

/// Holding a document keeps its deletion from missing the count. One that is being written is not waited for,
/// and the counts are locked in order, so this cannot deadlock.
pub async fn add_uses(db: &Transaction<'_>, uses: &[NewUses]) -> Result<Vec<NewUses>> {
    let sql = "WITH found AS (
                   SELECT d.id, d.collection, d.name, count, last, nth
                   FROM unnest($1, $2, $3, $4) WITH ORDINALITY new(collection, name, count, last, nth)
                   JOIN llmgw_documents d ON d.collection = new.collection AND d.name = new.name
               ), held AS (
                   SELECT id FROM llmgw_documents WHERE id = ANY(ARRAY(SELECT id FROM found)) FOR KEY SHARE SKIP LOCKED
               ), counted AS (
                   INSERT INTO llmgw_usage AS old SELECT collection, name, count, last FROM found JOIN held USING (id)
                   ORDER BY id ON CONFLICT (collection, name) DO UPDATE
                   SET uses = old.uses + excluded.uses, last_used = greatest(old.last_used, excluded.last_used)
               )
               SELECT nth FROM found WHERE id NOT IN (SELECT id FROM held)";
    let (collections, names): (Vec<&str>, Vec<&str>) =
        uses.iter().map(|it| (&*it.collection, &*it.name)).unzip();
    let (counts, lasts): (Vec<i64>, Vec<i64>) = uses.iter().map(|it| (it.count, it.last)).unzip();
    let skipped = rows(db, sql, &[&collections, &names, &counts, &lasts]).await?;
    Ok(skipped.iter().map(|row| uses[row.get::<_, i64>(0) as usize - 1].clone()).collect())
}

/// It must be a later statement than the documents' deletion, which may have waited for [`add_uses`].
pub async fn forget_uses(db: &Transaction<'_>, collection: &str, names: &[&str]) -> Result<()> {
    run(db, "DELETE FROM llmgw_usage WHERE collection = $1 AND name = ANY($2)", &[&collection, &names]).await
}

pub async fn list(db: &Client, collection: &str, list: &UsageList, limit: u32) -> Result<Vec<DocumentUsage>> {
    let limit = i64::from(limit);
    let found = match list {
        UsageList::Used { after: (uses, name) } => {
            let sql = "SELECT name, metadata, updated, uses, last_used
                       FROM llmgw_usage JOIN llmgw_documents USING (collection, name)
                       WHERE collection = $1 AND (-uses, name) > ($2, $3) ORDER BY -uses, name LIMIT $4";
            rows(db, sql, &[&collection, &-uses, name, &limit]).await?
        }
        UsageList::Unused { from } => {
            // `OFFSET 0` keeps it one lookup for each document. As a join, every page could read all counts.
            let sql = "SELECT name, metadata, updated, 0::bigint AS uses, NULL::bigint AS last_used
                       FROM llmgw_documents d WHERE collection = $1 AND name >= $2
                       AND NOT EXISTS (SELECT FROM llmgw_usage WHERE collection = $1 AND name = d.name OFFSET 0)
                       ORDER BY name LIMIT $3";
            rows(db, sql, &[&collection, &without_nul(from), &limit]).await?
        }
    };
    let read = |row: &Row| {
        Ok(DocumentUsage {
            name: row.get("name"),
            metadata: json(row, "metadata")?,
            updated: row.get("updated"),
            uses: row.get("uses"),
            last_used: row.get("last_used"),
        })
    };
    found.iter().map(read).collect()
}

/// Replicas would otherwise lock the same questions in different orders.
async fn take_turn(db: &Transaction<'_>) -> Result<()> {
    run(db, "SELECT FROM pg_advisory_xact_lock('llmgw_unanswered'::regclass::oid::bigint)", &[]).await
}

pub async fn forget_questions(db: &Transaction<'_>, collections: &[&str]) -> Result<()> {
    if collections.is_empty() {
        return Ok(());
    }
    take_turn(db).await?;
    run(db, "DELETE FROM llmgw_unanswered WHERE collection = ANY($1)", &[&collections]).await
}

pub async fn keep_questions(db: &Transaction<'_>, kept: &[KeptQuestions]) -> Result<()> {
    take_turn(db).await?;
    let (collections, since): (Vec<&str>, Vec<i64>) =
        kept.iter().map(|it| (&*it.collection, it.since)).unzip();
    let expire =
        "DELETE FROM llmgw_unanswered u WHERE NOT EXISTS (SELECT FROM unnest($1, $2) kept(collection, since)
                  WHERE kept.collection = u.collection AND u.last_asked >= since)";
    run(db, expire, &[&collections, &since]).await?;
    for KeptQuestions { collection, new, .. } in kept.iter().filter(|it| !it.new.is_empty()) {
        let questions: Vec<&str> = new.iter().map(|it| &*it.question).collect();
        let (times, asked): (Vec<i64>, Vec<i64>) = new.iter().map(|it| (it.times, it.last_asked)).unzip();
        let add = "INSERT INTO llmgw_unanswered AS old SELECT $1, * FROM unnest($2, $3, $4)
                   ON CONFLICT (collection, question) DO UPDATE
                   SET times = old.times + excluded.times, last_asked = greatest(old.last_asked, excluded.last_asked)";
        run(db, add, &[collection, &questions, &times, &asked]).await?;
        let trim = "DELETE FROM llmgw_unanswered WHERE collection = $1 AND question = ANY(ARRAY(
                        SELECT question FROM llmgw_unanswered WHERE collection = $1
                        ORDER BY last_asked DESC, times DESC OFFSET $2))";
        run(db, trim, &[collection, &(MAX_UNANSWERED as i64)]).await?;
    }
    Ok(())
}

pub async fn unanswered(db: &Client, collection: &str, since: i64) -> Result<Vec<Unanswered>> {
    let sql =
        "SELECT question, times, last_asked FROM llmgw_unanswered WHERE collection = $1 AND last_asked >= $2
               ORDER BY times DESC, last_asked DESC, question";
    let read = |row: &Row| Unanswered { question: row.get(0), times: row.get(1), last_asked: row.get(2) };
    Ok(rows(db, sql, &[&collection, &since]).await?.iter().map(read).collect())
}
