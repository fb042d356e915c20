//! One suite for both stores, and what it needs to drive them.

/// Makes two tests of each function that takes a [`Scratch`].
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        on_both_stores!(@ sqlite: $($test)*);
        on_both_stores!(@ postgres: $($test)*);
    };
    (@ $store:ident: $($test:ident)*) => {
        mod $store {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&crate::testing::Scratch::$store()).await;
            })*
        }
    };
}

mod catalog;
mod documents;
mod erasure;
mod log;
mod moves;
mod released;
mod replicas;
mod usage;

use crate::{
    testing::{Location, Scratch, cluster, output},
    *,
};
use llmgw_catalog::{Caller, Catalog, Collection, CollectionSettings, Generation, Holder, ModelSettings};
use llmgw_extract::{Extracted, Section};
use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

impl Scratch {
    /// Goes behind the store's back. `@` stands for the prefix of the tables' names.
    fn execute(&self, sql: &str) {
        match &self.0 {
            Location::Folder(folder) => sqlite_in(folder).execute_batch(&sql.replace('@', "")).unwrap(),
            Location::Database(name) => drop(psql(name, sql)),
        }
    }

    fn count(&self, table: &str) -> i64 {
        match &self.0 {
            Location::Folder(folder) => sqlite_in(folder)
                .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))
                .unwrap(),
            Location::Database(name) => {
                psql(name, &format!("SELECT count(*) FROM @{table}")).parse().unwrap()
            }
        }
    }
}

fn sqlite_in(folder: &tempfile::TempDir) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.path().join("llmgw.sqlite")).unwrap()
}

fn psql(database: &str, sql: &str) -> String {
    output(cluster().psql(database).args(["-c", &sql.replace('@', "llmgw_")])).unwrap()
}

/// A document whose passages are the words of `text`.
fn document(name: &str, text: &str) -> Arc<Document> {
    let section = Section { headings: vec!["Über".into()], page: Some(u32::MAX), text: text.into() };
    let metadata = [("name".to_owned(), name.into())].into_iter().collect();
    Document::new(name.into(), format!("digest of {text}"), Extracted { metadata, sections: vec![section] })
        .into()
}

fn passage(text: &str) -> NewPassage {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let (hash, headings) = (hasher.finish(), vec!["Über".into()]);
    let (page, vector) = (Some(u32::MAX).filter(|_| text.len() > 1), vec![text.len() as f32, -0.25, 1e-20]);
    let embedded =
        EmbeddedPassage { text: text.into(), headings, page, fingerprint: hash | (1 << 63), vector };
    NewPassage { embedded, text_hash: u128::from(hash).to_le_bytes() }
}

fn passages(generation: &Generation, text: &str) -> Passages {
    (generation.clone(), text.split(' ').map(passage).collect())
}

fn words(count: usize) -> String {
    (0..count).map(|n| format!("w{n}")).collect::<Vec<_>>().join(" ")
}

/// Each document's text, by its name.
type Texts = BTreeMap<String, String>;

fn texts<const N: usize>(documents: [(&str, &str); N]) -> Texts {
    documents.into_iter().map(|(name, text)| (name.into(), text.into())).collect()
}

/// A store, with shorthands for what must succeed.
struct Driver(Box<dyn Store>);

impl Deref for Driver {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Driver {
    async fn open(scratch: &Scratch) -> Self {
        Self(scratch.open().await)
    }

    async fn edit<T>(&self, delete_documents: bool, edit: impl FnOnce(&mut Catalog) -> T) -> Written {
        let before = self.catalog().await.unwrap();
        let mut after = Catalog::clone(&before);
        edit(&mut after);
        self.replace_catalog(before, after, delete_documents).await.unwrap()
    }

    /// Adds the collection acme/`name`, with the model `old`.
    async fn create(&self, name: &str) -> Generation {
        let mut created = None;
        let written = self.edit(false, |catalog| {
            catalog.add_scope("acme").unwrap();
            for model in ["old", "new"] {
                catalog.put_model(ModelSettings::named(model.into())).unwrap();
            }
            let settings = CollectionSettings { model: "old".into(), ..CollectionSettings::default() };
            created =
                Some(catalog.create_collection(&Caller::admin(), &format!("acme/{name}"), settings).unwrap());
        });
        assert_eq!(written.await, Written::Done);
        created.unwrap().generation
    }

    async fn collection(&self, generation: &Generation) -> Collection {
        self.catalog().await.unwrap().collection_by_id(&generation.collection).unwrap().clone()
    }

    async fn put_collection(&self, collection: Collection) -> Written {
        self.edit(false, |catalog| catalog.put_collection(collection).unwrap()).await
    }

    async fn remove_collection(&self, generation: &Generation, delete_documents: bool) -> Written {
        let ids = [generation.collection.clone()].into();
        self.edit(delete_documents, |catalog| catalog.remove_collections(&ids)).await
    }

    /// Returns the model's generation.
    async fn set_model(&self, serving: &Generation, model: &str) -> Generation {
        let mut collection = self.collection(serving).await;
        collection.settings.model = model.into();
        assert_eq!(self.put_collection(collection).await, Written::Done);
        self.catalog().await.unwrap().model(model).unwrap().generation(&serving.collection)
    }

    async fn promote(&self, next: &Generation) -> Written {
        self.put_collection(Collection { generation: next.clone(), ..self.collection(next).await }).await
    }

    async fn try_put(
        &self,
        serving: &Generation,
        next: Option<&Generation>,
        name: &str,
        text: &str,
    ) -> Written {
        let next = next.map(|next| passages(next, text));
        self.put_document(document(name, text), passages(serving, text), next).await.unwrap()
    }

    async fn put(&self, serving: &Generation, name: &str, text: &str) {
        assert_eq!(self.try_put(serving, None, name, text).await, Written::Done);
    }

    async fn delete(&self, generation: &Generation, name: &str) -> bool {
        self.delete_document(&generation.collection, name).await.unwrap()
    }

    async fn head(&self, generation: &Generation) -> Option<Head> {
        self.heads(&[&generation.id]).await.unwrap().remove(&generation.id)
    }

    async fn follower(&self, generation: &Generation) -> Follower {
        let mut follower = Follower::default();
        follower.catch_up(self, generation).await;
        follower
    }

    /// Returns how many steps it took.
    async fn sweep_all(&self) -> usize {
        let mut steps = 0;
        while self.sweep().await.unwrap() {
            steps += 1;
            assert!(steps < 100, "the sweep does not end");
        }
        steps
    }
}

/// Follows a log as an index does.
#[derive(Default)]
struct Follower {
    cursor: Cursor,
    /// By passage id: its document's id and name, and its text.
    held: BTreeMap<i64, (i64, String, String)>,
}

impl Follower {
    /// Takes one page in. Returns the head if that was the last.
    async fn step(&mut self, store: &Driver, generation: &Generation, limit: u32) -> Option<Head> {
        let changes = store.changes(generation, self.cursor, limit).await.unwrap();
        let Changes::Page(page) = changes else { panic!("{changes:?}") };
        assert!(page.added.iter().map(|document| document.passages.len()).sum::<usize>() <= limit as usize);
        self.held.retain(|_, (document, ..)| !page.removed.contains(document));
        for document in page.added {
            for passage in document.passages {
                assert!(passage.id > self.cursor.last_passage);
                self.cursor.last_passage = passage.id;
                self.held.insert(passage.id, (document.id, document.name.clone(), passage.embedded.text));
            }
        }
        self.cursor.position = Some(page.head.position);
        if page.is_last {
            let size = Size { documents: self.names().len() as u64, passages: self.held.len() as u64 };
            assert_eq!(page.head.size, size);
        }
        page.is_last.then_some(page.head)
    }

    async fn catch_up(&mut self, store: &Driver, generation: &Generation) {
        while self.step(store, generation, 200).await.is_none() {}
    }

    fn ids(&self) -> Vec<i64> {
        self.held.keys().copied().collect()
    }

    fn names(&self) -> std::collections::BTreeSet<&str> {
        self.held.values().map(|(_, name, _)| name.as_str()).collect()
    }

    fn texts(&self) -> Texts {
        let mut words = BTreeMap::<_, Vec<_>>::new();
        for (_, name, text) in self.held.values() {
            words.entry(name.clone()).or_default().push(text.as_str());
        }
        words.into_iter().map(|(name, words)| (name, words.join(" "))).collect()
    }
}
