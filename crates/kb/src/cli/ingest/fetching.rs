//! Downloads the entries of a listing that the collection does not hold as they are.

use super::{
    queue::{Found, Origin},
    remote::{Down, Entry, Fetched, Listing, Remote, Spool},
    report::Outcome,
    stored::Stored,
    version::{Version, fingerprint},
    walk::{self, Item, holds_records},
};
use crate::cli::limits::{MAX_DOWNLOADED_RECORDS_BYTES, MAX_DOWNLOADS, MAX_SERVER_ERRORS};
use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use llmgw_extract::{MAX_FILE_BYTES, Metadata};
use llmgw_service::{
    reading::check_document_name,
    source::{FILE_DATE_FIELD, FILE_URL_FIELD},
};
use std::sync::Arc;
use tokio::sync::mpsc::Sender;

/// What one entry gives. The queue's thread draws on it, as a file of records is read meanwhile.
pub type Finds = Box<dyn Iterator<Item = Found> + Send>;

pub struct Fetching<'a> {
    pub stored: &'a Stored<'a>,
    /// All that shapes a document besides its file.
    pub settings: String,
    pub jobs: usize,
}

/// The documents that the collection holds of an entry's listed version.
struct Held {
    names: Vec<String>,
    validator: Option<String>,
}

fn one(found: Found) -> Finds {
    Box::new(std::iter::once(found))
}

fn unchanged(names: Vec<String>) -> Finds {
    Box::new(names.into_iter().map(Found::Unchanged))
}

fn failed(name: String, cause: String) -> Finds {
    one(Item::Unreadable { name, cause }.into())
}

impl Fetching<'_> {
    /// Gives the reasons for which the run may have missed some of what the sources hold.
    pub async fn all(&self, listed: Vec<(Remote, Listing)>, finds: Sender<Finds>) -> Result<Vec<String>> {
        let give = async |found| finds.send(found).await.ok().context("the run has ended");
        let mut all_gaps = Vec::new();
        for (remote, Listing { entries, skipped, mut gaps }) in listed {
            for (name, why) in skipped {
                give(one(Found::Left(name, Outcome::PassedOver(why)))).await?;
            }
            let (mut wanted, mut helds) = (Vec::new(), Vec::new());
            let mut withheld = String::new();
            let compare = async |entry: Entry| (self.held(&entry).await, entry);
            let mut compared = stream::iter(entries).map(compare).buffered(self.jobs);
            while let Some((held, entry)) = compared.next().await {
                let refusal = remote.names_tell_formats().then(|| walk::refusal(&entry.name, entry.bytes));
                match (held?, refusal.flatten(), check_document_name(&self.stored.full_name(&entry.name))) {
                    // A folder is named once, and not for each of its files.
                    (_, Some(Item::Withheld { name, reason }), _) => {
                        if std::mem::replace(&mut withheld, name.clone()) != name {
                            give(one(Item::Withheld { name, reason }.into())).await?;
                        }
                    }
                    (_, Some(item), _) => give(one(item.into())).await?,
                    (_, _, Err(cause)) => give(failed(entry.name, cause.message)).await?,
                    (Some(held), ..) if entry.version.is_some() => give(unchanged(held.names)).await?,
                    (held, ..) => {
                        wanted.push(entry);
                        helds.push(held);
                    }
                }
            }
            remote.prepare(&mut wanted).await.with_context(|| remote.location())?;
            let fetch =
                async |(entry, held): (Entry, _)| (self.fetch(&remote, &entry, held).await, entry.name);
            let downloads = stream::iter(wanted.into_iter().zip(helds)).map(fetch);
            let (mut downloads, mut outages) = (downloads.buffer_unordered(MAX_DOWNLOADS.min(self.jobs)), 0);
            while let Some((found, name)) = downloads.next().await {
                match &found {
                    Err(cause) if cause.is::<Down>() => {
                        // It may be the new name of a document that would otherwise be removed.
                        gaps.push(format!("{name}: {cause:#}"));
                        outages += 1;
                    }
                    _ => outages = 0,
                }
                give(found.unwrap_or_else(|cause| failed(name, format!("{cause:#}")))).await?;
                if outages > MAX_SERVER_ERRORS {
                    gaps.insert(
                        0,
                        format!("{} failed {outages} times in a row, and was left", remote.location()),
                    );
                    break;
                }
            }
            all_gaps.extend(gaps);
        }
        Ok(all_gaps)
    }

    fn listed_version(&self, entry: &Entry) -> u64 {
        let [version, url] = [&entry.version, &entry.url].map(|it| it.as_deref().unwrap_or_default());
        fingerprint(&[&self.settings, version, url])
    }

    async fn held(&self, entry: &Entry) -> Result<Option<Held>> {
        if check_document_name(&entry.name).is_err() {
            return Ok(None);
        }
        let (mut names, mut versions, mut records) = (Vec::new(), Vec::new(), 0u64);
        self.stored
            .each_of_file(&entry.name, |name, listed| {
                names.push(name.to_owned());
                versions.extend(listed.mark.version.as_deref().and_then(Version::parse));
                if name != entry.name {
                    records = records.wrapping_add(fingerprint(&[name, &listed.document.digest]));
                }
            })
            .await?;
        let wanted = (self.listed_version(entry), records);
        let found = versions.into_iter().find(|it| (it.listed, it.records) == wanted);
        Ok(found.map(|version| Held { names, validator: version.validator }))
    }

    async fn fetch(&self, remote: &Remote, entry: &Entry, held: Option<Held>) -> Result<Finds> {
        let limit = if holds_records(&entry.name) { MAX_DOWNLOADED_RECORDS_BYTES } else { MAX_FILE_BYTES };
        let mut spool = Spool::new(limit)?;
        let fetched =
            remote.fetch(entry, held.as_ref().and_then(|it| it.validator.as_deref()), &mut spool).await?;
        let Some(Fetched { validator, date, format }) = fetched else {
            return Ok(unchanged(held.context("it answered 304, though nothing was asked")?.names));
        };
        let facts = [(FILE_URL_FIELD, entry.url.clone()), (FILE_DATE_FIELD, entry.date.clone().or(date))];
        let metadata: Metadata =
            facts.into_iter().filter_map(|(field, value)| Some((field.into(), value?.into()))).collect();
        let ((file, bytes), name) = (spool.finish(), entry.name.clone());
        let items = match format {
            // The service is told the format, which the name does not give.
            Some(_) => Box::new(std::iter::once(Item::File { name, path: file.to_path_buf(), bytes })),
            None => walk::of_file(name, &file, bytes),
        };
        let version = Version { listed: self.listed_version(entry), records: 0, validator };
        let origin = Arc::new(Origin { metadata, format, version: Some(version), _download: Some(file) });
        let mut items = items.enumerate().peekable();
        Ok(Box::new(std::iter::from_fn(move || {
            let (at, item) = items.next()?;
            Some(Found::Read {
                item,
                origin: origin.clone(),
                is_first: at == 0,
                is_last: items.peek().is_none(),
            })
        })))
    }
}
