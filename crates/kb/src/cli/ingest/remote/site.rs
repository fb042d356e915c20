//! A web site, by its sitemaps. Every request stays on the site and obeys its robots.txt.

use super::{
    Entry, Fetched, Listing, Source, Spool,
    http::{self, AGENT, Login},
    sitemap::{self, Link, Sitemap},
};
use crate::cli::{
    ingest::{
        place::{below, is_at_or_below},
        walk::spelt,
    },
    limits::{MAX_REDIRECTS, MAX_SITEMAPS, MAX_SOURCE_PAUSE},
};
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use encoding_rs::Encoding;
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use llmgw_extract::MAX_FILE_BYTES;
use percent_encoding::percent_decode_str;
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{CONTENT_TYPE, ETAG, HeaderName, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, LOCATION},
};
use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};
use texting_robots::Robot;
use tokio::{sync::Mutex, time::Instant};

/// A page's address says little of what it is.
const FORMATS: [(&str, &str); 8] = [
    ("text/html", "html"),
    ("application/xhtml+xml", "html"),
    ("text/markdown", "md"),
    ("text/csv", "csv"),
    ("application/pdf", "pdf"),
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"),
    ("application/vnd.openxmlformats-officedocument.presentationml.presentation", "pptx"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
];
/// By then, a day that began in UTC has ended in every time zone.
const DAY_IS_OVER: SignedDuration = SignedDuration::from_hours(36);

pub struct Site {
    /// A sitemap, or else the start of the pages that are wanted.
    address: Url,
    login: Option<Login>,
    client: Option<Client>,
    robots: Option<Robot>,
    /// Under a `Crawl-delay`: its length, and when the next request may go.
    pace: Option<(Duration, Mutex<Instant>)>,
}

fn is_sitemap(url: &Url) -> bool {
    let name = url.path().rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    name.ends_with(".xml") || name.ends_with(".xml.gz") || name == "sitemap" || name.starts_with("sitemap.")
}

fn decoded(text: &str) -> String {
    spelt(&percent_decode_str(text).collect::<Vec<_>>())
}

fn path_of(url: &Url) -> String {
    decoded(url.path().trim_matches('/'))
}

fn name_of(url: &Url) -> String {
    let index = if url.path().ends_with('/') { "index.html" } else { "" };
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    decoded(&format!("{}{index}{query}", url.path().trim_start_matches('/')))
}

/// A query may hold a token.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.into())
}

/// A date without a time says nothing of a second change on that day, until the day is over.
fn version_of(modified: &str) -> Option<String> {
    let is_settled = |start: Timestamp| Timestamp::now().duration_since(start) > DAY_IS_OVER;
    (modified.contains(':') || format!("{modified}T00:00Z").parse().is_ok_and(is_settled))
        .then(|| modified.into())
}

impl Site {
    pub fn parse(scheme: &str, rest: &str) -> Result<Self> {
        let (address, login) = http::split_login(scheme, rest)?;
        ensure!(!address.path().ends_with(".git"), "write a Git repository as git+{scheme}://");
        Ok(Self { address, login, client: None, robots: None, pace: None })
    }

    /// The same scheme, host and port, or the same host with TLS added.
    fn holds(&self, url: &Url) -> bool {
        let ours = &self.address;
        let is_upgrade =
            url.scheme() == "https" && url.host() == ours.host() && url.port().or(ours.port()).is_none();
        url.origin() == ours.origin() || is_upgrade
    }

    fn is_allowed(&self, url: &Url) -> bool {
        self.robots.as_ref().is_none_or(|robots| robots.allowed(url.as_str()))
    }

    async fn get(&self, mut url: Url, validator: Option<&str>) -> Result<Response> {
        let client = self.client.as_ref().expect("listing makes it");
        for hop in 0..=MAX_REDIRECTS {
            url.set_password(None).and(url.set_username("")).ok();
            let subject =
                if hop == 0 { "it".into() } else { format!("it redirects to {}, which", shown(&url)) };
            ensure!(self.holds(&url), "{subject} is not on {}", self.address.origin().ascii_serialization());
            ensure!(self.is_allowed(&url), "{subject} is forbidden by robots.txt");
            let request = || async {
                if let Some((delay, next)) = &self.pace {
                    let mut next = next.lock().await;
                    tokio::time::sleep_until(*next).await;
                    *next = Instant::now() + *delay;
                }
                let request = client.get(url.clone());
                let request = match validator.and_then(|it| it.split_once(' ')) {
                    Some(("etag", tag)) => request.header(IF_NONE_MATCH, tag),
                    Some((_, date)) => request.header(IF_MODIFIED_SINCE, date),
                    None => request,
                };
                self.login
                    .iter()
                    .fold(request, |request, it| request.basic_auth(&it.user, it.password.as_ref()))
            };
            let response = http::send(request).await?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(target) => {
                    let target = String::from_utf8_lossy(target.as_bytes());
                    url = url.join(&target).context("it redirects to no address")?;
                }
                None => return Ok(response),
            }
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }

    /// As RFC 9309 says: a missing file allows everything, and a failing server nothing.
    async fn read_robots(&mut self) -> Result<()> {
        let response = self.get(self.address.join("/robots.txt")?, None).await?;
        if response.status().is_client_error() {
            return Ok(());
        }
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let robots = Robot::new(AGENT, &http::read_listing(response).await?)?;
        if let Some(seconds) = robots.delay.filter(|it| *it > 0.0) {
            let most = MAX_SOURCE_PAUSE.as_secs_f32();
            ensure!(seconds <= most, "its Crawl-delay is over {most} s");
            let delay = Duration::from_secs_f32(seconds);
            self.pace = Some((delay, Mutex::new(Instant::now() + delay)));
        }
        self.robots = Some(robots);
        Ok(())
    }

    async fn first_sitemaps(&self) -> Result<Vec<Url>> {
        if is_sitemap(&self.address) {
            return Ok(vec![self.address.clone()]);
        }
        let named =
            self.robots.iter().flat_map(|it| &it.sitemaps).filter_map(|it| self.address.join(it).ok());
        let named: Vec<_> = named.filter(|url| self.holds(url)).collect();
        let own = self.address.join(&format!("{}/sitemap.xml", self.address.path().trim_end_matches('/')))?;
        // One host often has several sites, each in a folder with a sitemap that robots.txt does not name.
        if own.path() != "/sitemap.xml"
            && self.is_allowed(&own)
            && !self.get(own.clone(), None).await?.status().is_client_error()
        {
            return Ok(vec![own]);
        }
        Ok(if named.is_empty() { vec![self.address.join("/sitemap.xml")?] } else { named })
    }

    async fn sitemap(&self, url: &Url) -> Result<Sitemap> {
        let response = self.get(url.clone(), None).await?;
        ensure!(response.status() == StatusCode::OK, "it answered {}", response.status());
        sitemap::parse(&http::read_listing(response).await?)
    }
}

#[async_trait]
impl Source for Site {
    fn location(&self) -> String {
        shown(&self.address)
    }

    fn join(&mut self, location: &str) -> Option<String> {
        let whole = Url::parse(location).ok().filter(|it| it.origin() == self.address.origin())?;
        let (path, folder) =
            (path_of(&self.address), if is_sitemap(&whole) { String::new() } else { path_of(&whole) });
        below(&path, &folder).filter(|_| !is_sitemap(&self.address))?;
        let part = if self.address.query().is_some() { name_of(&self.address) } else { path };
        self.address = whole;
        Some(part)
    }

    async fn list(&mut self) -> Result<Listing> {
        self.client = Some(http::client()?);
        self.read_robots().await.context("robots.txt")?;
        let folder = if is_sitemap(&self.address) { String::new() } else { path_of(&self.address) };
        let mut waiting = VecDeque::from(self.first_sitemaps().await?);
        let mut known: HashSet<_> = waiting.iter().cloned().collect();
        let (mut listing, mut names, mut elsewhere) = (Listing::default(), HashSet::new(), None);
        while let Some(map) = waiting.pop_front() {
            let (links, is_index) = match self.sitemap(&map).await {
                Ok(Sitemap::Index(links)) => (links, true),
                Ok(Sitemap::Pages(links)) => (links, false),
                Err(cause) => {
                    listing.gaps.push(format!("the sitemap {}: {cause:#}", shown(&map)));
                    continue;
                }
            };
            for Link { address, modified } in links {
                let Ok(mut url) = map.join(&address) else {
                    listing.gaps.push(format!("the sitemap {}: it lists what is no address", shown(&map)));
                    continue;
                };
                url.set_fragment(None);
                url.set_password(None).and(url.set_username("")).ok();
                let name = name_of(&url);
                if is_index {
                    waiting.extend(known.insert(url.clone()).then_some(url));
                    ensure!(known.len() <= MAX_SITEMAPS, "it has more than {MAX_SITEMAPS} sitemaps");
                } else if !self.holds(&url) {
                    listing.skipped.push((name, format!("{} is on another site", shown(&url))));
                    elsewhere = Some(url.origin().ascii_serialization());
                } else if !is_at_or_below(&path_of(&url), &folder) || !names.insert(name.clone()) {
                    continue;
                } else if !self.is_allowed(&url) {
                    listing.skipped.push((name, "it is forbidden by robots.txt".into()));
                } else {
                    let version = modified.as_deref().and_then(version_of);
                    let url = String::from(url);
                    listing.add(Entry {
                        name,
                        key: url.clone(),
                        version,
                        url: Some(url),
                        date: modified,
                        bytes: None,
                    })?;
                }
            }
        }
        match (listing.gaps.first(), elsewhere) {
            (Some(gap), _) if names.is_empty() => bail!("{gap}"),
            (_, Some(other)) if names.is_empty() => {
                bail!("its sitemap lists pages of {other}; give that address")
            }
            _ => Ok(listing),
        }
    }

    async fn fetch(
        &self,
        entry: &Entry,
        validator: Option<&str>,
        into: &mut Spool,
    ) -> Result<Option<Fetched>> {
        let response = self.get(entry.key.parse()?, validator).await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_MODIFIED => return Ok(None),
            status => bail!("it answered {status}"),
        }
        let modified = header(&response, LAST_MODIFIED);
        let date = modified.as_ref().and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
        let validator = header(&response, ETAG)
            .map(|it| format!("etag {it}"))
            .or(modified.map(|it| format!("date {it}")));
        let media = header(&response, CONTENT_TYPE).and_then(|it| it.parse::<mime_guess::Mime>().ok());
        let essence = media.as_ref().map_or("", |it| it.essence_str());
        let format = FORMATS.iter().find(|(known, _)| *known == essence).map(|&(_, format)| format);
        let charset = media.as_ref().filter(|it| it.type_() == "text").and_then(|it| it.get_param("charset"));
        match charset
            .and_then(|it| Encoding::for_label(it.as_str().as_bytes()))
            .filter(|it| *it != encoding_rs::UTF_8)
        {
            // The file's reader sees no header, and believes a byte order mark before all else.
            Some(encoding) => match String::from_utf8(http::read(response, MAX_FILE_BYTES).await?) {
                Ok(text) if encoding.is_ascii_compatible() => into.write(text.as_bytes())?,
                other => {
                    let bytes = other.map_or_else(|it| it.into_bytes(), String::into_bytes);
                    into.write(format!("\u{feff}{}", encoding.decode(&bytes).0).as_bytes())?;
                }
            },
            None => http::save(response, into).await?,
        }
        Ok(Some(Fetched { validator, date: date.map(|it| it.to_string()), format }))
    }

    fn names_tell_formats(&self) -> bool {
        false
    }
}
