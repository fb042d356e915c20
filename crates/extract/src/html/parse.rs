//! Parses HTML as a browser does, within the limits.

use ego_tree::iter::Edge;
use encoding_rs::Encoding;
use html5ever::tendril::TendrilSink;
use scraper::{Html, HtmlTreeSink};

use super::is_listed;
use crate::{MAX_ELEMENTS, MAX_NESTING, Refusal};

/// These need no end, and SVG's are closed by their own slash.
const VOID: &str = "area base br col embed hr img input link meta param source track wbr svg g math";

pub(super) fn document(html: &str) -> Result<Html, Refusal> {
    // The parser's time grows with the square of the depth, so it is stopped on the way.
    const STEP_BYTES: usize = 4096;

    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), Default::default());

    // Confluence stores its pages as XML too.
    let is_xml =
        html.trim_start().starts_with("<?xml") || html.contains("<ac:") || html.contains("<![CDATA[");
    let closed = is_xml.then(|| close_empty_tags(&escape_sections(html)));
    let mut text = closed.as_deref().unwrap_or(html);
    while !text.is_empty() {
        let (step, rest) = text.split_at(text.ceil_char_boundary(STEP_BYTES));
        parser.process(step.into());
        text = rest;
        let page = parser.tokenizer.sink.sink.0.borrow();
        if page.tree.nodes().len() > MAX_ELEMENTS {
            return Err(Refusal::TooComplex);
        }
        if page.tree.nodes().next_back().is_some_and(|newest| newest.ancestors().count() > MAX_NESTING) {
            return Err(Refusal::TooDeep);
        }
    }
    let page = parser.finish();
    let mut depth = 0;
    for edge in page.tree.root().traverse() {
        depth = if matches!(edge, Edge::Open(_)) { depth + 1 } else { depth - 1 };
        if depth > MAX_NESTING {
            return Err(Refusal::TooDeep);
        }
    }
    Ok(page)
}

/// An HTML parser takes a CDATA section for a comment.
fn escape_sections(xml: &str) -> String {
    let mut pieces = xml.split("<![CDATA[");
    let mut escaped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (section, rest) = piece.split_once("]]>").unwrap_or(("", piece));
        escaped.extend([&section.replace('&', "&amp;").replace('<', "&lt;"), rest]);
    }
    escaped
}

/// In XHTML `<script/>` is closed, but an HTML parser would take the rest of the page for its content.
fn close_empty_tags(xhtml: &str) -> String {
    let mut closed = String::with_capacity(xhtml.len());
    for piece in xhtml.split_inclusive('>') {
        closed.push_str(piece);
        let tag =
            piece.strip_suffix("/>").and_then(|piece| piece.rsplit_once('<')).map_or("", |(_, tag)| tag);
        let name = tag.split([' ', '\n', '\t']).next().unwrap_or_default();
        if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_listed(VOID, name) {
            closed.push_str(&format!("</{name}>"));
        }
    }
    closed
}

/// The encoding named by a `<meta>` tag or an XML declaration near the top.
pub(super) fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let top = String::from_utf8_lossy(&bytes[..bytes.len().min(8192)]).to_ascii_lowercase();
    top.split('<').filter(|tag| tag.starts_with("meta") || tag.starts_with("?xml")).find_map(|tag| {
        let (_, value) = tag.split_once("charset").or_else(|| tag.split_once("encoding"))?;
        let label =
            value.trim_start_matches(['=', ' ', '"', '\'']).split(['"', '\'', ' ', ';', '>', '/']).next()?;
        Encoding::for_label(label.as_bytes())
    })
}
