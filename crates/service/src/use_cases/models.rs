//! The embedding models that collections may use.

use crate::{
    capacity::UPKEEP,
    embedding::{Embedder, Origin, calibrate, disagreement},
    error::{Error, Kind, Result},
    limits::NEW_SERVER_WAIT,
    service::Service,
    session::Admin,
};
use llmgw_catalog::{Catalog, Model, ModelSettings, Precision, Weights};
use std::sync::Arc;
use tokio::time::timeout;

/// A server that the service lacks is the fault of whoever names it.
fn misnamed(cause: Error) -> Error {
    Error { kind: Kind::Invalid, ..cause }
}

/// Weights are recorded before a model is measured, except by the first release.
fn origin(model: &Model) -> Origin {
    if model.calibration.is_some() { Origin::Released } else { Origin::New }
}

impl Service {
    pub fn models(&self, admin: &Admin) -> Vec<Model> {
        admin.catalog().models.to_vec()
    }

    /// Tries the model out first.
    pub async fn add_model(&self, admin: &Admin, new: ModelSettings) -> Result<Model> {
        // Wrong settings are refused before a download starts.
        let mut models = Catalog { models: admin.catalog().models.clone(), ..Catalog::default() };
        let mut model = models.add_model(new.clone())?;
        self.check_place(&new)?;
        let is_builtin = self.embedders.is_builtin(&new);
        if is_builtin && model.weights.is_none() {
            model.weights = Some(self.embedders.builtin.inspect(&new.name, origin(&model)).await?);
        }
        let measured = match calibrate(&*self.embedder(&model, new.precision).await?, &new).await {
            Ok(measured) => Some(measured),
            // An embeddings server may well start after the service is set up.
            Err(cause) if cause.kind == Kind::Unavailable && !is_builtin => None,
            Err(cause) => return Err(cause),
        };
        self.administer(admin, |catalog| {
            catalog.add_model(new.clone())?;
            model.weights.clone().map(|weights| catalog.record_weights(&new.name, weights)).transpose()?;
            measured.map(|measured| catalog.calibrate(&new.name, measured)).transpose()?;
            catalog.model(&new.name).cloned()
        })
        .await
    }

    pub async fn change_model(
        &self,
        admin: &Admin,
        name: &str,
        change: impl Fn(ModelSettings) -> ModelSettings,
    ) -> Result<Model> {
        self.administer(admin, |catalog| catalog.put_model(change(catalog.model(name)?.settings.clone())))
            .await
    }

    pub async fn remove_model(&self, admin: &Admin, name: &str) -> Result<Model> {
        self.administer(admin, |catalog| catalog.remove_model(name)).await
    }

    pub(crate) async fn load_model(&self, model: &Model) -> Result<()> {
        self.embedder(model, model.settings.precision).await.map(drop)
    }

    /// `precision` is that of the model's settings or of a generation. This may edit the catalog.
    pub(super) async fn embedder(
        &self,
        model: &Model,
        precision: Option<Precision>,
    ) -> Result<Arc<dyn Embedder>> {
        match (self.embedders.server_of(&model.settings)?, &model.weights) {
            (Some(server), _) => Ok(server),
            (None, Some(weights)) => self.open(&model.settings.name, weights, precision).await,
            (None, None) => {
                let name = &model.settings.name;
                self.open(name, &Box::pin(self.first_weights(name)).await?, precision).await
            }
        }
    }

    async fn open(
        &self,
        name: &str,
        weights: &Weights,
        precision: Option<Precision>,
    ) -> Result<Arc<dyn Embedder>> {
        self.embedders.builtin.open(name, weights, precision.unwrap_or(weights.default_precision)).await
    }

    /// For a model that a file declared, or an earlier release added.
    async fn first_weights(&self, name: &str) -> Result<Weights> {
        // They may have been recorded since the caller's catalog was read.
        let model = self.store.catalog().await?.model(name)?.clone();
        if let Some(weights) = model.weights {
            return Ok(weights);
        }
        let found = self.embedders.builtin.inspect(name, origin(&model)).await?;
        self.edit(None, |catalog| Ok(catalog.record_weights(name, found.clone())?)).await
    }

    fn check_place(&self, model: &ModelSettings) -> Result<()> {
        if self.embedders.server_of(model).map_err(misnamed)?.is_some() && model.precision.is_some() {
            return Err(Kind::Invalid.because(format!(
                "{} runs on an embeddings server, and a precision is for the built-in embedder",
                model.name
            )));
        }
        Ok(())
    }

    /// Tries out each model that goes to another server or precision.
    pub(super) async fn check_models(&self, before: &Catalog, after: &mut Catalog) -> Result<()> {
        let place = |it: &Model| (it.settings.server.clone(), it.settings.precision);
        let is_changed = |it: &&Model| before.models.get(&it.settings.name).map(place) != Some(place(it));
        for model in after.models.iter().filter(is_changed).cloned().collect::<Vec<_>>() {
            self.check_place(&model.settings)?;
            let name = &model.settings.name;
            let Some(known) = before.models.get(name) else { continue };
            let late = |_| Err(Kind::Unavailable.because("it did not answer in time"));
            match timeout(NEW_SERVER_WAIT, self.check_change(before, known, &model))
                .await
                .unwrap_or_else(late)
            {
                Ok(weights) => drop(weights.map(|weights| after.record_weights(name, weights)).transpose()?),
                // As when a model is added, its server may start later.
                Err(cause) if cause.kind == Kind::Unavailable => {
                    tracing::warn!(
                        model = name,
                        cause = cause.message,
                        "its new server or precision is untried"
                    );
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    /// Gives the weights, if the built-in embedder is to run it. It runs within an edit, so it makes none.
    async fn check_change(
        &self,
        catalog: &Catalog,
        known: &Model,
        changed: &Model,
    ) -> Result<Option<Weights>> {
        let settings = &changed.settings;
        let (embedder, weights) = match self.embedders.server_of(settings)? {
            Some(server) => (server, None),
            None => {
                let origin =
                    if self.embedders.is_builtin(&known.settings) { origin(known) } else { Origin::New };
                let weights = match changed.weights.clone() {
                    Some(weights) => weights,
                    None => self.embedders.builtin.inspect(&settings.name, origin).await?,
                };
                (self.open(&settings.name, &weights, settings.precision).await?, Some(weights))
            }
        };
        if known.settings.server != settings.server {
            self.check_stored_vector(catalog, &*embedder, settings).await?;
        }
        Ok(weights)
    }

    /// A model keeps its stored vectors when it goes to another server, so that must run the same weights.
    async fn check_stored_vector(
        &self,
        catalog: &Catalog,
        embedder: &dyn Embedder,
        moved: &ModelSettings,
    ) -> Result<()> {
        let Some(calibration) = catalog.models.get(&moved.name).and_then(|known| known.calibration) else {
            return Ok(());
        };
        let refuse = |fault: String| {
            Err(Kind::Conflict.because(format!(
                "that server runs another model as {}: {fault}. Add it under another name, and move collections \
                 to it with `collection set --model`",
                moved.name
            )))
        };
        let (had, has) = (calibration.dimensions, calibrate(embedder, moved).await?.dimensions);
        if had != has {
            return refuse(format!("it has {has} dimensions, not {had}"));
        }
        for generation in
            catalog.collections.iter().map(|it| &it.generation).filter(|it| it.model == moved.name)
        {
            if let Some((_, passages)) = self.store.next_document(generation, "").await? {
                let passages: Vec<_> = passages.iter().collect();
                let found = disagreement(embedder, UPKEEP, generation, calibration, &passages).await?;
                return found.map_or(Ok(()), |(_, cosine)| {
                    refuse(format!(
                        "its vector for a passage has a cosine of {cosine:.2} with the stored one"
                    ))
                });
            }
        }
        Ok(())
    }
}
