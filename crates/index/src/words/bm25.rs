//! The BM25 formula.

use super::terms::{Term, WeightedTerm};

const K1: f32 = 1.2;
const B: f32 = 0.75;

pub struct Bm25 {
    passages: f32,
    per_term: f32,
}

impl Bm25 {
    pub fn new(passages: u64, total_length: u64) -> Self {
        let mean_length = total_length.max(1) as f32 / passages.max(1) as f32;
        Self { passages: passages as f32, per_term: K1 * B / mean_length }
    }

    /// Each term's weight in the question times its rarity, given how many passages are `holding` it.
    pub fn weights(&self, terms: &[WeightedTerm], holding: impl Fn(Term) -> usize) -> Vec<f32> {
        terms
            .iter()
            .map(|it| it.weight * ((self.passages + 1.0) / (holding(it.term) as f32 + 0.5)).ln())
            .collect()
    }

    /// What a term's count is set against: a fixed part, and a part for each term of the passage's length.
    fn damping(&self) -> (f32, f32) {
        (K1 * (1.0 - B), self.per_term)
    }

    /// No saturation is above this, where no count is above `count`, nor above `density` of its passage.
    pub fn highest_saturation(&self, count: f32, density: f32) -> f32 {
        let (fixed, per_term) = self.damping();
        (K1 + 1.0) / (1.0 + fixed / count + per_term / density)
    }

    #[inline]
    pub fn saturation(&self, count: u8, length: u32) -> f32 {
        let (count, (fixed, per_term)) = (f32::from(count), self.damping());
        count * (K1 + 1.0) / (count + fixed + per_term * length as f32)
    }
}
