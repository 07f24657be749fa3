//! Splits a batch of matrix products between threads.

use super::{Matrix, Product, matrix_sizes, matrix_strides};
use crate::{
    device::{
        Array,
        cpu::{
            kernels::{Shared, try_build},
            runtime::threads,
        },
    },
    dtype::DType,
    error::Result,
    layout::{Layout, Plan},
};

/// A product is split at multiples of this many rows or columns, which is a whole number of vectors.
const SPLIT_AT: usize = 16;

/// The products that one thread computes. They have the same strides and the same `k`.
pub(super) type Products<'a, T, Right = T, Out = T> = &'a mut dyn Iterator<Item = Product<T, Right, Out>>;
type Multiply<'a, T, Right, Out> = dyn Fn(Products<'_, T, Right, Out>) -> Result<()> + Sync + 'a;

/// Allocates a result of `dtype`, splits the batch of products into parts, and has each thread `multiply` its parts.
pub(super) fn parallelize<T, Right, Out>(
    left: &Array,
    right: &Array,
    dtype: DType,
    multiply: &Multiply<'_, T, Right, Out>,
) -> Result<Array> {
    let batch_rank = left.sizes().len() - 2;
    let (batch, [m, k, n]) = (&left.sizes()[..batch_rank], matrix_sizes(left, right));
    assert!(*batch == right.sizes()[..batch_rank] && k == right.sizes()[batch_rank]);
    assert!(
        [dtype.itemsize(), left.dtype().itemsize(), right.dtype().itemsize()]
            == [size_of::<Out>(), size_of::<T>(), size_of::<Right>()]
    );
    let mut sizes = *left.sizes();
    sizes[batch_rank + 1] = n;

    let out_layout = Layout::contiguous(sizes);
    let plan = Plan::new(batch, &[*out_layout.strides(), *left.layout().strides(), *right.layout().strides()]);
    let matrices: usize = batch.iter().product();
    // A multiply-add is much cheaper than an element of an elementwise op, unless it has to be fetched from memory.
    let cost = (m * n).saturating_mul(k) / 32 + (m * k + k * n + m * n) / 2 + 64;
    // Each part packs its own copy of the operand that is not split, so there are only as many as the threads need.
    let max_parts = m.max(n).div_ceil(SPLIT_AT);
    let parts = if cost < 2 * threads::GRAIN { 1 } else { (threads::get_num_threads() / matrices).clamp(1, max_parts) };
    let boundary = |part: usize| (max_parts * part / parts * SPLIT_AT).min(m.max(n));

    let (left_start, right_start) = (Shared::<T>::start_of(left), Shared::<Right>::start_of(right));
    let strides = [[n as isize, 1], matrix_strides(left), matrix_strides(right)];
    // SAFETY: the parts cover each output matrix once, and lie inside the operands.
    unsafe {
        try_build::<Out>(sizes, dtype, (matrices * parts, (cost / parts).max(1)), |units, out| {
            let mut offsets = [0; 3];
            multiply(&mut units.map(|unit| {
                plan.locate(plan.sizes.len(), unit / parts, &mut offsets);
                let (first, end) = (boundary(unit % parts), boundary(unit % parts + 1));
                let (top, column, m, n) = if m > n { (first, 0, end - first, n) } else { (0, first, m, end - first) };
                let offset = |operand: usize, row: usize, column: usize| {
                    offsets[operand] + row as isize * strides[operand][0] + column as isize * strides[operand][1]
                };
                let left = Matrix::with_strides(left_start.at(offset(1, top, 0)), strides[1]);
                let right = Matrix::with_strides(right_start.at(offset(2, 0, column)), strides[2]);
                Product { m, k, n, left, right, out: Matrix::with_strides(out.at(offset(0, top, column)), strides[0]) }
            }))
        })
    }
}
