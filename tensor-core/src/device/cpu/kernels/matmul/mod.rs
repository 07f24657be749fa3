//! Matrix products: picks a kernel by shape, and splits the work between threads.
//!
//! The left operand is `m` by `k` and the right is `k` by `n`. Threads split `m`, `n` or the batch, and never `k`, so
//! each element is summed in the same order on any number of threads.

mod bf16;
mod blocked;
mod engine;
mod fallback;
mod gemm;
mod gemv;
mod halves;
pub(super) mod indirect;
pub(super) mod macro_kernel;
pub(super) mod micro_tile;
mod parallel;
mod product;
mod skinny;
mod skipping;

pub use bf16::Bf16Instructions;
pub(crate) use skipping::redo_skipping_zeros;
pub(super) use {
    blocked::{Job, Multiplier},
    engine::Engine,
    gemm::Gemm,
    parallel::Grid,
    product::Matrix,
};

use super::{transfer::Tile, try_build, workspace};
use crate::{
    device::{Array, FusedActivation, Offer, cpu::runtime::cache::FITS_L2},
    dtype::DType,
    error::Result,
    layout::Sizes,
    scalar::with_lane,
};
use parallel::{Partition, Products, parallelize};
use product::Product;
use skinny::SmallOperand;

enum Algorithm {
    Gemv,
    GemvOfHalves,
    Skinny(SmallOperand),
    Blocked,
}

impl Algorithm {
    /// It looks at the whole product, so the choice does not depend on how threads split that.
    #[inline]
    fn choose(left: &Array, right: &Array) -> Self {
        let (dtype, sizes, right_strides) = (left.dtype(), matrix_sizes(left, right), matrix_strides(right));
        match dtype {
            DType::F16 | DType::BF16 if halves::suits_vectors(left, right) => Self::GemvOfHalves,
            DType::F16 | DType::BF16 => Self::Blocked,
            _ if !dtype.is_floating_point() || gemv::suits(sizes, matrix_strides(left), right_strides) => Self::Gemv,
            _ => SmallOperand::choose(sizes, right_strides, dtype).map_or(Self::Blocked, Self::Skinny),
        }
    }
}

/// See [`Backend::matmul`](crate::device::Backend::matmul).
pub(crate) fn matmul(left: &Array, right: &Array, dtype: DType) -> Result<Array> {
    assert_eq!(left.dtype(), right.dtype());
    let (left, right) = (&with_unit_stride(left)?, &with_unit_stride(right)?);
    // SAFETY: `parallelize` hands out valid products, whose outputs have contiguous rows.
    unsafe {
        match Algorithm::choose(left, right) {
            Algorithm::Gemv => {
                with_lane!(dtype, T => parallelize::<T, T>(left, right, &|all| all.for_each(|one| gemv::multiply(one))))
            }
            Algorithm::GemvOfHalves => halves::by_vectors(left, right)?.cast(dtype),
            Algorithm::Skinny(small) => {
                with_lane!(dtype, float T => parallelize::<T, T>(left, right, &|all| small.multiply(all)))
            }
            Algorithm::Blocked if dtype != dtype.compute() && halves::fit_stack(matrix_sizes(left, right)) => {
                halves::on_stack(left, right)
            }
            Algorithm::Blocked => Ok(blocked(left, right, dtype, None, None)?.0),
        }
    }
}

/// See [`FastPaths::linear`](crate::device::FastPaths::linear). It declines a product that is too thin to be blocked,
/// whose result is small beside its operands.
pub(crate) fn linear(
    x: &Array,
    weight: &Array,
    bias: Option<&Array>,
    activation: Option<FusedActivation>,
) -> Offer<(Array, Option<Array>)> {
    let right = &weight.view(|layout| layout.permute(&[1, 0]));
    if x.numel() == 0 || weight.numel() == 0 || !matches!(Algorithm::choose(x, right), Algorithm::Blocked) {
        return Ok(None);
    }
    blocked(&with_unit_stride(x)?, &with_unit_stride(right)?, x.dtype(), bias, activation).map(Some)
}

/// The linear map of an `f32` matrix by a weight of `f32` or halves, which is widened a block at a time. Both are
/// contiguous and not empty.
#[cfg(feature = "quantized")]
pub(super) fn widening_linear(x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
    Ok(blocked(x, &weight.view(|layout| layout.permute(&[1, 0])), DType::F32, bias, None)?.0)
}

/// Returns the result, and the pre-activation if that is asked for. The `bias` has an element for each column.
fn blocked(
    left: &Array,
    right: &Array,
    dtype: DType,
    bias: Option<&Array>,
    activation: Option<FusedActivation>,
) -> Result<(Array, Option<Array>)> {
    let (partition, sizes @ [_, k, _]) = (Partition::new(left, right), matrix_sizes(left, right));
    let [max_rows, max_columns] = partition.grid.max_extent();
    let job = Job {
        engine: Engine::choose(left.dtype(), sizes),
        max_sizes: [max_rows, k, max_columns],
        out_dtype: dtype,
        activation: activation.map(|activation| activation.formula),
        prefetches: exceeds_l2(left, right),
    };
    let keeps_input = activation.is_some_and(|activation| activation.keeps_input);
    let pre_activation = keeps_input.then(|| workspace(&partition.sizes, dtype)).transpose()?;
    let tile = |x: &Array, strides| Tile { start: x.start(), dtype: x.dtype(), strides };
    // SAFETY: the parts cover each output matrix once, and lie inside the operands.
    let out = unsafe {
        try_build::<u8>(partition.sizes, dtype, partition.workload, |units, out| {
            Multiplier::new(job)?.multiply(&mut units.map(|unit| {
                let ((offsets, [rows, columns]), strides) = (partition.locate(unit), partition.strides);
                let whole = Gemm {
                    sizes,
                    left: tile(left, strides[1]).offset(offsets[1]),
                    right: tile(right, strides[2]).offset(offsets[2]),
                    addend: bias.map(|bias| tile(bias, [0, bias.layout().strides()[0]])),
                    out: Tile { start: out.at(0), dtype, strides: strides[0] }.offset(offsets[0]),
                    pre_activation: pre_activation.as_ref().map(|kept| tile(kept, strides[0]).offset(offsets[0])),
                };
                whole.part([rows, 0..k, columns])
            }));
            Ok(())
        })?
    };
    Ok((out, pre_activation))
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
