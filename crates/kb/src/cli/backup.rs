//! `llmgw-kb export` and `import`.

use super::{client::Client, limits::IMPORT_CONCURRENCY, output::Output};
use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use llmgw_service::Entry;
use reqwest::Method;
use serde::Serialize;
use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Export {
    /// Where to write. An older file is replaced only by a whole backup
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Import {
    /// A file that `export` wrote
    file: PathBuf,
}

fn lines(file: &Path) -> Result<impl Iterator<Item = std::io::Result<Vec<u8>>> + use<>> {
    let lines = BufReader::new(File::open(file)?).split(b'\n');
    Ok(lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty())))
}

/// The number of documents, if the backup is whole.
fn check(file: &Path) -> Result<u64> {
    let mut entries = lines(file)?.zip(1u64..).map(|(line, number)| {
        let line = line?;
        let entry = serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line));
        entry
            .with_context(|| format!("line {number} is cut off, or not of a backup that this llmgw-kb reads"))
    });
    ensure!(matches!(entries.next().transpose()?, Some(Entry::Catalog { .. })), "it is not a backup");
    let mut found = 0;
    loop {
        match entries.next().transpose()? {
            Some(Entry::Document { .. }) => found += 1,
            Some(Entry::End { documents }) if documents == found && entries.next().is_none() => {
                return Ok(found);
            }
            Some(Entry::Failed { cause }) => bail!("the export broke off: {cause}"),
            _ => bail!("it is not whole: it is cut off, or lines were added or removed"),
        }
    }
}

#[derive(Serialize)]
struct Summary {
    documents: u64,
}

fn report(out: Output, verb: &str, documents: u64) -> Result<()> {
    out.either(&Summary { documents }, || format!("{verb} the configuration and {documents} documents."))
}

impl Export {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        ensure!(!self.file.exists() || self.file.is_file(), "{} is not a regular file", self.file.display());
        let partial = self.file.with_added_extension("partial");
        let saved = save(client, &partial, &self.file).await;
        fs::remove_file(&partial).ok();
        report(out, "Exported", saved.with_context(|| self.file.display().to_string())?)
    }
}

async fn save(client: &Client, partial: &Path, whole: &Path) -> Result<u64> {
    let mut response = client.open(client.request(Method::GET, &["export"])).await?;
    // It holds every tenant's text.
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(partial)?;
    while let Some(bytes) = client.unless_frozen(response.chunk()).await? {
        file.write_all(&bytes)?;
    }
    file.sync_all()?;
    let documents = check(partial)?;
    fs::rename(partial, whole)?;
    Ok(documents)
}

impl Import {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let documents = check(&self.file).with_context(|| self.file.display().to_string())?;
        let bar = ProgressBar::new(documents + 2);
        let send = async |line: std::io::Result<Vec<u8>>| {
            client
                .send::<()>(client.request(Method::POST, &["import"]).body(line?))
                .await
                .inspect(|()| bar.inc(1))
        };
        let mut lines = lines(&self.file)?;
        send(lines.next().context("it has changed meanwhile")?).await?;
        let sending = stream::iter(lines).map(send).buffer_unordered(IMPORT_CONCURRENCY);
        sending.try_collect::<()>().await.context("stopped; run it again to finish")?;
        bar.finish_and_clear();
        report(out, "Imported", documents)
    }
}
