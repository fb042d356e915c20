//! `llmgw-kb serve`: builds the service from its flags, and runs it.

pub mod embeddings_servers;
mod index_folder;
mod listen;
mod logging;
mod memory;
mod reread;
mod secrets;
mod tls;
mod traces;

use super::{environment::setting, manifest};
use crate::api::{self, console::GatewayUrl};
use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use llmgw_catalog::Manifest;
use llmgw_service::{
    AuditDestination, Embeddings, Postgres, Reranker, Secrets, Server, Service, Settings, Sqlite, Store,
    upstream::Upstream,
};
use logging::Logging;
use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tls_listener::rustls::TlsAcceptor;

#[derive(clap::Args)]
#[command(after_help = "Secrets come from the environment: LLMGW_KB_ADMIN_KEY (required), \
    LLMGW_KB_GATEWAY_SECRET, LLMGW_KB_EMBEDDINGS_KEY and LLMGW_KB_RERANK_KEY. To rotate either of the \
    first two, add _PREVIOUS to its name for a second secret, or _FILE for a file of secrets, one a line, that is \
    read again when it changes.\n\n\
    The built-in embedder keeps its models below HF_HOME, and fetches them from HF_ENDPOINT, with HF_TOKEN if \
    they are private.")]
pub struct Serve {
    /// The folder of the embedded store
    #[arg(long, value_name = "DIR", required_unless_present = "database", conflicts_with_all = ["database", "read_database"])]
    data: Option<PathBuf>,
    /// A postgres:// URL, to keep everything in Postgres instead
    #[arg(long, value_name = "URL", env = "LLMGW_KB_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// A read replica, from which searches read the text of their passages
    #[arg(long, value_name = "URL", env = "LLMGW_KB_READ_DATABASE", hide_env_values = true)]
    read_database: Option<String>,
    /// Connections for reading, to each database. Writes and upkeep take 5 more
    #[arg(long, value_name = "N", default_value = "16")]
    database_connections: NonZeroUsize,
    /// The memory budget, such as 4GiB [default: the container's limit, or else the machine's memory]
    #[arg(long, value_name = "SIZE", env = "LLMGW_KB_MEMORY", value_parser = memory::parse)]
    memory: Option<ByteSize>,
    /// The folder of the indexes, which can be built again from the store [default: indexes in the data folder, or with Postgres ~/.cache/llmgw/indexes]
    #[arg(long, value_name = "DIR", env = "LLMGW_KB_INDEX_DIR")]
    index_dir: Option<PathBuf>,
    /// Load the indexes, as far as the budget allows, before /readyz succeeds
    #[arg(long, env = "LLMGW_KB_WARM", value_parser = BoolishValueParser::new())]
    warm: bool,
    /// Searches in progress, beyond which one gets a 503
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    max_searches: u16,
    /// The address to listen on
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    tls: tls::Tls,
    /// The gateway as a browser reaches it, so that the console can show answers too
    #[arg(long, value_name = "URL", env = "LLMGW_KB_GATEWAY_URL")]
    gateway_url: Option<GatewayUrl>,
    /// A file in the format of `apply`. What it declares is made true before serving, and the rest is left alone
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An OpenAI-compatible server, ending in /v1. Without one, the service embeds by itself
    #[arg(long, value_name = "URL")]
    embeddings_url: Option<String>,
    /// Another such server, for the models added with `--server NAME`. Its key is in LLMGW_KB_EMBEDDINGS_KEY_NAME
    #[arg(
        long,
        value_name = "NAME=URL",
        env = "LLMGW_KB_EMBEDDINGS_SERVERS",
        hide_env_values = true,
        value_delimiter = ','
    )]
    embeddings_server: Vec<String>,
    /// The most texts in one call to an embeddings server
    #[arg(long, value_name = "N", default_value = "32")]
    embeddings_batch: NonZeroUsize,
    /// How many calls to each an ingest makes at once
    #[arg(long, value_name = "N", default_value = "4")]
    embeddings_concurrency: NonZeroUsize,
    /// A server with vLLM's /v1/rerank, ending in /v1, or TEI's own address [default: the embeddings URL]
    #[arg(long, value_name = "URL")]
    rerank_url: Option<String>,
    /// How long a search waits for the reranker
    #[arg(long, value_name = "MS", default_value_t = 1000)]
    rerank_timeout_ms: u64,
    /// How long reading one file may take
    #[arg(long, value_name = "MS", default_value_t = 120_000)]
    read_timeout_ms: u64,
    /// How long to keep serving after SIGTERM, with /readyz failing
    #[arg(long, value_name = "N", default_value_t = 0)]
    drain_seconds: u64,
    /// The file to which the audit log is added, `-` for standard output, or `off`
    #[arg(long, value_name = "FILE", env = "LLMGW_KB_AUDIT_LOG", default_value = "-")]
    audit_log: PathBuf,
    #[command(flatten)]
    logging: Logging,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        self.logging.start();
        let _traces = traces::start()?;
        // Each waiting request holds a socket. Out of them, the service could not accept the administrator's.
        rlimit::increase_nofile_limit(u64::MAX).ok();
        let config = self.config.as_deref().map(manifest::read).transpose()?;
        let (sources, tls) = (secrets::Sources::read()?, self.tls.acceptor()?);
        let settings = self.settings(sources.secrets.clone())?;
        let service = Arc::new(self.open(settings).await?);
        let served = async {
            if let Some(config) = config {
                configure(&service, &sources.admin_key, config).await.context("--config")?;
            }
            sources.follow()?;
            self.serve(&service, tls).await
        };
        let served = served.await;
        let closed = service.close().await;
        served.and(closed.context("cannot close the store"))
    }

    async fn serve(&self, service: &Arc<Service>, tls: Option<TlsAcceptor>) -> Result<()> {
        let mut background = service.start().await?;
        let router = traces::around(api::router(service.clone(), self.gateway_url.clone()));
        let drain = Duration::from_secs(self.drain_seconds);
        let served = listen::until_stopped(&self.listen, tls, router, service, drain).await;
        background.shutdown().await;
        served
    }

    async fn open(&self, settings: Settings) -> Result<Service> {
        let store = self.store().await?;
        // Only now is the data folder locked, so that an older release cannot be using them.
        self.data.as_deref().inspect(|data| index_folder::remove_snapshots(data));
        let folder = settings.index_folder.as_ref().map_or("the heap".into(), |it| it.display().to_string());
        tracing::info!(memory = %ByteSize(settings.memory as u64), indexes = folder, "starting");
        Service::new(store, settings)
            .with_context(|| format!("cannot keep indexes in {folder} (--index-dir)"))
    }

    async fn store(&self) -> Result<Box<dyn Store>> {
        if let Some(folder) = &self.data {
            return Ok(Box::new(Sqlite::open(folder)?));
        }
        let primary = Server::parse(self.database.as_deref().unwrap_or_default()).context("--database")?;
        let replica =
            self.read_database.as_deref().map(Server::parse).transpose().context("--read-database")?;
        Ok(Box::new(
            Postgres::open(primary, replica, self.database_connections.get()).await.context("--database")?,
        ))
    }

    fn settings(&self, secrets: Arc<Secrets>) -> Result<Settings> {
        let embeddings_key = setting("LLMGW_KB_EMBEDDINGS_KEY");
        let embeddings = match &self.embeddings_url {
            Some(url) => Embeddings::Server {
                server: Upstream::new(url, "embeddings", embeddings_key.clone())
                    .context("--embeddings-url")?,
                batch_size: self.embeddings_batch.get(),
                concurrency: self.embeddings_concurrency.get(),
            },
            None => Embeddings::Builtin,
        };
        let rerank_server = match (&self.rerank_url, &self.embeddings_url) {
            (Some(url), _) => {
                Some(Upstream::new(url, "rerank", setting("LLMGW_KB_RERANK_KEY")).context("--rerank-url")?)
            }
            (None, Some(url)) => Some(Upstream::new(url, "rerank", embeddings_key)?),
            (None, None) => None,
        };
        let index_folder = self.index_dir.clone().or_else(|| self.data.as_deref().map(index_folder::within));
        let audit_log = match self.audit_log.to_str() {
            Some("-") => AuditDestination::StandardOutput,
            Some("off") => AuditDestination::Off,
            _ => AuditDestination::File(self.audit_log.clone()),
        };
        audit_log
            .check()
            .with_context(|| format!("cannot write to {} (--audit-log)", self.audit_log.display()))?;
        Ok(Settings {
            audit_log,
            secrets,
            embeddings,
            embeddings_servers: embeddings_servers::open(
                &self.embeddings_server,
                self.embeddings_batch.get(),
                self.embeddings_concurrency.get(),
            )
            .context("--embeddings-server")?,
            reranker: rerank_server
                .map(|server| Reranker::new(server, Duration::from_millis(self.rerank_timeout_ms))),
            memory: self.memory.map_or_else(memory::detect, Ok)?.0.min(isize::MAX as u64) as usize,
            max_searches: self.max_searches.into(),
            index_folder: index_folder.or_else(index_folder::in_user_cache),
            warm: self.warm,
            reader: this_program()?,
            read_time_limit: Duration::from_millis(self.read_timeout_ms),
        })
    }
}

async fn configure(service: &Service, admin_key: &str, config: Manifest) -> Result<()> {
    let admin = service.authenticate(admin_key, None).await?.into_admin()?;
    Ok(service.configure(&admin, &config).await?)
}

/// On Linux, still this version after an upgrade has replaced the file.
fn this_program() -> Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    Ok(if running.exists() { running.into() } else { std::env::current_exe()? })
}
