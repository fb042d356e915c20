//! Migrating what a release has stored.

use super::*;
use std::process::Command;

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases/released/c118689");

fn released_database() -> Scratch {
    let (scratch, dump) = (Scratch::postgres(), tempfile::NamedTempFile::new().unwrap());
    let Location::Database(name) = &scratch.0 else { unreachable!() };
    let sql = output(Command::new("gzip").arg("-dc").arg(format!("{RELEASE}/postgres.sql.gz"))).unwrap();
    std::fs::write(&dump, sql).unwrap();
    output(cluster().psql(name).arg("-f").arg(dump.path())).unwrap();
    scratch
}

async fn assert_whole(store: Driver) {
    let catalog = store.catalog().await.unwrap();
    let [docs, empty] =
        ["docs", "empty"].map(|name| &catalog.find_readable(&Caller::admin(), name).unwrap().generation);
    assert_eq!(store.head(empty).await.unwrap().size, Size::default());
    assert_eq!(store.head(docs).await.unwrap().size, Size { documents: 3, passages: 4 });
    let (_, passages) = store.next_document(docs, "hr").await.unwrap().unwrap();
    assert_eq!(passages[0].text, "Leave > Paid\n30 days.");
    let values: Vec<_> = passages[0].vector.iter().copied().filter(|&value| value != 0.0).collect();
    assert_eq!((passages[0].vector.len(), values), (256, vec![0.5; 4]));

    let mut follower = store.follower(docs).await;
    assert!(store.delete(docs, "hr/leave.md").await);
    store.put(docs, "new", "bicycle").await;
    follower.catch_up(&store, docs).await;
    assert!(follower.names().contains("new") && follower.held.len() == 3);
}

#[tokio::test]
async fn a_data_folder() {
    let scratch = Scratch::sqlite();
    let Location::Folder(folder) = &scratch.0 else { unreachable!() };
    let unpack = ["-xzf", &format!("{RELEASE}/data.tar.gz"), "--strip-components=1", "-C"];
    output(Command::new("tar").args(unpack).arg(folder.path())).unwrap();
    assert_whole(Driver::open(&scratch).await).await;
}

#[tokio::test]
async fn a_postgres_database_which_then_needs_no_pgvector() {
    let scratch = released_database();
    let (store, _) = tokio::join!(Driver::open(&scratch), scratch.open());
    scratch.execute("DROP EXTENSION vector");
    assert_whole(store).await;
}

#[tokio::test]
async fn a_postgres_database_of_the_first_schema() {
    let scratch = released_database();
    scratch.execute("ALTER TABLE @segments RENAME TO @terms; DELETE FROM @migrations WHERE version > 1");
    assert_whole(Driver::open(&scratch).await).await;
}

#[tokio::test]
async fn a_postgres_database_in_which_an_old_replica_is_searching() {
    let scratch = released_database();
    let (old, connection) =
        tokio_postgres::connect(&scratch.url().unwrap(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    // The two deadlock. Postgres cancels the migration, unless the search is more than a second late.
    old.batch_execute("SET deadlock_timeout = '5s'; BEGIN; SELECT FROM llmgw_vectors").await.unwrap();
    let search = async {
        let waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'llmgw_vectors'::regclass
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        while old.query(waiting, &[]).await.unwrap().is_empty() {}
        let _ = old.batch_execute("SELECT FROM llmgw_passages").await;
        old.batch_execute("ROLLBACK").await.unwrap();
    };
    assert_whole(tokio::join!(Driver::open(&scratch), search).0).await;
}
