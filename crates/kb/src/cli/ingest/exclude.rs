//! `--exclude`, whose patterns are those of `.gitignore` without its `!`.

use anyhow::{Result, ensure};
use glob::{MatchOptions, Pattern};
use unicode_normalization::UnicodeNormalization;

#[derive(Clone)]
pub struct Exclusion {
    pattern: Pattern,
    is_for_folders: bool,
}

impl Exclusion {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(
            !text.starts_with('!'),
            "a pattern cannot take an exclusion back; write [!] for the character"
        );
        let path: String = text.trim_end_matches('/').nfc().collect();
        ensure!(!path.is_empty(), "write a pattern such as *.log or /drafts");
        let anchored = match path.strip_prefix("./").or(path.strip_prefix('/')) {
            Some(below) => below.into(),
            None if path.contains('/') => path,
            None => format!("**/{path}"),
        };
        Ok(Self { pattern: Pattern::new(&anchored)?, is_for_folders: text.ends_with('/') })
    }
}

/// Whether a pattern matches this path or a folder above it.
pub fn is_excluded(exclusions: &[Exclusion], name: &str, is_folder: bool) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    exclusions.iter().any(|Exclusion { pattern, is_for_folders }| {
        let folders = name.match_indices('/').map(|(at, _)| &name[..at]);
        let itself = (is_folder || !is_for_folders).then_some(name);
        folders.chain(itself).any(|path| pattern.matches_with(path, options))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_gitignore() {
        let names = ["a.log", "x/a.log", "drafts/a.md", "x/drafts/a.md", "drafts", "drafts2/a.md"];
        for (pattern, expected) in [
            ("*.log", &["a.log", "x/a.log"][..]),
            ("/*.log", &["a.log"]),
            ("drafts", &["drafts/a.md", "x/drafts/a.md", "drafts"]),
            ("drafts/", &["drafts/a.md", "x/drafts/a.md"]),
            ("./drafts/", &["drafts/a.md"]),
            ("x/*.md", &[]),
            ("x/**/*.md", &["x/drafts/a.md"]),
            ("drafts/**", &["drafts/a.md"]),
        ] {
            let exclusions = [Exclusion::parse(pattern).unwrap()];
            let found: Vec<_> =
                names.into_iter().filter(|name| is_excluded(&exclusions, name, false)).collect();
            assert_eq!(found, expected, "{pattern}");
        }
        assert!(["", "/", "[a", "!a"].iter().all(|pattern| Exclusion::parse(pattern).is_err()));
    }
}
