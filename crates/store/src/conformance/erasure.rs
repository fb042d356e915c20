//! Deleting many documents, and what is left of them in SQLite's files.

use super::*;
use std::collections::BTreeSet;

on_both_stores!(many_documents_go_in_one_step_from_every_generation_unless_they_have_changed);

async fn many_documents_go_in_one_step_from_every_generation_unless_they_have_changed(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, other) = (store.create("docs").await, store.create("other").await);
    store.put(&other, "a", "one two").await;
    store.put(&docs, "a", "one two").await;
    let next = store.set_model(&docs, "new").await;
    for name in ["b", "c", "d"] {
        assert_eq!(store.try_put(&docs, Some(&next), name, "one two").await, Written::Done);
    }
    let mut followers = [(store.follower(&docs).await, &docs), (store.follower(&next).await, &next)];
    let listed = [("a", "one two"), ("b", "one two"), ("c", "older"), ("e", "one two")];
    let listed = listed.map(|(name, text)| (name.into(), document(name, text).digest.clone()));
    assert_eq!(store.delete_documents(&docs.collection, listed.into()).await.unwrap(), ["a", "b"]);
    for (follower, generation) in &mut followers {
        follower.catch_up(&store, generation).await;
        assert_eq!(follower.texts(), texts([("c", "one two"), ("d", "one two")]));
        assert_eq!(store.head(generation).await.unwrap().size, Size { documents: 2, passages: 4 });
    }
    assert_eq!(store.follower(&other).await.texts(), texts([("a", "one two")]));
}

fn marks_in(folder: &tempfile::TempDir) -> BTreeSet<String> {
    // Another program reads them: closing a file here would release this process's locks on it.
    let mut grep = std::process::Command::new("grep");
    output(grep.env("LC_ALL", "C").args(["-raoh", "mark[0-9]*!"]).arg(folder.path()))
        .unwrap()
        .lines()
        .map(String::from)
        .collect()
}

/// Rows of many sizes, with names in no order, make SQLite move them between pages.
#[tokio::test]
async fn no_copy_of_a_deleted_row_stays_in_the_files_even_after_a_crash() {
    let (scratch, mut random) = (Scratch::sqlite(), fastrand::Rng::with_seed(1));
    let Location::Folder(folder) = &scratch.0 else { unreachable!() };
    let (mut store, mut live) = (Driver::open(&scratch).await, Vec::new());
    let docs = store.create("docs").await;
    for round in 0..3 {
        for _ in 0..600 {
            let name = format!("mark{}!", random.u64(..));
            let text = name.repeat(if random.u8(..50) == 0 { 1000 } else { random.usize(1..80) });
            store.put(&docs, &name, &text).await;
            live.push((name.clone(), document(&name, &text).digest.clone()));
        }
        random.shuffle(&mut live);
        let deleted = store.delete_documents(&docs.collection, live.split_off(live.len() / 2)).await;
        assert!(deleted.unwrap().len() >= 300);
        if round == 1 {
            drop(store);
            store = Driver::open(&scratch).await;
        }
        store.erase().await.unwrap();
        let (names, found) = (live.iter().map(|it| it.0.clone()).collect(), marks_in(folder));
        let left: Vec<_> = found.difference(&names).collect();
        assert!(left.is_empty() && found.is_superset(&names), "{left:?}");
        assert_eq!(store.follower(&docs).await.names(), names.iter().map(|it| &**it).collect());
    }
    drop(store);
    let check: String = sqlite_in(folder).query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(check, "ok");
}
