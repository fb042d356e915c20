//! An input's first byte picks a form, and the form says how the rest becomes a file.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::build::{self, Parts, Pdf, lines, set};
use crate::samples;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    /// `NAME\nCONTENT` for each part, joined by NULs. Changes to a whole archive would die of its checksums.
    Parts,
    /// Content streams, joined by NULs. Changes to a whole PDF would mostly break its offsets.
    Pages,
}

const FORMS: [(&str, Form); 20] = [
    ("a.txt", Form::Whole),
    ("a.md", Form::Whole),
    ("a.rst", Form::Whole),
    ("a.csv", Form::Whole),
    ("a.tsv", Form::Whole),
    ("a.html", Form::Whole),
    ("a.jsonl", Form::Whole),
    ("a.pdf", Form::Whole),
    ("a.docx", Form::Whole),
    ("a.pdf", Form::Pages),
    ("a.docx", Form::Parts),
    ("a.pptx", Form::Parts),
    ("a.xlsx", Form::Parts),
    ("a.epub", Form::Parts),
    ("a.mdx", Form::Whole),
    ("a.py", Form::Whole),
    ("a.eml", Form::Whole),
    ("a.mbox", Form::Whole),
    ("a.ipynb", Form::Whole),
    ("a.adoc", Form::Whole),
];

/// A file's name and bytes.
pub fn file(input: &[u8]) -> Option<(&'static str, Vec<u8>)> {
    let (&form, rest) = input.split_first()?;
    let (name, form) = FORMS[usize::from(form) % FORMS.len()];
    let pieces = rest.split(|&byte| byte == 0);
    let bytes = match form {
        Form::Whole => rest.to_vec(),
        Form::Parts => archive(pieces)?,
        Form::Pages => Pdf::default().with_pages(&pieces.take(8).collect::<Vec<_>>()),
    };
    Some((name, bytes))
}

/// Not compressed, which would take most of the time.
fn archive<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
    let named = |part: &'a [u8]| {
        let (name, content) = part.split_at(part.iter().position(|&byte| byte == b'\n')?);
        Some((String::from_utf8_lossy(name), &content[1..]))
    };
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts.filter_map(named).collect::<BTreeMap<_, _>>() {
        archive.start_file(&*name, stored).ok()?;
        archive.write_all(content).ok()?;
    }
    Some(archive.finish().ok()?.into_inner())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let joined = |parts: Parts| {
        parts.iter().flat_map(|(name, content)| format!("{name}\n{content}\0").into_bytes()).collect()
    };
    let column =
        |x| lines(x, 100, &["Each of us has thirty days of holi-", "day in a year, and may take"].repeat(4));
    let page = |number| column(50) + &column(320) + &set("R", 8, 50, 770, &format!("Acme, page {number}"));
    let dates = samples::workbook_of(
        r#"<sheetData><row><c s="1"><v>1.5</v></c></row></sheetData>"#,
        r#"[h]:mm "x";0.0%"#,
        r#"date1904="1""#,
    );
    let seeds: [(&str, Form, Vec<u8>); 26] = [
        ("a.txt", Form::Whole, "Caf\u{e9} \u{fb01}ne\r\n\r\n\u{1b}[1m語\n".into()),
        ("a.txt", Form::Whole, b"\xff\xfeO\0n\0e\0".into()),
        ("a.md", Form::Whole, samples::MARKDOWN.into()),
        ("a.rst", Form::Whole, samples::RST.into()),
        ("a.csv", Form::Whole, samples::CSV.into()),
        ("a.tsv", Form::Whole, "Site\tDays\nOslo\t25\n".into()),
        ("a.html", Form::Whole, samples::PAGE.into()),
        ("a.html", Form::Whole, b"<?xml encoding='latin1'?><script/><p>Caf\xe9".into()),
        ("a.jsonl", Form::Whole, samples::LINES.into()),
        ("a.pdf", Form::Whole, samples::staff_pdf()),
        ("a.docx", Form::Whole, build::zip(&samples::document())),
        ("a.pdf", Form::Pages, samples::staff_page().into()),
        ("a.pdf", Form::Pages, [page(1), page(2), page(3)].join("\0").into()),
        ("a.docx", Form::Parts, joined(samples::document())),
        ("a.pptx", Form::Parts, joined(samples::presentation())),
        ("a.xlsx", Form::Parts, joined(samples::workbook())),
        ("a.xlsx", Form::Parts, joined(dates)),
        ("a.epub", Form::Parts, joined(samples::book())),
        ("a.mbox", Form::Whole, format!("From a Thu Feb 29 09:30:00 2024\n{}", samples::MAIL).into()),
        ("a.mdx", Form::Whole, samples::MDX.into()),
        ("a.py", Form::Whole, samples::PYTHON.into()),
        ("a.eml", Form::Whole, samples::MAIL.into()),
        ("a.ipynb", Form::Whole, samples::NOTEBOOK.into()),
        ("a.adoc", Form::Whole, samples::ASCIIDOC.into()),
        ("a.html", Form::Whole, samples::WIDGETS.into()),
        ("a.csv", Form::Whole, samples::SHEET.into()),
    ];
    let seed = |(name, form, rest): (&str, Form, Vec<u8>)| {
        let input =
            [vec![FORMS.iter().position(|known| *known == (name, form)).unwrap() as u8], rest].concat();
        let (name, bytes) = file(&input).unwrap();
        assert!(llmgw_extract::extract(name, &bytes).is_ok(), "a seed for {name} does not reach its reader");
        input
    };
    seeds.into_iter().map(seed).collect()
}
