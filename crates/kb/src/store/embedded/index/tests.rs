use super::*;
use crate::{embedding::vector, search::question_terms};
use fastrand::Rng;
use parking_lot::RwLock;
use std::{collections::BTreeMap, io::Seek};

const DIMENSIONS: usize = 72;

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
    vector::unit((0..DIMENSIONS).map(|_| centre.f32() + random.f32() - 1.0).collect()).unwrap()
}

/// An index beside what it was given. Each passage is a document, with its id's last digit as metadata.
struct Model {
    index: RwLock<Index>,
    entries: BTreeMap<i64, Entry>,
    random: Rng,
    topics: u64,
}

impl Model {
    fn new(topics: u64) -> Self {
        Self { index: RwLock::default(), entries: BTreeMap::new(), random: Rng::with_seed(1), topics }
    }

    fn put(&mut self, entry: Entry) {
        let metadata = [("digit".to_owned(), (entry.id % 10).into())].into_iter().collect();
        self.index.write().insert(entry.id, String::new(), metadata, std::slice::from_ref(&entry));
        self.entries.insert(entry.id, entry);
    }

    fn add(&mut self, ids: Range<i64>) {
        for id in ids {
            let (terms, vector) =
                (Terms::of(&text(&mut self.random, 30)), point(&mut self.random, self.topics));
            self.put(Entry { id, fingerprint: id as u64, terms, vector });
        }
    }

    fn remove(&mut self, is_removed: impl Fn(i64) -> bool) {
        self.entries
            .extract_if(.., |&id, _| is_removed(id))
            .for_each(|(id, _)| self.index.write().remove(id));
    }

    fn scores(&self, least_digit: i64, score: impl Fn(&Entry) -> f32) -> Vec<f32> {
        let mut all: Vec<_> =
            self.entries.values().filter(|it| it.id % 10 >= least_digit).map(score).collect();
        all.sort_by(|a, b| b.total_cmp(a));
        all
    }

    fn found(&self, least_digit: i64, search: impl Fn(&Index, &Allowed) -> Vec<usize>) -> Vec<&Entry> {
        let filter = Filter::parse(&format!(r#"{{"digit": {{"$gte": {least_digit}}}}}"#)).unwrap();
        let index = self.index.read();
        let slots = search(&index, &index.allowed(Some(&filter).filter(|_| least_digit > 0)));
        let found: Vec<_> = slots.into_iter().map(|slot| &self.entries[&index.slots[slot].id]).collect();
        assert!(found.iter().all(|it| it.id % 10 >= least_digit));
        found
    }

    fn check_words(&mut self) {
        let bm25 = Bm25::new(self.entries.len() as u64, self.index.read().total_length);
        for least_digit in [0, 0, 0, 0, 0, 0, 5, 9] {
            let asked = question_terms(&text(&mut self.random, 12));
            let holding = |term| self.entries.values().filter(|it| it.terms.count(term).is_some()).count();
            assert!(asked.iter().all(|it| self.index.read().holding(it.term) == holding(it.term)));
            let terms: Vec<_> = asked.iter().map(|it| it.term).zip(bm25.weights(&asked, holding)).collect();
            let score = |Entry { terms: held, .. }: &Entry| -> f32 {
                let one = |&(term, weight)| Some(weight * bm25.saturation(held.count(term)?, held.length()));
                terms.iter().filter_map(one).sum()
            };
            let found = self.found(least_digit, |index, allowed| {
                index.best_by_words(&index.query(&bm25, &terms, &[]), allowed, 20)
            });
            let exact: Vec<_> =
                self.scores(least_digit, score).into_iter().filter(|&it| it > 0.0).take(20).collect();
            assert_eq!(found.len(), exact.len());
            assert!(found.into_iter().zip(exact).all(|(found, exact)| (score(found) - exact).abs() < 1e-4));
        }
    }

    fn recall(&mut self, least_digit: i64) -> f32 {
        let hits = (0..30).map(|_| {
            let (vector, bm25) = (point(&mut self.random, self.topics), Bm25::new(0, 0));
            let cosine = |entry: &Entry| vector::dot(&entry.vector, &vector);
            let found = self.found(least_digit, |index, allowed| {
                index.best_by_vector(&index.query(&bm25, &[], &vector), allowed, 100)
            });
            let tenth = self.scores(least_digit, cosine)[9];
            found.into_iter().filter(|it| cosine(it) >= tenth).count()
        });
        hits.sum::<usize>() as f32 / 300.0
    }

    fn reach(&self) -> f32 {
        self.index.read().cells.as_ref().unwrap().reach
    }

    fn restart(&mut self) {
        let mut file = tempfile::tempfile().unwrap();
        let checksum = self.index.read().save(file.try_clone().unwrap()).unwrap();
        file.rewind().unwrap();
        self.index = Index::restore(file, checksum).unwrap().into();
    }
}

#[test]
fn the_best_by_words_are_exact_after_any_writes() {
    let mut model = Model::new(1);
    model.add(0..40_000);
    model.check_words();
    for one_in in [5000, 13, 3] {
        model.remove(|id| id % one_in == 1);
        model.check_words();
        model.add(100_000 * one_in..100_000 * one_in + 1000);
        model.restart();
        model.check_words();
    }
}

#[test]
fn cells_keep_recall_through_filters_writes_and_restarts() {
    let mut model = Model::new(60);
    model.add(0..40_000);
    assert!(model.index.read().wants_training());
    train(&model.index);
    assert!(!model.index.read().wants_training() && model.reach() < 0.2, "{}", model.reach());
    model.add(40_000..60_000);
    assert!(model.index.read().wants_training());
    model.remove(|id| id % 4 == 1 || id % 101 == 0);
    model.restart();
    for least_digit in [0, 4, 9] {
        assert!(model.recall(least_digit) >= 0.98);
    }
}

#[test]
fn vectors_without_clusters_are_searched_more_widely() {
    let mut model = Model::new(u64::MAX);
    model.add(0..50_000);
    train(&model.index);
    assert!(model.reach() > 0.5 && model.recall(0) >= 0.96, "{} {}", model.reach(), model.recall(0));
}

#[test]
fn thousands_of_copies_leave_room_for_other_passages() {
    let mut model = Model::new(60);
    model.add(0..20_000);
    let vector = point(&mut model.random, 60);
    for id in 20_000..23_000 {
        model.put(Entry { id, fingerprint: u64::MAX, terms: Terms::of(""), vector: vector.clone() });
    }
    train(&model.index);
    let bm25 = Bm25::new(0, 0);
    let found =
        model.found(0, |index, all| index.best_by_vector(&index.query(&bm25, &[], &vector), all, 100));
    assert_eq!((found.len(), found.iter().filter(|it| it.id >= 20_000).count()), (100, 1));
}
