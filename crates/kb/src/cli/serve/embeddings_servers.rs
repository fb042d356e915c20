//! `--embeddings-server`: the servers that a model can name, each with a key of its own.

use crate::cli::environment::{bearer, setting};
use anyhow::{Context, Result, ensure};
use llmgw_service::{BUILT_IN, Embeddings, upstream::Upstream};
use std::collections::BTreeMap;

/// A server's name cannot lead out of the prefix, so no other secret can be taken for its key.
pub fn embeddings_key_variable(server: &str) -> String {
    format!("LLMGW_KB_EMBEDDINGS_KEY_{}", server.to_ascii_uppercase().replace('-', "_"))
}

/// Each entry is `NAME=URL`.
pub fn open(
    entries: &[String],
    batch_size: usize,
    concurrency: usize,
) -> Result<BTreeMap<String, Embeddings>> {
    let mut servers = BTreeMap::new();
    for entry in entries.iter().map(|entry| entry.trim()).filter(|entry| !entry.is_empty()) {
        // Without capitals and underscores, no two names share a variable.
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        let (name, url) = entry
            .split_once('=')
            .filter(|(name, _)| is_name(name))
            .context("write NAME=URL, with a name of small letters, digits and hyphens")?;
        ensure!(name != BUILT_IN, "{BUILT_IN} is the name of the built-in embedder");
        let variable = embeddings_key_variable(name);
        let key = setting(&variable);
        key.as_deref().map(bearer).transpose().context(variable)?;
        let server = Upstream::new(url, "embeddings", key).with_context(|| name.to_owned())?;
        let earlier = servers.insert(name.to_owned(), Embeddings::Server { server, batch_size, concurrency });
        ensure!(earlier.is_none(), "{name} is given twice");
    }
    Ok(servers)
}
