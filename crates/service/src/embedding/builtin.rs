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
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};
use tokio::sync::OnceCell;

type Model = Arc<llmgw_embed::Embedder>;

pub struct Builtin {
    models: Mutex<HashMap<String, Arc<OnceCell<Model>>>>,
    capacity: Arc<Capacity>,
}

impl Builtin {
    pub fn new(capacity: Arc<Capacity>) -> Self {
        Self { models: Mutex::default(), capacity }
    }

    async fn model(&self, name: &str) -> Result<Model> {
        let cell = self.models.lock().entry(name.into()).or_default().clone();
        let name = name.to_owned();
        if let Some(model) = cell.get() {
            return Ok(model.clone());
        }
        // Its own task: a download outlives the request that started it.
        let loading = tokio::spawn(async move {
            let load = || async {
                let files = llmgw_embed::locate(&name).await?;
                run(Priority::Interactive, None, |_| Ok(Arc::new(llmgw_embed::Embedder::load(files)?))).await
            };
            cell.get_or_try_init(load).await.cloned()
        });
        loading.await?
    }
}

#[async_trait]
impl Embedder for Builtin {
    async fn embed(
        &self,
        tenant: &str,
        model: &str,
        texts: Vec<String>,
        urgency: Urgency,
    ) -> Result<Vec<Vec<f32>>> {
        if urgency == Urgency::Question {
            trace::note_model(model);
        }
        let model = self.model(model).await?;
        let embed = |text: String| {
            let model = model.clone();
            let embed = move || Ok(model.embed(&text)?);
            async move {
                match urgency {
                    Urgency::Question => self.capacity.on_question(tenant, embed).await,
                    Urgency::Document => self.capacity.in_bulk(tenant, move |_| embed()).await,
                }
            }
        };
        stream::iter(texts).map(embed).buffered(cores()).try_collect().await
    }

    async fn window(&self, model: &str, max_tokens: u32) -> Result<Window> {
        let model = self.model(model).await?;
        Ok(Window::counted(model.window().min(max_tokens as usize), move |text| model.count_tokens(text)))
    }

    fn is_builtin(&self) -> bool {
        true
    }
}

impl From<llmgw_embed::Error> for Error {
    fn from(cause: llmgw_embed::Error) -> Self {
        let kind =
            if matches!(cause, llmgw_embed::Error::Download(_)) { Kind::Unavailable } else { Kind::Upstream };
        kind.because("the built-in embedder failed").detailed(cause)
    }
}
