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
    /// Seconds since 1970. Absent if it never expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<u64>,
    /// By the service's clock. Absent until it has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
}

impl From<Key> for KeyInfo {
    fn from(key: Key) -> Self {
        let (expires, expired) = (key.expires_ms.map(|at| at.div_ceil(1000)), key.has_expired());
        let Key { id, holder, write, label, created, .. } = key;
        Self { id, key: None, holder, write, label, created, expires, expired }
    }
}

/// What is left out stays as it is. A new key only reads, has no label and never expires.
pub struct KeySettings {
    pub write: Option<bool>,
    pub label: Option<String>,
    /// Milliseconds since 1970, or never.
    pub expires_ms: Option<Option<u64>>,
}

impl KeySettings {
    fn applied_to(&self, key: Key) -> Key {
        Key {
            write: self.write.unwrap_or(key.write),
            label: self.label.clone().unwrap_or(key.label),
            expires_ms: self.expires_ms.unwrap_or(key.expires_ms),
            ..key
        }
    }
}

impl Service {
    /// Oldest first.
    pub fn keys(&self, admin: &Admin) -> Vec<KeyInfo> {
        let mut keys = admin.catalog().keys.to_vec();
        keys.sort_by_key(|key| key.created);
        keys.into_iter().map(KeyInfo::from).collect()
    }

    pub async fn create_key(&self, admin: &Admin, holder: Holder, settings: KeySettings) -> Result<KeyInfo> {
        let made = self.administer(admin, |catalog| {
            let (key, secret) = catalog.create_key(holder.clone(), false, String::new())?;
            Ok((catalog.put_key(settings.applied_to(key))?, secret))
        });
        let (key, secret) = made.await?;
        Ok(KeyInfo { key: Some(secret), ..key.into() })
    }

    pub async fn change_key(&self, admin: &Admin, key: &str, settings: KeySettings) -> Result<KeyInfo> {
        let changed = self.administer(admin, |catalog| {
            catalog.put_key(settings.applied_to(catalog.find_key(key)?.clone()))
        });
        Ok(changed.await?.into())
    }

    pub async fn revoke_key(&self, admin: &Admin, key: &str) -> Result<KeyInfo> {
        Ok(self.administer(admin, |catalog| catalog.revoke_key(key)).await?.into())
    }
}
