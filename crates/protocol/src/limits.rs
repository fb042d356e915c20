//! Declares a limit once, for the code that enforces it and for the manual's table of limits. The limits
//! that the filter and a retrieval service share are here too.

use serde::Serialize;

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Limit {
    /// The constant's doc comment: what is limited, and what happens beyond it.
    pub what: &'static str,
    pub amount: u64,
    /// `bytes`, `milliseconds` or `count`.
    pub unit: &'static str,
}

/// Defines public constants, and `LIMITS`, which lists them. Each ends in `bytes`, `count`,
/// `milliseconds` or, for a `Duration`, `duration`:
///
/// ```
/// llmgw_protocol::limits! {
///     /// A request's body
///     MAX_BODY_BYTES: usize = 4 << 20, bytes;
/// }
/// assert_eq!((LIMITS[0].what.trim(), LIMITS[0].amount), ("A request's body", MAX_BODY_BYTES as u64));
/// ```
#[macro_export]
macro_rules! limits {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty = $value:expr, $unit:ident;)+) => {
        $($(#[doc = $doc])+ pub const $name: $type = $value;)+
        pub const LIMITS: &[$crate::limits::Limit] = &[$($crate::limits!(@row concat!($($doc),+), $name, $unit)),+];
    };
    (@row $what:expr, $name:ident, duration) => {
        $crate::limits::Limit { what: $what, amount: $name.as_millis() as u64, unit: "milliseconds" }
    };
    (@row $what:expr, $name:ident, $unit:ident) => {
        $crate::limits::Limit { what: $what, amount: $name as u64, unit: stringify!($unit) }
    };
}

limits! {
    /// Sources given when the request does not say how many
    DEFAULT_K: u32 = 5, count;
    /// Sources that a request may ask for in `X-Llmgw-Knowledge-K`. More is an `invalid_header`
    MAX_K: u32 = 20, count;
    /// Collections that one request, search or default may name. More are refused, but `*` counts as one
    MAX_COLLECTIONS: usize = 32, count;
    /// The text of a question. The filter cuts a longer one to its start and its end
    MAX_QUERY_BYTES: usize = 8 << 10, bytes;
    /// The assistant's last answer, in a search for a follow-up. A longer one is cut to its start and its end
    MAX_ANSWER_BYTES: usize = 2 << 10, bytes;
}
