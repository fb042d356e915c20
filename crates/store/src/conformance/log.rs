//! Following the change log.

use super::*;
use crate::limits::LOG_LENGTH;
use fastrand::Rng;

on_both_stores! {
    a_follower_ends_with_exactly_the_live_passages,
    a_follower_misses_nothing_of_writes_that_race,
    a_position_from_another_history_diverges,
    a_position_that_was_trimmed_off_diverges,
}

async fn a_follower_ends_with_exactly_the_live_passages(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let generations = [store.create("docs").await, store.create("other").await];
    let mut models = [Texts::new(), Texts::new()];
    let mut followers: [[Follower; 2]; 2] = Default::default();
    let (mut random, mut ends, mut pages) = (Rng::with_seed(1), 0, 0);
    for turn in 0..500 {
        let which = usize::from(random.u8(..4) == 0);
        let (generation, model) = (&generations[which], &mut models[which]);
        let (name, follower) = (random.u8(..6).to_string(), &mut followers[which][random.usize(..2)]);
        match random.u8(..20) {
            0..4 => {
                let words: Vec<_> = (0..random.u8(1..7)).map(|ord| format!("{turn}.{ord}")).collect();
                store.put(generation, &name, &words.join(" ")).await;
                model.insert(name, words.join(" "));
            }
            4..6 => assert_eq!(store.delete(generation, &name).await, model.remove(&name).is_some()),
            6 => *follower = Follower::default(),
            // An index that has merged its deleted passages away asks from its last live one.
            7 => follower.cursor.last_passage = follower.ids().pop().unwrap_or(0),
            _ => match follower.step(&store, generation, random.u32(1..6)).await {
                Some(head) => {
                    assert_eq!(follower.texts(), *model, "turn {turn}");
                    assert_eq!(store.head(generation).await, Some(head));
                    ends += 1;
                }
                None => pages += 1,
            },
        }
    }
    assert!(ends > 50 && pages > 50, "{ends} {pages}");
}

/// Passage ids have to rise in the order of commits, or the follower would step over a slow write's.
async fn a_follower_misses_nothing_of_writes_that_race(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let (docs, mut follower) = (store.create("docs").await, Follower::default());
    let writing = std::cell::Cell::new(3);
    let write = async |length: usize| {
        for turn in 0..10 {
            store.put(&docs, &((turn + length) % 4).to_string(), &words(length)).await;
        }
        writing.set(writing.get() - 1);
    };
    let follow = async {
        while writing.get() > 0 {
            follower.step(&store, &docs, 100).await;
        }
    };
    tokio::join!(write(1), write(2), write(300), follow);
    follower.catch_up(&store, &docs).await;
    assert_eq!(follower.held, store.follower(&docs).await.held);
    assert_eq!(follower.names().len(), 4);
}

async fn a_position_from_another_history_diverges(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let docs = store.create("docs").await;
    let mut positions = vec![store.head(&docs).await.unwrap().position];
    for text in ["one", "two"] {
        store.put(&docs, "a", text).await;
        positions.push(store.head(&docs).await.unwrap().position);
    }
    let from = async |it| store.changes(&docs, Cursor { position: Some(it), last_passage: 0 }, 9).await;
    for position in positions {
        assert!(matches!(from(position).await, Ok(Changes::Page(_))));
        let Position { version, stamp } = position;
        for foreign in [Position { version, stamp: !stamp }, Position { version: version + 1, stamp }] {
            assert!(matches!(from(foreign).await, Ok(Changes::Diverged)), "{foreign:?}");
        }
    }
}

async fn a_position_that_was_trimmed_off_diverges(scratch: &Scratch) {
    let store = Driver::open(scratch).await;
    let docs = store.create("docs").await;
    let behind = store.follower(&docs).await;
    store.put(&docs, "a", "one").await;
    // As if it had been written to that often.
    scratch.execute(&format!("UPDATE @generations SET version = {}", 2 * LOG_LENGTH - 2));
    store.put(&docs, "a", "two").await;
    let mut recent = store.follower(&docs).await;
    assert!(matches!(store.changes(&docs, behind.cursor, 9).await, Ok(Changes::Page(_))));

    store.put(&docs, "a", "three").await;
    assert_eq!(scratch.count("changes"), 2);
    assert!(matches!(store.changes(&docs, behind.cursor, 9).await, Ok(Changes::Diverged)));
    recent.catch_up(&store, &docs).await;
    assert_eq!(recent.texts(), texts([("a", "three")]));
}
