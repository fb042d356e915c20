//! `llmgw-kb apply`, and reading its file.

use super::{client::Client, output::Output, text_file::read_text};
use crate::api::tenancy::ApplyOptions;
use anyhow::{Context, Result};
use llmgw_catalog::{Change, Manifest};
use reqwest::Method;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Apply {
    /// YAML or JSON; `llmgw-kb schema` describes it
    file: PathBuf,
    #[command(flatten)]
    options: ApplyOptions,
}

pub fn read(file: &Path) -> Result<Manifest> {
    let parse = || anyhow::Ok(serde_yaml_ng::from_str(&read_text(file)?)?);
    parse().with_context(|| file.display().to_string())
}

impl Apply {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let request = client.request(Method::POST, &["apply"]).query(&self.options).json(&read(&self.file)?);
        let changes: Vec<Change> =
            client.send(request).await.with_context(|| self.file.display().to_string())?;
        match changes.is_empty() {
            true => out.either(&changes, || "Nothing to change.".into()),
            false => out.table(&changes, &["action", "kind", "name"]),
        }
    }
}
