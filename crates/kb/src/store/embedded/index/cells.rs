//! A large shelf's vectors, grouped into cells around centres, so that a search reads only the nearest.
//!
//! A search reads cells until it has seen enough passages that it may find. So a filter or dead slots make
//! it read further, and cost it no recall.

use super::{
    Allowed,
    sketch::{Estimator, Sketch, Sketches},
    vectors::{Question, Vectors},
};

/// A search sees at least this many passages, times the square root of their number.
const BREADTH: usize = 60;
/// At least one in this many of them goes on the short list.
const LISTED: usize = 50;

#[derive(Default)]
pub struct Cell {
    pub slots: Vec<u32>,
    pub sketches: Sketches,
}

impl Cell {
    fn push(&mut self, slot: u32, sketch: &Sketch) {
        self.sketches.push(self.slots.len(), sketch);
        self.slots.push(slot);
    }
}

pub struct Cells {
    pub centres: Vectors,
    pub cells: Vec<Cell>,
    /// The share of the shelf that a search has to see, as measured in training.
    pub reach: f32,
    /// How many more passages they take before they are trained again.
    pub room: usize,
}

impl Cells {
    pub fn new(centres: Vectors) -> Self {
        let cells = (0..centres.len()).map(|_| Cell::default()).collect();
        Self { centres, cells, reach: 1.0, room: 0 }
    }

    pub fn is_outgrown(&self) -> bool {
        self.room == 0
    }

    /// Returns the cell.
    pub fn push(&mut self, slot: usize, vector: &[f32]) -> usize {
        let nearest = self.centres.nearest(vector);
        self.cells[nearest].push(slot as u32, &Sketch::new(vector, &self.centres.get(nearest)));
        self.room = self.room.saturating_sub(1);
        nearest
    }

    pub fn renumber(&mut self, moved: &[Option<u32>]) {
        for cell in &mut self.cells {
            let Cell { slots, sketches } = std::mem::take(cell);
            let live = slots.iter().enumerate().filter_map(|(at, &slot)| Some((at, moved[slot as usize]?)));
            live.for_each(|(at, slot)| cell.push(slot, &sketches.get(at)));
        }
    }

    /// Each cell with its centre's cosine, nearest first.
    pub fn in_order(&self, vector: &[f32]) -> Vec<(usize, f32)> {
        let mut order = Vec::with_capacity(self.cells.len());
        self.centres
            .cosines(&Question::new(vector), 0..self.cells.len(), |cell, cosine| order.push((cell, cosine)));
        order.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        order
    }

    /// A short list of at least `length` allowed slots, which very likely holds the nearest.
    pub fn near(&self, vector: &[f32], allowed: &Allowed, length: usize) -> Vec<usize> {
        let size = allowed.slots.len();
        let wanted = (BREADTH * size.isqrt()).max((self.reach * size as f32) as usize).max(length);
        let length = length.max(wanted / LISTED);
        let estimator = Estimator::new(vector);
        let (mut list, mut bar, mut seen) = (Vec::with_capacity(2 * length), f32::NEG_INFINITY, 0);
        for (cell, centre_cosine) in self.in_order(vector) {
            let Cell { slots, sketches } = &self.cells[cell];
            let is_allowed = |slot: &&u32| allowed.has(**slot as usize);
            seen += slots.iter().filter(is_allowed).count();
            estimator.scan(sketches, centre_cosine, bar, |at, estimate| {
                list.extend(slots.get(at).filter(is_allowed).map(|&slot| (estimate, slot)));
            });
            if list.len() >= 2 * length || (seen >= wanted && list.len() > length) {
                bar = list.select_nth_unstable_by(length, |a, b| b.0.total_cmp(&a.0)).1.0;
                list.truncate(length);
            }
            if seen >= wanted {
                break;
            }
        }
        list.into_iter().map(|(_, slot)| slot as usize).collect()
    }
}
