//! Files inside a file.

use serde_json::Value;

use crate::pdf::UNREAD_PAGES;
use crate::{Builder, MAX_ATTACHMENT_DEPTH, Refusal, extract_into, one_line};

/// The metadata field that names the files inside a document that were not read whole, each with its cause.
pub const UNREAD_FILES: &str = "unread_files";
/// So many are named, since the room for metadata is small.
const MAX_NAMED: usize = 20;
const MAX_NOTE_BYTES: usize = 200;

/// Reads a file under its name. One that cannot be read is noted, and does not cost the others.
pub(crate) fn read(name: &str, bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    if out.depth == MAX_ATTACHMENT_DEPTH {
        note(name, "it lies inside too many other files", out);
        return Ok(());
    }
    match extract_into(out.for_attachment(), name, bytes) {
        Ok(file) => {
            if file.metadata.contains_key(UNREAD_PAGES) || file.metadata.contains_key(UNREAD_FILES) {
                note(name, "only a part of it could be read", out);
            }
            return out.embed(name, file);
        }
        Err(Refusal::TooMuchText) => return Err(Refusal::TooMuchText),
        Err(Refusal::Empty | Refusal::Wordless) => {}
        Err(cause) => note(name, &cause.to_string(), out),
    }
    Ok(())
}

pub(crate) fn note(name: &str, cause: &str, out: &mut Builder) {
    if let Value::Array(notes) = out.metadata.entry(UNREAD_FILES).or_insert_with(|| Value::Array(Vec::new()))
        && notes.len() < MAX_NAMED
    {
        let note = one_line(&format!("{name}: {cause}"));
        notes.push(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into());
    }
}
