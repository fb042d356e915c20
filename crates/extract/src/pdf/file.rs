//! Opens a PDF, and reads what lies outside its pages.

use std::collections::HashSet;
use std::io::{self, Read};

use encoding_rs::WINDOWS_1252;
use flate2::read::ZlibDecoder;
use hayro_interpret::hayro_syntax::object::{self, Dict, Name, Object};
use hayro_interpret::hayro_syntax::{Filter, LoadPdfError, Pdf};

use crate::{MAX_UNPACKED_BYTES, Metadata, Refusal, properties};

pub(super) fn open(bytes: &[u8]) -> Result<Pdf, Refusal> {
    let last = |word: &[u8]| bytes.windows(word.len()).rposition(|window| window == word);
    if !bytes.windows(5).take(1024).any(|window| window == b"%PDF-") {
        return Err(Refusal::corrupt("not a PDF file"));
    }
    // The parser would read what is left of an interrupted download, and not say what is missing.
    if last(b"startxref").or_else(|| last(b"%%EOF")) <= last(b"endobj") {
        return Err(Refusal::corrupt("the PDF was cut short"));
    }
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Refusal::Encrypted,
        LoadPdfError::Invalid => Refusal::corrupt("the PDF's structure is damaged"),
    })?;
    check_unpacked_size(&pdf)?;
    Ok(pdf)
}

/// The parser inflates without a limit, so the streams are first inflated here, counted and thrown away.
fn check_unpacked_size(pdf: &Pdf) -> Result<(), Refusal> {
    let mut allowed = MAX_UNPACKED_BYTES + 1;
    for stream in pdf.objects().into_iter().filter_map(Object::into_stream) {
        let is = |key: &str, value| stream.dict().get::<Name>(key).is_some_and(|name| name.as_str() == value);
        let layers =
            stream.filters().iter().take(8).take_while(|filter| **filter == Filter::FlateDecode).count();
        if layers == 0 || is("Subtype", "Image") || is("Type", "EmbeddedFile") {
            continue;
        }
        let packed = stream.raw_data();
        let inflate = |inner, _| Box::new(ZlibDecoder::new(inner)) as Box<dyn Read>;
        let mut unpacked = (0..layers).fold(Box::new(&*packed) as Box<dyn Read>, inflate).take(allowed);
        // The parser can often read a damaged stream, so an error here is none of the file.
        let _ = io::copy(&mut unpacked, &mut io::sink());
        allowed = unpacked.limit();
        if allowed == 0 {
            return Err(Refusal::UnpacksTooLarge);
        }
    }
    Ok(())
}

/// The title and date in the document's information dictionary.
pub(super) fn properties(pdf: &Pdf) -> Metadata {
    let (stated, mut metadata) = (pdf.metadata(), Metadata::new());
    properties::set_hidden_title(&mut metadata, &text_string(stated.title.as_deref().unwrap_or_default()));
    for date in [stated.creation_date, stated.modification_date].into_iter().flatten() {
        properties::set_date(&mut metadata, &format!("{:04}{:02}{:02}", date.year, date.month, date.day));
    }
    metadata
}

/// The titles of the bookmarks, each with its depth from 1.
pub(super) fn outline(pdf: &Pdf) -> Vec<(String, usize)> {
    let catalog = pdf.xref().get::<Dict>(pdf.xref().root_id());
    let root = catalog.and_then(|catalog| catalog.get::<Dict>("Outlines"));
    let mut waiting: Vec<(Dict, usize)> = root.map(|root| (root, 0)).into_iter().collect();
    let mut seen = HashSet::new();
    let mut titles = Vec::new();
    while let Some((item, depth)) = waiting.pop() {
        titles
            .extend(item.get::<object::String>("Title").map(|title| (text_string(title.as_bytes()), depth)));
        for (key, depth) in [("Next", depth), ("First", depth + 1)] {
            if item.get_ref(key).is_some_and(|id| seen.insert(id)) {
                waiting.extend(item.get::<Dict>(key).map(|linked| (linked, depth)));
            }
        }
    }
    titles
}

/// Unicode after a BOM; otherwise PDF's own encoding, whose letters are those of Latin-1.
pub(super) fn text_string(bytes: &[u8]) -> String {
    WINDOWS_1252.decode(bytes).0.into_owned()
}
