//! The semantic half of a search: unit vectors, at one byte a dimension, and an IVF index over many.

pub mod ivf;
mod sketch;
pub mod training;

use crate::{
    limits::MAX_DIMENSIONS,
    prefetch::prefetch,
    segment::columns::{Column, Writer},
};
use fearless_simd::{Level, dispatch};

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Scales to length 1. A vector of zeros stays as it is, and is near to nothing.
pub fn unit(vector: Vec<f32>) -> Result<Vec<f32>, String> {
    if !(1..=MAX_DIMENSIONS).contains(&vector.len()) {
        return Err(format!("a vector has {} dimensions, not 1 to {MAX_DIMENSIONS}", vector.len()));
    }
    let length = dot(&vector, &vector).sqrt();
    if !length.is_finite() {
        return Err("a vector holds a value that is not a finite number".into());
    }
    Ok(vector.iter().map(|value| value / length.max(f32::MIN_POSITIVE)).collect())
}

/// A unit vector to compare the others with.
pub struct Question {
    values: Vec<i16>,
    scale: f32,
}

impl Question {
    pub fn new(vector: &[f32]) -> Self {
        // 1023 × 127 × 16,384 dimensions still fits an i32.
        let (values, scale) = quantise(vector, 1023.0, |value| value as i16);
        Self { values, scale }
    }
}

/// Rounds to whole steps from `-steps` to `steps`, and returns the size of one.
fn quantise<T>(vector: &[f32], steps: f32, convert: impl Fn(f32) -> T) -> (Vec<T>, f32) {
    let step = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())) / steps;
    // The conversion cuts towards zero. `round` would be a call for each value.
    (vector.iter().map(|value| convert(value / step + 0.5f32.copysign(*value))).collect(), step)
}

fn restored((values, scale): (&[i8], f32)) -> Vec<f32> {
    values.iter().map(|&value| f32::from(value) * scale).collect()
}

#[derive(Clone, Copy)]
pub struct Vectors<'a> {
    values: &'a [i8],
    scales: &'a [f32],
    dimensions: usize,
}

impl<'a> Vectors<'a> {
    pub fn new(values: &'a [i8], scales: &'a [f32]) -> Self {
        Self { values, scales, dimensions: values.len() / scales.len().max(1) }
    }

    pub fn len(&self) -> usize {
        self.scales.len()
    }

    #[inline]
    pub fn raw(&self, slot: usize) -> (&'a [i8], f32) {
        (&self.values[slot * self.dimensions..][..self.dimensions], self.scales[slot])
    }

    pub(crate) fn get(&self, slot: usize) -> Vec<f32> {
        restored(self.raw(slot))
    }

    pub fn cosines(
        &self,
        question: &Question,
        slots: impl Iterator<Item = usize>,
        mut found: impl FnMut(usize, f32),
    ) {
        dispatch!(Level::new(), _ => for slot in slots {
            let ((values, scale), mut sum) = (self.raw(slot), 0i32);
            for (&a, &b) in values.iter().zip(&question.values) {
                // Wrapping, so that the loop is vectorised with overflow checks on too. It never wraps.
                sum = sum.wrapping_add(i32::from(a) * i32::from(b));
            }
            found(slot, sum as f32 * scale * question.scale);
        });
    }

    /// As [`Self::cosines`], for slots that lie far apart.
    pub fn scattered_cosines(&self, question: &Question, slots: &[usize], found: impl FnMut(usize, f32)) {
        const AHEAD: usize = 4;
        let fetching = slots.iter().enumerate().map(|(at, &slot)| {
            if let Some(&later) = slots.get(at + AHEAD) {
                prefetch(&self.values[later * self.dimensions..][..self.dimensions]);
                prefetch(&self.scales[later..=later]);
            }
            slot
        });
        self.cosines(question, fetching, found);
    }

    /// The slot that is most like the vector.
    fn nearest(&self, vector: &[f32]) -> usize {
        let mut best = (0, f32::NEG_INFINITY);
        self.cosines(&Question::new(vector), 0..self.len(), |slot, cosine| {
            if cosine > best.1 {
                best = (slot, cosine);
            }
        });
        best.0
    }

    /// Each slot with its cosine, nearest first.
    fn in_order(&self, question: &Question) -> Vec<(usize, f32)> {
        let mut order = Vec::with_capacity(self.len());
        self.cosines(question, 0..self.len(), |slot, cosine| order.push((slot, cosine)));
        order.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        order
    }
}

#[derive(Default)]
pub struct OwnedVectors {
    values: Vec<i8>,
    scales: Vec<f32>,
}

impl OwnedVectors {
    fn copy_of<'a>(vectors: impl Iterator<Item = (&'a [i8], f32)>) -> Self {
        let mut copy = Self::default();
        for (values, scale) in vectors {
            copy.values.extend(values);
            copy.scales.push(scale);
        }
        copy
    }

    fn view(&self) -> Vectors<'_> {
        Vectors::new(&self.values, &self.scales)
    }

    pub fn write(&self, out: &mut Writer, values: Column, scales: Column) -> std::io::Result<()> {
        out.begin(values)?;
        out.put(&self.values)?;
        out.begin(scales)?;
        out.put(&self.scales)
    }
}

impl<V: AsRef<[f32]>> FromIterator<V> for OwnedVectors {
    fn from_iter<I: IntoIterator<Item = V>>(all: I) -> Self {
        let mut vectors = Self::default();
        for vector in all {
            let (values, scale) = quantise(vector.as_ref(), 127.0, |value| value as i8);
            vectors.values.extend(values);
            vectors.scales.push(scale);
        }
        vectors
    }
}
