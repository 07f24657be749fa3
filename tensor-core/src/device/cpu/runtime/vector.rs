//! Vector registers, for the kernels that must choose which values stay in them.

use super::simd::InstructionSet;
use crate::scalar::Lane;
use std::num::Wrapping;

/// Work on `T`s, written once for any kind of vector.
pub(crate) trait VectorKernel<T> {
    /// It must be `#[inline(always)]`, so that it is compiled for the instruction set of `V`.
    unsafe fn run<V: Vector<Element = T>>(&self);
}

/// A type that [`VectorKernel`]s work on.
pub(crate) trait Packed: Lane {
    /// Runs `kernel` with the widest vectors of the current instruction set.
    ///
    /// # Safety
    /// As the kernel requires.
    #[inline]
    unsafe fn run(kernel: &impl VectorKernel<Self>) {
        // SAFETY: the caller's promise.
        unsafe { Self::run_on(InstructionSet::current(), kernel) }
    }

    /// As [`run`](Self::run), with a set that has been the current one.
    #[inline]
    unsafe fn run_on(_: InstructionSet, kernel: &impl VectorKernel<Self>) {
        // SAFETY: the caller's promise.
        unsafe { portable(kernel) }
    }
}

#[inline(never)]
unsafe fn portable<T: Lane>(kernel: &impl VectorKernel<T>) {
    // SAFETY: the caller's promise.
    unsafe { kernel.run::<[T; 4]>() }
}

impl Packed for Wrapping<i64> {}
impl Packed for Wrapping<i32> {}
impl Packed for Wrapping<u8> {}

macro_rules! packed_floats {
    ($($type:ty: $avx512:ident, $avx2:ident;)*) => {$(
        impl Packed for $type {
            #[cfg(target_arch = "x86_64")]
            #[inline]
            unsafe fn run_on(set: InstructionSet, kernel: &impl VectorKernel<Self>) {
                #[target_feature(enable = "avx512f,avx512dq")]
                unsafe fn avx512(kernel: &impl VectorKernel<$type>) {
                    // SAFETY: the caller's promise.
                    unsafe { kernel.run::<std::arch::x86_64::$avx512>() }
                }
                #[target_feature(enable = "avx2,fma,f16c")]
                unsafe fn avx2(kernel: &impl VectorKernel<$type>) {
                    // SAFETY: the caller's promise.
                    unsafe { kernel.run::<std::arch::x86_64::$avx2>() }
                }
                // SAFETY: the caller's promise, and the processor has that instruction set.
                unsafe {
                    match set {
                        InstructionSet::Avx512 if !cfg!(unoptimized) => avx512(kernel),
                        InstructionSet::Avx512 | InstructionSet::Avx2 => avx2(kernel),
                        InstructionSet::Portable => portable(kernel),
                    }
                }
            }
        }
    )*};
}
packed_floats! {
    f32: __m512, __m256;
    f64: __m512d, __m256d;
}

/// # Safety
/// Every method needs the instruction set of the implementing type, and pointers that are valid for the lanes used.
pub(crate) trait Vector: Copy {
    type Element: Lane;
    /// Picks the first few lanes.
    type Mask: Copy;
    const LANES: usize;

    unsafe fn first(lanes: usize) -> Self::Mask;
    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn load(from: *const Self::Element) -> Self;
    /// The other lanes are 0.
    unsafe fn load_masked(from: *const Self::Element, mask: Self::Mask) -> Self;
    unsafe fn store(self, to: *mut Self::Element);
    /// As `store`, to an aligned address and bypassing the cache. See [`finish_streaming`](super::cache::finish_streaming).
    unsafe fn stream(self, to: *mut Self::Element);
    unsafe fn store_masked(self, to: *mut Self::Element, mask: Self::Mask);
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn mul_add(self, factor: Self, term: Self) -> Self;
    unsafe fn sum(self) -> Self::Element;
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

/// As `array::from_fn`, which is slow to compile and, unoptimised, to run.
macro_rules! four {
    (|$lane:ident| $value:expr) => {
        four!($lane, $value, 0 1 2 3)
    };
    ($lane:ident, $value:expr, $($number:literal)*) => {
        [$({
            let $lane: usize = $number;
            $value
        }),*]
    };
}

vector! {
    [T: Lane] [T; 4]: 4 x T, usize;
    fn first(lanes: usize) -> usize = lanes;
    fn splat(value: T) -> Self = [value; 4];
    fn load(from: *const T) -> Self = from.cast::<Self>().read();
    fn load_masked(from: *const T, mask: usize) -> Self = four!(|lane| if lane < mask { *from.add(lane) } else { T::of(0.0) });
    fn sum(self) -> T = (self[0] + self[2]) + (self[1] + self[3]);
    fn store(self, to: *mut T) = to.cast::<Self>().write(self);
    fn stream(self, to: *mut T) = to.cast::<Self>().write(self);
    fn store_masked(self, to: *mut T, mask: usize) = to.copy_from_nonoverlapping(self.as_ptr(), mask);
    fn add(self, other: Self) -> Self = four!(|lane| self[lane] + other[lane]);
    fn sub(self, other: Self) -> Self = four!(|lane| self[lane] - other[lane]);
    fn mul(self, other: Self) -> Self = four!(|lane| self[lane] * other[lane]);
    fn mul_add(self, factor: Self, term: Self) -> Self = four!(|lane| self[lane].mul_add(factor[lane], term[lane]));
}

#[cfg(all(target_arch = "x86_64", not(unoptimized)))]
pub(crate) use x86::Pairs;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Vector;
    use std::{arch::x86_64::*, mem::transmute};

    vector! {
        [] __m512: 16 x f32, u16;
        fn first(lanes: usize) -> u16 = u16::MAX >> (16 - lanes);
        fn splat(value: f32) -> Self = _mm512_set1_ps(value);
        fn load(from: *const f32) -> Self = _mm512_loadu_ps(from);
        fn load_masked(from: *const f32, mask: u16) -> Self = _mm512_maskz_loadu_ps(mask, from);
        fn store(self, to: *mut f32) = _mm512_storeu_ps(to, self);
        fn stream(self, to: *mut f32) = _mm512_stream_ps(to, self);
        fn store_masked(self, to: *mut f32, mask: u16) = _mm512_mask_storeu_ps(to, mask, self);
        fn add(self, other: Self) -> Self = _mm512_add_ps(self, other);
        fn sub(self, other: Self) -> Self = _mm512_sub_ps(self, other);
        fn mul(self, other: Self) -> Self = _mm512_mul_ps(self, other);
        fn sum(self) -> f32 = _mm512_reduce_add_ps(self);
        fn mul_add(self, factor: Self, term: Self) -> Self = _mm512_fmadd_ps(self, factor, term);
    }

    /// As `__m512`, but each lane of a factor in `mul_add` is two `bf16`, and both products are added.
    #[derive(Clone, Copy)]
    #[cfg_attr(unoptimized, allow(dead_code))]
    pub(crate) struct Pairs(__m512);

    vector! {
        [] Pairs: 16 x f32, u16;
        fn first(lanes: usize) -> u16 = __m512::first(lanes);
        fn splat(value: f32) -> Self = Self(Vector::splat(value));
        fn load(from: *const f32) -> Self = Self(Vector::load(from));
        fn load_masked(from: *const f32, mask: u16) -> Self = Self(Vector::load_masked(from, mask));
        fn store(self, to: *mut f32) = self.0.store(to);
        fn stream(self, to: *mut f32) = self.0.stream(to);
        fn store_masked(self, to: *mut f32, mask: u16) = self.0.store_masked(to, mask);
        fn add(self, other: Self) -> Self = Self(self.0.add(other.0));
        fn sub(self, other: Self) -> Self = Self(self.0.sub(other.0));
        fn mul(self, other: Self) -> Self = Self(self.0.mul(other.0));
        fn sum(self) -> f32 = self.0.sum();
        fn mul_add(self, factor: Self, term: Self) -> Self =
            Self(_mm512_dpbf16_ps(term.0, transmute::<__m512, __m512bh>(self.0), transmute::<__m512, __m512bh>(factor.0)));
    }

    vector! {
        [] __m512d: 8 x f64, u8;
        fn first(lanes: usize) -> u8 = u8::MAX >> (8 - lanes);
        fn splat(value: f64) -> Self = _mm512_set1_pd(value);
        fn load(from: *const f64) -> Self = _mm512_loadu_pd(from);
        fn load_masked(from: *const f64, mask: u8) -> Self = _mm512_maskz_loadu_pd(mask, from);
        fn store(self, to: *mut f64) = _mm512_storeu_pd(to, self);
        fn stream(self, to: *mut f64) = _mm512_stream_pd(to, self);
        fn store_masked(self, to: *mut f64, mask: u8) = _mm512_mask_storeu_pd(to, mask, self);
        fn add(self, other: Self) -> Self = _mm512_add_pd(self, other);
        fn sub(self, other: Self) -> Self = _mm512_sub_pd(self, other);
        fn mul(self, other: Self) -> Self = _mm512_mul_pd(self, other);
        fn sum(self) -> f64 = _mm512_reduce_add_pd(self);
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
        fn stream(self, to: *mut f32) = _mm256_stream_ps(to, self);
        fn store_masked(self, to: *mut f32, mask: __m256i) = _mm256_maskstore_ps(to, mask, self);
        fn add(self, other: Self) -> Self = _mm256_add_ps(self, other);
        fn sub(self, other: Self) -> Self = _mm256_sub_ps(self, other);
        fn mul(self, other: Self) -> Self = _mm256_mul_ps(self, other);
        fn sum(self) -> f32 =
            transmute::<__m128, [f32; 4]>(_mm_add_ps(_mm256_castps256_ps128(self), _mm256_extractf128_ps::<1>(self))).sum();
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
        fn stream(self, to: *mut f64) = _mm256_stream_pd(to, self);
        fn store_masked(self, to: *mut f64, mask: __m256i) = _mm256_maskstore_pd(to, mask, self);
        fn add(self, other: Self) -> Self = _mm256_add_pd(self, other);
        fn sub(self, other: Self) -> Self = _mm256_sub_pd(self, other);
        fn mul(self, other: Self) -> Self = _mm256_mul_pd(self, other);
        fn sum(self) -> f64 = transmute::<Self, [f64; 4]>(self).sum();
        fn mul_add(self, factor: Self, term: Self) -> Self = _mm256_fmadd_pd(self, factor, term);
    }
}
