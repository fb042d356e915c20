//! `llmgw-kb ingest`: makes a collection hold what some folders hold.
//!
//! The service knows each document's digest, so a run needs no state of its own to resume.

mod report;
mod url_base;
mod walk;

use super::{
    client::{Client, Refused},
    output::Output,
};
use crate::{ingest::file_digest, source::FILE_URL_FIELD};
use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, stream};
use llmgw_extract::{MAX_FILE_BYTES, Metadata, Refusal};
use report::{Action, Outcome, Report};
use reqwest::Method;
use serde_json::{Value, json};
use std::{collections::HashSet, path::PathBuf};
use tokio::sync::{Semaphore, mpsc};
use url_base::UrlBase;
use walk::Item;
use xxhash_rust::xxh3::xxh3_64;

/// After this many server errors in a row, the fault is not in the files.
const MAX_SERVER_ERRORS: u32 = 8;

#[derive(clap::Args)]
pub struct Ingest {
    /// Its path, name or id
    collection: String,
    /// Files and folders. A document's name is its path below the folder given
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Remove the documents that are not under these paths
    #[arg(long)]
    prune: bool,
    /// Show what would change
    #[arg(long)]
    dry_run: bool,
    /// Metadata for every document; a value that is valid JSON is read as JSON
    #[arg(long, value_name = "KEY=VALUE", value_parser = metadata_entry)]
    meta: Vec<(String, Value)>,
    /// Where people can open the files: citations link to this address with a file's path added
    #[arg(long, value_name = "URL", value_parser = UrlBase::parse)]
    url_base: Option<UrlBase>,
    /// Pass over files of other types, instead of counting them as failures
    #[arg(long)]
    skip_unsupported: bool,
    /// How many documents to send at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=512))]
    jobs: u16,
}

fn metadata_entry(entry: &str) -> Result<(String, Value)> {
    let (key, value) = entry.split_once('=').filter(|(key, _)| !key.is_empty()).context("write KEY=VALUE")?;
    Ok((key.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

/// What the paths hold, as hashes of names: eight bytes a document.
#[derive(Default)]
struct Seen {
    documents: HashSet<u64>,
    unreadable: HashSet<u64>,
}

impl Seen {
    /// A second document of the same name would silently replace the first, so it is refused.
    fn note(&mut self, item: Item) -> Item {
        match item {
            Item::File { name, .. } | Item::Record { name, .. }
                if self.documents.contains(&xxh3_64(name.as_bytes())) =>
            {
                Item::Unreadable { name, cause: "another document in this run has the same name".into() }
            }
            Item::File { ref name, .. } | Item::Record { ref name, .. } | Item::Unsupported { ref name } => {
                self.documents.insert(xxh3_64(name.as_bytes()));
                item
            }
            Item::Unreadable { ref name, .. } => {
                self.unreadable.insert(xxh3_64(name.as_bytes()));
                item
            }
        }
    }

    fn may_hold(&self, name: &str) -> bool {
        let mut places = name.match_indices('/').map(|(at, _)| &name[..at]).chain(["", name]);
        self.documents.contains(&xxh3_64(name.as_bytes()))
            || places.any(|place| self.unreadable.contains(&xxh3_64(place.as_bytes())))
    }
}

struct Run<'a> {
    options: &'a Ingest,
    client: &'a Client,
    collection: String,
    metadata: Metadata,
    /// Bounds the bytes of the files in flight.
    room: Semaphore,
}

impl Ingest {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        for path in &self.paths {
            path.metadata().with_context(|| path.display().to_string())?;
        }
        let collection = client.get(&["collections", &self.collection]).await?;
        let run = Run {
            options: &self,
            client,
            collection: collection["id"].as_str().context("the collection has no id")?.into(),
            metadata: self.meta.iter().cloned().collect(),
            room: Semaphore::new(MAX_FILE_BYTES as usize),
        };
        let mut report = Report::new(self.dry_run, out)?;
        let outcome = tokio::select! {
            outcome = run.all(&mut report) => outcome,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted; run it again to resume")),
        };
        let failed = report.finish()?;
        outcome?;
        ensure!(failed == 0, "{failed} could not be read; the rest was taken");
        Ok(())
    }

    fn items(&self) -> impl Iterator<Item = Item> + Send + use<> {
        self.paths.clone().into_iter().flat_map(walk::items)
    }
}

impl Run<'_> {
    async fn all(&self, report: &mut Report) -> Result<()> {
        if !report.bar.is_hidden() {
            let (bar, items) = (report.bar.clone(), self.options.items());
            std::thread::spawn(move || items.for_each(|_| bar.inc_length(1)));
        }
        let (sender, mut receiver) = mpsc::channel(1);
        let items = self.options.items();
        let walking = tokio::task::spawn_blocking(move || {
            let mut seen = Seen::default();
            items.map(|item| seen.note(item)).try_for_each(|item| sender.blocking_send(item).ok());
            seen
        });

        let items = stream::poll_fn(|context| receiver.poll_recv(context));
        let mut outcomes = items.map(|item| self.take(item)).buffer_unordered(self.options.jobs.into());
        let mut server_errors = 0;
        while let Some((name, outcome)) = outcomes.next().await {
            let outcome = match outcome.map_err(anyhow::Error::downcast::<Refused>) {
                Ok(outcome) => outcome,
                Err(Ok(Refused { status: 400 | 413 | 414 | 422, message })) => Outcome::Failed(message),
                Err(Ok(Refused { status: 500..=504, message })) if server_errors < MAX_SERVER_ERRORS => {
                    server_errors += 1;
                    Outcome::Failed(message)
                }
                Err(Ok(refused)) => bail!("stopped at {name}: {refused}"),
                Err(Err(cause)) => return Err(cause.context(format!("stopped at {name}"))),
            };
            if matches!(outcome, Outcome::Changed(..)) {
                server_errors = 0;
            }
            report.record(name, outcome)?;
        }
        if self.options.prune {
            self.prune(&walking.await?, report).await?;
        }
        Ok(())
    }

    async fn take(&self, item: Item) -> (String, Result<Outcome>) {
        let upload = |route| self.client.request(Method::PUT, &["collections", &self.collection, route]);
        let (outcome, name) = match item {
            Item::Unreadable { name, cause } => (Ok(Outcome::Failed(cause)), name),
            Item::Unsupported { name } if self.options.skip_unsupported => (Ok(Outcome::Skipped), name),
            Item::Unsupported { name } => {
                (Ok(Outcome::Failed(Refusal::unsupported(&name).to_string())), name)
            }
            Item::Record { name, file, mut text } => {
                text.metadata.extend(self.metadata_of(&file));
                (self.send(&name, &text.digest(), upload("document").json(&text)).await, name)
            }
            Item::File { name, path, bytes } => {
                let _room = self.room.acquire_many(bytes as u32).await;
                let metadata = self.metadata_of(&name);
                let request = upload("file").query(&[("metadata", json!(metadata).to_string())]);
                match tokio::fs::read(path).await {
                    Ok(bytes) => {
                        (self.send(&name, &file_digest(&bytes, &metadata), request.body(bytes)).await, name)
                    }
                    Err(cause) => (Ok(Outcome::Failed(cause.to_string())), name),
                }
            }
        };
        (name, outcome)
    }

    fn metadata_of(&self, file: &str) -> Metadata {
        let address = self.options.url_base.as_ref().map(|base| base.address_of(file));
        self.metadata
            .clone()
            .into_iter()
            .chain(address.map(|it| (FILE_URL_FIELD.into(), it.into())))
            .collect()
    }

    async fn send(&self, name: &str, digest: &str, upload: reqwest::RequestBuilder) -> Result<Outcome> {
        if let Err(cause) = crate::ingest::check_document_name(name) {
            return Ok(Outcome::Failed(cause.message));
        }
        let action = match self.client.documents(&self.collection, name, 1).await?.pop() {
            Some(stored) if stored.name == name && stored.digest == digest => return Ok(Outcome::Unchanged),
            Some(stored) if stored.name == name => Action::Update,
            _ => Action::Add,
        };
        if self.options.dry_run {
            return Ok(Outcome::Changed(action, None));
        }
        Ok(Outcome::Changed(action, Some(self.client.send(upload.query(&[("name", name)])).await?)))
    }

    async fn prune(&self, seen: &Seen, report: &mut Report) -> Result<()> {
        let route = ["collections", &self.collection, "document"];
        let prune = async |document: crate::store::DocumentInfo| {
            if seen.may_hold(&document.name) {
                return Ok(());
            }
            if !self.options.dry_run {
                match self.client.delete(&route, &[("name", &document.name)]).await {
                    // Another run was first.
                    Err(cause) if matches!(cause.downcast_ref(), Some(Refused { status: 404, .. })) => {
                        return Ok(());
                    }
                    outcome => outcome?,
                };
            }
            report.record(document.name, Outcome::Changed(Action::Remove, None))
        };
        self.client.each_document(&self.collection, prune).await
    }
}
