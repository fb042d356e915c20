//! The records of the catalog. Their JSON is a stored format: fields are only ever added, with defaults.

use crate::{
    names::fold,
    table::{Record, compound},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// An organisation, team or project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
pub struct Scope {
    pub id: String,
    pub path: String,
}

impl Record for Scope {
    const KIND: &str = "scope";
    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }
    fn key(&self) -> String {
        fold(&self.path)
    }
    fn label(&self) -> String {
        self.path.clone()
    }
}

/// An embedding model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// Its name on the embeddings server. For the built-in embedder, a Hugging Face name or a folder.
    pub name: String,
    /// Goes before each question.
    #[serde(default)]
    pub query_prefix: String,
    /// Goes before each passage.
    #[serde(default)]
    pub document_prefix: String,
    /// The model's window.
    #[serde(default = "ModelSettings::default_max_tokens")]
    #[cfg_attr(feature = "schemas", schemars(range(min = 16)))]
    pub max_tokens: u32,
    /// A name from `serve --embeddings-server`, or `built-in`. Without it, the server at `--embeddings-url`,
    /// or else the built-in embedder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// For the built-in embedder. Without it, `int8` for a new model that bears it, and otherwise `float32`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
}

/// The numbers that the built-in embedder computes with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Float32,
    Int8,
}

/// Which tokens' vectors make a text's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Mean,
    First,
    Last,
}

/// What the built-in embedder first ran as a model. Every replica runs just that, or fails.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
pub struct Weights {
    /// The commit on Hugging Face, if it is known.
    pub revision: Option<String>,
    /// Of the ONNX file followed by `tokenizer.json`.
    pub sha256: String,
    pub pooling: Pooling,
    /// Holds while the model's settings name none.
    pub default_precision: Precision,
}

impl ModelSettings {
    pub fn named(name: String) -> Self {
        Self {
            name,
            query_prefix: String::new(),
            document_prefix: String::new(),
            max_tokens: Self::default_max_tokens(),
            server: None,
            precision: None,
        }
    }

    fn default_max_tokens() -> u32 {
        256
    }
}

/// What a model's own vectors show about it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
pub struct Calibration {
    pub dimensions: usize,
    /// The mean cosine of unrelated texts.
    pub unrelated_cosine: f32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
pub struct Model {
    #[serde(flatten)]
    pub settings: ModelSettings,
    /// Absent until the model has first answered.
    pub calibration: Option<Calibration>,
    /// Absent until the built-in embedder has run it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<Weights>,
}

impl Model {
    pub fn generation(&self, collection: &str) -> Generation {
        let ModelSettings { name, document_prefix, max_tokens, precision, .. } = self.settings.clone();
        let bits = match precision {
            None => "",
            Some(Precision::Float32) => "\0float32",
            Some(Precision::Int8) => "\0int8",
        };
        let digest = Sha256::digest(format!("{collection}\0{name}\0{document_prefix}\0{max_tokens}{bits}"));
        Generation {
            id: hex::encode(&digest[..12]),
            collection: collection.into(),
            model: name,
            document_prefix,
            max_tokens,
            precision,
        }
    }
}

impl Record for Model {
    const KIND: &str = "model";
    fn key(&self) -> String {
        self.settings.name.clone()
    }
}

/// An index generation: a collection's passages as one model cut and embedded them. A collection answers
/// from one generation, and fills a second while it moves to another model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    pub id: String,
    pub collection: String,
    pub model: String,
    pub document_prefix: String,
    pub max_tokens: u32,
    /// Without it, the model's [`Weights::default_precision`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
pub struct CollectionSettings {
    /// The embedding model. Changing it embeds the documents again, while searches go on.
    pub model: String,
    /// Passages of lower relevance, from 0 to 1, are left out.
    #[serde(default)]
    #[cfg_attr(feature = "schemas", schemars(range(min = 0, max = 1)))]
    pub threshold: Option<f32>,
    /// A model on the rerank server that reorders the best passages.
    #[serde(default)]
    pub reranker: Option<String>,
    /// Give as many sources as serve the question within this many characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemas", schemars(range(min = 500, max = 100_000)))]
    pub context: Option<u32>,
    /// Keep the questions that found nothing for this long, such as `30d` or `12h`, for the collection's writers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_unanswered: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub id: String,
    /// The path of its scope.
    pub owner: String,
    pub name: String,
    pub settings: CollectionSettings,
    /// The one that answers.
    #[serde(rename = "shelf")]
    pub generation: Generation,
}

impl Collection {
    pub fn path(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }
}

impl Record for Collection {
    const KIND: &str = "collection";
    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }
    fn key(&self) -> String {
        compound(&self.owner, &fold(&self.name))
    }
    fn label(&self) -> String {
        self.path()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// The path of the key's scope.
    Scope(String),
    /// The user of a personal key.
    User(String),
    /// The name of an admin key.
    Admin(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub id: String,
    /// SHA-256 is enough: a key is 192 random bits, not a password.
    pub hash: String,
    pub holder: Holder,
    pub write: bool,
    pub label: String,
    /// Seconds since 1970.
    pub created: u64,
    /// Milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u64>,
}

impl Record for Key {
    const KIND: &str = "key";
    fn id(&self) -> Option<&str> {
        Some(&self.id)
    }
    fn key(&self) -> String {
        self.hash.clone()
    }
    fn label(&self) -> String {
        self.id.clone()
    }
}

/// Lets a user's personal keys act in a project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema, utoipa::IntoParams))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schemas", into_params(parameter_in = Query))]
pub struct Member {
    /// A path such as acme/support/helpdesk.
    pub project: String,
    pub user: String,
}

impl Record for Member {
    const KIND: &str = "member";
    fn key(&self) -> String {
        compound(&self.user, &self.project)
    }
    fn label(&self) -> String {
        format!("{} in {}", self.user, self.project)
    }
}

/// Binds an identity that Envoy has verified to a scope. Exactly one of subject, group and peer is set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema, utoipa::IntoParams))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schemas", into_params(parameter_in = Query))]
pub struct Binding {
    /// The path of the scope.
    pub scope: String,
    /// The subject of a JWT or of an ext_authz result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// One of its groups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The URI SAN of a client certificate, such as a SPIFFE id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<String>,
    /// Believes the subject or group from this issuer only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
}

/// Names such as `group:support`, of which no two kinds can be taken for each other.
pub(crate) fn principals<'a>(
    subject: &'a Option<String>,
    groups: &'a [String],
    peer: &'a Option<String>,
) -> impl Iterator<Item = String> + 'a {
    let named =
        |kind: &'static str, names: &'a [String]| names.iter().map(move |name| format!("{kind}:{name}"));
    named("subject", subject.as_slice()).chain(named("group", groups)).chain(named("peer", peer.as_slice()))
}

impl Binding {
    pub(crate) fn principal(&self) -> String {
        principals(&self.subject, self.group.as_slice(), &self.peer).collect()
    }
}

impl Record for Binding {
    const KIND: &str = "binding";
    fn key(&self) -> String {
        compound(&self.principal(), &compound(&self.scope, self.issuer.as_deref().unwrap_or_default()))
    }
    fn label(&self) -> String {
        let issuer = self.issuer.as_ref().map(|issuer| format!(" of {issuer}")).unwrap_or_default();
        format!("{}{issuer} in {}", self.principal(), self.scope)
    }
}

/// Which messages a default gives sources to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum When {
    #[default]
    Always,
    /// A message that the documents have nothing to do with goes on untouched.
    Related,
}

impl When {
    pub fn is_always(&self) -> bool {
        *self == Self::Always
    }
}

/// The collections searched when a request names none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct DefaultList {
    /// A scope's path, `user:NAME` or `key:ID`.
    pub target: String,
    /// Empty means no retrieval, whatever is set further up.
    pub collections: Vec<String>,
    /// Characters of context, in place of what the collections set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<u32>,
    #[serde(default, skip_serializing_if = "When::is_always")]
    pub when: When,
}

impl Record for DefaultList {
    const KIND: &str = "default";
    fn key(&self) -> String {
        self.target.clone()
    }
}
