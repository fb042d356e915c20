//! The commands that need the admin key.

use super::{
    client::Client,
    output::{self, Output},
};
use crate::api::{
    keys::{KeyChange, NewKey},
    models::ModelChange,
    tenancy::{NewName, NewScope},
};
use anyhow::{Context, Result};
use clap::Subcommand;
use jiff::Timestamp;
use llmgw_catalog::{self as catalog, DefaultList, ModelSettings, hash_secret};
use llmgw_protocol::KEY_PREFIX;
use llmgw_service::KeyInfo;
use serde::Serialize;
use serde_json::json;

#[derive(Subcommand)]
pub enum Model {
    /// Add a model: its name on the embeddings server, or a Hugging Face name or folder for the built-in embedder
    Add {
        /// Such as Xenova/all-MiniLM-L6-v2
        name: String,
        #[command(flatten)]
        settings: ModelChange,
    },
    /// List the models
    List,
    /// Change a model. A new document prefix, window or precision embeds its collections again
    Set {
        /// Such as Xenova/all-MiniLM-L6-v2
        name: String,
        #[command(flatten)]
        settings: ModelChange,
    },
    /// Remove a model that no collection uses
    Remove {
        /// Such as Xenova/all-MiniLM-L6-v2
        name: String,
    },
}

impl Model {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let columns = &["name", "max_tokens", "query_prefix", "document_prefix", "server"];
        let answer: catalog::Model = match self {
            Self::List => return out.table(&client.get::<Vec<catalog::Model>>(&["models"]).await?, columns),
            Self::Add { name, settings } => {
                let added: catalog::Model =
                    client.post(&["models"], &settings.applied_to(ModelSettings::named(name))).await?;
                if added.calibration.is_none() {
                    eprintln!("warning: the embeddings server did not answer, so the model is untried");
                }
                added
            }
            Self::Set { name, settings } => client.patch(&["models", &name], &settings).await?,
            Self::Remove { name } => client.delete(&["models", &name], &()).await?,
        };
        out.table(&answer, columns)
    }
}

#[derive(Subcommand)]
pub enum Scope {
    /// Add a scope such as acme/support/helpdesk, and its parents
    Add {
        /// Organisation, organisation/team or organisation/team/project
        path: String,
    },
    /// List the tree
    List,
    /// Change the last part of a scope's path
    Rename {
        /// Its path or id
        scope: String,
        /// The new last part
        name: String,
    },
    /// Remove a scope that holds no scope, collection or key
    Remove {
        /// Its path or id
        scope: String,
    },
}

impl Scope {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let columns = &["path", "id"];
        let answer: catalog::Scope = match self {
            Self::List => return out.table(&client.get::<Vec<catalog::Scope>>(&["scopes"]).await?, columns),
            Self::Add { path } => client.post(&["scopes"], &NewScope { path }).await?,
            Self::Rename { scope, name } => client.patch(&["scopes", &scope], &NewName { name }).await?,
            Self::Remove { scope } => client.delete(&["scopes", &scope], &()).await?,
        };
        out.table(&answer, columns)
    }
}

#[derive(Subcommand)]
pub enum Member {
    /// Let a user's personal keys act in a project
    Add {
        /// A path such as acme/support/helpdesk
        project: String,
        /// The name given to `key create --user`
        user: String,
    },
    /// List the members of all projects
    List,
    /// Take a user out of a project
    Remove {
        /// A path such as acme/support/helpdesk
        project: String,
        /// The name given to `key create --user`
        user: String,
    },
}

impl Member {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let columns = &["project", "user"];
        let answer: catalog::Member = match self {
            Self::List => {
                return out.table(&client.get::<Vec<catalog::Member>>(&["members"]).await?, columns);
            }
            Self::Add { project, user } => {
                client.post(&["members"], &catalog::Member { project, user }).await?
            }
            Self::Remove { project, user } => {
                client.delete(&["members"], &catalog::Member { project, user }).await?
            }
        };
        out.table(&answer, columns)
    }
}

#[derive(Subcommand)]
pub enum Binding {
    /// Bind a subject, group or peer to a scope
    Add(BindingArgs),
    /// List the bindings
    List,
    /// Remove a binding
    Remove(BindingArgs),
}

#[derive(clap::Args)]
pub struct BindingArgs {
    /// The path of the scope
    scope: String,
    /// The subject of a JWT or of an ext_authz result
    #[arg(long)]
    subject: Option<String>,
    /// One of its groups
    #[arg(long)]
    group: Option<String>,
    /// The URI SAN of a client certificate, such as a SPIFFE id
    #[arg(long)]
    peer: Option<String>,
    /// Believes the subject or group from this issuer only
    #[arg(long)]
    issuer: Option<String>,
}

impl From<BindingArgs> for catalog::Binding {
    fn from(BindingArgs { scope, subject, group, peer, issuer }: BindingArgs) -> Self {
        Self { scope, subject, group, peer, issuer }
    }
}

impl Binding {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let columns = &["scope", "subject", "group", "peer", "issuer"];
        let answer: catalog::Binding = match self {
            Self::List => {
                return out.table(&client.get::<Vec<catalog::Binding>>(&["bindings"]).await?, columns);
            }
            Self::Add(binding) => client.post(&["bindings"], &catalog::Binding::from(binding)).await?,
            Self::Remove(binding) => client.delete(&["bindings"], &catalog::Binding::from(binding)).await?,
        };
        out.table(&answer, columns)
    }
}

/// A key is sent as its hash: URLs end up in the logs of proxies.
fn key_reference(key_or_id: &str) -> String {
    if key_or_id.starts_with(KEY_PREFIX) { hash_secret(key_or_id) } else { key_or_id.into() }
}

#[derive(Subcommand)]
pub enum Key {
    /// Make a key, and print it this once
    Create(NewKey),
    /// List the keys
    List,
    /// Change a key
    Set {
        /// The key itself, or its id from `key list`
        key_or_id: String,
        #[command(flatten)]
        change: KeyChange,
    },
    /// Revoke a key, with effect at once
    #[command(alias = "remove")]
    Revoke {
        /// The key itself, or its id from `key list`
        key_or_id: String,
    },
}

impl Key {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let answer: KeyInfo = match self {
            Self::List => {
                let all: Vec<KeyInfo> = client.get(&["keys"]).await?;
                return print_keys(out, &all, &all);
            }
            Self::Create(new) => {
                let made: KeyInfo = client.post(&["keys"], &new).await?;
                return out.field(&made, made.key.as_deref().context("the answer has no key")?);
            }
            Self::Set { key_or_id, change } => {
                client.patch(&["keys", &key_reference(&key_or_id)], &change).await?
            }
            Self::Revoke { key_or_id } => client.delete(&["keys", &key_reference(&key_or_id)], &()).await?,
        };
        print_keys(out, &answer, std::slice::from_ref(&answer))
    }
}

fn print_keys(out: Output, answer: &impl Serialize, keys: &[KeyInfo]) -> Result<()> {
    if out.json {
        return output::json(answer);
    }
    let row = |key: &KeyInfo| {
        let mut row = json!(key);
        if let Some(end) = key.expires.and_then(|at| Timestamp::from_second(at.try_into().ok()?).ok()) {
            row["expires"] = format!("{end}{}", if key.expired { " (expired)" } else { "" }).into();
        }
        row
    };
    let columns = &["id", "scope", "user", "write", "label", "admin", "expires"];
    out.table(&keys.iter().map(row).collect::<Vec<_>>(), columns)
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum When {
    /// Every message
    Always,
    /// Those that the documents have something to do with. Others go on untouched
    Related,
}

#[derive(Subcommand)]
pub enum Defaults {
    /// Set a default
    Set {
        /// A scope's path, user:NAME or key:KEY_OR_ID
        target: String,
        /// Names, paths or ids; or `none`, for no retrieval whatever is set further up
        #[arg(required = true)]
        collections: Vec<String>,
        /// Give as many sources as serve the question within N characters
        #[arg(long, value_name = "N")]
        context: Option<u32>,
        /// Which messages get sources
        #[arg(long, value_enum, default_value = "always")]
        when: When,
    },
    /// List the defaults
    List,
    /// Remove a default, so that the next one up is in force
    Remove {
        /// A scope's path, user:NAME or key:KEY_OR_ID
        target: String,
    },
}

impl Defaults {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let hidden = |target: String| match target.strip_prefix("key:") {
            Some(key) => format!("key:{}", key_reference(key)),
            None => target,
        };
        let answer: DefaultList = match self {
            Self::List => {
                let all: Vec<DefaultList> = client.get(&["defaults"]).await?;
                return print_defaults(out, &all, &all);
            }
            Self::Set { target, mut collections, context, when } => {
                if matches!(&collections[..], [only] if only.eq_ignore_ascii_case("none")) {
                    collections.clear();
                }
                let when = match when {
                    When::Always => catalog::When::Always,
                    When::Related => catalog::When::Related,
                };
                client
                    .post(&["defaults"], &DefaultList { target: hidden(target), collections, context, when })
                    .await?
            }
            Self::Remove { target } => client.delete(&["defaults", &hidden(target)], &()).await?,
        };
        print_defaults(out, &answer, std::slice::from_ref(&answer))
    }
}

/// The JSON leaves out a `when` of `always`, but a dash in the table would read as "never".
fn print_defaults(out: Output, answer: &impl Serialize, defaults: &[DefaultList]) -> Result<()> {
    if out.json {
        return output::json(answer);
    }
    let row = |DefaultList { target, collections, context, when }: &DefaultList| json!({"target": target, "collections": collections, "context": context, "when": when});
    out.table(&defaults.iter().map(row).collect::<Vec<_>>(), &["target", "collections", "context", "when"])
}
