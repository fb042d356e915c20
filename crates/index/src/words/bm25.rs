//! The BM25 formula.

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

    /// Of a term that so many passages hold.
    pub fn rarity(&self, holding: usize) -> f32 {
        ((self.passages + 1.0) / (holding as f32 + 0.5)).ln()
    }

    /// For a whole document: `count` of its passages hold the term, and it is `length` times as long as the average.
    pub fn document_saturation(count: f32, length: f32) -> f32 {
        count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length))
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
