//! Reads one object of the configuration, so that every complaint names its key.

use serde_json::{Map, Value};
use std::ops::RangeInclusive;

pub struct Section {
    /// With its trailing dot.
    path: String,
    unread: Map<String, Value>,
}

impl Section {
    /// Refuses a key outside `known` at once: a misspelt key is a better complaint than a missing one.
    pub fn new(path: &str, value: Value, known: &[&str]) -> Result<Self, String> {
        let Value::Object(unread) = value else {
            return Err(format!("`{path}` must be an object"));
        };
        let path = if path.is_empty() { String::new() } else { format!("{path}.") };
        match unread.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(format!("unknown key `{path}{key}`; expected one of: {}", known.join(", "))),
            None => Ok(Self { path, unread }),
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.unread.remove(key)
    }

    pub fn complaint(&self, key: &str, problem: &str) -> String {
        format!("`{}{key}` {problem}", self.path)
    }

    pub fn section(&mut self, key: &str, known: &[&str]) -> Result<Option<Self>, String> {
        self.take(key).map(|value| Self::new(&format!("{}{key}", self.path), value, known)).transpose()
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        self.read(key, "must be a string that is not empty", text)
    }

    /// Text that can be a header's value.
    pub fn word(&mut self, key: &str) -> Result<Option<String>, String> {
        self.read(key, "must be a string of printable ASCII without spaces", |value| {
            text(value).filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()))
        })
    }

    pub fn required_text(&mut self, key: &str) -> Result<String, String> {
        self.text(key)?.ok_or_else(|| self.complaint(key, "is required"))
    }

    pub fn paths(&mut self, key: &str) -> Result<Option<Vec<String>>, String> {
        self.read(key, "must be a list of paths that start with /", |value| {
            texts(value).filter(|paths| paths.iter().all(|path| path.starts_with('/')))
        })
    }

    /// A list of texts that `convert` all takes. Empty when absent.
    pub fn list<T>(
        &mut self,
        key: &str,
        problem: &str,
        convert: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, String> {
        let list =
            self.read(key, problem, |value| texts(value)?.iter().map(|text| convert(text)).collect())?;
        Ok(list.unwrap_or_default())
    }

    /// A name, or a list of names that leads to a nested one.
    pub fn nested_name(&mut self, key: &str) -> Result<Option<Vec<String>>, String> {
        self.read(key, "must be a name or a list of names", |value| match value {
            Value::Array(_) => texts(value).filter(|names| !names.is_empty()),
            _ => text(value).map(|name| vec![name]),
        })
    }

    pub fn flag(&mut self, key: &str) -> Result<bool, String> {
        Ok(self.read(key, "must be true or false", |value| value.as_bool())?.unwrap_or(false))
    }

    pub fn number(&mut self, key: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, String> {
        let problem = format!("must be a whole number from {} to {}", range.start(), range.end());
        let range = f64::from(*range.start())..=f64::from(*range.end());
        // Meshes pass the configuration through protobuf, whose only number is a double.
        self.read(key, &problem, |value| {
            value.as_f64().filter(|number| number.fract() == 0.0 && range.contains(number)).map(|n| n as u32)
        })
    }

    fn read<T>(
        &mut self,
        key: &str,
        problem: &str,
        convert: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.take(key).map(|value| convert(value).ok_or_else(|| self.complaint(key, problem))).transpose()
    }
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text),
        _ => None,
    }
}

fn texts(value: Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.into_iter().map(text).collect(),
        _ => None,
    }
}
