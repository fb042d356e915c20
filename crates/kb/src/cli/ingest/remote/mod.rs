//! The seam to what is not on this machine: a source lists its entries with their versions, and fetches one.

mod aws;
mod git;
mod http;
mod s3;
mod site;
mod sitemap;

use super::{place::below, walk::spelt};
use crate::cli::limits::MAX_ENTRIES;
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use llmgw_extract::is_skipped;
use std::{fmt, io::Write};
use tempfile::{NamedTempFile, TempPath};

#[async_trait]
pub trait Source: Send + Sync {
    /// Its address in one spelling, and without credentials.
    fn location(&self) -> String;

    /// If it is inside that location, takes its names from there, and gives its own path in it.
    fn join(&mut self, location: &str) -> Option<String>;

    async fn list(&mut self) -> Result<Listing>;

    /// Is shown all that will be fetched, for work that is cheaper done at once.
    async fn prepare(&self, _wanted: &mut [Entry]) -> Result<()> {
        Ok(())
    }

    /// `None` if the validator, which an earlier fetch gave, still holds.
    async fn fetch(
        &self,
        entry: &Entry,
        validator: Option<&str>,
        into: &mut Spool,
    ) -> Result<Option<Fetched>>;

    fn names_tell_formats(&self) -> bool {
        true
    }
}

pub type Remote = Box<dyn Source>;

/// No error quotes the address, which may hold a password.
pub fn parse(scheme: &str, rest: &str) -> Result<Remote> {
    Ok(match scheme {
        "git+https" | "git+http" | "git+ssh" | "git+file" => Box::new(git::Git::parse(&scheme[4..], rest)?),
        "s3" => Box::new(s3::S3::parse(rest)?),
        "https" | "http" => Box::new(site::Site::parse(scheme, rest)?),
        _ => bail!(
            "{scheme}:// is not known: give a path, git+https://, git+ssh://, git+file://, s3:// or https://"
        ),
    })
}

#[derive(Default)]
pub struct Entry {
    pub name: String,
    /// What the source fetches it by.
    pub key: String,
    /// Changes whenever the content does. Without one, the source is asked each time.
    pub version: Option<String>,
    pub url: Option<String>,
    pub date: Option<String>,
    pub bytes: Option<u64>,
}

#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// Names, each with the reason that it is to have no document.
    pub skipped: Vec<(String, String)>,
    /// Why there may be more entries than these.
    pub gaps: Vec<String>,
}

impl Listing {
    fn add(&mut self, entry: Entry) -> Result<()> {
        ensure!(self.entries.len() < MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        self.entries.push(entry);
        Ok(())
    }
}

/// What only the download tells.
#[derive(Default)]
pub struct Fetched {
    pub validator: Option<String>,
    pub date: Option<String>,
    /// An extension that overrules the name's.
    pub format: Option<&'static str>,
}

/// The source itself has failed, and not one of its files.
#[derive(Debug)]
pub struct Down(String);

impl fmt::Display for Down {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Down {}

/// A download, on disk so that the memory for documents stays bounded.
pub struct Spool {
    file: NamedTempFile,
    bytes: u64,
    limit: u64,
}

impl Spool {
    pub fn new(limit: u64) -> Result<Self> {
        let file = NamedTempFile::with_prefix("llmgw-").map_err(Self::broken)?;
        Ok(Self { file, bytes: 0, limit })
    }

    fn broken(cause: std::io::Error) -> Down {
        Down(format!("cannot keep the download in TMPDIR: {cause}"))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        ensure!(self.bytes <= self.limit, "too large: the limit is {} MiB", self.limit >> 20);
        Ok(self.file.write_all(bytes).map_err(Self::broken)?)
    }

    pub fn finish(self) -> (TempPath, u64) {
        (self.file.into_temp_path(), self.bytes)
    }
}

/// The file or folder that was asked for, in a repository or a bucket.
struct Folder {
    path: String,
    /// Names are paths below it. It is `path` or a folder above.
    base: String,
}

impl Folder {
    fn new(path: &str) -> Result<Self> {
        let path = path.trim_matches('/');
        (!path.split('/').any(|part| part == "." || part == ".."))
            .then(|| Self { path: path.into(), base: path.into() })
            .context("write the folder without . or ..")
    }

    fn join(&mut self, base: &str) -> Option<String> {
        let part = spelt(below(&self.path, base)?.as_bytes());
        self.base = base.into();
        Some(part)
    }

    /// `None` for a file that is elsewhere, or that a folder on disk would not give either.
    fn name_of(&self, file: &[u8]) -> Option<String> {
        let [file, path, base] = [file, self.path.as_bytes(), self.base.as_bytes()].map(spelt);
        if file == base {
            return file.rsplit('/').next().map(Into::into);
        }
        let name = below(&file, &base).filter(|_| file == path || below(&file, &path).is_some())?;
        (!name.split('/').any(is_skipped)).then(|| name.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_has_one_spelling_and_no_credential() {
        for (scheme, rest, expected) in [
            (
                "git+https",
                "me:secret@Host.example/a/b.git/#main:/docs/",
                "git+https://host.example/a/b.git#main:docs",
            ),
            ("git+https", "secret@host.example/a#:docs", "git+https://host.example/a#:docs"),
            ("git+ssh", "git@host.example:2222/a#v1", "git+ssh://host.example:2222/a#v1"),
            ("git+file", "/srv/a", "git+file:///srv/a"),
            ("s3", "bucket/a b/", "s3://bucket/a b"),
            ("s3", "bucket/", "s3://bucket"),
            (
                "https",
                "me:secret@host.example/sitemap.xml?token=secret#x",
                "https://host.example/sitemap.xml",
            ),
        ] {
            assert_eq!(parse(scheme, rest).unwrap().location(), expected);
        }
    }

    #[test]
    fn a_bad_address_is_refused_without_being_quoted() {
        for (scheme, rest) in [
            ("ftp", "me:secret@host.example/a"),
            ("s3", "me:secret@bucket/a"),
            ("s3", "me:secret/more@bucket/a"),
            ("s3", "bucket/../secret"),
            ("https", "me:secret/more@host.example/"),
            ("https", "me:123/secret@host.example/"),
            ("git+https", "me:123#secret@host.example/a"),
            ("git+https", "host.example/a?token=secret"),
            ("git+ssh", "git@host.example:secret/a.git"),
            ("git+ssh", "-oProxyCommand=secret/a"),
            ("git+https", "host.example/a#secret*"),
        ] {
            let said = format!("{:#}", parse(scheme, rest).err().expect(rest));
            assert!(!said.contains("secret"), "{said}");
        }
    }

    #[test]
    fn only_what_is_inside_a_location_is_a_part_of_it() {
        for (scheme, rest, location, expected) in [
            ("s3", "b/docs/it/vpn.md", "s3://b/docs", Some("it/vpn.md")),
            ("s3", "b/docs", "s3://b", Some("docs")),
            ("s3", "b/docs2/a", "s3://b/docs", None),
            ("s3", "b2/docs", "s3://b", None),
            ("git+file", "/r#main:docs/a.md", "git+file:///r#main:docs", Some("a.md")),
            ("git+file", "/r#:a.md", "git+file:///r", Some("a.md")),
            ("git+file", "/r#next:docs/a.md", "git+file:///r#main:docs", None),
            ("https", "a.example/docs/a", "https://a.example/sitemap.xml", Some("docs/a")),
            ("https", "a.example/docs/a/", "https://a.example/docs/", Some("docs/a")),
            ("https", "a.example/blog/a", "https://a.example/docs/", None),
            ("https", "a.example/docs/a", "https://b.example/", None),
        ] {
            assert_eq!(parse(scheme, rest).unwrap().join(location).as_deref(), expected, "{rest}");
        }
    }
}
