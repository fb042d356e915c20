//! Turns bytes into text. chardetng finds the encoding and encoding_rs reads it, as in a browser.
//!
//! Browsers do without three things that files need, so those are here: UTF-32, UTF-16 without a byte-order
//! mark, and UTF-8 with a stray byte.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Refusal, clean};

/// How much of a file is looked at to guess its encoding.
pub(crate) const SAMPLE_BYTES: usize = 64 << 10;
/// Letters beyond ASCII can be far apart, so the detector gets more.
const DETECTED_BYTES: usize = 1 << 20;

const BINARY_SIGNATURES: [&[u8]; 6] =
    [b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x89PNG", b"\xff\xd8\xff", b"\x1f\x8b"];

/// The cleaned text of a file in any common encoding.
pub(crate) fn text(bytes: &[u8]) -> Result<String, Refusal> {
    text_declared_as(bytes, None)
}

/// Like [`text`], for a file that may name its encoding. A BOM or well-formed UTF-8 overrules that name,
/// since editors convert files without touching it.
pub(crate) fn text_declared_as(bytes: &[u8], declared: Option<&'static Encoding>) -> Result<String, Refusal> {
    if BINARY_SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
        return Err(Refusal::Binary);
    }
    let text = match bytes {
        [0xff, 0xfe, 0, 0, rest @ ..] => utf32(rest, u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, rest @ ..] => utf32(rest, u32::from_be_bytes),
        _ => decode(bytes, encoding_of(bytes, declared)),
    };
    if is_binary(&text) { Err(Refusal::Binary) } else { Ok(clean(&text)) }
}

pub(crate) fn encoding_of(bytes: &[u8], declared: Option<&'static Encoding>) -> &'static Encoding {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    if let Some(encoding) = Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or_else(|| utf16(sample)) {
        return encoding;
    }
    // The detector is slow, and the ASCII before the first other byte tells it nothing.
    let start = Encoding::iso_2022_jp_ascii_valid_up_to(bytes).saturating_sub(64);
    if !bytes.is_ascii() && is_mostly_utf8(bytes) {
        return UTF_8;
    }
    declared.filter(|encoding| encoding.is_ascii_compatible() && *encoding != UTF_8).unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
        detector.feed(&bytes[start..bytes.len().min(start + DETECTED_BYTES)], false);
        detector.guess(None, if bytes.is_ascii() { Utf8Detection::Allow } else { Utf8Detection::Deny })
    })
}

pub(crate) fn decode(bytes: &[u8], encoding: &'static Encoding) -> String {
    if encoding != UTF_8 {
        return encoding.decode_with_bom_removal(bytes).0.into_owned();
    }
    // Stray bytes in UTF-8 are nearly always text pasted in from Windows.
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}

fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut sequences, mut errors) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        sequences += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        errors += usize::from(!chunk.invalid().is_empty());
    }
    sequences >= 2 * errors
}

/// Recognises UTF-16 without a BOM by the side on which its spaces, digits and line ends have their zero.
fn utf16(sample: &[u8]) -> Option<&'static Encoding> {
    let length = sample.iter().rposition(|byte| *byte != 0)? + 1;
    let (unpadded, sample) = (&sample[..length], &sample[..sample.len().min(length.next_multiple_of(2))]);
    let is_printable = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let is_control = |byte: &&u8| byte.is_ascii() && !is_printable(**byte);
    let printable = unpadded.iter().filter(|byte| is_printable(**byte)).count();
    let few_controls = unpadded.iter().filter(is_control).count() * 5 < length;
    if few_controls && (printable * 10 >= length * 9 || is_mostly_utf8(sample)) {
        return None;
    }
    let units = sample.as_chunks::<2>().0;
    let little = units.iter().filter(|[low, high]| *high == 0 && is_printable(*low)).count();
    let big = units.iter().filter(|[high, low]| *high == 0 && is_printable(*low)).count();
    let encoding = if little > big { UTF_16LE } else { UTF_16BE };
    let is_lopsided = little.max(big) > 2 * little.min(big);
    let text = encoding.decode_without_bom_handling(sample).0;
    // The sample may end in half a character.
    let is_sound = text.chars().rev().skip(1).all(|c| !matches!(c, '\u{fffd}' | '\u{e000}'..='\u{efff}'));
    (is_lopsided && is_sound).then_some(encoding)
}

fn utf32(bytes: &[u8], number: fn([u8; 4]) -> u32) -> String {
    let units = bytes.as_chunks::<4>().0.iter();
    units.map(|unit| char::from_u32(number(*unit)).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

fn is_binary(text: &str) -> bool {
    let (mut length, mut nuls, mut controls) = (0, 0, 0);
    for c in text.trim_matches('\0').chars().take(SAMPLE_BYTES) {
        length += 1;
        nuls += usize::from(c == '\0');
        controls += usize::from(c.is_control() && !c.is_whitespace() && !matches!(c, '\0' | '\u{1b}'));
    }
    controls > 4 && (controls * 20 > length || nuls * 4 > length)
}
