//! The commands for the documents of a collection.

use super::{client::Client, output::Output};
use crate::api::documents::{Deleted, Deletion, Which};
use anyhow::Result;
use clap::{ArgGroup, Subcommand};
use llmgw_protocol::Passage;
use llmgw_service::{Removal, Removed};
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
    /// Delete a document, or all with a prefix or some metadata, with effect at once
    #[command(group(ArgGroup::new("which").args(["name", "prefix", "filter"]).required(true).multiple(true)))]
    Remove {
        /// The collection's path, name or id
        collection: String,
        /// As in `document list`
        #[arg(conflicts_with_all = ["prefix", "filter", "dry_run"])]
        name: Option<String>,
        /// Those whose names start so, such as hr/2019/
        #[arg(long)]
        prefix: Option<String>,
        /// Those that pass a metadata filter, such as '{"owner": "ada"}'
        #[arg(long, value_name = "JSON")]
        filter: Option<String>,
        /// Only say what the prefix or filter would delete
        #[arg(long)]
        dry_run: bool,
    },
}

fn removal_text(Removed { documents, names, dry_run }: &Removed) -> String {
    let mut lines: Vec<_> = names.iter().map(|name| name.replace('\n', "\\n")).collect();
    if *documents > names.len() as u64 {
        lines.push(format!("and {} more", documents - names.len() as u64));
    }
    let (verb, plural) =
        (if *dry_run { "would remove" } else { "removed" }, if *documents == 1 { "" } else { "s" });
    lines.push(format!("{verb} {documents} document{plural}"));
    lines.join("\n")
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
            Self::Remove { collection, name: None, prefix, filter, dry_run } => {
                let removal = Removal { hidden: filter.is_none(), prefix, filter, dry_run };
                let removed = client.delete(&["collections", &collection, "documents"], &removal).await?;
                out.either(&removed, || removal_text(&removed))
            }
            Self::Remove { collection, name: Some(name), .. } => {
                let deletion = Deletion { name, hidden: true };
                let deleted: Deleted =
                    client.delete(&["collections", &collection, "document"], &deletion).await?;
                out.field(&deleted, &deleted.name)
            }
        }
    }
}
