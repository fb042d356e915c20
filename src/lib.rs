//! Retrieval-augmented generation as an Envoy filter.
//!
//! An [`exchange::Exchange`] takes one request from its headers to its end, and reaches the world only
//! through [`host::Host`]. The `envoy` module alone knows proxy-wasm, so all else also runs natively.

// A panic takes down every request on the worker.
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::string_slice,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

pub mod api;
pub mod body;
mod cache;
mod callout;
pub mod chain;
mod circuits;
pub mod config;
mod described;
pub mod discovery;
#[cfg(target_arch = "wasm32")]
mod envoy;
pub mod exchange;
pub mod failure;
pub mod header;
pub mod host;
pub mod limits;
mod memory;
pub mod request;
mod response;
mod retrieval;
mod simd;
pub mod telemetry;
pub mod tokens;
mod trust;
mod upload;
pub mod worker;
