//! Gathers a request's body, and gives up before Envoy's buffer would overflow.

use crate::chain::not_held;
use crate::failure::{Cause, Failure};
use crate::host::{Edit, Host};
use crate::limits::SMALLEST_MARGIN;
use crate::memory::{Lease, Pool};
use crate::request::intent::Options;

/// Frames are joined up to this size, because a client decides how small they are.
const SMALL_PIECE: usize = 4 << 10;

pub enum Upload {
    /// In Envoy's buffer, while it is no longer than `limit`.
    Buffered { len: usize, limit: usize },
    /// Moved here frame by frame. An HTTP/1 frame can be as large as Envoy's whole buffer, and Envoy adds it
    /// before it tells us, so no margin would keep a chunked body from Envoy's own 413.
    /// It stays in pieces, since growing one buffer would copy it. When the module has no more room for it,
    /// it becomes `Buffered` with this `limit`.
    Taken { len: usize, pieces: Vec<Vec<u8>>, lease: Lease, limit: usize },
}

pub enum Arrival {
    /// More is to come, and Envoy must keep what it has.
    Buffering,
    /// More is to come, and the frame is now empty.
    Emptied,
    /// Envoy has the whole body, of this length.
    Whole(usize),
}

pub fn too_large(max_bytes: usize) -> Failure {
    Cause::BodyTooLarge
        .because(format!("The body is over this gateway's limit for retrieval, {max_bytes} bytes."))
}

impl Upload {
    pub fn new(options: &Options, by_default: bool, max_bytes: usize, host: &dyn Host) -> Self {
        if options.content_length.is_some() {
            return Self::Buffered { len: 0, limit: max_bytes };
        }
        // A taken body is put back into the last frame, and a request with trailers has none.
        let is_http1 =
            host.property(&["request", "protocol"]).is_some_and(|name| name.starts_with(b"HTTP/1"));
        let margin = if by_default { (max_bytes / 8).max(SMALLEST_MARGIN).min(max_bytes / 2) } else { 0 };
        let limit = max_bytes - margin;
        if is_http1 && !options.announces_trailers {
            return Self::Taken { len: 0, pieces: Vec::new(), lease: Lease::new(Pool::Uploads), limit };
        }
        Self::Buffered { len: 0, limit }
    }

    /// `size` is all that Envoy has of the body. After a failure, that is all that has arrived.
    pub fn on_frame(
        &mut self,
        size: usize,
        is_last: bool,
        max_bytes: usize,
        host: &mut dyn Host,
    ) -> Result<Arrival, Failure> {
        let len = match self {
            Self::Buffered { limit, .. } if !is_last && size > *limit => return Err(too_large(max_bytes)),
            Self::Buffered { len, .. } => {
                *len = size;
                size
            }
            Self::Taken { len: taken, pieces, lease, limit } => {
                let len = *taken + size;
                let has_room = !is_last && len <= max_bytes && lease.resize(len);
                if has_room && let Some(frame) = host.request_body(size) {
                    *taken = len;
                    match pieces.last_mut() {
                        Some(last) if last.len() + size <= SMALL_PIECE => last.extend(frame),
                        _ => pieces.push(frame),
                    }
                    host.edit_request_frame(&Edit { replaced: size, with: Vec::new() });
                    return Ok(Arrival::Emptied);
                }
                while let Some(with) = pieces.pop() {
                    host.edit_request_frame(&Edit { replaced: 0, with });
                }
                if has_room {
                    return Err(not_held());
                }
                *self = Self::Buffered { len, limit: *limit };
                return self.on_frame(len, is_last, max_bytes, host);
            }
        };
        match is_last {
            _ if len > max_bytes => Err(too_large(max_bytes)),
            true => Ok(Arrival::Whole(len)),
            false => Ok(Arrival::Buffering),
        }
    }

    /// The body's length, or nothing when it was taken and there is now no frame to put it back in.
    pub fn on_trailers(&self) -> Option<usize> {
        match self {
            Self::Buffered { len, .. } => Some(*len),
            Self::Taken { len, .. } => (*len == 0).then_some(0),
        }
    }
}
