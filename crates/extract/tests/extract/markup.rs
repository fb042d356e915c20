use llmgw_extract::{MAX_SECTIONS, Refusal, extract};
use serde_json::{Value, json};

use crate::samples::{MARKDOWN, RST};
use crate::{read, refusal};

fn metadata(markdown: &str) -> Value {
    extract("a.md", markdown.as_bytes()).unwrap().metadata.into()
}

#[test]
fn markdown_gives_sections_without_markup() {
    let expected = [
        "# Leave",
        "Ask your manager with <form> or <your-name>.",
        "```sh\n# no heading\n  indented\n```",
        "# Leave > Days",
        "Site: Oslo; Days: 25",
        "3. Ask",
        "- [x] early",
        "4. Go",
        "# Leave > Unwritten",
        "# Pay",
        "Grade: A; Pay: 5",
        "End",
    ];
    assert_eq!(read("a.md", MARKDOWN), expected);
    assert_eq!(read("a.md", format!("\u{feff}{}", MARKDOWN.replace('\n', "\r\n"))), expected);
}

#[test]
fn a_block_in_which_an_html_table_ends_goes_to_it_whole() {
    // The parser places the cell that a short row lacks past the end of its table.
    for block in ["5</table> *soon*", "> - 5</table> soon", "| a | b |\n|-|-|\n| soon</table>"] {
        let lines = read("a.md", format!("<table><tr><td>\n\n{block}\n\n# Next\n\nText"));
        assert_eq!(lines.concat().matches("soon").count(), 1, "{block}");
        assert_eq!(lines[lines.len() - 2..], ["# Next", "Text"], "{block}");
    }
}

#[test]
fn front_matter_becomes_metadata() {
    assert_eq!(metadata(MARKDOWN), json!({"title": "Leave", "tags": ["hr", 2024], "version": "1.10"}));
    assert_eq!(metadata("+++\ntitle = \"A\"\ndraft = true\n+++\nText"), json!({"title": "A", "draft": true}));
}

#[test]
fn both_kinds_of_front_matter_nest_and_keep_their_spelling() {
    let expected = json!({"date": "2024-02-29", "params": {"team": "a = b", "versions": ["1.10", 1.5, 16]}});
    let toml =
        "+++\ndate = 2024-02-29 # leap\n[params]\nteam = 'a = b'\nversions = [\n1.10, 1.5, 0x10]\n+++\nText";
    assert_eq!(metadata(toml), expected);
    assert_eq!(
        metadata("---\ndate: 2024-02-29\nparams:\n  team: a = b\n  versions: [1.10, 1.5, 0x10]\n---\nText"),
        expected
    );
}

#[test]
fn text_between_rules_is_no_front_matter() {
    assert_eq!(read("a.md", "---\nJust words\n\n---\nMore"), ["Just words", "More"]);
}

#[test]
fn multiplying_aliases_are_not_expanded() {
    let levels: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_eq!(metadata(&format!("---\nk0: &a0 x\n{levels}---\nText")), json!({}));
}

#[test]
fn an_overlong_heading_is_a_paragraph() {
    let long = "x".repeat(301);
    assert_eq!(read("a.md", format!("# {long}\ntext")), [&long, "text"]);
}

#[test]
fn sections_have_a_limit() {
    let file = |sections| "# a\nb\n".repeat(sections);
    assert_eq!(extract("a.md", file(MAX_SECTIONS).as_bytes()).unwrap().sections.len(), MAX_SECTIONS);
    assert_eq!(refusal("a.md", file(MAX_SECTIONS + 1)), Refusal::TooManySections);
}

#[test]
fn deep_markdown_is_refused() {
    assert_eq!(refusal("a.md", "> ".repeat(10_000) + "x"), Refusal::TooDeep);
}

#[test]
fn rst_gives_sections_without_markup() {
    let expected = [
        "# Leave",
        "Ask your boss for all *days*, see this:",
        "Title\n-----",
        "Note: Be early.",
        "ask --now",
        "# Leave > Days",
        "- one more",
        "- two",
        "Site: 東京 HQ; Days: 20",
        "Site: Oslo; Days: 25",
        "Site: Rome Nord; Days: 26",
    ];
    assert_eq!(read("a.rst", RST), expected);
}
