//! Which embedder runs which model.
//!
//! A model's record holds only the name of its server. Addresses and keys are given in pairs when the service
//! starts, so nothing in the store can send a key anywhere else.

use super::{builtin::Builtin, embedder::Embedder, remote::Remote};
use crate::{
    capacity::Capacity,
    error::{Kind, Result},
    upstream::Upstream,
};
use llmgw_catalog::ModelSettings;
use std::{collections::BTreeMap, sync::Arc};

/// In place of a server's name: the built-in embedder.
pub const BUILT_IN: &str = "built-in";

/// Where texts are embedded.
pub enum Embeddings {
    Builtin,
    Server { server: Upstream, batch_size: usize, concurrency: usize },
}

/// Nothing stands for the built-in embedder.
type Server = Option<Arc<dyn Embedder>>;

pub struct Embedders {
    pub builtin: Arc<Builtin>,
    default: Server,
    named: BTreeMap<String, Server>,
}

impl Embedders {
    /// `default` takes the models that name no server.
    pub fn new(default: Embeddings, named: BTreeMap<String, Embeddings>, capacity: &Arc<Capacity>) -> Self {
        let places = named.len() + 1;
        let open = |embeddings, label: String| match embeddings {
            Embeddings::Builtin => None,
            Embeddings::Server { server, batch_size, concurrency } => Some(Arc::new(Remote::new(
                label,
                server,
                batch_size,
                concurrency,
                capacity.share_of_searches(places),
            ))
                as Arc<dyn Embedder>),
        };
        let default = open(default, "the embeddings server".into());
        let named = named.into_iter().map(|(name, embeddings)| {
            let embedder = open(embeddings, format!("the embeddings server {name}"));
            (name, embedder)
        });
        let named = named.chain([(BUILT_IN.into(), None)]).collect();
        Self { builtin: Arc::new(Builtin::new(capacity.clone())), default, named }
    }

    pub fn server_of(&self, model: &ModelSettings) -> Result<Server> {
        let Some(server) = &model.server else { return Ok(self.default.clone()) };
        self.named.get(server).cloned().ok_or_else(|| {
            let known = self.named.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Kind::Upstream
                .because(format!(
                    "{} is on the server {server:?}, which this service does not know",
                    model.name
                ))
                .detailed(format!("it has {known}, and `serve --embeddings-server NAME=URL` adds one"))
        })
    }

    pub fn is_builtin(&self, model: &ModelSettings) -> bool {
        matches!(self.server_of(model), Ok(None))
    }
}
