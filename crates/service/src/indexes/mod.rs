//! The indexes that this replica has loaded. Each is a cache of one generation in the store.
//!
//! A [`View`] and its [`Indexes::find`] are all that a search needs of an engine. One that runs
//! elsewhere would follow the same change log behind those calls.

pub mod erasure;
mod eviction;
mod folder;
mod follower;
mod narrowing;

pub use follower::QUIET;
pub use narrowing::Finding;

use crate::{
    capacity::Capacity,
    error::{Error, Kind, Result, code},
    metrics::Metrics,
};
use folder::Folder;
use follower::{Follower, Snapshot, Status};
use futures_util::future::try_join_all;
use llmgw_catalog::{Catalog, Collection, Generation};
use llmgw_index::{Effort, Searched};
use llmgw_store::{Head, Position, Store};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

/// An index that was used this recently follows the log in the background, so that its searches need not.
const FOLLOWED: Duration = Duration::from_secs(60);

pub struct Indexes {
    store: Arc<dyn Store>,
    capacity: Arc<Capacity>,
    metrics: Arc<Metrics>,
    folder: Option<Folder>,
    /// By generation. One stays here while it is unloaded, so that its directory never has two owners.
    followers: Mutex<HashMap<String, Arc<Follower>>>,
    /// The catalog by which removed generations were last cleared away.
    cleared_for: Mutex<Weak<Catalog>>,
    /// One merge at a time, which bounds their memory and leaves the other cores alone.
    merging: tokio::sync::Mutex<()>,
}

/// The indexes of some collections, each as it was at one position of its log.
pub struct View {
    pub searched: Arc<[Searched]>,
    pub positions: Vec<Position>,
}

impl View {
    fn of(collections: &[&Collection], snapshots: Vec<Snapshot>) -> Self {
        let positions = snapshots.iter().map(|snapshot| snapshot.position).collect();
        let searched = |(Snapshot { index, .. }, it): (_, &&Collection)| Searched {
            index,
            model: it.generation.model.clone(),
        };
        Self { searched: snapshots.into_iter().zip(collections).map(searched).collect(), positions }
    }
}

impl Indexes {
    pub fn new(
        store: Arc<dyn Store>,
        capacity: Arc<Capacity>,
        metrics: Arc<Metrics>,
        folder: Option<&Path>,
    ) -> std::io::Result<Self> {
        let folder = folder.map(Folder::claim).transpose()?;
        let (followers, cleared_for, merging) = Default::default();
        Ok(Self { store, capacity, metrics, folder, followers, cleared_for, merging })
    }

    fn follower(&self, generation: &Generation, tenant: &str) -> Arc<Follower> {
        let new = || {
            let directory = self.folder.as_ref().map(|folder| folder.directory(&generation.id));
            let (store, capacity) = (self.store.clone(), self.capacity.clone());
            Arc::new(Follower::new(generation.clone(), tenant.into(), store, capacity, directory))
        };
        self.followers.lock().entry(generation.id.clone()).or_insert_with(new).clone()
    }

    fn wanted(&self) -> Vec<(Arc<Follower>, Status)> {
        let followers: Vec<_> = self.followers.lock().values().cloned().collect();
        followers
            .into_iter()
            .map(|it| (it.clone(), it.status()))
            .filter(|(_, status)| status.is_wanted)
            .collect()
    }

    /// A view that holds every write that had returned before this call, through any replica. `None` if a
    /// collection has been removed or has changed its generation.
    pub async fn current_view(
        &self,
        collections: &[&Collection],
        patience: Duration,
    ) -> Result<Option<View>> {
        let ids: Vec<_> = collections.iter().map(|collection| &*collection.generation.id).collect();
        let heads = self.store.heads(&ids).await?;
        let current = collections.iter().map(|it| self.current(it, heads.get(&it.generation.id), patience));
        let snapshots: Option<Vec<_>> =
            try_join_all(current.collect::<Vec<_>>()).await?.into_iter().collect();
        Ok(snapshots.map(|snapshots| View::of(collections, snapshots)))
    }

    /// The indexes as they are, if all are loaded and probably current. Nothing found in it may be given out
    /// before the store has confirmed its positions.
    pub fn likely_view(&self, collections: &[&Collection]) -> Option<View> {
        let loaded = |it: &&Collection| {
            let follower = self.followers.lock().get(&it.generation.id)?.clone();
            follower.touch_if_quiet()
        };
        Some(View::of(collections, collections.iter().map(loaded).collect::<Option<_>>()?))
    }

    async fn current(
        &self,
        collection: &Collection,
        head: Option<&Head>,
        patience: Duration,
    ) -> Result<Option<Snapshot>> {
        let Some(head) = head else { return Ok(None) };
        let follower = self.follower(&collection.generation, &collection.owner);
        let loading = |_| {
            // A share, since the numbers would count hidden documents too.
            let done = (100 * follower.status().passages as u64 / head.size.passages.max(1)).min(99);
            let message =
                format!("the index of {} is loading ({done}%); try again shortly", collection.path());
            Kind::Unavailable.because(message).coded(code::INDEX_LOADING)
        };
        Ok(match follower.touch().filter(|snapshot| snapshot.position == head.position) {
            None => tokio::time::timeout(patience, follower.catch_up()).await.map_err(loading)??,
            current => current,
        })
    }

    /// After a write: whoever fills a collection is about to search it.
    pub fn keep_up(&self, generation: &Generation, tenant: &str) {
        self.follower(generation, tenant).touch();
    }

    /// Returns once the index holds all that the store does now.
    pub async fn load(&self, generation: &Generation, tenant: &str) -> Result<()> {
        let follower = self.follower(generation, tenant);
        follower.touch();
        follower.catch_up().await.map(drop)
    }

    /// Loads and merges the collections, until the budget is used.
    pub async fn warm(&self, catalog: &Catalog) -> Result<()> {
        let _merging = self.merging.lock().await;
        let mut bytes = 0;
        for collection in catalog.collections.iter() {
            self.load(&collection.generation, &collection.owner).await?;
            let follower = self.follower(&collection.generation, &collection.owner);
            follower.merge(Effort::Quiet).await;
            bytes += follower.status().snapshot.map_or(0, |snapshot| snapshot.index.bytes());
            if bytes >= self.capacity.index_bytes {
                break;
            }
        }
        Ok(())
    }

    /// Follows the logs of the indexes in use, and loads the generations that they are moving to.
    pub async fn follow(&self, catalog: &Catalog) -> Result<()> {
        let mut followed = self.wanted();
        followed.retain(|(_, status)| status.used.elapsed() < FOLLOWED);
        if followed.is_empty() {
            return Ok(());
        }
        let heads =
            self.store.heads(&followed.iter().map(|(it, _)| &*it.generation.id).collect::<Vec<_>>()).await?;
        for (follower, status) in followed {
            let Generation { id, collection, .. } = &follower.generation;
            if heads.get(id).map(|head| head.position) != status.snapshot.map(|snapshot| snapshot.position) {
                follower.nudge();
            }
            let serving = catalog.collection_by_id(collection).filter(|it| it.generation.id == *id);
            if let Some(next) = serving.and_then(|collection| catalog.next_generation(collection)) {
                self.keep_up(&next, &follower.tenant);
            }
        }
        Ok(())
    }

    /// Runs the merges that are due, one for each index. Returns whether there were any.
    pub async fn merge(&self) -> bool {
        let (_merging, mut any) = (self.merging.lock().await, false);
        for (follower, _) in self.wanted() {
            if let Some(effort) = follower.status().effort() {
                any |= follower.merge(effort).await;
            }
        }
        any
    }

    /// Drops the indexes that are idle or over the budget. It blocks.
    pub fn evict(&self) {
        let loaded = |(follower, status): (_, Status)| {
            let (index, idle) = (status.snapshot?.index, status.used.elapsed());
            Some((follower, eviction::Loaded { bytes: index.bytes(), heap_bytes: index.heap_bytes(), idle }))
        };
        let (followers, loaded): (Vec<Arc<Follower>>, Vec<_>) =
            self.wanted().into_iter().filter_map(loaded).unzip();
        for at in eviction::choose(&loaded, self.capacity.index_bytes) {
            if followers[at].unload() {
                tracing::debug!(collection = followers[at].generation.collection, "an index was dropped");
            }
        }
    }

    /// Removes the indexes, and the files, of generations that the catalog no longer has. It blocks.
    pub fn clear_removed(&self, catalog: &Arc<Catalog>) -> Result<()> {
        if self.cleared_for.lock().as_ptr() == Arc::as_ptr(catalog) {
            return Ok(());
        }
        let mut kept: HashSet<_> = catalog.generations().map(|generation| generation.id).collect();
        let followers: Vec<_> = self.followers.lock().values().cloned().collect();
        let mut is_done = true;
        for follower in followers.iter().filter(|it| !kept.contains(&it.generation.id)) {
            // One in use may belong to a newer catalog than this.
            if follower.status().used.elapsed() > Duration::from_secs(1) && follower.unload() {
                self.followers.lock().remove(&follower.generation.id);
            } else {
                is_done = false;
            }
        }
        kept.extend(self.followers.lock().keys().cloned());
        self.folder.iter().try_for_each(|folder| folder.keep_only(&kept)).map_err(Error::internal)?;
        if is_done {
            *self.cleared_for.lock() = Arc::downgrade(catalog);
        }
        Ok(())
    }

    pub fn measure(&self) {
        let all = self.wanted();
        let indexes = || all.iter().filter_map(|(_, status)| Some(&status.snapshot.as_ref()?.index));
        self.metrics.indexes_loaded.set(indexes().count() as i64);
        self.metrics.indexes_loading.set((all.len() - indexes().count()) as i64);
        self.metrics
            .indexes_unsettled
            .set(all.iter().filter(|(_, status)| !status.is_settled).count() as i64);
        self.metrics.index_bytes.set(indexes().map(|index| index.bytes()).sum::<usize>() as i64);
    }
}
