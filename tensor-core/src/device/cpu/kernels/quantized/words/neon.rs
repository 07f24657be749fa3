//! [`Words`] for NEON, with or without its dot-product extension.

use super::{FIFTH_BITS, Rows, SIGN_BITS, SPREADER, Words, WordsKernel, methods};
use std::{
    arch::{aarch64::*, asm, is_aarch64_feature_detected},
    mem::transmute,
};

pub(super) unsafe fn run(kernel: &impl WordsKernel) {
    #[target_feature(enable = "dotprod")]
    unsafe fn with_dotprod(kernel: &impl WordsKernel) {
        // SAFETY: the caller's promise.
        unsafe { kernel.run::<Neon<true>>() }
    }
    // SAFETY: the caller's promise, and every AArch64 processor has NEON.
    unsafe { if is_aarch64_feature_detected!("dotprod") { with_dotprod(kernel) } else { kernel.run::<Neon<false>>() } }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Neon<const DOTPROD: bool>(uint32x4_t);

/// Adds to each lane of `sum` the products of its four bytes in `codes` with word `WORD` of `x`. The intrinsic for this
/// is not stable.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot<const WORD: usize>(mut sum: int32x4_t, codes: int8x16_t, x: int8x16_t) -> int32x4_t {
    // SAFETY: the function has the feature, and the instruction touches only these registers.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[{3}]", inout(vreg) sum, in(vreg) codes, in(vreg) x, const WORD,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}

impl<const DOTPROD: bool> Words for Neon<DOTPROD> {
    const LANES: usize = 4;
    type Floats = float32x4_t;
    type ForOneRow = Self;

    methods! {
        fn load_transposed(rows: Rows) -> [Self; 4] = {
            let load = |row| vreinterpretq_u32_u8(vld1q_u8(rows.row(row)));
            let (ac, bd) = (vzipq_u32(load(0), load(2)), vzipq_u32(load(1), load(3)));
            let (low, high) = (vzipq_u32(ac.0, bd.0), vzipq_u32(ac.1, bd.1));
            [Self(low.0), Self(low.1), Self(high.0), Self(high.1)]
        };
        fn load_f16(rows: Rows) -> float32x4_t = vcvt_f32_f16(transmute::<[u16; 4], float16x4_t>(rows.first_halves()));
        fn and(self, mask: u32) -> Self = Self(vandq_u32(self.0, vdupq_n_u32(mask)));
        fn or(self, other: Self) -> Self = Self(vorrq_u32(self.0, other.0));
        fn xor(self, mask: u32) -> Self = Self(veorq_u32(self.0, vdupq_n_u32(mask)));
        fn shl(self, bits: u32) -> Self = Self(vshlq_u32(self.0, vdupq_n_s32(bits.cast_signed())));
        fn shr(self, bits: u32) -> Self = Self(vshlq_u32(self.0, vdupq_n_s32(-bits.cast_signed())));
        fn shr_signed(self, bits: u32) -> Self =
            Self(vreinterpretq_u32_s32(vshlq_s32(vreinterpretq_s32_u32(self.0), vdupq_n_s32(-bits.cast_signed()))));
        fn to_floats(self) -> float32x4_t = vcvtq_f32_s32(vreinterpretq_s32_u32(self.0));
        fn spread_bits(self, vector: u32) -> Self =
            Self(vmulq_n_u32(self.shr(4 * vector).and(0xF).0, SPREADER)).and(FIFTH_BITS);
    }

    #[inline(always)]
    unsafe fn dot<const N: usize>(bits: u32, codes: &[Self; N], x: &[[i8; 4]; N], offset: i32) -> Self {
        const { assert!(N.is_multiple_of(4)) };
        // SAFETY: the trait's contract, and each load takes four of the `N` words of `x`.
        unsafe {
            // Both factors are signed here. Codes of fewer than 8 bits are the same either way.
            let signed = |step: usize| vreinterpretq_s8_u32(codes[step].xor(if bits == 8 { SIGN_BITS } else { 0 }).0);
            let mut sum = vdupq_n_s32(if bits == 8 { 0 } else { offset });
            if DOTPROD {
                for step in (0..N).step_by(4) {
                    let x = vld1q_s8(x.as_ptr().add(step).cast());
                    sum = sdot::<1>(sdot::<0>(sum, signed(step), x), signed(step + 1), x);
                    sum = sdot::<3>(sdot::<2>(sum, signed(step + 2), x), signed(step + 3), x);
                }
            } else {
                // These have two lanes for each of two rows. Two products always fit 16 bits.
                let (mut low, mut high) = (vdupq_n_s32(0), vdupq_n_s32(0));
                let repeated = |step: usize| vreinterpretq_s8_s32(vdupq_n_s32(transmute::<[i8; 4], i32>(x[step])));
                for step in (0..N).step_by(2) {
                    let ([a, b], [x, y]) = ([signed(step), signed(step + 1)], [repeated(step), repeated(step + 1)]);
                    let products = vmull_s8(vget_low_s8(a), vget_low_s8(x));
                    low = vpadalq_s16(low, vmlal_s8(products, vget_low_s8(b), vget_low_s8(y)));
                    high = vpadalq_s16(high, vmlal_high_s8(vmull_high_s8(a, x), b, y));
                }
                sum = vaddq_s32(sum, vpaddq_s32(low, high));
            }
            Self(vreinterpretq_u32_s32(sum))
        }
    }
}
