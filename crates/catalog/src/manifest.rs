//! The catalog as a file in Git: what `llmgw-kb apply` makes true.

use crate::{
    access::Caller,
    catalog::Catalog,
    error::{Kind, Result},
    names::{fold, lineage},
    records::{Binding, Collection, CollectionSettings, DefaultList, Member, ModelSettings, When},
    restrictions::{DeclaredRestriction, listed_twice},
    table::Record,
};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// The configuration of llmgw-kb. `apply` makes a section that is given match exactly, and leaves the others
/// as they are. `serve --config` manages only the entries that the file declares.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub models: Option<Vec<ModelSettings>>,
    /// Paths such as acme/support/helpdesk. Their parents are implied.
    pub scopes: Option<Vec<String>>,
    pub collections: Option<Vec<DeclaredCollection>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restrictions: Option<Vec<DeclaredRestriction>>,
    pub members: Option<Vec<Member>>,
    pub bindings: Option<Vec<Binding>>,
    /// The defaults of scopes and users. Those of keys are left alone, as keys are.
    pub defaults: Option<Vec<DeclaredDefault>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DeclaredCollection {
    /// Its owner's path and its name, such as acme/handbook.
    pub path: String,
    #[serde(flatten)]
    pub settings: CollectionSettings,
}

/// Exactly one of scope and user is set.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schemas", derive(utoipa::ToSchema, schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DeclaredDefault {
    pub scope: Option<String>,
    pub user: Option<String>,
    /// Names or paths. Empty means no retrieval.
    pub collections: Vec<String>,
    /// Characters of context, in place of what the collections set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemas", schemars(range(min = 500, max = 100_000)))]
    pub context: Option<u32>,
    /// With `related`, a message that the documents have nothing to do with goes on untouched.
    #[serde(default, skip_serializing_if = "When::is_always")]
    pub when: When,
}

impl DeclaredCollection {
    pub(crate) fn put_in(self, catalog: &mut Catalog) -> Result<Collection> {
        match catalog.collection_at(&self.path).cloned() {
            Some(known) => catalog.put_collection(Collection { settings: self.settings, ..known }),
            None => catalog.create_collection(&Caller::admin(), &self.path, self.settings),
        }
    }
}

impl DeclaredDefault {
    /// Its collections are still names.
    pub(crate) fn targeted_in(self, catalog: &Catalog) -> Result<DefaultList> {
        let Self { scope, user, collections, context, when } = self;
        let target = match (scope, user) {
            (Some(scope), None) => catalog.scope(&scope)?.path.clone(),
            (None, Some(user)) => format!("user:{user}"),
            _ => return Err(Kind::Invalid.because("a default names exactly one of scope and user")),
        };
        Ok(DefaultList { target, collections, context, when })
    }
}

pub(crate) fn distinct(section: &str, names: impl Iterator<Item = String>) -> Result<HashSet<String>> {
    let mut seen = HashSet::new();
    for name in names {
        if let Some(repeated) = seen.replace(name) {
            return Err(Kind::Invalid.because(format!("{section}: {repeated} is listed twice")));
        }
    }
    Ok(seen)
}

/// Names the entry that a failure came from.
pub(crate) fn each<T: Clone, R>(
    section: &str,
    entries: &[T],
    mut apply: impl FnMut(T) -> Result<R>,
) -> Result<()> {
    entries.iter().enumerate().try_for_each(|(index, entry)| {
        apply(entry.clone())
            .map(drop)
            .map_err(|cause| Kind::Invalid.because(cause).within(format!("{section}[{index}]")))
    })
}

impl Manifest {
    pub fn apply_to(&self, catalog: &mut Catalog) -> Result<()> {
        each("models", self.models.as_deref().unwrap_or_default(), |model| catalog.put_model(model))?;
        each("scopes", self.scopes.as_deref().unwrap_or_default(), |path| catalog.add_scope(&path))?;
        self.match_collections(catalog)?;
        // Removals come before the sections below, so that an entry naming what is gone is refused.
        self.remove_other_scopes(catalog)?;
        self.remove_other_models(catalog)?;
        self.match_restrictions(catalog)?;
        if let Some(members) = &self.members {
            catalog.members.retain(|_| false);
            each("members", members, |member| catalog.add_member(member))?;
        }
        if let Some(bindings) = &self.bindings {
            catalog.bindings.retain(|_| false);
            each("bindings", bindings, |binding| catalog.add_binding(binding))?;
        }
        if let Some(defaults) = &self.defaults {
            catalog.defaults.retain(|default| default.target.starts_with("key:"));
            let mut targets = Vec::new();
            each("defaults", defaults, |default| {
                let default = default.targeted_in(catalog)?;
                catalog.set_default(default).map(|set| targets.push(set.target))
            })?;
            distinct("defaults", targets.into_iter())?;
        }
        Ok(())
    }

    fn match_collections(&self, catalog: &mut Catalog) -> Result<()> {
        let Some(collections) = &self.collections else { return Ok(()) };
        let wanted = distinct("collections", collections.iter().map(|it| fold(it.path.trim_matches('/'))))?;
        let others = catalog.collections.iter().filter(|known| !wanted.contains(&fold(&known.path())));
        catalog.remove_collections(&others.map(|other| other.id.clone()).collect());
        each("collections", collections, |collection| collection.put_in(catalog))
    }

    fn match_restrictions(&self, catalog: &mut Catalog) -> Result<()> {
        let Some(restrictions) = &self.restrictions else { return Ok(()) };
        let mut wanted = HashSet::new();
        each("restrictions", restrictions, |declared| {
            wanted.insert(catalog.restrict(declared)?.key()).then_some(()).ok_or_else(listed_twice)
        })?;
        catalog.restrictions.retain(|restriction| wanted.contains(&restriction.key()));
        Ok(())
    }

    fn remove_other_scopes(&self, catalog: &mut Catalog) -> Result<()> {
        let Some(scopes) = &self.scopes else { return Ok(()) };
        let wanted: HashSet<_> =
            scopes.iter().flat_map(|path| lineage(path.trim_matches('/'))).map(fold).collect();
        let others = catalog.scopes.iter().filter(|scope| !wanted.contains(&fold(&scope.path)));
        let removal = catalog.remove_scopes(&others.map(|scope| scope.path.clone()).collect());
        removal.map_err(|(path, cause)| cause.within(format!("scopes does not list {path}")))
    }

    fn remove_other_models(&self, catalog: &mut Catalog) -> Result<()> {
        let Some(models) = &self.models else { return Ok(()) };
        let mut kept = distinct("models", models.iter().map(|model| model.name.clone()))?;
        if let Some(user) = catalog.collections.iter().find(|it| !kept.contains(&it.settings.model)) {
            let (model, path) = (&user.settings.model, user.path());
            return Err(Kind::Invalid.because(format!("models does not list {model}, which {path} uses")));
        }
        // A model that a collection is moving away from still answers for it. A later apply removes it.
        kept.extend(catalog.collections.iter().map(|collection| collection.generation.model.clone()));
        catalog.models.retain(|model| kept.contains(&model.settings.name));
        Ok(())
    }
}
