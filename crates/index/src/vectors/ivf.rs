//! An inverted file (IVF): a large segment's vectors in lists around centroids, so that a search reads only
//! the nearest lists.
//!
//! A search reads lists until it has seen enough passages that it may find. So a filter or deleted passages
//! make it read further, and cost it no recall.

use super::{
    Question, Vectors,
    sketch::{Estimator, Factors, LANES, Signs, Sketches},
};
use crate::{
    best::Allowed,
    prefetch::prefetch,
    segment::columns::{Column, Columns},
};
use bytemuck::{Pod, Zeroable};

/// A search sees at least this many passages, times the square root of their number.
const BREADTH: usize = 60;
/// At least one in this many of them goes on the short list.
const LISTED: usize = 50;
/// What is fetched of the next list while one is read. The scan fetches the rest as it goes.
const FIRST_SIGNS: usize = 24;

/// A list starts a new group of [`LANES`] sketches. Its slots are padded in the same way.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct List {
    pub first_group: u32,
    pub len: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Training {
    /// The share of the segment that a search has to see, as measured in training.
    pub reach: f32,
    /// How many more passages the centroids take before they are trained again.
    pub room: u32,
}

pub struct Ivf<'a> {
    pub centroids: Vectors<'a>,
    pub training: Training,
    lists: &'a [List],
    slots: &'a [u32],
    signs: &'a [Signs],
    factors: &'a [Factors],
}

impl<'a> Ivf<'a> {
    pub fn of(columns: &'a Columns) -> Option<Self> {
        Some(Self {
            training: *columns.get(Column::IvfTraining).first()?,
            centroids: Vectors::new(columns.get(Column::CentroidValues), columns.get(Column::CentroidScales)),
            lists: columns.get(Column::IvfLists),
            slots: columns.get(Column::IvfSlots),
            signs: columns.get(Column::IvfSigns),
            factors: columns.get(Column::IvfFactors),
        })
    }

    pub(super) fn list(&self, list: usize) -> (&'a [u32], Sketches<'a>) {
        let (first, len) = (self.lists[list].first_group as usize, self.lists[list].len as usize);
        let (groups, width) = (len.div_ceil(LANES), self.signs.len() / self.factors.len());
        let signs = &self.signs[first * width..][..groups * width];
        (&self.slots[first * LANES..][..len], Sketches { signs, factors: &self.factors[first..][..groups] })
    }

    /// A short list of at least `length` allowed slots, which very likely holds the nearest.
    pub fn near(&self, vector: &[f32], question: &Question, allowed: &Allowed, length: usize) -> Vec<usize> {
        let size = allowed.slots.len();
        let wanted = (BREADTH * size.isqrt()).max((self.training.reach * size as f32) as usize).max(length);
        let length = length.max(wanted / LISTED);
        let estimator = Estimator::new(vector);
        let (mut found, mut bar, mut seen) = (Vec::with_capacity(2 * length), f32::NEG_INFINITY, 0);
        let order = self.centroids.in_order(question);
        for (at, &(list, centroid_cosine)) in order.iter().enumerate() {
            if let Some((slots, Sketches { signs, factors })) =
                order.get(at + 1).map(|next| self.list(next.0))
            {
                prefetch(slots);
                prefetch(factors);
                prefetch(&signs[..signs.len().min(FIRST_SIGNS)]);
            }
            let (slots, sketches) = self.list(list);
            let is_allowed = |slot: &&u32| allowed.has(**slot as usize);
            seen += if allowed.count == size { slots.len() } else { slots.iter().filter(is_allowed).count() };
            estimator.scan(&sketches, centroid_cosine, bar, |at, estimate| {
                found.extend(slots.get(at).filter(is_allowed).map(|&slot| (estimate, slot)));
            });
            if found.len() >= 2 * length || (seen >= wanted && found.len() > length) {
                bar = found.select_nth_unstable_by(length, |a, b| b.0.total_cmp(&a.0)).1.0;
                found.truncate(length);
            }
            if seen >= wanted {
                break;
            }
        }
        found.into_iter().map(|(_, slot)| slot as usize).collect()
    }
}
