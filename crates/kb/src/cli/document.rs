//! The commands for the documents of a collection.

use super::{client::Client, output::Output};
use crate::api::documents::{Deleted, Deletion, Which};
use anyhow::Result;
use clap::Subcommand;
use llmgw_protocol::Passage;
use reqwest::Method;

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
    let page = match (passage.page, passage.last_page) {
        (Some(first), Some(last)) => format!(", pages {first} to {last}"),
        (Some(page), None) => format!(", page {page}"),
        (None, _) => String::new(),
    };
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
                client.each_document(&collection, false, keep).await?;
                out.table(&documents, &["name", "passages", "metadata"])
            }
            Self::Show { collection, name } => {
                let request = client.request(Method::GET, &["collections", &collection, "document"]);
                let passages: Vec<Passage> = client.send(request.query(&Which { name })).await?;
                out.either(&passages, || {
                    passages.iter().map(|it| passage_text(it, "")).collect::<Vec<_>>().join("\n")
                })
            }
            Self::Remove { collection, name } => {
                let deleted: Deleted = client
                    .delete(&["collections", &collection, "document"], &Deletion { name, hidden: true })
                    .await?;
                out.field(&deleted, &deleted.name)
            }
        }
    }
}
