//! The commands that show how a collection is used.

use super::{client::Client, output::Output};
use crate::api::usage::{Page, Top};
use anyhow::{Result, ensure};
use clap::Subcommand;
use llmgw_service::{CollectionInfo, DocumentUsage, Unanswered};
use reqwest::Method;
use serde::Serialize;

#[derive(Subcommand)]
pub enum Usage {
    /// List the documents that searches have given most often
    #[command(name = "usage")]
    MostUsed {
        /// Its path, name or id
        collection: String,
        /// How many, up to 1,000
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
    },
    /// List the documents that no search has given
    Unused {
        /// Its path, name or id
        collection: String,
    },
    /// List the questions that found nothing, if the collection keeps them
    Unanswered {
        /// Its path, name or id
        collection: String,
    },
}

impl Usage {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let get = |collection: &str, list| client.request(Method::GET, &["collections", collection, list]);
        match self {
            Self::MostUsed { collection, limit } => {
                let request = get(&collection, "usage").query(&Top { limit: Some(limit) });
                dated_table(
                    out,
                    &client.send::<Vec<DocumentUsage>>(request).await?,
                    &["name", "uses"],
                    "last_used",
                )
            }
            Self::Unused { collection } => {
                let mut all = Vec::<DocumentUsage>::new();
                loop {
                    let from = all.last().map(|last| format!("{}\0", last.name)).unwrap_or_default();
                    let page: Vec<_> =
                        client.send(get(&collection, "unused").query(&Page { from, limit: None })).await?;
                    if page.is_empty() {
                        return dated_table(out, &all, &["name"], "updated");
                    }
                    all.extend(page);
                }
            }
            Self::Unanswered { collection } => {
                let questions: Vec<Unanswered> = client.send(get(&collection, "unanswered")).await?;
                // An empty list would read as if every question had been answered.
                let CollectionInfo { path, settings, .. } = client.get(&["collections", &collection]).await?;
                ensure!(
                    settings.keep_unanswered.is_some(),
                    "{path} keeps no questions; turn that on with `llmgw-kb collection set {path} --keep-unanswered 30d`"
                );
                dated_table(out, &questions, &["question", "times"], "last_asked")
            }
        }
    }
}

/// The last column is `time`, which people are shown as a date.
fn dated_table(out: Output, records: &[impl Serialize], columns: &[&str], time: &str) -> Result<()> {
    let mut records = records.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
    for record in records.iter_mut().filter(|_| !out.json) {
        if let Some(seconds) = record[time].as_i64() {
            record[time] = jiff::Timestamp::from_second(seconds)?.to_string().into();
        }
    }
    out.table(&records, &[columns, &[time]].concat())
}
