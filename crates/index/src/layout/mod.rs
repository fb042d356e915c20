//! What the index knows of a document's structure, so that a context is planned without reading any text.

mod lines;
mod outline;
mod shape;

pub use lines::{FENCE, Line, RECAP, body_of, lead_in, toggles_fence};
pub use outline::Outline;
pub use shape::{Joint, Shape};
