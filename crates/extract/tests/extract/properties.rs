use llmgw_extract::extract;
use serde_json::{Value, json};

use crate::build::{Parts, Pdf, lines, links, zip};
use crate::samples;

fn metadata(name: &str, bytes: &[u8]) -> Value {
    extract(name, bytes).unwrap().metadata.into()
}

fn with_properties(mut parts: Parts, core: &str) -> Vec<u8> {
    let (_, root) = parts.iter_mut().find(|(name, _)| name == "_rels/.rels").unwrap();
    let link = links([("metadata/core-properties", "docProps/core.xml")]);
    *root = root.replace("</Relationships>", link.trim_start_matches("<Relationships>"));
    parts.push(("docProps/core.xml".into(), format!("<cp:coreProperties>{core}</cp:coreProperties>")));
    zip(&parts)
}

#[test]
fn office_files_give_their_title_and_last_change() {
    let created = "<dcterms:created>2020-01-02T00:00:00Z</dcterms:created>";
    let modified = "<dcterms:modified>2024-03-01T09:00:00Z</dcterms:modified>";
    for (name, parts) in [
        ("a.docx", samples::document()),
        ("a.pptx", samples::presentation()),
        ("a.xlsx", samples::workbook()),
    ] {
        let of = |core: &str| metadata(name, &with_properties(parts.clone(), core));
        let expected = json!({"title": "Pay & leave", "date": "2024-03-01"});
        assert_eq!(of(&format!("<dc:title>Pay &amp; leave</dc:title>{modified}{created}")), expected);
        assert_eq!(
            of(&format!("<dc:title>PowerPoint Presentation</dc:title>{created}")),
            json!({"date": "2020-01-02"})
        );
        assert_eq!(of("<dc:title/><dcterms:modified>1601-01-01T00:00:00Z</dcterms:modified>"), json!({}));
        assert_eq!(of("<dc:title>Damaged</wrong>"), json!({}));
    }
}

#[test]
fn a_pdf_gives_its_title_and_last_change() {
    let of = |info: &str| {
        let pdf =
            Pdf { objects: vec![format!("<< {info} >>").into()], trailer: "/Info 3 0 R", ..Pdf::default() };
        metadata("a.pdf", &pdf.with_pages(&[lines(50, 50, &["Some text."])]))
    };
    let dates = "/CreationDate (D:20200102) /ModDate (D:20240301090000+01'00')";
    assert_eq!(of(&format!("/Title <FEFF5E745047> {dates}")), json!({"title": "年假", "date": "2024-03-01"}));
    assert_eq!(of("/Title (Microsoft Word - leave_v3.docx) /ModDate (soon)"), json!({}));
}

#[test]
fn a_page_gives_its_address_and_last_change() {
    let of = |head: &str| metadata("a.html", format!("<head>{head}</head><p>Text.</p>").as_bytes());
    let head = r#"<link rel="Canonical" href="https://a.example/l"><meta property="og:url" content="https://b.example">
        <meta property="article:modified_time" content="2024-03-01T09:00Z"><meta name="date" content="2020-01-02">"#;
    assert_eq!(of(head), json!({"url": "https://a.example/l", "date": "2024-03-01"}));
    assert_eq!(of(r#"<link rel="canonical" href="/l"><meta name="date" content="ééé">"#), json!({}));
}
