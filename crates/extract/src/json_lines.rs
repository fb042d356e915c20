//! JSON Lines: one document a line, read as a stream.

mod lines;

use std::fmt;
use std::io::BufRead;

use llmgw_protocol::READERS_FIELD;
use serde_json::Value;

use self::lines::Lines;
use crate::limits::{MAX_LINE_BYTES, MIB};
use crate::{Builder, Extracted, Metadata, Refusal, clean, text};

const ID_FIELDS: [&str; 2] = ["_id", "id"];
const TEXT_FIELDS: [&str; 4] = ["text", "content", "body", "page_content"];

/// One line of a JSON Lines file.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// The line's `_id` or `id`, or else its number.
    pub id: String,
    pub document: Extracted,
}

/// A line that gave no document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadRecord {
    /// From 1.
    pub line: u64,
    pub cause: RecordFault,
}

/// What is wrong with a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecordFault {
    NotJson {
        column: usize,
    },
    NotAnObject,
    NoText,
    TooLong,
    /// Reading failed, so this is the last item and the rest of the file is unknown.
    Unreadable(String),
}

impl fmt::Display for RecordFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotJson { column } => write!(f, "not valid JSON at column {column}"),
            Self::NotAnObject => write!(f, "not a JSON object"),
            Self::NoText => write!(f, "empty: no text in any of the fields {}", TEXT_FIELDS.join(", ")),
            Self::TooLong => write!(f, "too long: the limit for a line is {} MiB", MAX_LINE_BYTES / MIB),
            Self::Unreadable(cause) => write!(f, "cannot be read: {cause}"),
        }
    }
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for BadRecord {}

/// The documents of a JSON Lines file. Holds one line at a time, and goes on after a bad one.
pub fn records(reader: impl BufRead) -> impl Iterator<Item = Result<Record, BadRecord>> {
    Lines::new(reader).filter_map(|(line, json)| {
        let record = match json.as_deref().map(|json| json.trim_matches(is_padding)) {
            Ok("") => return None,
            Ok(json) => record(line, json),
            Err(cause) => Err(cause.clone()),
        };
        Some(record.map_err(|cause| BadRecord { line, cause }))
    })
}

/// Reads all records as one document.
pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    for record in records(bytes) {
        let Record { document, .. } = record.map_err(Refusal::corrupt)?;
        if document.metadata.contains_key(READERS_FIELD) {
            return Err(Refusal::RecordReaders);
        }
        for section in document.sections {
            out.end_headings(1)?;
            out.heading(1, &section.headings.concat())?;
            out.paragraph(&section.text)?;
        }
    }
    Ok(())
}

/// Files joined with `cat` have a BOM on later lines too.
fn is_padding(c: char) -> bool {
    c.is_whitespace() || c.is_control() || c == '\u{feff}'
}

fn record(line: u64, json: &str) -> Result<Record, RecordFault> {
    let value =
        serde_json::from_str(json).map_err(|error| RecordFault::NotJson { column: error.column() })?;
    let Value::Object(mut fields) = value else { return Err(RecordFault::NotAnObject) };
    let id = take_first(&mut fields, &ID_FIELDS, id_of).unwrap_or_else(|| line.to_string());
    let body = take_first(&mut fields, &TEXT_FIELDS, text_of).unwrap_or_default();
    let title = take_first(&mut fields, &["title"], text_of).unwrap_or_default();
    let mut nested =
        take_first(&mut fields, &["metadata"], |value| value.as_object().cloned()).unwrap_or_default();
    let readers = [&mut fields, &mut nested].map(|it| take_first(it, &["readers"], readers_of));

    let mut out = Builder::default();
    fields.retain(|name, value| {
        let is_blank_part = value == "" && (name == "title" || TEXT_FIELDS.contains(&name.as_str()));
        !(value.is_object() || value.is_null() || is_blank_part)
    });
    fields.extend(nested);
    fields.extend(readers.into_iter().flatten().next().map(|readers| (READERS_FIELD.into(), readers)));
    out.metadata = fields;
    let document =
        out.heading(1, &title).and_then(|()| text::read(&body, &mut out)).and_then(|()| out.finish());
    match document {
        Ok(document) => Ok(Record { id, document }),
        Err(Refusal::Empty) => Err(RecordFault::NoText),
        Err(_) => Err(RecordFault::TooLong),
    }
}

/// Removes the first of the named fields, in any letter case, that `convert` accepts.
fn take_first<T>(fields: &mut Metadata, names: &[&str], convert: fn(&Value) -> Option<T>) -> Option<T> {
    let (key, converted) = names.iter().find_map(|name| {
        let mut named = fields.iter().filter(|(key, _)| key.trim().eq_ignore_ascii_case(name));
        named.find_map(|(key, value)| Some((key.clone(), convert(value)?)))
    })?;
    fields.remove(&key);
    Some(converted)
}

fn id_of(value: &Value) -> Option<String> {
    match value {
        Value::String(id) if !id.trim().is_empty() => Some(id.replace('\0', "")),
        // Data frames write the id 7 as 7.0.
        Value::Number(id) => Some(id.to_string().trim_end_matches(".0").to_owned()),
        Value::Object(mongo) => mongo.get("$oid").and_then(id_of),
        _ => None,
    }
}

/// A number is a count, and stays metadata. All else is taken, so that the service refuses what is no list of
/// readers: passing over it would leave the document open.
fn readers_of(value: &Value) -> Option<Value> {
    (!(value.is_number() || value.is_null())).then(|| value.clone())
}

fn text_of(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => clean(text),
        Value::Number(number) => number.to_string(),
        Value::Array(parts) => {
            clean(&parts.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join("\n\n"))
        }
        _ => return None,
    };
    (!text.trim().is_empty()).then_some(text)
}
