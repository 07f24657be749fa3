//! Matrix products: shares the work between threads, and picks a kernel for each share.
//!
//! Threads split the output and never the inner axis, so each element is summed in the same order on any number.

pub(super) mod band;
pub(super) mod block;
mod halves;
mod library;
mod narrow;
mod packed;
#[cfg(all(target_arch = "x86_64", not(unoptimized)))]
mod pairs;
pub(super) mod panel;
mod product;
mod skipping;
mod vectors;

pub(crate) use skipping::redo_skipping_zeros;

use super::{Shared, try_build};
use crate::{
    device::{
        Array,
        cpu::runtime::{cache::WITHIN_CORE, simd::InstructionSet, threads},
    },
    dtype::DType,
    error::Result,
    layout::{Plan, Sizes},
    scalar::with_lane,
};
use band::Strips;
use product::{Matrix, Product};

/// See [`Backend::matmul`](crate::device::Backend::matmul). The result may be `f32` where a half type is `wanted`.
pub(crate) fn matmul(left: &Array, right: &Array, wanted: DType) -> Result<Array> {
    let dtype = left.dtype();
    assert_eq!(dtype, right.dtype());
    if matches!(dtype, DType::F16 | DType::BF16) {
        return halves::matmul(left, right, wanted);
    }
    let (left, right) = (&with_unit_stride(left)?, &with_unit_stride(right)?);
    // The choice rests on the whole product, so that it is the same however threads share that.
    let [m, k, n] = matrix_sizes(left, right);
    // SAFETY: `share` hands out valid products, whose outputs have contiguous rows.
    unsafe {
        if !dtype.is_floating_point() || vectors::suits([m, k, n], matrix_strides(left), matrix_strides(right)) {
            return with_lane!(dtype, T => share::<T, T, T>(left, right, dtype, &|all| each(all, |one| vectors::multiply(one))));
        }
        with_lane!(dtype, float T => match narrow::Method::suiting([m, k, n], matrix_strides(right), dtype) {
            Some(method) => share::<T, T, T>(left, right, dtype, &|all| {
                method.multiply(all);
                Ok(())
            }),
            None if InstructionSet::current() == InstructionSet::Portable => {
                share::<T, T, T>(left, right, dtype, &|all| each(all, |one| library::multiply(one)))
            }
            None => {
                let (strips, prefetches) = (Strips(InstructionSet::current()), is_distant(left, right));
                share::<T, T, T>(left, right, dtype, &|all| {
                    packed::multiply(all, strips, prefetches, None, |band| strips.multiply(band))
                })
            }
        })
    }
}

fn matrix_sizes(left: &Array, right: &Array) -> [usize; 3] {
    let [[m, k], [_, n]] = [left, right].map(|x| *x.sizes().last_chunk().expect("a matrix"));
    [m, k, n]
}

/// Whether the operands and the result are too large for the cores' own caches.
fn is_distant(left: &Array, right: &Array) -> bool {
    let [_, k, n] = matrix_sizes(left, right);
    (left.numel() + right.numel() + left.numel() / k * n) * left.dtype().itemsize() > WITHIN_CORE
}

fn each<T, Right>(products: Products<'_, T, Right>, multiply: impl Fn(Product<T, Right>)) -> Result<()> {
    products.for_each(multiply);
    Ok(())
}

/// The products that fall to one thread. They have the same strides and the same `k`.
type Products<'a, T, Right = T, Out = T> = &'a mut dyn Iterator<Item = Product<T, Right, Out>>;
type Multiply<'a, T, Right, Out> = dyn Fn(Products<'_, T, Right, Out>) -> Result<()> + Sync + 'a;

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

fn with_unit_stride(x: &Array) -> Result<Array> {
    if matches!(matrix_strides(x), [1, 1..=isize::MAX] | [1..=isize::MAX, 1]) {
        Ok(x.clone())
    } else {
        each_matrix(x, Array::contiguous)
    }
}

/// Applies `change` to a batch of matrices, and only once to a matrix that is broadcast.
fn each_matrix(x: &Array, change: impl FnOnce(&Array) -> Result<Array>) -> Result<Array> {
    let batch = &x.sizes()[..x.sizes().len() - 2];
    let repeated = (0..batch.len()).filter(|&axis| x.layout().strides()[axis] == 0);
    let distinct = repeated.fold(x.clone(), |x, axis| x.view(|layout| layout.narrow(axis, 0, 1, 1)));
    let changed = change(&distinct)?;
    let sizes: Sizes = batch.iter().chain(&changed.sizes()[batch.len()..]).copied().collect();
    Ok(changed.view(|layout| layout.expand(sizes)))
}

fn share<T: Copy, Right: Copy, Out: Copy>(
    left: &Array,
    right: &Array,
    dtype: DType,
    multiply: &Multiply<'_, T, Right, Out>,
) -> Result<Array> {
    /// Shares are multiples of this wide, which is a multiple of every kernel's block.
    const BAND: usize = 16;
    let batch_rank = left.sizes().len() - 2;
    let (batch, m, k, n) = (
        &left.sizes()[..batch_rank],
        left.sizes()[batch_rank],
        left.sizes()[batch_rank + 1],
        right.sizes()[batch_rank + 1],
    );
    assert!(*batch == right.sizes()[..batch_rank] && k == right.sizes()[batch_rank]);
    assert!(
        [left.dtype(), right.dtype(), dtype].map(DType::itemsize)
            == [size_of::<T>(), size_of::<Right>(), size_of::<Out>()]
    );
    let mut sizes = *left.sizes();
    sizes[batch_rank + 1] = n;

    let out_layout = crate::layout::Layout::contiguous(sizes);
    let plan = Plan::new(batch, &[*out_layout.strides(), *left.layout().strides(), *right.layout().strides()]);
    let matrices: usize = batch.iter().product();
    // Each share packs its own copy of the operand that is not split, so there are no more than the threads need.
    let by_rows = m > n;
    let bands = m.max(n).div_ceil(BAND);
    // A multiply-add is much cheaper than an element of an elementwise op, unless it has to be fetched from memory.
    let cost = (m * n).saturating_mul(k) / 32 + (m * k + k * n + m * n) / 2 + 64;
    let shares = if cost < 2 * threads::GRAIN { 1 } else { (threads::get_num_threads() / matrices).clamp(1, bands) };

    let (starts, strides) =
        ((Shared::<T>::start_of(left), Shared::<Right>::start_of(right)), [left, right].map(matrix_strides));
    // SAFETY: the shares cover each output matrix once, and lie inside the operands.
    unsafe {
        try_build::<Out>(sizes, dtype, (matrices * shares, (cost / shares).max(1)), |units, out| {
            let mut offsets = [0; 3];
            multiply(&mut units.map(|unit| {
                plan.locate(plan.sizes.len(), unit / shares, &mut offsets);
                let left = Matrix::with_strides(starts.0.at(offsets[1]), strides[0]);
                let right = Matrix::with_strides(starts.1.at(offsets[2]), strides[1]);
                let whole = Product { m, k, n, left, right, out: Matrix::with_width(out.at(offsets[0]), n) };
                let [first, end] = [0, 1].map(|side| (bands * (unit % shares + side) / shares * BAND).min(m.max(n)));
                if by_rows { whole.rows(first..end) } else { whole.columns(first..end) }
            }))
        })
    }
}
