//! The kernels for x86-64. They differ in how they add four products of bytes to a sum.

use super::{
    cpu::{Job, Kernel},
    linear::{Block, ROWS, STEPS, Span, Tile},
};
use std::arch::{asm, x86_64::*};

macro_rules! kernel {
    ($name:ident, [$($feature:tt),+], $step:expr, $widen:expr $(, $start:item)?) => {
        #[derive(Debug, Clone, Copy)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }

            pub fn run(self, job: impl Job) {
                $(#[target_feature(enable = $feature)])+
                fn run(kernel: $name, job: impl Job) {
                    job.run(kernel);
                }
                // SAFETY: `detect` has found the instructions.
                unsafe { run(self, job) }
            }
        }

        impl Kernel for $name {
            const ZERO: u8 = 128;

            $($start)?

            #[inline(always)]
            fn add_product(self, span: &Span, block: &Block, tile: &mut Tile) {
                // SAFETY: `detect` has found the instructions. Each load and store is of the eight columns
                // from 0 or 8, in an array of sixteen.
                unsafe {
                    let starts = block.starts.as_ptr().cast::<__m256i>();
                    let mut sums = [[_mm256_loadu_si256(starts), _mm256_loadu_si256(starts.add(1))]; ROWS];
                    for step in 0..STEPS {
                        let weights = block.weights[step].as_ptr().cast::<__m256i>();
                        let weights = [_mm256_loadu_si256(weights), _mm256_loadu_si256(weights.add(1))];
                        for row in 0..ROWS {
                            let four = _mm256_set1_epi32(i32::from_le_bytes(span.values[row][step]));
                            for side in 0..2 {
                                sums[row][side] = $step(sums[row][side], four, weights[side]);
                            }
                        }
                    }
                    for side in 0..2 {
                        let scales = _mm256_loadu_ps(block.scales.as_ptr().add(8 * side));
                        for row in 0..ROWS {
                            let sum = _mm256_cvtepi32_ps($widen(sums[row][side]));
                            let scale = _mm256_mul_ps(scales, _mm256_set1_ps(span.scales[row]));
                            let total = tile[row].as_mut_ptr().add(8 * side);
                            _mm256_storeu_ps(total, _mm256_fmadd_ps(sum, scale, _mm256_loadu_ps(total)));
                        }
                    }
                }
            }
        }
    };
}

kernel!(Avx512Vnni, ["avx2", "fma", "avx512vl", "avx512vnni"], _mm256_dpbusd_epi32, std::convert::identity);
kernel!(AvxVnni, ["avx2", "fma", "avxvnni"], _mm256_dpbusd_avx_epi32, std::convert::identity);
kernel!(
    Avx2,
    ["avx2", "fma"],
    add_halves,
    join_halves,
    fn start(halves: [i32; 2]) -> i32 {
        let [low, high] = halves.map(|sum| -i32::from(Self::ZERO) * sum);
        (low & 0xffff) | (high << 16)
    }
);

/// Sums in 16 bits take half the multiplications of sums in 32. They may wrap on the way, but end in range.
#[inline]
#[target_feature(enable = "avx2")]
fn add_halves(mut sums: __m256i, activations: __m256i, weights: __m256i) -> __m256i {
    // Given intrinsics, the compiler reorders the additions until the sums no longer fit the registers.
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "vpmaddubsw {products}, {activations}, {weights}",
            "vpaddw {sums}, {sums}, {products}",
            products = out(ymm_reg) _,
            sums = inout(ymm_reg) sums,
            activations = in(ymm_reg) activations,
            weights = in(ymm_reg) weights,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn join_halves(sums: __m256i) -> __m256i {
    _mm256_madd_epi16(sums, _mm256_set1_epi16(1))
}
