//! Which documents a run removes, and when it refuses to.

use super::{place::is_at_or_below, seen::Seen, stored::Stored};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Removal {
    pub names: BTreeSet<String>,
    /// How many documents the run could remove, of those that were there before it.
    held: u64,
}

impl Removal {
    /// With `seen`, what it does not hold of these parts of the source, where the empty name is the whole.
    /// In any case the documents of the files that have become empty.
    pub async fn find(
        stored: &Stored<'_>,
        seen: Option<&Seen>,
        parts: &[String],
        emptied: &[String],
        added: u64,
    ) -> Result<Self> {
        let (mut names, mut held) = (BTreeSet::new(), 0u64);
        for file in emptied {
            stored.each_of_file(file, |name, _| _ = names.insert(name.to_owned())).await?;
        }
        if seen.is_some() || (stored.source.is_some() && !names.is_empty()) {
            let judge = |name: &str, _: &_| {
                held += 1;
                if seen.is_some_and(|it| !it.may_hold(name))
                    && parts.iter().any(|it| is_at_or_below(name, it))
                {
                    names.insert(name.into());
                }
            };
            stored.each("", judge).await?;
        }
        Ok(Self { names, held: held.saturating_sub(added) })
    }

    /// A drive that is not mounted, or a wrong folder, looks like a source that has lost its files.
    pub fn check_keeps_most(&self, source: &str) -> Result<()> {
        let (gone, held) = (self.names.len() as u64, self.held);
        ensure!(
            2 * gone <= held,
            "this would remove {gone} of the {held} documents of {source}, so none was removed; if that is \
             right, run it once with --force"
        );
        Ok(())
    }
}
