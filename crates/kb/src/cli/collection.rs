//! The commands for collections.

use super::{client::Client, output::Output, usage::Usage};
use crate::api::collections::RemoveOptions;
use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use llmgw_catalog::{CollectionSettings, DeclaredCollection};
use llmgw_service::{CollectionChange, CollectionInfo};
use std::time::Duration;

#[derive(Subcommand)]
pub enum Collection {
    /// Make a collection such as acme/support/tickets, and print its id
    Create {
        /// The path of its scope, and then its name
        path: String,
        /// Its embedding model
        #[arg(long)]
        model: String,
        /// Leave out passages of lower relevance, from 0 to 1
        #[arg(long, value_parser = threshold)]
        threshold: Option<f32>,
        /// A model on the rerank server
        #[arg(long)]
        reranker: Option<String>,
        /// Give as many sources as serve the question within N characters
        #[arg(long, value_name = "N")]
        context: Option<u32>,
        /// Keep the questions that found nothing for this long, such as 30d or 12h
        #[arg(long, value_name = "TIME")]
        keep_unanswered: Option<String>,
    },
    /// List the collections that the key may read
    List,
    /// Describe a collection
    Show {
        /// Its path, name or id
        collection: String,
    },
    /// Change a collection
    Set {
        /// Its path, name or id
        collection: String,
        /// Rename it
        #[arg(long)]
        name: Option<String>,
        /// Move it to another embedding model, while it keeps answering
        #[arg(long)]
        model: Option<String>,
        /// Return only when the move is done
        #[arg(long)]
        wait: bool,
        /// Leave out passages of lower relevance, from 0 to 1; or `none`
        #[arg(long)]
        threshold: Option<String>,
        /// A model on the rerank server, or `none`
        #[arg(long)]
        reranker: Option<String>,
        /// Give as many sources as serve the question within N characters; or `none`
        #[arg(long, value_name = "N")]
        context: Option<String>,
        /// Keep the questions that found nothing for this long, such as 30d or 12h; or `none`, which deletes them
        #[arg(long, value_name = "TIME")]
        keep_unanswered: Option<String>,
    },
    #[command(flatten)]
    Usage(Usage),
    /// Remove a collection
    Remove {
        /// Its path, name or id
        collection: String,
        /// Needed if it holds documents
        #[arg(long)]
        delete_documents: bool,
    },
}

fn threshold(text: &str) -> Result<f32> {
    let value = text.parse().unwrap_or(f32::NAN);
    ensure!((0.0..=1.0).contains(&value), "the threshold must be a number from 0 to 1, not {text:?}");
    Ok(value)
}

fn characters(text: &str) -> Result<u32> {
    text.parse().ok().with_context(|| format!("the context must be a number of characters, not {text:?}"))
}

impl Collection {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let columns = &[
            "path",
            "id",
            "model",
            "documents",
            "passages",
            "threshold",
            "reranker",
            "context",
            "keep_unanswered",
            "moving",
        ];
        let answer: CollectionInfo = match self {
            Self::Create { path, model, threshold, reranker, context, keep_unanswered } => {
                let new = DeclaredCollection {
                    path,
                    settings: CollectionSettings { model, threshold, reranker, context, keep_unanswered },
                };
                let made: CollectionInfo = client.post(&["collections"], &new).await?;
                return out.field(&made, &made.id);
            }
            Self::List => {
                return out.table(&client.get::<Vec<CollectionInfo>>(&["collections"]).await?, columns);
            }
            Self::Usage(command) => return command.run(client, out).await,
            Self::Show { collection } => client.get(&["collections", &collection]).await?,
            Self::Set {
                collection,
                name,
                model,
                wait,
                threshold: level,
                reranker,
                context,
                keep_unanswered,
            } => {
                let unless_none = |text: String| (text != "none").then_some(text);
                let threshold =
                    level.map(|it| unless_none(it).as_deref().map(threshold).transpose()).transpose()?;
                let context =
                    context.map(|it| unless_none(it).as_deref().map(characters).transpose()).transpose()?;
                let change = CollectionChange {
                    name,
                    model,
                    threshold,
                    reranker: reranker.map(unless_none),
                    context,
                    keep_unanswered: keep_unanswered.map(unless_none),
                };
                let changed = client.patch(&["collections", &collection], &change).await?;
                if wait { moved(client, changed).await? } else { changed }
            }
            Self::Remove { collection, delete_documents } => {
                client.delete(&["collections", &collection], &RemoveOptions { delete_documents }).await?
            }
        };
        out.table(&answer, columns)
    }
}

async fn moved(client: &Client, mut collection: CollectionInfo) -> Result<CollectionInfo> {
    while let Some(moving) = &collection.moving {
        if let Some(cause) = &moving.error {
            bail!("the move is stuck, and the service keeps trying: {cause}");
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
        collection = client.get(&["collections", &collection.id]).await?;
    }
    Ok(collection)
}
