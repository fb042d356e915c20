//! The embedding models that collections may use.

use crate::{
    capacity::UPKEEP,
    embedding::{calibrate, disagreement},
    error::{Error, Kind, Result},
    limits::NEW_SERVER_WAIT,
    service::Service,
    session::Admin,
};
use llmgw_catalog::{Catalog, Model, ModelSettings};
use tokio::time::timeout;

/// A server that the service lacks is the fault of whoever names it.
fn misnamed(cause: Error) -> Error {
    Error { kind: Kind::Invalid, ..cause }
}

impl Service {
    pub fn models(&self, admin: &Admin) -> Vec<Model> {
        admin.catalog().models.to_vec()
    }

    /// Tries the model out first.
    pub async fn add_model(&self, admin: &Admin, new: ModelSettings) -> Result<Model> {
        // Wrong settings are refused before a download starts.
        Catalog { models: admin.catalog().models.clone(), ..Catalog::default() }.add_model(new.clone())?;
        let embedder = self.embedders.of(&new).map_err(misnamed)?;
        let measured = match calibrate(embedder, &new).await {
            Ok(measured) => Some(measured),
            // An embeddings server may well start after the service is set up.
            Err(cause) if cause.kind == Kind::Unavailable && !embedder.is_builtin() => None,
            Err(cause) => return Err(cause),
        };
        self.administer(admin, |catalog| {
            let model = catalog.add_model(new.clone())?;
            let calibration = measured.map(|measured| catalog.calibrate(&new.name, measured)).transpose()?;
            Ok(Model { calibration: calibration.or(model.calibration), ..model })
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

    pub(crate) async fn load_model(&self, model: &ModelSettings) -> Result<()> {
        self.embedders.of(model)?.window(&model.name, model.max_tokens).await.map(drop)
    }

    /// A model keeps its stored vectors when it goes to another server, so that must run the same weights.
    pub(super) async fn check_servers(&self, before: &Catalog, after: &Catalog) -> Result<()> {
        for Model { settings, .. } in after.models.iter() {
            let known = before.models.get(&settings.name);
            if known.is_some_and(|known| known.settings.server == settings.server) {
                continue;
            }
            self.embedders.of(settings).map_err(misnamed)?;
            let late = |_| Err(Kind::Unavailable.because("it did not answer in time"));
            match timeout(NEW_SERVER_WAIT, self.check_stored_vector(before, settings))
                .await
                .unwrap_or_else(late)
            {
                // As when a model is added, its server may start later.
                Err(cause) if cause.kind == Kind::Unavailable => {
                    tracing::warn!(model = settings.name, cause = cause.message, "its new server is untried");
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn check_stored_vector(&self, catalog: &Catalog, moved: &ModelSettings) -> Result<()> {
        let Some(calibration) = catalog.models.get(&moved.name).and_then(|known| known.calibration) else {
            return Ok(());
        };
        let embedder = self.embedders.of(moved)?;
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
