//! What a request's headers say: who is calling, and what for.

pub mod caller;
pub mod credentials;
pub mod headers;
mod identity;
pub mod intent;
pub mod mcp;
pub mod pairs;
mod source;
