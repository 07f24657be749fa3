//! [`Words`] for AVX2, and for AVX-512 with or without VNNI.

#![cfg_attr(unoptimized, allow(dead_code, reason = "an unoptimised build stops at AVX2"))]

mod untransposed;

use super::{FIFTH_BITS, LOW_NIBBLES, Rows, SIGN_BITS, SPREADER, Words, WordsKernel, methods};
use std::{arch::x86_64::*, mem::transmute};
use untransposed::Untransposed;

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) unsafe fn run_avx2(kernel: &impl WordsKernel) {
    // SAFETY: the caller's promise.
    unsafe { kernel.run::<__m256i>() }
}

pub(super) unsafe fn run_avx512(kernel: &impl WordsKernel) {
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
    unsafe fn with_vnni(kernel: &impl WordsKernel) {
        // SAFETY: the caller's promise.
        unsafe { kernel.run::<Avx512<true>>() }
    }
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    unsafe fn without_vnni(kernel: &impl WordsKernel) {
        // SAFETY: the caller's promise.
        unsafe { kernel.run::<Avx512<false>>() }
    }
    // SAFETY: the caller's promise, which includes AVX-512.
    unsafe { if is_x86_feature_detected!("avx512vnni") { with_vnni(kernel) } else { without_vnni(kernel) } }
}

/// Transposes the 4 by 4 words in each 128-bit part of four vectors.
macro_rules! transpose {
    ($rows:expr, $low_32:ident, $high_32:ident, $low_64:ident, $high_64:ident) => {{
        let [a, b, c, d] = $rows;
        let [ab_low, ab_high, cd_low, cd_high] = [$low_32(a, b), $high_32(a, b), $low_32(c, d), $high_32(c, d)];
        [$low_64(ab_low, cd_low), $high_64(ab_low, cd_low), $low_64(ab_high, cd_high), $high_64(ab_high, cd_high)]
    }};
}

/// How many pairs of products by codes of so many `bits` can be added without overflowing 16 bits.
#[inline(always)]
fn pairs_in_16_bits(bits: u32) -> usize {
    i16::MAX as usize / (2 * 127 * ((1 << bits) - 1))
}

/// The instructions that multiply bytes without VNNI.
///
/// # Safety
/// As for [`Words`].
trait PairProducts: Words {
    unsafe fn splat(word: u32) -> Self;
    /// Multiplies unsigned bytes by those of `x`, and adds each pair of products into 16 bits.
    unsafe fn pair_products(self, x: [i8; 4]) -> Self;
    unsafe fn add_16(self, other: Self) -> Self;
    /// Adds both halves of each word of `pairs` to this one's.
    unsafe fn add_widened(self, pairs: Self) -> Self;

    /// [`Words::dot`] for codes of fewer than 8 bits. It adds in 16 bits for as long as that cannot overflow.
    #[inline(always)]
    unsafe fn dot_by_pairs<const N: usize>(bits: u32, codes: &[Self; N], x: &[[i8; 4]; N], mut sum: Self) -> Self {
        let run = pairs_in_16_bits(bits);
        // SAFETY: the trait's contract.
        unsafe {
            let mut pairs = Self::splat(0);
            for step in 0..N {
                pairs = pairs.add_16(codes[step].pair_products(x[step]));
                if (step + 1).is_multiple_of(run) || step + 1 == N {
                    (sum, pairs) = (sum.add_widened(pairs), Self::splat(0));
                }
            }
        }
        sum
    }
}

#[inline(always)]
fn word(bytes: [i8; 4]) -> i32 {
    // SAFETY: the sizes are equal, and all bits are valid.
    unsafe { transmute(bytes) }
}

/// Row `row` in the low half, and the row four later in the high half.
#[inline(always)]
unsafe fn load_two(rows: Rows, row: usize) -> __m256i {
    // SAFETY: the caller's promise.
    unsafe { _mm256_loadu2_m128i(rows.row(row + 4), rows.row(row)) }
}

/// The first 16 bits of eight rows. Row `i` is read from `2 * i` bytes early, which puts those bits in their own lane.
#[inline(always)]
unsafe fn first_halves(rows: Rows) -> __m128i {
    // SAFETY: the caller's promise. The rows lie in one matrix, at least 16 bytes apart, so each read lies between
    // the first row's bits and the last one's.
    unsafe {
        macro_rules! blend {
            ($first:expr, $($row:literal)*) => {{
                let mut halves = $first;
                $(halves = _mm_blend_epi16::<{ 1 << $row }>(halves, _mm_loadu_si128(rows.row::<__m128i>($row).byte_sub(2 * $row)));)*
                halves
            }};
        }
        blend!(_mm_loadu_si128(rows.row(0)), 1 2 3 4 5 6 7)
    }
}

impl PairProducts for __m256i {
    methods! {
        fn splat(word: u32) -> Self = _mm256_set1_epi32(word.cast_signed());
        fn pair_products(self, x: [i8; 4]) -> Self = _mm256_maddubs_epi16(self, _mm256_set1_epi32(word(x)));
        fn add_16(self, other: Self) -> Self = _mm256_add_epi16(self, other);
        fn add_widened(self, pairs: Self) -> Self = _mm256_add_epi32(self, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    }
}

impl Words for __m256i {
    const LANES: usize = 8;
    type Floats = __m256;
    type ForOneRow = Untransposed;

    methods! {
        fn load_transposed(rows: Rows) -> [Self; 4] = transpose!(
            [load_two(rows, 0), load_two(rows, 1), load_two(rows, 2), load_two(rows, 3)],
            _mm256_unpacklo_epi32, _mm256_unpackhi_epi32, _mm256_unpacklo_epi64, _mm256_unpackhi_epi64
        );
        fn load_f16(rows: Rows) -> __m256 = _mm256_cvtph_ps(first_halves(rows));
        fn and(self, mask: u32) -> Self = _mm256_and_si256(self, Self::splat(mask));
        fn or(self, other: Self) -> Self = _mm256_or_si256(self, other);
        fn xor(self, mask: u32) -> Self = _mm256_xor_si256(self, Self::splat(mask));
        fn shl(self, bits: u32) -> Self = _mm256_sllv_epi32(self, Self::splat(bits));
        fn shr(self, bits: u32) -> Self = _mm256_srlv_epi32(self, Self::splat(bits));
        fn shr_signed(self, bits: u32) -> Self = _mm256_srav_epi32(self, Self::splat(bits));
        fn to_floats(self) -> __m256 = _mm256_cvtepi32_ps(self);
        fn spread_bits(self, vector: u32) -> Self = {
            let first_bytes = _mm256_broadcastsi128_si256(_mm_setr_epi32(0, 0x0404_0404, 0x0808_0808, 0x0C0C_0C0C));
            let repeated = _mm256_shuffle_epi8(self, first_bytes.or(Self::splat(vector / 2 * 0x0101_0101)));
            // `sign` keeps a 16 where the bit is set. Bit 7 counts as negative, so that byte starts as -16.
            let sixteens = if vector.is_multiple_of(2) { FIFTH_BITS } else { 0xF010_1010 };
            _mm256_sign_epi8(Self::splat(sixteens), repeated.and(0x0804_0201 << (vector % 2 * 4)))
        };
    }

    #[inline(always)]
    unsafe fn dot<const N: usize>(bits: u32, codes: &[Self; N], x: &[[i8; 4]; N], offset: i32) -> Self {
        // SAFETY: the trait's contract.
        unsafe {
            if bits < 8 {
                return Self::dot_by_pairs(bits, codes, x, _mm256_set1_epi32(offset));
            }
            // Two products of a whole unsigned byte could overflow 16 bits, so the weights' signs move to `x`.
            let mut sum = Self::splat(0);
            for step in 0..N {
                let signed = codes[step].xor(SIGN_BITS);
                let x = _mm256_sign_epi8(_mm256_set1_epi32(word(x[step])), signed);
                sum = sum.add_widened(_mm256_maddubs_epi16(_mm256_abs_epi8(signed), x));
            }
            sum
        }
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Avx512<const VNNI: bool>(__m512i);

/// Rows `row`, `row + 4`, `row + 8` and `row + 12`, from the lowest quarter to the highest.
#[inline(always)]
unsafe fn load_four(rows: Rows, row: usize) -> __m512i {
    // SAFETY: the caller's promise.
    unsafe { _mm512_inserti64x4::<1>(_mm512_castsi256_si512(load_two(rows, row)), load_two(rows, row + 8)) }
}

impl<const VNNI: bool> PairProducts for Avx512<VNNI> {
    methods! {
        fn splat(word: u32) -> Self = Self(_mm512_set1_epi32(word.cast_signed()));
        fn pair_products(self, x: [i8; 4]) -> Self = Self(_mm512_maddubs_epi16(self.0, _mm512_set1_epi32(word(x))));
        fn add_16(self, other: Self) -> Self = Self(_mm512_add_epi16(self.0, other.0));
        fn add_widened(self, pairs: Self) -> Self =
            Self(_mm512_add_epi32(self.0, _mm512_madd_epi16(pairs.0, _mm512_set1_epi16(1))));
    }
}

impl<const VNNI: bool> Words for Avx512<VNNI> {
    const LANES: usize = 16;
    type Floats = __m512;
    type ForOneRow = Self;

    methods! {
        fn load_transposed(rows: Rows) -> [Self; 4] = transmute::<[__m512i; 4], [Self; 4]>(transpose!(
            [load_four(rows, 0), load_four(rows, 1), load_four(rows, 2), load_four(rows, 3)],
            _mm512_unpacklo_epi32, _mm512_unpackhi_epi32, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64
        ));
        fn load_f16(rows: Rows) -> __m512 = _mm512_cvtph_ps(transmute::<[u16; 16], __m256i>(rows.first_halves()));
        fn and(self, mask: u32) -> Self = Self(_mm512_and_si512(self.0, Self::splat(mask).0));
        fn or(self, other: Self) -> Self = Self(_mm512_or_si512(self.0, other.0));
        fn xor(self, mask: u32) -> Self = Self(_mm512_xor_si512(self.0, Self::splat(mask).0));
        fn shl(self, bits: u32) -> Self = Self(_mm512_sllv_epi32(self.0, Self::splat(bits).0));
        fn shr(self, bits: u32) -> Self = Self(_mm512_srlv_epi32(self.0, Self::splat(bits).0));
        fn shr_signed(self, bits: u32) -> Self = Self(_mm512_srav_epi32(self.0, Self::splat(bits).0));
        fn to_floats(self) -> __m512 = _mm512_cvtepi32_ps(self.0);
        fn spread_bits(self, vector: u32) -> Self =
            Self(_mm512_mullo_epi32(self.shr(4 * vector).and(0xF).0, Self::splat(SPREADER).0)).and(FIFTH_BITS);
    }

    #[inline(always)]
    unsafe fn dot<const N: usize>(bits: u32, codes: &[Self; N], x: &[[i8; 4]; N], offset: i32) -> Self {
        // SAFETY: the trait's contract.
        unsafe {
            let mut sum = _mm512_set1_epi32(offset);
            if VNNI {
                for step in 0..N {
                    sum = _mm512_dpbusd_epi32(sum, codes[step].0, _mm512_set1_epi32(word(x[step])));
                }
                return Self(sum);
            }
            if bits < 8 {
                return Self::dot_by_pairs(bits, codes, x, Self(sum));
            }
            // Two products of a whole byte could overflow 16 bits, so each nibble is multiplied on its own.
            let (mut low, mut high) = (*codes, *codes);
            for step in 0..N {
                (low[step], high[step]) = (low[step].and(LOW_NIBBLES), high[step].shr(4).and(LOW_NIBBLES));
            }
            let high = Self::dot_by_pairs(4, &high, x, Self::splat(0)).shl(4);
            Self::dot_by_pairs(4, &low, x, Self(_mm512_add_epi32(sum, high.0)))
        }
    }
}
