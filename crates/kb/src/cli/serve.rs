//! `llmgw-kb serve`: builds the service, listens, and shuts down gracefully.

use super::{client::setting, manifest};
use crate::{
    api::{self, console::GatewayUrl},
    catalog::hash_secret,
    embedding::{Builtin, Embedder, Remote},
    search::Reranker,
    service::Service,
    store::{Embedded, Postgres, Server, Store},
    upstream::Upstream,
};
use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

/// How long open requests get to finish. A document that is cut off is not stored.
const GRACE: Duration = Duration::from_secs(20);
const SHORT_SECRET: usize = 16;

#[derive(clap::Args)]
#[command(after_help = "Secrets come from the environment: LLMGW_KB_ADMIN_KEY (required), \
    LLMGW_KB_GATEWAY_SECRET, LLMGW_KB_EMBEDDINGS_KEY and LLMGW_KB_RERANK_KEY.")]
pub struct Serve {
    /// The folder of the embedded store
    #[arg(long, value_name = "DIR", required_unless_present = "database", conflicts_with_all = ["database", "read_database"])]
    data: Option<PathBuf>,
    /// A postgres:// URL, to keep everything in Postgres with pgvector instead
    #[arg(long, value_name = "URL", env = "LLMGW_KB_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// A read replica for searches, which then lag as it does
    #[arg(long, value_name = "URL", env = "LLMGW_KB_READ_DATABASE", hide_env_values = true)]
    read_database: Option<String>,
    /// Connections for reading, to each database. Writes and upkeep take 5 more
    #[arg(long, value_name = "N", default_value = "16")]
    database_connections: NonZeroUsize,
    /// Searches in progress, beyond which one gets a 503
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..))]
    max_searches: u16,
    /// The address to listen on
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The gateway as a browser reaches it, so that the console can show answers too
    #[arg(long, value_name = "URL", env = "LLMGW_KB_GATEWAY_URL")]
    gateway_url: Option<GatewayUrl>,
    /// A file to `apply` before serving
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An OpenAI-compatible server, ending in /v1. Without one, the service embeds by itself
    #[arg(long, value_name = "URL")]
    embeddings_url: Option<String>,
    /// The most texts in one call to it
    #[arg(long, value_name = "N", default_value = "32")]
    embeddings_batch: NonZeroUsize,
    /// How many calls to it an ingest makes at once
    #[arg(long, value_name = "N", default_value = "4")]
    embeddings_concurrency: NonZeroUsize,
    /// A server with vLLM's /v1/rerank, ending in /v1 [default: the embeddings URL]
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
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
        let config = self.config.as_deref().map(manifest::read).transpose()?;
        let service = Arc::new(self.service().await?);
        if let Some(config) = config {
            let changes = service.apply(&config, false, false).await.context("--config")?;
            tracing::info!("the configuration made {} changes", changes.len());
        }
        // Loading a model takes longer than the filter waits for its first question.
        for model in service.store.catalog().await?.models.iter() {
            if let Err(cause) = service.embedder.window(&model.settings.name, model.settings.max_tokens).await
            {
                tracing::warn!("cannot load {}: {cause}", model.settings.name);
            }
        }
        tokio::spawn(service.clone().run_moves());
        self.listen(service.clone()).await?;
        Ok(service.store.flush().await?)
    }

    async fn store(&self) -> Result<Box<dyn Store>> {
        if let Some(folder) = &self.data {
            return Ok(Box::new(Embedded::open(folder)?));
        }
        let primary = Server::parse(self.database.as_deref().unwrap_or_default()).context("--database")?;
        let replica =
            self.read_database.as_deref().map(Server::parse).transpose().context("--read-database")?;
        Ok(Box::new(
            Postgres::open(primary, replica, self.database_connections.get()).await.context("--database")?,
        ))
    }

    async fn service(&self) -> Result<Service> {
        let admin_key =
            setting("LLMGW_KB_ADMIN_KEY").context("set LLMGW_KB_ADMIN_KEY to a long random secret")?;
        let gateway_secret = setting("LLMGW_KB_GATEWAY_SECRET");
        ensure!(
            gateway_secret.as_ref() != Some(&admin_key),
            "LLMGW_KB_GATEWAY_SECRET must not be the admin key"
        );
        if gateway_secret.iter().chain([&admin_key]).any(|secret| secret.len() < SHORT_SECRET) {
            tracing::warn!("a secret of fewer than {SHORT_SECRET} characters can be guessed");
        }
        let embeddings_key = setting("LLMGW_KB_EMBEDDINGS_KEY");
        let embedder: Box<dyn Embedder> = match &self.embeddings_url {
            Some(url) => Box::new(Remote::new(
                Upstream::new(url, "embeddings", embeddings_key.clone()).context("--embeddings-url")?,
                self.embeddings_batch.get(),
                self.embeddings_concurrency.get(),
            )),
            None => Box::new(Builtin::default()),
        };
        let rerank_server = match (&self.rerank_url, &self.embeddings_url) {
            (Some(url), _) => {
                Some(Upstream::new(url, "rerank", setting("LLMGW_KB_RERANK_KEY")).context("--rerank-url")?)
            }
            (None, Some(url)) => Some(Upstream::new(url, "rerank", embeddings_key)?),
            (None, None) => None,
        };
        Ok(Service {
            store: self.store().await?,
            embedder,
            reranker: rerank_server
                .map(|server| Reranker { server, timeout: Duration::from_millis(self.rerank_timeout_ms) }),
            metrics: Default::default(),
            moves: Default::default(),
            admin_hash: hash_secret(&admin_key),
            gateway_hash: gateway_secret.as_deref().map(hash_secret),
            gateway_url: self.gateway_url.clone(),
            read_time_limit: Duration::from_millis(self.read_timeout_ms),
            is_draining: false.into(),
            editing: Default::default(),
        })
    }

    async fn listen(&self, service: Arc<Service>) -> Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (stop, stopped) = oneshot::channel();
        let serving = axum::serve(listener, api::router(service.clone(), self.max_searches.into()))
            .with_graceful_shutdown(async { stopped.await.unwrap_or(()) });
        let stopping = async {
            let drain =
                tokio::select! { _ = terminate.recv() => self.drain_seconds, _ = interrupt.recv() => 0 };
            tracing::info!("shutting down");
            service.is_draining.store(true, Ordering::Relaxed);
            tokio::time::sleep(Duration::from_secs(drain)).await;
            stop.send(()).ok();
            tokio::time::sleep(GRACE).await;
            tracing::warn!("cutting off the requests that are still open");
        };
        tokio::select! { served = serving => served?, () = stopping => {} }
        Ok(())
    }
}
