//! The zip archive of an Office file, and the links between its parts.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use percent_encoding::percent_decode_str;
use zip::ZipArchive;
use zip::result::ZipError;

use super::xml::{self, Element};
use crate::{MAX_UNPACKED_BYTES, Metadata, Refusal, decode, properties};

const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
/// What reading a part counts as at least, so that a tiny one cannot be read without end.
const MIN_PART_BYTES: u64 = 1024;

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// By normalised name.
    indexes: HashMap<String, usize>,
    unpacked: u64,
}

/// The parts that one part refers to.
#[derive(Default)]
pub(super) struct Links {
    by_id: HashMap<String, String>,
    /// Of links to the web, by their ids.
    addresses: HashMap<String, String>,
    /// The last word of the type, and the part.
    by_kind: Vec<(String, String)>,
}

impl Links {
    pub fn target(&self, id: Option<&str>) -> Option<&str> {
        self.by_id.get(id?).map(String::as_str)
    }

    pub fn address(&self, id: Option<&str>) -> Option<&str> {
        self.addresses.get(id?).map(String::as_str)
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.by_kind.iter().filter(move |(known, _)| known == kind).map(|(_, part)| part.as_str())
    }
}

impl<'a> Package<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).ok()?;
        let names = archive.file_names_raw().map(|name| normalise("", &String::from_utf8_lossy(name)));
        Some(Self { indexes: names.zip(0..).collect(), archive, unpacked: 0 })
    }

    /// Opens a file and finds its main part, which must be a `kind`: a document, workbook or presentation.
    pub fn open(bytes: &'a [u8], kind: &str) -> Result<(Self, String), Refusal> {
        if bytes.starts_with(COMPOUND_FILE) {
            return Err(compound_file(bytes));
        }
        let mut package = Self::new(bytes)
            .ok_or_else(|| Refusal::corrupt("not an Office file, or one that was cut short"))?;
        let links = package.links("")?;
        let main = links
            .of_kind("officeDocument")
            .next()
            .ok_or_else(|| Refusal::corrupt("no Office document inside"))?;
        let file_name = main.rsplit('/').next().unwrap_or(main);
        let is_other = |other: &&str| *other != kind && file_name.starts_with(other);
        if let Some(other) = ["document", "workbook", "presentation"].into_iter().find(is_other) {
            return Err(Refusal::corrupt(format!(
                "the file holds a {other}, which its extension does not say"
            )));
        }
        Ok((package, main.to_owned()))
    }

    /// The title and date. A file whose properties are damaged still has its text.
    pub fn properties(&mut self) -> Metadata {
        let core =
            self.links("").and_then(|links| self.optional(&links, "core-properties")).unwrap_or_default();
        let text = |name| core.child(name).map_or("", |element| &element.text);
        let mut metadata = Metadata::new();
        properties::set_hidden_title(&mut metadata, text("title"));
        properties::set_date(&mut metadata, text("created"));
        properties::set_date(&mut metadata, text("modified"));
        metadata
    }

    pub fn text(&mut self, part: &str) -> Result<String, Refusal> {
        let index = *self.indexes.get(part).ok_or_else(|| Refusal::corrupt(format!("{part} is missing")))?;
        let file = self.archive.by_index(index).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => Refusal::Encrypted,
            _ => Refusal::corrupt(format!("{part}: {error}")),
        })?;
        // The declared size can only refuse sooner. What counts is what comes out.
        let allowed = MAX_UNPACKED_BYTES.saturating_sub(self.unpacked);
        if file.size() > allowed {
            return Err(Refusal::UnpacksTooLarge);
        }
        let mut bytes = Vec::new();
        file.take(allowed + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Refusal::corrupt(format!("{part}: {error}")))?;
        self.unpacked += MIN_PART_BYTES.max(bytes.len() as u64);
        if self.unpacked > MAX_UNPACKED_BYTES {
            return Err(Refusal::UnpacksTooLarge);
        }
        String::from_utf8(bytes).or_else(|error| decode::text(error.as_bytes()))
    }

    pub fn tree(&mut self, part: &str) -> Result<Element, Refusal> {
        xml::parse(&self.text(part)?)
    }

    /// The first linked part of a kind; an empty element if there is none.
    pub fn optional(&mut self, links: &Links, kind: &str) -> Result<Element, Refusal> {
        let part = links.of_kind(kind).find(|part| self.indexes.contains_key(*part));
        part.map_or_else(|| Ok(Element::default()), |part| self.tree(part))
    }

    pub fn links(&mut self, part: &str) -> Result<Links, Refusal> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let listing = normalise(folder, &format!("_rels/{name}.rels"));
        let mut links = Links::default();
        if !self.indexes.contains_key(&listing) {
            return Ok(links);
        }
        for link in self.tree(&listing)?.children {
            let [id, kind, target] =
                ["Id", "Type", "Target"].map(|name| link.attribute(name).unwrap_or_default());
            if link.attribute("TargetMode") == Some("External") {
                links.addresses.insert(id.to_owned(), target.to_owned());
            } else {
                let target = normalise(folder, target);
                links.by_id.insert(id.to_owned(), target.clone());
                links.by_kind.push((kind.rsplit('/').next().unwrap_or(kind).to_owned(), target));
            }
        }
        Ok(links)
    }
}

/// Office wraps encrypted files in the container of its old formats.
fn compound_file(bytes: &[u8]) -> Refusal {
    let has_stream = |name: &str| {
        let name: Vec<u8> = name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        // Directory entries are 128 bytes long and start with their name.
        bytes.chunks(128).any(|entry| entry.starts_with(&name))
    };
    if has_stream("EncryptedPackage") || has_stream("EncryptionInfo") {
        return Refusal::Encrypted;
    }
    let old_formats = [("WordDocument", "doc"), ("Workbook", "xls"), ("PowerPoint Document", "ppt")];
    match old_formats.into_iter().find(|(stream, _)| has_stream(stream)) {
        Some((_, extension)) => Refusal::Unsupported(extension.into()),
        None => Refusal::corrupt("not an Office file"),
    }
}

/// The name of the part that `target` means from `folder`. Letter case does not count in part names.
pub(super) fn normalise(folder: &str, target: &str) -> String {
    let folder = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in folder.split('/').chain(target.split(['/', '\\'])) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    percent_decode_str(&steps.join("/")).decode_utf8_lossy().to_lowercase()
}
