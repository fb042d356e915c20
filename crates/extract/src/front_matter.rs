//! The YAML or TOML block at the top of a Markdown file.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_yaml_ng::Value as Yaml;
use toml::de::{DeTable, DeValue};

use crate::{MAX_FRONT_MATTER_BYTES, Metadata};

/// Splits off the front matter. A block that is no well-formed mapping stays in the text.
pub(crate) fn split(text: &str) -> (Metadata, &str) {
    let parsed = match (fenced(text, "---"), fenced(text, "+++")) {
        (Some((block, body)), _) => yaml(block).zip(Some(body)),
        (_, Some((block, body))) => {
            DeTable::parse(block).ok().map(|table| (from_toml(&DeValue::Table(table.into_inner())), body))
        }
        _ => None,
    };
    match parsed {
        Some((Value::Object(metadata), body)) => (metadata, body),
        _ => (Metadata::new(), text),
    }
}

fn fenced<'a>(text: &'a str, fence: &str) -> Option<(&'a str, &'a str)> {
    let (_, rest) = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == fence)?;
    let mut offset = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == fence || line.trim_end() == "..." {
            return (offset <= MAX_FRONT_MATTER_BYTES)
                .then(|| (&rest[..offset], &rest[offset + line.len()..]));
        }
        offset += line.len();
    }
    None
}

fn yaml(block: &str) -> Option<Value> {
    let mut yaml = is_bounded(block).then(|| serde_yaml_ng::from_str(block).ok())??;
    // Where the second reading fails, the numbers of the first stand.
    let _ = Spelling(&mut yaml).deserialize(serde_yaml_ng::Deserializer::from_str(block));
    Some(from_yaml(yaml))
}

/// The parser copies what an alias names, so a few lines could fill the memory. And its time grows with the
/// square of the brackets that are open.
fn is_bounded(block: &str) -> bool {
    const MAX_ALIASES: usize = 4;
    const MAX_BRACKETS: usize = 2000;
    let names = |sign| {
        let is_end = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
        block
            .split(sign)
            .skip(1)
            .filter_map(move |rest| rest.split(is_end).next())
            .filter(|name| !name.is_empty())
    };
    let anchors: HashSet<&str> = names('&').collect();
    names('*').filter(|name| anchors.contains(name)).count() <= MAX_ALIASES
        && block.matches(['[', '{']).count() <= MAX_BRACKETS
}

/// Reads a document again beside its value, and turns each decimal number back into what was written.
struct Spelling<'a>(&'a mut Yaml);

impl<'de> DeserializeSeed<'de> for Spelling<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        match &*self.0 {
            Yaml::Number(number) if number.is_f64() => {
                *self.0 = serde_yaml_ng::to_value(decimal(&String::deserialize(source)?)).unwrap_or_default();
                Ok(())
            }
            Yaml::Sequence(_) => source.deserialize_seq(self),
            Yaml::Mapping(_) => source.deserialize_map(self),
            _ => IgnoredAny::deserialize(source).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for Spelling<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first reading gave")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let mut items = self.0.as_sequence_mut().into_iter().flatten();
        items.try_for_each(|item| source.next_element_seed(Spelling(item)).map(drop))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        let mut values = self.0.as_mapping_mut().into_iter().flat_map(|mapping| mapping.values_mut());
        values.try_for_each(|value| {
            source.next_entry_seed(std::marker::PhantomData::<IgnoredAny>, Spelling(value)).map(drop)
        })
    }
}

/// Version 1.10 is not the number 1.1.
fn decimal(written: &str) -> Value {
    match written.parse::<serde_json::Number>() {
        Ok(number) if number.to_string() == written => number.into(),
        _ => written.into(),
    }
}

fn from_yaml(yaml: Yaml) -> Value {
    match yaml {
        Yaml::Sequence(items) => items.into_iter().map(from_yaml).collect(),
        Yaml::Mapping(entries) => {
            let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            entries.into_iter().map(|(key, value)| (name(from_yaml(key)), from_yaml(value))).collect()
        }
        Yaml::Tagged(tagged) => from_yaml(tagged.value),
        scalar => serde_json::to_value(scalar).unwrap_or_default(),
    }
}

fn from_toml(toml: &DeValue) -> Value {
    match toml {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.as_str().into(), Value::from),
        DeValue::Float(number) => decimal(number.as_str()),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| from_toml(item.get_ref())).collect(),
        DeValue::Table(table) => {
            table.iter().map(|(key, value)| (key.get_ref().to_string(), from_toml(value.get_ref()))).collect()
        }
    }
}
