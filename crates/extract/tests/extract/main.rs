//! Every test builds its own file, and compares what is read from it with the exact text.

mod build;
mod damage;
mod delimited;
mod html;
mod json_lines;
mod markup;
mod meaning;
mod more;
mod office;
mod pdf;
mod properties;
mod samples;
mod soundness;
mod tables;
mod text;

use llmgw_extract::{Refusal, extract};

/// The paragraphs of a file. A section with headings or a page starts with `# outer > inner @page`.
fn read(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let mut lines = Vec::new();
    for section in extract(name, bytes.as_ref()).unwrap().sections {
        let page = section.page.map(|page| format!("@{page}"));
        let path = Some(section.headings.join(" > ")).filter(|path| !path.is_empty());
        let place: Vec<String> = path.into_iter().chain(page).collect();
        if !place.is_empty() {
            lines.push(format!("# {}", place.join(" ")));
        }
        lines.extend(section.text.split("\n\n").filter(|text| !text.is_empty()).map(str::to_owned));
    }
    lines
}

fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> Refusal {
    extract(name, bytes.as_ref()).unwrap_err()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}
