//! Embeds in this process.

use super::{
    embedder::{Embedder, Urgency},
    window::Window,
};
use crate::{
    capacity::{Capacity, Priority, cores, run},
    error::{Error, Kind, Result},
    trace,
};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use llmgw_catalog::{Pooling, Precision, Weights};
use llmgw_embed::Located;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    iter,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{runtime::Handle, sync::OnceCell};

/// After this long, a core that embeds a document starts no further text before others have had their turn.
const BULK_TURN: Duration = Duration::from_millis(50);

type Model = Arc<llmgw_embed::Embedder>;
/// A model's name, and what decides its vectors: the files' digest, the pooling and the precision.
type Variant = (String, String, Pooling, Precision);
type Cells<K, V> = Mutex<HashMap<K, Arc<OnceCell<V>>>>;

/// Whether a model has been run before its weights are recorded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    New,
    /// The first release has made vectors with it, which later ones must match.
    Released,
}

pub struct Builtin {
    models: Cells<Variant, Model>,
    /// Only those under way: a folder may hold other files the next time that it is added.
    inspections: Cells<(String, Origin), Weights>,
    capacity: Arc<Capacity>,
}

/// One model, as its record describes it.
struct Loaded {
    model: Model,
    capacity: Arc<Capacity>,
}

fn variant(name: &str, weights: &Weights, precision: Precision) -> Variant {
    (name.into(), weights.sha256.clone(), weights.pooling, precision)
}

fn pooling_to_run(recorded: Pooling) -> llmgw_embed::Pooling {
    match recorded {
        Pooling::Mean => llmgw_embed::Pooling::Mean,
        Pooling::First => llmgw_embed::Pooling::First,
        Pooling::Last => llmgw_embed::Pooling::Last,
    }
}

fn pooling_to_record(run: llmgw_embed::Pooling) -> Pooling {
    match run {
        llmgw_embed::Pooling::Mean => Pooling::Mean,
        llmgw_embed::Pooling::First => Pooling::First,
        llmgw_embed::Pooling::Last => Pooling::Last,
    }
}

/// Off the async threads, since finding a model reads all of it.
async fn blocking<T: Send + 'static>(work: impl AsyncFnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let runtime = Handle::current();
    run(Priority::Interactive, None, move |_| runtime.block_on(work())).await
}

async fn load(name: String, weights: Weights, precision: Precision) -> Result<Model> {
    let located = Located::again(&name, weights.revision.as_deref(), &weights.sha256).await?;
    let mut model = llmgw_embed::Embedder::load(&located, pooling_to_run(weights.pooling))?;
    if precision == Precision::Int8 {
        model.require_int8(&located)?;
    }
    Ok(Arc::new(model))
}

async fn inspect(name: String, origin: Origin) -> Result<(Weights, Model)> {
    let located = Located::first(&name).await?;
    let (released, checked) = (located.released_pooling(), llmgw_embed::Embedder::checked(&located));
    let mut model = match checked {
        Ok(model) if origin == Origin::New || model.pooling() == released => model,
        Err(cause) if origin == Origin::New => return Err(cause.into()),
        other => {
            let cause = other.err().map_or("it declares another pooling".into(), |cause| cause.to_string());
            tracing::warn!(
                model = name,
                cause,
                "this model is run as it was for its stored vectors, which is not as its authors meant: move its \
                 collections to another"
            );
            llmgw_embed::Embedder::load(&located, released)?
        }
    };
    let mut precision = Precision::Float32;
    if origin == Origin::New {
        match model.prefer_int8(&located) {
            Ok(()) => precision = Precision::Int8,
            Err(cause) => tracing::info!(model = name, %cause, "not in 8 bits"),
        }
    }
    let (Located { revision, sha256, .. }, pooling) = (located, pooling_to_record(model.pooling()));
    Ok((Weights { revision, sha256, pooling, default_precision: precision }, Arc::new(model)))
}

impl Builtin {
    pub fn new(capacity: Arc<Capacity>) -> Self {
        Self { models: Mutex::default(), inspections: Mutex::default(), capacity }
    }

    /// Finds a model's files, and decides how to run them.
    pub async fn inspect(self: &Arc<Self>, name: &str, origin: Origin) -> Result<Weights> {
        let (this, key) = (self.clone(), (name.to_owned(), origin));
        let cell = self.inspections.lock().entry(key.clone()).or_default().clone();
        // Its own task: a download outlives the request that started it.
        let inspecting = tokio::spawn(async move {
            let find = || async {
                let name = key.0.clone();
                let (weights, model) = blocking(async move || inspect(name, origin).await).await?;
                let variant = variant(&key.0, &weights, weights.default_precision);
                this.models.lock().insert(variant, Arc::new(model.into()));
                Ok(weights)
            };
            let found = cell.get_or_try_init(find).await.cloned();
            this.inspections.lock().remove(&key);
            found
        });
        inspecting.await?
    }

    pub async fn open(
        &self,
        name: &str,
        weights: &Weights,
        precision: Precision,
    ) -> Result<Arc<dyn Embedder>> {
        let cell = self.models.lock().entry(variant(name, weights, precision)).or_default().clone();
        let model = match cell.get() {
            Some(model) => model.clone(),
            None => {
                let (name, weights) = (name.to_owned(), weights.clone());
                let load = move || blocking(async move || load(name, weights, precision).await);
                // Its own task, as above.
                tokio::spawn(async move { cell.get_or_try_init(load).await.cloned() }).await??
            }
        };
        Ok(Arc::new(Loaded { model, capacity: self.capacity.clone() }))
    }
}

impl Loaded {
    /// Each core takes the next text for as long as its turn lasts. With a turn for each text, the kernel often
    /// wakes the next thread on the core that is busy, and leaves the other idle.
    async fn embed_in_bulk(&self, tenant: &str, texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        let lanes = cores().min(texts.len());
        let waiting = Arc::new(Mutex::new(texts.into_iter().enumerate()));
        let lane = |_| async {
            let mut done = Vec::new();
            while waiting.lock().len() > 0 {
                let (model, waiting) = (self.model.clone(), waiting.clone());
                let turn = self.capacity.in_bulk(tenant, move |_| {
                    let started = Instant::now();
                    let next = || if started.elapsed() < BULK_TURN { waiting.lock().next() } else { None };
                    let embed = |(at, text): (usize, String)| Ok((at, model.embed(&text)?));
                    iter::from_fn(next).map(embed).collect::<Result<Vec<_>>>()
                });
                done.extend(turn.await?);
            }
            Ok::<_, Error>(done)
        };
        let mut done: Vec<_> = try_join_all((0..lanes).map(lane)).await?.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(at, _)| *at);
        Ok(done.into_iter().map(|(_, vector)| vector).collect())
    }
}

#[async_trait]
impl Embedder for Loaded {
    async fn embed(
        &self,
        tenant: &str,
        model: &str,
        texts: Vec<String>,
        urgency: Urgency,
    ) -> Result<Vec<Vec<f32>>> {
        if urgency == Urgency::Document {
            return self.embed_in_bulk(tenant, texts).await;
        }
        trace::note_model(model);
        let embed = |text: String| {
            let model = self.model.clone();
            self.capacity.on_question(tenant, move || Ok(model.embed(&text)?))
        };
        stream::iter(texts).map(embed).buffered(cores()).try_collect().await
    }

    async fn window(&self, _model: &str, max_tokens: u32) -> Result<Window> {
        let model = self.model.clone();
        Ok(Window::counted(model.window().min(max_tokens as usize), move |text| model.count_tokens(text)))
    }
}

impl From<llmgw_embed::Error> for Error {
    fn from(cause: llmgw_embed::Error) -> Self {
        let kind =
            if matches!(cause, llmgw_embed::Error::Download(_)) { Kind::Unavailable } else { Kind::Upstream };
        kind.because("the built-in embedder failed").detailed(cause)
    }
}
