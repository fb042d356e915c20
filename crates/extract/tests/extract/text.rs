use encoding_rs::{BIG5, EUC_KR, GBK, ISO_2022_JP, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use llmgw_extract::{Format, MAX_FILE_BYTES, Refusal, clean, is_skipped};

use crate::{read, refusal, utf16};

const JAPANESE: &str = "有給休暇は年に二十日です。申請は上司に提出してください。";
const RUSSIAN: &str = "Отпуск составляет двадцать восемь дней в году.";

#[test]
fn extensions_count_in_any_case() {
    assert_eq!(Format::of("a.b/REPORT.Pdf"), Some(Format::Pdf));
    assert_eq!(Format::of("rows.NDJSON"), Some(Format::JsonLines));
    assert_eq!(Format::of("notes.txt/pdf"), None);
    assert!(Format::Text.is_plain() && !Format::Pdf.is_plain());
}

#[test]
fn litter_is_skipped() {
    for name in [".DS_Store", "._a.pdf", "~$plan.docx", ".~lock.a.xlsx#", "THUMBS.DB", "desktop.ini", "a.md~"]
    {
        assert!(is_skipped(name), "{name}");
    }
    assert!(!is_skipped("~ draft.docx") && !is_skipped("./plan.docx"));
}

#[test]
fn refusals_name_their_cause() {
    let message = |name, bytes: &[u8]| refusal(name, bytes).to_string();
    assert_eq!(
        message("a.DOC", b"x"),
        "unsupported file type .doc: save it as .docx, .xlsx or .pptx, or install LibreOffice where the service runs"
    );
    assert_eq!(message("a.pdf", b""), "empty: the file holds no text");
    assert_eq!(message("a.txt", &vec![0; MAX_FILE_BYTES as usize + 1]), "too large: the limit is 64 MiB");
    assert_eq!(refusal("a.txt", "\u{feff} \r\n\0\0"), Refusal::Empty);
    assert_eq!(refusal("a.txt", b"\x89PNG\r\n"), Refusal::Binary);
    assert_eq!(refusal("a.csv", (0..=255).cycle().take(999).collect::<Vec<u8>>()), Refusal::Binary);
}

#[test]
fn cleaning_leaves_what_people_see() {
    assert_eq!(clean("o\u{fb03}ce\0 co\u{ad}op e\u{301}\u{a0}\x1b[32mok\x1b[0m\u{200b}"), "office coop é ok");
    assert_eq!(clean("a\r\nb\rc\r\r\nd\r\re"), "a\nb\nc\nd\n\ne");
    let kept = "می\u{200c}خواهم 👩\u{200d}💻 m² ½";
    assert_eq!(clean(kept), kept);
}

#[test]
fn paragraphs_end_at_blank_lines() {
    assert_eq!(read("a.txt", "\r\none  \r\n  two\r\n \r\n\r\nthree\x1a"), ["one\n  two", "three"]);
}

#[test]
fn unicode_reads_the_same_with_or_without_a_bom() {
    for text in ["Zoë pays 5 €", "Hi", RUSSIAN, JAPANESE] {
        for saved in [format!("{text}\r\n"), format!("\u{feff}{text}")] {
            assert_eq!(read("a.txt", &saved), [text]);
            assert_eq!(read("a.txt", utf16(&saved, u16::to_le_bytes)), [text]);
            assert_eq!(read("a.txt", utf16(&saved, u16::to_be_bytes)), [text]);
        }
        let utf32: Vec<u8> =
            format!("\u{feff}{text}").chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
        assert_eq!(read("a.txt", utf32), [text]);
    }
}

#[test]
fn code_pages_are_recognised() {
    for (encoding, text) in [
        (WINDOWS_1252, "Der Preis für das Café beträgt 15,50 € – “netto”."),
        (WINDOWS_1250, "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        (WINDOWS_1251, RUSSIAN),
        (SHIFT_JIS, JAPANESE),
        (ISO_2022_JP, JAPANESE),
        (GBK, "员工每年享有二十天带薪年假，请提前申请。"),
        (BIG5, "員工每年享有二十天帶薪年假，請提前申請。"),
        (EUC_KR, "직원은 매년 이십 일의 유급 휴가를 받습니다."),
    ] {
        assert_eq!(read("a.txt", encoding.encode(text).0), [text], "{}", encoding.name());
    }
}

#[test]
fn stray_bytes_do_not_change_the_encoding() {
    assert_eq!(read("a.txt", ["Zoë Müller".as_bytes(), b"\x92s"].concat()), ["Zoë Müller’s"]);
    assert_eq!(read("a.txt", "one\0 two\n\0\0\0\0\0\0\0\0"), ["one two"]);
}
