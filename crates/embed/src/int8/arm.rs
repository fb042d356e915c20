//! The kernel for 64-bit Arm with the dot-product extension, as on Graviton 2 and Apple's M1.

use super::{
    cpu::{Job, Kernel},
    linear::{Block, ROWS, STEPS, Span, Tile},
};
use std::arch::{aarch64::*, asm, is_aarch64_feature_detected};

#[derive(Debug, Clone, Copy)]
pub struct DotProd(());

impl DotProd {
    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }

    pub fn run(self, job: impl Job) {
        #[target_feature(enable = "dotprod")]
        fn run(kernel: DotProd, job: impl Job) {
            job.run(kernel);
        }
        // SAFETY: `detect` has found the instruction.
        unsafe { run(self, job) }
    }
}

/// In assembly, since `vdotq_s32` is not in stable Rust.
#[inline]
#[target_feature(enable = "dotprod")]
fn add_dots(mut sums: int32x4_t, a: int32x4_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums,
            in(vreg) a,
            in(vreg) b,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    sums
}

impl Kernel for DotProd {
    const ZERO: u8 = 0;

    #[inline(always)]
    fn add_product(self, span: &Span, block: &Block, tile: &mut Tile) {
        // Sixteen columns at a time, whose sums fill half of the registers.
        for first in [0, 16] {
            // SAFETY: `detect` has found the instruction. Each load and store is of four columns, in an array of 32.
            unsafe {
                let mut sums = [[vdupq_n_s32(0); 4]; ROWS];
                for step in 0..STEPS {
                    let weights = block.weights[step].as_ptr().add(first).cast::<i8>();
                    for row in 0..ROWS {
                        let four = vdupq_n_s32(i32::from_le_bytes(span.values[row][step]));
                        for part in 0..4 {
                            sums[row][part] =
                                add_dots(sums[row][part], four, vld1q_s8(weights.add(16 * part)));
                        }
                    }
                }
                for part in 0..4 {
                    let scales = vld1q_f32(block.scales.as_ptr().add(first + 4 * part));
                    for row in 0..ROWS {
                        let (sum, scale) =
                            (vcvtq_f32_s32(sums[row][part]), vmulq_n_f32(scales, span.scales[row]));
                        let total = tile[row].as_mut_ptr().add(first + 4 * part);
                        vst1q_f32(total, vfmaq_f32(vld1q_f32(total), sum, scale));
                    }
                }
            }
        }
    }
}
