use super::*;
use crate::{
    catalog::{Collection, Manifest},
    embedding::vector,
    ingest::indexed,
    search::question_terms,
    store::Probe,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MANIFEST: &str = "{models: [{name: m}, {name: n}], scopes: [a], collections: [{path: a/c, model: m}]}";

async fn edit(store: &Embedded, change: impl FnOnce(&mut Catalog)) -> Written {
    let before = store.catalog().await.unwrap();
    let mut after = Catalog::clone(&before);
    change(&mut after);
    store.replace_catalog(before, after, false).await.unwrap()
}

fn apply(manifest: &str) -> impl FnOnce(&mut Catalog) {
    |catalog| serde_yaml_ng::from_str::<Manifest>(manifest).unwrap().apply_to(catalog).unwrap()
}

async fn opened(folder: &Path) -> (Embedded, Collection) {
    let store = Embedded::load(folder).unwrap();
    assert_eq!(edit(&store, apply(MANIFEST)).await, Written::Done);
    let collection = store.state().catalog.collections.to_vec().remove(0);
    (store, collection)
}

fn random(seed: u64, draw: u64) -> u64 {
    xxh3_64_with_seed(&draw.to_le_bytes(), seed)
}

fn passage(seed: u64) -> NewPassage {
    let text: String = (0..2 + seed % 9).map(|draw| format!("w{} ", random(seed, draw) % 20)).collect();
    let vector =
        vector::unit((0..48).map(|draw| (random(seed, draw) % 2001) as f32 - 1000.0).collect()).unwrap();
    indexed(Embedding { text, headings: vec![], page: None, fingerprint: seed, vector }, "")
}

fn document(name: &str, digest: &str) -> Document {
    Document::new(name.into(), digest.into(), Default::default())
}

async fn candidates(store: &Embedded, shelf: &Shelf, depth: usize) -> Vec<Candidate> {
    let probe =
        Probe { terms: question_terms("w1 w7"), vectors: [("m".into(), passage(1).embedding.vector)].into() };
    let lookup = Lookup { shelves: vec![shelf.clone()], probes: vec![probe], filter: None, depth };
    let mut found = store.candidates(lookup).await.unwrap().unwrap();
    found.sort_by_key(|candidate| candidate.id);
    found
}

#[tokio::test]
async fn after_any_writes_the_index_is_the_one_that_a_restart_builds() {
    let folder = tempfile::tempdir().unwrap();
    let (mut store, Collection { id, shelf, .. }) = opened(folder.path()).await;
    for step in 0..300 {
        let name = (random(7, step) % 12).to_string();
        if random(8, step).is_multiple_of(4) {
            store.delete_document(&id, &name).await.unwrap();
        } else {
            let passages = (0..=step % 4).map(|ord| passage(random(step, ord))).collect();
            assert_eq!(
                store.put_document(&shelf, document(&name, ""), passages).await.unwrap(),
                Written::Done
            );
        }
        if step % 60 == 59 {
            let before = format!("{:?}", (candidates(&store, &shelf, 5).await, store.size(&shelf).await));
            drop(store);
            store = Embedded::load(folder.path()).unwrap();
            assert_eq!(
                format!("{:?}", (candidates(&store, &shelf, 5).await, store.size(&shelf).await)),
                before
            );
        }
    }
}

#[tokio::test]
async fn candidates_are_the_exact_best_with_nearly_exact_cosines() {
    let folder = tempfile::tempdir().unwrap();
    let (store, Collection { shelf, .. }) = opened(folder.path()).await;
    let _ = store.put_document(&shelf, document("d", ""), (2..2000).map(passage).collect()).await.unwrap();
    let cosine = |seed| vector::dot(&passage(seed).embedding.vector, &passage(1).embedding.vector);
    let found = candidates(&store, &shelf, 20).await;
    assert!(
        found.len() <= 40
            && found.iter().all(|it| (it.matches[0].cosine - cosine(it.fingerprint)).abs() < 0.005)
    );
    let mut exact: Vec<u64> = (2..2000).collect();
    exact.sort_by_cached_key(|&seed| (-1e6 * cosine(seed)) as i64);
    assert!(exact[..15].iter().all(|seed| found.iter().any(|it| it.fingerprint == *seed)));
}

#[tokio::test]
async fn a_write_that_lost_a_race_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (store, collection) = opened(folder.path()).await;
    let (old, outdated) = (collection.shelf, store.catalog().await.unwrap());
    let _ = store.put_document(&old, document("d", "2"), vec![passage(1)]).await.unwrap();
    assert_eq!(edit(&store, apply("collections: []")).await, Written::Stale);
    assert_eq!(edit(&store, apply("collections: [{path: a/c, model: n}]")).await, Written::Done);
    assert_eq!(store.replace_catalog(outdated, Catalog::default(), true).await.unwrap(), Written::Stale);

    let new = store.state().catalog.shelves().last().unwrap();
    let switch = |catalog: &mut Catalog| {
        catalog.collections.put(Collection { shelf: new.clone(), ..catalog.collections.to_vec().remove(0) })
    };
    assert_eq!(edit(&store, switch).await, Written::Stale);
    assert_eq!(store.shelve(&new, document("d", "1"), vec![passage(1)]).await.unwrap(), Written::Stale);
    assert_eq!(store.shelve(&new, document("d", "2"), vec![passage(1)]).await.unwrap(), Written::Done);
    assert_eq!(edit(&store, switch).await, Written::Done);
    assert_eq!(store.put_document(&old, document("e", ""), vec![passage(2)]).await.unwrap(), Written::Stale);
    assert_eq!(store.size(&new).await.unwrap(), Size { documents: 1, passages: 1 });
    assert_eq!(store.document_passages(&old, "d", None).await.unwrap().0, []);
}

#[tokio::test]
async fn a_full_disk_is_named_and_keeps_the_old_document() {
    let folder = tempfile::tempdir().unwrap();
    let (store, Collection { shelf, .. }) = opened(folder.path()).await;
    let _ = store.put_document(&shelf, document("d", ""), vec![passage(2)]).await.unwrap();
    store.0.writer.lock().await.pragma_update(None, "max_page_count", 1).unwrap();
    let failure =
        store.put_document(&shelf, document("d", ""), (3..999).map(passage).collect()).await.unwrap_err();
    assert_eq!(failure.kind, Kind::DiskFull);
    let ids = candidates(&store, &shelf, 5).await.iter().map(|candidate| candidate.id).collect();
    assert_eq!(store.passages(ids).await.unwrap().unwrap()[0].0.text, passage(2).embedding.text);
}

#[tokio::test]
async fn a_snapshot_is_caught_up_with_and_never_believed_if_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let (store, Collection { id, shelf, .. }) = opened(folder.path()).await;
    for (name, seeds) in [("kept", 2..6000), ("replaced", 6000..6100), ("deleted", 6100..6200)] {
        let _ = store.put_document(&shelf, document(name, ""), seeds.map(passage).collect()).await.unwrap();
    }
    let upkeep = |store: &Embedded| {
        std::thread::scope(|threads| drop(threads.spawn(|| upkeep::round(&store.0, &HashMap::new()))));
        let files = std::fs::read_dir(folder.path().join("indexes")).unwrap();
        files.map(|file| file.unwrap().path()).collect::<Vec<_>>()
    };
    let [file] = upkeep(&store).try_into().unwrap();
    let _ = store.put_document(&shelf, document("replaced", "2"), vec![passage(1)]).await.unwrap();
    store.delete_document(&id, "deleted").await.unwrap();
    let expected = format!("{:?}", (candidates(&store, &shelf, 50).await, store.size(&shelf).await));
    drop(store);

    let sound = std::fs::read(&file).unwrap();
    let flipped = |at: usize| [&sound[..at], &[!sound[at]], &sound[at + 1..]].concat();
    let damaged = [0, 15, 20, sound.len() / 2, sound.len() - 9].map(flipped);
    for bytes in damaged.iter().map(Vec::as_slice).chain([&sound[..sound.len() / 3], &[], &sound]) {
        std::fs::write(&file, bytes).unwrap();
        let store = Embedded::load(folder.path()).unwrap();
        assert_eq!(
            format!("{:?}", (candidates(&store, &shelf, 50).await, store.size(&shelf).await)),
            expected
        );
        let indexed_anew = store.state().indexes[&shelf.id].read().unsaved;
        assert_eq!(indexed_anew, if bytes == sound { 201 } else { 5999 });
    }

    let store = Embedded::load(folder.path()).unwrap();
    let _ = store.replace_catalog(store.state().catalog, Catalog::default(), true).await.unwrap();
    assert!(upkeep(&store).is_empty());
}
