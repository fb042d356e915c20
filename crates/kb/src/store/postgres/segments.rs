//! Keeps a shelf's postings in segments: a document makes a small one, and neighbours of like size merge.
//!
//! All of it happens in the writer's transaction, under the collection's lock. So a shelf's passages get
//! their ids document by document, and a range of ids names a document or a segment.

use super::{
    postings::{Page, Posting, is_dead, page_of, pages_for, place_of, places_on},
    sql::{rows, run},
};
use crate::{
    error::Result,
    search::{Term, Terms},
    work::blocking,
};
use deadpool_postgres::Transaction;
use futures_util::future::try_join_all;
use std::{ops::Range, sync::Arc};
use tokio_postgres::Row;

/// Segments merge once they are this many times the largest of them.
const GROWTH: i64 = 4;
/// So many need only double, or else small ones would pile up between large ones.
const LONG_RUN: usize = 24;
/// Bounds the time that one write can spend merging.
const MAX_MERGED_POSTINGS: i64 = 16_000_000;
/// A merge holds about this many postings in memory.
const POSTINGS_A_STEP: i64 = 250_000;
/// A segment is written anew when one in this many of its postings is dead, or this many of its documents.
const DEAD_SHARE: i64 = 5;
const MAX_DEAD_DOCUMENTS: usize = 1000;
/// Pages sent before the first answer is awaited.
const PIPELINED: usize = 256;

struct Segment {
    id: i64,
    first_passage: i64,
    pages: i64,
    terms: i64,
    live_postings: i64,
    dead_postings: i64,
    dead_documents: usize,
}

impl Segment {
    fn is_worn(&self) -> bool {
        self.dead_documents >= MAX_DEAD_DOCUMENTS
            || DEAD_SHARE * self.dead_postings >= self.live_postings + self.dead_postings
    }
}

/// `passages` are a document's, in the order of their ids, and newer than all others of the shelf.
pub async fn add(db: &Transaction<'_>, shelf: i32, passages: &[(i64, &Terms)]) -> Result<()> {
    let mut postings: Vec<_> = passages.iter().flat_map(|(id, terms)| Posting::all_of(*id, terms)).collect();
    if postings.is_empty() {
        return Ok(());
    }
    let count = postings.len() as i64;
    let (terms, pages) = blocking(move || {
        postings.sort_unstable();
        let terms = postings.chunk_by(|a, b| a.0 == b.0).count() as i64;
        Ok((terms, Page::all_of(&postings, pages_for(terms))))
    })
    .await?;
    let id = insert_segment(db, shelf, passages[0].0, terms, count).await?;
    insert_pages(db, id, &pages).await?;
    tidy(db, shelf).await
}

/// Marks a document's passages as dead.
pub async fn remove(db: &Transaction<'_>, shelf: i32, passages: &[(i64, &Terms)]) -> Result<()> {
    let postings = passages.iter().map(|(_, terms)| terms.iter().count() as i64).sum::<i64>();
    if postings == 0 {
        return Ok(());
    }
    let sql = "UPDATE llmgw_segments SET dead_postings = dead_postings + $4,
                   dead = ARRAY(SELECT unnest(dead || ARRAY[$2::bigint, $3::bigint]) ORDER BY 1)
               WHERE id = (SELECT id FROM llmgw_segments WHERE shelf = $1 AND first_passage <= $2
                           ORDER BY first_passage DESC LIMIT 1)";
    run(db, sql, &[&shelf, &passages[0].0, &passages[passages.len() - 1].0, &postings]).await?;
    tidy(db, shelf).await
}

pub async fn remove_all(db: &Transaction<'_>, shelf: i32) -> Result<()> {
    for segment in list(db, shelf).await? {
        delete_segment(db, segment.id).await?;
    }
    Ok(())
}

/// Makes the segments of a database that has none, from the terms that its passages keep.
pub async fn make_all(db: &Transaction<'_>) -> Result<()> {
    let documents = "SELECT shelf, document FROM llmgw_passages GROUP BY shelf, document ORDER BY min(id)";
    for document in rows(db, documents, &[]).await? {
        let (shelf, document): (i32, i64) = (document.get(0), document.get(1));
        let sql = "SELECT id, terms FROM llmgw_passages WHERE document = $1 AND shelf = $2 ORDER BY id";
        let found = rows(db, sql, &[&document, &shelf]).await?;
        let terms: Vec<_> = found.iter().map(|row| Terms::from_bytes(row.get(1))).collect();
        add(db, shelf, &found.iter().map(|row| row.get(0)).zip(&terms).collect::<Vec<_>>()).await?;
    }
    Ok(())
}

async fn list(db: &Transaction<'_>, shelf: i32) -> Result<Vec<Segment>> {
    let sql = "SELECT id, first_passage, pages, terms, postings - dead_postings, dead_postings, cardinality(dead) / 2
               FROM llmgw_segments WHERE shelf = $1 ORDER BY first_passage";
    let segment = |row: &Row| Segment {
        id: row.get(0),
        first_passage: row.get(1),
        pages: row.get(2),
        terms: row.get(3),
        live_postings: row.get(4),
        dead_postings: row.get(5),
        dead_documents: row.get::<_, i32>(6) as usize,
    };
    Ok(rows(db, sql, &[&shelf]).await?.iter().map(segment).collect())
}

/// One merge for each write keeps up, as a merge leaves fewer segments than the write found.
async fn tidy(db: &Transaction<'_>, shelf: i32) -> Result<()> {
    let segments = list(db, shelf).await?;
    let worn = segments.iter().position(Segment::is_worn).map(|at| at..at + 1);
    let sizes: Vec<_> = segments.iter().map(|it| it.live_postings).collect();
    match worn.or_else(|| due_for_merging(&sizes)) {
        Some(due) => merge(db, shelf, &segments[due]).await,
        None => Ok(()),
    }
}

/// The largest run of neighbours that is worth writing again.
fn due_for_merging(sizes: &[i64]) -> Option<Range<usize>> {
    let mut due = (0, None);
    for start in 0..sizes.len() {
        let (mut total, mut largest) = (0, 0);
        for (end, &size) in sizes.iter().enumerate().skip(start) {
            (total, largest) = (total + size, largest.max(size));
            if total > MAX_MERGED_POSTINGS {
                break;
            }
            // The last step is to a size that cannot be doubled.
            let is_last_step = (largest + 1..=total).contains(&(MAX_MERGED_POSTINGS / 2));
            let growth = if end + 1 - start >= LONG_RUN { 2 } else { GROWTH };
            if (total >= growth * largest || is_last_step) && total > due.0 {
                due = (total, Some(start..end + 1));
            }
        }
    }
    due.1
}

async fn merge(db: &Transaction<'_>, shelf: i32, parts: &[Segment]) -> Result<()> {
    let postings: i64 = parts.iter().map(|it| it.live_postings).sum();
    if postings > 0 {
        let ids: Vec<_> = parts.iter().map(|it| it.id).collect();
        let sql = "SELECT ARRAY(SELECT unnest(dead) FROM llmgw_segments WHERE id = ANY($1) ORDER BY 1)";
        let dead: Arc<Vec<i64>> = Arc::new(rows(db, sql, &[&ids]).await?[0].get(0));
        let most_terms = parts.iter().map(|it| it.terms).sum();
        let id = insert_segment(db, shelf, parts[0].first_passage, most_terms, postings).await?;
        let (pages, mut terms) = (pages_for(most_terms), 0);
        let step = (pages * POSTINGS_A_STEP / postings).max(1);
        for start in (0..pages).step_by(step as usize) {
            let places = places_on(start..pages.min(start + step), pages);
            let old = try_join_all(parts.iter().map(|part| read_pages(db, part, &places))).await?;
            let dead = dead.clone();
            let new = blocking(move || Ok(Page::all_of(&live_postings(&old, &places, &dead), pages))).await?;
            terms += new.iter().map(|page| page.terms.len() as i64).sum::<i64>();
            insert_pages(db, id, &new).await?;
        }
        run(db, "UPDATE llmgw_segments SET terms = $2 WHERE id = $1", &[&id, &terms]).await?;
    }
    try_join_all(parts.iter().map(|part| delete_segment(db, part.id))).await.map(drop)
}

/// Sorted.
fn live_postings(parts: &[Vec<Page>], places: &Range<i64>, dead: &[i64]) -> Vec<(Term, Posting)> {
    let mut postings = Vec::new();
    let lists = parts.iter().flatten().flat_map(Page::lists);
    for (term, list) in lists.filter(|&(term, _)| places.contains(&place_of(term))) {
        postings.extend(Posting::all_in(list).filter(|it| !is_dead(dead, it.passage())).map(|it| (term, it)));
    }
    // A stable sort, as that merges runs which are in order already.
    postings.sort();
    postings
}

async fn read_pages(db: &Transaction<'_>, segment: &Segment, places: &Range<i64>) -> Result<Vec<Page>> {
    let sql = "SELECT page, terms, bounds, postings FROM llmgw_postings
               WHERE segment = $1 AND page BETWEEN $2 AND $3 ORDER BY page";
    let [from, to] = [places.start, places.end - 1].map(|place| page_of(place, segment.pages));
    let page =
        |row: Row| Page { number: row.get(0), terms: row.get(1), bounds: row.get(2), postings: row.get(3) };
    Ok(rows(db, sql, &[&segment.id, &from, &to]).await?.into_iter().map(page).collect())
}

async fn insert_segment(
    db: &Transaction<'_>,
    shelf: i32,
    first_passage: i64,
    terms: i64,
    postings: i64,
) -> Result<i64> {
    let sql = "INSERT INTO llmgw_segments (shelf, first_passage, pages, terms, postings)
               VALUES ($1, $2, $3, $4, $5) RETURNING id";
    Ok(rows(db, sql, &[&shelf, &first_passage, &pages_for(terms), &terms, &postings]).await?[0].get(0))
}

async fn insert_pages(db: &Transaction<'_>, segment: i64, pages: &[Page]) -> Result<()> {
    let insert = db.prepare_cached("INSERT INTO llmgw_postings VALUES ($1, $2, $3, $4, $5)").await?;
    for batch in pages.chunks(PIPELINED) {
        let inserts = batch.iter().map(async |Page { number, terms, bounds, postings }: &Page| {
            db.execute(&insert, &[&segment, number, terms, bounds, postings]).await
        });
        try_join_all(inserts.collect::<Vec<_>>()).await?;
    }
    Ok(())
}

async fn delete_segment(db: &Transaction<'_>, id: i64) -> Result<()> {
    let sql = "WITH pages AS (DELETE FROM llmgw_postings WHERE segment = $1) DELETE FROM llmgw_segments WHERE id = $1";
    run(db, sql, &[&id]).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most segments that were not full at one time, and how often a posting was written.
    fn write(documents: impl Iterator<Item = i64>) -> (usize, i64) {
        let (mut sizes, mut most, mut written) = (Vec::new(), 0, 0);
        for size in documents {
            sizes.push(size);
            written += size;
            if let Some(due) = due_for_merging(&sizes) {
                let merged = sizes[due.clone()].iter().sum();
                sizes.splice(due, [merged]);
                written += merged;
            }
            most = most.max(sizes.iter().filter(|&&size| size < MAX_MERGED_POSTINGS / 2).count());
        }
        (most, written / sizes.iter().sum::<i64>())
    }

    #[test]
    fn segments_stay_few_and_are_seldom_written_again() {
        let mut random = fastrand::Rng::with_seed(0);
        let alike = write(std::iter::repeat_n(3000, 50_000));
        let varied = write((0..20_000).map(|_| 100_000f64.powf(random.f64()) as i64));
        assert!(
            [alike, varied].iter().all(|&(segments, writes)| segments <= 50 && writes <= 8),
            "{alike:?} {varied:?}"
        );
    }
}
