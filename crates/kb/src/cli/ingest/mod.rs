//! `llmgw-kb ingest`: makes a collection hold what some folders, repositories, buckets and sites hold.
//!
//! The service knows each document's digest and version, so a run needs no state of its own to resume.

mod exclude;
mod fetching;
mod place;
mod queue;
mod remote;
mod removal;
mod report;
mod run;
mod schedule;
mod seen;
mod stored;
mod url_base;
mod vectors;
mod version;
mod walk;

use super::{client::Client, output::Output};
use anyhow::{Context, Result, anyhow};
use exclude::Exclusion;
use place::Place;
use schedule::Stop;
use serde_json::Value;
use std::{ffi::OsString, time::Duration};
use url_base::UrlBase;

#[derive(clap::Args)]
pub struct Ingest {
    /// Its path, name or id
    collection: String,
    /// Files, folders, `git+https://HOST/REPO#BRANCH:FOLDER` (or git+ssh, git+file), `s3://BUCKET/FOLDER`, or the
    /// address of a site or its sitemap. A document's name is its path below the folder given
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<OsString>,
    /// Keep these documents apart from all others, as NAME/PATH, and record how the run went
    #[arg(long, value_name = "NAME", value_parser = source_name)]
    source: Option<String>,
    /// Remove the source's documents that are gone. Without --source, all the documents that are not under these
    /// paths
    #[arg(long)]
    prune: bool,
    /// Go on even if that removes most of the source's documents
    #[arg(long, requires = "source", conflicts_with = "every")]
    force: bool,
    /// Leave out the files and folders that match, such as `*.log` or `/drafts`
    #[arg(long, value_name = "GLOB", value_parser = Exclusion::parse)]
    exclude: Vec<Exclusion>,
    /// Run again at this interval, such as 15m, until stopped
    #[arg(long, value_name = "TIME", value_parser = schedule::interval, conflicts_with = "dry_run")]
    every: Option<Duration>,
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

fn source_name(name: &str) -> Result<String> {
    llmgw_catalog::check_source_name(name).map(|()| name.into()).map_err(|cause| anyhow!(cause.message))
}

impl Ingest {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        // Not by clap, whose errors quote the argument and so would show a password.
        let places = || self.paths.iter().map(|path| Place::parse(path)).collect::<Result<Vec<_>>>();
        let (first, stop) = (places()?, Stop::on_signals()?);
        match self.every {
            None => run::once(&self, first, client, out, &stop).await,
            Some(interval) => {
                schedule::repeat(interval, &stop, async || {
                    run::once(&self, places()?, client, out, &stop).await
                })
                .await;
                Ok(())
            }
        }
    }
}
