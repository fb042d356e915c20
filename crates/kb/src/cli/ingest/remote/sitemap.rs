//! Reads one sitemap, or one index of sitemaps.

use crate::cli::limits::MAX_LISTING_BYTES;
use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use quick_xml::{Reader, escape::unescape, events::Event};
use std::io::Read;

#[derive(Debug, Default, PartialEq)]
pub struct Link {
    pub address: String,
    pub modified: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Sitemap {
    Pages(Vec<Link>),
    Index(Vec<Link>),
}

/// One that ends early is refused whole, as its missing pages would be taken for removed ones.
pub fn parse(bytes: &[u8]) -> Result<Sitemap> {
    let mut unpacked = Vec::new();
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let mut reader = MultiGzDecoder::new(bytes).take(MAX_LISTING_BYTES + 1);
        let length = reader.read_to_end(&mut unpacked).context("it cannot be unpacked")?;
        ensure!(length as u64 <= MAX_LISTING_BYTES, "it unpacks to over {} MiB", MAX_LISTING_BYTES >> 20);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(if unpacked.is_empty() { bytes } else { &unpacked });
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut links, mut link, mut text) = (Vec::new(), Vec::new(), Link::default(), String::new());
    loop {
        match reader.read_event().context("it is not valid XML")? {
            Event::Start(tag) => {
                let name = tag.name().0.rsplit(':').next().unwrap_or_default().to_owned();
                let is_root = ["urlset", "sitemapindex"].contains(&&*name);
                ensure!(is_root || !open.is_empty(), "it is not a sitemap");
                open.push(name);
                text.clear();
            }
            Event::Text(part) => text.push_str(&part),
            Event::CData(part) => text.push_str(&part),
            Event::GeneralRef(name) => text.push_str(&unescape(&format!("&{};", &*name))?),
            Event::End(_) => match (open.pop().as_deref(), open.len()) {
                (Some("loc"), 2) => link.address = text.trim().into(),
                (Some("lastmod"), 2) => {
                    link.modified = Some(text.trim().to_owned()).filter(|it| !it.is_empty())
                }
                (_, 1) => links.extend(Some(std::mem::take(&mut link)).filter(|it| !it.address.is_empty())),
                (Some("urlset"), 0) => return Ok(Sitemap::Pages(links)),
                (_, 0) => return Ok(Sitemap::Index(links)),
                _ => {}
            },
            Event::Eof if open.is_empty() => bail!("it is not a sitemap"),
            Event::Eof => bail!("it ends early"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAP: &str = "\u{feff}<?xml version='1.0'?><s:urlset xmlns:s='x'><s:url><s:loc> /a?b&amp;c </s:loc>\
        <image:image><image:loc>/a.png</image:loc></image:image><s:lastmod>2024-03-01</s:lastmod></s:url>\
        <s:url><s:loc><![CDATA[/b]]></s:loc><s:lastmod/></s:url></s:urlset>";

    #[test]
    fn only_the_pages_own_addresses_count() {
        let link = |address: &str, date: Option<&str>| Link {
            address: address.into(),
            modified: date.map(Into::into),
        };
        let expected = Sitemap::Pages(vec![link("/a?b&c", Some("2024-03-01")), link("/b", None)]);
        assert_eq!(parse(MAP.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn no_start_of_a_sitemap_is_one() {
        assert!((0..MAP.len()).all(|end| parse(&MAP.as_bytes()[..end]).is_err()));
        assert!(parse(b"<html><body>Not found</body></html>").is_err());
    }
}
