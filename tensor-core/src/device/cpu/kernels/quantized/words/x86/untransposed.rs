//! AVX2 vectors whose codes stay as memory has them: vector `r` has 16 codes of row `r`, and 16 of row `r + 4`.
//!
//! A dot product then transposes its sums instead, as it adds them. That is cheaper for one row of the input, and dearer
//! for several. The sums are integers, so the results are the same.

use super::{FIFTH_BITS, PairProducts, Rows, SIGN_BITS, Words, load_two, methods};
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Untransposed(__m256i);

impl Words for Untransposed {
    const LANES: usize = 8;
    type Floats = __m256;
    type ForOneRow = Self;

    methods! {
        fn load_transposed(rows: Rows) -> [Self; 4] = __m256i::load_transposed(rows).map(Self);
        fn load_codes(rows: Rows) -> [Self; 4] =
            [load_two(rows, 0), load_two(rows, 1), load_two(rows, 2), load_two(rows, 3)].map(Self);
        fn load_f16(rows: Rows) -> __m256 = __m256i::load_f16(rows);
        fn and(self, mask: u32) -> Self = Self(self.0.and(mask));
        fn or(self, other: Self) -> Self = Self(self.0.or(other.0));
        fn xor(self, mask: u32) -> Self = Self(self.0.xor(mask));
        fn shl(self, bits: u32) -> Self = Self(self.0.shl(bits));
        fn shr(self, bits: u32) -> Self = Self(self.0.shr(bits));
        fn shr_signed(self, bits: u32) -> Self = Self(self.0.shr_signed(bits));
        fn to_floats(self) -> __m256 = self.0.to_floats();
        fn spread_bits(self, vector: u32) -> Self = {
            // Eight codes in a row share a byte of bits.
            let first = i64::from(vector % 4 * 4 + vector / 4 * 2) * 0x0101_0101_0101_0101;
            let second = first + 0x0101_0101_0101_0101;
            let repeated = _mm256_shuffle_epi8(self.0, _mm256_setr_epi64x(first, second, first, second));
            let own_bits = _mm256_and_si256(repeated, _mm256_set1_epi64x(0x8040_2010_0804_0201_u64.cast_signed()));
            // `sign` keeps a 16 where the bit is set. Bit 7 counts as negative, so that byte starts as -16.
            let sixteens = _mm256_set1_epi64x((0xF010_1010 << 32 | u64::from(FIFTH_BITS)).cast_signed());
            Self(_mm256_sign_epi8(sixteens, own_bits))
        };
    }

    #[inline(always)]
    unsafe fn dot<const N: usize>(bits: u32, codes: &[Self; N], x: &[[i8; 4]; N], offset: i32) -> Self {
        // SAFETY: the trait's contract, and each load takes four of the `N` words of `x`.
        unsafe {
            let zero = __m256i::splat(0);
            let mut sums = [zero; 4];
            for (step, codes) in codes.iter().enumerate() {
                let (sum, x) = (&mut sums[step % 4], x.as_ptr().add(step / 4 * 4));
                let x = _mm256_broadcastsi128_si256(_mm_loadu_si128(x.cast()));
                *sum = if bits == 8 {
                    let signed = codes.0.xor(SIGN_BITS);
                    sum.add_widened(_mm256_maddubs_epi16(_mm256_abs_epi8(signed), _mm256_sign_epi8(x, signed)))
                } else {
                    sum.add_16(_mm256_maddubs_epi16(codes.0, x))
                };
            }
            // The sums stay in 16 bits for as long as they fit. Each of the two rounds doubles the pairs in one.
            let [first_fits, second_fits] = [N / 2, N].map(|pairs| pairs <= super::pairs_in_16_bits(bits));
            debug_assert!(first_fits || bits == 8);
            let (mut low, mut high) = (fold(sums[0], sums[1], first_fits), fold(sums[2], sums[3], first_fits));
            if first_fits && !second_fits {
                (low, high) = (zero.add_widened(low), zero.add_widened(high));
            }
            let (low, high) = (_mm256_castsi256_ps(low), _mm256_castsi256_ps(high));
            let even = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(low, high));
            let total = add(even, _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(low, high)), second_fits);
            let offset = if bits == 8 { zero } else { _mm256_set1_epi32(offset) };
            Self(if second_fits { offset.add_widened(total) } else { _mm256_add_epi32(offset, total) })
        }
    }
}

/// In each half, adds the four words of `a` into the first two, and those of `b` into the others.
#[inline(always)]
unsafe fn fold(a: __m256i, b: __m256i, in_16_bits: bool) -> __m256i {
    // SAFETY: the caller's promise of AVX2.
    unsafe { add(_mm256_blend_epi32::<0b1100_1100>(a, b), _mm256_alignr_epi8::<8>(b, a), in_16_bits) }
}

#[inline(always)]
unsafe fn add(a: __m256i, b: __m256i, in_16_bits: bool) -> __m256i {
    // SAFETY: the caller's promise of AVX2.
    unsafe { if in_16_bits { a.add_16(b) } else { _mm256_add_epi32(a, b) } }
}
