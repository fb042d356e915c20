//! The parts of a running service, and what all its use cases share.

use crate::{
    capacity::Capacity,
    embedding::{Embedder, Embeddings},
    error::{Error, Kind, Result},
    indexes::Indexes,
    metrics::Metrics,
    reading::Reader,
    rerank::Reranker,
    session::{Session, tenant_of, unknown_key},
    tally::Tally,
};
use llmgw_catalog::{Catalog, Credentials, hash_secret};
use llmgw_protocol::Identity;
use llmgw_store::Store;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};
use tokio::sync::Notify;

/// For this long a request uses the catalog that it was authenticated by. A slower one is checked again.
const FRESH: Duration = Duration::from_millis(250);

pub struct Settings {
    pub admin_key: String,
    pub gateway_secret: Option<String>,
    pub embeddings: Embeddings,
    pub reranker: Option<Reranker>,
    /// The memory budget, in bytes.
    pub memory: usize,
    pub max_searches: usize,
    /// Without it, indexes are on the heap and are built anew at each start.
    pub index_folder: Option<PathBuf>,
    /// Whether the service is ready only once it has loaded the collections.
    pub warm: bool,
    /// A program that takes [`crate::reading::CHILD_COMMAND`].
    pub reader: PathBuf,
    pub read_time_limit: Duration,
}

pub struct Service {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) indexes: Indexes,
    pub(crate) embedder: Box<dyn Embedder>,
    pub(crate) reranker: Option<Reranker>,
    pub(crate) reader: Reader,
    pub(crate) capacity: Arc<Capacity>,
    pub metrics: Arc<Metrics>,
    /// Tells the background tasks that the catalog was changed here.
    pub(crate) edited: Notify,
    /// Why a move is stuck, by the id of the generation being filled.
    pub(crate) stuck_moves: Mutex<HashMap<String, Error>>,
    pub(crate) tally: Tally,
    pub(crate) is_warming: AtomicBool,
    is_draining: AtomicBool,
    /// Hashes are compared, so the time that a comparison takes says nothing of the secret.
    admin_hash: String,
    gateway_hash: Option<String>,
}

impl Service {
    /// Fails if the folder for indexes cannot be used.
    pub fn new(store: Box<dyn Store>, settings: Settings) -> std::io::Result<Self> {
        let (store, metrics) = (Arc::<dyn Store>::from(store), Arc::<Metrics>::default());
        let capacity = Arc::new(Capacity::new(settings.memory, settings.max_searches));
        Ok(Self {
            indexes: Indexes::new(
                store.clone(),
                capacity.clone(),
                metrics.clone(),
                settings.index_folder.as_deref(),
            )?,
            embedder: settings.embeddings.embedder(capacity.clone()),
            reranker: settings.reranker,
            reader: Reader {
                program: settings.reader,
                time_limit: settings.read_time_limit,
                capacity: capacity.clone(),
            },
            store,
            capacity,
            metrics,
            edited: Notify::new(),
            stuck_moves: Mutex::default(),
            tally: Tally::default(),
            is_warming: settings.warm.into(),
            is_draining: false.into(),
            admin_hash: hash_secret(&settings.admin_key),
            gateway_hash: settings.gateway_secret.as_deref().map(hash_secret),
        })
    }

    pub fn is_admin_key(&self, token: &str) -> bool {
        hash_secret(token) == self.admin_hash
    }

    pub async fn authenticate(&self, token: &str, project: Option<String>) -> Result<Session> {
        let (hash, began) = (hash_secret(token), Instant::now());
        let catalog = self.store.catalog().await?;
        let credentials = if hash == self.admin_hash {
            Credentials::Admin
        } else if self.gateway_hash.as_ref() == Some(&hash) {
            Credentials::Gateway
        } else {
            Credentials::Key(catalog.keys.get(&hash).ok_or_else(unknown_key)?.clone())
        };
        let is_counted = !matches!(credentials, Credentials::Admin);
        let body = is_counted.then(|| Arc::new(self.capacity.requests.empty(tenant_of(&credentials)).into()));
        Ok(Session { credentials, project, identity: None, catalog, began, body })
    }

    /// For a request whose headers say all about its caller: it fails at once unless they make one.
    pub async fn authenticate_caller(
        &self,
        token: &str,
        project: Option<String>,
        identity: Option<Identity>,
    ) -> Result<Session> {
        if identity.is_some() && self.gateway_hash != Some(hash_secret(token)) {
            return Err(llmgw_catalog::Error::untrusted_gateway().into());
        }
        let session = Session { identity, ..self.authenticate(token, project).await? };
        session.caller()?;
        Ok(session)
    }

    /// A client that holds its request open must not keep the rights that it had at the start.
    pub(crate) async fn catalog_for(&self, session: &Session) -> Result<Arc<Catalog>> {
        if session.began.elapsed() < FRESH {
            Ok(session.catalog.clone())
        } else {
            Ok(self.store.catalog().await?)
        }
    }

    pub async fn readiness(&self) -> Result<()> {
        if self.is_draining.load(Ordering::Relaxed) {
            return Err(Kind::Unavailable.because("shutting down"));
        }
        if self.is_warming.load(Ordering::Relaxed) {
            return Err(Kind::Unavailable
                .because("the indexes are loading")
                .coded(crate::error::code::INDEX_LOADING));
        }
        Ok(self.store.catalog().await.map(drop)?)
    }

    pub fn render_metrics(&self) -> String {
        self.indexes.measure();
        self.metrics.render()
    }

    /// Fails the readiness probe from now on.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
    }
}
