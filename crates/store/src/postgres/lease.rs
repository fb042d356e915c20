//! Jobs that one replica has at a time. A lease runs out, so a replica that dies holds nobody up for long.

use super::sql::{first, run};
use crate::{error::Result, limits::LEASE};
use tokio_postgres::Client;

pub const MOVES: &str = "moves";
/// Taken by a replica whose change to the catalog keeps losing to quicker ones.
pub const EDITS: &str = "edits";

/// Takes or renews it. Returns whether `holder` has it.
pub async fn take(db: &Client, job: &str, holder: i64) -> Result<bool> {
    let sql = "UPDATE llmgw_lease SET holder = $2, expires = now() + $3 * interval '1 second'
               WHERE job = $1 AND (holder = $2 OR expires < now()) RETURNING 1";
    Ok(first(db, sql, &[&job, &holder, &LEASE.as_secs().cast_signed()]).await?.is_some())
}

pub async fn release(db: &Client, job: &str, holder: i64) -> Result<()> {
    run(db, "UPDATE llmgw_lease SET expires = '-infinity' WHERE job = $1 AND holder = $2", &[&job, &holder])
        .await
}

pub async fn is_with_another(db: &Client, job: &str, holder: i64) -> Result<bool> {
    let sql = "SELECT FROM llmgw_lease WHERE job = $1 AND holder <> $2 AND expires > now()";
    Ok(first(db, sql, &[&job, &holder]).await?.is_some())
}
