use std::io::{self, Read};

use flate2::Compression;
use flate2::read::ZlibEncoder;
use hayro_interpret::font::StandardFont;
use llmgw_extract::{MAX_UNPACKED_BYTES, Refusal, extract};
use serde_json::json;

use crate::build::{Pdf, lines, pdf, set, stream};
use crate::samples::{SENTENCE, grid, staff_pdf};
use crate::{read, refusal};

const SCAN: &str = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n";

#[test]
fn table_rows_keep_their_headers_with_or_without_lines() {
    let rows = ["Name: Ada; Team: Support; Desk: 1", "Name: Bo; Desk: 2"];
    assert_eq!(read("a.pdf", staff_pdf()), ["# Staff @1", rows[0], rows[1], SENTENCE, rows[0], rows[1]]);
}

#[test]
fn a_table_goes_on_over_pages_past_their_footers_and_watermarks() {
    let page = |number: u32, rows: &[[&str; 3]]| {
        let watermark = "BT /R 60 Tf .7 .7 -.7 .7 100 600 Tm (DRAFT) Tj ET\n";
        grid(100, rows) + watermark + &set("R", 8, 50, 770, &format!("Acme, page {number}"))
    };
    let header = ["Name", "Team", "Desk"];
    let pages = [
        page(1, &[header, ["Ada", "Ops", "1"]]),
        page(2, &[["Bo", "Sales", "2"]]),
        page(3, &[header, ["Cy", "Legal", "3"]]),
    ];
    let expected = [
        "# @1",
        "Name: Ada; Team: Ops; Desk: 1",
        "Acme, page 1",
        "DRAFT",
        "# @2",
        "Name: Bo; Team: Sales; Desk: 2",
        "# @3",
        "Name: Cy; Team: Legal; Desk: 3",
    ];
    assert_eq!(read("a.pdf", pdf(&pages)), expected);
}

#[test]
fn columns_are_read_in_turn_even_if_drawn_line_by_line() {
    let left = [
        "Every employee has thirty days of",
        "leave and may carry over the unused",
        "days if the manager agrees to it in",
    ];
    let right = [
        "writing before the end of the year,",
        "unless the contract of employment",
        "says something else about them.",
    ];
    let row = |index: usize| {
        lines(50, 130 + 12 * index as u32, &[left[index]])
            + &lines(240, 130 + 12 * index as u32, &[right[index]])
    };
    let page = set("R", 18, 50, 100, "A title across both of the columns") + &row(0) + &row(1) + &row(2);
    let text = format!("{} {}", left.join(" "), right.join(" "));
    assert_eq!(read("a.pdf", pdf(&[page])), ["# A title across both of the columns @1", &text]);
}

#[test]
fn narrow_columns_are_no_table_if_drawn_in_turn() {
    let page = lines(50, 100, &["Leave is paid", "for thirty days."])
        + &lines(300, 100, &["Pay comes at", "the month's end."]);
    assert_eq!(
        read("a.pdf", pdf(&[page])),
        ["# @1", "Leave is paid for thirty days.", "Pay comes at the month's end."]
    );
}

#[test]
fn broken_words_are_joined_and_compounds_keep_their_hyphen() {
    let text = [
        "The in-house team is effi-",
        "cient at all of our in-",
        "house work, with pre-",
        "and post-checks of ERR-",
        "4012 and other diffi-",
    ];
    let pages = [lines(50, 100, &text), lines(50, 100, &["cult faults."])];
    let joined = "The in-house team is efficient at all of our in-house work, with pre- and post-checks of ERR-4012 and other difficult faults.";
    assert_eq!(read("a.pdf", pdf(&pages)), ["# @1", joined]);
}

#[test]
fn paragraphs_end_at_gaps_short_lines_and_list_items() {
    let page =
        lines(50, 100, &[SENTENCE, "Ask first.", SENTENCE]) + &lines(50, 148, &[SENTENCE, "1. Ask", "2. Go"]);
    let first = format!("{SENTENCE} Ask first.");
    assert_eq!(read("a.pdf", pdf(&[page])), ["# @1", &first, SENTENCE, SENTENCE, "1. Ask", "2. Go"]);
}

#[test]
fn headings_rank_by_size_then_weight() {
    let page = set("R", 20, 50, 100, "Handbook")
        + &set("R", 14, 50, 130, "Leave")
        + &set("B", 10, 50, 160, "Days")
        + &lines(50, 172, &[SENTENCE])
        + &set("R", 14, 50, 200, "Pay");
    let expected =
        ["# Handbook > Leave > Days @1", SENTENCE, "# Handbook > Pay @1", "# Handbook > Sites @2", SENTENCE];
    assert_eq!(
        read("a.pdf", pdf(&[page, set("R", 14, 50, 100, "Sites") + &lines(50, 130, &[SENTENCE])])),
        expected
    );
}

#[test]
fn bookmarks_make_headings_even_if_they_form_a_circle() {
    let objects =
        ["<< /First 4 0 R >>", "<< /Title (Leave) /First 5 0 R >>", "<< /Title (Days) /Next 4 0 R >>"];
    let file = Pdf { objects: objects.map(Vec::from).into(), catalog: "/Outlines 3 0 R", ..Pdf::default() };
    let page = lines(50, 100, &["1 Leave", "", "1.1 Days", "", SENTENCE, SENTENCE]);
    assert_eq!(read("a.pdf", file.with_pages(&[page]))[0], "# 1 Leave > 1.1 Days @1");
}

#[test]
fn words_come_out_as_they_look() {
    for (drawn, text) in [
        ("100 400 Td [(no)-300(space)20(s)] TJ", "no spaces"),
        ("100 400 Td 2 Tc (SPACED OUT) Tj", "SPACED OUT"),
        ("100 400 Td (twice) Tj .3 0 Td (twice) Tj", "twice"),
        ("100 400 Td [(caf\\264)400(e)] TJ", "café"),
        ("100 400 Td (max) Tj ET 119.5 400 4 .4 re f BT 124 400 Td (size) Tj", "max_size"),
        ("100 400 Td (Tea . . . . . . . 4) Tj", "Tea … 4"),
        ("0 1 -1 0 300 300 Tm (turned page) Tj", "turned page"),
        ("100 400 Td 3 Tr (recognised) Tj", "recognised"),
        (
            "100 400 Td /Span << /ActualText <FEFF05D1> >> BDC (x) Tj EMC /Span << /ActualText <FEFF05D0> >> BDC (y) Tj EMC",
            "אב",
        ),
    ] {
        assert_eq!(read("a.pdf", pdf(&[format!("BT /R 10 Tf {drawn} ET")])), ["# @1", text]);
    }
}

/// A page in an embedded font of a character collection, with no table to Unicode.
fn in_collection(ordering: &str) -> Vec<u8> {
    let font = format!(
        "<< /Type /Font /Subtype /Type0 /BaseFont /ABCDEF+Mincho /Encoding /Identity-H /DescendantFonts [<< /Type /Font \
         /Subtype /CIDFontType0 /CIDSystemInfo << /Registry (Adobe) /Ordering ({ordering}) /Supplement 0 >> \
         /FontDescriptor << /FontFile3 4 0 R >> >>] >>"
    );
    let program = StandardFont::Helvetica.get_font_data().0;
    let objects = vec![font.into_bytes(), stream("/Subtype /CIDFontType0C", (*program).as_ref())];
    Pdf { objects, ..Pdf::default() }.with_pages(&["BT /X 10 Tf 100 400 Td <034B034D> Tj ET"])
}

#[test]
fn fonts_without_unicode_are_read_by_their_collection_or_refused() {
    assert_eq!(read("a.pdf", in_collection("Japan1")), ["# @1", "あい"]);
    assert_eq!(refusal("a.pdf", in_collection("Identity")), Refusal::UnmappedFonts);
}

#[test]
fn scans_are_refused_and_scanned_pages_listed() {
    assert_eq!(refusal("a.pdf", pdf(&[SCAN.into(), String::new()])), Refusal::Scanned);
    assert_eq!(
        refusal("a.pdf", pdf(&[SCAN.to_owned() + &lines(50, 700, &["Scanned by copier 4"])])),
        Refusal::Scanned
    );
    assert_eq!(refusal("a.pdf", pdf(&[String::new()])), Refusal::Empty);
    let mixed = pdf(&[SCAN.to_owned() + &lines(50, 100, &[SENTENCE]), SCAN.into()]);
    assert_eq!(extract("a.pdf", &mixed).unwrap().metadata["unread_pages"], json!([2]));
}

/// A page that may not be copied or printed. `user_key` shows whether the empty password opens it.
fn encrypted(user_key: &str) -> Vec<u8> {
    // `BT /R 9 Tf (Open) Tj ET` under RC4, with the key that the empty password gives.
    let page =
        b"\x28\x11\x0a\x35\x78\x38\x28\x9a\x5a\xc8\x5b\x5d\xc3\xa2\x69\x29\xda\xab\x60\x32\xf3\xeb\x5a";
    let encryption =
        format!("<< /Filter /Standard /V 1 /R 2 /P -64 /O <{}> /U <{user_key}> >>", "ab".repeat(32));
    let trailer = "/Encrypt 3 0 R /ID [<01> <01>]";
    Pdf { objects: vec![encryption.into_bytes()], trailer, ..Pdf::default() }.with_pages(&[page])
}

#[test]
fn only_a_password_to_open_is_an_obstacle() {
    let empty_password = "700d47499e352e4cfc47c65d358b10392b8e165400b49dd9d90fbcb7eaec0573";
    assert_eq!(read("a.pdf", encrypted(empty_password)), ["# @1", "Open"]);
    assert_eq!(refusal("a.pdf", encrypted(&"cd".repeat(32))), Refusal::Encrypted);
    // With an index that the parser has to rebuild, it reports only that it failed.
    let mut sloppy = encrypted(&"cd".repeat(32));
    let index = sloppy.windows(5).position(|bytes| bytes == b"xref\n").unwrap();
    sloppy.splice(index..index, *b"xref\n0 1\n0 65535 f\n");
    assert_eq!(refusal("a.pdf", sloppy), Refusal::Encrypted);
}

#[test]
fn a_page_without_its_content_is_named() {
    let lose_first = |pages| {
        String::from_utf8(pdf(&vec![lines(50, 100, &[SENTENCE]); pages]))
            .unwrap()
            .replace("/Contents 3 0", "/Contents 9 0")
    };
    assert_eq!(refusal("a.pdf", lose_first(1)).to_string(), "corrupt: the PDF's pages are damaged");
    assert_eq!(extract("a.pdf", lose_first(2).as_bytes()).unwrap().metadata["unread_pages"], json!([1]));
}

#[test]
fn half_a_file_is_not_passed_off_as_whole() {
    let file = pdf(&vec![lines(50, 100, &[SENTENCE]); 4]);
    assert_eq!(refusal("a.pdf", &file[..file.len() / 2]).to_string(), "corrupt: the PDF was cut short");
    assert_eq!(refusal("a.pdf", "<html>Sign in").to_string(), "corrupt: not a PDF file");
}

#[test]
fn streams_that_unpack_too_large_are_refused() {
    const STREAMS: u64 = 65;
    let mut packed = Vec::new();
    let spaces = io::repeat(b' ').take(MAX_UNPACKED_BYTES / (STREAMS - 1));
    ZlibEncoder::new(spaces, Compression::fast()).read_to_end(&mut packed).unwrap();
    let file =
        Pdf { objects: vec![stream("/Filter /FlateDecode", &packed); STREAMS as usize], ..Pdf::default() };
    assert_eq!(refusal("a.pdf", file.with_pages(&[String::new()])), Refusal::UnpacksTooLarge);
}
