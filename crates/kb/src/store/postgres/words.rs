//! Reads the postings of a search's terms from a shelf's segments, and ranks passages by them.

use super::{
    postings::{PLACES, Posting, is_dead, place_of},
    sql::rows,
};
use crate::{
    error::Result,
    search::{Bm25, Term},
    store::Probe,
};
use deadpool_postgres::Transaction;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A search reads a posting for this many of a shelf's passages, shared among its terms by their weights.
const PASSAGES_A_POSTING: f64 = 4.0;
const MIN_POSTINGS: f64 = 128_000.0;
const MAX_POSTINGS: f64 = 4_000_000.0;
/// A segment gives at least this share of a term's postings, since a subject's documents come together.
const MIN_SEGMENT_SHARE: f64 = 1.0 / 16.0;

#[derive(Default)]
struct List {
    /// The strongest that are live and allowed.
    postings: Vec<Posting>,
    holding: usize,
}

pub struct Words(FxHashMap<Term, List>);

impl Words {
    /// `allowed` is what a filter passes of the shelf's `passages`. The fewer, the more postings are read.
    pub async fn read(
        db: &Transaction<'_>,
        shelf: i32,
        passages: i64,
        probes: &[Probe],
        allowed: Option<&FxHashSet<i64>>,
    ) -> Result<Self> {
        let mut weights = BTreeMap::<Term, f64>::new();
        for it in probes.iter().flat_map(|probe| &probe.terms) {
            *weights.entry(it.term).or_default() += f64::from(it.weight);
        }
        let rarity = allowed.filter(|it| !it.is_empty()).map_or(1.0, |it| passages as f64 / it.len() as f64);
        let budget = ((passages as f64 / PASSAGES_A_POSTING).max(MIN_POSTINGS) * rarity).min(MAX_POSTINGS);
        let for_each_weight = budget / weights.values().sum::<f64>();
        let terms: Vec<_> = weights.keys().map(|term| term.cast_signed()).collect();
        let places: Vec<_> = weights.keys().copied().map(place_of).collect();
        let most: Vec<_> = weights.values().map(|weight| weight * for_each_weight).collect();

        // OFFSET keeps the planner from another order of joins, which it would choose while tables are small.
        let sql = format!(
            "SELECT it.term, s.id, (bounds[at + 1] - bounds[at]) / {bytes}, substring(postings, bounds[at] + 1,
                        least(bounds[at + 1] - bounds[at], {bytes} * ceil(it.most * s.share)::integer))
             FROM (SELECT id, pages, greatest({MIN_SEGMENT_SHARE}, postings::float8 / sum(postings) OVER ()) AS share
                   FROM llmgw_segments WHERE shelf = $1) s,
                  unnest($2::bigint[], $3::bigint[], $4::float8[]) it(term, place, most),
                  LATERAL (SELECT bounds, postings, array_position(terms, it.term) AS at FROM llmgw_postings
                           WHERE segment = s.id AND page = it.place * s.pages / {PLACES} OFFSET 0) page
             WHERE at IS NOT NULL",
            bytes = Posting::BYTES
        );
        let worn = "SELECT id, dead FROM llmgw_segments WHERE shelf = $1 AND dead_postings > 0";
        let (found, worn) =
            tokio::try_join!(async { rows(db, &sql, &[&shelf, &terms, &places, &most]).await }, async {
                rows(db, worn, &[&shelf]).await
            })?;
        let dead: FxHashMap<i64, Vec<i64>> = worn.iter().map(|row| (row.get(0), row.get(1))).collect();

        let mut lists = FxHashMap::<Term, List>::default();
        for row in &found {
            let list = lists.entry(row.get::<_, i64>(0).cast_unsigned()).or_default();
            let dead = dead.get(&row.get(1)).map_or(&[][..], Vec::as_slice);
            let (read, mut live) = (Posting::all_in(row.get(3)), 0);
            let count = read.len();
            let read = read.filter(|it| !is_dead(dead, it.passage())).inspect(|_| live += 1);
            list.postings.extend(read.filter(|it| allowed.is_none_or(|ids| ids.contains(&it.passage()))));
            // Of a list that was cut, as many are taken for dead as of its start.
            list.holding += row.get::<_, i32>(2) as usize * live / count.max(1);
        }
        Ok(Self(lists))
    }

    /// How many passages hold the term, allowed or not.
    pub fn holding(&self, term: Term) -> usize {
        self.0.get(&term).map_or(0, |list| list.holding)
    }

    /// Up to `limit` passages, best first.
    pub fn best(&self, bm25: &Bm25, probe: &Probe, weights: &[f32], limit: usize) -> Vec<i64> {
        let lists = (probe.terms.iter().zip(weights))
            .filter_map(|(it, weight)| Some((self.0.get(&it.term)?, weight)));
        let longest = lists.clone().map(|(list, _)| list.postings.len()).max().unwrap_or(0);
        let mut scores = FxHashMap::<i64, f32>::with_capacity_and_hasher(4 * longest, Default::default());
        for (list, weight) in lists {
            for it in &list.postings {
                *scores.entry(it.passage()).or_default() += weight * bm25.saturation(it.count(), it.length());
            }
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        let order = |a: &(i64, f32), b: &(i64, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if ranked.len() > limit {
            ranked.select_nth_unstable_by(limit, order);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by(order);
        ranked.into_iter().map(|(passage, _)| passage).collect()
    }
}
