//! `serve --config`: makes what a file declares true, takes back what it used to declare, and leaves the rest.

use crate::{
    access::Caller,
    catalog::Catalog,
    declared::Ledger,
    error::Result,
    manifest::{DeclaredDefault, Manifest, distinct, each},
    names::{fold, lineage},
    records::{DefaultList, Holder},
    restrictions::{DeclaredRestriction, listed_twice},
    table::Record,
};
use std::collections::{HashMap, HashSet};

impl Manifest {
    /// Gives the warnings. It fails only over a mistake in the file. `empty` has the ids of the collections
    /// that hold no document: no other is removed.
    pub fn configure(&self, catalog: &mut Catalog, empty: &HashSet<String>) -> Result<Vec<String>> {
        let mut ledger = Ledger::open(catalog);
        self.declare(catalog, &mut ledger)?;

        ledger.prune(&mut catalog.members, |_| None);
        ledger.prune(&mut catalog.bindings, |_| None);
        ledger.prune(&mut catalog.defaults, |_| None);
        prune_restrictions(catalog, &mut ledger, empty);
        prune_collections(catalog, &mut ledger, empty);
        prune_scopes(catalog, &mut ledger)?;
        prune_models(catalog, &mut ledger);

        ledger.report_inherited(catalog.members.iter(), self.members.is_some());
        ledger.report_inherited(catalog.bindings.iter(), self.bindings.is_some());
        let defaults = catalog.defaults.iter().filter(|default| !default.target.starts_with("key:"));
        ledger.report_inherited(defaults, self.defaults.is_some());
        Ok(ledger.close(catalog))
    }

    fn declare(&self, catalog: &mut Catalog, ledger: &mut Ledger) -> Result<()> {
        let Self { models, scopes, collections, restrictions, members, bindings, defaults } = self;
        distinct("models", entries(models).iter().map(|model| model.name.clone()))?;
        distinct("collections", entries(collections).iter().map(|it| fold(it.path.trim_matches('/'))))?;
        each("models", entries(models), |model| catalog.put_model(model).map(|it| ledger.declare(&it)))?;
        each("scopes", entries(scopes), |path| {
            let scope = catalog.add_scope(&path)?;
            lineage(&scope.path).try_for_each(|path| catalog.scope(path).map(|it| ledger.declare(it)))
        })?;
        each("collections", entries(collections), |new| new.put_in(catalog).map(|it| ledger.declare(&it)))?;
        declare_restrictions(entries(restrictions), catalog, ledger)?;
        each("members", entries(members), |member| catalog.add_member(member).map(|it| ledger.declare(&it)))?;
        each("bindings", entries(bindings), |new| catalog.add_binding(new).map(|it| ledger.declare(&it)))?;

        // A name means one of the file's own collections first, so that a tenant's cannot take its place.
        let mut own = Catalog {
            scopes: catalog.scopes.clone(),
            collections: catalog.collections.clone(),
            ..Catalog::default()
        };
        own.collections.retain(|collection| ledger.declares(collection));
        declare_defaults(entries(defaults), &own, catalog, ledger)
    }
}

/// A section that is left out declares nothing.
fn entries<T>(section: &Option<Vec<T>>) -> &[T] {
    section.as_deref().unwrap_or_default()
}

fn declare_restrictions(
    restrictions: &[DeclaredRestriction],
    catalog: &mut Catalog,
    ledger: &mut Ledger,
) -> Result<()> {
    each("restrictions", restrictions, |declared| {
        let (name, found) =
            (&declared.collection, catalog.find_readable(&Caller::admin(), &declared.collection));
        let Some(collection) = ledger.borrow(catalog, "restrictions", name, found)? else { return Ok(()) };
        let collection = catalog.collection_by_id(&collection).expect("it was just found").path();
        let restriction = catalog.restrict(DeclaredRestriction { collection, ..declared })?;
        if ledger.declares(&restriction) {
            return Err(listed_twice());
        }
        ledger.declare(&restriction);
        Ok(())
    })
}

fn declare_defaults(
    defaults: &[DeclaredDefault],
    own: &Catalog,
    catalog: &mut Catalog,
    ledger: &mut Ledger,
) -> Result<()> {
    let mut targets = Vec::new();
    each("defaults", defaults, |default| {
        let default = default.targeted_in(catalog)?;
        let (target, mut ids) = (&default.target, Vec::new());
        targets.push(target.clone());
        for name in &default.collections {
            ids.extend(match own.named_in_default(target, name) {
                Ok(collection) => Some(collection.id.clone()),
                Err(_) => {
                    let found = catalog.named_in_default(target, name);
                    ledger.borrow(catalog, &format!("the default of {target}"), name, found)?
                }
            });
        }
        // With all its collections gone, it would hide the default above it.
        if !ids.is_empty() || default.collections.is_empty() {
            ledger.declare(&catalog.set_default(DefaultList { collections: ids, ..default })?);
        }
        Ok(())
    })?;
    distinct("defaults", targets.into_iter()).map(drop)
}

/// A collection that leaves the file stays while it holds documents. Taking it out must not open them.
fn prune_restrictions(catalog: &mut Catalog, ledger: &mut Ledger, empty: &HashSet<String>) {
    let staying = catalog.collections.iter().filter(|it| ledger.is_dropped(*it) && !empty.contains(&it.id));
    let staying: HashSet<_> = staying.map(|collection| &collection.id).collect();
    ledger.prune(&mut catalog.restrictions, |restriction| {
        staying
            .contains(&restriction.collection)
            .then(|| "its collection left the file too, and stays".into())
    });
}

fn prune_collections(catalog: &mut Catalog, ledger: &mut Ledger, empty: &HashSet<String>) {
    let named_by: HashMap<&String, &String> =
        catalog.defaults.iter().flat_map(|it| it.collections.iter().map(|id| (id, &it.target))).collect();
    let removable = ledger.removable(&catalog.collections, |it| match empty.contains(&it.id) {
        true => named_by.get(&it.id).map(|target| format!("the default of {target} names it")),
        false => Some("it holds documents".into()),
    });
    catalog.remove_collections(&removable.into_iter().map(|collection| collection.id).collect());
}

fn prune_scopes(catalog: &mut Catalog, ledger: &mut Ledger) -> Result<()> {
    fn held<'a, R: Record>(path: &'a str, record: &R) -> (&'a str, String) {
        (path, format!("it holds the {} {}", R::KIND, record.label()))
    }
    let keys = catalog.keys.iter().filter_map(|key| match &key.holder {
        Holder::Scope(path) => Some(held(path, key)),
        Holder::User(_) | Holder::Admin(_) => None,
    });
    let staying = catalog.scopes.iter().filter(|scope| !ledger.is_dropped(*scope));
    let contents = keys
        .chain(catalog.collections.iter().map(|it| held(&it.owner, it)))
        .chain(catalog.members.iter().map(|it| held(&it.project, it)))
        .chain(catalog.bindings.iter().map(|it| held(&it.scope, it)))
        .chain(catalog.defaults.iter().map(|it| held(&it.target, it)))
        .chain(staying.map(|it| held(&it.path, it)));
    let mut reasons = HashMap::new();
    for (path, reason) in contents {
        for above in lineage(path) {
            reasons.entry(above).or_insert_with(|| reason.clone());
        }
    }
    let removable = ledger.removable(&catalog.scopes, |scope| reasons.get(&*scope.path).cloned());
    catalog
        .remove_scopes(&removable.into_iter().map(|scope| scope.path).collect())
        .map_err(|(_, cause)| cause)
}

/// A model that a collection is moving away from still answers for it.
fn prune_models(catalog: &mut Catalog, ledger: &mut Ledger) {
    let users: HashMap<_, _> = catalog
        .collections
        .iter()
        .flat_map(|it| [(&it.settings.model, it), (&it.generation.model, it)])
        .collect();
    ledger.prune(&mut catalog.models, |model| {
        users.get(&model.settings.name).map(|user| format!("the collection {} uses it", user.path()))
    });
}
