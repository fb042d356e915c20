//! The uses of documents, and the unanswered questions, in SQLite.

use super::reads::from_json;
use crate::{
    error::Result,
    limits::MAX_UNANSWERED,
    usage::{DocumentUsage, KeptQuestions, NewUses, Unanswered, UsageList},
};
use rusqlite::{Connection, Row, params};
use std::collections::HashMap;

pub fn add_uses(db: &Connection, uses: &[NewUses]) -> Result<()> {
    let mut add = db.prepare_cached(
        "INSERT INTO usage SELECT collection, name, ?, ? FROM documents WHERE collection = ? AND name = ?
         ON CONFLICT DO UPDATE SET uses = uses + excluded.uses, last_used = max(last_used, excluded.last_used)",
    )?;
    for NewUses { collection, name, count, last } in uses {
        add.execute(params![count, last, collection, name])?;
    }
    Ok(())
}

pub fn list(db: &Connection, collection: &str, list: &UsageList, limit: u32) -> Result<Vec<DocumentUsage>> {
    let (sql, values) = match list {
        UsageList::Used { after: (uses, name) } => (
            "SELECT u.name, metadata, updated, uses, last_used FROM usage u CROSS JOIN documents d USING (collection, name)
             WHERE u.collection = ?1 AND uses <= ?2 AND (uses < ?2 OR u.name > ?3) ORDER BY uses DESC, u.name LIMIT ?4",
            params![collection, *uses, *name, limit],
        ),
        UsageList::Unused { from } => (
            "SELECT name, metadata, updated, 0, NULL FROM documents d WHERE collection = ? AND name >= ?
             AND NOT EXISTS (SELECT 1 FROM usage WHERE collection = d.collection AND name = d.name)
             ORDER BY name LIMIT ?",
            params![collection, *from, limit],
        ),
    };
    let read = |row: &Row| {
        Ok(DocumentUsage {
            name: row.get(0)?,
            metadata: from_json(row, 1)?,
            updated: row.get(2)?,
            uses: row.get(3)?,
            last_used: row.get(4)?,
        })
    };
    Ok(db.prepare_cached(sql)?.query_map(values, read)?.collect::<Result<_, _>>()?)
}

pub fn keep_questions(db: &Connection, kept: &[KeptQuestions]) -> Result<()> {
    let since: HashMap<_, _> = kept.iter().map(|it| (&it.collection, it.since)).collect();
    let mut holding = db.prepare_cached("SELECT DISTINCT collection FROM unanswered")?;
    for collection in holding.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()? {
        db.prepare_cached("DELETE FROM unanswered WHERE collection = ? AND last_asked < ?")?
            .execute(params![collection, since.get(&collection).unwrap_or(&i64::MAX)])?;
    }
    for KeptQuestions { collection, new, .. } in kept.iter().filter(|it| !it.new.is_empty()) {
        let mut add = db.prepare_cached(
            "INSERT INTO unanswered VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET times = times + excluded.times, last_asked = max(last_asked, excluded.last_asked)",
        )?;
        for Unanswered { question, times, last_asked } in new {
            add.execute(params![collection, question, times, last_asked])?;
        }
        let trim = "DELETE FROM unanswered WHERE rowid IN (SELECT rowid FROM unanswered WHERE collection = ?
                    ORDER BY last_asked DESC, times DESC LIMIT -1 OFFSET ?)";
        db.prepare_cached(trim)?.execute(params![collection, MAX_UNANSWERED as i64])?;
    }
    Ok(())
}

pub fn unanswered(db: &Connection, collection: &str, since: i64) -> Result<Vec<Unanswered>> {
    let mut select = db.prepare_cached(
        "SELECT question, times, last_asked FROM unanswered WHERE collection = ? AND last_asked >= ?
         ORDER BY times DESC, last_asked DESC, question",
    )?;
    let read =
        |row: &Row| Ok(Unanswered { question: row.get(0)?, times: row.get(1)?, last_asked: row.get(2)? });
    Ok(select.query_map(params![collection, since], read)?.collect::<Result<_, _>>()?)
}
