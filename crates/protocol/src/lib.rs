//! The messages between the filter and a retrieval service.
//!
//! Every call is a JSON `POST` with `Authorization: Bearer`, holding the caller's key or, beside an
//! asserted [`Identity`], the gateway secret. A failure is an [`ErrorBody`]. Both sides ignore fields
//! that they do not know, so either can be upgraded first.

pub mod limits;
pub mod links;
pub mod window;

pub use limits::{DEFAULT_K, MAX_ANSWER_BYTES, MAX_COLLECTIONS, MAX_K, MAX_QUERY_BYTES};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What every key starts with. Any other token is nobody's key.
pub const KEY_PREFIX: &str = "llmgw_";

/// [`Selection`] in, [`Resolution`] out.
pub const RESOLVE_PATH: &str = "/v1/resolve";
/// [`SearchRequest`] in, [`SearchResponse`] out.
pub const SEARCH_PATH: &str = "/v1/search";
/// [`PassageRequest`] in, [`Passage`] out.
pub const PASSAGE_PATH: &str = "/v1/passage";
/// OpenAI's embeddings API, for the models that are [`EmbeddingModel::built_in`].
pub const EMBEDDINGS_PATH: &str = "/v1/embeddings";
/// On a call to [`EMBEDDINGS_PATH`]: the inputs are questions, to be cut to their start and their end.
pub const CUT_HEADER: &str = "x-llmgw-cut";
/// With [`CUT_HEADER`] and two inputs: the second is earlier messages and then the first, joined by newlines, and
/// these are the earlier ones' lengths in bytes, such as `31,18`. So each message can be embedded on its own.
pub const EARLIER_HEADER: &str = "x-llmgw-earlier";
/// On a search: one of its collections' ids. A proxy that hashes on it keeps each index on few replicas.
pub const AFFINITY_HEADER: &str = "x-llmgw-affinity";
/// The Model Context Protocol, over HTTP.
pub const MCP_PATH: &str = "/mcp";
/// With the gateway secret, on a route that takes no [`Selection`]: an [`Identity`] as percent-encoded JSON. Beside a
/// key it is that key's [`Selection::user`].
pub const IDENTITY_HEADER: &str = "x-llmgw-identity";
/// The gateway secret, on a call whose `Authorization` holds a key and which names a [`Selection::user`].
pub const GATEWAY_HEADER: &str = "x-llmgw-gateway";

/// Where stored metadata holds a document's own readers. No filter can name it, and no caller is shown it.
pub const READERS_FIELD: &str = "$readers";

/// In place of a name: every collection that the caller may read.
pub const ALL_COLLECTIONS: &str = "*";

/// The values of [`ErrorDetail::code`] that the filter acts on.
pub mod code {
    /// 401: the key is unknown or revoked.
    pub const INVALID_KEY: &str = "invalid_api_key";
    /// 401: an identity was asserted without the gateway secret. The operator's fault, not the client's.
    pub const UNTRUSTED_GATEWAY: &str = "untrusted_gateway";
    /// 403: the caller is not in that project, or in no scope at all.
    pub const NOT_A_MEMBER: &str = "not_a_member";
    /// 404: no readable collection has that id or name.
    pub const COLLECTION_NOT_FOUND: &str = "collection_not_found";
    /// 404: no readable collection has that passage.
    pub const PASSAGE_NOT_FOUND: &str = "passage_not_found";
    /// 400: a collection's name, or a source, fits several collections.
    pub const AMBIGUOUS_COLLECTION: &str = "ambiguous_collection";
    /// 400: the metadata filter is not understood.
    pub const INVALID_FILTER: &str = "invalid_filter";
    /// 409: a collection needs a model that the search has no vector for. Resolve again.
    pub const STALE_MODELS: &str = "stale_models";
}

/// A caller that Envoy has authenticated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Identity {
    /// Who vouches for `subject` and `groups`: a JWT's `iss`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// The URI SAN of a verified client certificate, such as a SPIFFE id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<String>,
}

/// Which collections a caller wants.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Selection {
    /// Ids, names or `*`, as the client wrote them. Empty means the caller's default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub collections: Vec<String>,
    /// The value of `X-Llmgw-Project`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Believed only from the holder of the gateway secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The person for whom the key's holder asks, as a chat UI does. The search is then that person's.
    /// Believed only with the gateway secret in the header `x-llmgw-gateway`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<Identity>,
}

impl Selection {
    /// Whether the caller's rights and settings choose the collections, so that there may be none.
    pub fn may_be_empty(&self) -> bool {
        self.collections.iter().all(|name| name == ALL_COLLECTIONS)
    }
}

/// How to embed a question for a selection.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Resolution {
    /// Names the caller in access logs. Never a secret.
    #[serde(default)]
    pub caller: String,
    /// The distinct models of the collections. Empty when a default or `*` has nothing readable.
    pub models: Vec<EmbeddingModel>,
    /// As [`SearchResponse::collections`]. They make the cache salt of a request that has nothing to search for.
    #[serde(default)]
    pub collections: Vec<String>,
    /// Set for a key that expires: it is refused after this many milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_in_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct EmbeddingModel {
    pub name: String,
    #[serde(default)]
    pub query_prefix: String,
    /// The model's window, which holds the prefix and special tokens too.
    pub max_tokens: u32,
    /// Whether the service runs the model itself, at `/v1/embeddings`, or calls a server for it. Given, it
    /// also says that the service cuts a long question to the window as the filter then should.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_in: Option<bool>,
}

/// One search. The service resolves and authorises the selection anew.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SearchRequest {
    pub selection: Selection,
    pub question: Query,
    /// For a follow-up: the last few user messages joined by newlines, the question last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Query>,
    /// For a follow-up: the assistant's last answer before the question, in at most 2,048 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The most sources, from 1 to 20.
    pub k: u32,
    /// Whether the client has not asked for `k`, so that a context size may decide the number instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub k_is_default: bool,
    /// The text of `X-Llmgw-Knowledge-Filter`, which the service alone parses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// The search is a trial, and nobody is given its passages.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Query {
    /// Without any model's prefix. At most 8,192 bytes.
    pub text: String,
    /// By model name: little-endian float32 values in base64.
    pub vectors: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SearchResponse {
    /// What the cache salt is made of: the ids of the collections searched and, where restrictions bear on the
    /// caller, a last entry `view_…` that stands for the documents that it may read. Empty when a default or
    /// `*` has nothing readable left: then no search ran.
    pub collections: Vec<String>,
    /// The sources, best first.
    pub passages: Vec<Passage>,
    /// Set if they were chosen to fill this many characters, in place of `k`. There are then at most 20.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<u32>,
    /// The caller's default is for related messages alone, and this is none. `collections` is then empty, so
    /// that a filter which does not know this field lets the request pass too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrelated: bool,
}

/// A passage, or a source: a passage that has grown into the text around it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Passage {
    /// The id of its collection.
    #[serde(default)]
    pub collection: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collection_name: Option<String>,
    pub document: String,
    /// The document's own title, or else its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Where the original is: an http or https address.
    #[serde(default)]
    pub url: Option<String>,
    /// The day of the document's last change, as `YYYY-MM-DD`.
    #[serde(default)]
    pub date: Option<String>,
    /// Its number in the document, from 0. A source has that of its best passage.
    pub ord: u32,
    pub text: String,
    /// The headings above it, outermost first.
    #[serde(default)]
    pub headings: Vec<String>,
    /// Its page or slide, from 1.
    #[serde(default)]
    pub page: Option<u32>,
    /// The page on which a source ends, if that is a later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_page: Option<u32>,
    /// What a source shrinks to when the model's window is tight. Absent if it has not grown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hit: Option<Excerpt>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Excerpt {
    pub text: String,
    #[serde(default)]
    pub page: Option<u32>,
}

/// Asks for the passage behind a source. A selection without collections looks in the caller's default
/// and then in all else that the caller may read. A source that fits several collections is refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PassageRequest {
    pub selection: Selection,
    pub document: String,
    pub ord: u32,
}

/// A failure, in OpenAI's shape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ErrorDetail {
    /// Fit to show to the caller.
    pub message: String,
    #[serde(rename = "type", default)]
    pub kind: String,
    #[serde(default)]
    pub param: Option<String>,
    #[serde(default)]
    pub code: Option<String>,
}
