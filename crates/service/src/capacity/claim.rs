//! The memory that one document holds on its way in.
//!
//! A document's size is learnt step by step: when it is read, and when it is cut. Waiting for more memory while
//! holding some could deadlock. So a step that finds no room fails, and the work starts again in
//! [`Claim::retrying`], this time with all that it asked for.

use super::fair::{Fair, Permit};
use crate::error::{Error, Kind, Result};
use parking_lot::Mutex;
use std::sync::Arc;

/// Clones share one permit, so memory stays counted while an abandoned thread still holds it.
#[derive(Clone)]
pub struct Claim(Arc<Shared>);

struct Shared {
    pool: Fair,
    tenant: String,
    permit: Mutex<Permit>,
    /// What was last asked for in vain.
    wanted: Mutex<Option<usize>>,
}

impl Claim {
    pub(super) fn new(pool: &Fair, tenant: &str) -> Self {
        let permit = pool.empty(tenant).into();
        Self(Arc::new(Shared { pool: pool.clone(), tenant: tenant.into(), permit, wanted: None.into() }))
    }

    pub fn tenant(&self) -> &str {
        &self.0.tenant
    }

    /// Holds an estimate of the total, or as much of it as there can be.
    pub fn expect(&self, bytes: usize) -> Result<()> {
        if self.0.permit.lock().try_hold(bytes) {
            return Ok(());
        }
        *self.0.wanted.lock() = Some(bytes);
        Err(Error::overloaded("there is no memory for the document"))
    }

    /// Holds a total that is really needed.
    pub fn cover(&self, bytes: usize) -> Result<()> {
        if bytes <= self.0.permit.lock().amount() {
            return Ok(());
        }
        let capacity = self.0.pool.capacity();
        if bytes > capacity {
            return Err(Kind::TooLarge.because(format!(
                "it needs more than the {} MiB of memory that documents have here; split it, or raise `serve --memory`",
                capacity >> 20
            )));
        }
        self.expect(bytes + bytes / 2)
    }

    /// Runs `attempt` again for as long as it fails for want of memory.
    pub async fn retrying<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        loop {
            let outcome = attempt().await;
            if outcome.is_ok() || !self.wait_if_short().await {
                return outcome;
            }
        }
    }

    /// After a failure: whether it was for want of memory, which is held now.
    async fn wait_if_short(&self) -> bool {
        let Shared { pool, tenant, permit, wanted } = &*self.0;
        let Some(bytes) = wanted.lock().take() else { return false };
        let held = std::mem::replace(&mut *permit.lock(), pool.empty(tenant));
        let granted = held.exchange(bytes).await;
        *permit.lock() = granted;
        true
    }
}
