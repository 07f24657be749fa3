//! Elements that are stored in 16 bits, and computed with in vectors of `f32`.

use super::vector::Vector;
use crate::{dtype::Element, scalar::Lane};
use half::{bf16, f16};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::mem::transmute_copy;

/// The most lanes of any vector of `f32`.
pub(crate) const WIDEST: usize = 16;

/// # Safety
/// The methods on vectors are as those of [`Vector`].
pub(crate) trait Half: Element {
    fn widened(self) -> f32;
    fn rounded(value: f32) -> Self;

    unsafe fn widen<V: Vector<Element = f32>>(from: *const Self) -> V;
    unsafe fn round<V: Vector<Element = f32>>(vector: V, to: *mut Self);
}

/// Defines the methods on vectors, from what they do with AVX-512 and with AVX2 and F16C.
macro_rules! on_vectors {
    (widen(|$from:ident| $widen16:expr, $widen8:expr); round(|$vector:ident| $round16:expr, $round8:expr);) => {
        #[inline(always)]
        unsafe fn widen<V: Vector<Element = f32>>($from: *const Self) -> V {
            // SAFETY: the caller's promise, and a vector is its lanes.
            unsafe {
                match V::LANES {
                    #[cfg(target_arch = "x86_64")]
                    16 => transmute_copy(&{
                        let $from = _mm256_loadu_si256($from.cast());
                        $widen16
                    }),
                    #[cfg(target_arch = "x86_64")]
                    8 => transmute_copy(&{
                        let $from = _mm_loadu_si128($from.cast());
                        $widen8
                    }),
                    _ => transmute_copy(&$from.cast::<[Self; 4]>().read().map(Self::widened)),
                }
            }
        }

        #[inline(always)]
        unsafe fn round<V: Vector<Element = f32>>(vector: V, to: *mut Self) {
            // SAFETY: as for `widen`.
            unsafe {
                match V::LANES {
                    #[cfg(target_arch = "x86_64")]
                    16 => _mm256_storeu_si256(to.cast(), {
                        let $vector: __m512 = transmute_copy(&vector);
                        $round16
                    }),
                    #[cfg(target_arch = "x86_64")]
                    8 => _mm_storeu_si128(to.cast(), {
                        let $vector: __m256 = transmute_copy(&vector);
                        $round8
                    }),
                    _ => to.cast::<[Self; 4]>().write(transmute_copy::<V, [f32; 4]>(&vector).map(Self::rounded)),
                }
            }
        }
    };
}

/// The bit that keeps a NaN one, when its lower half is dropped.
const QUIET: i32 = 1 << 22;

impl Half for bf16 {
    #[inline(always)]
    fn widened(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    /// As `bf16::from_f32`, with no branch.
    #[inline(always)]
    fn rounded(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = if value.is_nan() { bits | QUIET as u32 } else { bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) };
        Self::from_bits((rounded >> 16) as u16)
    }

    on_vectors! {
        widen(|bits|
            _mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(bits)),
            _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(bits)));
        round(|values| {
            let (bits, splat) = (_mm512_castps_si512(values), _mm512_set1_epi32);
            let is_odd = _mm512_test_epi32_mask(bits, splat(1 << 16));
            let is_nan = _mm512_cmpunord_ps_mask(values, values);
            let rounded = _mm512_mask_add_epi32(_mm512_add_epi32(bits, splat(0x7FFF)), is_odd, bits, splat(0x8000));
            _mm512_cvtepi32_epi16(_mm512_srli_epi32::<16>(_mm512_mask_or_epi32(rounded, is_nan, bits, splat(QUIET))))
        }, {
            let (bits, splat) = (_mm256_castps_si256(values), _mm256_set1_epi32);
            let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), splat(1));
            let is_nan = _mm256_cmp_ps::<_CMP_UNORD_Q>(values, values);
            let rounded = _mm256_add_epi32(_mm256_add_epi32(bits, splat(0x7FFF)), odd);
            let chosen = _mm256_blendv_epi8(rounded, _mm256_or_si256(bits, splat(QUIET)), _mm256_castps_si256(is_nan));
            let upper = _mm256_srli_epi32::<16>(chosen);
            _mm_packus_epi32(_mm256_castsi256_si128(upper), _mm256_extracti128_si256::<1>(upper))
        });
    }
}

impl Half for f16 {
    #[inline(always)]
    fn widened(self) -> f32 {
        self.to_f32()
    }

    #[inline(always)]
    fn rounded(value: f32) -> Self {
        Self::from_f32(value)
    }

    on_vectors! {
        widen(|bits| _mm512_cvtph_ps(bits), _mm256_cvtph_ps(bits));
        round(|values|
            _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(values),
            _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(values));
    }
}

/// How an operand that is computed with as `T` lies in memory: as `T`, or as a [`Half`].
///
/// # Safety
/// As for [`Vector`].
pub(crate) trait Stored<T>: Copy {
    unsafe fn load<V: Vector<Element = T>>(from: *const Self) -> V;
    /// The other lanes are 0.
    unsafe fn load_first<V: Vector<Element = T>>(from: *const Self, lanes: usize) -> V;
}

impl<T: Lane> Stored<T> for T {
    #[inline(always)]
    unsafe fn load<V: Vector<Element = T>>(from: *const T) -> V {
        // SAFETY: the caller's promise.
        unsafe { V::load(from) }
    }

    #[inline(always)]
    unsafe fn load_first<V: Vector<Element = T>>(from: *const T, lanes: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe { V::load_masked(from, V::first(lanes)) }
    }
}

macro_rules! stored_halves {
    ($($Half:ty),*) => {$(
        impl Stored<f32> for $Half {
            #[inline(always)]
            unsafe fn load<V: Vector<Element = f32>>(from: *const Self) -> V {
                // SAFETY: the caller's promise.
                unsafe { Self::widen(from) }
            }

            #[inline(always)]
            unsafe fn load_first<V: Vector<Element = f32>>(from: *const Self, lanes: usize) -> V {
                let mut padded = [Self::ZERO; WIDEST];
                // SAFETY: the caller's promise, and no vector has more lanes.
                unsafe {
                    padded.as_mut_ptr().copy_from_nonoverlapping(from, lanes);
                    Self::widen(padded.as_ptr())
                }
            }
        }
    )*};
}
stored_halves!(f16, bf16);
