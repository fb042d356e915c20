//! The tree of scopes, with its members, bindings and defaults, and the file that sets them all.

use super::edit::Options;
use crate::{error::Result, service::Service, session::Admin};
use llmgw_catalog::{Binding, Catalog, Change, Collection, DefaultList, Manifest, Member, Scope};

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
        let ((), changes) =
            self.edit_with(Some(session), options, |catalog| Ok(manifest.apply_to(catalog)?)).await?;
        Ok(changes)
    }
}
