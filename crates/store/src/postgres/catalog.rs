//! The catalog's records and its generations in Postgres.

use super::{
    reads,
    sql::{first, rows, run},
    usage, writes,
};
use crate::{
    error::{Error, Result},
    generations::{SERVING, SWEPT, Transitions},
    store::Written,
};
use llmgw_catalog::{Action, Catalog, Change, Generation};
use std::sync::Arc;
use tokio_postgres::{Client, GenericClient, Transaction};

#[derive(Clone)]
pub struct Revised {
    pub revision: i64,
    pub catalog: Arc<Catalog>,
}

pub async fn revision(db: &Client) -> Result<i64> {
    Ok(rows(db, "SELECT revision FROM llmgw_revision", &[]).await?[0].get(0))
}

pub async fn load(db: &(impl GenericClient + Sync)) -> Result<Revised> {
    // One statement, so that the records are those of the revision.
    let sql = "SELECT revision, kind, record FROM llmgw_revision LEFT JOIN llmgw_catalog ON true";
    let records = rows(db, sql, &[]).await?;
    tokio::task::spawn_blocking(move || {
        let mut catalog = Catalog::default();
        for record in &records {
            if let Some(kind) = record.get(1) {
                catalog.restore(kind, record.get(2)).map_err(Error::Failed)?;
            }
        }
        Ok(Revised { revision: records[0].get(0), catalog: catalog.into() })
    })
    .await?
}

pub enum Replaced {
    /// With the new revision.
    Done(i64),
    /// Another change to the catalog came first.
    Outrun,
    /// A document came that the change does not allow for.
    Refused,
}

pub async fn replace(
    db: &Transaction<'_>,
    revision: i64,
    changes: &[Change],
    transitions: &Transitions,
    delete_documents: bool,
) -> Result<Replaced> {
    // Random, so that a database restored from a backup cannot come to the same revision by another way.
    let next = "UPDATE llmgw_revision SET revision = (random() * 9e18)::bigint WHERE revision = $1 RETURNING revision";
    let Some(next) = first(db, next, &[&revision]).await? else { return Ok(Replaced::Outrun) };
    if replace_generations(db, transitions, delete_documents).await? == Written::Stale {
        return Ok(Replaced::Refused);
    }
    usage::forget_questions(db, &transitions.no_longer_keeping.iter().map(|id| &**id).collect::<Vec<_>>())
        .await?;
    let kinds: Vec<&str> = changes.iter().map(|change| &*change.kind).collect();
    let keys: Vec<&str> = changes.iter().map(|change| &*change.key).collect();
    let records: Vec<&str> = changes
        .iter()
        .map(|change| if change.action == Action::Remove { "" } else { &change.json })
        .collect();
    let delete = "DELETE FROM llmgw_catalog WHERE (kind, key) IN (SELECT * FROM unnest($1, $2))";
    run(db, delete, &[&kinds, &keys]).await?;
    let insert = "INSERT INTO llmgw_catalog SELECT * FROM unnest($1, $2, $3) new(kind, key, record) WHERE record <> ''";
    run(db, insert, &[&kinds, &keys, &records]).await?;
    Ok(Replaced::Done(next.get(0)))
}

async fn replace_generations(
    db: &Transaction<'_>,
    transitions: &Transitions,
    delete_documents: bool,
) -> Result<Written> {
    let Transitions { created, promoted, dropped, created_collections, removed_collections, .. } =
        transitions;
    if created.is_empty() && dropped.is_empty() {
        return Ok(Written::Done);
    }
    let touched: Vec<&str> = promoted.iter().chain(dropped).map(|it| &*it.collection).collect();
    writes::lock(db, &touched).await?;
    let any_document = "SELECT FROM llmgw_documents WHERE collection = ANY($1) LIMIT 1";
    if !delete_documents && first(db, any_document, &[removed_collections]).await?.is_some() {
        return Ok(Written::Stale);
    }
    // An import can bring a collection's id back before its old rows are swept.
    run(db, "DELETE FROM llmgw_documents WHERE collection = ANY($1)", &[created_collections]).await?;
    run(db, "DELETE FROM llmgw_usage WHERE collection = ANY($1)", &[created_collections]).await?;
    create_generations(db, created).await?;
    for generation in promoted {
        if !reads::pending(db, generation, "", 1).await?.is_empty() {
            return Ok(Written::Stale);
        }
        run(db, "UPDATE llmgw_generations SET state = $1 WHERE id = $2", &[&SERVING, &generation.id]).await?;
    }
    let dropped: Vec<&str> = dropped.iter().map(|generation| &*generation.id).collect();
    run(db, "UPDATE llmgw_generations SET state = 'dropped', id = NULL WHERE id = ANY($1)", &[&dropped])
        .await?;
    Ok(Written::Done)
}

pub async fn create_generations(db: &Transaction<'_>, new: &[(Generation, &str)]) -> Result<()> {
    let ids: Vec<&str> = new.iter().map(|(generation, _)| &*generation.id).collect();
    let collections: Vec<&str> = new.iter().map(|(generation, _)| &*generation.collection).collect();
    let states: Vec<&str> = new.iter().map(|&(_, state)| state).collect();
    let sql = "INSERT INTO llmgw_generations (id, collection, state) SELECT * FROM unnest($1, $2, $3)";
    run(db, sql, &[&ids, &collections, &states]).await
}

/// It skips what is locked, so it cannot deadlock with a write or with another replica's sweep.
pub async fn sweep(db: &Transaction<'_>) -> Result<bool> {
    let sql = "SELECT number::bigint FROM llmgw_generations WHERE id IS NULL LIMIT $1 FOR UPDATE SKIP LOCKED";
    let dropped: Vec<i64> = rows(db, sql, &[&SWEPT]).await?.iter().map(|row| row.get(0)).collect();
    if dropped.is_empty() {
        return Ok(false);
    }
    let passages = "SELECT ctid AS place FROM llmgw_passages WHERE generation = g.number";
    let [documents, usage] = ["llmgw_documents", "llmgw_usage"].map(|table| {
        format!(
            "SELECT ctid AS place FROM {table} WHERE collection = g.collection AND NOT EXISTS
             (SELECT FROM llmgw_generations WHERE collection = g.collection AND id IS NOT NULL)"
        )
    });
    for (table, left) in
        [("llmgw_passages", passages), ("llmgw_documents", &documents), ("llmgw_usage", &usage)]
    {
        let sql = format!(
            "DELETE FROM {table} WHERE ctid = ANY(ARRAY(
                 SELECT swept.place FROM llmgw_generations g, LATERAL ({left} LIMIT $2 FOR UPDATE SKIP LOCKED) swept
                 WHERE g.number = ANY($1) LIMIT $2))
             RETURNING 1"
        );
        if rows(db, &sql, &[&dropped, &SWEPT]).await?.len() as i64 == SWEPT {
            return Ok(true);
        }
    }
    let sql = format!(
        "DELETE FROM llmgw_generations g WHERE number = ANY($1)
         AND NOT EXISTS ({passages}) AND NOT EXISTS ({documents}) AND NOT EXISTS ({usage})"
    );
    run(db, &sql, &[&dropped]).await.map(|()| true)
}
