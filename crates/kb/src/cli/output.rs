//! Prints answers as JSON, or for people.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use std::io::{ErrorKind, Write};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// A document or a file name must not be able to drive the terminal.
pub fn printable(text: &str) -> String {
    let escaped = |c: char| {
        if c.is_control() && c != '\n' && c != '\t' { c.escape_default().to_string() } else { c.into() }
    };
    text.chars().map(escaped).collect()
}

/// A reader that has had enough, such as `head`, is no failure.
pub fn line(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(&serde_json::to_string_pretty(value)?)
}

/// By way of text, since `to_value` widens an `f32`: 0.3 would be printed as 0.30000001192092896.
fn to_value(value: &impl Serialize) -> Result<Value> {
    Ok(serde_json::from_str(&serde_json::to_string(value)?)?)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => printable(text).replace('\n', "\\n"),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| format!("{}={}", printable(name), cell(value)))
                .collect::<Vec<_>>()
                .join(" ")
        }
        other => other.to_string(),
    }
}

impl Output {
    /// `value` as JSON, or else what `text` makes of it.
    pub fn either(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.json { json(value) } else { line(&printable(&text())) }
    }

    /// A record as JSON, or else one field of it alone, for scripts to capture.
    pub fn field(self, record: &impl Serialize, field: &str) -> Result<()> {
        self.either(&to_value(record)?, || cell(&field.into()))
    }

    /// A record or a list of them, as a table of these fields.
    pub fn table(self, records: &impl Serialize, columns: &[&str]) -> Result<()> {
        let value = &to_value(records)?;
        self.either(value, || {
            let records = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let mut rows = vec![columns.iter().map(|column| column.to_uppercase()).collect::<Vec<_>>()];
            rows.extend(
                records.iter().map(|record| columns.iter().map(|&column| cell(&record[column])).collect()),
            );
            let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            let widths: Vec<_> = (0..columns.len()).map(width).collect();
            let pad = |row: &Vec<String>| {
                let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
                cells.collect::<String>().trim_end().to_owned()
            };
            rows.iter().map(pad).collect::<Vec<_>>().join("\n")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_printed_as_it_was_written() {
        assert_eq!(cell(&to_value(&0.3f32).unwrap()), "0.3");
    }
}
