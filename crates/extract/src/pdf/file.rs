//! Opens a PDF, and reads what lies outside its pages.

use std::collections::HashSet;
use std::io::{self, Read};

use encoding_rs::WINDOWS_1252;
use flate2::read::ZlibDecoder;
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object, Stream};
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
        // Without the key, the parser cannot tell a sound file from a damaged one.
        LoadPdfError::Invalid if last(b"/Encrypt").is_some() => Refusal::Encrypted,
        LoadPdfError::Invalid => Refusal::corrupt("the PDF's structure is damaged"),
    })?;
    // Its one page only asks for another viewer, which would draw the form from XML.
    if catalog(&pdf).and_then(|catalog| catalog.get::<bool>("NeedsRendering")) == Some(true) {
        return Err(Refusal::DynamicForm);
    }
    check_unpacked_size(&pdf)?;
    Ok(pdf)
}

/// The parser inflates without a limit, so the streams are first inflated here, counted and thrown away.
fn check_unpacked_size(pdf: &Pdf) -> Result<(), Refusal> {
    let (mut allowed, is_portfolio) = (MAX_UNPACKED_BYTES + 1, is_portfolio(pdf));
    for stream in pdf.objects().into_iter().filter_map(Object::into_stream) {
        let is = |key: &str, value| stream.dict().get::<Name>(key).is_some_and(|name| name.as_str() == value);
        let layers =
            stream.filters().iter().take(8).take_while(|filter| **filter == Filter::FlateDecode).count();
        if layers == 0 || is("Subtype", "Image") || is("Type", "EmbeddedFile") && !is_portfolio {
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

fn catalog(pdf: &Pdf) -> Option<Dict<'_>> {
    pdf.xref().get::<Dict>(pdf.xref().root_id())
}

/// Whether the file asks viewers to draw its fields anew, since what it draws may not be their values.
pub(super) fn has_stale_fields(pdf: &Pdf) -> bool {
    catalog(pdf).and_then(|catalog| catalog.get::<Dict>("AcroForm")?.get::<bool>("NeedAppearances"))
        == Some(true)
}

fn is_portfolio(pdf: &Pdf) -> bool {
    catalog(pdf).is_some_and(|catalog| catalog.contains_key("Collection"))
}

/// The files of a portfolio, with their names. Its own page is only a cover for old viewers.
pub(super) fn portfolio(pdf: &Pdf) -> Vec<(String, Stream<'_>)> {
    let names = catalog(pdf).filter(|_| is_portfolio(pdf)).and_then(|catalog| catalog.get::<Dict>("Names"));
    let mut waiting = Vec::from_iter(names.and_then(|names| names.get::<Dict>("EmbeddedFiles")));
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    while let Some(node) = waiting.pop() {
        let entries = |key: &str| {
            let list = node.get::<Array>(key);
            list.iter()
                .flat_map(|list| list.iter::<Object>())
                .filter_map(Object::into_dict)
                .collect::<Vec<_>>()
        };
        for file in entries("Names") {
            let name = file.get::<object::String>("UF").or(file.get::<object::String>("F"));
            let content =
                file.get::<Dict>("EF").and_then(|it| it.get::<Stream>("F").or(it.get::<Stream>("UF")));
            let content = content.filter(|content| seen.insert(Some(content.obj_id())));
            files.extend(name.map(|name| text_string(name.as_bytes())).zip(content));
        }
        waiting.extend(entries("Kids").into_iter().rev().filter(|kid| seen.insert(kid.obj_id())));
    }
    files
}

/// The titles of the bookmarks, each with its depth from 1.
pub(super) fn outline(pdf: &Pdf) -> Vec<(String, usize)> {
    let root = catalog(pdf).and_then(|catalog| catalog.get::<Dict>("Outlines"));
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
