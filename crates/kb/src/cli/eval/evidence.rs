//! What a question's answer rests on, and whether the model was given it.

use super::corpus::ids;
use anyhow::{Result, bail, ensure};
use llmgw_protocol::Passage;
use serde::Deserialize;
use std::collections::HashSet;
use unicode_normalization::UnicodeNormalization;

/// Of a text's distinct words. Labels seldom agree with an extractor on every one.
const PERCENT_NEEDED: usize = 90;

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct Evidence {
    pub document: String,
    needs: Needs,
}

enum Needs {
    Page(u32),
    Words(HashSet<String>),
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `document`, and `page` or `text`")]
struct Written {
    document: String,
    page: Option<u32>,
    text: Option<String>,
}

impl TryFrom<Written> for Evidence {
    type Error = anyhow::Error;

    fn try_from(Written { document, page, text }: Written) -> Result<Self> {
        let needs = match (page, text.as_deref().map(words)) {
            (Some(page), None) => {
                ensure!(page > 0, "pages are numbered from 1");
                Needs::Page(page)
            }
            (None, Some(words)) => {
                ensure!(!words.is_empty(), "its `text` has no words");
                Needs::Words(words)
            }
            _ => bail!("it must have exactly one of `page` and `text`"),
        };
        Ok(Self { document, needs })
    }
}

/// In scripts that are written without spaces, each character counts as a word.
fn words(text: &str) -> HashSet<String> {
    let mut spaced = String::new();
    for c in text.nfkc().flat_map(char::to_lowercase) {
        match c {
            _ if !c.is_alphanumeric() && c != '_' => spaced.push(' '),
            '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' => spaced.extend([' ', c, ' ']),
            _ => spaced.push(c),
        }
    }
    spaced.split_whitespace().map(String::from).collect()
}

impl Evidence {
    pub fn is_in(&self, sources: &[Passage]) -> bool {
        let mut own = sources.iter().filter(|source| ids(&source.document).any(|id| id == self.document));
        match &self.needs {
            Needs::Page(page) => own.any(|it| {
                it.page.is_some_and(|first| (first..=it.last_page.unwrap_or(first)).contains(page))
            }),
            Needs::Words(needed) => {
                let given: HashSet<_> = own.flat_map(|source| words(&source.text)).collect();
                100 * needed.intersection(&given).count() >= PERCENT_NEEDED * needed.len()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_gives_every_page_that_it_spans() {
        let source =
            Passage { document: "a.pdf".into(), page: Some(3), last_page: Some(5), ..Passage::default() };
        let is_given = |document: &str, page| {
            Evidence { document: document.into(), needs: Needs::Page(page) }
                .is_in(std::slice::from_ref(&source))
        };
        assert_eq!([2, 3, 4, 5, 6].map(|page| is_given("a.pdf", page)), [false, true, true, true, false]);
        assert!(!is_given("b.pdf", 4));
    }
}
