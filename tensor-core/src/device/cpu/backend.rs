//! Which kernel serves each request on the CPU.

use super::kernels::{
    cat, conv,
    elementwise::{interpreter, map},
    generate, index, matmul, norm, pool, reduce, rows, softmax, transfer,
};
use crate::{
    device::{
        Array, Backend, Conv2d, Epilogue, Formula, FusedKernel, Input, Norm, PoolOp, Reduction, RowOp, Sequence,
        Softmax, Windows, Write, array::copy::copy_parts,
    },
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes},
};

pub(crate) struct Cpu;

impl Backend for Cpu {
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { map::map(formula, compute, operands, out) };
        Ok(())
    }

    unsafe fn fuse(&self, kernel: &FusedKernel<'_>, epilogues: &[Epilogue]) -> Result<Vec<Array>> {
        // SAFETY: the contracts are the same.
        let sums = unsafe { interpreter::run(kernel)? };
        sums.into_iter().zip(epilogues).map(|(sum, epilogue)| epilogue.apply(sum)).collect()
    }

    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::copy(source, out, window) };
        Ok(())
    }

    unsafe fn concatenate(&self, parts: &[&Array], axis: usize, out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { if cat::join_short_rows(parts, axis, out) { Ok(()) } else { copy_parts(self, parts, axis, out) } }
    }

    fn reduce(
        &self,
        reduction: Reduction,
        x: &Array,
        axes: AxisSet,
        sizes: Sizes,
        epilogue: Epilogue,
    ) -> Result<Array> {
        epilogue.apply(reduce::reduce(reduction, x, axes, sizes, epilogue.dtype.compute())?)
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

    fn convolve(&self, convolution: Conv2d, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
        conv::convolve(convolution, x, weight, bias)
    }

    fn weight_gradient(&self, convolution: Conv2d, x: &Array, gradient: &Array) -> Result<Array> {
        conv::weight_gradient(convolution, x, gradient)
    }

    fn input_gradient(
        &self,
        convolution: Conv2d,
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
