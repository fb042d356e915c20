//! `llmgw-kb reference`: the limits and metrics, from which `scripts/reference.py` writes the manual's tables.

use super::output;
use anyhow::Result;
use llmgw_protocol::limits::Limit;
use llmgw_service::metrics::{Described, Metrics};
use serde::{Serialize, Serializer};

/// The protocol's limits are in the filter's reference.
const SECTIONS: &[(&str, &[Limit])] = &[
    ("Names and settings", llmgw_catalog::limits::LIMITS),
    ("Files", llmgw_extract::LIMITS),
    ("The HTTP API", crate::api::limits::LIMITS),
    ("The service", llmgw_service::limits::LIMITS),
    ("The index", llmgw_index::limits::LIMITS),
    ("The stores", llmgw_service::store_limits::LIMITS),
    ("The command line", super::limits::LIMITS),
];

#[derive(Serialize)]
struct Reference {
    #[serde(serialize_with = "in_order")]
    limits: &'static [(&'static str, &'static [Limit])],
    metrics: Vec<Described>,
}

fn in_order<S: Serializer>(sections: &[(&str, &[Limit])], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(sections.iter().copied())
}

pub fn print() -> Result<()> {
    output::json(&Reference { limits: SECTIONS, metrics: Metrics::default().described })
}
