//! Changes to the catalog, each of which keeps its references whole.

use crate::{
    access::Caller,
    catalog::Catalog,
    error::{Error, Kind, Result},
    limits::{MAX_CONTEXT_CHARS, MAX_PREFIX_BYTES, MIN_CONTEXT_CHARS, MIN_MODEL_TOKENS, PROJECT_DEPTH},
    names::{check_name, check_text, depth, fold, lineage, random},
    records::{
        Binding, Calibration, Collection, CollectionSettings, DefaultList, Holder, Member, Model,
        ModelSettings, Scope, Weights,
    },
    table::Record,
};
use llmgw_protocol::MAX_COLLECTIONS;
use std::collections::BTreeSet;

impl Catalog {
    /// Adds the scope and its parents, as far as they are missing.
    pub fn add_scope(&mut self, path: &str) -> Result<Scope> {
        let path = path.trim_matches('/');
        if depth(path) > PROJECT_DEPTH {
            return Err(Kind::Invalid.because(format!("{path:?} is deeper than organisation/team/project")));
        }
        if let Some(known) = self.scopes.get(&fold(path)) {
            return Ok(known.clone());
        }
        let name = path.rsplit('/').next().unwrap_or(path);
        check_name("scope name", name)?;
        let path = match path.rsplit_once('/') {
            Some((parent, _)) if parent.ends_with('/') => {
                return Err(Kind::Invalid.because("the scope name is empty"));
            }
            Some((parent, _)) => format!("{}/{name}", self.add_scope(parent)?.path),
            None => name.into(),
        };
        let scope = Scope { id: random("scope_", 8), path };
        self.scopes.put(scope.clone());
        Ok(scope)
    }

    pub fn rename_scope(&mut self, scope: &str, name: &str) -> Result<Scope> {
        check_name("scope name", name)?;
        let Scope { id, path: old } = self.scope(scope)?.clone();
        let new = old.rsplit_once('/').map_or(name.into(), |(parent, _)| format!("{parent}/{name}"));
        if self.scopes.get(&fold(&new)).is_some_and(|other| other.id != id) {
            return Err(Kind::Conflict.because(format!("the scope {new} already exists")));
        }
        let repath = |path: &mut String| {
            if lineage(path).any(|above| above == old) {
                path.replace_range(..old.len(), &new);
            }
        };
        self.scopes.rewrite(|scope| repath(&mut scope.path));
        self.collections.rewrite(|collection| repath(&mut collection.owner));
        let mut moved = self.members.rewrite(|member| repath(&mut member.project));
        moved.extend(self.bindings.rewrite(|binding| repath(&mut binding.scope)));
        moved.extend(self.defaults.rewrite(|default| {
            if !default.target.contains(':') {
                repath(&mut default.target);
            }
        }));
        self.declared.rewrite(|declared| declared.follow(&moved));
        self.keys.rewrite(|key| {
            if let Holder::Scope(path) = &mut key.holder {
                repath(path);
            }
        });
        Ok(Scope { id, path: new })
    }

    pub fn remove_scope(&mut self, scope: &str) -> Result<Scope> {
        let scope = self.scope(scope)?.clone();
        self.remove_scopes(&BTreeSet::from([scope.path.clone()])).map_err(|(_, cause)| cause)?;
        Ok(scope)
    }

    /// Their members, bindings and defaults go with them. What cannot be made again must be removed first.
    /// A failure comes with the path at fault.
    pub(crate) fn remove_scopes(&mut self, paths: &BTreeSet<String>) -> Result<(), (String, Error)> {
        let scopes = self.scopes.iter().filter(|scope| !paths.contains(&scope.path));
        let scopes = scopes.filter_map(|scope| Some((lineage(&scope.path).nth(1)?, "scope", &scope.path)));
        let collections = self.collections.iter().map(|it| (it.owner.as_str(), "collection", &it.name));
        let keys = self.keys.iter().filter_map(|key| match &key.holder {
            Holder::Scope(path) => Some((path.as_str(), "key", &key.id)),
            Holder::User(_) | Holder::Admin(_) => None,
        });
        if let Some((path, kind, name)) =
            scopes.chain(collections).chain(keys).find(|(path, ..)| paths.contains(*path))
        {
            let cause =
                Kind::Conflict.because(format!("{path} still holds the {kind} {name}: remove that first"));
            return Err((path.into(), cause));
        }
        self.members.retain(|member| !paths.contains(&member.project));
        self.bindings.retain(|binding| !paths.contains(&binding.scope));
        self.defaults.retain(|default| !paths.contains(&default.target));
        self.scopes.retain(|scope| !paths.contains(&scope.path));
        Ok(())
    }

    pub fn put_model(&mut self, settings: ModelSettings) -> Result<Model> {
        check_text("model name", &settings.name)?;
        if settings.max_tokens < MIN_MODEL_TOKENS {
            return Err(Kind::Invalid.because(format!("max_tokens must be at least {MIN_MODEL_TOKENS}")));
        }
        let longest = MAX_PREFIX_BYTES.min(settings.max_tokens as usize * 2);
        if settings.query_prefix.len().max(settings.document_prefix.len()) > longest {
            return Err(
                Kind::Invalid.because(format!("a prefix of this model can have at most {longest} bytes"))
            );
        }
        let known = self.models.get(&settings.name);
        let (calibration, weights) = known.map(|it| (it.calibration, it.weights.clone())).unwrap_or_default();
        let model = Model { settings, calibration, weights };
        self.models.put(model.clone());
        Ok(model)
    }

    /// As [`Self::put_model`], but a model of that name must have the same settings.
    pub fn add_model(&mut self, settings: ModelSettings) -> Result<Model> {
        if self.models.get(&settings.name).is_some_and(|known| known.settings != settings) {
            let message = format!("{} has other settings: change them with `model set`", settings.name);
            return Err(Kind::Conflict.because(message));
        }
        self.put_model(settings)
    }

    /// The first measurement stands: thresholds are set against it.
    pub fn calibrate(&mut self, name: &str, measured: Calibration) -> Result<Calibration> {
        let mut model = self.model(name)?.clone();
        let calibration = *model.calibration.get_or_insert(measured);
        self.models.put(model);
        Ok(calibration)
    }

    /// The first record stands: stored vectors depend on it.
    pub fn record_weights(&mut self, name: &str, found: Weights) -> Result<Weights> {
        let mut model = self.model(name)?.clone();
        let weights = model.weights.get_or_insert(found).clone();
        self.models.put(model);
        Ok(weights)
    }

    pub fn remove_model(&mut self, name: &str) -> Result<Model> {
        let model = self.model(name)?.clone();
        if let Some(user) =
            self.collections.iter().find(|it| it.settings.model == name || it.generation.model == name)
        {
            return Err(Kind::Conflict.because(format!("the collection {} still uses {name}", user.path())));
        }
        self.models.remove(name);
        Ok(model)
    }

    pub fn create_collection(
        &mut self,
        caller: &Caller,
        path: &str,
        settings: CollectionSettings,
    ) -> Result<Collection> {
        let (owner, name) = path.trim_matches('/').rsplit_once('/').ok_or_else(|| {
            Kind::Invalid.because(format!("{path:?} has no owner: write a path such as acme/handbook"))
        })?;
        caller.check_writes(owner)?;
        let id = random("col_", 12);
        let generation = self.model(&settings.model)?.generation(&id);
        self.put_collection(Collection {
            id,
            owner: self.scope(owner)?.path.clone(),
            name: name.into(),
            settings,
            generation,
        })
    }

    /// Adds a collection, or replaces the one with its id.
    pub fn put_collection(&mut self, collection: Collection) -> Result<Collection> {
        check_name("collection name", &collection.name)?;
        if collection.name.eq_ignore_ascii_case("none") {
            return Err(Kind::Invalid.because("a collection cannot be named none, which turns retrieval off"));
        }
        let CollectionSettings { model, threshold, reranker, context, .. } = &collection.settings;
        collection.settings.check_retention()?;
        check_context(*context)?;
        self.model(model)?;
        reranker.iter().try_for_each(|name| check_text("reranker", name))?;
        if threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(Kind::Invalid.because("the threshold must be from 0 to 1"));
        }
        if let Some(other) = self.collections.get(&collection.key()).filter(|other| other.id != collection.id)
        {
            return Err(Kind::Conflict.because(format!("the collection {} already exists", other.path())));
        }
        self.collections.put(collection.clone());
        Ok(collection)
    }

    /// A default that loses its last collection goes too. Left empty, it would hide the one above it.
    pub fn remove_collections(&mut self, ids: &BTreeSet<String>) {
        self.collections.retain(|collection| !ids.contains(&collection.id));
        self.restrictions.retain(|restriction| !ids.contains(&restriction.collection));
        self.own_readers.retain(|mark| !ids.contains(&mark.collection));
        self.sources.retain(|source| !ids.contains(&source.collection));
        let is_none = |default: &DefaultList| default.collections.is_empty();
        self.defaults
            .retain(|default| is_none(default) || default.collections.iter().any(|id| !ids.contains(id)));
        self.defaults.rewrite(|default| default.collections.retain(|id| !ids.contains(id)));
    }

    fn checked_member(&self, Member { project, user }: Member) -> Result<Member> {
        check_text("user", &user)?;
        let project = self.scope(&project)?.path.clone();
        if depth(&project) != PROJECT_DEPTH {
            return Err(
                Kind::Invalid.because(format!("{project} is not a project (organisation/team/project)"))
            );
        }
        Ok(Member { project, user })
    }

    pub fn add_member(&mut self, member: Member) -> Result<Member> {
        self.checked_member(member).inspect(|member| self.members.put(member.clone()))
    }

    pub fn remove_member(&mut self, member: Member) -> Result<Member> {
        let member = self.checked_member(member)?;
        self.members.remove(&member.key()).ok_or_else(|| missing(&member))
    }

    fn checked_binding(&self, binding: Binding) -> Result<Binding> {
        let Binding { subject, group, peer, issuer, .. } = &binding;
        if [subject, group, peer].into_iter().flatten().count() != 1 {
            return Err(Kind::Invalid.because("a binding names exactly one of subject, group and peer"));
        }
        if peer.is_some() && issuer.is_some() {
            return Err(
                Kind::Invalid.because("a peer has no issuer: Envoy's trusted authority vouches for it")
            );
        }
        [subject, group, peer, issuer]
            .into_iter()
            .flatten()
            .try_for_each(|name| check_text("identity", name))?;
        Ok(Binding { scope: self.scope(&binding.scope)?.path.clone(), ..binding })
    }

    pub fn add_binding(&mut self, binding: Binding) -> Result<Binding> {
        self.checked_binding(binding).inspect(|binding| self.bindings.put(binding.clone()))
    }

    pub fn remove_binding(&mut self, binding: Binding) -> Result<Binding> {
        let binding = self.checked_binding(binding)?;
        self.bindings.remove(&binding.key()).ok_or_else(|| missing(&binding))
    }

    /// A default's target as it is stored, and the scope from which its names are looked up.
    fn default_target(&self, target: &str) -> Result<(String, Option<String>)> {
        match target.split_once(':') {
            Some(("user", user)) => check_text("user", user).map(|()| (target.into(), None)),
            Some(("key", key)) => self.find_key(key).and_then(|key| match &key.holder {
                Holder::Scope(path) => Ok((format!("key:{}", key.id), Some(path.clone()))),
                Holder::User(_) => Ok((format!("key:{}", key.id), None)),
                Holder::Admin(_) => Err(Kind::Invalid.because("an admin key has no default")),
            }),
            _ => self.scope(target).map(|scope| (scope.path.clone(), Some(scope.path.clone()))),
        }
    }

    /// The collection that `name` means in the default of `target`.
    pub(crate) fn named_in_default(&self, target: &str, name: &str) -> Result<&Collection> {
        let (target, home) = self.default_target(target)?;
        let found = self
            .find_readable(&Caller::at(home.as_deref()), name)
            .or_else(|_| self.find_readable(&Caller::admin(), name))?;
        if home.as_deref().is_some_and(|home| lineage(home).last() != lineage(&found.owner).last()) {
            return Err(Kind::Invalid.because(format!("nobody in {target} can read {}", found.path())));
        }
        Ok(found)
    }

    /// Keeps ids, so that a collection made later cannot take over a default by its name.
    pub fn set_default(
        &mut self,
        DefaultList { target, collections: names, context, when }: DefaultList,
    ) -> Result<DefaultList> {
        check_context(context)?;
        if names.len() > MAX_COLLECTIONS {
            return Err(Kind::Invalid.because(format!("a default has at most {MAX_COLLECTIONS} collections")));
        }
        let (target, _) = self.default_target(&target)?;
        let mut collections = Vec::new();
        for name in &names {
            let found = self.named_in_default(&target, name)?;
            if !collections.contains(&found.id) {
                collections.push(found.id.clone());
            }
        }
        let default = DefaultList { target, collections, context, when };
        self.defaults.put(default.clone());
        Ok(default)
    }

    pub fn remove_default(&mut self, target: &str) -> Result<DefaultList> {
        let (target, _) = self.default_target(target)?;
        self.defaults
            .remove(&target)
            .ok_or_else(|| Kind::NotFound.because(format!("{target} has no default")))
    }
}

fn check_context(context: Option<u32>) -> Result<()> {
    if context.is_some_and(|chars| !(MIN_CONTEXT_CHARS..=MAX_CONTEXT_CHARS).contains(&chars)) {
        let message =
            format!("the context must be from {MIN_CONTEXT_CHARS} to {MAX_CONTEXT_CHARS} characters");
        return Err(Kind::Invalid.because(message));
    }
    Ok(())
}

fn missing<R: Record>(record: &R) -> Error {
    Kind::NotFound.because(format!("no {} {}", R::KIND, record.label()))
}
