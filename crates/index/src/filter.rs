//! Metadata filters: JSON in the style of MongoDB. Whatever is not understood is refused.

use crate::limits::MAX_FILTER_BYTES;
use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::Value;
use std::cmp::Ordering;

/// The field that stands for the document's name.
pub const NAME_FIELD: &str = "$document";

#[derive(Debug, Clone)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    Field(String, Test),
}

#[derive(Debug, Clone)]
pub enum Test {
    Exists,
    OneOf(Vec<Value>),
    /// With whether a value passes that is less than, equal to or greater than the bound.
    Compare(Value, fn(Ordering) -> bool),
    Prefix(String),
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parsed = match text.len() {
            0..=MAX_FILTER_BYTES => serde_json::from_str(text).map_err(|cause| cause.to_string()),
            _ => Err(format!("it is longer than {MAX_FILTER_BYTES} bytes")),
        };
        parsed.map_err(|cause| {
            format!(r#"the filter is not understood: {cause}. An example: {{"year": {{"$gte": 2024}}}}"#)
        })
    }
}

/// Postgres can neither store nor compare a NUL, so no store takes one.
pub fn holds_nul(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains('\0'),
        Value::Array(items) => items.iter().any(holds_nul),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains('\0') || holds_nul(value)),
        _ => false,
    }
}

fn condition(field: &str, operator: &str, operand: Value) -> Result<Filter, String> {
    if field.contains('\0') || holds_nul(&operand) {
        return Err("it holds a NUL".into());
    }
    let is_scalar = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    let is_ordered = operand.is_string() || operand.is_number();
    let is_negative = matches!((operator, &operand), ("$ne" | "$nin", _) | ("$exists", Value::Bool(false)));
    let test = match (operator, operand) {
        ("$eq" | "$ne", value) if is_scalar(&value) => Test::OneOf(vec![value]),
        ("$in" | "$nin", Value::Array(values)) if values.iter().all(is_scalar) => Test::OneOf(values),
        ("$gt", bound) if is_ordered => Test::Compare(bound, Ordering::is_gt),
        ("$gte", bound) if is_ordered => Test::Compare(bound, Ordering::is_ge),
        ("$lt", bound) if is_ordered => Test::Compare(bound, Ordering::is_lt),
        ("$lte", bound) if is_ordered => Test::Compare(bound, Ordering::is_le),
        ("$exists", Value::Bool(_)) => Test::Exists,
        ("$prefix", Value::String(prefix)) => Test::Prefix(prefix),
        (_, operand) => {
            return Err(format!(
                "{field:?} cannot be tested with {operator} {operand}; there are $eq and $ne (a value), $in and $nin \
                 (a list), $gt, $gte, $lt and $lte (a number or string), $prefix (a string) and $exists (a boolean)"
            ));
        }
    };
    let filter = Filter::Field(field.into(), test);
    Ok(if is_negative { Filter::Not(filter.into()) } else { filter })
}

/// An object's entries with repeated keys kept, so that no condition is dropped in silence.
struct Entries(Vec<(String, Value)>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Operand {
    Operators(Entries),
    Plain(Value),
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect;
        impl<'de> Visitor<'de> for Collect {
            type Value = Entries;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("operators")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
            }
        }
        deserializer.deserialize_map(Collect)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Conditions)
    }
}

struct Conditions;

impl<'de> Visitor<'de> for Conditions {
    type Value = Filter;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Filter, A::Error> {
        let mut all = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "$and" => all.push(Filter::All(map.next_value()?)),
                "$or" => all.push(Filter::Any(map.next_value()?)),
                "$not" => all.push(Filter::Not(map.next_value()?)),
                field if field.starts_with('$') && field != NAME_FIELD => {
                    return Err(de::Error::custom(format!(
                        "{field} is none of $and, $or, $not and {NAME_FIELD}"
                    )));
                }
                field => {
                    let operators = match map.next_value()? {
                        Operand::Operators(Entries(operators)) if !operators.is_empty() => operators,
                        Operand::Operators(_) => {
                            return Err(de::Error::custom(format!("{field:?} has no operator")));
                        }
                        Operand::Plain(value) => vec![("$eq".into(), value)],
                    };
                    for (operator, operand) in operators {
                        all.push(condition(field, &operator, operand).map_err(de::Error::custom)?);
                    }
                }
            }
        }
        Ok(Filter::All(all))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_understood_is_refused() {
        let deep = format!("{}{{}}{}", r#"{"$not":"#.repeat(300), "}".repeat(300));
        for filter in [
            "",
            "land=de",
            r#"{"a": "\u0000"}"#,
            "[]",
            "null",
            r#"{"a": 1} x"#,
            r#"{"a": null}"#,
            r#"{"a": [1]}"#,
            r#"{"a": {}}"#,
            r#"{"a": {"gte": 1}}"#,
            r#"{"a": {"$in": 1}}"#,
            r#"{"a": {"$gt": true}}"#,
            r#"{"$nor": []}"#,
            r#"{"$or": {"a": 1}}"#,
            &deep,
        ] {
            assert!(Filter::parse(filter).unwrap_err().contains("not understood"), "{filter}");
        }
    }
}
