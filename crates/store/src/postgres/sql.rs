//! Runs statements in one round trip each, unnamed, so that they pass a pooler in transaction mode.

use crate::{
    error::{Error, Result},
    limits::LONG_READ,
};
use serde::de::DeserializeOwned;
use tokio_postgres::{
    Client, GenericClient, IsolationLevel, Row, Transaction,
    types::{ToSql, Type},
};

/// An unnamed statement has to be told the types of its parameters.
pub trait Value: ToSql + Sync {
    fn kind(&self) -> Type;
}

macro_rules! values {
    ($($rust:ty => $sql:ident,)*) => {
        $(impl Value for $rust {
            fn kind(&self) -> Type {
                Type::$sql
            }
        })*
    };
}

values! {
    i32 => INT4,
    i64 => INT8,
    Option<i64> => INT8,
    &str => TEXT,
    String => TEXT,
    &[i64] => INT8_ARRAY,
    Vec<i64> => INT8_ARRAY,
    Vec<Option<i64>> => INT8_ARRAY,
    &[&str] => TEXT_ARRAY,
    Vec<&str> => TEXT_ARRAY,
    Vec<String> => TEXT_ARRAY,
    Vec<&[u8]> => BYTEA_ARRAY,
    Vec<Vec<u8>> => BYTEA_ARRAY,
}

pub async fn rows(db: &(impl GenericClient + Sync), sql: &str, values: &[&dyn Value]) -> Result<Vec<Row>> {
    let typed: Vec<_> = values.iter().map(|&value| (value as &(dyn ToSql + Sync), value.kind())).collect();
    Ok(db.query_typed(sql, &typed).await?)
}

pub async fn first(
    db: &(impl GenericClient + Sync),
    sql: &str,
    values: &[&dyn Value],
) -> Result<Option<Row>> {
    Ok(rows(db, sql, values).await?.into_iter().next())
}

pub async fn run(db: &(impl GenericClient + Sync), sql: &str, values: &[&dyn Value]) -> Result<()> {
    rows(db, sql, values).await.map(drop)
}

/// Its statements all see the database as it was at one moment.
///
/// They page through indexes, which the planner must not trade for a sort, whatever its statistics say. A
/// role's shorter `statement_timeout` would keep an index from ever loading.
pub async fn snapshot(db: &mut Client) -> Result<Transaction<'_>> {
    let db = db
        .build_transaction()
        .isolation_level(IsolationLevel::RepeatableRead)
        .read_only(true)
        .start()
        .await?;
    let limit = LONG_READ.as_millis();
    db.batch_execute(&format!("SET LOCAL statement_timeout = {limit}; SET LOCAL enable_sort = off")).await?;
    Ok(db)
}

/// A role's `statement_timeout` would refuse a large document for ever. The idle timeout frees the locks of a
/// replica that froze.
pub async fn writing(db: &mut Client) -> Result<Transaction<'_>> {
    let db = db.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
    db.batch_execute(
        "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '60s'",
    )
    .await?;
    Ok(db)
}

pub fn json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    serde_json::from_str(row.get(column)).map_err(|cause| Error::Failed(format!("damaged {column}: {cause}")))
}

pub fn vector_to_bytes(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn vector(row: &Row) -> Vec<f32> {
    row.get::<_, &[u8]>("vector").as_chunks().0.iter().copied().map(f32::from_be_bytes).collect()
}
