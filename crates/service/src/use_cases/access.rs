//! Shows what the catalog's rules come to: who is calling, what is read from where, and by whom.

use super::keys::KeyInfo;
use crate::{
    error::Result,
    service::Service,
    session::{Admin, Session},
};
use llmgw_catalog::{Binding, Caller, Catalog, Collection, Credentials, Member, When};
use llmgw_extract::MAX_FILE_BYTES;
use llmgw_protocol::{ALL_COLLECTIONS, Selection};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Whom to look as. Empty means the key itself.
#[derive(Default, Serialize, Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ViewAs {
    /// The path or id of a scope that the key governs.
    #[serde(rename = "place")]
    pub scope: Option<String>,
    /// The id of a key, whose own default then counts. It needs the admin key.
    pub key_id: Option<String>,
}

impl ViewAs {
    pub(super) fn caller(&self, session: &Session, catalog: &Catalog) -> Result<Caller> {
        let credentials = catalog.view_as(
            &session.credentials_in(catalog)?,
            self.scope.as_deref(),
            self.key_id.as_deref(),
        )?;
        let project = self.scope.clone().or_else(|| session.project.clone());
        Ok(catalog.caller(&credentials, &Selection { project, ..session.selection() })?)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Me {
    /// `null` for an admin key.
    pub key: Option<KeyInfo>,
    /// Given for a named admin key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admin_key: Option<KeyInfo>,
    /// The scopes that the key governs, and those above them. Parents come first.
    #[serde(rename = "places")]
    pub scopes: Vec<ScopeInfo>,
    /// From `serve --gateway-url`. It ends in `/v1`.
    pub gateway_url: Option<String>,
    /// The largest file that can be uploaded.
    pub max_file_bytes: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ScopeInfo {
    pub id: String,
    pub path: String,
    /// Whether the key may ask from here.
    pub governed: bool,
    /// Whether it writes the collections that belong here.
    pub writes: bool,
    /// Given only where it governs.
    pub default: Option<DefaultInForce>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DefaultInForce {
    /// Where it is set: a scope's path, `user:NAME` or `key:ID`.
    pub origin: String,
    /// The paths of those of its collections that are readable from here.
    pub collections: Vec<String>,
    /// Characters of context, in place of what the collections set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<u32>,
    /// `always` when absent.
    #[serde(default, skip_serializing_if = "When::is_always")]
    pub when: When,
}

impl DefaultInForce {
    fn of(catalog: &Catalog, caller: &Caller) -> Result<Option<Self>> {
        let Some(default) = catalog.nearest_default(caller) else { return Ok(None) };
        Ok(Some(Self {
            origin: default.target.clone(),
            collections: paths(catalog.select(caller, &[])?),
            context: default.context,
            when: default.when,
        }))
    }
}

fn paths(collections: Vec<&Collection>) -> Vec<String> {
    collections.into_iter().map(Collection::path).collect()
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reach {
    /// The paths of the readable collections, nearest owner first.
    pub collections: Vec<String>,
    pub default: Option<DefaultInForce>,
}

/// Where an agent's searches look.
pub struct AgentCollections {
    /// To search with. Never empty, since a default that is for related messages alone must not silence an agent.
    pub names: Vec<String>,
    /// What those come to.
    pub paths: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Readers {
    /// The paths of its owner and of the scopes below.
    #[serde(rename = "places")]
    pub scopes: Vec<String>,
    /// The keys of those scopes, and the personal keys of their members.
    pub keys: Vec<Reader>,
    pub members: Vec<Member>,
    pub bindings: Vec<Binding>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reader {
    #[serde(flatten)]
    pub key: KeyInfo,
    /// Whether it writes this collection.
    pub writes_it: bool,
}

impl Service {
    pub fn me(&self, session: &Session, gateway_url: Option<String>) -> Result<Me> {
        let (catalog, caller, mut scopes) = (&session.catalog, session.caller()?, Vec::new());
        for (scope, there) in catalog.scopes(&session.credentials)? {
            scopes.push(ScopeInfo {
                id: scope.id.clone(),
                path: scope.path.clone(),
                governed: there.is_some(),
                writes: caller.check_writes(&scope.path).is_ok(),
                default: there.map_or(Ok(None), |caller| DefaultInForce::of(catalog, &caller))?,
            });
        }
        let key =
            if let Credentials::Key(own) = &session.credentials { Some(own.clone().into()) } else { None };
        let admin_key = session.key().filter(|own| own.is_admin()).cloned().map(KeyInfo::from);
        Ok(Me { key, admin_key, scopes, gateway_url, max_file_bytes: MAX_FILE_BYTES })
    }

    pub fn reach(&self, session: &Session, view_as: &ViewAs) -> Result<Reach> {
        let (catalog, caller) = (&session.catalog, view_as.caller(session, &session.catalog)?);
        Ok(Reach {
            collections: paths(catalog.readable(&caller)),
            default: DefaultInForce::of(catalog, &caller)?,
        })
    }

    /// The collections named, or else those of the caller's default, or else all that it reads.
    pub fn agent_collections(&self, session: &Session, named: &[String]) -> Result<AgentCollections> {
        let (catalog, caller, mut names) = (&session.catalog, session.caller()?, named.to_vec());
        if names.is_empty() {
            names.extend(catalog.select(&caller, &[])?.into_iter().map(|it| it.id.clone()));
        }
        if names.is_empty() {
            names.push(ALL_COLLECTIONS.into());
        }
        Ok(AgentCollections { paths: paths(catalog.select(&caller, &names)?), names })
    }

    pub fn readers(&self, admin: &Admin, collection: &str) -> Result<Readers> {
        let found = admin.catalog().readers(admin.catalog().find_readable(&Caller::admin(), collection)?);
        let keys =
            found.keys.into_iter().map(|(key, writes_it)| Reader { key: key.clone().into(), writes_it });
        Ok(Readers {
            scopes: found.scopes.into_iter().map(String::from).collect(),
            keys: keys.collect(),
            members: found.members.into_iter().cloned().collect(),
            bindings: found.bindings.into_iter().cloned().collect(),
        })
    }
}
