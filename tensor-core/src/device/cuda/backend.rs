//! Which kernel serves each request on a GPU.

use super::{
    kernels::{conv, elementwise, generate, index, matmul, norm, pool, rows},
    runtime::Gpu,
};
use crate::{
    device::{
        Array, Backend, Conv2d, Epilogue, Formula, FusedKernel, Input, Norm, PoolOp, Reduction, RowOp, Sequence,
        Softmax, Windows, Write,
    },
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes},
};

impl Backend for Gpu {
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::map(self, formula, compute, operands, out) }
    }

    unsafe fn fuse(&self, kernel: &FusedKernel<'_>, epilogues: &[Epilogue]) -> Result<Vec<Array>> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::fuse(self, kernel, epilogues) }
    }

    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::copy(self, source, out, window) }
    }

    fn reduce(
        &self,
        reduction: Reduction,
        x: &Array,
        axes: AxisSet,
        sizes: Sizes,
        epilogue: Epilogue,
    ) -> Result<Array> {
        elementwise::reduce(self, reduction, x, axes, sizes, epilogue)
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

    fn convolve(&self, convolution: Conv2d, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
        conv::convolve(self, convolution, x, weight, bias)
    }

    fn weight_gradient(&self, convolution: Conv2d, x: &Array, gradient: &Array) -> Result<Array> {
        conv::weight_gradient(self, convolution, x, gradient)
    }

    fn input_gradient(
        &self,
        convolution: Conv2d,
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
