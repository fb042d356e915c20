//! Decides from the headers alone what a request asks of us.

use super::caller::Caller;
use super::headers::Headers;
use super::source::{self, decode};
use crate::api::{Api, CHAT_COMPLETIONS, MESSAGES};
use crate::config::{Config, SourcesIn};
use crate::failure::{Cause, Failure};
use crate::header::request::{FILTER, K, KNOWLEDGE, PROJECT, QUERY, SOURCES};
use crate::limits::{MAX_FILTER_BYTES, MAX_NAME_BYTES, MAX_QUERY_HEADER_BYTES};
use llmgw_protocol::{DEFAULT_K, MAX_COLLECTIONS, MAX_K, PassageRequest, Selection};

pub enum Intent {
    /// Nothing: the request passes.
    None,
    Chat(Chat),
    Passage(PassageRequest),
    Invalid(Failure),
    InvalidPassage(Failure),
}

pub struct Chat {
    pub api: &'static Api,
    /// Without collections, the caller's default applies.
    pub selection: Selection,
    /// Under a default, a bad option matters only once the caller turns out to have one.
    pub options: Result<Options, Failure>,
}

pub struct Options {
    pub k: u32,
    /// Whether the client has left the number of sources to us.
    pub k_is_default: bool,
    pub filter: Option<String>,
    /// The text to search for, in place of the question.
    pub query: Option<String>,
    /// Where the client wants the sources named, if it says.
    pub sources: Option<SourcesIn>,
    pub content_length: Option<usize>,
    pub announces_trailers: bool,
}

impl Intent {
    pub fn of(headers: &Headers, caller: Option<&Caller>, config: &Config) -> Self {
        let (path, query) = headers.target();
        let ends_in = |ending: &String| path.ends_with(ending.as_bytes());
        match headers.first(":method") {
            Some(b"POST") => {
                chat(headers, api_at(&path, config), caller, config).unwrap_or_else(Self::Invalid)
            }
            Some(b"GET") if config.passage_paths.iter().any(ends_in) => {
                passage(headers, query, caller, config).map_or_else(Self::InvalidPassage, Self::Passage)
            }
            _ => Self::None,
        }
    }
}

/// The API in whose shape a request is told of an error, on any route.
pub fn spoken_api(headers: &Headers, config: &Config) -> &'static Api {
    let by_header = if headers.first("anthropic-version").is_some() { &MESSAGES } else { &CHAT_COMPLETIONS };
    api_at(&headers.target().0, config).unwrap_or(by_header)
}

/// A request to count tokens is rewritten as the request that it counts would be.
fn api_at(path: &[u8], config: &Config) -> Option<&'static Api> {
    let is_at = |(ending, api): &&(String, &Api)| {
        let counted = api.counter_path.and_then(|counter| path.strip_suffix(counter.as_bytes()));
        path.ends_with(ending.as_bytes()) || counted.is_some_and(|path| path.ends_with(ending.as_bytes()))
    };
    config.api_paths.iter().find(is_at).map(|(_, api)| *api)
}

fn is_side_request(headers: &Headers, config: &Config) -> bool {
    // A client that does not know a placeholder such as `{{TASK}}` sends it as it stands, on every request.
    let is_task = |value: &[u8]| !value.is_empty() && !value.starts_with(b"{{");
    config.wrappers.side_request_headers.iter().any(|name| headers.lines(name).any(is_task))
}

fn chat(
    headers: &Headers,
    api: Option<&'static Api>,
    caller: Option<&Caller>,
    config: &Config,
) -> Result<Intent, Failure> {
    let Some(collections) = collections(headers)? else { return Ok(Intent::None) };
    if is_side_request(headers, config) {
        return Ok(Intent::None);
    }
    if collections.is_empty() {
        let (Some(api), Some(_), Some(_)) = (api, caller, &config.services) else { return Ok(Intent::None) };
        let project = project(headers);
        let options = options(headers, config).and_then(|options| project.clone().and(Ok(options)));
        let selection = selection(collections, project.unwrap_or_default(), caller)?;
        return Ok(Intent::Chat(Chat { api, selection, options }));
    }
    let api = api.ok_or_else(|| {
        let paths: Vec<_> = config.api_paths.iter().map(|(ending, _)| ending.as_str()).collect();
        Cause::UnsupportedPath.because(format!("{KNOWLEDGE} works only on {}.", paths.join(", ")))
    })?;
    require_services(config)?;
    let options = Ok(options(headers, config)?);
    Ok(Intent::Chat(Chat { api, selection: selection(collections, project(headers)?, caller)?, options }))
}

fn passage(
    headers: &Headers,
    query: &[u8],
    caller: Option<&Caller>,
    config: &Config,
) -> Result<PassageRequest, Failure> {
    require_services(config)?;
    let source = source::parse(query)?;
    let collections = match source.collection {
        Some(name) => vec![name],
        None => collections(headers)?.unwrap_or_default(),
    };
    let selection = selection(collections, project(headers)?, caller)?;
    Ok(PassageRequest { selection, document: source.document, ord: source.ord })
}

fn require_services(config: &Config) -> Result<(), Failure> {
    match config.services {
        Some(_) => Ok(()),
        None => Err(Cause::NotConfigured.because("This gateway has no `retrieval` configured.")),
    }
}

fn selection(
    collections: Vec<String>,
    project: Option<String>,
    caller: Option<&Caller>,
) -> Result<Selection, Failure> {
    caller.map(|caller| caller.selection(collections, project)).ok_or_else(Caller::missing)
}

/// The names in `X-Llmgw-Knowledge`, or nothing for `none`.
fn collections(headers: &Headers) -> Result<Option<Vec<String>>, Failure> {
    let invalid = |problem: String| Cause::InvalidHeader.because(format!("{KNOWLEDGE} {problem}."));
    let mut names = Vec::new();
    for item in headers.lines(KNOWLEDGE).flat_map(|line| line.split(|&byte| byte == b',')) {
        let name = name(item).ok_or_else(|| invalid("is not UTF-8".into()))?;
        if name.len() > MAX_NAME_BYTES {
            return Err(invalid(format!("has a name of over {MAX_NAME_BYTES} bytes")));
        }
        if !name.is_empty() && !names.contains(&name) {
            names.push(name);
        }
        if names.len() > MAX_COLLECTIONS {
            return Err(invalid(format!("names more than {MAX_COLLECTIONS} collections")));
        }
    }
    let is_none = matches!(names.as_slice(), [only] if only.eq_ignore_ascii_case("none"));
    Ok((!is_none).then_some(names))
}

/// Percent-decoded, unless that gives no text: "100%ee" is a name as it stands.
fn name(item: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(item).ok()?.trim();
    Some(decode(text.as_bytes()).unwrap_or_else(|| text.to_owned()))
}

fn project(headers: &Headers) -> Result<Option<String>, Failure> {
    Ok(headers.single(PROJECT, MAX_NAME_BYTES)?.and_then(|project| name(project.as_bytes())))
}

fn filter<'a>(headers: &'a Headers) -> Result<Option<&'a str>, Failure> {
    let filter = headers.single(FILTER, MAX_FILTER_BYTES);
    filter.map_err(|failure| Cause::InvalidFilter.because(failure.message))
}

fn query(headers: &Headers) -> Result<Option<String>, Failure> {
    let Some(escaped) = headers.single(QUERY, MAX_QUERY_HEADER_BYTES)? else {
        return Ok(None);
    };
    let query = decode(escaped.as_bytes());
    let query = query
        .ok_or_else(|| Cause::InvalidHeader.because(format!("{QUERY} is not percent-encoded UTF-8.")))?;
    Ok(Some(query).filter(|query| !query.trim().is_empty()))
}

fn options(headers: &Headers, config: &Config) -> Result<Options, Failure> {
    let filter = filter(headers)?;
    let asked_k = headers.single(K, MAX_NAME_BYTES)?;
    let k = match asked_k {
        None => DEFAULT_K,
        Some(k) => k.parse().ok().filter(|k| (1..=MAX_K).contains(k)).ok_or_else(|| {
            Cause::InvalidHeader.because(format!("{K} must be a whole number from 1 to {MAX_K}."))
        })?,
    };
    let sources = match headers.single(SOURCES, MAX_NAME_BYTES)? {
        None => None,
        Some(name) => SourcesIn::named(name.to_ascii_lowercase())
            .map(Some)
            .map_err(|problem| Cause::InvalidHeader.because(format!("{SOURCES} {problem}.")))?,
    };
    if headers
        .lines("content-encoding")
        .any(|line| !line.is_empty() && !line.eq_ignore_ascii_case(b"identity"))
    {
        return Err(Cause::EncodedBody.because("Retrieval cannot read a body with a Content-Encoding."));
    }
    let content_length = headers.first("content-length").map(|digits| {
        std::str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(usize::MAX)
    });
    if content_length.is_some_and(|len| len > config.max_body_bytes) {
        return Err(crate::upload::too_large(config.max_body_bytes));
    }
    let announces_trailers = headers.first("trailer").is_some();
    Ok(Options {
        k,
        k_is_default: asked_k.is_none(),
        filter: filter.map(str::to_owned),
        query: query(headers)?,
        sources,
        content_length,
        announces_trailers,
    })
}
