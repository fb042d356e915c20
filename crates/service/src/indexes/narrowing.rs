//! Searches and counts in indexes from which a caller's hidden documents are left out.

use super::{Indexes, View};
use crate::{
    capacity::{Priority, run},
    error::Result,
};
use llmgw_catalog::{Clearance, Collection};
use llmgw_index::{Candidates, Lookup, Narrowed, Searched};
use llmgw_store::Size;
use std::time::Duration;

/// What one caller's search has found.
pub struct Finding {
    pub candidates: Candidates,
    /// The indexes as that caller sees them.
    pub searched: Vec<Searched>,
    /// For each: those of the caller's names that are among the own readers of a document that it sees.
    pub named_by: Vec<Vec<String>>,
}

fn narrowed(Searched { index, model }: &Searched, clearance: &Clearance) -> (Searched, Vec<String>) {
    // The index is asked, and not the catalog, which may be older than a document with readers.
    let Narrowed { index: seen, is_named } = index.narrowed(&clearance.hidden_prefixes, &clearance.names);
    let is_any_hidden = seen.passages() < index.passages();
    let is_used = |at: usize| is_named[at] || (clearance.is_admin && is_any_hidden);
    let named_by = (0..is_named.len()).filter(|&at| is_used(at)).map(|at| clearance.names[at].clone());
    let index = if clearance.is_admin { index.clone() } else { seen };
    (Searched { index, model: model.clone() }, named_by.collect())
}

impl Indexes {
    /// `clearances` has one for each index of the view.
    pub async fn find(
        &self,
        tenant: &str,
        view: &View,
        clearances: &[Clearance],
        lookup: Lookup,
    ) -> Result<Finding> {
        let (whole, clearances) = (view.searched.clone(), clearances.to_vec());
        let (turn, running) =
            (self.capacity.lookups.turn(tenant).await, self.metrics.searches_running.clone());
        run(Priority::Interactive, Some(turn), move |is_abandoned| {
            running.inc();
            let (searched, named_by): (Vec<_>, _) =
                whole.iter().zip(&clearances).map(|(index, clearance)| narrowed(index, clearance)).unzip();
            let candidates = lookup.run(&searched, is_abandoned);
            running.dec();
            Ok(Finding { candidates, searched, named_by })
        })
        .await
    }

    /// How much of a collection the caller sees, and its [`Finding::named_by`]. `None` if the collection is gone.
    pub async fn sight(
        &self,
        tenant: &str,
        collection: &Collection,
        clearance: &Clearance,
        patience: Duration,
    ) -> Result<Option<(Size, Vec<String>)>> {
        let Some(view) = self.current_view(&[collection], patience).await? else { return Ok(None) };
        let (turn, clearance) = (self.capacity.lookups.turn(tenant).await, clearance.clone());
        run(Priority::Interactive, Some(turn), move |_| {
            let (Searched { index, .. }, named_by) = narrowed(&view.searched[0], &clearance);
            Ok(Some((
                Size { documents: index.documents() as u64, passages: index.passages() as u64 },
                named_by,
            )))
        })
        .await
    }
}
