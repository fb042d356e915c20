//! Checks an index against a model that scores every passage, through writes, merges and restarts.

mod filters;

use crate::{
    vectors::ivf::Ivf,
    words::{Bm25, Terms, question_terms},
    *,
};
use fastrand::Rng;
use serde_json::{Value, json};
use std::{collections::BTreeMap, ops::Range};

const DIMENSIONS: usize = 72;
const PAGE: usize = 2000;

fn text(random: &mut Rng, words: usize) -> String {
    // Some begin alike, and some have their prefix to themselves.
    let word = |number: u32| match number {
        10..36 => {
            format!("{}okabulo{} ", char::from(b'a' + number as u8 / 2), char::from(b'k' + number as u8 % 2))
        }
        36..60 => format!("w{}rterbuk ", char::from(b'a' + number as u8 - 36)),
        _ => format!("{number} "),
    };
    (0..=random.usize(..words)).map(|_| word(50_000f32.powf(random.f32().powi(2)) as u32)).collect()
}

/// Near one of `topics` directions.
fn point(random: &mut Rng, topics: u64) -> Vec<f32> {
    let mut centre = Rng::with_seed(random.u64(..topics));
    unit((0..DIMENSIONS).map(|_| centre.f32() + random.f32() - 1.0).collect()).unwrap()
}

fn object(value: Value) -> Metadata {
    serde_json::from_value(value).unwrap()
}

fn candidates(index: &Index, text: &str, vector: &[f32], filter: Option<Filter>) -> Vec<Candidate> {
    let vectors = [(String::new(), vector.to_vec())].into();
    let probe = Probe { role: Role::Question, text: text.into(), vectors };
    let searched = Searched { index: index.clone().into(), model: String::new() };
    Lookup { probes: vec![probe], filter, depth: 100 }.run(&[searched], &false.into()).all
}

/// Three passages make a document, which may straddle two pages. Its metadata is its id's last two digits.
fn document_of(passage: i64) -> i64 {
    passage / 3
}

struct Model {
    index: Index,
    folder: tempfile::TempDir,
    passages: BTreeMap<i64, NewPassage>,
    terms: BTreeMap<i64, Terms>,
    random: Rng,
    topics: u64,
}

impl Model {
    fn new(topics: u64) -> Self {
        let (folder, random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
        Self {
            index: Index::default(),
            folder,
            passages: BTreeMap::new(),
            terms: BTreeMap::new(),
            random,
            topics,
        }
    }

    fn directory(&self) -> Directory {
        Directory(self.folder.path().into())
    }

    fn add(&mut self, ids: Range<i64>) {
        for id in ids {
            let (text, vector) = (text(&mut self.random, 30), point(&mut self.random, self.topics));
            self.terms.insert(id, Terms::of(&text));
            self.passages
                .insert(id, NewPassage { id, fingerprint: id as u64, text, vector, ..NewPassage::default() });
        }
        self.follow();
    }

    fn follow(&mut self) {
        let unread: Vec<_> =
            self.passages.range(self.index.last_passage() + 1..).map(|it| it.1.clone()).collect();
        for page in unread.chunks(PAGE) {
            let documents = page.chunk_by(|a, b| document_of(a.id) == document_of(b.id)).map(|passages| {
                let (id, passages) = (document_of(passages[0].id), passages.to_vec());
                NewDocument {
                    id,
                    metadata: object(json!({"n": id % 100})),
                    passages,
                    ..NewDocument::default()
                }
            });
            self.index.add(&documents.collect::<Vec<_>>());
            self.merge(Effort::Quick);
        }
    }

    fn merge(&mut self, effort: Effort) {
        while let Some(merge) = self.index.plan_merge(effort) {
            self.index.install(&merge.run(Some(&self.directory())).unwrap());
        }
    }

    fn remove(&mut self, is_removed: impl Fn(i64) -> bool) {
        for (id, _) in self.passages.extract_if(.., |&id, _| is_removed(document_of(id))) {
            self.terms.remove(&id);
            self.index.remove(document_of(id));
        }
    }

    fn restart(&mut self) {
        self.directory().save(&self.index, &7).unwrap();
        let (index, position): (_, u8) = self.directory().open().unwrap().unwrap();
        assert_eq!(position, 7);
        self.index = index;
        self.follow();
    }

    /// The best 100 scores of the documents whose `n` is under `percent`, in order.
    fn scores(&self, percent: i64, score: impl Fn(&NewPassage) -> f32) -> Vec<f32> {
        let passing = self.passages.values().filter(|it| document_of(it.id) % 100 < percent);
        let mut all: Vec<_> = passing.map(score).collect();
        all.select_nth_unstable_by(99, |a, b| b.total_cmp(a));
        all.truncate(100);
        all.sort_by(|a, b| b.total_cmp(a));
        all
    }

    fn found(&self, percent: i64, text: &str, vector: &[f32]) -> Vec<Candidate> {
        let filter = Filter::parse(&json!({"n": {"$lt": percent}}).to_string()).unwrap();
        let found = candidates(&self.index, text, vector, Some(filter).filter(|_| percent < 100));
        assert!(
            found.iter().all(|it| self.passages.contains_key(&it.id) && document_of(it.id) % 100 < percent)
        );
        found
    }

    fn check_words(&mut self) {
        assert_eq!(self.index.passages(), self.passages.len());
        let length = self.terms.values().map(|it| u64::from(it.length())).sum();
        let bm25 = Bm25::new(self.passages.len() as u64, length);
        for percent in [100, 100, 100, 50, 10, 1] {
            let asked = text(&mut self.random, 12);
            let holding = |term| self.terms.values().filter(|it| it.count(term).is_some()).count();
            let terms = question_terms(&asked)
                .into_iter()
                .map(|it| (it.term, it.weight * bm25.rarity(holding(it.term))));
            let terms: Vec<_> = terms.collect();
            let score = |passage: &NewPassage| -> f32 {
                let held = &self.terms[&passage.id];
                let one = |&(term, weight)| Some(weight * bm25.saturation(held.count(term)?, held.length()));
                terms.iter().filter_map(one).sum()
            };
            let found = self.found(percent, &asked, &[0.0; DIMENSIONS]);
            let mut found: Vec<_> = found.iter().map(|it| it.matches[0].bm25).collect();
            found.sort_by(|a, b| b.total_cmp(a));
            let exact = self.scores(percent, score);
            assert!((0..100).all(|rank| (found[rank] - exact[rank]).abs() < 1e-4), "{percent}");
        }
    }

    fn recall(&mut self, percent: i64) -> f32 {
        let hits = (0..60).map(|_| {
            let vector = point(&mut self.random, self.topics);
            let cosine = |passage: &NewPassage| dot(&passage.vector, &vector);
            let tenth = self.scores(percent, cosine)[9];
            let found = self.found(percent, "", &vector);
            assert!(
                found.iter().all(|it| (it.matches[0].cosine - cosine(&self.passages[&it.id])).abs() < 0.01)
            );
            found.iter().filter(|it| cosine(&self.passages[&it.id]) >= tenth).count()
        });
        hits.sum::<usize>() as f32 / 600.0
    }

    fn reach(&self) -> f32 {
        let [only] = &self.index.parts[..] else { panic!("{} segments", self.index.parts.len()) };
        Ivf::of(&only.segment.columns).unwrap().training.reach
    }
}

#[test]
fn the_best_by_words_are_exact_after_any_writes() {
    let mut model = Model::new(1);
    model.add(3..39_000);
    model.check_words();
    for (one_in, first) in [(5000, 300_000), (13, 600_000), (3, 900_000)] {
        model.remove(|id| id % one_in == 1);
        model.check_words();
        model.merge(Effort::Busy);
        model.add(first..first + 900);
        model.restart();
        model.check_words();
    }
}

#[test]
fn what_changes_during_a_merge_is_kept() {
    let mut model = Model::new(1);
    model.add(3..30_000);
    model.remove(|id| id % 7 == 0);
    let merge = model.index.plan_merge(Effort::Quiet).unwrap();
    model.remove(|id| id % 11 == 0);
    model.add(30_000..51_000);
    model.index.install(&merge.run(None).unwrap());
    model.check_words();
}

#[test]
fn a_snapshot_answers_the_same_after_its_index_has_changed() {
    let mut model = Model::new(1);
    model.add(3..9000);
    model.merge(Effort::Quiet);
    model.remove(|id| id % 17 == 0);
    let (snapshot, terms, vector) = (model.index.clone(), String::from("1 2 3"), point(&mut model.random, 1));
    let before = candidates(&snapshot, &terms, &vector, None);
    model.remove(|id| id % 19 == 0);
    assert_ne!(candidates(&model.index, &terms, &vector, None), before);
    assert_eq!(candidates(&snapshot, &terms, &vector, None), before);
}

#[test]
fn scores_do_not_depend_on_how_passages_are_divided_among_segments() {
    let mut model = Model::new(5);
    model.add(3..12_000);
    model.remove(|id| id % 9 == 0);
    let (terms, vector) = (text(&mut model.random, 12), point(&mut model.random, 5));
    let before = candidates(&model.index, &terms, &vector, None);
    assert!(!model.index.is_settled());
    model.merge(Effort::Quiet);
    assert!(model.index.is_settled());
    assert_eq!(candidates(&model.index, &terms, &vector, None), before);
}

#[test]
fn the_ivf_index_keeps_recall_through_filters_writes_and_restarts() {
    let mut model = Model::new(60);
    model.add(3..42_000);
    model.merge(Effort::Quiet);
    let trained = model.reach();
    assert!(trained < 0.2, "{trained}");
    model.add(42_000..54_000);
    model.remove(|id| id % 4 == 1);
    model.merge(Effort::Quiet);
    assert_eq!(model.reach(), trained, "the centroids had room, so they were not trained again");
    model.remove(|id| id % 101 == 0);
    model.restart();
    assert_eq!(model.index.heap_bytes(), 0);
    for percent in [100, 60, 1] {
        assert!(model.recall(percent) >= 0.98);
    }
}

#[test]
fn erasure_leaves_no_deleted_passage_in_a_file_and_no_centroid_of_them() {
    let mut model = Model::new(50);
    model.add(1..30_000);
    model.merge(Effort::Quiet);
    let centroids = |model: &Model| {
        let ivf = Ivf::of(&model.index.parts[0].segment.columns).unwrap();
        (0..ivf.centroids.len()).map(|at| ivf.centroids.get(at)).collect::<Vec<_>>()
    };
    let erase = |model: &mut Model| {
        for merge in model.index.plan_erasure() {
            model.index.install(&merge.run(Some(&model.directory())).unwrap());
        }
        model.restart();
        assert!(!model.directory().inspect::<u8>().unwrap().has_deletions);
    };
    let (before, topic) = (centroids(&model), point(&mut model.random, 50));
    model.remove(|document| document == 7);
    erase(&mut model);
    assert!(centroids(&model) == before, "one removal trains nothing");
    let near = model.passages.values().filter(|it| dot(&it.vector, &topic) > 0.2);
    let near: std::collections::BTreeSet<_> = near.map(|it| document_of(it.id)).collect();
    model.remove(|document| near.contains(&document));
    erase(&mut model);
    let nearest = |all: Vec<Vec<f32>>| all.iter().map(|it| dot(it, &topic)).fold(0.0, f32::max);
    assert!(nearest(before) > 0.5 && nearest(centroids(&model)) < 0.3);
    model.check_words();
}

#[test]
fn vectors_without_clusters_are_searched_more_widely() {
    let mut model = Model::new(u64::MAX);
    model.add(3..50_000);
    model.merge(Effort::Quiet);
    let (reach, recall) = (model.reach(), model.recall(100));
    assert!(reach > 0.5 && recall >= 0.96, "{reach} {recall}");
}

#[test]
fn thousands_of_copies_leave_room_for_other_passages() {
    let mut model = Model::new(60);
    model.add(3..21_000);
    let vector = point(&mut model.random, 60);
    let copy =
        |id| (id, NewPassage { id, fingerprint: u64::MAX, vector: vector.clone(), ..NewPassage::default() });
    model.passages.extend((21_000..24_000).map(copy));
    model.follow();
    model.merge(Effort::Quiet);
    let found = model.found(100, "", &vector);
    assert_eq!((found.len(), found.iter().filter(|it| it.id >= 21_000).count()), (100, 1));
}

#[test]
fn a_damaged_file_is_never_believed_and_replaced_files_are_removed() {
    let mut model = Model::new(1);
    for ids in [3..22_000, 22_000..23_000] {
        model.add(ids);
        model.merge(Effort::Quiet);
        model.restart();
    }
    let mut files: Vec<_> = std::fs::read_dir(&model.folder).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let [segment, _manifest] = &files[..] else { panic!("{files:?}") };
    model.index = Index::default();
    let mut bytes = std::fs::read(segment).unwrap();
    bytes[1000] ^= 1;
    std::fs::write(segment, bytes).unwrap();
    assert!(model.directory().open::<u8>().is_err());
}
