//! The configuration as an operator writes it. These types are the parser, `schemas/plugin.schema.json` and
//! the table of keys in `docs/filter.md`, whose rows are the fields' doc comments.

use super::DEFAULT_PASSAGE_PATH;
use super::values::{CallPath, Claim, PathEnding, PatternText, TagName, Text, Whole, Word};
use crate::api::{CHAT_COMPLETIONS, MESSAGES, RESPONSES};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;
use std::fmt;

const INSTRUCTION: &str = "The numbered passages below come from the organisation's documents. Answer from them, \
    and cite the ones you use as [1], [2]. If they do not hold the answer, say so. Answer in the language of \
    the question.";
const NOTHING_FOUND: &str = "The organisation's documents were searched and gave nothing for this question. \
    Say so, and do not present general knowledge as if it came from them. Answer in the language of the question.";

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// The retrieval service. Without it, a request that names collections gets a 501
    pub retrieval: Option<Retrieval>,
    /// An OpenAI-compatible embeddings server. Required with `retrieval`
    pub embeddings: Option<Embeddings>,
    /// The model server
    pub upstream: Upstream,
    /// With `known`, [a caller whom the service has not vouched for](#known-callers) gets a 401 on every route
    pub admit: Admit,
    /// Whether defaults give passages, only search, or do nothing. See [Rolling out](rollout.md)
    pub mode: Mode,
    /// The share of callers whose defaults are in `mode`. For the others they are off
    pub percent: Whole<0, 100>,
    /// [Other settings for some routes or models](rollout.md#settings-for-a-route-or-a-model). Each entry that
    /// fits is applied, in order
    pub overrides: Vec<Override>,
    /// Chat models, by the name that requests use. For a model without a known window, passages are not
    /// dropped to fit
    pub models: BTreeMap<String, Model>,
    /// Where to [learn context lengths](#learning-context-lengths). `models` wins over what is learned
    pub discover_models: Option<DiscoverModels>,
    /// `true` for a plain hash as `cache_salt`, `false` for none (Azure refuses unknown fields), or an object
    /// for a keyed hash
    pub salt: Salt,
    /// What Envoy will buffer. See [The buffer limit](#the-buffer-limit)
    pub max_body_bytes: Whole<1024, { 256 << 20 }>,
    /// Time for all callouts of a request that names its collections. The upload does not count
    pub timeout_ms: Whole<1, 600_000>,
    /// As `timeout_ms`, for a request under a default
    pub default_timeout_ms: Whole<1, 600_000>,
    /// Also search with [the last few questions](limits.md#the-filter) and the assistant's last answer, for
    /// questions such as "and in Germany?"
    pub follow_ups: bool,
    /// Which message is given the passages. See [Placement](requests.md#placement)
    pub placement: Placement,
    /// [Where a response names its sources](citations.md) when the client does not say
    pub sources: SourcesIn,
    /// What clients put around a person's words. Each list is added to
    /// [the built-in one](requests.md#the-question)
    pub wrappers: Wrappers,
    /// Text before the passages. See [The rewrite](requests.md#the-rewrite)
    pub instruction: Text,
    /// Text given in place of the passages when the search finds nothing
    pub nothing_found: Text,
    /// Endings of the paths of each API. An empty list turns that API off
    pub paths: Paths,
    /// [Callers whom Envoy has authenticated](#identities)
    pub identity: Identity,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            retrieval: None,
            embeddings: None,
            upstream: Upstream::default(),
            admit: Admit::Anyone,
            mode: Mode::On,
            percent: Whole(100),
            overrides: Vec::new(),
            models: BTreeMap::new(),
            discover_models: None,
            salt: Salt::Plain(true),
            max_body_bytes: Whole(1 << 20),
            timeout_ms: Whole(5000),
            default_timeout_ms: Whole(2000),
            follow_ups: false,
            placement: Placement::System,
            sources: SourcesIn::Header,
            wrappers: Wrappers::default(),
            instruction: Text(INSTRUCTION.to_owned()),
            nothing_found: Text(NOTHING_FOUND.to_owned()),
            paths: Paths::default(),
            identity: Identity::default(),
        }
    }
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Retrieval {
    /// Its Envoy cluster
    pub cluster: Text,
    /// `:authority` of the calls. By default the cluster's name, or the host in an Istio name such as
    /// `outbound|80||kb.ns.svc.cluster.local`
    pub authority: Option<Word>,
    /// The cluster of [the MCP route](#the-mcp-route), where a mesh gives it another name than `cluster`
    pub route_cluster: Option<Text>,
    /// Variable that holds the gateway secret. Required with `identity`
    pub secret_env: Option<Text>,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Embeddings {
    /// Its Envoy cluster
    pub cluster: Text,
    /// `:authority` of the calls, with a default as for `retrieval`
    pub authority: Option<Word>,
    /// The path of the calls
    #[serde(default = "embeddings_path")]
    pub path: CallPath,
    /// Variable that holds the operator's key, sent instead of the caller's. Set it for any outside provider
    pub key_env: Option<Text>,
    /// [Embedding models that are on other servers](#embedding-models-on-several-servers), by name
    #[serde(default)]
    pub models: BTreeMap<String, EmbeddingsServer>,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EmbeddingsServer {
    /// The Envoy cluster that serves this model
    pub cluster: Text,
    /// `:authority` of the calls, with a default as for `retrieval`
    pub authority: Option<Word>,
    /// The path of the calls
    #[serde(default = "embeddings_path")]
    pub path: CallPath,
    /// Variable that holds that server's key
    pub key_env: Option<Text>,
}

fn embeddings_path() -> CallPath {
    CallPath(llmgw_protocol::EMBEDDINGS_PATH.to_owned())
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Upstream {
    /// Variable that holds [the model server's own key](#the-model-servers-key), which only known callers get
    pub key_env: Option<Text>,
    /// `false` keeps [the client's own credentials](#the-model-servers-key), such as a JWT, from the model server
    pub forward_credentials: bool,
}

impl Default for Upstream {
    fn default() -> Self {
        Self { key_env: None, forward_credentials: true }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Admit {
    Anyone,
    Known,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    On,
    Shadow,
    Off,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Override {
    /// Names of Envoy routes. A last `*` stands for any ending. Without any, every route fits
    #[serde(default)]
    pub routes: Vec<Text>,
    /// Values of a request's `model`. A last `*` stands for any ending. Without any, every model fits
    #[serde(default)]
    pub models: Vec<Text>,
    /// In place of `mode`
    pub mode: Option<Mode>,
    /// In place of `percent`
    pub percent: Option<Whole<0, 100>>,
    /// In place of `placement`
    pub placement: Option<Placement>,
    /// In place of `sources`
    pub sources: Option<SourcesIn>,
    /// In place of `follow_ups`
    pub follow_ups: Option<bool>,
    /// In place of `timeout_ms`
    pub timeout_ms: Option<Whole<1, 600_000>>,
    /// In place of `default_timeout_ms`
    pub default_timeout_ms: Option<Whole<1, 600_000>>,
    /// In place of `instruction`
    pub instruction: Option<Text>,
    /// In place of `nothing_found`
    pub nothing_found: Option<Text>,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The window of that model, in tokens
    pub context_length: Whole<1, 1_000_000_000>,
    /// Tokens to set aside for each image, audio clip or file
    #[serde(default)]
    pub media_tokens: Whole<0, 1_000_000>,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DiscoverModels {
    /// The Envoy cluster that lists the models
    pub cluster: Text,
    /// `:authority` of the calls, with a default as for `retrieval`
    pub authority: Option<Word>,
    /// The path of the list
    #[serde(default = "models_path")]
    pub path: CallPath,
}

fn models_path() -> CallPath {
    CallPath("/v1/models".to_owned())
}

// Read by hand, since serde's `untagged` would not say what is wrong with a value.
#[derive(Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Salt {
    Plain(bool),
    Keyed(KeyedSalt),
}

#[derive(Deserialize, Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct KeyedSalt {
    /// Variable that holds the HMAC key. Set it in production: without it, whoever knows the collections' ids
    /// can compute a salt
    pub secret_env: Text,
}

impl<'de> Deserialize<'de> for Salt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FlagOrKey)
    }
}

struct FlagOrKey;

impl<'de> Visitor<'de> for FlagOrKey {
    type Value = Salt;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("true, false or an object")
    }

    fn visit_bool<E: Error>(self, is_on: bool) -> Result<Salt, E> {
        Ok(Salt::Plain(is_on))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Salt, A::Error> {
        KeyedSalt::deserialize(MapAccessDeserializer::new(members)).map(Salt::Keyed)
    }
}

/// Which message is given the context. With `Question`, the conversation before the question stays as sent,
/// and so stays in the model server's prefix cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    System,
    Question,
}

/// Where a response names its sources, besides its headers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SourcesIn {
    Header,
    Body,
    Annotations,
    Links,
}

#[derive(Default, Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Wrappers {
    /// Elements that are not searched for
    pub ignored_tags: Vec<TagName>,
    /// Elements that hold the question
    pub question_tags: Vec<TagName>,
    /// Elements that hold the question, but only when alone or beside another wrapper
    pub ambiguous_question_tags: Vec<TagName>,
    /// Patterns for the start of a text that is not searched for
    pub preambles: Vec<PatternText>,
    /// Patterns for messages that a client writes by itself
    pub automatic_messages: Vec<PatternText>,
    /// Patterns for the one user message of a request that needs no search
    pub side_requests: Vec<PatternText>,
    /// Headers that mark a request that needs no search, unless they are empty
    pub side_request_headers: Vec<Word>,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Paths {
    /// OpenAI's Chat Completions
    pub chat_completions: Vec<PathEnding>,
    /// OpenAI's Responses
    pub responses: Vec<PathEnding>,
    /// Anthropic's Messages. Each also with `/count_tokens` after it
    pub messages: Vec<PathEnding>,
    /// [The passage route](citations.md#the-passage-behind-a-source)
    pub passage: Vec<PathEnding>,
    /// [The MCP route](#the-mcp-route)
    pub mcp: Vec<PathEnding>,
}

impl Default for Paths {
    fn default() -> Self {
        let only = |path: &str| vec![PathEnding(path.to_owned())];
        Self {
            chat_completions: only(CHAT_COMPLETIONS.default_path),
            responses: only(RESPONSES.default_path),
            messages: only(MESSAGES.default_path),
            passage: only(DEFAULT_PASSAGE_PATH),
            mcp: only("/v1/llmgw/mcp"),
        }
    }
}

#[derive(Default, Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Identity {
    /// A JWT that `jwt_authn` has verified
    pub jwt: Option<Jwt>,
    /// The dynamic metadata of `ext_authz`
    pub ext_authz: Option<ExtAuthz>,
    /// Take the URI SAN of the client's certificate as the caller
    pub mtls: bool,
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Jwt {
    /// The `payload_in_metadata` of the `jwt_authn` provider
    pub payload_key: Text,
    /// Claim that names the caller. A list of names reaches a nested claim
    #[serde(default = "subject_claim")]
    pub subject_claim: Claim,
    /// Claim that holds a list of groups, or one group. Keycloak's roles are `["realm_access", "roles"]`
    #[serde(default = "groups_claim")]
    pub groups_claim: Claim,
}

fn subject_claim() -> Claim {
    Claim::Name(Text("sub".to_owned()))
}

fn groups_claim() -> Claim {
    Claim::Name(Text("groups".to_owned()))
}

#[derive(Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ExtAuthz {
    /// Key that names the caller
    pub subject_key: Text,
    /// Key that holds the groups, as a list or separated by commas
    pub groups_key: Option<Text>,
}
