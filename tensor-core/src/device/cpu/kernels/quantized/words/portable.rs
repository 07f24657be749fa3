//! [`Words`] in plain Rust, of any width.

use super::{FIFTH_BITS, Floats, Rows, SPREADER, Words};
use half::f16;
use std::array;

#[derive(Clone, Copy)]
pub(crate) struct Portable<const LANES: usize, T = u32>(pub(crate) [T; LANES]);

impl<const LANES: usize> Words for Portable<LANES> {
    const LANES: usize = LANES;
    type Floats = Portable<LANES, f32>;
    type ForOneRow = Self;

    unsafe fn load_transposed(rows: Rows) -> [Self; 4] {
        // SAFETY: the trait's contract.
        let read = |row, word: usize| u32::from_le_bytes(unsafe { rows.row::<[u8; 4]>(row).add(word).read() });
        array::from_fn(|word| Self(array::from_fn(|row| read(row, word))))
    }

    unsafe fn load_f16(rows: Rows) -> Self::Floats {
        // SAFETY: the trait's contract.
        Portable(unsafe { rows.first_halves() }.map(|bits| f16::from_bits(bits).to_f32()))
    }

    unsafe fn and(self, mask: u32) -> Self {
        Self(self.0.map(|word| word & mask))
    }

    unsafe fn or(self, other: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane] | other.0[lane]))
    }

    unsafe fn xor(self, mask: u32) -> Self {
        Self(self.0.map(|word| word ^ mask))
    }

    unsafe fn shl(self, bits: u32) -> Self {
        Self(self.0.map(|word| word << bits))
    }

    unsafe fn shr(self, bits: u32) -> Self {
        Self(self.0.map(|word| word >> bits))
    }

    unsafe fn shr_signed(self, bits: u32) -> Self {
        Self(self.0.map(|word| (word.cast_signed() >> bits).cast_unsigned()))
    }

    unsafe fn to_floats(self) -> Self::Floats {
        Portable(self.0.map(|word| word.cast_signed() as f32))
    }

    unsafe fn spread_bits(self, vector: u32) -> Self {
        Self(self.0.map(|word| ((word >> (4 * vector) & 0xF) * SPREADER) & FIFTH_BITS))
    }

    unsafe fn dot<const N: usize>(_: u32, codes: &[Self; N], x: &[[i8; 4]; N], offset: i32) -> Self {
        let mut sums = [offset; LANES];
        for (codes, x) in codes.iter().zip(x) {
            for (sum, word) in sums.iter_mut().zip(codes.0) {
                let product = |byte: usize| i32::from(word.to_le_bytes()[byte]) * i32::from(x[byte]);
                *sum += product(0) + product(1) + product(2) + product(3);
            }
        }
        Self(sums.map(i32::cast_unsigned))
    }
}

impl<const LANES: usize> Floats for Portable<LANES, f32> {
    unsafe fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the trait's contract.
        Self(unsafe { from.cast::<[f32; LANES]>().read() })
    }

    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the trait's contract.
        unsafe { to.cast::<[f32; LANES]>().write(self.0) }
    }

    unsafe fn mul(self, other: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane] * other.0[lane]))
    }

    /// The product is exact in `f64`, which is far faster than a fused multiply-add in software.
    unsafe fn mul_add(self, factor: Self, term: Self) -> Self {
        let wide = |x: Self, lane: usize| f64::from(x.0[lane]);
        Self(array::from_fn(|lane| (wide(self, lane) * wide(factor, lane) + wide(term, lane)) as f32))
    }
}
