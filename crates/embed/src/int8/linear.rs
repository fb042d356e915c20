//! A linear layer in 8 bits.
//!
//! Weights and activations have a scale for every 64 inputs, so BERT's few huge activations cost only their
//! neighbours any precision.
//!
//! Of every four inputs, the first two belong to one *half* of the 64 and the others to the second. A scale keeps
//! the Euclidean length of each half under √32767. So by Cauchy–Schwarz, the dot product of two halves fits 16
//! bits, in which AVX2 sums nearly twice as fast as in 32.

use super::cpu::{Cpu, Job, Kernel};

pub const DEPTH: usize = 64;
pub const STEPS: usize = DEPTH / 4;
pub const ROWS: usize = 4;
pub const COLUMNS: usize = 32;
/// Rounding 32 values adds at most √32 / 2, which gives 180.9.
const LONGEST_HALF: f32 = 178.0;
const LARGEST: f32 = 127.0;
/// Adding it leaves the nearest integer in a float's low bits.
pub const ROUNDER: f32 = 12_582_912.0;

const LINE_BYTES: usize = 64;
/// The cache lines of a block.
const LINES: usize = size_of::<Block>() / LINE_BYTES;

pub type Tile = [[f32; COLUMNS]; ROWS];

/// 64 inputs of some rows.
#[derive(Clone)]
#[repr(C)]
pub struct Span {
    pub values: [[[u8; 4]; STEPS]; ROWS],
    pub scales: [f32; ROWS],
}

/// The weights from 64 inputs to some columns.
#[repr(C, align(64))]
pub struct Block {
    pub weights: [[[i8; 4]; COLUMNS]; STEPS],
    pub starts: [i32; COLUMNS],
    pub scales: [f32; COLUMNS],
}

pub struct Linear {
    cpu: Cpu,
    inputs: usize,
    /// Those of the first columns come first.
    blocks: Vec<Block>,
    bias: Vec<f32>,
}

/// The smallest scale under which each value fits a byte, and each half is short enough.
#[inline(always)]
fn scale_of(values: &[f32; DEPTH]) -> f32 {
    let (mut squares, mut largest) = ([0f32; 8], [0f32; 8]);
    for eight in values.as_chunks::<8>().0 {
        for at in 0..8 {
            squares[at] += eight[at] * eight[at];
        }
    }
    for eight in values.as_chunks::<8>().0 {
        for at in 0..8 {
            largest[at] = larger(largest[at], eight[at].abs());
        }
    }
    // Otherwise the sums below lead the compiler to vectorise the loops above by twos.
    let (s, l) = std::hint::black_box((squares, largest));
    let longest = larger((s[0] + s[4]) + (s[1] + s[5]), (s[2] + s[6]) + (s[3] + s[7])).sqrt();
    let largest = larger(
        larger(larger(l[0], l[4]), larger(l[1], l[5])),
        larger(larger(l[2], l[6]), larger(l[3], l[7])),
    );
    // The squares of still smaller values would vanish.
    larger(larger(longest * (1.0 / LONGEST_HALF), largest * (1.0 / LARGEST)), 1e-18)
}

/// One instruction, which `f32::max` is not.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn to_byte(value: f32, zero: u8) -> u8 {
    (value + (ROUNDER + f32::from(zero))).to_bits() as u8
}

impl Linear {
    /// `weights` has a row for each input. There must be a multiple of 64 of those, and of 32 outputs.
    pub fn new(cpu: Cpu, weights: &[f32], bias: Vec<f32>) -> Self {
        let mut blocks = Vec::with_capacity(weights.len() / (DEPTH * COLUMNS));
        cpu.run(Pack { weights, outputs: bias.len(), blocks: &mut blocks });
        Self { cpu, inputs: weights.len() / bias.len(), blocks, bias }
    }

    /// Both have a row for each token, and a multiple of [`ROWS`] rows.
    pub fn apply(&self, input: &[f32], output: &mut [f32]) {
        self.cpu.run(Apply { layer: self, input, output });
    }
}

struct Pack<'a> {
    weights: &'a [f32],
    outputs: usize,
    blocks: &'a mut Vec<Block>,
}

impl Job for Pack<'_> {
    #[inline(always)]
    fn run<K: Kernel>(self, _: K) {
        for first in (0..self.outputs).step_by(COLUMNS) {
            for rows in self.weights.chunks_exact(DEPTH * self.outputs) {
                let mut block = Block {
                    weights: [[[0; 4]; COLUMNS]; STEPS],
                    starts: [0; COLUMNS],
                    scales: [0.0; COLUMNS],
                };
                for column in 0..COLUMNS {
                    let values = std::array::from_fn(|at| rows[at * self.outputs + first + column]);
                    // AVX2 saturates the sum of two neighbours' products, each with a byte of up to 255.
                    let pairs = values.as_chunks().0.iter().map(|[a, b]: &[f32; 2]| (a + b).abs() / LARGEST);
                    let scale = pairs.fold(scale_of(&values), larger);
                    let mut halves = [0; 2];
                    for (at, value) in values.into_iter().enumerate() {
                        let weight = to_byte(value / scale, 0).cast_signed();
                        block.weights[at / 4][column][at % 4] = weight;
                        halves[at % 4 / 2] += i32::from(weight);
                    }
                    (block.starts[column], block.scales[column]) = (K::start(halves), scale);
                }
                self.blocks.push(block);
            }
        }
    }
}

struct Apply<'a> {
    layer: &'a Linear,
    input: &'a [f32],
    output: &'a mut [f32],
}

impl Job for Apply<'_> {
    #[inline(always)]
    fn run<K: Kernel>(self, kernel: K) {
        let Linear { inputs, blocks, bias, .. } = self.layer;
        let (depth, outputs) = (inputs / DEPTH, bias.len());
        let empty = Span { values: [[[0; 4]; STEPS]; ROWS], scales: [0.0; ROWS] };
        let mut spans = vec![empty; self.input.len() / (ROWS * DEPTH)];
        for (row, values) in self.input.chunks_exact(*inputs).enumerate() {
            let (values, spans) = (values.as_chunks().0, &mut spans[row / ROWS * depth..]);
            // Apart from the rounding, so that one scale's root and division need not be waited for.
            for (values, span) in values.iter().zip(&mut *spans) {
                span.scales[row % ROWS] = scale_of(values);
            }
            for (values, span) in values.iter().zip(spans) {
                let (inverse, mut bytes) = (1.0 / span.scales[row % ROWS], [0; DEPTH]);
                for at in 0..DEPTH {
                    bytes[at] = to_byte(values[at] * inverse, K::ZERO);
                }
                span.values[row % ROWS].as_flattened_mut().copy_from_slice(&bytes);
            }
        }
        // Some columns' weights stay in the cache while all rows pass.
        // Meanwhile the next columns' are fetched, or a short text would spend most of its time waiting for memory.
        let lines_a_tile = LINES.div_ceil(spans.len() / depth);
        for (panel, (blocks, bias)) in blocks.chunks_exact(depth).zip(bias.as_chunks().0).enumerate() {
            let mut fetched = 0;
            for (spans, rows) in spans.chunks_exact(depth).zip(self.output.chunks_exact_mut(ROWS * outputs)) {
                let mut tile = [*bias; ROWS];
                let lines = fetched..LINES.min(fetched + lines_a_tile);
                fetched = lines.end;
                for (span, block) in spans.iter().zip(blocks) {
                    let ahead = std::ptr::from_ref(block).wrapping_add(depth).cast::<u8>();
                    lines.clone().for_each(|line| K::prefetch(ahead.wrapping_add(line * LINE_BYTES)));
                    kernel.add_product(span, block, &mut tile);
                }
                for (row, values) in tile.iter().enumerate() {
                    rows[row * outputs + panel * COLUMNS..][..COLUMNS].copy_from_slice(values);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUTS: usize = 2 * DEPTH;
    const OUTPUTS: usize = 2 * COLUMNS;

    fn product(cpu: Cpu, weights: &[f32], input: &[f32]) -> Vec<f32> {
        let mut output = vec![0.0; input.len() / INPUTS * OUTPUTS];
        Linear::new(cpu, weights, vec![0.5; OUTPUTS]).apply(input, &mut output);
        output
    }

    /// A row that is parallel to a column takes a sum to its bound, and one that overflowed would be far off.
    #[test]
    fn every_kernel_gives_the_product_even_of_parallel_vectors() {
        let mut random = fastrand::Rng::with_seed(17);
        for round in 0..400 {
            let (filled, is_level, is_positive) = (random.usize(0..=INPUTS), random.bool(), random.bool());
            let mut value = |at: usize| {
                let size = if is_level { 1.0 } else { random.f32().powi(1 + round % 5) };
                let sign = if is_positive || random.bool() { 1.0 } else { -1.0 };
                if at % INPUTS < filled { size * sign } else { 0.0 }
            };
            let input: Vec<f32> = (0..2 * ROWS * INPUTS).map(&mut value).collect();
            let weight = |input_at: usize, column: usize| {
                input[column % (2 * ROWS) * INPUTS + input_at] * if column < COLUMNS { 3.0 } else { -0.2 }
            };
            let weights: Vec<_> =
                (0..INPUTS * OUTPUTS).map(|at| weight(at / OUTPUTS, at % OUTPUTS)).collect();
            let portable = product(Cpu::Portable, &weights, &input);
            for cpu in Cpu::available() {
                for (at, found) in product(cpu, &weights, &input).into_iter().enumerate() {
                    let row = &input[at / OUTPUTS * INPUTS..][..INPUTS];
                    let column: Vec<_> = (0..INPUTS).map(|input_at| weight(input_at, at % OUTPUTS)).collect();
                    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
                    let most = (dot(row, row) * dot(&column, &column)).sqrt();
                    assert!((found - 0.5 - dot(row, &column)).abs() <= 0.04 * most + 1e-6, "{cpu:?} {round}");
                    assert!((found - portable[at]).abs() <= 1e-6 * (most + 1.0), "{cpu:?} {round}");
                }
            }
        }
    }
}
