//! Finds the candidates of a search. Postings and an index make a short list; the scores on it are exact.

use super::{
    facets::predicate,
    sql::rows,
    upkeep::{MAX_INDEXED_DIMENSIONS, indexed},
    words::Words,
};
use crate::{
    catalog::Shelf,
    error::Result,
    search::{Bm25, Terms},
    store::{
        Candidate, Lookup, Probe,
        pick::{self, Scores, Slot},
    },
};
use deadpool_postgres::Transaction;
use futures_util::future::try_join_all;
use std::collections::HashSet;
use tokio_postgres::Row;

/// How many times longer an approximate list is than what is picked from it, and then if copies filled it.
const MARGINS: [usize; 2] = [2, 10];

/// One snapshot for all statements. Their plans suit any size, so the planner's guesses are kept out.
pub const SETTINGS: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SET LOCAL statement_timeout = '30s';
    SET LOCAL hnsw.iterative_scan = relaxed_order";

/// HNSW keeps its recall only if its search widens with the index. The highest breadth is pgvector's.
const PASSAGES_A_BREADTH: i64 = 5000;
const MIN_BREADTH: i64 = 200;
const MAX_BREADTH: i64 = 1000;

/// Whether a row's document passes the filter in `$2`, in the collection in `$3`.
const PASSES: &str = "document = ANY(ARRAY(SELECT id FROM llmgw_documents
                                           WHERE collection = $3 AND facets @@ (SELECT $2::text::jsonpath)))";

struct Stocked {
    collection: String,
    number: i32,
    passages: i64,
    total_length: i64,
    dimensions: usize,
    is_indexed: bool,
}

struct Search<'a> {
    db: &'a Transaction<'a>,
    lookup: &'a Lookup,
    filter: Option<String>,
    bm25: Bm25,
    /// For each probe and each of its terms.
    weights: Vec<Vec<f32>>,
}

pub async fn run(db: &Transaction<'_>, lookup: &Lookup) -> Result<Option<Vec<Candidate>>> {
    let ids: Vec<_> = lookup.shelves.iter().map(|shelf| shelf.id.as_str()).collect();
    let sql = "SELECT number, passages, total_length, dimensions, indexed FROM llmgw_shelves
               WHERE id = ANY($1) AND serving ORDER BY array_position($1, id)";
    let stocked = |(row, shelf): (&Row, &Shelf)| Stocked {
        collection: shelf.collection.clone(),
        number: row.get(0),
        passages: row.get(1),
        total_length: row.get(2),
        dimensions: row.get::<_, i32>(3) as usize,
        is_indexed: row.get(4),
    };
    let shelves: Vec<_> = rows(db, sql, &[&ids]).await?.iter().zip(&lookup.shelves).map(stocked).collect();
    if shelves.len() < ids.len() {
        return Ok(None);
    }

    let filter = lookup.filter.as_ref().map(predicate);
    let filled = || shelves.iter().enumerate().filter(|(_, shelf)| shelf.passages > 0);
    let words = try_join_all(filled().map(|(_, shelf)| read_words(db, shelf, lookup, filter.as_deref())));
    let (words, ()) = tokio::try_join!(words, set_breadth(db, &shelves))?;
    let total = |of: fn(&Stocked) -> i64| shelves.iter().map(of).sum::<i64>() as u64;
    let bm25 = Bm25::new(total(|it| it.passages), total(|it| it.total_length));
    let holding = |term| words.iter().map(|it| it.holding(term)).sum();
    let weights = lookup.probes.iter().map(|probe| bm25.weights(&probe.terms, holding)).collect();

    let search = Search { db, lookup, filter, bm25, weights };
    let found = filled().zip(&words).map(|((at, shelf), words)| search.shelf(at, shelf, words));
    Ok(Some(try_join_all(found).await?.into_iter().flatten().collect()))
}

async fn set_breadth(db: &Transaction<'_>, shelves: &[Stocked]) -> Result<()> {
    if let Some(passages) = shelves.iter().filter(|it| it.is_indexed).map(|it| it.passages).max() {
        let breadth = (passages / PASSAGES_A_BREADTH).clamp(MIN_BREADTH, MAX_BREADTH);
        db.batch_execute(&format!("SET LOCAL hnsw.ef_search = {breadth}")).await?;
    }
    Ok(())
}

async fn read_words(
    db: &Transaction<'_>,
    shelf: &Stocked,
    lookup: &Lookup,
    filter: Option<&str>,
) -> Result<Words> {
    let mut allowed = None;
    if let Some(filter) = filter {
        let sql = format!("SELECT ARRAY(SELECT id FROM llmgw_passages WHERE shelf + 0 = $1 AND {PASSES})");
        let found = rows(db, &sql, &[&shelf.number, &filter, &shelf.collection]).await?;
        allowed = Some(found[0].get::<_, Vec<i64>>(0).into_iter().collect());
    }
    Words::read(db, shelf.number, shelf.passages, &lookup.probes, allowed.as_ref()).await
}

impl Search<'_> {
    async fn shelf(&self, at: usize, shelf: &Stocked, words: &Words) -> Result<Vec<Candidate>> {
        let vectors: Vec<&[f32]> =
            self.lookup.probes.iter().map(|it| &it.vectors[&self.lookup.shelves[at].model][..]).collect();
        let mut listed = Vec::new();
        for ((probe, weights), vector) in self.lookup.probes.iter().zip(&self.weights).zip(&vectors) {
            let lists =
                tokio::try_join!(self.by_vector(shelf, vector), self.by_words(words, probe, weights))?;
            listed.extend(lists.0.into_iter().chain(lists.1));
        }

        let sql = "SELECT p.id, v.fingerprint, p.terms, -(v.embedding <#> (SELECT $2::real[]::vector)),
                                                        -(v.embedding <#> (SELECT $3::real[]::vector))
                   FROM llmgw_passages p JOIN llmgw_vectors v ON v.passage = p.id
                   WHERE p.id = ANY($1) AND v.passage = ANY($1)";
        let found = rows(self.db, sql, &[&listed, &vectors.first(), &vectors.get(1)]).await?;
        let slot = |row: &Row| Slot { id: row.get(0), fingerprint: row.get::<_, i64>(1).cast_unsigned() };
        let passages: Vec<_> = found.iter().map(|row| Terms::from_bytes(row.get(2))).collect();
        let score = |(number, (probe, weights)): (usize, (&Probe, &Vec<f32>))| {
            let mut scores =
                Scores::new(found.iter().map(|row| row.get::<_, f64>(3 + number) as f32).collect());
            let whole: f32 = weights.iter().sum();
            for (slot, terms) in passages.iter().enumerate() {
                let length = terms.length();
                let held = probe
                    .terms
                    .iter()
                    .zip(weights)
                    .filter_map(|(it, weight)| Some((terms.count(it.term)?, weight)));
                for (count, weight) in held {
                    scores.add(slot, *weight, self.bm25.saturation(count, length), whole);
                }
            }
            scores
        };
        let scores: Vec<_> = self.lookup.probes.iter().zip(&self.weights).enumerate().map(score).collect();
        let slots: Vec<_> = found.iter().map(slot).collect();
        Ok(pick::candidates(at, &slots, &scores, self.lookup.depth))
    }

    async fn by_words(&self, words: &Words, probe: &Probe, weights: &[f32]) -> Result<Vec<i64>> {
        let sql = "SELECT it.id, (SELECT fingerprint FROM llmgw_vectors WHERE passage = it.id)
                   FROM unnest($1::bigint[]) WITH ORDINALITY it(id, place) ORDER BY place";
        self.without_copies(|limit| async move {
            rows(self.db, sql, &[&words.best(&self.bm25, probe, weights, limit as usize)]).await
        })
        .await
    }

    /// `list` gives up to so many passages with their fingerprints, best first.
    async fn without_copies<F: Future<Output = Result<Vec<Row>>>>(
        &self,
        list: impl Fn(i64) -> F,
    ) -> Result<Vec<i64>> {
        let (depth, mut passages) = (self.lookup.depth, Vec::new());
        for margin in MARGINS {
            let (found, mut seen) = (list((margin * depth) as i64).await?, HashSet::<i64>::new());
            let distinct = found.iter().filter(|row| seen.insert(row.get(1)));
            passages = distinct.map(|row| row.get(0)).take(MARGINS[0] * depth).collect();
            if passages.len() >= depth || found.len() < margin * depth {
                break;
            }
        }
        Ok(passages)
    }

    /// HNSW applies a condition after its scan, and so loses most of what a filter allows. Hence each large
    /// shelf has an index of its own, and a filtered search is exact.
    async fn by_vector(&self, shelf: &Stocked, vector: &[f32]) -> Result<Vec<i64>> {
        if shelf.is_indexed && self.filter.is_none() {
            let width = shelf.dimensions.min(MAX_INDEXED_DIMENSIONS);
            let (expression, condition) = indexed(shelf.number, shelf.dimensions);
            let sql = &format!(
                "SELECT passage, fingerprint FROM llmgw_vectors WHERE {condition}
                 ORDER BY {expression} <#> $1::real[]::halfvec({width})"
            );
            // In the text, as the planner would take a parameter for a tenth of the table.
            let nearest = |limit| async move {
                rows(self.db, &format!("{sql} LIMIT {limit}"), &[&&vector[..width]]).await
            };
            let mut found = self.without_copies(nearest).await?;
            if width == shelf.dimensions {
                // The index has scored them nearly exactly, so the rest would be read for nothing.
                found.truncate(self.lookup.depth + self.lookup.depth / 10);
            }
            return Ok(found);
        }
        let passes = match self.filter {
            Some(_) => PASSES,
            None => "$2::text IS NULL AND $3::text IS NOT NULL",
        };
        let sql = format!(
            "SELECT passage FROM (
                 SELECT DISTINCT ON (fingerprint) passage, embedding <#> (SELECT $4::real[]::vector) AS distance
                 FROM llmgw_vectors WHERE shelf = $1 AND {passes} ORDER BY fingerprint, distance, passage) distinct_ones
             ORDER BY distance, passage LIMIT $5"
        );
        let depth = self.lookup.depth as i64;
        let found =
            rows(self.db, &sql, &[&shelf.number, &self.filter, &shelf.collection, &vector, &depth]).await?;
        Ok(found.iter().map(|row| row.get(0)).collect())
    }
}
