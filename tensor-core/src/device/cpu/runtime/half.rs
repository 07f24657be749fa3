//! Conversions between `f32` and the half types, `f16` and `bf16`, which kernels compute with as `f32`.

use super::{simd::InstructionSet, vector::Vector};
use crate::{dtype::Element, scalar::Lane};
use half::{bf16, f16};
#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::mem::transmute_copy;

/// The most lanes of any vector of `f32`.
pub(crate) const WIDEST: usize = 16;

/// `f16` or `bf16`.
///
/// # Safety
/// `widen` and `round` have the conditions of [`Vector::load`] and [`Vector::store`].
pub(crate) trait Half: Element {
    fn widened(self) -> f32;
    /// Rounds to the nearest, and ties to even.
    fn rounded(value: f32) -> Self;

    /// Loads a vector's worth of halves.
    unsafe fn widen<V: Vector<Element = f32>>(from: *const Self) -> V;
    /// Stores a vector as halves.
    unsafe fn round<V: Vector<Element = f32>>(vector: V, to: *mut Self);
}

/// [`Half::widen`] for the portable vector, which is an array of four.
#[inline(always)]
unsafe fn widen_lanes<H: Half, V: Vector<Element = f32>>(from: *const H) -> V {
    assert!(V::SET == InstructionSet::Portable);
    // SAFETY: the caller's promise.
    unsafe { transmute_copy(&from.cast::<[H; 4]>().read().map(H::widened)) }
}

/// [`Half::round`] for any vector, a lane at a time.
#[inline(always)]
unsafe fn round_lanes<H: Half, V: Vector<Element = f32>>(vector: V, to: *mut H) {
    for lane in 0..V::LANES {
        // SAFETY: the caller's promise, and a vector is laid out as an array of its lanes.
        unsafe { to.add(lane).write(H::rounded((&raw const vector).cast::<f32>().add(lane).read())) };
    }
}

/// The quiet bit of an `f32` NaN. With it set, a NaN stays a NaN when its low 16 bits are dropped.
const QUIET: i32 = 1 << 22;

impl Half for bf16 {
    #[inline(always)]
    fn widened(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    /// Equals `bf16::from_f32`, but has no branch, so loops over it vectorise.
    #[inline(always)]
    fn rounded(value: f32) -> Self {
        let bits = value.to_bits();
        let rounded = if value.is_nan() { bits | QUIET as u32 } else { bits.wrapping_add(0x7FFF + (bits >> 16 & 1)) };
        Self::from_bits((rounded >> 16) as u16)
    }

    #[inline(always)]
    unsafe fn widen<V: Vector<Element = f32>>(from: *const Self) -> V {
        // SAFETY: the caller's promise, and each arm makes the bits of its set's vector.
        unsafe {
            match V::SET {
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512 => {
                    transmute_copy(&_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
                }
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2 => {
                    transmute_copy(&_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))))
                }
                #[cfg(target_arch = "aarch64")]
                InstructionSet::Neon => transmute_copy(&vshll_n_u16::<16>(vld1_u16(from.cast()))),
                _ => widen_lanes(from),
            }
        }
    }

    #[inline(always)]
    unsafe fn round<V: Vector<Element = f32>>(vector: V, to: *mut Self) {
        // SAFETY: the caller's promise, and `V` is the vector of its set.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if V::SET == InstructionSet::Avx512 {
                let values: __m512 = transmute_copy(&vector);
                let (bits, splat) = (_mm512_castps_si512(values), _mm512_set1_epi32);
                let is_odd = _mm512_test_epi32_mask(bits, splat(1 << 16));
                let is_nan = _mm512_cmpunord_ps_mask(values, values);
                let rounded = _mm512_mask_add_epi32(_mm512_add_epi32(bits, splat(0x7FFF)), is_odd, bits, splat(0x8000));
                let high = _mm512_srli_epi32::<16>(_mm512_mask_or_epi32(rounded, is_nan, bits, splat(QUIET)));
                return _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(high));
            }
            round_lanes(vector, to);
        }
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

    #[inline(always)]
    unsafe fn widen<V: Vector<Element = f32>>(from: *const Self) -> V {
        // SAFETY: the caller's promise, and each arm makes its set's vector.
        unsafe {
            match V::SET {
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512 => transmute_copy(&_mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2 => transmute_copy(&_mm256_cvtph_ps(_mm_loadu_si128(from.cast()))),
                #[cfg(target_arch = "aarch64")]
                InstructionSet::Neon => transmute_copy(&vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from.cast())))),
                _ => widen_lanes(from),
            }
        }
    }

    #[inline(always)]
    unsafe fn round<V: Vector<Element = f32>>(vector: V, to: *mut Self) {
        // SAFETY: the caller's promise, and `V` is the vector of its set.
        unsafe {
            match V::SET {
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx512 => _mm256_storeu_si256(
                    to.cast(),
                    _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(transmute_copy(&vector)),
                ),
                #[cfg(target_arch = "x86_64")]
                InstructionSet::Avx2 => {
                    _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(transmute_copy(&vector)))
                }
                #[cfg(target_arch = "aarch64")]
                InstructionSet::Neon => {
                    vst1_u16(to.cast(), vreinterpret_u16_f16(vcvt_f16_f32(transmute_copy(&vector))))
                }
                _ => round_lanes(vector, to),
            }
        }
    }
}

/// An element type that loads into vectors of `T`: `T` itself, or a [`Half`] if `T` is `f32`.
///
/// # Safety
/// As for [`Vector`].
pub(crate) trait LoadAs<T>: Copy {
    unsafe fn load<V: Vector<Element = T>>(from: *const Self) -> V;
    /// Reads only the first `lanes`. The others are 0.
    unsafe fn load_first<V: Vector<Element = T>>(from: *const Self, lanes: usize) -> V;
}

impl<T: Lane> LoadAs<T> for T {
    #[inline(always)]
    unsafe fn load<V: Vector<Element = T>>(from: *const T) -> V {
        // SAFETY: the caller's promise.
        unsafe { V::load(from) }
    }

    #[inline(always)]
    unsafe fn load_first<V: Vector<Element = T>>(from: *const T, lanes: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe { V::load_masked(from, V::mask(lanes)) }
    }
}

macro_rules! load_halves_as_f32 {
    ($($Half:ty),*) => {$(
        impl LoadAs<f32> for $Half {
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
load_halves_as_f32!(f16, bf16);
