//! The uses of documents, and the unanswered questions.

use super::*;
use crate::limits::MAX_UNANSWERED;

on_both_stores!(
    uses_add_up_outlive_a_replacement_and_go_with_their_document,
    both_lists_page_to_their_ends,
    questions_are_bounded_in_number_and_in_time,
);

fn used(generation: &Generation, name: &str, count: i64) -> NewUses {
    NewUses { collection: generation.collection.clone(), name: name.into(), count, last: count }
}

/// Two at a time, as `name=uses`.
async fn listed(store: &Driver, generation: &Generation, mut list: UsageList) -> String {
    let mut all = Vec::new();
    loop {
        let page = store.usage(&generation.collection, &list, 2).await.unwrap();
        let Some(last) = page.last() else { return all.join(" ") };
        list.pass(last);
        assert!(page.iter().all(|it| it.metadata["name"] == *it.name));
        all.extend(page.iter().map(|it| format!("{}={}", it.name, it.uses)));
    }
}

async fn uses_add_up_outlive_a_replacement_and_go_with_their_document(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let docs = store.create("docs").await;
    for name in ["a", "b", "c"] {
        store.put(&docs, name, "one").await;
    }
    for count in [3, 2] {
        let uses = ["a", "b", "c", "absent"].map(|name| used(&docs, name, count));
        assert_eq!(store.add_uses(uses.into()).await.unwrap(), []);
    }
    store.put(&docs, "a", "two").await;
    store.delete(&docs, "b").await;
    store.delete_documents(&docs.collection, vec![("c".into(), "digest of one".into())]).await.unwrap();
    let rows = store.usage(&docs.collection, &UsageList::most_used(), 9).await.unwrap();
    assert_eq!(
        rows.iter().map(|it| (&*it.name, it.uses, it.last_used)).collect::<Vec<_>>(),
        [("a", 5, Some(3))]
    );
    assert_eq!(scratch.count("usage"), 1);
    assert_eq!(store.remove_collection(&docs, true).await, Written::Done);
    store.sweep_all().await;
    assert_eq!(scratch.count("usage"), 0);
}

async fn both_lists_page_to_their_ends(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, other) = (store.create("docs").await, store.create("other").await);
    for name in ["a", "B", "c", "d", "e", "F", "g", "é"] {
        store.put(&docs, name, "one").await;
        store.put(&other, name, "one").await;
    }
    let uses =
        [("a", 2), ("B", 2), ("c", 2), ("d", 1), ("e", 7)].map(|(name, count)| used(&docs, name, count));
    store.add_uses([&uses[..], &[used(&other, "g", 9)]].concat()).await.unwrap();
    assert_eq!(listed(&store, &docs, UsageList::most_used()).await, "e=7 B=2 a=2 c=2 d=1");
    assert_eq!(listed(&store, &docs, UsageList::Unused { from: String::new() }).await, "F=0 g=0 é=0");
}

async fn questions_are_bounded_in_number_and_in_time(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let asked = |at: i64| Unanswered { question: format!("q{at}"), times: 1, last_asked: at };
    let kept = |id: &str, since, new: Vec<i64>| KeptQuestions {
        collection: id.into(),
        since,
        new: new.into_iter().map(asked).collect(),
    };
    let most = MAX_UNANSWERED as i64;
    store.keep_questions(vec![kept("a", 0, (1..=most + 5).collect()), kept("b", 0, vec![1])]).await.unwrap();
    store.keep_questions(vec![kept("a", 0, vec![9]), kept("b", 0, vec![])]).await.unwrap();
    let all = store.unanswered("a", 0).await.unwrap();
    assert_eq!(all.len(), MAX_UNANSWERED);
    assert_eq!(all[..2], [Unanswered { times: 2, ..asked(9) }, asked(most + 5)]);
    assert_eq!(all.last(), Some(&asked(6)));
    assert_eq!(store.unanswered("a", most + 5).await.unwrap(), [asked(most + 5)]);
    assert_eq!(store.unanswered("b", 0).await.unwrap(), [asked(1)]);
    store.keep_questions(vec![kept("a", most + 4, vec![])]).await.unwrap();
    assert_eq!(scratch.count("unanswered"), 2);
}

#[tokio::test]
async fn uses_of_a_document_that_another_replica_is_writing_are_given_back() {
    let scratch = Scratch::postgres();
    let store = Driver::open(&scratch).await;
    let docs = store.create("docs").await;
    store.put(&docs, "a", "one").await;
    store.put(&docs, "b", "one").await;
    let (other, connection) =
        tokio_postgres::connect(&scratch.url().unwrap(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    other.batch_execute("BEGIN; DELETE FROM llmgw_documents WHERE name = 'a'").await.unwrap();
    let skipped = store.add_uses(vec![used(&docs, "a", 1), used(&docs, "b", 1)]).await.unwrap();
    assert_eq!(skipped, [used(&docs, "a", 1)]);
    other.batch_execute("COMMIT").await.unwrap();
    assert_eq!(store.add_uses(skipped).await.unwrap(), []);
    assert_eq!(scratch.count("usage"), 1);
}
