//! Who is calling, and which collections they may read or write. Nothing else decides it.

use crate::{
    catalog::Catalog,
    error::{Error, Kind, Result},
    names::{depth, fold, lineage},
    records::{Binding, Collection, DefaultList, Holder, Key, Member, Scope, principals},
    table::compound,
};
use llmgw_protocol::{ALL_COLLECTIONS, Identity, MAX_COLLECTIONS, Selection, code};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// What a bearer token proves.
#[derive(Debug, Clone)]
pub enum Credentials {
    Admin,
    Gateway,
    Key(Key),
    /// The administrator, reading as a new key of this scope would. Only [`Catalog::view_as`] gives it.
    Scope(String),
}

/// All that leads to one collection, the admin key aside.
pub struct Readers<'a> {
    pub scopes: BTreeSet<&'a str>,
    /// Each with whether it writes the collection too.
    pub keys: Vec<(&'a Key, bool)>,
    pub members: Vec<&'a Member>,
    pub bindings: Vec<&'a Binding>,
}

#[derive(Debug, Default)]
pub struct Caller {
    /// For logs: never a secret.
    pub name: String,
    pub(crate) is_admin: bool,
    /// Its scopes and those above them, nearest first.
    reads: Vec<String>,
    writes: Option<String>,
    /// The targets of defaults that come before those of its scopes.
    own_defaults: Vec<String>,
    lacks_project: bool,
    /// The readers `user:NAME` and `group:NAME` that it is. The administrator has a name that no other can.
    names: Vec<String>,
    /// A user who is in no scope, and reads collections through the key of a chat UI.
    is_guest: bool,
}

impl Caller {
    /// Whom its work counts against when the service shares out its capacity.
    pub fn tenant(&self) -> &str {
        self.reads.first().unwrap_or(&self.name)
    }

    pub fn admin() -> Self {
        Self { name: "admin".into(), is_admin: true, names: vec!["admin".into()], ..Self::default() }
    }

    pub(crate) fn at<'a>(scopes: impl IntoIterator<Item = &'a str>) -> Self {
        let mut reads: Vec<String> = scopes.into_iter().flat_map(lineage).map(String::from).collect();
        reads.sort_by_cached_key(|path| (Reverse(depth(path)), path.clone()));
        reads.dedup();
        Self { reads, ..Self::default() }
    }

    /// A user's personal key, in one of their projects.
    pub fn of_member(Member { project, user }: &Member) -> Self {
        Self { names: vec![format!("user:{user}")], ..Self::at([project.as_str()]) }
    }

    /// What everybody whom the binding fits has in common.
    pub fn of_binding(binding: &Binding) -> Self {
        let user = binding.subject.iter().map(|subject| format!("user:{subject}"));
        let names = user.chain(binding.group.iter().map(|group| format!("group:{group}"))).collect();
        Self { names, ..Self::at([binding.scope.as_str()]) }
    }

    fn is_in_organisation_of(&self, scope: &str) -> bool {
        lineage(scope).last().is_some_and(|organisation| self.reads.iter().any(|it| it == organisation))
    }

    pub fn reads(&self, collection: &Collection) -> bool {
        self.is_admin || self.reads.contains(&collection.owner)
    }

    pub fn check_writes(&self, scope: &str) -> Result<()> {
        if self.is_admin || self.writes.as_deref().is_some_and(|own| fold(own) == fold(scope)) {
            return Ok(());
        }
        Err(Kind::Forbidden.because(format!(
            "this key may not write to {scope}: that takes a key made for {scope} with --write"
        )))
    }
}

impl Catalog {
    /// The selection's `user` is believed. Whoever passes one must have seen the gateway secret.
    pub fn caller(&self, credentials: &Credentials, selection: &Selection) -> Result<Caller> {
        let project = selection.project.as_deref().map(str::trim).filter(|project| !project.is_empty());
        match (credentials, &selection.identity) {
            (Credentials::Key(key), None) if let Some(user) = &selection.user => {
                self.forwarded_caller(key, user, project)
            }
            (Credentials::Gateway, Some(identity)) => self.bound_caller(identity, project),
            (_, Some(_)) => Err(Error::untrusted_gateway()),
            (Credentials::Gateway, None) => {
                Err(Kind::Unauthenticated.because("the gateway secret is not a key").coded(code::INVALID_KEY))
            }
            (Credentials::Admin, None) => Ok(Caller::admin()),
            (Credentials::Key(key), None) => self.key_caller(key, project),
            (Credentials::Scope(path), None) => Ok(Caller::at([path.as_str()])),
        }
    }

    /// The credentials with which to look from `scope`, or as the key `key_id`. They never read more than
    /// `own` does. For a personal key, `scope` must also be given to [`Self::caller`] as the project.
    pub fn view_as(
        &self,
        own: &Credentials,
        scope: Option<&str>,
        key_id: Option<&str>,
    ) -> Result<Credentials> {
        let credentials = match (own, key_id) {
            (Credentials::Admin, Some(id)) => {
                self.find_key(id)?.credentials().map_err(|it| Kind::Invalid.because(it))?
            }
            (_, Some(_)) => return Err(Kind::Forbidden.because("only the admin key may ask as another key")),
            (_, None) => own.clone(),
        };
        match (&credentials, scope) {
            (Credentials::Admin, Some(scope)) => Ok(Credentials::Scope(self.scope(scope)?.path.clone())),
            (Credentials::Key(Key { holder: Holder::Scope(path), .. }), Some(scope))
                if self.choose_scope([path.as_str()].into_iter(), scope).is_err() =>
            {
                Err(Kind::Forbidden
                    .because(format!("this key asks from {path} alone"))
                    .coded(code::NOT_A_MEMBER))
            }
            _ => Ok(credentials),
        }
    }

    /// The part of the tree that may be shown: the scopes that these credentials govern, each with the
    /// caller that they are there, and the scopes above those. Parents come before their children.
    pub fn scopes(&self, credentials: &Credentials) -> Result<Vec<(&Scope, Option<Caller>)>> {
        let governed: Vec<&str> = match credentials {
            Credentials::Admin => self.scopes.iter().map(|scope| scope.path.as_str()).collect(),
            Credentials::Key(Key { holder: Holder::Scope(path), .. }) => vec![path],
            Credentials::Key(Key { holder: Holder::User(user), .. }) => self.projects_of(user).collect(),
            Credentials::Key(_) | Credentials::Gateway | Credentials::Scope(_) => Vec::new(),
        };
        let by_parts = |path: &str| fold(path).split('/').map(String::from).collect::<Vec<_>>();
        let mut scopes = BTreeMap::new();
        for path in governed {
            for above in lineage(path).skip(1) {
                scopes.entry(by_parts(above)).or_insert((self.scope(above)?, None));
            }
            let there = Selection { project: Some(path.into()), ..Selection::default() };
            let caller = self.caller(&self.view_as(credentials, Some(path), None)?, &there)?;
            scopes.insert(by_parts(path), (self.scope(path)?, Some(caller)));
        }
        Ok(scopes.into_values().collect())
    }

    pub fn readers(&self, collection: &Collection) -> Readers<'_> {
        let paths = self.scopes.iter().map(|scope| scope.path.as_str());
        let scopes: BTreeSet<_> = paths.filter(|&path| Caller::at([path]).reads(collection)).collect();
        let reads = |key: &&Key| match &key.holder {
            _ if key.has_expired() => false,
            Holder::Admin(_) => true,
            Holder::Scope(path) => scopes.contains(path.as_str()),
            Holder::User(user) => self.projects_of(user).any(|project| scopes.contains(project)),
        };
        let writes =
            |key| self.key_caller(key, None).and_then(|it| it.check_writes(&collection.owner)).is_ok();
        Readers {
            keys: self.keys.iter().filter(reads).map(|key| (key, writes(key))).collect(),
            members: self.members.iter().filter(|it| scopes.contains(it.project.as_str())).collect(),
            bindings: self.bindings.iter().filter(|it| scopes.contains(it.scope.as_str())).collect(),
            scopes,
        }
    }

    fn projects_of<'a>(&'a self, user: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.members.under(user).map(|member| member.project.as_str())
    }

    fn key_caller(&self, key: &Key, project: Option<&str>) -> Result<Caller> {
        let mut own_defaults = vec![format!("key:{}", key.id)];
        let mut names = Vec::new();
        let caller = match &key.holder {
            Holder::Admin(_) => return Ok(Caller::admin()),
            Holder::Scope(path) => {
                Caller { writes: key.write.then(|| path.clone()), ..Caller::at([path.as_str()]) }
            }
            Holder::User(user) => {
                own_defaults.push(format!("user:{user}"));
                names.push(format!("user:{user}"));
                match project {
                    Some(project) => Caller::at([self.choose_scope(self.projects_of(user), project)?]),
                    None => Caller { lacks_project: true, ..Caller::default() },
                }
            }
        };
        Ok(Caller { name: key.id.clone(), own_defaults, names, ..caller })
    }

    fn bound_scopes(&self, identity: &Identity) -> Vec<&str> {
        principals(&identity.subject, &identity.groups, &identity.peer)
            .flat_map(|name| self.bindings.under(&name).filter(move |binding| binding.principal() == name))
            .filter(|binding| binding.believes(identity))
            .map(|binding| binding.scope.as_str())
            .collect()
    }

    fn bound_caller(&self, identity: &Identity, project: Option<&str>) -> Result<Caller> {
        let scopes = self.bound_scopes(identity);
        let caller = match project {
            Some(project) => Caller::at([self.choose_scope(scopes.into_iter(), project)?]),
            None if scopes.is_empty() => {
                let name = name_of(identity);
                let message = format!("{name} is not bound to any scope; see `llmgw-kb binding add`");
                return Err(Kind::Forbidden.because(message).coded(code::NOT_A_MEMBER));
            }
            None => Caller::at(scopes),
        };
        Ok(self.identified(caller, identity))
    }

    /// A key with a user beside it reads what that user does, and no more. Only a user who is bound to no
    /// scope gets the key's collections, and then meets restrictions by their own names alone.
    fn forwarded_caller(&self, key: &Key, user: &Identity, project: Option<&str>) -> Result<Caller> {
        // The workload that holds the key is not the user.
        let user = &Identity { peer: None, ..user.clone() };
        let is_own_key = matches!(&key.holder, Holder::User(own) if user.subject.as_ref() == Some(own));
        let is_member = || is_own_key && project.is_some() && self.key_caller(key, project).is_ok();
        let mut caller = if self.bound_scopes(user).is_empty() || is_member() {
            let guest = Caller { writes: None, is_guest: !is_own_key, ..self.key_caller(key, project)? };
            self.identified(guest, user)
        } else {
            // A scope's key has always ignored the project, so a UI may send one that means nothing.
            let is_personal = matches!(key.holder, Holder::User(_));
            let chosen = self.bound_caller(user, project);
            chosen
                .or_else(|refusal| if is_personal { Err(refusal) } else { self.bound_caller(user, None) })?
        };
        caller.own_defaults.push(format!("key:{}", key.id));
        Ok(caller)
    }

    /// Gives the caller the identity's names. Two issuers may use one name for different people, so a name that
    /// the caller's organisations bind only with other issuers is left out, and so is a default that was set
    /// for a namesake in another organisation.
    fn identified(&self, caller: Caller, identity: &Identity) -> Caller {
        let is_believed = |principal: &String| {
            let here = |binding: &&Binding| caller.is_in_organisation_of(&binding.scope);
            let mut bindings = self.bindings.under(principal).filter(here).peekable();
            bindings.peek().is_none() || bindings.any(|binding| binding.believes(identity))
        };
        let user = principals(&identity.subject, &[], &None).find(is_believed).and(identity.subject.as_ref());
        let user = user.map(|subject| format!("user:{subject}"));
        let groups = principals(&None, &identity.groups, &None).filter(is_believed);
        let is_for_here = |target: &&String| {
            let listed = self.defaults.get(target).map_or(&[][..], |default| &default.collections);
            let mut collections = listed.iter().filter_map(|id| self.collection_by_id(id));
            listed.is_empty() || collections.any(|it| caller.is_in_organisation_of(&it.owner))
        };
        let own_defaults = user.iter().filter(is_for_here).cloned().collect();
        let names = user.into_iter().chain(groups).collect();
        Caller { name: name_of(identity), own_defaults, names, ..caller }
    }

    /// The readers that the caller is, as restrictions store them, in order.
    pub(crate) fn reader_names(&self, caller: &Caller) -> Arc<[String]> {
        let scopes =
            caller.reads.iter().filter(|_| !caller.is_guest).filter_map(|path| self.scope(path).ok());
        let mut names = caller.names.clone();
        names.extend(scopes.map(|scope| format!("scope:{}", scope.id)));
        names.sort_unstable();
        names.dedup();
        names.into()
    }

    /// The key as it is in each scope where it can act.
    pub fn callers_of(&self, key: &Key) -> Vec<Caller> {
        match &key.holder {
            Holder::User(user) => self.members.under(user).map(Caller::of_member).collect(),
            _ => self.key_caller(key, None).into_iter().collect(),
        }
    }

    /// A project that does not exist is answered as one that the caller is not in.
    fn choose_scope<'a>(&self, mut scopes: impl Iterator<Item = &'a str>, project: &str) -> Result<&'a str> {
        let path = fold(project.trim_matches('/'));
        scopes
            .find(|scope| self.scope(scope).is_ok_and(|it| it.id == project || fold(&it.path) == path))
            .ok_or_else(|| {
                Kind::Forbidden
                    .because(format!("not a member of the project {project:?}"))
                    .coded(code::NOT_A_MEMBER)
            })
    }

    /// Nearest owner first.
    pub fn readable(&self, caller: &Caller) -> Vec<&Collection> {
        if caller.is_admin {
            return self.collections.iter().collect();
        }
        caller.reads.iter().flat_map(|owner| self.collections.under(owner)).collect()
    }

    /// By id, name or path, among the readable collections alone: the rest do not exist for this caller.
    pub fn find_readable(&self, caller: &Caller, name: &str) -> Result<&Collection> {
        let is_readable = |collection: &&Collection| caller.reads(collection);
        if let Some(collection) = self.collection_by_id(name).filter(is_readable) {
            return Ok(collection);
        }
        let folded = fold(name.trim_matches('/'));
        let named: Vec<&Collection> = if folded.contains('/') {
            self.collection_at(name).filter(is_readable).into_iter().collect()
        } else if caller.is_admin {
            self.collections.iter().filter(|collection| fold(&collection.name) == folded).collect()
        } else {
            caller.reads.iter().filter_map(|owner| self.collections.get(&compound(owner, &folded))).collect()
        };
        let Some((nearest, others)) = named.split_first() else {
            let hint = if caller.lacks_project { "; a personal key needs X-Llmgw-Project" } else { "" };
            let message = format!("no collection \"{name}\"{hint}");
            return Err(Kind::NotFound.because(message).coded(code::COLLECTION_NOT_FOUND));
        };
        let is_above =
            |other: &Collection| !caller.is_admin && lineage(&nearest.owner).any(|it| it == other.owner);
        match others.iter().find(|other| !is_above(other)) {
            None => Ok(nearest),
            Some(other) => {
                let message =
                    format!("\"{name}\" could be {} or {}: give its path", nearest.path(), other.path());
                Err(Kind::Invalid.because(message).coded(code::AMBIGUOUS_COLLECTION))
            }
        }
    }

    pub fn find_writable(&self, caller: &Caller, name: &str) -> Result<&Collection> {
        let collection = self.find_readable(caller, name)?;
        caller.check_writes(&collection.owner)?;
        Ok(collection)
    }

    /// The nearest default. It may list collections that the caller must not learn of: see [`Self::select`].
    pub fn nearest_default(&self, caller: &Caller) -> Option<&DefaultList> {
        caller.own_defaults.iter().chain(&caller.reads).find_map(|target| self.defaults.get(target))
    }

    /// Where the default in force is set: a scope's path, `user:NAME` or `key:ID`.
    pub fn default_origin(&self, caller: &Caller) -> Option<String> {
        self.nearest_default(caller).map(|default| default.target.clone())
    }

    /// The distinct collections named, `*` standing for all readable ones, or else the readable part of the caller's default.
    pub fn select(&self, caller: &Caller, names: &[String]) -> Result<Vec<&Collection>> {
        if names.len() > MAX_COLLECTIONS {
            return Err(Kind::Invalid
                .because(format!("at most {MAX_COLLECTIONS} collections can be searched at once")));
        }
        if names.is_empty() {
            let ids = self.nearest_default(caller).into_iter().flat_map(|default| &default.collections);
            return Ok(ids
                .filter_map(|id| self.collection_by_id(id))
                .filter(|it| caller.reads(it))
                .collect());
        }
        let mut selected = Vec::new();
        for name in names {
            // Without a project, a personal key is told what it lacks instead of searching nothing.
            if name == ALL_COLLECTIONS && !caller.lacks_project {
                selected.extend(self.readable(caller));
            } else {
                selected.push(self.find_readable(caller, name)?);
            }
        }
        let mut seen = BTreeSet::new();
        selected.retain(|&collection| seen.insert(&collection.id));
        Ok(selected)
    }
}

fn name_of(identity: &Identity) -> String {
    principals(&identity.subject, &[], &identity.peer).next().unwrap_or_else(|| "groups".into())
}

impl Binding {
    fn believes(&self, identity: &Identity) -> bool {
        self.issuer.is_none() || self.issuer == identity.issuer
    }
}

impl Error {
    pub fn untrusted_gateway() -> Self {
        Kind::Unauthenticated
            .because("an identity is believed only with the secret in LLMGW_KB_GATEWAY_SECRET")
            .coded(code::UNTRUSTED_GATEWAY)
    }
}
