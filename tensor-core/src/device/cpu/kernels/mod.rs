//! The CPU's kernels, and the helpers with which their threads fill an output.
//!
//! Inner loops see only contiguous runs of one type, and are compiled once for each instruction set ([`simd`](super::runtime::simd)).
//! [`tiles`] cuts other layouts into pieces that fit the cache, and [`transfer`] copies them into contiguous buffers.
//!
//! A helper of an inner loop must be inlined to take its instruction set. An unoptimised build has only one set, so
//! larger helpers are not inlined there, which keeps that build short.

pub(super) mod add_rows;
pub(super) mod attention;
pub(super) mod cat;
pub(super) mod complex;
pub(super) mod conv;
pub(super) mod cross_entropy;
pub(super) mod ctc;
pub(super) mod dropout;
pub(super) mod elementwise;
#[cfg(feature = "fft")]
pub(super) mod fft;
pub(super) mod generate;
pub(super) mod grid_sample;
pub(super) mod index;
mod lanes;
#[cfg(feature = "linalg")]
mod linalg;
mod map_runs;
pub(super) mod matmul;
pub(super) mod multi_tensor;
pub(super) mod norm;
pub(super) mod pool;
#[cfg(feature = "quantized")]
pub(super) mod quantized;
pub(super) mod randperm;
pub(super) mod recurrence;
pub(super) mod reduce;
pub(super) mod resample;
pub(super) mod rotary;
pub(super) mod rows;
pub(super) mod search;
mod segments;
pub(super) mod softmax;
pub(super) mod sparse;
mod staging;
mod tiles;
pub(super) mod transfer;

use crate::{
    device::{Array, Device, cpu::runtime::threads},
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes, checked_sizes},
};
use std::{mem::MaybeUninit, ops::Range, sync::OnceLock};

/// A pointer that a kernel's threads share. They read freely, and each writes only to a part of its own.
struct Shared<T>(*mut T);

// SAFETY: it is only an address. Each use of it says why that use is sound.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    fn start_of(array: &Array) -> Self {
        Self(array.start().cast())
    }

    #[inline(always)]
    fn at(&self, offset: isize) -> *mut T {
        self.0.wrapping_offset(offset)
    }

    /// # Safety
    /// The range is initialised, and nothing writes to it while the slice lives.
    #[inline(always)]
    unsafe fn read<'a>(&self, start: usize, length: usize) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0.add(start), length) }
    }

    /// # Safety
    /// The range is allocated, and nothing else uses it while the slice lives.
    #[inline(always)]
    unsafe fn write<'a>(&self, start: usize, length: usize) -> &'a mut [MaybeUninit<T>] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(start).cast(), length) }
    }
}

/// Allocates a contiguous array and fills it in parallel. `workload` is the number of work units and the cost of
/// each, as [`threads::split`] takes them, and `fill` writes the output of a range of units.
///
/// # Safety
/// `T` is the size of `dtype`, and for the ranges that it is given, `fill` writes every element once.
unsafe fn build<T>(
    sizes: Sizes,
    dtype: DType,
    workload: (usize, usize),
    fill: impl Fn(Range<usize>, &Shared<T>) + Sync,
) -> Result<Array> {
    /// Not generic, so that it is compiled once and not for every kernel.
    unsafe fn untyped(
        sizes: Sizes,
        dtype: DType,
        (units, cost): (usize, usize),
        fill: &(dyn Fn(Range<usize>, *mut u8) + Sync),
    ) -> Result<Array> {
        // SAFETY: the caller's promise.
        let out = unsafe { Array::uninit(Layout::contiguous(sizes), dtype, Device::Cpu)? };
        threads::split(units, cost, &|range| fill(range, out.start()));
        Ok(out)
    }
    // SAFETY: the caller's promise.
    unsafe { untyped(sizes, dtype, workload, &|range, start| fill(range, &Shared(start.cast()))) }
}

/// As [`build`], where `fill` may run out of memory.
unsafe fn try_build<T>(
    sizes: Sizes,
    dtype: DType,
    workload: (usize, usize),
    fill: impl Fn(Range<usize>, &Shared<T>) -> Result<()> + Sync,
) -> Result<Array> {
    let failure = OnceLock::new();
    // SAFETY: the caller's promise, and after a failure the output is dropped unread.
    let out =
        unsafe { build(sizes, dtype, workload, |range, out| _ = fill(range, out).map_err(|error| failure.set(error))) };
    failure.into_inner().map_or(out, Err)
}

/// An uninitialised temporary array from the caching allocator. Kernels access it only through pointers.
fn workspace(sizes: &[usize], dtype: DType) -> Result<Array> {
    // SAFETY: kernels write each element of it before they read that element or hand the array on.
    unsafe { Array::uninit(Layout::contiguous(checked_sizes(sizes)?), dtype, Device::Cpu) }
}

/// Stack space for staging, small enough to stay in the first-level cache.
#[repr(align(64))]
struct Scratch(MaybeUninit<[u8; Scratch::BYTES]>);

impl Scratch {
    const BYTES: usize = 16 << 10;

    #[inline(always)]
    const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}
