//! Vector registers, for the kernels that must choose which values stay in them.

use crate::scalar::Lane;

/// # Safety
/// Every method needs the instruction set of the implementing type, and pointers that are valid for the lanes used.
pub(super) trait Vector: Copy {
    type Element: Lane;
    /// Picks the first few lanes.
    type Mask: Copy;
    const LANES: usize;

    unsafe fn first(lanes: usize) -> Self::Mask;
    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn load(from: *const Self::Element) -> Self;
    unsafe fn load_masked(from: *const Self::Element, mask: Self::Mask) -> Self;
    unsafe fn store(self, to: *mut Self::Element);
    unsafe fn store_masked(self, to: *mut Self::Element, mask: Self::Mask);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul_add(self, factor: Self, term: Self) -> Self;
}

/// Implements [`Vector`] from one expression for each method.
macro_rules! vector {
    ([$($generics:tt)*] $Vector:ty: $lanes:literal x $Element:ty, $Mask:ty;
     $(fn $name:ident($($parameters:tt)*) $(-> $output:ty)? = $body:expr;)*) => {
        impl<$($generics)*> Vector for $Vector {
            type Element = $Element;
            type Mask = $Mask;
            const LANES: usize = $lanes;
            $(
                #[inline(always)]
                #[allow(unused_unsafe)]
                unsafe fn $name($($parameters)*) $(-> $output)? {
                    // SAFETY: the trait's contract.
                    unsafe { $body }
                }
            )*
        }
    };
}

vector! {
    [T: Lane] [T; 4]: 4 x T, usize;
    fn first(lanes: usize) -> usize = lanes;
    fn splat(value: T) -> Self = [value; 4];
    fn load(from: *const T) -> Self = from.cast::<Self>().read();
    fn load_masked(from: *const T, mask: usize) -> Self = [0, 1, 2, 3].map(|lane| *from.add(lane.min(mask - 1)));
    fn store(self, to: *mut T) = to.cast::<Self>().write(self);
    fn store_masked(self, to: *mut T, mask: usize) = to.copy_from_nonoverlapping(self.as_ptr(), mask);
    fn add(self, other: Self) -> Self = [0, 1, 2, 3].map(|lane| self[lane] + other[lane]);
    fn mul_add(self, factor: Self, term: Self) -> Self = [0, 1, 2, 3].map(|lane| self[lane].mul_add(factor[lane], term[lane]));
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Vector;
    use std::arch::x86_64::*;

    vector! {
        [] __m512: 16 x f32, u16;
        fn first(lanes: usize) -> u16 = u16::MAX >> (16 - lanes);
        fn splat(value: f32) -> Self = _mm512_set1_ps(value);
        fn load(from: *const f32) -> Self = _mm512_loadu_ps(from);
        fn load_masked(from: *const f32, mask: u16) -> Self = _mm512_maskz_loadu_ps(mask, from);
        fn store(self, to: *mut f32) = _mm512_storeu_ps(to, self);
        fn store_masked(self, to: *mut f32, mask: u16) = _mm512_mask_storeu_ps(to, mask, self);
        fn add(self, other: Self) -> Self = _mm512_add_ps(self, other);
        fn mul_add(self, factor: Self, term: Self) -> Self = _mm512_fmadd_ps(self, factor, term);
    }

    vector! {
        [] __m512d: 8 x f64, u8;
        fn first(lanes: usize) -> u8 = u8::MAX >> (8 - lanes);
        fn splat(value: f64) -> Self = _mm512_set1_pd(value);
        fn load(from: *const f64) -> Self = _mm512_loadu_pd(from);
        fn load_masked(from: *const f64, mask: u8) -> Self = _mm512_maskz_loadu_pd(mask, from);
        fn store(self, to: *mut f64) = _mm512_storeu_pd(to, self);
        fn store_masked(self, to: *mut f64, mask: u8) = _mm512_mask_storeu_pd(to, mask, self);
        fn add(self, other: Self) -> Self = _mm512_add_pd(self, other);
        fn mul_add(self, factor: Self, term: Self) -> Self = _mm512_fmadd_pd(self, factor, term);
    }

    vector! {
        [] __m256: 8 x f32, __m256i;
        fn first(lanes: usize) -> __m256i =
            _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        fn splat(value: f32) -> Self = _mm256_set1_ps(value);
        fn load(from: *const f32) -> Self = _mm256_loadu_ps(from);
        fn load_masked(from: *const f32, mask: __m256i) -> Self = _mm256_maskload_ps(from, mask);
        fn store(self, to: *mut f32) = _mm256_storeu_ps(to, self);
        fn store_masked(self, to: *mut f32, mask: __m256i) = _mm256_maskstore_ps(to, mask, self);
        fn add(self, other: Self) -> Self = _mm256_add_ps(self, other);
        fn mul_add(self, factor: Self, term: Self) -> Self = _mm256_fmadd_ps(self, factor, term);
    }

    vector! {
        [] __m256d: 4 x f64, __m256i;
        fn first(lanes: usize) -> __m256i =
            _mm256_cmpgt_epi64(_mm256_set1_epi64x(lanes as i64), _mm256_setr_epi64x(0, 1, 2, 3));
        fn splat(value: f64) -> Self = _mm256_set1_pd(value);
        fn load(from: *const f64) -> Self = _mm256_loadu_pd(from);
        fn load_masked(from: *const f64, mask: __m256i) -> Self = _mm256_maskload_pd(from, mask);
        fn store(self, to: *mut f64) = _mm256_storeu_pd(to, self);
        fn store_masked(self, to: *mut f64, mask: __m256i) = _mm256_maskstore_pd(to, mask, self);
        fn add(self, other: Self) -> Self = _mm256_add_pd(self, other);
        fn mul_add(self, factor: Self, term: Self) -> Self = _mm256_fmadd_pd(self, factor, term);
    }
}
