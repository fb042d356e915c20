//! The catalog's records and its generations in SQLite.

use super::reads;
use crate::{
    error::{Error, Result},
    generations::{self, SERVING, SWEPT, Transitions},
    log::new_stamp,
    store::Written,
};
use llmgw_catalog::{Action, Catalog, Change, Generation};
use rusqlite::{Connection, OptionalExtension, params};

pub fn load(db: &Connection) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    for record in db.prepare("SELECT kind, record FROM catalog")?.query_map([], |row| row.try_into())? {
        let (kind, json): (String, String) = record?;
        catalog.restore(&kind, &json).map_err(Error::Failed)?;
    }
    Ok(catalog)
}

/// Counts the passages that are already there, which only a migration finds.
fn create_generation(db: &Connection, generation: &Generation, state: &str) -> Result<()> {
    let sql = "INSERT INTO generations SELECT ?1, ?2, ?3, 0, ?4, count(DISTINCT document), count(*)
               FROM passages WHERE generation = ?1";
    db.prepare_cached(sql)?.execute(params![generation.id, generation.collection, state, new_stamp()])?;
    Ok(())
}

/// For a database from before the change log.
pub fn create_generations(db: &Connection) -> Result<()> {
    generations::of(&load(db)?).values().try_for_each(|(it, state)| create_generation(db, it, state))
}

pub fn replace(
    db: &Connection,
    changes: &[Change],
    transitions: &Transitions,
    delete_documents: bool,
) -> Result<Written> {
    let run = |sql: &str, value: &str| db.prepare_cached(sql)?.execute([value]);
    for collection in transitions.removed_collections.iter().filter(|_| !delete_documents) {
        if db.prepare_cached("SELECT 1 FROM documents WHERE collection = ?")?.exists([collection])? {
            return Ok(Written::Stale);
        }
    }
    // An id can come back, by an import or by a move back to a model, before its old rows are swept.
    for collection in &transitions.created_collections {
        run("DELETE FROM documents WHERE collection = ?", collection)?;
        run("DELETE FROM usage WHERE collection = ?", collection)?;
    }
    for collection in &transitions.no_longer_keeping {
        run("DELETE FROM unanswered WHERE collection = ?", collection)?;
    }
    for (generation, state) in &transitions.created {
        run("DELETE FROM passages WHERE generation = ?", &generation.id)?;
        run("DELETE FROM generations WHERE id = ?", &generation.id)?;
        create_generation(db, generation, state)?;
    }
    for generation in &transitions.promoted {
        if !reads::pending(db, generation, "", 1)?.is_empty() {
            return Ok(Written::Stale);
        }
        db.execute("UPDATE generations SET state = ? WHERE id = ?", [SERVING, &generation.id])?;
    }
    for generation in &transitions.dropped {
        run("UPDATE generations SET state = 'dropped' WHERE id = ?", &generation.id)?;
    }
    for Change { action, kind, key, json, .. } in changes {
        match action {
            Action::Remove => {
                db.prepare_cached("DELETE FROM catalog WHERE kind = ? AND key = ?")?.execute([&**kind, key])
            }
            _ => db.prepare_cached("REPLACE INTO catalog VALUES (?, ?, ?)")?.execute([&**kind, key, json]),
        }?;
    }
    Ok(Written::Done)
}

pub fn sweep(db: &Connection) -> Result<bool> {
    let mut dropped = db.prepare_cached("SELECT id, collection FROM generations WHERE state = 'dropped'")?;
    // Most removed collections are small, so one step takes many.
    let mut room = SWEPT;
    while room > 0 {
        let Some::<(String, String)>((id, collection)) =
            dropped.query_row([], |row| row.try_into()).optional()?
        else {
            break;
        };
        let passages =
            "DELETE FROM passages WHERE id IN (SELECT id FROM passages WHERE generation = ? LIMIT ?)";
        let documents = "DELETE FROM documents WHERE id IN (SELECT id FROM documents WHERE collection = ?1 LIMIT ?2)
                         AND NOT EXISTS (SELECT 1 FROM generations WHERE collection = ?1 AND state != 'dropped')";
        let usage = "DELETE FROM usage WHERE collection = ?1 AND name IN (SELECT name FROM usage WHERE collection = ?1 LIMIT ?2)
                     AND NOT EXISTS (SELECT 1 FROM generations WHERE collection = ?1 AND state != 'dropped')";
        for (sql, key) in [(passages, &id), (documents, &collection), (usage, &collection)] {
            room -= db.prepare_cached(sql)?.execute(params![key, room])? as i64;
        }
        if room > 0 {
            room -= db.prepare_cached("DELETE FROM generations WHERE id = ?")?.execute([&id])? as i64;
        }
    }
    Ok(room < SWEPT)
}
