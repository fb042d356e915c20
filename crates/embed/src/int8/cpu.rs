//! Chooses the instructions. Each kernel gives exactly the same sums of integers.

use super::linear::{Block, COLUMNS, Span, Tile};

/// Code that is compiled once for each kernel, with that kernel's instructions. `run` and all that it calls
/// must be `#[inline(always)]` for that.
pub trait Job {
    fn run<K: Kernel>(self, kernel: K);
}

/// A value of such a type exists only on a CPU that has its instructions.
pub trait Kernel: Copy {
    /// The byte that stands for an activation of 0. x86 multiplies unsigned bytes by signed ones.
    const ZERO: u8;

    const HAS_512_BITS: bool = false;

    /// `a * b + c`.
    #[inline(always)]
    fn fma(a: f32, b: f32, c: f32) -> f32 {
        a.mul_add(b, c)
    }

    /// Adds `factor * values` to `sums`.
    #[inline(always)]
    fn add_multiple(self, factor: f32, values: &[f32; 16], sums: &mut [f32; 16]) {
        for at in 0..16 {
            sums[at] = Self::fma(factor, values[at], sums[at]);
        }
    }

    /// What a column's sum starts from, to undo [`Self::ZERO`]. It is given the sums of the column's two halves.
    fn start(halves: [i32; 2]) -> i32 {
        -i32::from(Self::ZERO) * (halves[0] + halves[1])
    }

    /// Starts to bring a cache line nearer.
    #[inline(always)]
    fn prefetch(_place: *const u8) {}

    /// Adds the product of some rows' activations and some columns' weights.
    fn add_product(self, span: &Span, block: &Block, tile: &mut Tile);
}

#[derive(Debug, Clone, Copy)]
pub struct Portable;

impl Kernel for Portable {
    const ZERO: u8 = 0;

    /// Without the instruction, `mul_add` is a slow call.
    #[inline(always)]
    fn fma(a: f32, b: f32, c: f32) -> f32 {
        a * b + c
    }

    fn add_product(self, span: &Span, block: &Block, tile: &mut Tile) {
        for (row, totals) in tile.iter_mut().enumerate() {
            // Each sum is part of a half, so it fits 16 bits.
            let mut sums = [[0i16; 4]; COLUMNS];
            for (four, weights) in span.values[row].iter().zip(&block.weights) {
                let four = four.map(|value| i16::from(value.cast_signed()));
                for column in 0..COLUMNS {
                    for at in 0..4 {
                        sums[column][at] += four[at] * i16::from(weights[column][at]);
                    }
                }
            }
            for column in 0..COLUMNS {
                let sum: i32 = sums[column].into_iter().map(i32::from).sum();
                totals[column] += sum as f32 * (span.scales[row] * block.scales[column]);
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Cpu {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni(super::x86::Avx512Vnni),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(super::x86::AvxVnni),
    #[cfg(target_arch = "x86_64")]
    Avx512(super::x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(super::x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    DotProd(super::arm::DotProd),
    Portable,
}

impl Cpu {
    /// Those that run here, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let detected = [
            #[cfg(target_arch = "x86_64")]
            super::x86::Avx512Vnni::detect().map(Self::Avx512Vnni),
            #[cfg(target_arch = "x86_64")]
            super::x86::AvxVnni::detect().map(Self::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            super::x86::Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            super::x86::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            super::arm::DotProd::detect().map(Self::DotProd),
            Some(Self::Portable),
        ];
        detected.into_iter().flatten()
    }

    pub fn fastest() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    pub fn run(self, job: impl Job) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni(kernel) => kernel.run(job),
            #[cfg(target_arch = "x86_64")]
            Self::AvxVnni(kernel) => kernel.run(job),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(kernel) => kernel.run(job),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(kernel) => kernel.run(job),
            #[cfg(target_arch = "aarch64")]
            Self::DotProd(kernel) => kernel.run(job),
            Self::Portable => job.run(Portable),
        }
    }
}
