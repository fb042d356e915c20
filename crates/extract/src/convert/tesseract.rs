//! The words in a picture, as Tesseract recognises them.

use super::Converters;
use crate::Refusal;

/// Each language takes about as long as the first. Of more than these, only English is used.
const MAX_LANGUAGES: usize = 4;
/// Below this mean confidence, in percent, a line was made up from a photograph or a drawing.
const MIN_CONFIDENCE: f64 = 50.0;
const SIGNATURES: [&[u8]; 7] =
    [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF87a", b"GIF89a", b"BM"];

/// A page, in pixels.
pub(crate) struct Recognised {
    pub size: [f64; 2],
    /// In reading order. Each word has its left, top, width and height.
    pub lines: Vec<Vec<(String, [f64; 4])>>,
}

/// Tesseract takes any other file for a list of files and web addresses to open.
pub(crate) fn check_picture(bytes: &[u8]) -> Result<(), Refusal> {
    let is_webp = bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP");
    let is_picture =
        bytes.len() > 12 && (is_webp || SIGNATURES.iter().any(|signature| bytes.starts_with(signature)));
    if is_picture { Ok(()) } else { Err(Refusal::corrupt("not a picture")) }
}

pub(crate) fn recognise(picture: &[u8], converters: &Converters) -> Result<Vec<Recognised>, Refusal> {
    let program = converters.tesseract.as_ref().ok_or(Refusal::Scanned)?;
    let run = |arguments: &[&str], inputs: &[_], output| {
        Ok::<_, Refusal>(
            String::from_utf8_lossy(&converters.run("Tesseract", program, arguments, inputs, output)?)
                .into_owned(),
        )
    };
    let listing = run(&["--list-langs"], &[], "printed")?;
    let (orientation, languages): (Vec<&str>, Vec<&str>) =
        listing.lines().skip(1).partition(|name| *name == "osd");
    let languages =
        if (1..=MAX_LANGUAGES).contains(&languages.len()) { languages.join("+") } else { "eng".into() };
    // The first mode also finds out which way up the page is.
    let mode = if orientation.is_empty() { "3" } else { "1" };
    let arguments = ["picture", "words", "-l", &languages, "--psm", mode, "-c", "tessedit_create_tsv=1"];
    Ok(pages(&run(&arguments, &[("picture", picture)], "words.tsv")?))
}

/// Each row is a page (level 1), a line (4) or a word (5), with its box, its confidence and its text.
fn pages(table: &str) -> Vec<Recognised> {
    let mut pages: Vec<Recognised> = Vec::new();
    let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split('\t').collect()).collect();
    let number = |field: &str| field.parse().unwrap_or(0.0);
    for group in rows.chunk_by(|_, next| next[0] == "5") {
        if let ["1", .., width, height, _, _] = group[0][..] {
            pages.push(Recognised { size: [width, height].map(number), lines: Vec::new() });
        }
        let (mut line, mut confidence) = (Vec::new(), 0.0);
        for row in &group[1..] {
            // A bar is the line between two cells.
            if let [.., left, top, width, height, sure, text] = row[..]
                && !matches!(text.trim(), "" | "|")
            {
                confidence += number(sure);
                line.push((text.trim().to_owned(), [left, top, width, height].map(number)));
            }
        }
        if let Some(page) = pages.last_mut().filter(|_| confidence > MIN_CONFIDENCE * line.len() as f64) {
            page.lines.push(line);
        }
    }
    pages
}
