//! Self-attention in float32. A vector's lanes are sixteen queries, so that softmax never sums across lanes.

use super::{
    cpu::{Job, Kernel},
    linear::{ROWS, larger},
    math::exp2,
};
use std::f32::consts::LOG2_E;

const QUERIES: usize = 16;

/// Aligned, since a load that spans two cache lines takes twice as long.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f32; QUERIES]);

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

/// For each of `N` rows, the sum of `lanes` under that row's factors. `factors` gives one for each row at a time.
#[inline(always)]
fn weighted_sums<K: Kernel, const N: usize>(kernel: K, factors: &[[f32; N]], lanes: &[Lanes]) -> [Lanes; N] {
    let mut sums = [Lanes::default(); N];
    for (factors, lanes) in factors.iter().zip(lanes) {
        for row in 0..N {
            kernel.add_multiple(factors[row], &lanes.0, &mut sums[row].0);
        }
    }
    sums
}

/// Turns scores into weights, and gives their sums.
#[inline(always)]
fn softmax<K: Kernel>(scores: &mut [Lanes]) -> [f32; QUERIES] {
    let (mut best, mut totals) = ([f32::MIN; QUERIES], [0.0; QUERIES]);
    for Lanes(lanes) in &*scores {
        for at in 0..QUERIES {
            best[at] = larger(best[at], lanes[at]);
        }
    }
    for Lanes(lanes) in scores {
        for at in 0..QUERIES {
            lanes[at] = exp2::<K>(lanes[at] - best[at]);
            totals[at] += lanes[at];
        }
    }
    totals
}

impl Job for Attention<'_> {
    #[inline(always)]
    fn run<K: Kernel>(self, kernel: K) {
        // It takes eight registers of sums to keep two multipliers busy.
        if K::HAS_512_BITS && self.head_width.is_multiple_of(2 * ROWS) {
            self.in_rows_of::<K, { 2 * ROWS }>(kernel);
        } else {
            self.in_rows_of::<K, ROWS>(kernel);
        }
    }
}

impl Attention<'_> {
    #[inline(always)]
    fn in_rows_of<K: Kernel, const N: usize>(self, kernel: K) {
        let Self { queries, keys, values, output, tokens, width, head_width } = self;
        let (rows, scale) = (tokens.next_multiple_of(N), LOG2_E / (head_width as f32).sqrt());
        let (mut asked, mut scores) = (vec![Lanes::default(); head_width], vec![Lanes::default(); rows]);
        // One head's, in the order in which they are read.
        let mut head_keys = vec![[0.0; N]; rows / N * head_width];
        let mut head_values = vec![[0.0; N]; head_width / N * tokens];
        for head in (0..width).step_by(head_width) {
            // By fours, which the compiler neither gathers nor scatters.
            let fours = |all: &'_ [f32], token: usize, part: usize| -> [f32; ROWS] {
                all[token * width + head..].as_chunks().0[part]
            };
            for token in 0..tokens {
                for (part, to) in
                    head_keys[token / N * head_width..][..head_width].chunks_exact_mut(ROWS).enumerate()
                {
                    let four = fours(keys, token, part);
                    for at in 0..ROWS {
                        to[at][token % N] = four[at] * scale;
                    }
                }
                for (part, some) in
                    values[token * width + head..][..head_width].as_chunks().0.iter().enumerate()
                {
                    head_values[part * tokens + token] = *some;
                }
            }
            for first in (0..tokens).step_by(QUERIES) {
                let count = QUERIES.min(tokens - first);
                for query in 0..count {
                    for (part, to) in asked.chunks_exact_mut(ROWS).enumerate() {
                        let four = fours(queries, first + query, part);
                        for at in 0..ROWS {
                            to[at].0[query] = four[at];
                        }
                    }
                }
                for (keys, scores) in head_keys.chunks_exact(head_width).zip(scores.as_chunks_mut().0) {
                    *scores = weighted_sums(kernel, keys, &asked);
                }
                let mut shares = softmax::<K>(&mut scores[..tokens]);
                for share in &mut shares {
                    *share = 1.0 / *share;
                }
                for (part, values) in head_values.chunks_exact(tokens).enumerate() {
                    let sums = std::hint::black_box(weighted_sums(kernel, values, &scores));
                    for at in 0..count {
                        let to = &mut output[(first + at) * width + head + part * N..][..N];
                        for row in 0..N {
                            to[row] = sums[row].0[at] * shares[at];
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::cpu::Cpu, *};

    #[test]
    fn every_kernel_gives_the_plain_formula() {
        let mut random = fastrand::Rng::with_seed(3);
        for (tokens, head_width) in [(1usize, 8), (5, 12), (12, 32), (17, 8), (43, 32)] {
            let (width, rows) = (2 * head_width, tokens.next_multiple_of(ROWS));
            let [queries, keys, values] =
                &[(); 3].map(|()| (0..rows * width).map(|_| 4.0 * random.f32() - 2.0).collect::<Vec<_>>());
            let exact = |token: usize, column: usize| {
                let head = column / head_width * head_width;
                let weight = |other: usize| {
                    let product = |at| queries[token * width + at] * keys[other * width + at];
                    ((head..head + head_width).map(product).sum::<f32>() / (head_width as f32).sqrt()).exp()
                };
                let sum: f32 = (0..tokens).map(|other| weight(other) * values[other * width + column]).sum();
                sum / (0..tokens).map(weight).sum::<f32>()
            };
            for cpu in Cpu::available() {
                let mut output = vec![0.0; rows * width];
                cpu.run(Attention { queries, keys, values, output: &mut output, tokens, width, head_width });
                for (at, found) in output[..tokens * width].iter().enumerate() {
                    assert!((found - exact(at / width, at % width)).abs() < 1e-3, "{cpu:?} {tokens} {at}");
                }
            }
        }
    }
}
