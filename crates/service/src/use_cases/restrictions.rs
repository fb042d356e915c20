//! Restricting documents, and showing who can read one and why.

use super::keys::KeyInfo;
use crate::{
    error::{Kind, Result},
    service::Service,
    session::{Admin, Session},
};
use llmgw_catalog::{
    Binding, Caller, Catalog, Collection, DeclaredRestriction, Member, Restriction, own_readers,
};
use llmgw_extract::Metadata;
use llmgw_protocol::READERS_FIELD;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RestrictionInfo {
    /// The collection's path.
    pub collection: String,
    pub prefix: String,
    pub readers: Vec<String>,
    /// No document has the prefix now. It may be mistyped.
    pub covers_nothing: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DocumentReaders {
    /// Each must be met, by any one of its readers. Without any, all who read the collection read the document.
    pub conditions: Vec<Condition>,
    /// The keys, members and bindings that lead to the collection.
    pub keys: Vec<Judged<KeyInfo>>,
    pub members: Vec<Judged<Member>>,
    pub bindings: Vec<Judged<Binding>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Condition {
    /// The prefix of a restriction. `null` stands for the document's own readers.
    pub prefix: Option<String>,
    pub readers: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Judged<T> {
    #[serde(flatten)]
    pub who: T,
    /// Where it is false for a binding, those of its people who meet the conditions otherwise still read it.
    pub reads: bool,
    /// For each condition, the reader that meets it.
    pub met_by: Vec<Option<String>>,
}

fn written(catalog: &Catalog, stored: &[String]) -> Vec<String> {
    let mut readers: Vec<_> = stored.iter().map(|reader| catalog.written_reader(reader)).collect();
    readers.sort();
    readers
}

/// A document's conditions, with their readers as they are stored.
struct Judge<'a> {
    catalog: &'a Catalog,
    collection: &'a Collection,
    conditions: Vec<Condition>,
}

impl Judge<'_> {
    /// By the caller that meets the most.
    fn judged<T>(&self, who: T, callers: impl IntoIterator<Item = Caller>) -> Judged<T> {
        let met_by = |caller: Caller| -> Vec<_> {
            let clearance = self.catalog.clearance(&caller, self.collection);
            let met = self.conditions.iter().map(|it| it.readers.iter().find(|reader| clearance.is(reader)));
            met.map(|reader| Some(self.catalog.written_reader(reader?))).collect()
        };
        let readers = callers.into_iter().filter(|caller| caller.reads(self.collection));
        let met_by = readers.map(met_by).max_by_key(|met| met.iter().flatten().count()).unwrap_or_default();
        Judged { who, reads: met_by.iter().flatten().count() == self.conditions.len(), met_by }
    }
}

impl Service {
    pub async fn restrictions(
        &self,
        admin: &Admin,
        collection: Option<&str>,
    ) -> Result<Vec<RestrictionInfo>> {
        let catalog = admin.catalog();
        let collections = match collection {
            Some(name) => vec![catalog.find_readable(&Caller::admin(), name)?],
            None => catalog.collections.iter().collect(),
        };
        let mut described = Vec::new();
        for restriction in
            collections.into_iter().flat_map(|it| catalog.restrictions_of(it)).collect::<Vec<_>>()
        {
            described.push(self.describe_restriction(catalog, restriction).await?);
        }
        Ok(described)
    }

    pub async fn restrict(&self, admin: &Admin, declared: DeclaredRestriction) -> Result<RestrictionInfo> {
        let restriction = self.administer(admin, |catalog| catalog.restrict(declared.clone())).await?;
        self.describe_restriction(&*self.store.catalog().await?, &restriction).await
    }

    pub async fn lift_restriction(
        &self,
        admin: &Admin,
        collection: &str,
        prefix: &str,
    ) -> Result<RestrictionInfo> {
        let lifted = self.administer(admin, |catalog| catalog.lift_restriction(collection, prefix)).await?;
        self.describe_restriction(&*self.store.catalog().await?, &lifted).await
    }

    async fn describe_restriction(
        &self,
        catalog: &Catalog,
        restriction: &Restriction,
    ) -> Result<RestrictionInfo> {
        let collection = catalog.find_readable(&Caller::admin(), &restriction.collection)?;
        let mut covers_nothing = true;
        for prefix in restriction.spellings() {
            let first = self.store.documents(&collection.generation, &prefix, 1).await?.pop();
            covers_nothing &= first.is_none_or(|first| !first.name.starts_with(&prefix));
        }
        Ok(RestrictionInfo {
            collection: collection.path(),
            prefix: restriction.prefix.clone(),
            readers: written(catalog, &restriction.readers),
            covers_nothing,
        })
    }

    pub async fn document_readers(
        &self,
        admin: &Admin,
        collection: &str,
        name: &str,
    ) -> Result<DocumentReaders> {
        let catalog = admin.catalog();
        let collection = catalog.find_readable(&Caller::admin(), collection)?;
        let missing = || Kind::NotFound.because(format!("no document {name:?}"));
        let metadata = self.stored_metadata(collection, name).await?.ok_or_else(missing)?;

        let covering = catalog.restrictions_of(collection).filter(|restriction| restriction.covers(name));
        let restrictions =
            covering.map(|it| Condition { prefix: Some(it.prefix.clone()), readers: it.readers.clone() });
        let own = own_readers(&metadata)
            .map(|it| Condition { prefix: None, readers: it.map(Into::into).collect() });
        let (judge, leading) = (
            Judge { catalog, collection, conditions: restrictions.chain(own).collect() },
            catalog.readers(collection),
        );
        let keys =
            leading.keys.into_iter().map(|(it, _)| judge.judged(it.clone().into(), catalog.callers_of(it)));
        let members = leading.members.into_iter().map(|it| judge.judged(it.clone(), [Caller::of_member(it)]));
        let bindings =
            leading.bindings.into_iter().map(|it| judge.judged(it.clone(), [Caller::of_binding(it)]));
        let shown =
            |it: &Condition| Condition { prefix: it.prefix.clone(), readers: written(catalog, &it.readers) };
        Ok(DocumentReaders {
            conditions: judge.conditions.iter().map(shown).collect(),
            keys: keys.collect(),
            members: members.collect(),
            bindings: bindings.collect(),
        })
    }

    /// Checks the readers that an upload brings, and puts them in the form in which they are stored.
    pub(super) async fn take_own_readers(
        &self,
        session: &Session,
        collection: &Collection,
        metadata: &mut Metadata,
    ) -> Result<()> {
        let Some(given) = metadata.remove(READERS_FIELD).filter(|given| !given.is_null()) else {
            return Ok(());
        };
        let given: Vec<String> = serde_json::from_value(given).map_err(|_| {
            Kind::Invalid.because(r#"its readers are not a list such as ["group:hr", "user:ann"]"#)
        })?;
        metadata.insert(READERS_FIELD.into(), session.catalog.stored_readers(collection, &given)?.into());
        self.note_own_readers(session, &collection.id, metadata).await
    }

    /// A file has no place for readers, so a new version from a folder or the console must not open it to all.
    pub(super) async fn keep_own_readers(
        &self,
        collection: &Collection,
        name: &str,
        metadata: &mut Metadata,
    ) -> Result<()> {
        let earlier = self.stored_metadata(collection, name).await?;
        metadata.extend(earlier.and_then(|mut earlier| earlier.remove_entry(READERS_FIELD)));
        Ok(())
    }

    async fn stored_metadata(&self, collection: &Collection, name: &str) -> Result<Option<Metadata>> {
        let first = self.store.documents(&collection.generation, name, 1).await?.pop();
        Ok(first.filter(|document| document.name == name).map(|document| document.metadata))
    }

    pub(super) async fn note_own_readers(
        &self,
        session: &Session,
        collection: &str,
        metadata: &Metadata,
    ) -> Result<()> {
        if own_readers(metadata).is_some() && session.catalog.own_readers.get(collection).is_none() {
            let note = |catalog: &mut Catalog| {
                catalog.note_own_readers(collection);
                Ok(())
            };
            self.edit(Some(session), note).await?;
        }
        Ok(())
    }
}
