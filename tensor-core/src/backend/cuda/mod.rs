//! The CUDA back end.
//!
//! Kernels are CUDA C++ in `kernels/`. A [`launch`] specialises one, and compiles it on first use. Elementwise ops,
//! copies and reductions are all a [`pass`], whose body is [`print`]ed from the op table. No kernel adds floats
//! atomically, so results are the same from run to run.

mod conv;
mod elementwise;
mod generate;
mod index;
mod launch;
mod matmul;
mod norm;
mod pass;
mod pool;
mod print;
mod rows;
mod team;
mod transfer;
mod walk;

pub(super) use transfer::transfer;

use super::{
    Backend, Convolution, Ending, Formula, Input, Kernel, Norm, PoolOp, Reduction, RowOp, Sequence, Softmax, Windows,
    Write,
};
use crate::{
    dtype::DType,
    error::Result,
    gpu::Gpu,
    layout::{AxisSet, Layout, Sizes, checked_sizes},
    storage::{Array, Device},
};

impl Backend for Gpu {
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::map(self, formula, compute, operands, out) }
    }

    unsafe fn fuse(&self, kernel: &Kernel<'_>, endings: &[Ending]) -> Result<Vec<Array>> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::fuse(self, kernel, endings) }
    }

    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::copy(self, source, out, window) }
    }

    fn reduce(&self, reduction: Reduction, x: &Array, axes: AxisSet, sizes: Sizes, ending: Ending) -> Result<Array> {
        elementwise::reduce(self, reduction, x, axes, sizes, ending)
    }

    fn rows(&self, op: RowOp, x: &Array) -> Result<Array> {
        rows::rows(self, op, x)
    }

    fn operand_type(&self, dtype: DType) -> DType {
        dtype
    }

    fn softmax(&self, kind: Softmax, x: &Array) -> Result<Array> {
        norm::softmax(self, kind, x)
    }

    fn matmul(&self, left: &Array, right: &Array, dtype: DType) -> Result<Array> {
        matmul::matmul(self, left, right, dtype)
    }

    unsafe fn redo_skipping_zeros(
        &self,
        left: &Array,
        right: &Array,
        on_both_sides: bool,
        product: &Array,
    ) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { matmul::redo_skipping_zeros(self, left, right, on_both_sides, product) }
    }

    fn convolve(&self, convolution: Convolution, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
        conv::convolve(self, convolution, x, weight, bias)
    }

    fn weight_gradient(&self, convolution: Convolution, x: &Array, gradient: &Array) -> Result<Array> {
        conv::weight_gradient(self, convolution, x, gradient)
    }

    fn input_gradient(
        &self,
        convolution: Convolution,
        weight: &Array,
        gradient: &Array,
        plane: [usize; 2],
    ) -> Result<Array> {
        conv::input_gradient(self, convolution, weight, gradient, plane)
    }

    fn pool(&self, op: PoolOp, x: &Array, windows: [Windows; 2]) -> Result<Array> {
        pool::pool(self, op, x, windows)
    }

    fn normalize(&self, norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
        norm::normalize(self, norm, x, weight, bias)
    }

    fn normalize_gradients(
        &self,
        norm: Norm,
        x: &Array,
        weight: &Array,
        moments: &Array,
        g: &Array,
    ) -> Result<[Array; 2]> {
        norm::gradients(self, norm, x, weight, moments, g)
    }

    fn find_out_of_range(&self, index: &Array, size: usize) -> Result<Option<i64>> {
        index::find_out_of_range(self, index, size)
    }

    fn gather(&self, x: &Array, axis: usize, index: &Array) -> Result<Array> {
        index::gather(self, x, axis, index)
    }

    unsafe fn scatter(&self, write: Write, out: &Array, axis: usize, index: &Array, source: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { index::scatter(self, write, out, axis, index, source) }
    }

    fn positions(&self, mask: &Array) -> Result<Array> {
        index::positions(self, mask)
    }

    fn generate(&self, sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array> {
        generate::generate(self, sequence, sizes, dtype)
    }
}

/// A contiguous array for a kernel to fill.
fn output(gpu: &Gpu, sizes: &[usize], dtype: DType) -> Result<Array> {
    // SAFETY: the host never reads a GPU's memory in place, and each kernel writes all of its output.
    unsafe { Array::uninit(Layout::contiguous(checked_sizes(sizes)?), dtype, Device::Cuda(gpu.number())) }
}

/// The type in which elements are moved unchanged. All dtypes of one size share their kernels.
fn moved_as(dtype: DType) -> DType {
    match dtype.itemsize() {
        1 => DType::U8,
        2 => DType::F16,
        4 => DType::I32,
        _ => DType::I64,
    }
}

/// The bytes that one instruction can load.
const PACK_BYTES: usize = 16;

/// How many elements of `dtype` to load at once, from contiguous `arrays` that are made of lines of `length`.
fn pack_width(dtype: DType, length: usize, arrays: &[&Array]) -> usize {
    let width = PACK_BYTES / dtype.itemsize();
    let is_aligned = arrays.iter().all(|array| array.start().addr().is_multiple_of(PACK_BYTES));
    if is_aligned && length.is_multiple_of(width) { width } else { 1 }
}
