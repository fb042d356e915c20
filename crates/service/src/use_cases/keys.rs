//! Making, listing, changing and revoking keys.

use crate::{error::Result, service::Service, session::Admin};
use llmgw_catalog::{Holder, Key};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyInfo {
    pub id: String,
    /// Shown once, when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(flatten)]
    pub holder: Holder,
    pub write: bool,
    pub label: String,
    /// Seconds since 1970.
    pub created: u64,
}

impl From<Key> for KeyInfo {
    fn from(Key { id, holder, write, label, created, .. }: Key) -> Self {
        Self { id, key: None, holder, write, label, created }
    }
}

impl Service {
    /// Oldest first.
    pub fn keys(&self, admin: &Admin) -> Vec<KeyInfo> {
        let mut keys = admin.catalog().keys.to_vec();
        keys.sort_by_key(|key| key.created);
        keys.into_iter().map(KeyInfo::from).collect()
    }

    pub async fn create_key(
        &self,
        admin: &Admin,
        holder: Holder,
        write: bool,
        label: String,
    ) -> Result<KeyInfo> {
        let (key, secret) = self
            .administer(admin, |catalog| catalog.create_key(holder.clone(), write, label.clone()))
            .await?;
        Ok(KeyInfo { key: Some(secret), ..key.into() })
    }

    pub async fn change_key(
        &self,
        admin: &Admin,
        key: &str,
        write: Option<bool>,
        label: Option<String>,
    ) -> Result<KeyInfo> {
        let changed = self.administer(admin, |catalog| {
            let key = catalog.find_key(key)?.clone();
            let (write, label) = (write.unwrap_or(key.write), label.clone().unwrap_or(key.label));
            catalog.put_key(Key { write, label, ..key })
        });
        Ok(changed.await?.into())
    }

    pub async fn revoke_key(&self, admin: &Admin, key: &str) -> Result<KeyInfo> {
        Ok(self.administer(admin, |catalog| catalog.revoke_key(key)).await?.into())
    }
}
