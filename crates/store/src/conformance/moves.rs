//! Moving a collection to another model.

use super::*;

on_both_stores! {
    a_generation_serves_only_once_it_lacks_no_document,
    a_fill_is_stale_once_its_document_has_changed,
    a_move_that_is_called_off_starts_from_nothing_the_next_time,
}

async fn pending(store: &Driver, next: &Generation, after: &str, limit: u32) -> Vec<String> {
    let pending = store.pending(next, after, limit).await.unwrap();
    assert!(pending.iter().all(|it| it.bytes > 0));
    pending.into_iter().map(|it| it.name).collect()
}

async fn fill(store: &Driver, next: &Generation, name: &str, text: &str) -> Written {
    store.fill(document(name, text), passages(next, text)).await.unwrap()
}

async fn a_generation_serves_only_once_it_lacks_no_document(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let old = store.create("docs").await;
    for name in ["a", "b", "c"] {
        store.put(&old, name, "one two").await;
    }
    let new = store.set_model(&old, "new").await;
    assert_eq!(pending(&store, &new, "", 2).await, ["a", "b"]);
    assert_eq!(pending(&store, &new, "b", 2).await, ["c"]);
    assert_eq!(store.try_put(&new, None, "d", "early").await, Written::Stale);

    // Out of order, so that passage ids do not rise with document ids.
    for name in ["c", "a"] {
        assert_eq!(fill(&store, &new, name, "one two").await, Written::Done);
    }
    let mut follower = store.follower(&new).await;
    assert_eq!(store.next_document(&new, "a").await.unwrap().unwrap().0.name, "c");
    assert_eq!(store.try_put(&old, Some(&new), "b", "both").await, Written::Done);
    assert!(store.delete(&old, "c").await);
    assert!(pending(&store, &new, "", 9).await.is_empty());

    // A write that was prepared before the move began.
    store.put(&old, "a", "late").await;
    assert_eq!(pending(&store, &new, "", 9).await, ["a"]);
    assert_eq!(store.promote(&new).await, Written::Stale);
    assert_eq!(store.collection(&old).await.generation, old);
    assert_eq!(fill(&store, &new, "a", "late").await, Written::Done);
    assert_eq!(store.promote(&new).await, Written::Done);

    assert_eq!(store.try_put(&old, Some(&new), "d", "late").await, Written::Stale);
    store.put(&new, "b", "new").await;
    assert_eq!(store.head(&old).await, None);
    store.sweep_all().await;
    follower.catch_up(&store, &new).await;
    assert_eq!(follower.texts(), texts([("a", "late"), ("b", "new")]));
    assert_eq!(["generations", "documents", "passages"].map(|it| scratch.count(it)), [1, 2, 2]);
}

async fn a_fill_is_stale_once_its_document_has_changed(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let old = store.create("docs").await;
    store.put(&old, "a", "now").await;
    let new = store.set_model(&old, "new").await;
    assert_eq!(fill(&store, &new, "a", "earlier").await, Written::Stale);
    assert_eq!(fill(&store, &new, "deleted", "now").await, Written::Stale);
    assert_eq!(fill(&store, &old, "a", "now").await, Written::Stale);
    assert_eq!(fill(&store, &new, "a", "now").await, Written::Done);
    assert_eq!(fill(&store, &new, "a", "now").await, Written::Stale);
    assert_eq!(store.head(&new).await.unwrap().size, Size { documents: 1, passages: 1 });
}

async fn a_move_that_is_called_off_starts_from_nothing_the_next_time(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let old = store.create("docs").await;
    let new = store.set_model(&old, "new").await;
    for name in ["a", "b"] {
        assert_eq!(store.try_put(&old, Some(&new), name, "one").await, Written::Done);
    }
    let follower = store.follower(&new).await;
    store.set_model(&old, "old").await;
    let entries = scratch.count("changes");
    assert_eq!(store.try_put(&old, Some(&new), "b", "two").await, Written::Done);
    assert_eq!(fill(&store, &new, "b", "two").await, Written::Stale);
    assert_eq!((store.head(&new).await, scratch.count("changes")), (None, entries + 1));

    assert_eq!(store.set_model(&old, "new").await, new);
    assert_eq!(pending(&store, &new, "", 9).await, ["a", "b"]);
    assert!(matches!(store.changes(&new, follower.cursor, 9).await, Ok(Changes::Diverged)));
    assert_eq!(fill(&store, &new, "a", "one").await, Written::Done);
    store.sweep_all().await;
    assert_eq!(store.follower(&new).await.texts(), texts([("a", "one")]));
    assert_eq!(store.follower(&old).await.texts(), texts([("a", "one"), ("b", "two")]));
}
