//! The plugin configuration, checked whole at load. `settings` is what an operator writes, and [`Config`] is
//! what the filter works with: the same with its secrets read and its derived values filled in.

mod profile;
#[cfg(not(target_arch = "wasm32"))]
mod schema;
mod secrets;
mod settings;
mod strict;
mod values;
mod wrappers;

use crate::api::{Api, CHAT_COMPLETIONS, MESSAGES, RESPONSES};
use crate::body::wrappers::Wrappers;
use hmac::{Hmac, Mac};
pub use profile::{Fitting, Profile};
#[cfg(not(target_arch = "wasm32"))]
pub use schema::schema;
pub use secrets::Env;
use secrets::{bearer_secret, secret};
use serde_json::Value;
use settings::Settings;
pub use settings::{Admit, Mode, Override, Placement, SourcesIn};
use sha2::Sha256;
use std::collections::BTreeMap;
use std::rc::Rc;
use strict::Complaint;
use values::{Text, Word};

pub const DEFAULT_PASSAGE_PATH: &str = "/v1/llmgw/passage";

// No Debug: it holds secrets.
pub struct Config {
    pub services: Option<Rc<Services>>,
    pub upstream_key: Option<String>,
    pub forwards_credentials: bool,
    pub admit: Admit,
    pub mode: Mode,
    pub percent: u32,
    /// A request's own values of what these can change are in its [`Profile`].
    pub overrides: Vec<Override>,
    pub models: BTreeMap<String, Window>,
    pub discover_models: Option<Endpoint>,
    pub salt: Salt,
    pub max_body_bytes: usize,
    pub timeout_ms: u64,
    pub default_timeout_ms: u64,
    pub follow_ups: bool,
    pub placement: Placement,
    /// Where a response names its sources, unless the client says.
    pub sources: SourcesIn,
    pub wrappers: Wrappers,
    pub instruction: String,
    pub nothing_found: String,
    /// Endings of paths, and the API behind each.
    pub api_paths: Vec<(String, &'static Api)>,
    pub passage_paths: Vec<String>,
    pub mcp_paths: Vec<String>,
    pub identity: IdentitySources,
}

pub struct Services {
    pub retrieval: Endpoint,
    /// Another name under which routes lead to the retrieval service.
    pub route_cluster: Option<String>,
    pub gateway_secret: Option<String>,
    pub embeddings: Embedder,
    /// The servers of models that `embeddings` does not serve, each with its model's name.
    pub embedders: Vec<(String, Embedder)>,
}

pub struct Embedder {
    pub endpoint: Endpoint,
    /// The operator's.
    pub key: Option<String>,
}

pub struct Endpoint {
    pub cluster: String,
    pub authority: String,
    /// Empty for the retrieval service, whose paths the protocol fixes.
    pub path: String,
}

/// What a chat model has room for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub tokens: u32,
    pub media_tokens: u32,
}

pub enum Salt {
    Off,
    Plain,
    /// Having taken in its key, which is half the work of a salt.
    Keyed(Box<Hmac<Sha256>>),
}

pub struct IdentitySources {
    pub jwt: Option<JwtSource>,
    pub ext_authz: Option<AuthzSource>,
    pub mtls: bool,
}

pub struct JwtSource {
    pub payload_key: String,
    pub subject_claim: Vec<String>,
    pub groups_claim: Vec<String>,
}

pub struct AuthzSource {
    pub subject_key: String,
    pub groups_key: Option<String>,
}

impl SourcesIn {
    /// The error says what the name must be.
    pub fn named(name: String) -> Result<Self, String> {
        strict::read(&Value::String(name)).map_err(|complaint| complaint.problem)
    }
}

impl Config {
    /// The error names the key at fault.
    pub fn parse(json: &[u8], env: Env) -> Result<Self, String> {
        let json = if json.trim_ascii().is_empty() { b"{}" } else { json };
        let value: Value = serde_json::from_slice(json).map_err(|error| format!("not JSON: {error}"))?;
        strict::read(&value)
            .and_then(|settings| Self::new(settings, env))
            .map_err(|complaint| complaint.to_string())
    }

    fn new(settings: Settings, env: Env) -> Result<Self, Complaint> {
        let services = services(settings.retrieval, settings.embeddings, env)?;
        if settings.admit == Admit::Known && services.is_none() {
            return Err(Complaint::about("retrieval", "is required with `\"admit\": \"known\"`"));
        }
        let settings::Paths { chat_completions, responses, messages, passage, mcp } = settings.paths;
        let mut api_paths = Vec::new();
        for (endings, api) in
            [(chat_completions, &CHAT_COMPLETIONS), (responses, &RESPONSES), (messages, &MESSAGES)]
        {
            api_paths.extend(endings.into_iter().map(|ending| (ending.0, api)));
        }
        // Collecting would bring a sort and a bulk builder into the module.
        let mut models = BTreeMap::new();
        for (name, model) in settings.models {
            models
                .insert(name, Window { tokens: model.context_length.0, media_tokens: model.media_tokens.0 });
        }
        Ok(Self {
            identity: identity(settings.identity, services.as_ref())?,
            services: services.map(Rc::new),
            upstream_key: bearer_secret("upstream.key_env", settings.upstream.key_env, env)?,
            forwards_credentials: settings.upstream.forward_credentials,
            admit: settings.admit,
            mode: settings.mode,
            percent: settings.percent.0,
            overrides: settings.overrides,
            models,
            discover_models: settings.discover_models.map(|it| endpoint(it.cluster, it.authority, it.path.0)),
            salt: salt(settings.salt, env)?,
            max_body_bytes: settings.max_body_bytes.0 as usize,
            timeout_ms: settings.timeout_ms.0.into(),
            default_timeout_ms: settings.default_timeout_ms.0.into(),
            follow_ups: settings.follow_ups,
            placement: settings.placement,
            sources: settings.sources,
            wrappers: wrappers::with_known(settings.wrappers)?,
            instruction: settings.instruction.0,
            nothing_found: settings.nothing_found.0,
            api_paths,
            passage_paths: passage.into_iter().map(|ending| ending.0).collect(),
            mcp_paths: mcp.into_iter().map(|ending| ending.0).collect(),
        })
    }
}

fn services(
    retrieval: Option<settings::Retrieval>,
    embeddings: Option<settings::Embeddings>,
    env: Env,
) -> Result<Option<Services>, Complaint> {
    let Some(embeddings) = embeddings else {
        return match retrieval {
            Some(_) => Err(Complaint::about("embeddings", "is required with `retrieval`")),
            None => Ok(None),
        };
    };
    // Also without `retrieval`: a secret that is named must be there.
    let key = bearer_secret("embeddings.key_env", embeddings.key_env, env)?;
    let mut embedders = Vec::new();
    for (model, server) in embeddings.models {
        let key = bearer_secret(&format!("embeddings.models.{model}.key_env"), server.key_env, env)?;
        let endpoint = endpoint(server.cluster, server.authority, server.path.0);
        embedders.push((model, Embedder { endpoint, key }));
    }
    let Some(retrieval) = retrieval else { return Ok(None) };
    Ok(Some(Services {
        retrieval: endpoint(retrieval.cluster, retrieval.authority, String::new()),
        route_cluster: retrieval.route_cluster.map(|name| name.0),
        gateway_secret: bearer_secret("retrieval.secret_env", retrieval.secret_env, env)?,
        embeddings: Embedder {
            endpoint: endpoint(embeddings.cluster, embeddings.authority, embeddings.path.0),
            key,
        },
        embedders,
    }))
}

fn endpoint(Text(cluster): Text, authority: Option<Word>, path: String) -> Endpoint {
    let authority = authority.map_or_else(|| authority_of(&cluster), |authority| authority.0);
    Endpoint { cluster, authority, path }
}

/// Meshes name clusters with characters that no host name may hold.
fn authority_of(cluster: &str) -> String {
    let host = cluster.rsplit('|').find(|part| !part.is_empty()).unwrap_or(cluster);
    host.chars().map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' }).collect()
}

fn salt(salt: settings::Salt, env: Env) -> Result<Salt, Complaint> {
    const KEY: &str = "salt.secret_env";
    match salt {
        settings::Salt::Plain(false) => Ok(Salt::Off),
        settings::Salt::Plain(true) => Ok(Salt::Plain),
        settings::Salt::Keyed(keyed) => Hmac::new_from_slice(secret(KEY, &keyed.secret_env, env)?.as_bytes())
            .map(|hmac| Salt::Keyed(Box::new(hmac)))
            .map_err(|_| Complaint::about(KEY, "names a variable whose value is no HMAC key")),
    }
}

fn identity(identity: settings::Identity, services: Option<&Services>) -> Result<IdentitySources, Complaint> {
    let settings::Identity { jwt, ext_authz, mtls } = identity;
    let any = jwt.is_some() || ext_authz.is_some() || mtls;
    if any && services.is_none_or(|services| services.gateway_secret.is_none()) {
        return Err(Complaint::about("retrieval.secret_env", "is required with `identity`"));
    }
    Ok(IdentitySources {
        jwt: jwt.map(|jwt| JwtSource {
            payload_key: jwt.payload_key.0,
            subject_claim: jwt.subject_claim.names(),
            groups_claim: jwt.groups_claim.names(),
        }),
        ext_authz: ext_authz.map(|authz| AuthzSource {
            subject_key: authz.subject_key.0,
            groups_key: authz.groups_key.map(|key| key.0),
        }),
        mtls,
    })
}
