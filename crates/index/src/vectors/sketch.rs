//! A vector at one bit a dimension, from which its cosine can be estimated: Gao and Long's RaBitQ.
//!
//! What a vector has in common with its list's centroid is one number. Of the rest, only the signs are kept,
//! after a fixed rotation that makes all dimensions matter alike, whatever the model.

use super::dot;
use crate::prefetch::prefetch;
use fearless_simd::{Level, dispatch, prelude::*, u64x8};

/// How far a scan fetches ahead of what it reads.
const GROUPS_AHEAD: usize = 4;
/// A question has this many bits a dimension.
const PLANES: usize = 3;
/// Sketches that are estimated at once.
pub const LANES: usize = 8;

pub struct Sketch {
    pub signs: Vec<u64>,
    /// The weights of the centroid's cosine and of the signs in an estimate.
    pub factors: [f32; 2],
}

pub struct Rotated(Vec<f32>);

impl Sketch {
    /// A centroid, made ready for the sketches of its list.
    pub fn rotated(centroid: &[f32]) -> Rotated {
        Rotated(rotate(centroid))
    }

    pub fn new(vector: &[f32], Rotated(centroid): &Rotated) -> Self {
        let vector = rotate(vector);
        let shared = dot(&vector, centroid);
        let rest: Vec<f32> =
            vector.iter().zip(centroid).map(|(value, centroid)| value - shared * centroid).collect();
        let signs: Vec<f32> = rest.iter().map(|value| value.signum()).collect();
        let scale = dot(&rest, &rest) / dot(&rest, &signs).max(f32::MIN_POSITIVE);
        let signs_as_bits = pack(&signs, |&sign| sign > 0.0);
        Self { signs: signs_as_bits, factors: [shared - scale * dot(&signs, centroid), scale] }
    }
}

pub type Signs = [u64; LANES];
pub type Factors = [[f32; LANES]; 2];

/// Up to [`LANES`] sketches, with the same word of each side by side, as SIMD wants them.
#[derive(Default)]
pub struct Group {
    pub signs: Vec<Signs>,
    pub factors: Factors,
}

impl Group {
    pub fn of(sketches: impl Iterator<Item = Sketch>) -> Self {
        let mut group = Self::default();
        for (lane, Sketch { signs, factors }) in sketches.enumerate() {
            group.signs.resize(signs.len(), [0; LANES]);
            group.signs.iter_mut().zip(signs).for_each(|(all, one)| all[lane] = one);
            group.factors.iter_mut().zip(factors).for_each(|(all, one)| all[lane] = one);
        }
        group
    }
}

/// The groups of one list.
#[derive(Clone, Copy)]
pub struct Sketches<'a> {
    pub signs: &'a [Signs],
    pub factors: &'a [Factors],
}

impl Sketches<'_> {
    pub fn get(&self, at: usize) -> Sketch {
        let (group, lane, width) = (at / LANES, at % LANES, self.signs.len() / self.factors.len());
        let signs = self.signs[group * width..][..width].iter().map(|all| all[lane]).collect();
        Sketch { signs, factors: self.factors[group].map(|all| all[lane]) }
    }
}

/// A question, rounded to the odd numbers from -7 to 7: ±1 ±2 ±4, a bit for each.
pub struct Estimator {
    planes: Vec<[u64; PLANES]>,
    step: f32,
}

impl Estimator {
    pub fn new(question: &[f32]) -> Self {
        let question = rotate(question);
        let squares = dot(&question, &question);
        // The spacing that rounds a bell curve to eight levels with the least error.
        let spacing = 0.586 * (squares / question.len() as f32).sqrt();
        let levels: Vec<u8> = question.iter().map(|value| (value / spacing + 4.0).min(7.0) as u8).collect();
        let odd: Vec<f32> = levels.iter().map(|&level| f32::from(2 * level) - 7.0).collect();
        let by_plane: [_; PLANES] = std::array::from_fn(|bit| pack(&levels, |level| level >> bit & 1 == 1));
        let planes = (0..question.len() / 64).map(|word| std::array::from_fn(|bit| by_plane[bit][word]));
        Self { planes: planes.collect(), step: squares / dot(&question, &odd).max(f32::MIN_POSITIVE) }
    }

    /// Calls `found` with the index and the estimated cosine of each sketch above `bar`, and of some padding.
    pub fn scan(
        &self,
        sketches: &Sketches,
        centroid_cosine: f32,
        bar: f32,
        mut found: impl FnMut(usize, f32),
    ) {
        let groups = sketches.signs.chunks_exact(self.planes.len()).zip(sketches.factors);
        dispatch!(Level::new(), simd => for (group, (signs, &[shared, scale])) in groups.enumerate() {
            if let Some(later) = sketches.signs.get((group + GROUPS_AHEAD) * signs.len()..) {
                prefetch(&later[..signs.len().min(later.len())]);
            }
            let mut against = u64x8::splat(simd, 0);
            for (&signs, planes) in signs.iter().zip(&self.planes) {
                let signs: u64x8<_> = signs.simd_into(simd);
                let (ones, twos, fours) = (signs ^ planes[0], signs ^ planes[1], signs ^ planes[2]);
                against += ones.count_ones() + (twos.count_ones() << 1) + (fours.count_ones() << 2);
            }
            let (against, mut cosines, mut is_any_above): ([u64; LANES], _, _) = (against.into(), [0.0; LANES], false);
            for lane in 0..LANES {
                let product = (7 * 64 * self.planes.len()) as i32 - 2 * against[lane] as i32;
                cosines[lane] = shared[lane] * centroid_cosine + scale[lane] * self.step * product as f32;
                is_any_above |= cosines[lane] > bar;
            }
            if is_any_above {
                (0..LANES).filter(|&lane| cosines[lane] > bar).for_each(|lane| found(group * LANES + lane, cosines[lane]));
            }
        });
    }
}

fn pack<T>(values: &[T], is_set: impl Fn(&T) -> bool) -> Vec<u64> {
    let word = |values: &[T]| values.iter().fold(0, |word, value| word << 1 | u64::from(is_set(value)));
    values.chunks(64).map(word).collect()
}

/// Pads to whole words, and mixes by sign flips and Hadamard transforms. Saved segments depend on the result.
fn rotate(vector: &[f32]) -> Vec<f32> {
    let mut values = vector.to_vec();
    values.resize(vector.len().next_multiple_of(64), 0.0);
    // A transform takes a power of two, so it is applied at both ends in turn.
    let size = 1 << values.len().ilog2();
    let scale = (size as f32).sqrt().recip();
    for (start, round) in [0, values.len() - size, 0].into_iter().zip(0u64..) {
        let part = &mut values[start..][..size];
        for (word, number) in part.chunks_mut(64).zip(0u64..) {
            let flips = xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), round);
            for (value, bit) in word.iter_mut().zip(0..) {
                *value *= f32::from_bits(scale.to_bits() | ((flips >> bit) as u32) << 31);
            }
        }
        for half in (0..size.ilog2()).map(|level| 1 << level) {
            for pair in part.chunks_mut(2 * half) {
                let (low, high) = pair.split_at_mut(half);
                low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
    }
    values
}
