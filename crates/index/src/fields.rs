//! Metadata as the keys of a dictionary, so that a filter is a few lookups and never reads a document.
//!
//! A key is the hash of a field's name, then a kind and a value whose bytes sort as the values do. Equality,
//! comparison and prefix are thus each one range of keys.

use crate::{
    Metadata,
    filter::{Filter, NAME_FIELD, Test},
    segment::dictionary::Dictionary,
};
use fixedbitset::FixedBitSet;
use llmgw_protocol::READERS_FIELD;
use serde_json::{Number, Value};
use std::{cmp::Ordering, ops::Range};
use xxhash_rust::xxh3::xxh3_64;

const EXISTS: u8 = 0;
const BOOLEAN: u8 = 1;
const NUMBER: u8 = 2;
const STRING: u8 = 3;
/// No UTF-8 text holds it.
const AFTER_ALL_TEXT: u8 = 0xff;

type Emit<'a> = dyn FnMut(u64, Vec<u8>) + 'a;

pub fn each_key(name: &str, metadata: &Metadata, emit: &mut Emit) {
    let mut add = |field: &str, value: &Value| {
        let head = xxh3_64(field.as_bytes());
        if !value.is_null() {
            emit(head, vec![EXISTS]);
        }
        each_scalar(value, &mut |tail| emit(head, tail));
    };
    add(NAME_FIELD, &name.into());
    each_field(metadata, &mut |field, value| {
        if field != NAME_FIELD {
            add(field, value);
        }
    });
}

/// A dot steps into a nested object, unless a key has that very name.
fn each_field(metadata: &Metadata, visit: &mut dyn FnMut(&str, &Value)) {
    for (key, value) in metadata {
        visit(key, value);
        if let Some(inner) = value.as_object().filter(|_| !key.contains('.')) {
            each_field(inner, &mut |field, value| {
                let field = format!("{key}.{field}");
                if !metadata.contains_key(&field) {
                    visit(&field, value);
                }
            });
        }
    }
}

fn each_scalar(value: &Value, visit: &mut dyn FnMut(Vec<u8>)) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| each_scalar(item, visit)),
        value => tail_of(value).into_iter().for_each(visit),
    }
}

fn tail_of(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::Bool(value) => Some(vec![BOOLEAN, (*value).into()]),
        Value::Number(number) => number_tail(number),
        Value::String(text) => Some([&[STRING], text.as_bytes()].concat()),
        _ => None,
    }
}

/// The nearest float, and then what it leaves of an integer, so that large ids stay apart.
fn number_tail(number: &Number) -> Option<Vec<u8>> {
    // Adding zero turns -0 into 0.
    let float = number.as_f64()? + 0.0;
    let ordered = if float < 0.0 { !float.to_bits() } else { float.to_bits() | 1 << 63 };
    let rest = number.as_i128().map_or(0, |whole| whole - float as i128) as i16;
    Some([&[NUMBER][..], &ordered.to_be_bytes(), &(rest.cast_unsigned() ^ 1 << 15).to_be_bytes()].concat())
}

/// Which of a segment's `documents` pass.
pub fn passing(filter: &Filter, fields: &Dictionary, documents: usize) -> FixedBitSet {
    let of = |filter| passing(filter, fields, documents);
    let mut set = FixedBitSet::with_capacity(documents);
    match filter {
        Filter::All(filters) => {
            set.insert_range(..);
            filters.iter().for_each(|filter| set.intersect_with(&of(filter)));
        }
        Filter::Any(filters) => filters.iter().for_each(|filter| set.union_with(&of(filter))),
        Filter::Not(filter) => {
            set = of(filter);
            set.toggle_range(..);
        }
        Filter::Field(field, test) => {
            for entries in entries_passing(test, xxh3_64(field.as_bytes()), fields) {
                fields.postings(entries).iter().for_each(|&document| set.insert(document as usize));
            }
        }
    }
    set
}

/// The documents that have readers of their own.
pub fn with_readers<'a>(fields: &Dictionary<'a>) -> &'a [u32] {
    fields.postings(fields.find((xxh3_64(READERS_FIELD.as_bytes()), &[EXISTS])))
}

/// Those that have this one among them.
pub fn read_by<'a>(reader: &str, fields: &Dictionary<'a>) -> &'a [u32] {
    fields
        .postings(fields.find((xxh3_64(READERS_FIELD.as_bytes()), &[&[STRING], reader.as_bytes()].concat())))
}

/// The entries of the documents whose names start with the prefix.
pub fn named_with(prefix: &str, fields: &Dictionary) -> Range<usize> {
    starting_with(prefix, xxh3_64(NAME_FIELD.as_bytes()), fields)
}

fn starting_with(prefix: &str, head: u64, fields: &Dictionary) -> Range<usize> {
    let bound = |end: &[u8]| fields.find((head, &[&[STRING], prefix.as_bytes(), end].concat())).start;
    bound(&[])..bound(&[AFTER_ALL_TEXT])
}

fn entries_passing(test: &Test, head: u64, fields: &Dictionary) -> Vec<Range<usize>> {
    let find = |tail: &[u8]| fields.find((head, tail));
    match test {
        Test::Exists => vec![find(&[EXISTS])],
        Test::OneOf(values) => values.iter().filter_map(tail_of).map(|tail| find(&tail)).collect(),
        Test::Prefix(prefix) => std::iter::once(starting_with(prefix, head, fields)).collect(),
        Test::Compare(bound, accepts) => {
            let Some(tail) = tail_of(bound) else { return Vec::new() };
            let (first, equal, end) = (find(&tail[..1]).start, find(&tail), find(&[tail[0] + 1]).start);
            [
                (Ordering::Less, first..equal.start),
                (Ordering::Greater, equal.end..end),
                (Ordering::Equal, equal),
            ]
            .into_iter()
            .filter_map(|(order, entries)| accepts(order).then_some(entries))
            .collect()
        }
    }
}
