//! The CPU back end.
//!
//! Inner loops see only contiguous runs of one type, and are compiled once for each instruction set ([`simd`]).
//! [`tiles`] cuts other layouts into pieces that fit the cache, and [`transfer`] stages those pieces.

mod band;
mod block;
mod cache;
mod conv;
mod fold;
mod generate;
mod half;
#[cfg(target_arch = "x86_64")]
mod half_loops;
mod half_sums;
mod index;
mod join;
mod loops;
mod machine;
mod map;
mod matmul;
mod norm;
mod pace;
mod panel;
mod pool;
mod reduce;
mod rows;
pub(crate) mod simd;
mod softmax;
pub(crate) mod threads;
mod tiles;
mod transfer;
mod vector;

pub(super) use loops::Loops;

use super::{
    Backend, Convolution, Ending, Formula, Input, Kernel, Norm, PoolOp, Reduction, RowOp, Sequence, Softmax, Windows,
    Write, copy::copy_parts,
};
use crate::{
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes, checked_sizes},
    storage::{Array, Device},
};
use std::{mem::MaybeUninit, ops::Range, sync::OnceLock};

pub(super) struct Cpu;

impl Backend for Cpu {
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { map::map(formula, compute, operands, out) };
        Ok(())
    }

    unsafe fn fuse(&self, kernel: &Kernel<'_>, endings: &[Ending]) -> Result<Vec<Array>> {
        // SAFETY: the contracts are the same.
        let sums = unsafe { machine::run(kernel)? };
        sums.into_iter().zip(endings).map(|(sum, ending)| ending.apply(sum)).collect()
    }

    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::copy(source, out, window) };
        Ok(())
    }

    unsafe fn concatenate(&self, parts: &[&Array], axis: usize, out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { if join::join_short_rows(parts, axis, out) { Ok(()) } else { copy_parts(self, parts, axis, out) } }
    }

    fn reduce(&self, reduction: Reduction, x: &Array, axes: AxisSet, sizes: Sizes, ending: Ending) -> Result<Array> {
        ending.apply(reduce::reduce(reduction, x, axes, sizes, ending.dtype.compute())?)
    }

    fn rows(&self, op: RowOp, x: &Array) -> Result<Array> {
        rows::rows(op, x)
    }

    fn operand_type(&self, dtype: DType) -> DType {
        dtype.compute()
    }

    fn softmax(&self, kind: Softmax, x: &Array) -> Result<Array> {
        softmax::softmax(kind, x)
    }

    fn matmul(&self, left: &Array, right: &Array, dtype: DType) -> Result<Array> {
        matmul::matmul(left, right, dtype)?.cast(dtype)
    }

    unsafe fn redo_skipping_zeros(
        &self,
        left: &Array,
        right: &Array,
        on_both_sides: bool,
        product: &Array,
    ) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { matmul::redo_skipping_zeros(left, right, on_both_sides, product) }
    }

    fn convolve(&self, convolution: Convolution, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
        conv::convolve(convolution, x, weight, bias)
    }

    fn weight_gradient(&self, convolution: Convolution, x: &Array, gradient: &Array) -> Result<Array> {
        conv::weight_gradient(convolution, x, gradient)
    }

    fn input_gradient(
        &self,
        convolution: Convolution,
        weight: &Array,
        gradient: &Array,
        plane: [usize; 2],
    ) -> Result<Array> {
        conv::input_gradient(convolution, weight, gradient, plane)
    }

    fn pool(&self, op: PoolOp, x: &Array, windows: [Windows; 2]) -> Result<Array> {
        pool::pool(op, x, windows)
    }

    fn normalize(&self, norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
        norm::normalize(norm, x, weight, bias)
    }

    fn normalize_gradients(
        &self,
        norm: Norm,
        x: &Array,
        weight: &Array,
        moments: &Array,
        g: &Array,
    ) -> Result<[Array; 2]> {
        norm::gradients(norm, x, weight, moments, g)
    }

    fn find_out_of_range(&self, index: &Array, size: usize) -> Result<Option<i64>> {
        index::find_out_of_range(index, size)
    }

    fn gather(&self, x: &Array, axis: usize, index: &Array) -> Result<Array> {
        index::gather(x, axis, index)
    }

    unsafe fn scatter(&self, write: Write, out: &Array, axis: usize, index: &Array, source: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { index::scatter(write, out, axis, index, source) };
        Ok(())
    }

    fn positions(&self, mask: &Array) -> Result<Array> {
        index::positions(mask)
    }

    fn generate(&self, sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array> {
        generate::generate(sequence, sizes, dtype)
    }
}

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

/// A new contiguous array, whose `units` pieces `fill` writes on as many threads as their `cost` is worth.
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

/// Uninitialised room from the cache of buffers, which a kernel reaches through pointers alone.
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
