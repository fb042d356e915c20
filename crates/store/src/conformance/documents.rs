//! Writing documents, and every way of reading them.

use super::*;

on_both_stores! {
    a_document_comes_back_as_it_was_put,
    a_document_is_replaced_and_deleted_whole,
    documents_are_listed_in_the_order_of_their_bytes,
    passages_come_only_from_the_named_generations,
    vectors_are_known_only_within_their_generation,
}

async fn a_document_comes_back_as_it_was_put(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, name) = (store.create("docs").await, "hr/年假 'a'.md");
    // Longer than one of Postgres's batches.
    let text = format!("x {}", words(600));
    let (put, cut) = (document(name, &text), passages(&docs, &text));
    let embedded: Vec<_> = cut.1.iter().map(|it| it.embedded.clone()).collect();
    assert_eq!(store.put_document(put.clone(), cut, None).await, Ok(Written::Done));

    assert_eq!(store.document(&docs.collection, name).await.unwrap().as_ref(), Some(&*put));
    assert_eq!(store.next_document(&docs, "").await, Ok(Some((Document::clone(&put), embedded.clone()))));
    let listed = store.documents(&docs, "", 10).await.unwrap();
    let [info] = &listed[..] else { panic!("{listed:?}") };
    assert_eq!(
        (&*info.name, &info.digest, info.updated, info.passages),
        (name, &put.digest, put.updated, 601)
    );
    assert_eq!(info.metadata, put.content.metadata);

    let (all, metadata) = store.document_passages(&docs, name, None).await.unwrap();
    assert_eq!((all.len(), &metadata), (601, &put.content.metadata));
    for ((read, put), ord) in all.iter().zip(&embedded).zip(0..) {
        assert_eq!((&read.collection, &*read.document, read.ord), (&docs.collection, name, ord));
        assert_eq!((&read.text, &read.headings, read.page), (&put.text, &put.headings, put.page));
    }
    assert_eq!(store.document_passages(&docs, name, Some(300)).await, Ok((vec![all[300].clone()], metadata)));
    for (name, ord) in [(name, Some(601)), (name, Some(u32::MAX)), ("other", None)] {
        assert!(store.document_passages(&docs, name, ord).await.unwrap().0.is_empty());
    }

    let Ok(Changes::Page(page)) = store.changes(&docs, Cursor::default(), 1).await else { panic!("no page") };
    let (added, first) = (&page.added[0], &page.added[0].passages[0]);
    assert_eq!((&*added.name, &added.metadata), (name, &put.content.metadata));
    assert_eq!(
        (first.embedded.fingerprint, &first.embedded.vector),
        (embedded[0].fingerprint, &embedded[0].vector)
    );
}

async fn a_document_is_replaced_and_deleted_whole(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, other) = (store.create("docs").await, store.create("other").await);
    store.put(&other, "a", "untouched").await;
    store.put(&docs, "a", "one two three").await;
    let first = store.head(&docs).await.unwrap();
    store.put(&docs, "a", "four").await;
    let second = store.head(&docs).await.unwrap();
    assert_eq!(second.size, Size { documents: 1, passages: 1 });
    assert_eq!(second.position.version, first.position.version + 1);
    assert_eq!(store.follower(&docs).await.texts(), texts([("a", "four")]));

    assert!(!store.delete(&docs, "b").await);
    assert_eq!(store.head(&docs).await, Some(second));
    assert!(store.delete(&docs, "a").await);
    assert_eq!(store.head(&docs).await.unwrap().size, Size::default());
    assert_eq!(store.document(&docs.collection, "a").await, Ok(None));
    assert_eq!(store.follower(&other).await.texts(), texts([("a", "untouched")]));
    assert_eq!(scratch.count("passages"), 1);
}

async fn documents_are_listed_in_the_order_of_their_bytes(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, other) = (store.create("docs").await, store.create("other").await);
    let names = ["B", "a", "a b", "a/b", "b", "ä"];
    for name in names.iter().rev() {
        store.put(&docs, name, "text").await;
    }
    store.put(&other, "aa", "text").await;
    // A caller pages on by appending a NUL to the last name.
    for (from, limit, expected) in [("", 10, &names[..]), ("a", 2, &names[1..3]), ("a\0", 9, &names[2..])] {
        let listed = store.documents(&docs, from, limit).await.unwrap();
        assert_eq!(listed.iter().map(|it| &it.name).collect::<Vec<_>>(), expected);
    }
    let mut after = String::new();
    for name in names {
        after = store.next_document(&docs, &after).await.unwrap().unwrap().0.name;
        assert_eq!(after, name);
    }
    assert_eq!(store.next_document(&docs, &after).await, Ok(None));
}

async fn passages_come_only_from_the_named_generations(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (ours, theirs) = (store.create("ours").await, store.create("theirs").await);
    store.put(&ours, "a", "one two").await;
    store.put(&theirs, "b", "secret").await;
    let (own, secret) = (store.follower(&ours).await.ids(), store.follower(&theirs).await.ids()[0]);
    let read = async |generations: &[&str], ids: &[i64]| {
        let found = store.passages(generations, ids).await.unwrap()?;
        assert!(found.iter().all(|(passage, metadata)| metadata["name"] == passage.document));
        Some(found.into_iter().map(|(passage, _)| passage.text).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(read(&[&ours.id, &theirs.id], &[own[1], secret, own[0]]).await.unwrap(), "two secret one");
    assert_eq!(read(&[&ours.id], &[]).await.unwrap(), "");
    assert_eq!(read(&[&ours.id], &[own[0], secret]).await, None);
    assert_eq!(read(&[], &own).await, None);
    store.put(&ours, "a", "one two").await;
    assert_eq!(read(&[&ours.id], &own).await, None);
}

async fn vectors_are_known_only_within_their_generation(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (ours, theirs) = (store.create("ours").await, store.create("theirs").await);
    store.put(&ours, "a", "one three three").await;
    store.put(&theirs, "a", "secret").await;
    let asked = ["secret", "three", "unknown", "one", "three"].map(|text| passage(text).text_hash);
    let expected = ["one", "three"].map(passage).map(|it| (it.text_hash, it.embedded.vector));
    assert_eq!(store.known_vectors(&ours, asked.into()).await, Ok(expected.into()));
    assert!(store.known_vectors(&ours, Vec::new()).await.unwrap().is_empty());
}
