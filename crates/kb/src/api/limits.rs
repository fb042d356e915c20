//! The limits of the HTTP API.

use std::time::Duration;

llmgw_protocol::limits! {
    /// A JSON body, other than a document or a line of a backup. A larger one gets a 413
    MAX_JSON_BYTES: usize = 4 << 20, bytes;
    /// The body of a request to the MCP server. A larger one gets a 413
    MAX_MCP_BYTES: usize = 128 << 10, bytes;
    /// Collections that the description of the MCP tool `search` names. It counts the others
    MAX_NAMED_COLLECTIONS: usize = 32, count;
    /// A pause in a request's body. After it, the request gets a 400
    BODY_SILENCE: Duration = Duration::from_secs(60), duration;
    /// An `x-request-id` that the audit log takes over. In place of a longer one it makes its own
    MAX_REQUEST_ID_BYTES: usize = 128, bytes;
}
