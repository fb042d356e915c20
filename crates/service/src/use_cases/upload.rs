//! A large body as it arrives, counted against its tenant's share of memory.

use crate::{
    capacity::Permit,
    error::{Error, Kind, Result},
};
use bytes::Bytes;

/// What a connection and its request take, however short the body.
const MIN_UPLOAD_BYTES: usize = 64 << 10;

pub struct Upload {
    bytes: Vec<u8>,
    limit: usize,
    permit: Permit,
}

impl Upload {
    /// Room for the declared length is taken at once, so that uploads do not all stop half way.
    pub(super) fn new(permit: Permit, limit: usize, declared: usize) -> Result<Self> {
        let mut upload = Self { bytes: Vec::new(), limit, permit };
        upload.hold(declared)?;
        upload.bytes.reserve_exact(declared);
        Ok(upload)
    }

    fn hold(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.limit {
            return Err(Kind::TooLarge.because(format!("the body is larger than {} MiB", self.limit >> 20)));
        }
        let is_held = self.permit.try_hold(bytes.max(MIN_UPLOAD_BYTES));
        if is_held { Ok(()) } else { Err(Error::overloaded("llmgw-kb is overloaded with uploads")) }
    }

    pub fn push(&mut self, part: &[u8]) -> Result<()> {
        self.hold(self.bytes.len() + part.len())?;
        self.bytes.extend_from_slice(part);
        Ok(())
    }

    /// The memory stays counted until the permit is dropped.
    pub(super) fn finish(self) -> (Bytes, Permit) {
        (self.bytes.into(), self.permit)
    }
}
