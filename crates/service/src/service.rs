//! The parts of a running service, and what all its use cases share.

use crate::{
    audit::{self, AuditLog, Trail},
    capacity::Capacity,
    embedding::{Embedders, Embeddings, Recent, Sampling},
    error::{Error, Kind, Result},
    indexes::Indexes,
    limits::METRICS_STORE_WAIT,
    metrics::Metrics,
    reading::Reader,
    rerank::Reranker,
    secrets::{Role, Secrets},
    session::{Session, tenant_of},
    tally::Tally,
};
use llmgw_catalog::{Catalog, Credentials, hash_secret};
use llmgw_store::Store;
use parking_lot::Mutex;
use std::{
    collections::{BTreeMap, HashMap},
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
    pub secrets: Arc<Secrets>,
    pub embeddings: Embeddings,
    /// By the names that models choose them by.
    pub embeddings_servers: BTreeMap<String, Embeddings>,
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
    pub audit_log: audit::Destination,
}

pub struct Service {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) indexes: Indexes,
    pub(crate) embedders: Embedders,
    pub(crate) sampling: Sampling,
    pub(crate) recent: Recent,
    pub(crate) reranker: Option<Reranker>,
    pub(crate) reader: Reader,
    pub(crate) capacity: Arc<Capacity>,
    pub metrics: Arc<Metrics>,
    pub(crate) audit_log: AuditLog,
    /// Tells the background tasks that the catalog was changed here.
    pub(crate) edited: Notify,
    /// Why a move is stuck, by the id of the generation being filled.
    pub(crate) stuck_moves: Mutex<HashMap<String, Error>>,
    pub(crate) tally: Tally,
    pub(crate) is_warming: AtomicBool,
    is_draining: AtomicBool,
    secrets: Arc<Secrets>,
    /// The one that the latest request was authenticated by.
    latest_catalog: Mutex<Arc<Catalog>>,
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
            embedders: Embedders::new(settings.embeddings, settings.embeddings_servers, &capacity),
            sampling: Sampling::default(),
            recent: Recent::default(),
            reranker: settings.reranker,
            reader: Reader {
                program: settings.reader,
                time_limit: settings.read_time_limit,
                capacity: capacity.clone(),
            },
            audit_log: AuditLog::start(settings.audit_log, metrics.audit_events_lost.clone())?,
            store,
            capacity,
            metrics,
            edited: Notify::new(),
            stuck_moves: Mutex::default(),
            tally: Tally::default(),
            is_warming: settings.warm.into(),
            is_draining: false.into(),
            secrets: settings.secrets,
            latest_catalog: Mutex::default(),
        })
    }

    /// Decides who is shown the detail of a failure. It does not ask the store, whose failure it may be.
    pub fn is_admin_key(&self, token: &str) -> bool {
        let catalog = self.latest_catalog.lock().clone();
        matches!(self.secrets.credentials(&hash_secret(token), &catalog), Ok(Credentials::Admin))
    }

    fn is_gateway_secret(&self, token: &str) -> bool {
        self.secrets.role_of(&hash_secret(token)) == Some(Role::Gateway)
    }

    pub async fn authenticate(&self, token: &str, project: Option<String>) -> Result<Session> {
        let (hash, began) = (hash_secret(token), Instant::now());
        let catalog = self.store.catalog().await?;
        let _earlier = std::mem::replace(&mut *self.latest_catalog.lock(), catalog.clone());
        let secrets = self.secrets.clone();
        let credentials = secrets.credentials(&hash, &catalog)?;
        let is_counted = !matches!(credentials, Credentials::Admin);
        let body = is_counted.then(|| Arc::new(self.capacity.requests.empty(tenant_of(&credentials)).into()));
        let (identity, is_from_gateway) = (None, matches!(credentials, Credentials::Gateway));
        let session = Session {
            credentials,
            hash,
            secrets,
            project,
            identity,
            is_from_gateway,
            catalog,
            began,
            body,
            trail: Arc::default(),
        };
        Ok(session.on(Arc::new(Trail::default())))
    }

    /// Lets a key's session name a user, if this is the gateway secret.
    pub fn through_gateway(&self, session: Session, secret: Option<&str>) -> Session {
        Session {
            is_from_gateway: session.is_from_gateway || secret.is_some_and(|it| self.is_gateway_secret(it)),
            ..session
        }
    }

    /// A client that holds its request open must not keep the rights that it had at the start.
    pub(crate) async fn catalog_for(&self, session: &Session) -> Result<Arc<Catalog>> {
        if session.began.elapsed() < FRESH {
            Ok(session.catalog.clone())
        } else {
            Ok(self.store.catalog().await?)
        }
    }

    /// After a wait: fails if the token has been revoked or has expired meanwhile.
    pub(crate) async fn reauthenticate(&self, session: &Session) -> Result<()> {
        session.credentials_in(&*self.catalog_for(session).await?).map(drop)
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

    pub async fn render_metrics(&self) -> String {
        if let Ok(Ok(catalog)) = tokio::time::timeout(METRICS_STORE_WAIT, self.store.catalog()).await {
            let _earlier = std::mem::replace(&mut *self.latest_catalog.lock(), catalog);
        }
        let catalog = self.latest_catalog.lock().clone();
        self.indexes.measure();
        self.metrics.render(&catalog)
    }

    /// Fails the readiness probe from now on.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
    }
}
