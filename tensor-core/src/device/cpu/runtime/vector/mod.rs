//! SIMD vectors behind one trait, for kernels that must choose which values stay in registers.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::Bf16Pairs;

use super::simd::InstructionSet;
use crate::scalar::Lane;
use std::num::Wrapping;

/// A kernel on elements of type `T`, written once for every instruction set.
pub(crate) trait VectorKernel<T> {
    /// It must be `#[inline(always)]`, so that it is compiled for the instruction set of `V`.
    unsafe fn run<V: Vector<Element = T>>(&self);
}

/// An element type that [`VectorKernel`]s can run on.
pub(crate) trait Vectorizable: Lane {
    /// Runs `kernel` with the widest vectors of the current instruction set.
    ///
    /// # Safety
    /// As the kernel requires.
    #[inline]
    unsafe fn run(kernel: &impl VectorKernel<Self>) {
        // SAFETY: the caller's promise.
        unsafe { Self::run_on(InstructionSet::current(), kernel) }
    }

    /// As [`run`](Self::run), with a `set` that [`InstructionSet::current`] has returned.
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

impl Vectorizable for Wrapping<i64> {}
impl Vectorizable for Wrapping<i32> {}
impl Vectorizable for Wrapping<u8> {}

macro_rules! vectorizable_floats {
    ($($type:ty: $avx512:ident, $avx2:ident, $neon:ident;)*) => {$(
        impl Vectorizable for $type {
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
                        InstructionSet::Portable | InstructionSet::Neon => portable(kernel),
                    }
                }
            }

            #[cfg(target_arch = "aarch64")]
            #[inline]
            unsafe fn run_on(set: InstructionSet, kernel: &impl VectorKernel<Self>) {
                #[inline(never)]
                unsafe fn neon(kernel: &impl VectorKernel<$type>) {
                    // SAFETY: the caller's promise.
                    unsafe { kernel.run::<std::arch::aarch64::$neon>() }
                }
                // SAFETY: the caller's promise, and every AArch64 processor has NEON.
                unsafe { if set == InstructionSet::Neon { neon(kernel) } else { portable(kernel) } }
            }
        }
    )*};
}
vectorizable_floats! {
    f32: __m512, __m256, float32x4_t;
    f64: __m512d, __m256d, float64x2_t;
}

/// One SIMD register of [`LANES`](Self::LANES) elements.
///
/// # Safety
/// Every method needs the instruction set of the implementing type, and pointers that are valid for the lanes used.
pub(crate) trait Vector: Copy {
    type Element: Lane;
    /// Selects the first few lanes, for the end of a row.
    type Mask: Copy;
    const LANES: usize;
    const SET: InstructionSet;

    /// Selects from 1 to [`LANES`](Self::LANES) lanes.
    unsafe fn mask(lanes: usize) -> Self::Mask;
    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn load(from: *const Self::Element) -> Self;
    /// Reads only the selected lanes. The others are 0.
    unsafe fn load_masked(from: *const Self::Element, mask: Self::Mask) -> Self;
    unsafe fn store(self, to: *mut Self::Element);
    /// A non-temporal store to an aligned address. See [`cache::stream`](super::cache::stream).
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
    ([$($generics:tt)*] $set:ident $Vector:ty: $lanes:literal x $Element:ty, $Mask:ty;
     $(fn $name:ident($($parameters:tt)*) $(-> $output:ty)? = $body:expr;)*) => {
        impl<$($generics)*> Vector for $Vector {
            type Element = $Element;
            type Mask = $Mask;
            const LANES: usize = $lanes;
            const SET: InstructionSet = InstructionSet::$set;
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
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
use vector;

/// Builds an array of four lanes. `array::from_fn` is slow to compile and, unoptimised, to run.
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
    [T: Lane] Portable [T; 4]: 4 x T, usize;
    fn mask(lanes: usize) -> usize = lanes;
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
    fn mul_add(self, factor: Self, term: Self) -> Self = match const { cfg!(target_arch = "x86_64") && T::IS_FLOAT } {
        true => mul_add_by_calls(&self, &factor, &term),
        false => four!(|lane| self[lane].mul_add(factor[lane], term[lane])),
    };
}

/// Without FMA, each lane is a call to the C library. Inlining those gains nothing, and slows every user's build.
#[inline(never)]
fn mul_add_by_calls<T: Lane>(x: &[T; 4], factor: &[T; 4], term: &[T; 4]) -> [T; 4] {
    four!(|lane| x[lane].mul_add(factor[lane], term[lane]))
}
