//! `llmgw-kb ingest`: makes a collection hold what some folders hold.
//!
//! The service knows each document's digest, so a run needs no state of its own to resume.

mod queue;
mod report;
mod seen;
mod url_base;
mod vectors;
mod walk;

use super::{
    client::{Client, Refused},
    limits::MAX_SERVER_ERRORS,
    output::Output,
};
use crate::api::documents::{Deleted, Deletion, Upload, Which};
use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use llmgw_extract::UNSUPPORTED;
use llmgw_service::{
    CollectionInfo, DocumentInfo,
    code::{OVERLOADED, WRONG_VECTORS},
    reading::{check_document_name, file_digest},
};
use queue::{Job, Queue, Work};
use report::{Action, Outcome, Report};
use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use seen::Seen;
use serde_json::Value;
use std::path::PathBuf;
use url_base::UrlBase;
use walk::Item;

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
    /// Embed JSON Lines records, whatever their field `vector` or `embedding` holds
    #[arg(long)]
    ignore_vectors: bool,
    /// How many documents to send at once
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=512))]
    jobs: u16,
}

fn metadata_entry(entry: &str) -> Result<(String, Value)> {
    let (key, value) = entry.split_once('=').filter(|(key, _)| !key.is_empty()).context("write KEY=VALUE")?;
    Ok((key.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

struct Run<'a> {
    options: &'a Ingest,
    client: &'a Client,
    collection: String,
}

impl Ingest {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        for path in &self.paths {
            path.metadata().with_context(|| path.display().to_string())?;
        }
        let collection: CollectionInfo = client.get(&["collections", &self.collection]).await?;
        let run = Run { options: &self, client, collection: collection.id };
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
        let queue = Queue {
            metadata: self.options.meta.iter().cloned().collect(),
            url_base: self.options.url_base.clone(),
            skip_unsupported: self.options.skip_unsupported,
            ignore_vectors: self.options.ignore_vectors,
        };
        let (mut jobs, walking) = queue.start(self.options.items());
        let take = async |Job { name, work, room }| {
            let outcome = self.take(&name, work).await;
            drop(room);
            (name, outcome)
        };
        let jobs = stream::poll_fn(|context| jobs.poll_recv(context));
        let mut outcomes = jobs.map(take).buffer_unordered(self.options.jobs.into());
        let mut server_errors = 0;
        while let Some((name, outcome)) = outcomes.next().await {
            let outcome = outcome.or_else(|cause| {
                // The client has retried an overload for as long as is any use.
                let is_overloaded = Refused::code_of(&cause) == Some(OVERLOADED);
                let has_wrong_vectors = Refused::code_of(&cause) == Some(WRONG_VECTORS);
                match Refused::status_of(&cause) {
                    // The rest of the file is of the same model.
                    _ if has_wrong_vectors && server_errors >= MAX_SERVER_ERRORS => {
                        return Err(cause.context(format!("stopped at {name} (see --ignore-vectors)")));
                    }
                    _ if has_wrong_vectors => server_errors += 1,
                    // Only the service knows which converters it has.
                    Some(422)
                        if self.options.skip_unsupported && cause.to_string().starts_with(UNSUPPORTED) =>
                    {
                        return Ok(Outcome::Skipped);
                    }
                    Some(400 | 413 | 414 | 422) => {}
                    Some(500..=504) if !is_overloaded && server_errors < MAX_SERVER_ERRORS => {
                        server_errors += 1
                    }
                    _ => return Err(cause.context(format!("stopped at {name}"))),
                }
                Ok(Outcome::Failed(cause.to_string()))
            })?;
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

    async fn take(&self, name: &str, work: Work) -> Result<Outcome> {
        let put = |route| self.client.request(Method::PUT, &["collections", &self.collection, route]);
        match work {
            Work::Done(outcome) => Ok(outcome),
            Work::Record { body, digest } => {
                let request = put("document").query(&Which { name: name.into() });
                self.send(name, &digest, request.header(CONTENT_TYPE, "application/json").body(body)).await
            }
            Work::File { path, metadata } => {
                let query = Upload {
                    name: name.into(),
                    metadata: Some(serde_json::to_string(&metadata)?),
                    readers: None,
                };
                match tokio::fs::read(path).await {
                    Ok(bytes) => {
                        self.send(
                            name,
                            &file_digest(&bytes, &metadata),
                            put("file").query(&query).body(bytes),
                        )
                        .await
                    }
                    Err(cause) => Ok(Outcome::Failed(cause.to_string())),
                }
            }
        }
    }

    async fn send(&self, name: &str, digest: &str, upload: RequestBuilder) -> Result<Outcome> {
        if let Err(cause) = check_document_name(name) {
            return Ok(Outcome::Failed(cause.message));
        }
        let action = match self.client.documents(&self.collection, name, 1, true).await?.pop() {
            Some(stored) if stored.name == name && stored.digest == digest => return Ok(Outcome::Unchanged),
            Some(stored) if stored.name == name => Action::Update,
            _ => Action::Add,
        };
        if self.options.dry_run {
            return Ok(Outcome::Changed(action, None));
        }
        Ok(Outcome::Changed(action, Some(self.client.send(upload).await?)))
    }

    async fn prune(&self, seen: &Seen, report: &mut Report) -> Result<()> {
        let route = ["collections", &self.collection, "document"];
        let prune = async |document: DocumentInfo| {
            if seen.may_hold(&document.name) {
                return Ok(());
            }
            if !self.options.dry_run {
                match self
                    .client
                    .delete::<Deleted>(&route, &Deletion { name: document.name.clone(), hidden: true })
                    .await
                {
                    // Another run was first.
                    Err(cause) if Refused::status_of(&cause) == Some(404) => return Ok(()),
                    outcome => outcome?,
                };
            }
            report.record(document.name, Outcome::Changed(Action::Remove, None))
        };
        self.client.each_document(&self.collection, true, prune).await
    }
}
