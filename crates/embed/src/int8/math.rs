//! The steps between the linear layers, in float32, written so that the compiler vectorises them.

use super::{
    cpu::{Job, Kernel},
    linear::{ROUNDER, larger},
};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

const LANES: usize = 16;

/// Two to the power of `x`, which is at most 0, within 0.006%.
#[inline(always)]
pub fn exp2<K: Kernel>(x: f32) -> f32 {
    // The floor keeps products with the result from being subnormal, and so slow.
    let x = larger(x, -60.0);
    let rounded = x + ROUNDER;
    let rest = x - (rounded - ROUNDER);
    let mut series = LN_2 * LN_2 * LN_2 * LN_2 / 24.0;
    for term in [LN_2 * LN_2 * LN_2 / 6.0, LN_2 * LN_2 / 2.0, LN_2, 1.0] {
        series = K::fma(series, rest, term);
    }
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

pub struct Gelu<'a>(pub &'a mut [f32]);

impl Job for Gelu<'_> {
    #[inline(always)]
    fn run<K: Kernel>(self, _: K) {
        for value in self.0 {
            // erfc, by formula 7.1.28 of Abramowitz and Stegun. A power that overflows rightly gives 0.
            let (size, mut power) = (value.abs() * FRAC_1_SQRT_2, 4.30638e-5);
            for term in [2.765672e-4, 1.520143e-4, 9.270527e-3, 4.228201e-2, 7.052308e-2, 1.0] {
                power = K::fma(power, size, term);
            }
            for _ in 0..4 {
                power *= power;
            }
            *value = larger(*value, 0.0) - size * FRAC_1_SQRT_2 / power;
        }
    }
}

pub struct Norm {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
    pub epsilon: f32,
}

/// Adds `change` to `state`, and normalises each row.
pub struct AddAndNorm<'a> {
    pub norm: &'a Norm,
    pub state: &'a mut [f32],
    pub change: &'a [f32],
}

impl Job for AddAndNorm<'_> {
    #[inline(always)]
    fn run<K: Kernel>(self, _: K) {
        let Norm { weight, bias, epsilon } = self.norm;
        let width = weight.len();
        for (row, change) in self.state.chunks_exact_mut(width).zip(self.change.chunks_exact(width)) {
            for (value, change) in row.iter_mut().zip(change) {
                *value += change;
            }
            let mean = mean_of(row, |value| value);
            let inverse = 1.0 / (mean_of(row, |value| (value - mean) * (value - mean)) + epsilon).sqrt();
            for ((value, weight), bias) in row.iter_mut().zip(weight).zip(bias) {
                *value = K::fma((*value - mean) * inverse, *weight, *bias);
            }
        }
    }
}

#[inline(always)]
fn mean_of(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let mut sums = [0.0; LANES];
    for values in row.as_chunks::<LANES>().0 {
        for at in 0..LANES {
            sums[at] += term(values[at]);
        }
    }
    sums.iter().sum::<f32>() / row.len() as f32
}

#[cfg(test)]
mod tests {
    use super::{
        super::cpu::{Cpu, Portable},
        *,
    };

    #[test]
    fn the_approximations_are_close() {
        for x in (0..5000).map(|step| step as f32 / -100.0) {
            assert!((exp2::<Portable>(x) / x.exp2() - 1.0).abs() < 6e-5, "{x}");
        }
        for cpu in Cpu::available() {
            let mut values = [-1e9, -3.0, -1.0, 0.0, 0.5, 2.0, 1e9];
            cpu.run(Gelu(&mut values));
            let exact = [0.0, -0.004_049_7, -0.158_655_3, 0.0, 0.345_731_2, 1.954_499_7, 1e9];
            assert!(values.iter().zip(exact).all(|(a, b)| (a - b).abs() < 1e-5), "{cpu:?} {values:?}");
        }
    }
}
