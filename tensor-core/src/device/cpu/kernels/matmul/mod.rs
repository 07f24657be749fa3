//! Matrix products: picks a kernel by shape, and splits the work between threads.
//!
//! The left operand is `m` by `k` and the right is `k` by `n`. Threads split `m`, `n` or the batch, and never `k`, so
//! each element is summed in the same order on any number of threads.

#[cfg(all(target_arch = "x86_64", not(unoptimized)))]
mod bf16_dot;
mod fallback;
mod gemv;
mod halves;
pub(super) mod indirect;
pub(super) mod macro_kernel;
pub(super) mod micro_tile;
mod packed;
mod parallel;
mod product;
mod skinny;
mod skipping;

pub(crate) use skipping::redo_skipping_zeros;

use crate::{
    device::{
        Array,
        cpu::runtime::{cache::FITS_L2, simd::InstructionSet},
    },
    dtype::DType,
    error::Result,
    layout::Sizes,
    scalar::with_lane,
};
use macro_kernel::Packing;
use parallel::{Products, parallelize};
use product::{Matrix, Product};

/// See [`Backend::matmul`](crate::device::Backend::matmul). The result may be `f32` where a half type is `wanted`.
pub(crate) fn matmul(left: &Array, right: &Array, wanted: DType) -> Result<Array> {
    let dtype = left.dtype();
    assert_eq!(dtype, right.dtype());
    if matches!(dtype, DType::F16 | DType::BF16) {
        return halves::matmul(left, right, wanted);
    }
    let (left, right) = (&with_unit_stride(left)?, &with_unit_stride(right)?);
    // The kernel is chosen from the whole product, so the choice does not depend on how threads split it.
    let [m, k, n] = matrix_sizes(left, right);
    // SAFETY: `parallelize` hands out valid products, whose outputs have contiguous rows.
    unsafe {
        if !dtype.is_floating_point() || gemv::suits([m, k, n], matrix_strides(left), matrix_strides(right)) {
            return with_lane!(dtype, T => parallelize::<T, T, T>(left, right, dtype, &|all| {
                each(all, |one| gemv::multiply(one))
            }));
        }
        with_lane!(dtype, float T => match skinny::SmallOperand::choose([m, k, n], matrix_strides(right), dtype) {
            Some(small) => parallelize::<T, T, T>(left, right, dtype, &|all| {
                small.multiply(all);
                Ok(())
            }),
            None if InstructionSet::current() == InstructionSet::Portable => {
                parallelize::<T, T, T>(left, right, dtype, &|all| each(all, |one| fallback::multiply(one)))
            }
            None => {
                let (packing, prefetches) = (Packing(InstructionSet::current()), exceeds_l2(left, right));
                parallelize::<T, T, T>(left, right, dtype, &|all| {
                    packed::multiply(all, packing, prefetches, None, |kernel| packing.multiply(kernel))
                })
            }
        })
    }
}

fn matrix_sizes(left: &Array, right: &Array) -> [usize; 3] {
    let [[m, k], [_, n]] = [left, right].map(|x| *x.sizes().last_chunk().expect("a matrix"));
    [m, k, n]
}

/// Whether the operands and the result are too large for L2, so that prefetching pays.
fn exceeds_l2(left: &Array, right: &Array) -> bool {
    let [_, k, n] = matrix_sizes(left, right);
    (left.numel() + right.numel() + left.numel() / k * n) * left.dtype().itemsize() > FITS_L2
}

fn each<T, Right>(products: Products<'_, T, Right>, multiply: impl Fn(Product<T, Right>)) -> Result<()> {
    products.for_each(multiply);
    Ok(())
}

/// The last two strides, where an axis of size 1 counts as contiguous unless the other one is.
fn matrix_strides(x: &Array) -> [isize; 2] {
    let sizes = *x.sizes().last_chunk::<2>().expect("a matrix");
    match (sizes, *x.layout().strides().last_chunk().expect("a matrix")) {
        ([1, 1], _) => [1, 1],
        ([1, columns], [_, stride]) => [columns as isize * stride, stride],
        ([rows, 1], [stride, _]) => [stride, rows as isize * stride],
        (_, strides) => strides,
    }
}

/// `x`, or a copy if neither its rows nor its columns are contiguous.
fn with_unit_stride(x: &Array) -> Result<Array> {
    if matches!(matrix_strides(x), [1, 1..=isize::MAX] | [1..=isize::MAX, 1]) {
        Ok(x.clone())
    } else {
        map_matrices(x, Array::contiguous)
    }
}

/// Applies `change` to a batch of matrices, and only once to a matrix that is broadcast.
fn map_matrices(x: &Array, change: impl FnOnce(&Array) -> Result<Array>) -> Result<Array> {
    let batch = &x.sizes()[..x.sizes().len() - 2];
    let repeated = (0..batch.len()).filter(|&axis| x.layout().strides()[axis] == 0);
    let distinct = repeated.fold(x.clone(), |x, axis| x.view(|layout| layout.narrow(axis, 0, 1, 1)));
    let changed = change(&distinct)?;
    let sizes: Sizes = batch.iter().chain(&changed.sizes()[batch.len()..]).copied().collect();
    Ok(changed.view(|layout| layout.expand(sizes)))
}
