//! Takes removed documents out of the index files.
//!
//! It goes by what is on the disk and in the change log, and not by what this process has seen. So it also finds
//! the files of an index that is not loaded, those that a crash left, and those of a replica that is gone.

use super::{Indexes, folder::Folder};
use crate::{
    error::{Error, Result},
    limits::{ERASURE, REWRITING_AT_STOP},
};
use llmgw_catalog::{Catalog, Generation};
use llmgw_index::Directory;
use llmgw_store::{Changes, Cursor, Position};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};
use tokio::time::timeout;

/// An index is rewritten at most once in this time for each MiB, so steady updates cost little whatever its size.
const PAUSE_A_MIB: Duration = Duration::from_secs(4);
/// The other half is for the work itself.
const LONGEST_PAUSE: Duration = Duration::from_secs(ERASURE.as_secs() / 2);

/// When each index's files were last seen to, by generation. After a start, all are due.
#[derive(Default)]
pub struct Schedule {
    own: HashMap<String, Instant>,
    abandoned: Option<Instant>,
}

#[derive(PartialEq)]
enum Files {
    Clean,
    /// Those that the manifest names are clean, and there are others.
    Untidy,
    /// They may hold removed documents.
    Stale,
    /// No index could go on from them.
    Useless,
}

fn pause(bytes: u64) -> Duration {
    PAUSE_A_MIB.saturating_mul(u32::try_from(bytes >> 20).unwrap_or(u32::MAX)).min(LONGEST_PAUSE)
}

/// The generations that have files in the folder, with their size, the smallest first.
fn saved(folder: &Folder, catalog: &Catalog) -> Vec<(Generation, Directory, u64)> {
    let existing = folder.directories();
    if existing.is_empty() {
        return Vec::new();
    }
    let with_files = |generation: Generation| {
        let directory = Some(folder.directory(&generation.id)).filter(|it| existing.contains(&it.0))?;
        let bytes = directory.bytes();
        (bytes > 0).then_some((generation, directory, bytes))
    };
    let mut all: Vec<_> = catalog.generations().filter_map(with_files).collect();
    all.sort_by_key(|&(.., bytes)| bytes);
    all
}

impl Indexes {
    /// Sees to the files whose turn it is.
    pub async fn erase(&self, catalog: &Catalog, schedule: &mut Schedule) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        schedule.own.retain(|_, at| at.elapsed() < LONGEST_PAUSE);
        let mut outcome = Ok(());
        for (generation, directory, bytes) in saved(folder, catalog) {
            if schedule.own.get(&generation.id).is_none_or(|at| at.elapsed() > pause(bytes)) {
                let began = Instant::now();
                // One index's failure must not keep the others from their turns.
                match self.erase_one(catalog, &generation, &directory).await {
                    Ok(()) => _ = schedule.own.insert(generation.id, began),
                    failed => outcome = failed,
                }
            }
        }
        // Seldom, since a replica that starts meanwhile passes its old folder over.
        if schedule.abandoned.is_none_or(|at| at.elapsed() > LONGEST_PAUSE) {
            self.delete_abandoned(folder).await?;
            schedule.abandoned = Some(Instant::now());
        }
        outcome
    }

    async fn erase_one(
        &self,
        catalog: &Catalog,
        generation: &Generation,
        directory: &Directory,
    ) -> Result<()> {
        let files = self.examine(generation, directory).await?;
        let Some(collection) =
            catalog.collection_by_id(&generation.collection).filter(|_| files != Files::Clean)
        else {
            return Ok(());
        };
        let follower = self.follower(generation, &collection.owner);
        // Stale files are worth loading: without them, the next search would wait for the index to be built.
        let deleted = match files {
            Files::Untidy => follower.unless_open(|| directory.remove_unlisted()),
            Files::Useless => follower.unless_open(|| directory.clear()),
            Files::Clean | Files::Stale => None,
        };
        match deleted {
            Some(deleted) => deleted.map_err(Error::internal),
            None => follower.erase(&self.merging).await,
        }
    }

    async fn examine(&self, generation: &Generation, directory: &Directory) -> Result<Files> {
        let Some(saved) = directory.inspect::<Position>() else { return Ok(Files::Useless) };
        // The head alone is much cheaper to ask for, and mostly enough.
        let head = self.store.heads(&[&generation.id]).await?.remove(&generation.id);
        let mut is_stale = saved.has_deletions;
        if head.is_none_or(|head| head.position != saved.position) {
            let only_removals = Cursor { position: Some(saved.position), last_passage: i64::MAX };
            match self.store.changes(generation, only_removals, 1).await? {
                Changes::Page(page) => is_stale |= !page.removed.is_empty(),
                Changes::Diverged | Changes::Gone => return Ok(Files::Useless),
            }
        }
        Ok(match (is_stale, saved.has_unlisted) {
            (true, _) => Files::Stale,
            (false, true) => Files::Untidy,
            (false, false) => Files::Clean,
        })
    }

    /// Leaves only clean files in a folder of which no index is open.
    async fn delete_stale(&self, folder: &Folder) -> Result<()> {
        let catalog = self.store.catalog().await?;
        folder.keep_only(&catalog.generations().map(|it| it.id).collect()).map_err(Error::internal)?;
        for (generation, directory, _) in saved(folder, &catalog) {
            match self.examine(&generation, &directory).await? {
                Files::Clean => Ok(()),
                Files::Untidy => directory.remove_unlisted(),
                Files::Stale | Files::Useless => directory.clear(),
            }
            .map_err(Error::internal)?;
        }
        Ok(())
    }

    async fn delete_abandoned(&self, own: &Folder) -> Result<()> {
        for folder in own.abandoned() {
            self.delete_stale(&folder).await?;
        }
        Ok(())
    }

    /// At a clean stop: saves the indexes, and leaves no file that holds a removed document.
    pub async fn close(&self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let mut schedule = Schedule { abandoned: Some(Instant::now()), ..Schedule::default() };
        let rewriting = async { self.erase(&*self.store.catalog().await?, &mut schedule).await };
        // What this fails to rewrite is deleted below.
        timeout(REWRITING_AT_STOP, rewriting).await.ok();
        let followers: Vec<_> = self.followers.lock().values().cloned().collect();
        for follower in followers {
            follower.close().await;
        }
        self.delete_stale(folder).await?;
        self.delete_abandoned(folder).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_index_is_rewritten_less_often_but_within_the_stated_time() {
        assert_eq!(
            [5 << 20, 100 << 20, 1 << 30, u64::MAX].map(|it| pause(it).as_secs()),
            [20, 400, 1800, 1800]
        );
    }
}
