//! The secrets that the service is given, as opposed to the keys that it makes, and what a token proves.

use crate::error::{Kind, Result};
use llmgw_catalog::{Catalog, Credentials, hash_secret};
use llmgw_protocol::code;
use parking_lot::RwLock;
use std::collections::HashMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Admin,
    Gateway,
}

/// A role can have several secrets, and they can change while the service runs, so that a rotation fails no
/// request. Hashes are compared, so the time that a comparison takes says nothing of a secret.
#[derive(Default)]
pub struct Secrets(RwLock<HashMap<String, Role>>);

impl Secrets {
    pub fn with_admin_key(key: &str) -> Self {
        Self(HashMap::from([(hash_secret(key), Role::Admin)]).into())
    }

    /// Replaces the secrets of one role, all at once or not at all.
    pub fn set(&self, role: Role, secrets: &[String]) -> Result<()> {
        let hashes: Vec<_> = secrets.iter().map(|secret| hash_secret(secret)).collect();
        let mut roles = self.0.write();
        if hashes.iter().any(|hash| roles.get(hash).is_some_and(|other| *other != role)) {
            return Err(Kind::Invalid.because("the gateway secret must not be the admin key"));
        }
        roles.retain(|_, other| *other != role);
        roles.extend(hashes.into_iter().map(|hash| (hash, role)));
        Ok(())
    }

    pub(crate) fn role_of(&self, hash: &str) -> Option<Role> {
        self.0.read().get(hash).copied()
    }

    /// What the token with this hash proves at this moment.
    pub(crate) fn credentials(&self, hash: &str, catalog: &Catalog) -> Result<Credentials> {
        match (self.role_of(hash), catalog.keys.get(hash)) {
            (Some(Role::Admin), _) => Ok(Credentials::Admin),
            (Some(Role::Gateway), _) => Ok(Credentials::Gateway),
            (None, Some(key)) => Ok(key.credentials()?),
            (None, None) => {
                Err(Kind::Unauthenticated.because("the key is unknown or revoked").coded(code::INVALID_KEY))
            }
        }
    }
}
