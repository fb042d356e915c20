//! Damaged files are read or refused, and no reader panics on them.

use llmgw_extract::{Refusal, extract};

use crate::build::zip;
use crate::samples;
use crate::soundness::assert_sound;

const ROUNDS: usize = 300;
const AWKWARD: [&str; 14] =
    ["0", "-1", "18446744073709551615", "1e308", "é", "語", "\n", "\n\n", "\"", "<", "`", "  ", "|", "\0"];

/// Xorshift, so that every run damages the same bytes.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % bound as u64) as usize
    }

    fn damage(&mut self, original: &[u8]) -> Vec<u8> {
        let mut bytes = original.to_vec();
        for _ in 0..=self.below(3) {
            let start = self.below(bytes.len() + 1);
            let end = bytes.len().min(start + self.below(12));
            let digit = bytes[start..]
                .iter()
                .position(u8::is_ascii_digit)
                .map_or(start..start, |n| start + n..start + n + 1);
            let (range, replacement) = match self.below(8) {
                0 => (start..bytes.len(), Vec::new()),
                1 => (start..end, bytes[start..end].repeat(self.below(4))),
                2 => (start..end, (start..end).map(|_| self.below(256) as u8).collect()),
                3 | 4 => (digit, AWKWARD[self.below(4)].into()),
                _ => (start..start, AWKWARD[self.below(AWKWARD.len())].into()),
            };
            bytes.splice(range, replacement);
        }
        bytes
    }
}

fn check(name: &str, bytes: &[u8]) {
    let shown = format!("{name}: {}", String::from_utf8_lossy(bytes));
    match extract(name, bytes) {
        Ok(document) => assert_sound(&document, &shown),
        // This is what a caught panic becomes.
        Err(refusal) => assert_ne!(refusal, Refusal::Corrupt("its reader failed".into()), "{shown}"),
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut random = Random(1);
    for (name, bytes) in [
        ("a.md", samples::MARKDOWN.into()),
        ("a.rst", samples::RST.into()),
        ("a.html", samples::PAGE.into()),
        ("a.jsonl", samples::LINES.into()),
        ("a.mdx", samples::MDX.into()),
        ("a.py", samples::PYTHON.into()),
        ("a.eml", samples::MAIL.into()),
        ("a.ipynb", samples::NOTEBOOK.into()),
        ("a.adoc", samples::ASCIIDOC.into()),
        ("a.html", samples::WIDGETS.into()),
        ("a.csv", samples::SHEET.into()),
        ("a.csv", samples::CSV.into()),
        ("a.docx", zip(&samples::document())),
        ("a.pdf", samples::staff_pdf()),
    ] {
        (0..ROUNDS).for_each(|_| check(name, &random.damage(&bytes)));
    }
}

#[test]
fn damaged_parts_in_a_sound_archive_never_panic() {
    let mut random = Random(2);
    for (name, parts) in [
        ("a.docx", samples::document()),
        ("a.epub", samples::book()),
        ("a.pptx", samples::presentation()),
        ("a.xlsx", samples::workbook()),
    ] {
        for _ in 0..ROUNDS {
            let mut parts = parts.clone();
            let index = random.below(parts.len());
            parts[index].1 = String::from_utf8_lossy(&random.damage(parts[index].1.as_bytes())).into_owned();
            check(name, &zip(&parts));
        }
    }
}
