//! The tree, with its members, bindings and defaults, and the file that sets them all.

use super::{
    app::{Routes, Shared},
    extractors::{Input, Named, Params},
    failure::Answer,
};
use axum::{Json, extract::State};
use llmgw_catalog::{Binding, Change, DefaultList, Manifest, Member, Scope};
use llmgw_service::Admin;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_scopes, add_scope))
        .routes(routes!(rename_scope, remove_scope))
        .routes(routes!(list_members, add_member, remove_member))
        .routes(routes!(list_bindings, add_binding, remove_binding))
        .routes(routes!(list_defaults, set_default))
        .routes(routes!(remove_default))
        .routes(routes!(apply))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewScope {
    pub path: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewName {
    pub name: String,
}

/// List the tree
#[utoipa::path(get, path = "/v1/scopes", tag = "tenancy", responses((status = OK, body = [Scope])))]
async fn list_scopes(State(service): Shared, admin: Admin) -> Json<Vec<Scope>> {
    Json(service.scopes(&admin))
}

/// Add a scope and its parents
#[utoipa::path(post, path = "/v1/scopes", tag = "tenancy", request_body = NewScope, responses((status = OK, body = Scope)))]
async fn add_scope(State(service): Shared, admin: Admin, Input(new): Input<NewScope>) -> Answer<Scope> {
    Ok(Json(service.add_scope(&admin, &new.path).await?))
}

/// Rename a scope
#[utoipa::path(patch, path = "/v1/scopes/{scope}", tag = "tenancy", params(("scope" = String, Path)), request_body = NewName, responses((status = OK, body = Scope)))]
async fn rename_scope(
    State(service): Shared,
    admin: Admin,
    Named(scope): Named,
    Input(new): Input<NewName>,
) -> Answer<Scope> {
    Ok(Json(service.rename_scope(&admin, &scope, &new.name).await?))
}

/// Remove a scope that holds no scope, collection or key
#[utoipa::path(delete, path = "/v1/scopes/{scope}", tag = "tenancy", params(("scope" = String, Path)), responses((status = OK, body = Scope)))]
async fn remove_scope(State(service): Shared, admin: Admin, Named(scope): Named) -> Answer<Scope> {
    Ok(Json(service.remove_scope(&admin, &scope).await?))
}

/// List the members of all projects
#[utoipa::path(get, path = "/v1/members", tag = "tenancy", responses((status = OK, body = [Member])))]
async fn list_members(State(service): Shared, admin: Admin) -> Json<Vec<Member>> {
    Json(service.members(&admin))
}

/// Add a user to a project
#[utoipa::path(post, path = "/v1/members", tag = "tenancy", request_body = Member, responses((status = OK, body = Member)))]
async fn add_member(State(service): Shared, admin: Admin, Input(member): Input<Member>) -> Answer<Member> {
    Ok(Json(service.add_member(&admin, member).await?))
}

/// Remove a user from a project
#[utoipa::path(delete, path = "/v1/members", tag = "tenancy", params(Member), responses((status = OK, body = Member)))]
async fn remove_member(
    State(service): Shared,
    admin: Admin,
    Params(member): Params<Member>,
) -> Answer<Member> {
    Ok(Json(service.remove_member(&admin, member).await?))
}

/// List the bindings of identities to scopes
#[utoipa::path(get, path = "/v1/bindings", tag = "tenancy", responses((status = OK, body = [Binding])))]
async fn list_bindings(State(service): Shared, admin: Admin) -> Json<Vec<Binding>> {
    Json(service.bindings(&admin))
}

/// Bind a subject, group or peer to a scope
#[utoipa::path(post, path = "/v1/bindings", tag = "tenancy", request_body = Binding, responses((status = OK, body = Binding)))]
async fn add_binding(
    State(service): Shared,
    admin: Admin,
    Input(binding): Input<Binding>,
) -> Answer<Binding> {
    Ok(Json(service.add_binding(&admin, binding).await?))
}

/// Remove a binding
#[utoipa::path(delete, path = "/v1/bindings", tag = "tenancy", params(Binding), responses((status = OK, body = Binding)))]
async fn remove_binding(
    State(service): Shared,
    admin: Admin,
    Params(binding): Params<Binding>,
) -> Answer<Binding> {
    Ok(Json(service.remove_binding(&admin, binding).await?))
}

/// List the defaults
#[utoipa::path(get, path = "/v1/defaults", tag = "tenancy", responses((status = OK, body = [DefaultList])))]
async fn list_defaults(State(service): Shared, admin: Admin) -> Json<Vec<DefaultList>> {
    Json(service.defaults(&admin))
}

/// Set the default of a scope, user or key
#[utoipa::path(post, path = "/v1/defaults", tag = "tenancy", request_body = DefaultList, responses((status = OK, body = DefaultList)))]
async fn set_default(
    State(service): Shared,
    admin: Admin,
    Input(default): Input<DefaultList>,
) -> Answer<DefaultList> {
    Ok(Json(service.set_default(&admin, default).await?))
}

/// Remove a default, so that the next one up is in force
#[utoipa::path(delete, path = "/v1/defaults/{target}", tag = "tenancy", params(("target" = String, Path)), responses((status = OK, body = DefaultList)))]
async fn remove_default(State(service): Shared, admin: Admin, Named(target): Named) -> Answer<DefaultList> {
    Ok(Json(service.remove_default(&admin, &target).await?))
}

#[derive(Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ApplyOptions {
    /// Show the changes without making them
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
    /// Allow removing collections that hold documents
    #[arg(long)]
    #[serde(default)]
    pub delete_documents: bool,
}

/// Make the configuration match a file, all at once or not at all
#[utoipa::path(post, path = "/v1/apply", tag = "tenancy", params(ApplyOptions), request_body = Manifest, responses((status = OK, body = [Change])))]
async fn apply(
    State(service): Shared,
    admin: Admin,
    Params(options): Params<ApplyOptions>,
    Input(manifest): Input<Manifest>,
) -> Answer<Vec<Change>> {
    Ok(Json(service.apply(&admin, &manifest, options.delete_documents, options.dry_run).await?))
}
