//! Which server a call goes to, and with which credential.

use super::{Callouts, Purpose};
use crate::circuits;
use crate::config::Embedder;
use crate::request::caller::Caller;
use llmgw_protocol::EmbeddingModel;

impl Callouts {
    /// Nothing for a call to the retrieval service.
    pub(super) fn embedder(&self, purpose: Purpose) -> Option<&Embedder> {
        let (services, model) = (&*self.services, self.model(purpose)?);
        let named = services.embedders.iter().find(|(name, _)| *name == model.name).map(|(_, it)| it);
        // While all models are in one place, `embeddings` is the way there, such as through a rate limit.
        let are_apart = || !services.embedders.is_empty() || !self.resolution.models.iter().all(is_built_in);
        if is_built_in(model) && (self.embeds_at_service || (named.is_none() && are_apart())) {
            return None;
        }
        named.or(Some(&services.embeddings))
    }

    pub fn credential(&self, purpose: Purpose) -> Option<&str> {
        let services = &*self.services;
        let embedder = self.embedder(purpose);
        let cluster = &embedder.map_or(&services.retrieval, |embedder| &embedder.endpoint).cluster;
        let is_service = *cluster == services.retrieval.cluster;
        // Not by its cluster, which a model's server may share with an outside provider.
        let is_usual = embedder.is_some_and(|embedder| std::ptr::eq(embedder, &services.embeddings));
        match (embedder.and_then(|embedder| embedder.key.as_deref()), &self.caller) {
            (Some(operators), _) => Some(operators),
            (_, Caller::Key(key, _)) if is_service || is_usual => Some(key),
            (_, Caller::Identity(_)) if is_service => services.gateway_secret.as_deref(),
            _ => None,
        }
    }

    /// After another server has refused a built-in model: it does not have it, or the caller has no credential
    /// that it may be sent. Tells whether that changes anything.
    pub fn embed_at_service(&mut self, purpose: Purpose, status: u16) -> bool {
        let may_help = status == 404 || (status == 401 && self.credential(purpose).is_none());
        let is_change = may_help && self.is_built_in(purpose) && self.embedder(purpose).is_some();
        self.embeds_at_service |= is_change;
        is_change
    }

    /// The circuit of the server that does the work.
    pub fn circuit(&self, purpose: Purpose) -> &[u8] {
        let model = self.model(purpose).filter(|model| !is_built_in(model));
        model.map_or(circuits::SERVICE, |model| model.name.as_bytes())
    }

    pub(super) fn is_built_in(&self, purpose: Purpose) -> bool {
        self.model(purpose).is_some_and(is_built_in)
    }

    fn model(&self, purpose: Purpose) -> Option<&EmbeddingModel> {
        let Purpose::Embed(place) = purpose else { return None };
        self.resolution.models.get(place)
    }
}

fn is_built_in(model: &EmbeddingModel) -> bool {
    model.built_in == Some(true)
}
