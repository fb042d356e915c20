//! Replacing the catalog, and sweeping up after it.

use super::*;

on_both_stores! {
    the_catalog_and_the_documents_outlast_a_restart,
    an_edit_of_an_outdated_catalog_is_stale,
    a_collection_with_documents_is_removed_only_on_demand,
    a_sweep_deletes_what_was_dropped_in_steps_and_nothing_else,
    a_collection_that_comes_back_before_its_sweep_is_empty,
}

async fn the_catalog_and_the_documents_outlast_a_restart(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    assert!(store.leads().await.unwrap());
    let docs = store.create("docs").await;
    store.put(&docs, "a", "one two").await;
    let written = store.edit(false, |catalog| {
        catalog.create_key(Holder::Scope("acme".into()), true, "Schlüssel".into()).unwrap();
        catalog.remove_model("new").unwrap();
        catalog.rename_scope("acme", "globex").unwrap();
    });
    assert_eq!(written.await, Written::Done);
    let (catalog, head) = (store.catalog().await.unwrap(), store.head(&docs).await);
    assert_eq!(store.collection(&docs).await.path(), "globex/docs");
    store.flush().await.unwrap();
    if let Location::Folder(folder) = &scratch.0 {
        assert_eq!(folder.path().join("llmgw.sqlite-wal").metadata().unwrap().len(), 0);
    }
    drop(store);

    let store = Driver::open(scratch).await;
    assert!(catalog.changes_to(&store.catalog().await.unwrap()).is_empty());
    assert_eq!(store.head(&docs).await, head);
    assert_eq!(store.follower(&docs).await.texts(), texts([("a", "one two")]));
}

async fn an_edit_of_an_outdated_catalog_is_stale(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let outdated = store.catalog().await.unwrap();
    store.create("docs").await;
    let (mut edited, current) = (Catalog::clone(&outdated), store.catalog().await.unwrap());
    edited.add_scope("globex").unwrap();
    assert_eq!(store.replace_catalog(outdated, edited, true).await, Ok(Written::Stale));
    assert!(Arc::ptr_eq(&current, &store.catalog().await.unwrap()));
}

async fn a_collection_with_documents_is_removed_only_on_demand(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, empty) = (store.create("docs").await, store.create("empty").await);
    store.put(&docs, "a", "one").await;
    let ids = store.follower(&docs).await.ids();
    assert_eq!(store.remove_collection(&docs, false).await, Written::Stale);
    assert_eq!(store.remove_collection(&empty, false).await, Written::Done);
    let heads = store.heads(&[&docs.id, &empty.id, "unknown"]).await.unwrap();
    assert_eq!(heads.keys().collect::<Vec<_>>(), [&docs.id]);

    assert_eq!(store.remove_collection(&docs, true).await, Written::Done);
    assert_eq!(store.head(&docs).await, None);
    assert!(matches!(store.changes(&docs, Cursor::default(), 10).await, Ok(Changes::Gone)));
    assert!(store.passages(&[&docs.id], &ids).await.unwrap().is_none());
    assert_eq!(store.try_put(&docs, None, "b", "two").await, Written::Stale);
    assert!(!store.delete(&docs, "a").await);
}

async fn a_sweep_deletes_what_was_dropped_in_steps_and_nothing_else(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (kept, removed) = (store.create("kept").await, store.create("removed").await);
    store.put(&kept, "a", "one two").await;
    store.put(&removed, "a", &words(1200)).await;
    store.put(&removed, "b", "three").await;
    assert_eq!(store.sweep_all().await, 0);
    assert_eq!(store.remove_collection(&removed, true).await, Written::Done);
    assert!(store.sweep_all().await >= 3);
    assert_eq!(["generations", "changes", "documents", "passages"].map(|it| scratch.count(it)), [1, 1, 1, 2]);
    assert_eq!(store.follower(&kept).await.texts(), texts([("a", "one two")]));
}

/// As when a backup is imported.
async fn a_collection_that_comes_back_before_its_sweep_is_empty(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let docs = store.create("docs").await;
    store.put(&docs, "a", "one").await;
    let (collection, follower) = (store.collection(&docs).await, store.follower(&docs).await);
    assert_eq!(store.remove_collection(&docs, true).await, Written::Done);
    assert_eq!(store.put_collection(collection).await, Written::Done);
    assert!(store.documents(&docs, "", 10).await.unwrap().is_empty());

    store.put(&docs, "b", "two").await;
    assert!(matches!(store.changes(&docs, follower.cursor, 10).await, Ok(Changes::Diverged)));
    store.sweep_all().await;
    assert_eq!(store.follower(&docs).await.texts(), texts([("b", "two")]));
}
