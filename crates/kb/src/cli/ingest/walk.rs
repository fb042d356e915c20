//! Finds the documents under the paths given, one at a time.

use llmgw_extract::{DETECTION_BYTES, Format, MAX_FILE_BYTES, Refusal, Withheld, is_skipped, records};
use llmgw_service::reading::Text;
use std::{
    fs::File,
    io::{BufReader, Read},
    path::{Path, PathBuf},
};
use unicode_normalization::UnicodeNormalization;
use walkdir::{DirEntry, WalkDir};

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
    /// A file or a folder that is not to be in a collection.
    Withheld {
        name: String,
        reason: Withheld,
    },
}

type Items = Box<dyn Iterator<Item = Item> + Send>;

/// macOS and Linux spell the same accented name differently.
fn name_below(root: &Path, path: &Path) -> String {
    let below = path.strip_prefix(root).unwrap_or(path);
    let name = if below.as_os_str().is_empty() && !root.is_dir() {
        root.file_name()
    } else {
        Some(below.as_os_str())
    };
    let bytes = name.unwrap_or_default().as_encoded_bytes();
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

pub fn items(root: PathBuf) -> Items {
    let inside = root.canonicalize().unwrap_or_else(|_| root.clone());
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
                    let text =
                        cause.io_error().map_or("it links to a folder above it".into(), ToString::to_string);
                    return Some(unreadable(name_below(&root, path), text));
                }
            };
            let (is_below, is_folder) = (entry.depth() > 0, entry.file_type().is_dir());
            let is_hidden = is_below && is_skipped(&entry.file_name().to_string_lossy());
            // Whoever can write to the folder must not be able to publish any file of this machine.
            let leaves = is_below
                && entry.path_is_symlink()
                && !entry.path().canonicalize().is_ok_and(|it| it.starts_with(&inside));
            if is_folder && (is_hidden || leaves) {
                entries.skip_current_dir();
            }
            let name = name_below(&root, entry.path());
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
    let mut start = Vec::new();
    if matches!(Format::of(&name), None | Some(Format::Code | Format::Verbatim)) {
        let read = File::open(entry.path())
            .and_then(|file| file.take(DETECTION_BYTES as u64).read_to_end(&mut start));
        if let Err(cause) = read {
            return unreadable(name, cause);
        }
    }
    match (Format::detect(&name, &start), entry.metadata().map(|it| it.len())) {
        (Err(Refusal::Withheld(reason)), _) => one(Item::Withheld { name, reason }),
        (Err(_), _) => one(Item::Unsupported { name }),
        (_, Err(cause)) => unreadable(name, cause),
        (Ok(Format::JsonLines), _) => record_items(name, entry.path()),
        (_, Ok(bytes)) if bytes > MAX_FILE_BYTES => unreadable(name, Refusal::TooLarge),
        (_, Ok(bytes)) => one(Item::File { name, path: entry.path().into(), bytes }),
    }
}

fn record_items(file: String, path: &Path) -> Items {
    let mut lines = match File::open(path) {
        Ok(opened) => records(BufReader::new(opened)).peekable(),
        Err(cause) => return unreadable(file, cause),
    };
    if lines.peek().is_none() {
        return unreadable(file, Refusal::Empty);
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
