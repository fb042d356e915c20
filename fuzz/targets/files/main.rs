//! The file readers: whatever the bytes, a sound document or a refusal, and no panic in our code.
#![no_main]

#[path = "../../../crates/extract/tests/extract/build.rs"]
mod build;
mod input;
#[path = "../../../crates/extract/tests/extract/samples.rs"]
mod samples;
#[path = "../seeds.rs"]
mod seeds;
#[path = "../../../crates/extract/tests/extract/soundness.rs"]
mod soundness;

use std::panic;

use llmgw_extract::{clean, extract};

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    if let Some((name, bytes)) = input::file(input) {
        check(name, &bytes);
    }
});

fn start() {
    // libFuzzer's hook aborts before `extract` can catch the panic. That is right for our code, but a
    // dependency's panic is what the catch is for. Cargo keeps dependencies under `registry`.
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(place) if place.file().contains("/registry/src/") => eprintln!("dependency panicked at {place}"),
        _ => abort(info),
    }));
    seeds::plant(input::seeds());
}

fn check(name: &str, bytes: &[u8]) {
    let result = extract(name, bytes);
    if let Ok(document) = &result {
        soundness::assert_sound(document, name);
    }
    // Control characters make a file binary, or tell of another encoding.
    let is_plain = |text: &&str| !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    let Some(text) = std::str::from_utf8(bytes).ok().filter(is_plain) else { return };
    if name == "a.txt" && !text.starts_with("%PDF-") {
        let printed = |text: &str| text.split_whitespace().collect::<String>();
        let sections = result.iter().flat_map(|document| &document.sections);
        let kept: String = sections.map(|section| printed(&section.text)).collect();
        assert_eq!(kept, printed(&clean(text)), "plain text was lost");
    }
    // Mail is bytes: its line ends are part of what its encodings and attachments hold.
    if !matches!(name, "a.pdf" | "a.eml" | "a.mbox") {
        let from_windows = extract(name, text.replace('\n', "\r\n").as_bytes());
        assert_eq!(from_windows.ok(), result.ok(), "line ends changed the reading of {name}");
    }
}
