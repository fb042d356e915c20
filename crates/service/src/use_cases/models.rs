//! The embedding models that collections may use.

use crate::{
    embedding::calibrate,
    error::{Kind, Result},
    service::Service,
    session::Admin,
};
use llmgw_catalog::{Catalog, Model, ModelSettings};

impl Service {
    pub fn models(&self, admin: &Admin) -> Vec<Model> {
        admin.catalog().models.to_vec()
    }

    /// Tries the model out first.
    pub async fn add_model(&self, admin: &Admin, new: ModelSettings) -> Result<Model> {
        // Wrong settings are refused before a download starts.
        Catalog { models: admin.catalog().models.clone(), ..Catalog::default() }.add_model(new.clone())?;
        let measured = match calibrate(&*self.embedder, &new).await {
            Ok(measured) => Some(measured),
            // An embeddings server may well start after the service is set up.
            Err(cause) if cause.kind == Kind::Unavailable && !self.embedder.is_builtin() => None,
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
}
