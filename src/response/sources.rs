//! Names the passages that the model was given.

use crate::config::DEFAULT_PASSAGE_PATH;
use crate::limits::MAX_SOURCES_HEADER_BYTES;
use crate::telemetry::printable;
use llmgw_protocol::Passage;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const ELLIPSIS: &str = "%E2%80%A6";

/// As Go's `url.PathEscape`.
pub fn escape_name(name: &str) -> String {
    const ESCAPED: &AsciiSet =
        &UNRESERVED.remove(b'$').remove(b'&').remove(b'+').remove(b'=').remove(b':').remove(b'@');
    utf8_percent_encode(name, ESCAPED).collect()
}

fn source(passage: &Passage) -> String {
    format!("{}#{}", escape_name(&passage.document), passage.ord)
}

/// The value of `x-llmgw-sources`. Every passage keeps its place, since the model cites by number: when
/// they are too long together, the longest names lose their start.
pub fn header(passages: &[Passage]) -> String {
    let sources: Vec<_> = passages.iter().map(source).collect();
    let mut longest = MAX_SOURCES_HEADER_BYTES;
    while sources.iter().map(|source| source.len().min(longest) + 1).sum::<usize>() > MAX_SOURCES_HEADER_BYTES
    {
        longest = longest * 15 / 16;
    }
    let fitted = sources
        .into_iter()
        .zip(passages)
        .map(|(source, passage)| if source.len() <= longest { source } else { shortened(passage, longest) });
    fitted.collect::<Vec<_>>().join(",")
}

/// The value of `x-llmgw-source-collections`: a source alone does not say which `README.md` it means.
pub fn collections_header(passages: &[Passage]) -> String {
    passages.iter().map(|passage| printable(&passage.collection)).collect::<Vec<_>>().join(",")
}

/// The passage's own path on the passage route.
pub fn path(passage: &Passage) -> String {
    let [collection, document] =
        [&passage.collection, &passage.document].map(|it| utf8_percent_encode(it, UNRESERVED));
    format!("{DEFAULT_PASSAGE_PATH}?collection={collection}&document={document}&ord={}", passage.ord)
}

/// The document's address, if a browser can safely be sent there.
fn url(passage: &Passage) -> Option<String> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'`');
    let url = passage.url.as_deref()?;
    let (scheme, _) = url.split_once("://")?;
    let is_web = scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http");
    is_web.then(|| utf8_percent_encode(url, ESCAPED).collect())
}

/// The same, opening a PDF at the passage's page.
pub fn link(passage: &Passage) -> Option<String> {
    let url = url(passage)?;
    let is_pdf = !url.contains('#') && url.split('?').next()?.to_ascii_lowercase().ends_with(".pdf");
    Some(passage.page.filter(|_| is_pdf).map(|page| format!("{url}#page={page}")).unwrap_or(url))
}

/// The page on which it ends, if it spans pages.
pub fn last_page(passage: &Passage) -> Option<u32> {
    passage.last_page.filter(|&last| passage.page.is_some_and(|first| first < last))
}

/// About the memory that a passage takes while a response waits for it.
pub fn held_bytes(passage: &Passage) -> usize {
    let texts = [&passage.text, &passage.document].into_iter().chain(&passage.headings);
    1024 + 2 * texts.chain(&passage.title).chain(&passage.url).map(String::len).sum::<usize>()
}

fn shortened(passage: &Passage, max_bytes: usize) -> String {
    let mut end = format!("#{}", passage.ord);
    for character in passage.document.chars().rev() {
        let escaped = escape_name(character.encode_utf8(&mut [0; 4]));
        if ELLIPSIS.len() + escaped.len() + end.len() > max_bytes {
            break;
        }
        end.insert_str(0, &escaped);
    }
    format!("{ELLIPSIS}{end}")
}

#[derive(Serialize)]
struct Citation<'a> {
    source: String,
    collection: &'a str,
    document: &'a str,
    ord: u32,
    headings: &'a [String],
    page: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_page: Option<u32>,
    text: &'a str,
    /// A service that gives no titles has nothing to say of these either.
    #[serde(flatten)]
    about: Option<About<'a>>,
}

#[derive(Serialize)]
struct About<'a> {
    collection_name: Option<&'a str>,
    title: &'a str,
    url: Option<String>,
    date: Option<&'a str>,
}

/// A passage as clients see it, on the passage route and in a response's body.
pub fn citation(passage: &Passage) -> String {
    let Passage { collection, document, ord, text, headings, page, .. } = passage;
    let about = passage.title.as_deref().map(|title| About {
        collection_name: passage.collection_name.as_deref(),
        title,
        url: url(passage),
        date: passage.date.as_deref(),
    });
    let citation = Citation {
        source: source(passage),
        collection,
        document,
        ord: *ord,
        headings,
        page: *page,
        last_page: last_page(passage),
        text,
        about,
    };
    serde_json::to_string(&citation).unwrap_or_default()
}

pub fn member(passages: &[Passage]) -> String {
    ["\"llmgw_sources\":[", &passages.iter().map(citation).collect::<Vec<_>>().join(","), "]"].concat()
}
