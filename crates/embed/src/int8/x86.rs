//! The kernels for x86-64. They differ in their registers' width, and in how they add four products of bytes to
//! a sum.

use super::{
    cpu::{Job, Kernel},
    linear::{Block, ROWS, STEPS, Span, Tile},
};
use std::arch::{asm, x86_64::*};

macro_rules! kernel {
    ($name:ident, [$($feature:tt),+], $product:ident($step:expr, $widen:expr) $(, $start:expr)?) => {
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
            const ZERO: u8 = ZERO;

            $product!(items);

            $(fn start(halves: [i32; 2]) -> i32 {
                $start(halves)
            })?

            #[inline(always)]
            fn prefetch(place: *const u8) {
                // SAFETY: every x86-64 has the instruction, and it takes any address.
                unsafe { _mm_prefetch::<_MM_HINT_T1>(place.cast()) }
            }

            #[inline(always)]
            fn add_product(self, span: &Span, block: &Block, tile: &mut Tile) {
                // SAFETY: `detect` has found the instructions. Each load and store is within its array of
                // 32 columns.
                unsafe { $product!(span, block, tile, $step, $widen) }
            }
        }
    };
}

/// Sixteen columns at a time, whose sums fill half of the registers.
macro_rules! in_256_bits {
    (items) => {};
    ($span:ident, $block:ident, $tile:ident, $step:expr, $widen:expr) => {
        for first in [0, 16] {
            let starts = $block.starts.as_ptr().add(first).cast::<__m256i>();
            let mut sums = [[_mm256_loadu_si256(starts), _mm256_loadu_si256(starts.add(1))]; ROWS];
            for step in 0..STEPS {
                let weights = $block.weights[step].as_ptr().add(first).cast::<__m256i>();
                let weights = [_mm256_loadu_si256(weights), _mm256_loadu_si256(weights.add(1))];
                for row in 0..ROWS {
                    let four = _mm256_set1_epi32(i32::from_le_bytes($span.values[row][step]));
                    for side in 0..2 {
                        sums[row][side] = $step(sums[row][side], four, weights[side]);
                    }
                }
            }
            for side in 0..2 {
                let scales = _mm256_loadu_ps($block.scales.as_ptr().add(first + 8 * side));
                for row in 0..ROWS {
                    let sum = _mm256_cvtepi32_ps($widen(sums[row][side]));
                    let scale = _mm256_mul_ps(scales, _mm256_set1_ps($span.scales[row]));
                    let total = $tile[row].as_mut_ptr().add(first + 8 * side);
                    _mm256_storeu_ps(total, _mm256_fmadd_ps(sum, scale, _mm256_loadu_ps(total)));
                }
            }
        }
    };
}

macro_rules! in_512_bits {
    (items) => {
        const HAS_512_BITS: bool = true;

        /// Left to itself, the compiler vectorises across eight calls, and gathers their sums from memory.
        #[inline(always)]
        fn add_multiple(self, factor: f32, values: &[f32; 16], sums: &mut [f32; 16]) {
            // SAFETY: `detect` has found the instructions, and sixteen floats fill a register.
            unsafe {
                let (values, before) = (_mm512_loadu_ps(values.as_ptr()), _mm512_loadu_ps(sums.as_ptr()));
                _mm512_storeu_ps(sums.as_mut_ptr(), _mm512_fmadd_ps(_mm512_set1_ps(factor), values, before));
            }
        }
    };
    ($span:ident, $block:ident, $tile:ident, $step:expr, $widen:expr) => {{
        let starts = $block.starts.as_ptr().cast::<__m512i>();
        let mut sums = [[_mm512_loadu_si512(starts), _mm512_loadu_si512(starts.add(1))]; ROWS];
        for step in 0..STEPS {
            let weights = $block.weights[step].as_ptr().cast::<__m512i>();
            let weights = [_mm512_loadu_si512(weights), _mm512_loadu_si512(weights.add(1))];
            for row in 0..ROWS {
                let four = _mm512_set1_epi32(i32::from_le_bytes($span.values[row][step]));
                for side in 0..2 {
                    sums[row][side] = $step(sums[row][side], four, weights[side]);
                }
            }
        }
        for side in 0..2 {
            let scales = _mm512_loadu_ps($block.scales.as_ptr().add(16 * side));
            for row in 0..ROWS {
                let sum = _mm512_cvtepi32_ps($widen(sums[row][side]));
                let scale = _mm512_mul_ps(scales, _mm512_set1_ps($span.scales[row]));
                let total = $tile[row].as_mut_ptr().add(16 * side);
                _mm512_storeu_ps(total, _mm512_fmadd_ps(sum, scale, _mm512_loadu_ps(total)));
            }
        }
    }};
}

const ZERO: u8 = 128;

kernel!(Avx512Vnni, ["avx512bw", "avx512vnni"], in_512_bits(_mm512_dpbusd_epi32, std::convert::identity));
kernel!(AvxVnni, ["avx2", "fma", "avxvnni"], in_256_bits(_mm256_dpbusd_avx_epi32, std::convert::identity));
kernel!(Avx512, ["avx512bw"], in_512_bits(add_halves_512, join_halves_512), start_halves);
kernel!(Avx2, ["avx2", "fma"], in_256_bits(add_halves, join_halves), start_halves);

fn start_halves(halves: [i32; 2]) -> i32 {
    let [low, high] = halves.map(|sum| -i32::from(ZERO) * sum);
    (low & 0xffff) | (high << 16)
}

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

#[inline]
#[target_feature(enable = "avx512bw")]
fn add_halves_512(mut sums: __m512i, activations: __m512i, weights: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "vpmaddubsw {products}, {activations}, {weights}",
            "vpaddw {sums}, {sums}, {products}",
            products = out(zmm_reg) _,
            sums = inout(zmm_reg) sums,
            activations = in(zmm_reg) activations,
            weights = in(zmm_reg) weights,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    sums
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn join_halves_512(sums: __m512i) -> __m512i {
    _mm512_madd_epi16(sums, _mm512_set1_epi16(1))
}
