//! The commands for collections and their documents.

use super::{client::Client, output::Output};
use crate::{
    api::collections::CollectionChange,
    catalog::{CollectionSettings, DeclaredCollection},
};
use anyhow::{Result, bail, ensure};
use clap::Subcommand;
use llmgw_protocol::Passage;
use reqwest::Method;
use serde_json::{Value, json};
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
    },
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

impl Collection {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let answer = match self {
            Self::Create { path, model, threshold, reranker } => {
                let new =
                    DeclaredCollection { path, settings: CollectionSettings { model, threshold, reranker } };
                return out.field(&client.post(&["collections"], &new).await?, "id");
            }
            Self::List => client.get(&["collections"]).await?,
            Self::Show { collection } => client.get(&["collections", &collection]).await?,
            Self::Set { collection, name, model, wait, threshold: level, reranker } => {
                let unless_none = |text: String| (text != "none").then_some(text);
                let threshold =
                    level.map(|it| unless_none(it).as_deref().map(threshold).transpose()).transpose()?;
                let change = CollectionChange { name, model, threshold, reranker: reranker.map(unless_none) };
                let changed = client.patch(&["collections", &collection], &change).await?;
                if wait { moved(client, changed).await? } else { changed }
            }
            Self::Remove { collection, delete_documents } => {
                client
                    .delete(&["collections", &collection], &[("delete_documents", delete_documents)])
                    .await?
            }
        };
        out.table(
            &answer,
            &["path", "id", "model", "documents", "passages", "threshold", "reranker", "moving"],
        )
    }
}

async fn moved(client: &Client, mut collection: Value) -> Result<Value> {
    while !collection["moving"].is_null() {
        if let Some(cause) = collection["moving"]["error"].as_str() {
            bail!("the move is stuck, and the service keeps trying: {cause}");
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
        collection = client.get(&["collections", collection["id"].as_str().unwrap_or_default()]).await?;
    }
    Ok(collection)
}

#[derive(Subcommand)]
pub enum Document {
    /// List a collection's documents
    List {
        /// The collection's path, name or id
        collection: String,
    },
    /// Print a document's passages
    Show {
        /// The collection's path, name or id
        collection: String,
        /// As in `document list`
        name: String,
    },
    /// Delete a document, with effect at once
    Remove {
        /// The collection's path, name or id
        collection: String,
        /// As in `document list`
        name: String,
    },
}

/// A passage under its source and page.
pub fn passage_text(passage: &Passage, note: &str) -> String {
    let page = passage.page.map(|page| format!(", page {page}")).unwrap_or_default();
    let url = passage.url.as_ref().map(|url| format!(", {url}")).unwrap_or_default();
    format!(
        "{}#{}{page}{note}{url}\n    {}\n",
        passage.document,
        passage.ord,
        passage.text.replace('\n', "\n    ")
    )
}

impl Document {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        match self {
            Self::List { collection } => {
                let mut documents = Vec::new();
                let keep = async |document| {
                    documents.push(document);
                    Ok(())
                };
                client.each_document(&collection, keep).await?;
                out.table(&json!(documents), &["name", "passages", "metadata"])
            }
            Self::Show { collection, name } => {
                let request = client.request(Method::GET, &["collections", &collection, "document"]);
                let passages: Vec<Passage> = client.send(request.query(&[("name", name)])).await?;
                out.either(&passages, || {
                    passages.iter().map(|it| passage_text(it, "")).collect::<Vec<_>>().join("\n")
                })
            }
            Self::Remove { collection, name } => out.field(
                &client.delete(&["collections", &collection, "document"], &[("name", name)]).await?,
                "name",
            ),
        }
    }
}
