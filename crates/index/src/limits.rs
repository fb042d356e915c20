//! The limits of searching.

llmgw_protocol::limits! {
    /// A metadata filter. A longer one gets a 400
    MAX_FILTER_BYTES: usize = 4096, bytes;
    /// Dimensions of a vector
    MAX_DIMENSIONS: usize = 16_384, count;
    /// Passages of a segment, or those that pass a filter, among which the nearest vectors are found
    /// exactly. Among more, the search is approximate
    MAX_SCANNED: usize = 20_000, count;
}
