//! Making, changing and revoking keys, and what a key proves.

use crate::{
    access::Credentials,
    catalog::Catalog,
    error::{Kind, Result},
    names::{check_name, check_text, hash_secret, random},
    records::{Holder, Key},
};
use llmgw_protocol::{KEY_PREFIX, code};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Key {
    /// `None` if it never expires, and zero once it has.
    pub fn expires_in(&self) -> Option<Duration> {
        self.expires_ms.map(|at| Duration::from_millis(at).saturating_sub(now()))
    }

    pub fn has_expired(&self) -> bool {
        self.expires_in() == Some(Duration::ZERO)
    }

    pub fn is_admin(&self) -> bool {
        matches!(self.holder, Holder::Admin(_))
    }

    /// What it proves at this moment.
    pub fn credentials(&self) -> Result<Credentials> {
        if self.has_expired() {
            let message = format!("the key has expired ({})", self.id);
            return Err(Kind::Unauthenticated.because(message).coded(code::INVALID_KEY));
        }
        Ok(if self.is_admin() { Credentials::Admin } else { Credentials::Key(self.clone()) })
    }
}

impl Catalog {
    /// Returns the key's secret too, which is kept nowhere.
    pub fn create_key(&mut self, holder: Holder, write: bool, label: String) -> Result<(Key, String)> {
        let holder = match holder {
            Holder::Scope(scope) => Holder::Scope(self.scope(&scope)?.path.clone()),
            Holder::User(user) => check_text("user", &user).map(|()| Holder::User(user))?,
            Holder::Admin(name) => check_name("name of an admin key", &name).map(|()| Holder::Admin(name))?,
        };
        let secret = random(KEY_PREFIX, 24);
        let (id, hash) = (random("key_", 8), hash_secret(&secret));
        let write = write || matches!(holder, Holder::Admin(_));
        let key = Key { id, hash, holder, write, label, created: now().as_secs(), expires_ms: None };
        Ok((self.put_key(key)?, secret))
    }

    pub fn put_key(&mut self, key: Key) -> Result<Key> {
        if key.write && matches!(key.holder, Holder::User(_)) {
            return Err(Kind::Invalid.because("a personal key only reads"));
        }
        if !key.write && key.is_admin() {
            return Err(Kind::Invalid.because("an admin key always writes"));
        }
        if !key.label.is_empty() {
            check_text("label", &key.label)?;
        }
        self.keys.put(key.clone());
        Ok(key)
    }

    /// By its id or its hash, so that the key itself need not travel in a URL.
    pub fn find_key(&self, id_or_hash: &str) -> Result<&Key> {
        let found = self.keys.get(id_or_hash).or_else(|| self.keys.by_id(id_or_hash));
        found.ok_or_else(|| Kind::NotFound.because("no such key"))
    }

    pub fn revoke_key(&mut self, id_or_hash: &str) -> Result<Key> {
        let key = self.find_key(id_or_hash)?.clone();
        self.keys.remove(&key.hash);
        self.defaults.remove(&format!("key:{}", key.id));
        Ok(key)
    }
}
