//! Prints what is extracted from a file: `cargo run -p llmgw-extract --example print -- FILE`.

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use llmgw_extract::{Converters, Extracted, Format, extract_with, records};

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: print FILE")?;
    let mut out = io::stdout().lock();
    if Format::of(&path) != Some(Format::JsonLines) {
        let converters = Converters::installed(Duration::from_secs(3600));
        return Ok(print(&extract_with(&path, &fs::read(&path)?, &converters)?, &mut out)?);
    }
    for record in records(io::BufReader::new(fs::File::open(&path)?)) {
        let record = record?;
        writeln!(out, "record {}", record.id)?;
        print(&record.document, &mut out)?;
    }
    Ok(())
}

fn print(document: &Extracted, out: &mut impl Write) -> io::Result<()> {
    if !document.metadata.is_empty() {
        writeln!(out, "{}\n", serde_json::to_string(&document.metadata)?)?;
    }
    for section in &document.sections {
        let page = section.page.map(|page| format!(" (page {page})")).unwrap_or_default();
        writeln!(out, "== {}{page}\n{}\n", section.headings.join(" > "), section.text)?;
    }
    Ok(())
}
