//! A value gets the label that it has in the file, or none.

use crate::build::{package, pdf, set, zip};
use crate::read;

/// The rows of a table that nothing marks, which must read the same in HTML and in Word.
fn unmarked(rows: &[&str]) -> Vec<String> {
    let table = |cell: fn(&str) -> String| -> String {
        rows.iter().map(|row| format!("<tr>{}</tr>", row.split(',').map(cell).collect::<String>())).collect()
    };
    let html = read("a.html", format!("<table>{}</table>", table(|text| format!("<td>{text}</td>"))));
    let word = format!("<tbl>{}</tbl>", table(|text| format!("<tc><p><r><t>{text}</t></r></p></tc>")));
    assert_eq!(read("a.docx", zip(&package("document", &word, &[]))), html);
    html
}

#[test]
fn labels_beside_their_values_are_no_header() {
    assert_eq!(unmarked(&["Eigner,Ada", "Abteilung,Kasse"]), ["Eigner; Ada", "Abteilung; Kasse"]);
    assert_eq!(unmarked(&["Kunde,Erle,Vertrag,C-2", "Leiter,Bo,Gebiet,Nord"])[1], "Leiter; Bo; Gebiet; Nord");
    assert_eq!(unmarked(&["Customer,Alder", "Amount,120", "Due date,2024-01-31"])[1], "Amount; 120");
    let expected = ["Owner; Rowan Pike", "Department; Finance"];
    assert_eq!(read("a.csv", "Owner,Rowan Pike\nDepartment,Finance"), expected);
    assert_eq!(read("a.md", "| Owner | Rowan Pike |\n|-|-|\n| Department | Finance |"), expected);
    assert_eq!(read("a.csv", "Gewicht,2 kg\nFarbe,Rot"), ["Gewicht; 2 kg", "Farbe; Rot"]);
}

#[test]
fn a_header_shows_by_its_words_its_numbers_or_its_width() {
    assert_eq!(unmarked(&["Name,Team", "Ada,Kasse"]), ["Name: Ada; Team: Kasse"]);
    assert_eq!(unmarked(&["Field,Meaning", "Owner,Who signs"]), ["Field: Owner; Meaning: Who signs"]);
    assert_eq!(unmarked(&["Ort,Tage", "Oslo,25", "Rom,26"])[1], "Ort: Rom; Tage: 26");
    assert_eq!(unmarked(&["Wer,Wo,Was", "Ada,Oslo,Kasse"]), ["Wer: Ada; Wo: Oslo; Was: Kasse"]);
}

#[test]
fn a_header_ends_at_a_blank_row_unless_the_table_plainly_goes_on() {
    let last =
        |below: &str| read("a.csv", format!("Name,Team\nAda,Support\nBo,Sales\n\n{below}")).pop().unwrap();
    assert_eq!(last("Room,Floor\nHeron,Attic"), "Room: Heron; Floor: Attic");
    assert_eq!(last("Drucker,Toner\nHeron,Schwarz"), "Heron; Schwarz");
    assert_eq!(last("Cy,Legal\nDi,Sales"), "Name: Di; Team: Sales");
    let years = read("a.csv", "Site,2021,2022\nOslo,5,6\n\nSite,2023,2024\nOslo,7,8");
    assert_eq!(years, ["Site: Oslo; 2021: 5; 2022: 6", "Site: Oslo; 2023: 7; 2024: 8"]);
}

#[test]
fn tables_side_by_side_stay_apart() {
    let level = read("a.csv", "Name,Team,,Room,Seats\nAda,Ops,,Heron,8\nBo,Law,,Ibis,12");
    assert_eq!(
        level,
        ["Name: Ada; Team: Ops", "Room: Heron; Seats: 8", "Name: Bo; Team: Law", "Room: Ibis; Seats: 12"]
    );
    let titled = read("a.csv", "Oslo,,,Rome,\nName,Pay,,Name,Pay\nAda,5,,Cy,7\nBo,6,,,");
    assert_eq!(titled, ["Oslo", "Name: Ada; Pay: 5", "Name: Bo; Pay: 6", "Rome", "Name: Cy; Pay: 7"]);
    let spaced = read("a.csv", "Site,Q1,,Q3,Q4\nOslo,1,,3,4\nRome,5,,7,8");
    assert_eq!(spaced, ["Site: Oslo; Q1: 1; Q3: 3; Q4: 4", "Site: Rome; Q1: 5; Q3: 7; Q4: 8"]);
}

#[test]
fn a_header_of_two_rows_needs_no_merged_cells() {
    let expected = ["Site: Oslo; 2024 Plan: 1; 2024 Real: 2; 2025 Plan: 3; 2025 Real: 4"];
    for upper in [",2024,,2025,", ",2024,2024,2025,2025", ",,2024,,2025", ",2024,,2025,\n"] {
        assert_eq!(
            read("a.csv", format!("{upper}\nSite,Plan,Real,Plan,Real\nOslo,1,2,3,4")),
            expected,
            "{upper}"
        );
    }
    let groups = read("a.csv", "Site,Sales,,Costs,\n,Q1,Q2,Rent,Pay\nOslo,1,2,3,4");
    assert_eq!(groups, ["Site: Oslo; Sales Q1: 1; Sales Q2: 2; Costs Rent: 3; Costs Pay: 4"]);
}

#[test]
fn an_inch_mark_does_not_close_a_stray_quote() {
    for (name, delimiter) in [("a.tsv", "\t"), ("a.csv", ",")] {
        let rows = read(name, "Part,Size,Price\nHose,\"Flex,6\nValve,2\",9".replace(',', delimiter));
        assert_eq!(rows, ["Part: Hose; Size: \"Flex; Price: 6", "Part: Valve; Size: 2\"; Price: 9"]);
    }
    let address = read("a.csv", "Name,Home,Pay\nAda,\"1 Elm St, Flat 2\nOslo, 0150\",5");
    assert_eq!(address, ["Name: Ada; Home: 1 Elm St, Flat 2 Oslo, 0150; Pay: 5"]);
}

/// Texts with their places, after lines that are given as rectangles.
fn page(boxes: &[[u32; 4]], texts: &[(u32, u32, &str)]) -> Vec<String> {
    let frames =
        boxes.iter().map(|[x, y, width, height]| format!("{x} {} {width} {height} re S\n", 800 - y - height));
    let texts = texts.iter().map(|(x, y, text)| set("R", 10, *x, *y, text));
    read("a.pdf", pdf(&[frames.chain(texts).collect()])).split_off(1)
}

#[test]
fn rows_between_two_lines_stay_apart() {
    let boxes: Vec<[u32; 4]> =
        [50, 150, 250].into_iter().flat_map(|x| [[x, 100, 100, 20], [x, 120, 100, 34]]).collect();
    let header = [(55, 114, "Site"), (155, 114, "Staff"), (255, 114, "Desks")];
    let gap = [(55, 134, "Oslo"), (55, 148, "Rome"), (155, 134, "5"), (155, 148, "6"), (255, 148, "7")];
    assert_eq!(
        page(&boxes, &[&header[..], &gap].concat()),
        ["Site: Oslo; Staff: 5", "Site: Rome; Staff: 6; Desks: 7"]
    );
    let centred = [(55, 141, "Oslo"), (155, 134, "5"), (155, 148, "6"), (255, 134, "7"), (255, 148, "8")];
    let expected = ["Site: Oslo; Staff: 5; Desks: 7", "Site: Oslo; Staff: 6; Desks: 8"];
    assert_eq!(page(&boxes, &[&header[..], &centred].concat()), expected);
}

#[test]
fn a_frame_around_figures_is_not_their_grid() {
    let texts = [
        (155, 114, "Hours"),
        (255, 114, "Cost"),
        (55, 128, "Paint"),
        (155, 128, "2"),
        (255, 128, "300"),
        (55, 142, "Body"),
        (155, 142, "1"),
        (255, 142, "150"),
        (55, 156, "Tax"),
        (255, 156, "45"),
    ];
    let expected = ["Paint; Hours: 2; Cost: 300", "Body; Hours: 1; Cost: 150", "Tax; Cost: 45"];
    assert_eq!(page(&[[50, 100, 100, 62], [150, 100, 200, 62]], &texts), expected);
}

#[test]
fn accounts_keep_their_years_and_currency_signs() {
    let texts = [
        (205, 100, "Year ended in June"),
        (205, 112, "2023"),
        (275, 112, "2024"),
        (345, 112, "Change"),
        (345, 100, "Yearly"),
        (50, 126, "Sales"),
        (175, 126, "$"),
        (205, 126, "900"),
        (232, 126, "$"),
        (275, 126, "990"),
        (345, 126, "10%"),
        (50, 138, "Costs"),
        (205, 138, "500"),
        (275, 138, "450"),
        (345, 138, "(10)%"),
    ];
    let expected = [
        "Sales; Year ended in June 2023: $ 900; Year ended in June 2024: $ 990; Yearly Change: 10%",
        "Costs; Year ended in June 2023: 500; Year ended in June 2024: 450; Yearly Change: (10)%",
    ];
    assert_eq!(page(&[], &texts), expected);
}

#[test]
fn a_name_that_is_centred_beside_a_taller_one_has_only_its_own_column() {
    let texts = [
        (50, 100, "Euros"),
        (200, 100, "Rigid"),
        (200, 112, "Boxes"),
        (255, 106, "Total sum"),
        (50, 126, "Sales"),
        (210, 126, "900"),
        (285, 126, "990"),
        (50, 138, "Costs"),
        (210, 138, "500"),
        (285, 138, "550"),
    ];
    assert_eq!(page(&[], &texts)[0], "Euros: Sales; Rigid Boxes: 900; Total sum: 990");
}

#[test]
fn names_of_columns_under_a_row_of_groups_label_a_single_column_of_numbers_too() {
    let text =
        crate::read("a.csv", "Details,,Values\nName,Team,Days\nZoë,Support,27\nAda,Legal,30\n").concat();
    assert!(text.contains("Name: Zoë; Team: Support; Days: 27") && text.contains("Details"), "{text}");
}
