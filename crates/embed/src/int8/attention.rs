//! Self-attention in float32. A vector's lanes are sixteen queries, so that softmax never sums across lanes.

use super::{
    cpu::{Job, Kernel},
    linear::{ROWS, larger},
    math::exp2,
};
use std::f32::consts::LOG2_E;

const QUERIES: usize = 16;

type Lanes = [f32; QUERIES];

pub struct Attention<'a> {
    /// Each has a row for each token, and then rows of padding, up to a multiple of [`ROWS`].
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    pub output: &'a mut [f32],
    pub tokens: usize,
    pub width: usize,
    /// A multiple of [`ROWS`].
    pub head_width: usize,
}

/// For each of some rows, the sum of `lanes` under that row's factors. `factors` gives one for each row at a time.
#[inline(always)]
fn weighted_sums<K: Kernel>(factors: &[[f32; ROWS]], lanes: &[Lanes]) -> [Lanes; ROWS] {
    let mut sums = [[0.0; QUERIES]; ROWS];
    for (factors, lanes) in factors.iter().zip(lanes) {
        for row in 0..ROWS {
            for at in 0..QUERIES {
                sums[row][at] = K::fma(factors[row], lanes[at], sums[row][at]);
            }
        }
    }
    sums
}

/// Turns scores into weights, and gives their sums.
#[inline(always)]
fn softmax<K: Kernel>(scores: &mut [Lanes]) -> Lanes {
    let (mut best, mut totals) = ([f32::MIN; QUERIES], [0.0; QUERIES]);
    for lanes in &*scores {
        for at in 0..QUERIES {
            best[at] = larger(best[at], lanes[at]);
        }
    }
    for lanes in scores {
        for at in 0..QUERIES {
            lanes[at] = exp2::<K>(lanes[at] - best[at]);
            totals[at] += lanes[at];
        }
    }
    totals
}

impl Job for Attention<'_> {
    #[inline(always)]
    fn run<K: Kernel>(self, _: K) {
        let Self { queries, keys, values, output, tokens, width, head_width } = self;
        let (rows, scale) = (keys.len() / width, LOG2_E / (head_width as f32).sqrt());
        let (mut asked, mut scores) = (vec![[0.0; QUERIES]; head_width], vec![[0.0; QUERIES]; rows]);
        // One head's, in the order in which they are read.
        let mut head_keys = vec![[0.0; ROWS]; rows / ROWS * head_width];
        let mut head_values = vec![[0.0; ROWS]; head_width / ROWS * tokens];
        for head in (0..width).step_by(head_width) {
            for token in 0..tokens {
                let place = token * width + head..token * width + head + head_width;
                for (to, key) in head_keys[token / ROWS * head_width..].iter_mut().zip(&keys[place.clone()]) {
                    to[token % ROWS] = key * scale;
                }
                for (part, some) in values[place].as_chunks().0.iter().enumerate() {
                    head_values[part * tokens + token] = *some;
                }
            }
            for first in (0..tokens).step_by(QUERIES) {
                let count = QUERIES.min(tokens - first);
                for at in 0..count {
                    for (lanes, query) in asked.iter_mut().zip(&queries[(first + at) * width + head..]) {
                        lanes[at] = *query;
                    }
                }
                for (keys, scores) in head_keys.chunks_exact(head_width).zip(scores.as_chunks_mut().0) {
                    *scores = weighted_sums::<K>(keys, &asked);
                }
                let mut shares = softmax::<K>(&mut scores[..tokens]);
                for share in &mut shares {
                    *share = 1.0 / *share;
                }
                for (part, values) in head_values.chunks_exact(tokens).enumerate() {
                    let sums = std::hint::black_box(weighted_sums::<K>(values, &scores));
                    for at in 0..count {
                        let to = &mut output[(first + at) * width + head + part * ROWS..][..ROWS];
                        for row in 0..ROWS {
                            to[row] = sums[row][at] * shares[at];
                        }
                    }
                }
            }
        }
    }
}
