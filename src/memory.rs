//! Bounds what requests hold in the module. Envoy ends a VM that runs out of memory, and with it every
//! answer that is streaming through the worker.

use crate::limits::{MAX_RESPONSE_BYTES, MAX_RETRIEVAL_BYTES, MAX_UPLOAD_BYTES};
use std::cell::Cell;

#[derive(Clone, Copy)]
pub enum Pool {
    Uploads,
    Responses,
    Retrievals,
}

thread_local! {
    // Not in `Worker`: plugins, and old and new configurations of one, share their VM's memory.
    static UPLOADS: Cell<usize> = const { Cell::new(0) };
    static RESPONSES: Cell<usize> = const { Cell::new(0) };
    static RETRIEVALS: Cell<usize> = const { Cell::new(0) };
}

/// A share of a pool, which goes back when this is dropped.
pub struct Lease {
    pool: Pool,
    bytes: usize,
}

impl Lease {
    pub fn new(pool: Pool) -> Self {
        Self { pool, bytes: 0 }
    }

    /// Changes the share to `bytes`, unless that takes more than is left.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let (leased, limit) = match self.pool {
            Pool::Uploads => (&UPLOADS, MAX_UPLOAD_BYTES),
            Pool::Responses => (&RESPONSES, MAX_RESPONSE_BYTES),
            Pool::Retrievals => (&RETRIEVALS, MAX_RETRIEVAL_BYTES),
        };
        let total = (leased.get() - self.bytes).saturating_add(bytes);
        if total <= limit {
            leased.set(total);
            self.bytes = bytes;
        }
        total <= limit
    }

    pub fn grow(&mut self, bytes: usize) -> bool {
        self.resize(self.bytes.saturating_add(bytes))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.resize(0);
    }
}
