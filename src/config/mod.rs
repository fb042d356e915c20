//! The plugin configuration, checked whole at load.

mod section;
mod wrappers;

use crate::api::{self, Api};
use crate::body::wrappers::Wrappers;
use hmac::{Hmac, Mac};
use section::Section;
use serde_json::Value;
use sha2::Sha256;
use std::collections::BTreeMap;
use std::rc::Rc;

const INSTRUCTION: &str = "The numbered passages below come from the organisation's documents. Answer from them, \
    and cite the ones you use as [1], [2]. If they do not hold the answer, say so. Answer in the language of \
    the question.";
const NOTHING_FOUND: &str = "The organisation's documents were searched and gave nothing for this question. \
    Say so, and do not present general knowledge as if it came from them. Answer in the language of the question.";

pub const DEFAULT_PASSAGE_PATH: &str = "/v1/llmgw/passage";

/// Looks a variable up in the environment.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

// No Debug: it holds secrets.
pub struct Config {
    pub services: Option<Rc<Services>>,
    pub upstream_key: Option<String>,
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
    pub identity: IdentitySources,
}

pub struct Services {
    pub retrieval: Endpoint,
    pub gateway_secret: Option<String>,
    pub embeddings: Endpoint,
    pub embeddings_key: Option<String>,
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

/// Which message is given the context.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    System,
    /// The conversation before the question stays as sent, and so stays in the model server's prefix cache.
    Question,
}

/// Where a response names its sources, besides its headers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourcesIn {
    Header,
    Body,
    Annotations,
    Links,
}

impl SourcesIn {
    pub const NAMES: &str = "`header`, `body`, `annotations` or `links`";

    pub fn named(name: &str) -> Option<Self> {
        match name {
            "header" => Some(Self::Header),
            "body" => Some(Self::Body),
            "annotations" => Some(Self::Annotations),
            "links" => Some(Self::Links),
            _ => None,
        }
    }
}

pub enum Salt {
    Off,
    Plain,
    /// Having taken in its key, which is half the work of a salt.
    Keyed(Box<Hmac<Sha256>>),
}

#[derive(Default)]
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

impl Config {
    /// The error names the key at fault.
    pub fn parse(json: &[u8], env: Env) -> Result<Self, String> {
        let json = if json.trim_ascii().is_empty() { b"{}" } else { json };
        let value: Value = serde_json::from_slice(json).map_err(|error| format!("not JSON: {error}"))?;
        if !value.is_object() {
            return Err("not a JSON object".to_owned());
        }
        let known = [
            "retrieval",
            "embeddings",
            "upstream",
            "models",
            "discover_models",
            "salt",
            "max_body_bytes",
            "timeout_ms",
            "default_timeout_ms",
            "follow_ups",
            "placement",
            "sources",
            "wrappers",
            "instruction",
            "nothing_found",
            "paths",
            "identity",
        ];
        let root = &mut Section::new("", value, &known)?;
        let services = services(root, env)?;
        let mut paths = root.section("paths", &["chat_completions", "responses", "messages", "passage"])?;
        let mut endings = |key, default: &str| -> Result<_, String> {
            let given = paths.as_mut().map(|paths| paths.paths(key)).transpose()?.flatten();
            Ok(given.unwrap_or_else(|| vec![default.to_owned()]))
        };
        let mut api_paths = Vec::new();
        for api in api::ALL {
            api_paths.extend(endings(api.name, api.default_path)?.into_iter().map(|path| (path, api)));
        }
        Ok(Self {
            api_paths,
            passage_paths: endings("passage", DEFAULT_PASSAGE_PATH)?,
            identity: identity(root, services.as_ref())?,
            services: services.map(Rc::new),
            upstream_key: match root.section("upstream", &["key_env"])? {
                Some(mut upstream) => bearer_secret(&mut upstream, "key_env", env)?,
                None => None,
            },
            models: models(root)?,
            discover_models: root
                .section("discover_models", &["cluster", "authority", "path"])?
                .map(|mut section| endpoint(&mut section, "/v1/models"))
                .transpose()?,
            salt: salt(root, env)?,
            max_body_bytes: root.number("max_body_bytes", 1024..=256 << 20)?.unwrap_or(1 << 20) as usize,
            timeout_ms: root.number("timeout_ms", 1..=600_000)?.unwrap_or(5000).into(),
            default_timeout_ms: root.number("default_timeout_ms", 1..=600_000)?.unwrap_or(2000).into(),
            follow_ups: root.flag("follow_ups")?,
            placement: placement(root)?,
            sources: sources(root)?,
            wrappers: wrappers::read(root)?,
            instruction: root.text("instruction")?.unwrap_or_else(|| INSTRUCTION.to_owned()),
            nothing_found: root.text("nothing_found")?.unwrap_or_else(|| NOTHING_FOUND.to_owned()),
        })
    }
}

fn services(root: &mut Section, env: Env) -> Result<Option<Services>, String> {
    let embeddings = root
        .section("embeddings", &["cluster", "authority", "path", "key_env"])?
        .map(|mut section| -> Result<_, String> {
            Ok((endpoint(&mut section, "/v1/embeddings")?, bearer_secret(&mut section, "key_env", env)?))
        })
        .transpose()?;
    let Some(mut section) = root.section("retrieval", &["cluster", "authority", "secret_env"])? else {
        return Ok(None);
    };
    let retrieval = endpoint(&mut section, "")?;
    let gateway_secret = bearer_secret(&mut section, "secret_env", env)?;
    let (embeddings, embeddings_key) = embeddings.ok_or("`embeddings` is required with `retrieval`")?;
    Ok(Some(Services { retrieval, gateway_secret, embeddings, embeddings_key }))
}

fn endpoint(section: &mut Section, default_path: &str) -> Result<Endpoint, String> {
    let cluster = section.required_text("cluster")?;
    let authority = section.word("authority")?.unwrap_or_else(|| authority_of(&cluster));
    let path = match section.word("path")? {
        Some(path) if !path.starts_with('/') => return Err(section.complaint("path", "must start with /")),
        path => path.unwrap_or_else(|| default_path.to_owned()),
    };
    Ok(Endpoint { cluster, authority, path })
}

/// Meshes name clusters with characters that no host name may hold.
fn authority_of(cluster: &str) -> String {
    let host = cluster.rsplit('|').find(|part| !part.is_empty()).unwrap_or(cluster);
    host.chars().map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' }).collect()
}

fn secret(section: &mut Section, key: &str, env: Env) -> Result<Option<String>, String> {
    let Some(name) = section.text(key)? else { return Ok(None) };
    // Secrets made from files often end in a newline.
    match env(&name).as_deref().map(str::trim) {
        None | Some("") => {
            let problem = format!("names {name}, which is missing or empty in the wasm VM's environment");
            Err(section.complaint(key, &problem))
        }
        Some(value) => Ok(Some(value.to_owned())),
    }
}

fn bearer_secret(section: &mut Section, key: &str, env: Env) -> Result<Option<String>, String> {
    match secret(section, key, env)? {
        Some(value) if value.contains(char::is_control) => {
            Err(section.complaint(key, "names a variable whose value cannot be sent in a header"))
        }
        value => Ok(value),
    }
}

fn placement(root: &mut Section) -> Result<Placement, String> {
    match root.take("placement").as_ref().map(Value::as_str) {
        None | Some(Some("system")) => Ok(Placement::System),
        Some(Some("question")) => Ok(Placement::Question),
        Some(_) => Err(root.complaint("placement", r#"must be "system" or "question""#)),
    }
}

fn sources(root: &mut Section) -> Result<SourcesIn, String> {
    let named = root.take("sources").map_or(Some(SourcesIn::Header), |name| SourcesIn::named(name.as_str()?));
    named.ok_or_else(|| root.complaint("sources", &format!("must be {}", SourcesIn::NAMES)))
}

fn salt(root: &mut Section, env: Env) -> Result<Salt, String> {
    match root.take("salt") {
        None | Some(Value::Bool(true)) => Ok(Salt::Plain),
        Some(Value::Bool(false)) => Ok(Salt::Off),
        Some(value @ Value::Object(_)) => {
            let mut section = Section::new("salt", value, &["secret_env"])?;
            let key = secret(&mut section, "secret_env", env)?;
            let keyed = key.and_then(|key| Hmac::new_from_slice(key.as_bytes()).ok());
            keyed
                .map(|it| Salt::Keyed(it.into()))
                .ok_or_else(|| section.complaint("secret_env", "is required"))
        }
        Some(_) => Err(root.complaint("salt", "must be true, false or an object")),
    }
}

fn models(root: &mut Section) -> Result<BTreeMap<String, Window>, String> {
    let mut windows = BTreeMap::new();
    let models = match root.take("models") {
        None => return Ok(windows),
        Some(Value::Object(models)) => models,
        Some(_) => return Err(root.complaint("models", "must be an object")),
    };
    for (name, value) in models {
        let mut model = Section::new(&format!("models.{name}"), value, &["context_length", "media_tokens"])?;
        let tokens = model.number("context_length", 1..=1_000_000_000)?;
        let tokens = tokens.ok_or_else(|| model.complaint("context_length", "is required"))?;
        let media_tokens = model.number("media_tokens", 0..=1_000_000)?.unwrap_or(0);
        windows.insert(name, Window { tokens, media_tokens });
    }
    Ok(windows)
}

fn identity(root: &mut Section, services: Option<&Services>) -> Result<IdentitySources, String> {
    let mut sources = IdentitySources::default();
    let Some(mut identity) = root.section("identity", &["jwt", "ext_authz", "mtls"])? else {
        return Ok(sources);
    };
    if let Some(mut jwt) = identity.section("jwt", &["payload_key", "subject_claim", "groups_claim"])? {
        sources.jwt = Some(JwtSource {
            payload_key: jwt.required_text("payload_key")?,
            subject_claim: jwt.nested_name("subject_claim")?.unwrap_or_else(|| vec!["sub".to_owned()]),
            groups_claim: jwt.nested_name("groups_claim")?.unwrap_or_else(|| vec!["groups".to_owned()]),
        });
    }
    if let Some(mut authz) = identity.section("ext_authz", &["subject_key", "groups_key"])? {
        let subject_key = authz.required_text("subject_key")?;
        sources.ext_authz = Some(AuthzSource { subject_key, groups_key: authz.text("groups_key")? });
    }
    sources.mtls = identity.flag("mtls")?;
    let any = sources.jwt.is_some() || sources.ext_authz.is_some() || sources.mtls;
    if any && services.is_none_or(|services| services.gateway_secret.is_none()) {
        return Err("`retrieval.secret_env` is required with `identity`".to_owned());
    }
    Ok(sources)
}
