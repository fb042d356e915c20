//! Finds the documents under the paths given, one at a time.

use super::exclude::{Exclusion, is_excluded};
use llmgw_extract::{DETECTION_BYTES, Format, MAX_FILE_BYTES, Refusal, Withheld, is_skipped, records};
use llmgw_service::reading::Text;
use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};
use unicode_normalization::UnicodeNormalization;
use walkdir::{DirEntry, WalkDir};

/// Other files of unknown types may be text, which only their content tells.
const NEVER_TEXT: &str = "7z avi bz2 dll dmg exe flac gz ico iso jar mkv mov mp3 mp4 ogg otf parquet rar so tar tgz ttf \
    wasm wav webm woff woff2 xz zip zst";

pub enum Item {
    File {
        name: String,
        path: PathBuf,
        bytes: u64,
    },
    /// One line of a JSON Lines file.
    Record {
        name: String,
        file: String,
        text: Text,
    },
    /// A file, a line or a whole folder. What is stored at or below `name` must not be pruned.
    Unreadable {
        name: String,
        cause: String,
    },
    Unsupported {
        name: String,
    },
    /// A JSON Lines file without a record.
    Empty {
        name: String,
    },
    /// A file or a folder that is not to be in a collection.
    Withheld {
        name: String,
        reason: Withheld,
    },
}

pub type Items = Box<dyn Iterator<Item = Item> + Send>;

fn name_below(root: &Path, path: &Path) -> String {
    let below = path.strip_prefix(root).unwrap_or(path);
    let name = if below.as_os_str().is_empty() && !root.is_dir() {
        root.file_name()
    } else {
        Some(below.as_os_str())
    };
    spelt(name.unwrap_or_default().as_encoded_bytes())
}

/// macOS and Linux spell the same accented name differently.
pub fn spelt(bytes: &[u8]) -> String {
    // Bytes that are not UTF-8 are spelt out, so that two such names stay apart.
    let spell = |chunk: std::str::Utf8Chunk| {
        chunk
            .valid()
            .nfc()
            .chain(chunk.invalid().iter().flat_map(|byte| format!("%{byte:02X}").chars().collect::<Vec<_>>()))
            .collect::<String>()
    };
    bytes.utf8_chunks().map(spell).collect()
}

/// Names are paths below `base`, which is `root` or a folder above it.
pub fn items(root: PathBuf, base: PathBuf, exclusions: Vec<Exclusion>) -> Items {
    let inside = base.canonicalize().unwrap_or_else(|_| base.clone());
    // A part of a source follows the rules of the whole, or the next whole run would remove it again.
    let is_part = root != base;
    if is_part && name_below(&base, &root).split('/').any(is_skipped) {
        return unreadable(name_below(&base, &root), "it is hidden, and so no part of the source");
    }
    if let Some(item) = in_withheld_folder(&format!("{}/", name_below(&base, &root))).filter(|_| is_part) {
        return one(item);
    }
    let mut entries = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
    let next = move || {
        loop {
            let entry = match entries.next()? {
                Ok(entry) => entry,
                Err(cause) => {
                    let path = cause.path().unwrap_or(&root);
                    if path != root
                        && path.file_name().is_some_and(|name| is_skipped(&name.to_string_lossy()))
                    {
                        continue;
                    }
                    if path != root && is_excluded(&exclusions, &name_below(&base, path), true) {
                        continue;
                    }
                    let text =
                        cause.io_error().map_or("it links to a folder above it".into(), ToString::to_string);
                    return Some(unreadable(name_below(&base, path), text));
                }
            };
            let (is_below, is_folder) = (entry.depth() > 0, entry.file_type().is_dir());
            let name = name_below(&base, entry.path());
            let is_hidden = (is_below && is_skipped(&entry.file_name().to_string_lossy()))
                || (!name.is_empty() && is_excluded(&exclusions, &name, is_folder));
            // Whoever can write to the folder must not be able to publish any file of this machine.
            let leaves = (is_below || is_part)
                && entry.path_is_symlink()
                && !entry.path().canonicalize().is_ok_and(|it| it.starts_with(&inside));
            if is_folder && (is_hidden || leaves) {
                entries.skip_current_dir();
            }
            match (is_hidden, leaves, is_folder) {
                (false, true, _) => {
                    return Some(unreadable(name, "it links to something outside the folder"));
                }
                (false, false, false) => return Some(file_items(name, &entry)),
                (false, false, true) if is_below => {
                    if let Some(reason) = Withheld::folder(&name) {
                        entries.skip_current_dir();
                        return Some(one(Item::Withheld { name, reason }));
                    }
                }
                _ => {}
            }
        }
    };
    Box::new(std::iter::from_fn(next).flatten())
}

fn one(item: Item) -> Items {
    Box::new(std::iter::once(item))
}

fn unreadable(name: String, cause: impl ToString) -> Items {
    one(Item::Unreadable { name, cause: cause.to_string() })
}

fn file_items(name: String, entry: &DirEntry) -> Items {
    if !entry.file_type().is_file() {
        return unreadable(name, "it is not a regular file");
    }
    match entry.metadata() {
        Ok(metadata) => of_file(name, entry.path(), metadata.len()),
        Err(cause) => unreadable(name, cause),
    }
}

pub fn holds_records(name: &str) -> bool {
    Format::of(name) == Some(Format::JsonLines)
}

/// It names the folder.
fn in_withheld_folder(name: &str) -> Option<Item> {
    let mut folders = name.match_indices('/').map(|(at, _)| &name[..at]);
    folders.find_map(|folder| Some(Item::Withheld { name: folder.into(), reason: Withheld::folder(folder)? }))
}

/// `start` is the file's, or any text in its place.
fn judged(name: &str, start: &[u8], bytes: Option<u64>) -> Option<Item> {
    let name = name.to_owned();
    match Format::detect(&name, start) {
        Err(Refusal::Withheld(reason)) => Some(Item::Withheld { name, reason }),
        // It may have had text, and so a document.
        Err(_) if start.trim_ascii().is_empty() => Some(Item::Withheld { name, reason: Withheld::Blank }),
        Err(_) => Some(Item::Unsupported { name }),
        Ok(format) if format != Format::JsonLines && bytes > Some(MAX_FILE_BYTES) => {
            Some(Item::Unreadable { name, cause: Refusal::TooLarge.to_string() })
        }
        Ok(_) => None,
    }
}

/// Why a file is not taken, if its name or size tells, so that it need not be downloaded.
pub fn refusal(name: &str, bytes: Option<u64>) -> Option<Item> {
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    let is_binary = extension.is_some_and(|it| NEVER_TEXT.split(' ').any(|known| known == it));
    let is_unknown_and_large = Format::of(name).is_none() && bytes > Some(MAX_FILE_BYTES);
    in_withheld_folder(name).or_else(|| match is_binary || is_unknown_and_large {
        true => Some(Item::Unsupported { name: name.into() }),
        false => judged(name, b"text", bytes),
    })
}

/// Of a file in a folder, or one that was downloaded.
pub fn of_file(name: String, path: &Path, bytes: u64) -> Items {
    let mut start = Vec::new();
    if matches!(Format::of(&name), None | Some(Format::Code | Format::Verbatim)) {
        let read =
            File::open(path).and_then(|file| file.take(DETECTION_BYTES as u64).read_to_end(&mut start));
        if let Err(cause) = read {
            return unreadable(name, cause);
        }
    }
    match judged(&name, &start, Some(bytes)) {
        Some(item) => one(item),
        None if holds_records(&name) => record_items(name, path),
        None => one(Item::File { name, path: path.into(), bytes }),
    }
}

fn record_items(file: String, path: &Path) -> Items {
    let mut lines = match File::open(path) {
        Ok(opened) => records(BufReader::new(opened)).peekable(),
        Err(cause) => return unreadable(file, cause),
    };
    if lines.peek().is_none() {
        return one(Item::Empty { name: file });
    }
    Box::new(lines.map(move |line| match line {
        Ok(record) => Item::Record {
            name: format!("{file}/{}", record.id),
            file: file.clone(),
            text: record.document.into(),
        },
        Err(bad) => Item::Unreadable { name: file.clone(), cause: bad.to_string() },
    }))
}
