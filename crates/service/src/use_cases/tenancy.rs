//! The tree of scopes, with its members, bindings and defaults, and the file that sets them all.

use super::edit::Options;
use crate::{
    error::{Kind, Result},
    service::Service,
    session::Admin,
};
use llmgw_catalog::{
    Action, Binding, Catalog, Change, Collection, Declared, DefaultList, Manifest, Member, Record, Scope,
};
use std::collections::HashSet;

fn with_paths(catalog: &Catalog, default: DefaultList) -> DefaultList {
    let paths =
        default.collections.iter().filter_map(|id| catalog.collection_by_id(id)).map(Collection::path);
    DefaultList { collections: paths.collect(), ..default }
}

impl Service {
    pub fn scopes(&self, admin: &Admin) -> Vec<Scope> {
        admin.catalog().scopes.to_vec()
    }

    pub async fn add_scope(&self, admin: &Admin, path: &str) -> Result<Scope> {
        self.administer(admin, |catalog| catalog.add_scope(path)).await
    }

    pub async fn rename_scope(&self, admin: &Admin, scope: &str, name: &str) -> Result<Scope> {
        self.administer(admin, |catalog| catalog.rename_scope(scope, name)).await
    }

    pub async fn remove_scope(&self, admin: &Admin, scope: &str) -> Result<Scope> {
        self.administer(admin, |catalog| catalog.remove_scope(scope)).await
    }

    pub fn members(&self, admin: &Admin) -> Vec<Member> {
        admin.catalog().members.to_vec()
    }

    pub async fn add_member(&self, admin: &Admin, member: Member) -> Result<Member> {
        self.administer(admin, |catalog| catalog.add_member(member.clone())).await
    }

    pub async fn remove_member(&self, admin: &Admin, member: Member) -> Result<Member> {
        self.administer(admin, |catalog| catalog.remove_member(member.clone())).await
    }

    pub fn bindings(&self, admin: &Admin) -> Vec<Binding> {
        admin.catalog().bindings.to_vec()
    }

    pub async fn add_binding(&self, admin: &Admin, binding: Binding) -> Result<Binding> {
        self.administer(admin, |catalog| catalog.add_binding(binding.clone())).await
    }

    pub async fn remove_binding(&self, admin: &Admin, binding: Binding) -> Result<Binding> {
        self.administer(admin, |catalog| catalog.remove_binding(binding.clone())).await
    }

    pub fn defaults(&self, admin: &Admin) -> Vec<DefaultList> {
        let catalog = admin.catalog();
        catalog.defaults.iter().map(|default| with_paths(catalog, default.clone())).collect()
    }

    pub async fn set_default(&self, admin: &Admin, default: DefaultList) -> Result<DefaultList> {
        self.administer(admin, |catalog| {
            catalog.set_default(default.clone()).map(|set| with_paths(catalog, set))
        })
        .await
    }

    pub async fn remove_default(&self, admin: &Admin, target: &str) -> Result<DefaultList> {
        self.administer(admin, |catalog| catalog.remove_default(target).map(|gone| with_paths(catalog, gone)))
            .await
    }

    pub async fn apply(
        &self,
        Admin(session): &Admin,
        manifest: &Manifest,
        delete_documents: bool,
        dry_run: bool,
    ) -> Result<Vec<Change>> {
        let options = Options { delete_documents, dry_run };
        Ok(self.edit_with(Some(session), options, |catalog| Ok(manifest.apply_to(catalog)?)).await?.1)
    }

    /// For `serve --config`: manages only what the file declares, and logs what it does.
    pub async fn configure(&self, _: &Admin, manifest: &Manifest) -> Result<()> {
        let ((earlier, warnings), mut changes) = loop {
            let empty = self.empty_collections().await?;
            let configure = |catalog: &mut Catalog| {
                let earlier = catalog.declared.iter().next().cloned().unwrap_or_default();
                // Every failure is a mistake in the file, and none may be taken for the conflict below.
                Ok((earlier, manifest.configure(catalog, &empty).map_err(|it| Kind::Invalid.because(it))?))
            };
            match self.edit_with(None, Options::default(), configure).await {
                // Another replica has put a document into a collection that was to go.
                Err(cause) if cause.kind == Kind::Conflict => {}
                outcome => break outcome?,
            }
        };
        changes.retain(|change| change.kind != Declared::KIND);
        for change @ Change { kind, name, .. } in &changes {
            match change.action {
                _ if earlier.is_restored_by(change) => {
                    tracing::warn!(
                        "--config adds the {kind} {name} again: it was removed, but is in the file"
                    );
                }
                Action::Add => tracing::info!("--config adds the {kind} {name}"),
                Action::Change => tracing::info!("--config changes the {kind} {name}"),
                Action::Remove => tracing::info!("--config removes the {kind} {name}"),
            }
        }
        for warning in warnings {
            tracing::warn!("--config {warning}");
        }
        tracing::info!("the configuration made {} changes", changes.len());
        Ok(())
    }

    /// Their ids.
    async fn empty_collections(&self) -> Result<HashSet<String>> {
        let catalog = self.store.catalog().await?;
        let generations: Vec<_> = catalog.collections.iter().map(|it| &*it.generation.id).collect();
        let heads = self.store.heads(&generations).await?;
        let is_empty =
            |it: &&Collection| heads.get(&it.generation.id).is_some_and(|head| head.size.documents == 0);
        Ok(catalog.collections.iter().filter(is_empty).map(|it| it.id.clone()).collect())
    }
}
