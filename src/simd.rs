//! Tests sixteen bytes at once. Natively, where only tests run it, it does so one by one.

use std::ops::{BitOr, BitXor};

pub const LANES: usize = 16;

/// Sixteen bytes, or the results of a test on each.
#[derive(Clone, Copy)]
pub struct Block(arch::Lanes);

impl Block {
    /// The first sixteen bytes, with zeros past the end.
    #[inline(always)]
    pub fn at(bytes: &[u8]) -> Self {
        Self(bytes.first_chunk().map_or_else(|| padded(bytes), arch::load))
    }

    #[inline(always)]
    pub fn is(self, byte: u8) -> Self {
        Self(arch::equal(self.0, byte))
    }

    #[inline(always)]
    pub fn within(self, first: u8, last: u8) -> Self {
        Self(arch::within(self.0, first, last))
    }

    /// Upper-case letters become lower-case ones. Of other bytes, none becomes a letter.
    #[inline(always)]
    pub fn folded(self) -> Self {
        self | Self(arch::load(&[0x20; LANES]))
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(arch::and_not(self.0, other.0))
    }

    /// A test's results, the first byte's in the lowest bit.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        arch::bits(self.0)
    }
}

impl BitOr for Block {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(arch::or(self.0, other.0))
    }
}

impl BitXor for Block {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(arch::xor(self.0, other.0))
    }
}

#[cold]
fn padded(bytes: &[u8]) -> arch::Lanes {
    let mut block = [0; LANES];
    block.iter_mut().zip(bytes).for_each(|(lane, byte)| *lane = *byte);
    arch::load(&block)
}

/// `bytes` from the first for which `test` sets a bit. Unlike `memchr` it is inlined, as most runs are short.
#[inline(always)]
pub fn skip_to(mut bytes: &[u8], test: impl Fn(Block) -> u32) -> &[u8] {
    while let Some((pair, rest)) = bytes.split_first_chunk::<{ 2 * LANES }>() {
        let found = test(Block::at(pair)) | test(Block::at(pair.split_at(LANES).1)) << LANES;
        if found != 0 {
            return bytes.get(found.trailing_zeros() as usize..).unwrap_or_default();
        }
        bytes = rest;
    }
    while !bytes.is_empty() {
        let found = test(Block::at(bytes));
        bytes = bytes.get(LANES.min(found.trailing_zeros() as usize)..).unwrap_or_default();
        if found != 0 {
            break;
        }
    }
    bytes
}

/// `bytes` from the first that passes `test` together with the byte after it. Near the end it stops sooner.
#[inline(always)]
pub fn skip_pairs_to(mut bytes: &[u8], test: impl Fn(Block, Block) -> Block) -> &[u8] {
    while let Some(window) = bytes.first_chunk::<{ 4 * LANES + 1 }>() {
        let block = |at: usize| Block::at(window.split_at(at).1);
        let found = |at: usize| test(block(at), block(at + 1));
        let (a, b, c, d) = (found(0), found(LANES), found(2 * LANES), found(3 * LANES));
        if (a | b | c | d).bits() != 0 {
            let bits =
                u64::from(a.bits() | b.bits() << LANES) | u64::from(c.bits() | d.bits() << LANES) << 32;
            return bytes.get(bits.trailing_zeros() as usize..).unwrap_or_default();
        }
        bytes = bytes.get(4 * LANES..).unwrap_or_default();
    }
    bytes
}

#[cfg(target_feature = "simd128")]
mod arch {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_le, u8x16_splat, u8x16_sub, v128_load};
    pub use std::arch::wasm32::{v128 as Lanes, v128_andnot as and_not, v128_or as or, v128_xor as xor};

    #[inline(always)]
    pub fn load(bytes: &[u8; super::LANES]) -> Lanes {
        // SAFETY: there are sixteen bytes, and the load needs no alignment.
        unsafe { v128_load(bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    pub fn equal(lanes: Lanes, byte: u8) -> Lanes {
        u8x16_eq(lanes, u8x16_splat(byte))
    }

    #[inline(always)]
    pub fn within(lanes: Lanes, first: u8, last: u8) -> Lanes {
        u8x16_le(u8x16_sub(lanes, u8x16_splat(first)), u8x16_splat(last - first))
    }

    #[inline(always)]
    pub fn bits(lanes: Lanes) -> u32 {
        u8x16_bitmask(lanes).into()
    }
}

#[cfg(not(target_feature = "simd128"))]
mod arch {
    pub type Lanes = [u8; super::LANES];

    pub fn load(bytes: &Lanes) -> Lanes {
        *bytes
    }

    pub fn or(a: Lanes, b: Lanes) -> Lanes {
        (u128::from_le_bytes(a) | u128::from_le_bytes(b)).to_le_bytes()
    }

    pub fn xor(a: Lanes, b: Lanes) -> Lanes {
        (u128::from_le_bytes(a) ^ u128::from_le_bytes(b)).to_le_bytes()
    }

    pub fn and_not(a: Lanes, b: Lanes) -> Lanes {
        (u128::from_le_bytes(a) & !u128::from_le_bytes(b)).to_le_bytes()
    }

    pub fn equal(lanes: Lanes, byte: u8) -> Lanes {
        within(lanes, byte, byte)
    }

    pub fn within(lanes: Lanes, first: u8, last: u8) -> Lanes {
        lanes.map(|byte| if first <= byte && byte <= last { u8::MAX } else { 0 })
    }

    pub fn bits(lanes: Lanes) -> u32 {
        lanes.iter().rfold(0, |bits, lane| bits << 1 | u32::from(lane >> 7))
    }
}

#[cfg(test)]
mod tests {
    use super::skip_to;

    #[test]
    fn a_byte_is_found_at_every_place_and_padding_never_is() {
        for len in 0..100 {
            for at in 0..=len {
                let bytes: Vec<_> = (0..len).map(|place| u8::from(place < at)).collect();
                assert_eq!(skip_to(&bytes, |block| block.is(0).bits()), &bytes[at..]);
            }
        }
    }
}
