//! Checks metadata filters against a plain reading of each document.

use super::candidates;
use crate::{
    filter::{NAME_FIELD, Test},
    *,
};
use fastrand::Rng;
use serde_json::{Value, json};
use std::cmp::Ordering;

/// What a filter means, said by reading the document.
fn passes(filter: &Filter, name: &str, metadata: &Metadata) -> bool {
    fn field_of<'a>(metadata: &'a Metadata, field: &str) -> Option<&'a Value> {
        let nested = |(outer, inner)| field_of(metadata.get(outer)?.as_object()?, inner);
        metadata.get(field).or_else(|| field.split_once('.').and_then(nested))
    }
    fn compare(a: &Value, b: &Value) -> Option<Ordering> {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => match (a.as_i128(), b.as_i128()) {
                (Some(a), Some(b)) => Some(a.cmp(&b)),
                _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
            },
            (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
            (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }
    fn holds(test: &Test, value: &Value) -> bool {
        match (test, value) {
            (Test::Exists, value) => !value.is_null(),
            (_, Value::Array(items)) => items.iter().any(|item| holds(test, item)),
            (Test::OneOf(wanted), _) => wanted.iter().any(|it| compare(value, it) == Some(Ordering::Equal)),
            (Test::Compare(bound, accepts), _) => compare(value, bound).is_some_and(accepts),
            (Test::Prefix(prefix), _) => value.as_str().is_some_and(|text| text.starts_with(prefix)),
        }
    }
    match filter {
        Filter::All(filters) => filters.iter().all(|filter| passes(filter, name, metadata)),
        Filter::Any(filters) => filters.iter().any(|filter| passes(filter, name, metadata)),
        Filter::Not(filter) => !passes(filter, name, metadata),
        Filter::Field(field, test) if field == NAME_FIELD => holds(test, &name.into()),
        Filter::Field(field, test) => field_of(metadata, field).is_some_and(|value| holds(test, value)),
    }
}

fn scalar(random: &mut Rng) -> Value {
    let all = json!([
        true,
        false,
        0,
        -0.0,
        1,
        1.0,
        1.5,
        -1,
        -2.5,
        1e300,
        9007199254740995u64,
        9007199254740997u64,
        18446744073709551615u64,
        18446744073709551614u64,
        -9223372036854775807i64,
        "",
        "a",
        "ab",
        "b",
        "ä",
        "1",
    ]);
    random.choice(all.as_array().unwrap()).unwrap().clone()
}

fn field(random: &mut Rng) -> &'static str {
    random.choice(["a", "b", "a.b", "a.a", "a.a.b", "b.a", NAME_FIELD]).unwrap()
}

fn value(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 if random.bool() => Value::Null,
        0..3 => scalar(random),
        3 => (0..random.u8(..3)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.u8(..4)).map(|_| (field(random), value(random, depth - 1))).collect(),
    }
}

fn condition(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => json!({field(random): {"$exists": random.bool()}}),
        1 => {
            json!({field(random): {random.choice(["$in", "$nin"]).unwrap(): [scalar(random), scalar(random)]}})
        }
        2 | 3 => {
            let operator = random.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$prefix"]).unwrap();
            json!({field(random): {operator: scalar(random)}})
        }
        4 => json!({"$not": condition(random, depth - 1)}),
        kind => {
            let parts: Value = (0..random.u8(..3)).map(|_| condition(random, depth - 1)).collect();
            json!({if kind == 5 { "$and" } else { "$or" }: parts})
        }
    }
}

#[test]
fn a_filter_passes_exactly_the_documents_that_it_describes() {
    let (mut random, mut index) = (Rng::with_seed(2), Index::default());
    let documents: Vec<_> = (1..=90)
        .map(|id| NewDocument {
            id,
            name: random.choice(["a", "ab", "b"]).unwrap().into(),
            metadata: (0..3).map(|_| (field(&mut random).into(), value(&mut random, 2))).collect(),
            passages: vec![NewPassage {
                id,
                fingerprint: id as u64,
                vector: vec![1.0],
                ..NewPassage::default()
            }],
            ..NewDocument::default()
        })
        .collect();
    documents.chunks(20).for_each(|page| index.add(page));
    index.remove(7);
    let merged = index.plan_merge(Effort::Quiet).unwrap().run(None).unwrap();
    index.install(&merged);
    let filters = (0..3000).filter_map(|_| Filter::parse(&condition(&mut random, 2).to_string()).ok());
    let mut telling = 0;
    for filter in filters {
        let passing = documents.iter().filter(|it| it.id != 7 && passes(&filter, &it.name, &it.metadata));
        let expected: Vec<_> = passing.map(|it| it.id).collect();
        let found: Vec<_> =
            candidates(&index, "", &[1.0], Some(filter.clone())).iter().map(|it| it.id).collect();
        assert_eq!(found, expected, "{filter:?}");
        let matching = documents.iter().filter(|it| it.id != 7 && filter.matches(&it.name, &it.metadata));
        assert_eq!(matching.map(|it| it.id).collect::<Vec<_>>(), expected, "{filter:?}");
        telling += usize::from((1..89).contains(&found.len()));
    }
    assert!(telling > 1000, "{telling}");
}
