//! Matrix products. Floats go to cuBLAS, without a copy if their strides allow. Other dtypes multiply and reduce.

use super::{
    builder::{KernelBuilder, ReduceSpec},
    launch::{Launch, source},
    offset_calculator::OffsetCalculator,
    output,
};
use crate::{
    device::{
        Array, Input, Reduction,
        cuda::runtime::{Gpu, Matrices},
    },
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes, checked_sizes},
    scalar::Primitive,
};
use std::mem::take;

/// The most elements of a broadcast operand to materialise at once, unless a single matrix is larger.
const MAX_MATERIALIZED: usize = 1 << 22;

/// See [`Backend::matmul`](crate::device::Backend::matmul).
pub(crate) fn matmul(gpu: &Gpu, left: &Array, right: &Array, dtype: DType) -> Result<Array> {
    let mut sizes = *left.sizes();
    *sizes.last_mut().expect("a matrix") = *right.sizes().last().expect("a matrix");
    let out = output(gpu, &sizes, dtype)?;
    // SAFETY: the result is new.
    unsafe { multiply_into(gpu, left, right, &out) }.map(|()| out)
}

/// # Safety
/// `out` is contiguous and has the sizes of the product, and nothing else uses its elements.
unsafe fn multiply_into(gpu: &Gpu, left: &Array, right: &Array, out: &Array) -> Result<()> {
    let (batch, &[m, k]) = left.sizes().split_last_chunk().expect("a matrix");
    let (n, dtype) = (right.sizes()[batch.len() + 1], out.dtype());
    // A batch without a single batch stride must be copied, broadcast matrices included. Split a large one in two to
    // limit the size of that copy.
    let needs_large_copy =
        |x: &Array| x.numel() > MAX_MATERIALIZED.max(x.layout().unexpanded().numel()) && describe(x).is_none();
    if let Some(axis) = batch.iter().position(|&size| size > 1)
        && (needs_large_copy(left) || needs_large_copy(right))
    {
        let half = batch[axis] / 2;
        return [(0, half), (half, batch[axis] - half)].into_iter().try_for_each(|(start, length)| {
            let [left, right, out] = [left, right, out].map(|x| x.view(|layout| layout.narrow(axis, start, length, 1)));
            // SAFETY: a slice of `out` along its outermost axis is also contiguous.
            unsafe { multiply_into(gpu, &left, &right, &out) }
        });
    }
    let (batch, sizes) = (batch.iter().product(), [m, k, n].map(i32::try_from));
    if let (true, [Ok(m), Ok(k), Ok(n)]) = (dtype.is_floating_point(), sizes) {
        // `_left` and `_right` keep any copies alive until the product is enqueued.
        let [(_left, left), (_right, right)] = [for_blas(left)?, for_blas(right)?];
        let product = describe(out).expect("it is contiguous");
        // SAFETY: each operand is described from its layout, and the caller vouches for the result.
        return unsafe { gpu.multiply([left, right, product], batch, [m, k, n]) };
    }
    let left = left.reshape(Sizes::from_iter([batch, m, 1, k]))?;
    let right = right.reshape(Sizes::from_iter([batch, 1, k, n]))?.view(|layout| layout.permute(&[0, 1, 3, 2]));
    let order = Layout::contiguous(checked_sizes(&[batch, m, n, k])?);
    let mut builder = KernelBuilder::over(gpu, &order);
    let factors = [&left, &right].map(|factor| builder.read(Input::Array(factor), dtype.compute()));
    let (terms, results) = (&[builder.apply(Primitive::Mul, &factors)], std::slice::from_ref(out));
    // SAFETY: the caller's promise.
    unsafe {
        builder.reduce(ReduceSpec {
            reduction: Reduction::Sum,
            axes: [3].into_iter().collect(),
            terms,
            results,
            divisor: 1,
        })
    }
}

/// Recomputes each NaN of `product` without the terms that have a 0 from `left`, or with `on_both_sides`, from either
/// operand. All three arrays are `f32`, or all are `f64`.
///
/// # Safety
/// `product` is contiguous and has the sizes of the operands' product, and nothing else uses its buffer.
pub(crate) unsafe fn redo_skipping_zeros(
    gpu: &Gpu,
    left: &Array,
    right: &Array,
    on_both_sides: bool,
    product: &Array,
) -> Result<()> {
    let rank = product.sizes().len();
    let (mut rows, mut columns) = (*left.layout().strides(), *right.layout().strides());
    let (left_stride, right_stride) = (take(&mut rows[rank - 1]), take(&mut columns[rank - 2]));
    let offsets = OffsetCalculator::row_major(*product.sizes(), [rows, columns]);
    let mut launch = Launch::new(gpu, source!("offset_calculator.cuh" => "skip_zeros.cu"));
    launch.element("T", product.dtype()).input("left", left).input("right", right).output("product", product);
    launch.integer("left_stride", left_stride as i64).integer("right_stride", right_stride as i64);
    launch.count("inner", left.sizes()[rank - 1]).count("on_both_sides", on_both_sides);
    launch.count("count", product.numel()).offset_calculators(&[("offsets", &offsets)]);
    // SAFETY: the offsets stay inside the operands, and the caller vouches for the product.
    unsafe { launch.run_threads(product.numel()) }
}

/// Describes `x` for cuBLAS, copying it first only if its strides require that.
fn for_blas(x: &Array) -> Result<(Array, Matrices)> {
    if let Some(matrices) = describe(x) {
        return Ok((x.clone(), matrices));
    }
    let copy = x.contiguous()?;
    let matrices = describe(&copy).expect("it is contiguous");
    Ok((copy, matrices))
}

/// Describes `x` for cuBLAS. Returns `None` unless the batch has a single stride, and each matrix has contiguous rows
/// or columns that do not overlap.
fn describe(x: &Array) -> Option<Matrices> {
    let (batch, &[rows, columns]) = x.sizes().split_last_chunk().expect("a matrix");
    let (batch_strides, &[row_stride, column_stride]) = x.layout().strides().split_last_chunk().expect("a matrix");
    let offsets =
        OffsetCalculator::row_major(batch.iter().copied().collect(), [batch_strides.iter().copied().collect()]);
    let stride = offsets.strides(0).next().filter(|_| offsets.rank() == 1)?.try_into().ok()?;
    // The stride of an axis of size 1 can be anything.
    let leading_dimension_of = |count: usize, outer_stride: isize, length: usize, inner_stride: isize| {
        let leading_dimension = if count == 1 { length as isize } else { outer_stride };
        i32::try_from(leading_dimension)
            .ok()
            .filter(|_| (inner_stride == 1 || length == 1) && leading_dimension >= length as isize)
    };
    let (is_transposed, leading_dimension) = match leading_dimension_of(rows, row_stride, columns, column_stride) {
        Some(leading_dimension) => (false, leading_dimension),
        None => (true, leading_dimension_of(columns, column_stride, rows, row_stride)?),
    };
    Some(Matrices { address: x.start().addr() as u64, dtype: x.dtype(), is_transposed, leading_dimension, stride })
}
