//! The commands for the sources of `ingest --source`.

use super::{client::Client, output::Output};
use crate::api::sources::SourceName;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use llmgw_service::SourceInfo;
use serde_json::json;

#[derive(clap::Subcommand)]
pub enum Source {
    /// List a collection's sources, with their last runs
    List {
        /// Its path, name or id
        collection: String,
    },
    /// Forget where a source is and how its last run went. Its documents stay
    Forget {
        /// Its path, name or id
        collection: String,
        /// As given to `ingest --source`
        name: String,
    },
}

impl Source {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        match self {
            Self::List { collection } if out.json => out.table(&client.sources(&collection).await?, &[]),
            Self::List { collection } => {
                let time = |seconds| Timestamp::from_second(seconds).ok().map(|it| it.to_string());
                let row = |SourceInfo { name, locations, finished, succeeded, last_run }| {
                    json!({
                        "name": name, "locations": locations, "last_run": time(finished),
                        "last_success": succeeded.and_then(time),
                        "failed": last_run.as_ref().map(|it| it.failed), "error": last_run.and_then(|it| it.error),
                    })
                };
                let rows: Vec<_> = client.sources(&collection).await?.into_iter().map(row).collect();
                out.table(&rows, &["name", "locations", "last_run", "last_success", "failed", "error"])
            }
            Self::Forget { collection, name } => {
                ensure!(
                    client.sources(&collection).await?.iter().any(|it| it.name == name),
                    "no source {name:?}"
                );
                let forgotten: SourceName =
                    client.delete(&["collections", &collection, "sources"], &SourceName { name }).await?;
                out.field(&forgotten, &forgotten.name)
            }
        }
    }
}
