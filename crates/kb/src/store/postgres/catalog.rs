//! The catalog's records and shelves in Postgres.

use super::{
    reads,
    sql::{first, rows, run},
    writes,
};
use crate::{
    catalog::{Action, Catalog, Shelf},
    error::Result,
    store::Written,
};
use deadpool_postgres::{GenericClient, Transaction};
use std::{collections::HashMap, sync::Arc};

#[derive(Clone)]
pub struct Revised {
    pub revision: i64,
    pub catalog: Arc<Catalog>,
}

pub async fn revision(db: &impl GenericClient) -> Result<i64> {
    Ok(rows(db, "SELECT revision FROM llmgw_revision", &[]).await?[0].get(0))
}

pub async fn load(db: &impl GenericClient) -> Result<Revised> {
    // One statement, so that the records are those of the revision.
    let records =
        rows(db, "SELECT revision, kind, record FROM llmgw_revision LEFT JOIN llmgw_catalog ON true", &[])
            .await?;
    let mut catalog = Catalog::default();
    for record in &records {
        if let Some(kind) = record.get(1) {
            catalog.restore(kind, record.get(2))?;
        }
    }
    Ok(Revised { revision: records[0].get(0), catalog: catalog.into() })
}

/// Each shelf by id, and whether its collection answers from it.
fn shelves(catalog: &Catalog) -> HashMap<String, (Shelf, bool)> {
    let mut shelves: HashMap<_, _> =
        catalog.shelves().map(|shelf| (shelf.id.clone(), (shelf, false))).collect();
    shelves.extend(catalog.collections.iter().map(|it| (it.shelf.id.clone(), (it.shelf.clone(), true))));
    shelves
}

/// Returns the new revision, unless the change is stale.
pub async fn replace(
    db: &Transaction<'_>,
    before: &Revised,
    after: &Catalog,
    delete_documents: bool,
) -> Result<Option<i64>> {
    // Random, so that a database restored from a backup cannot come to the same revision by another way.
    let next = "UPDATE llmgw_revision SET revision = (random() * 9e18)::bigint WHERE revision = $1 RETURNING revision";
    let Some(next) = first(db, next, &[&before.revision]).await? else { return Ok(None) };
    if replace_shelves(db, &before.catalog, after, delete_documents).await? == Written::Stale {
        return Ok(None);
    }
    for change in before.catalog.changes_to(after) {
        run(db, "DELETE FROM llmgw_catalog WHERE kind = $1 AND key = $2", &[&change.kind, &change.key])
            .await?;
        if change.action != Action::Remove {
            run(
                db,
                "INSERT INTO llmgw_catalog VALUES ($1, $2, $3)",
                &[&change.kind, &change.key, &change.json],
            )
            .await?;
        }
    }
    Ok(Some(next.get(0)))
}

async fn replace_shelves(
    db: &Transaction<'_>,
    before: &Catalog,
    after: &Catalog,
    delete_documents: bool,
) -> Result<Written> {
    let (old, new) = (shelves(before), shelves(after));
    let changed: Vec<_> = new.iter().filter(|(id, shelf)| old.get(*id) != Some(shelf)).collect();
    let removed: Vec<_> = old.values().filter(|(shelf, _)| !new.contains_key(&shelf.id)).collect();
    // Nobody can be writing to a collection that this change makes.
    let existed = |collection: &str| before.collection_by_id(collection).is_some();
    let touched = changed.iter().map(|(_, it)| it).chain(&removed).map(|(shelf, _)| &*shelf.collection);
    let locked = touched.filter(|collection| existed(collection)).collect();
    writes::lock_collections(db, &locked).await?;
    for (id, (shelf, serving)) in changed {
        if *serving
            && existed(&shelf.collection)
            && !reads::contents(db, shelf, false, "", 1).await?.is_empty()
        {
            return Ok(Written::Stale);
        }
        let put = "INSERT INTO llmgw_shelves (id, serving) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET serving = $2";
        run(db, put, &[id, serving]).await?;
    }
    for (shelf, _) in removed {
        if after.collection_by_id(&shelf.collection).is_none() {
            let deleted =
                run(db, "DELETE FROM llmgw_documents WHERE collection = $1", &[&shelf.collection]).await?;
            if deleted > 0 && !delete_documents {
                return Ok(Written::Stale);
            }
        }
        writes::delete_shelf(db, shelf).await?;
    }
    Ok(Written::Done)
}
