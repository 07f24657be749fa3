//! Hands arrays to the kernels of `tenshape-numerics`, and shares a batch among threads.

use super::super::try_build;
use crate::{
    device::{Array, Device, Input, cpu::runtime::threads},
    dtype::DType,
    error::Result,
    layout::{Layout, checked_sizes},
};
use std::ops::Range;
use tenshape_numerics::linalg::{Batch, Kernels, MAX_SIZE, Task, Threads, padded_stride};

/// The order in memory of the axes `[batch, rows, columns]`, outermost first.
pub(super) type Order = [usize; 3];
pub(super) const BY_ROWS: Order = [0, 1, 2];
pub(super) const BY_COLUMNS: Order = [0, 2, 1];
/// Neighbouring matrices fill a vector with one load.
pub(super) const BATCH_INNERMOST: Order = [1, 2, 0];

pub(super) fn dimensions(x: &Array) -> [usize; 3] {
    *x.sizes().first_chunk().expect("a batch of matrices")
}

pub(super) fn is_small(x: &Array) -> bool {
    x.sizes()[1..].iter().all(|&size| size <= MAX_SIZE)
}

pub(super) fn transposed(x: &Array) -> Array {
    x.view(|layout| layout.permute(&BY_COLUMNS))
}

fn layout(sizes: &[usize], order: &[usize]) -> Result<Layout> {
    Ok(Layout::contiguous(checked_sizes(&Vec::from_iter(order.iter().map(|&axis| sizes[axis])))?).unpermute(order))
}

/// A copy for a kernel to work in.
pub(super) fn copied(x: &Array, order: Order) -> Result<Array> {
    Array::filled(Input::Array(x), layout(x.sizes(), &order)?, x.dtype(), Device::Cpu)
}

/// A copy by columns with gaps between them, as a view, and the whole that it is a view of.
pub(super) fn copied_with_padding(x: &Array) -> Result<(Array, Array)> {
    let [count, m, n] = dimensions(x);
    let (mut whole, rows) =
        (zeros(&[count, padded_stride(m), n], &BY_COLUMNS, x.dtype())?, |whole: &Layout| whole.narrow(1, 0, m, 1));
    whole.write(rows, Input::Array(x))?;
    Ok((whole.view(rows), whole))
}

/// A result for a kernel of large matrices, which takes it as a slice.
pub(super) fn zeros(sizes: &[usize], order: &[usize], dtype: DType) -> Result<Array> {
    Array::filled(Input::Scalar(0.into()), layout(sizes, order)?, dtype, Device::Cpu)
}

/// A result for a [`Task`].
///
/// # Safety
/// The task must run before the array is read.
pub(super) unsafe fn uninit(sizes: &[usize], order: &[usize], dtype: DType) -> Result<Array> {
    // SAFETY: the layout is dense, and a task writes all of its results.
    unsafe { Array::uninit(layout(sizes, order)?, dtype, Device::Cpu) }
}

/// `x`, or a copy, in which each item of the batch is contiguous. One that is broadcast is copied only once.
pub(super) fn with_contiguous_items(x: &Array) -> Result<Array> {
    if x.layout().select(0, 0).is_contiguous() {
        return Ok(x.clone());
    }
    let distinct = if x.layout().strides()[0] == 0 { x.view(|layout| layout.narrow(0, 0, 1, 1)) } else { x.clone() };
    Ok(distinct.contiguous()?.view(|layout| layout.expand(*x.sizes())))
}

fn item_range<T>(x: &Array, index: usize) -> *mut [T] {
    let start = x.start().cast::<T>().wrapping_offset(index as isize * x.layout().strides()[0]);
    std::ptr::slice_from_raw_parts_mut(start, x.layout().select(0, 0).span().len())
}

/// # Safety
/// The batch has this item, which holds `T`s. Its strides are not negative, and any gaps in it are initialised.
pub(super) unsafe fn item<T>(x: &Array, index: usize) -> &[T] {
    // SAFETY: the caller's promise.
    unsafe { &*item_range(x, index) }
}

/// # Safety
/// As for [`item`], and nothing else uses the item.
#[allow(clippy::mut_from_ref, reason = "threads share the array, and each writes to its own items")]
pub(super) unsafe fn item_mut<T>(x: &Array, index: usize) -> &mut [T] {
    // SAFETY: the caller's promise.
    unsafe { &mut *item_range(x, index) }
}

/// An array of rank 1 to 3, as a batch of numbers, vectors or matrices.
pub(super) fn batch<T>(x: &Array) -> Batch<T> {
    let (sizes, strides) = match (&x.sizes()[1..], &x.layout().strides()[..]) {
        (&[m, n], &[batch, row, column]) => ([m, n], [batch, row, column]),
        (&[n], &[batch, element]) => ([1, n], [batch, 0, element]),
        (_, strides) => ([1, 1], [strides[0], 0, 0]),
    };
    Batch { start: x.start().cast(), sizes, strides }
}

/// Runs `task` on matrices of the sizes of `x`, where each element takes about `steps` operations.
///
/// # Safety
/// As for [`Kernels::small`], on the whole batch of `x`.
pub(super) unsafe fn run_small<T: Kernels>(task: Task<'_, T>, x: &Array, steps: usize) {
    /// A whole number of vectors.
    const UNIT: usize = 16;
    let [count, m, n] = dimensions(x);
    threads::split(count.div_ceil(UNIT), UNIT * m * n * steps, &|units| {
        // SAFETY: the caller's promise, and the threads' ranges do not overlap.
        unsafe { T::small(&task, units.start * UNIT..count.min(units.end * UNIT)) }
    });
}

/// Calls `kernel` with the index of each matrix of `x`, and the threads that it may use. Returns each call's `info`.
pub(super) fn run_large(x: &Array, kernel: &(dyn Fn(usize, Threads) -> Result<i32> + Sync)) -> Result<Array> {
    let [count, m, n] = dimensions(x);
    // A batch that can occupy every thread needs no finer sharing.
    let (units, inner) =
        if count >= threads::get_num_threads() { (count, Threads::ONE) } else { (1, Threads(threads::split)) };
    let matrices = |range: Range<usize>| range.start * (count / units)..range.end * (count / units);
    // SAFETY: each matrix is in one range, and gets its `info` there.
    unsafe {
        try_build::<i32>(
            checked_sizes(&[count])?,
            DType::I32,
            (units, (m * n).saturating_mul(m.min(n))),
            |range, info| {
                matrices(range)
                    .try_for_each(|index| kernel(index, inner).map(|code| info.at(index as isize).write(code)))
            },
        )
    }
}
