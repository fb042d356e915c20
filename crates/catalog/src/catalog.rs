//! The tables of the catalog, and lookups that need no caller.

use crate::{
    declared::Declared,
    error::{Kind, Result},
    names,
    records::{Binding, Collection, DefaultList, Generation, Key, Member, Model, Scope},
    restrictions::{OwnReaders, Restriction},
    sources::Source,
    table::{Change, Record, Table, compound},
};

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub models: Table<Model>,
    pub scopes: Table<Scope>,
    pub collections: Table<Collection>,
    pub restrictions: Table<Restriction>,
    pub own_readers: Table<OwnReaders>,
    pub sources: Table<Source>,
    pub keys: Table<Key>,
    pub members: Table<Member>,
    pub bindings: Table<Binding>,
    pub defaults: Table<DefaultList>,
    pub declared: Table<Declared>,
}

impl Catalog {
    pub fn changes_to(&self, after: &Self) -> Vec<Change> {
        let tables = [
            self.models.changes_to(&after.models),
            self.scopes.changes_to(&after.scopes),
            self.collections.changes_to(&after.collections),
            self.restriction_changes_to(after),
            self.own_readers.changes_to(&after.own_readers),
            self.sources.changes_to(&after.sources),
            self.keys.changes_to(&after.keys),
            self.members.changes_to(&after.members),
            self.bindings.changes_to(&after.bindings),
            self.defaults.changes_to(&after.defaults),
            self.declared.changes_to(&after.declared),
        ];
        tables.into_iter().flatten().collect()
    }

    /// Takes back a record that was stored from a [`Change`].
    pub fn restore(&mut self, kind: &str, json: &str) -> Result<(), String> {
        match kind {
            Model::KIND => self.models.restore(json),
            Scope::KIND => self.scopes.restore(json),
            Collection::KIND => self.collections.restore(json),
            Restriction::KIND => self.restrictions.restore(json),
            OwnReaders::KIND => self.own_readers.restore(json),
            Source::KIND => self.sources.restore(json),
            Key::KIND => self.keys.restore(json),
            Member::KIND => self.members.restore(json),
            Binding::KIND => self.bindings.restore(json),
            DefaultList::KIND => self.defaults.restore(json),
            Declared::KIND => self.declared.restore(json),
            _ => return Err(format!("the store holds an unknown record: {kind}")),
        }
        .map_err(|cause| format!("a stored {kind} is damaged: {cause}"))
    }

    pub fn model(&self, name: &str) -> Result<&Model> {
        self.models.get(name).ok_or_else(|| {
            Kind::NotFound.because(format!("no model {name:?}; add it with `llmgw-kb model add`"))
        })
    }

    /// By path or id.
    pub fn scope(&self, scope: &str) -> Result<&Scope> {
        let by_path = self.scopes.get(&names::fold(scope.trim_matches('/')));
        by_path.or_else(|| self.scopes.by_id(scope)).ok_or_else(|| {
            Kind::NotFound.because(format!("no scope {scope:?}; add it with `llmgw-kb scope add`"))
        })
    }

    pub fn collection_by_id(&self, id: &str) -> Option<&Collection> {
        self.collections.by_id(id)
    }

    /// By its owner's path and its name, in any letter case.
    pub(crate) fn collection_at(&self, path: &str) -> Option<&Collection> {
        let (owner, name) = path.trim_matches('/').rsplit_once('/')?;
        self.collections.get(&compound(&self.scopes.get(&names::fold(owner))?.path, &names::fold(name)))
    }

    /// The generation that a collection is moving to, if its model is not the one that it was embedded with.
    pub fn next_generation(&self, collection: &Collection) -> Option<Generation> {
        let wanted = self.models.get(&collection.settings.model)?.generation(&collection.id);
        (wanted != collection.generation).then_some(wanted)
    }

    /// Every generation that a store must keep.
    pub fn generations(&self) -> impl Iterator<Item = Generation> {
        self.collections
            .iter()
            .flat_map(|it| [Some(it.generation.clone()), self.next_generation(it)])
            .flatten()
    }
}
