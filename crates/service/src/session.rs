//! Who is calling. Only [`crate::Service::authenticate`] makes a [`Session`].

use crate::{
    audit::Trail,
    capacity::Permit,
    error::{Error, Kind, Result},
    secrets::Secrets,
};
use llmgw_catalog::{Caller, Catalog, Credentials, Holder, Key};
use llmgw_protocol::{Identity, Selection};
use parking_lot::Mutex;
use std::{sync::Arc, time::Instant};

/// One request's caller.
#[derive(Clone)]
pub struct Session {
    pub(crate) credentials: Credentials,
    /// Of the token.
    pub(crate) hash: String,
    pub(crate) secrets: Arc<Secrets>,
    /// The project that a personal key acts in.
    pub(crate) project: Option<String>,
    /// Whom the request's headers say that it is for.
    pub(crate) identity: Option<Identity>,
    /// Whether it came with the gateway secret, without which no identity is believed.
    pub(crate) is_from_gateway: bool,
    pub(crate) trail: Arc<Trail>,
    /// As it was when the request began.
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) began: Instant,
    /// The memory that the request's body holds. The administrator's is not counted, so it is never refused.
    pub(crate) body: Option<Arc<Mutex<Permit>>>,
}

/// Proof that the caller holds an admin key.
pub struct Admin(pub(crate) Session);

impl Admin {
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }
}

/// Whom the holder's work counts against, as long as no more is known of it.
pub(crate) fn tenant_of(credentials: &Credentials) -> &str {
    match credentials {
        Credentials::Admin => ":admin",
        Credentials::Gateway => ":gateway",
        Credentials::Scope(path) | Credentials::Key(Key { holder: Holder::Scope(path), .. }) => path,
        Credentials::Key(key) => &key.id,
    }
}

impl Session {
    pub fn into_admin(self) -> Result<Admin> {
        if self.is_admin() {
            Ok(Admin(self))
        } else {
            Err(Kind::Forbidden.because("this needs the admin key"))
        }
    }

    /// Makes this the request that the audit log names.
    pub fn on(self, trail: Arc<Trail>) -> Self {
        let user = match &self.credentials {
            Credentials::Key(Key { holder: Holder::User(user), .. }) => Some(user.clone()),
            _ => None,
        };
        trail.held_by(self.holder(), user);
        Self { trail, ..self }
    }

    pub fn trail(&self) -> &Trail {
        &self.trail
    }

    pub fn for_identity(self, identity: Identity) -> Result<Self> {
        Self { identity: Some(identity), ..self }.checked()
    }

    /// For a request whose headers say all about its caller: it fails at once unless they make one.
    pub fn checked(self) -> Result<Self> {
        self.caller()?;
        Ok(self)
    }

    /// Who holds the token, for logs: a key's id, `admin`, `admin:NAME` or `gateway`. Never a secret.
    fn holder(&self) -> String {
        match (&self.credentials, self.key()) {
            (Credentials::Gateway, _) => "gateway".into(),
            (Credentials::Key(key), _) => key.id.clone(),
            (_, Some(Key { holder: Holder::Admin(name), .. })) => format!("admin:{name}"),
            _ => "admin".into(),
        }
    }

    /// The token's record, which a named admin key has too.
    pub(crate) fn key(&self) -> Option<&Key> {
        self.catalog.keys.get(&self.hash)
    }

    pub(crate) fn is_admin(&self) -> bool {
        matches!(self.credentials, Credentials::Admin)
    }

    pub(crate) fn tenant(&self) -> &str {
        tenant_of(&self.credentials)
    }

    /// Counts a JSON body of this size until the request ends.
    pub fn hold_body(&self, bytes: usize) -> Result<()> {
        // The parsed value is held too, and short strings take several times their length.
        let is_held = self.body.as_ref().is_none_or(|permit| permit.lock().try_hold(4 * bytes));
        if is_held { Ok(()) } else { Err(Error::overloaded("llmgw-kb is overloaded")) }
    }

    /// The token is looked up anew, since it may have been changed, revoked or expired while the request waited.
    pub(crate) fn credentials_in(&self, catalog: &Catalog) -> Result<Credentials> {
        self.secrets.credentials(&self.hash, catalog)
    }

    pub(crate) fn caller_for(&self, catalog: &Catalog, selection: &Selection) -> Result<Caller> {
        if let Some(identity) = selection.identity.as_ref().or(selection.user.as_ref()) {
            if !self.is_from_gateway {
                return Err(llmgw_catalog::Error::untrusted_gateway().into());
            }
            self.trail.asked_for(identity);
        }
        Ok(catalog.caller(&self.credentials_in(catalog)?, selection)?)
    }

    pub(crate) fn caller_in(&self, catalog: &Catalog) -> Result<Caller> {
        self.caller_for(catalog, &self.selection())
    }

    /// Who asks, as far as the request's headers say.
    pub(crate) fn selection(&self) -> Selection {
        let (identity, user) = match self.credentials {
            Credentials::Key(_) => (None, self.identity.clone()),
            _ => (self.identity.clone(), None),
        };
        Selection { project: self.project.clone(), identity, user, ..Selection::default() }
    }

    pub(crate) fn caller(&self) -> Result<Caller> {
        self.caller_in(&self.catalog)
    }
}
