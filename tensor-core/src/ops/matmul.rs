//! Matrix and vector products.

use crate::{
    autograd::Recording,
    device::Array,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, attempt},
    error::{Result, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
};
use std::iter::repeat_n;

/// What a factor of 0 does to one that is infinite or NaN.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Zeros {
    /// The term is NaN.
    Multiplied,
    /// The term is NaN in the product itself, and is left out of the products that give its gradients.
    SkippedInGradients,
    /// The term is left out if the 0 is in the left operand, and always out of the gradients.
    SkippedOnLeft,
    /// The term is left out.
    Skipped,
}

impl DynTensor {
    /// The matrix product. A vector counts as a row on the left and a column on the right, and leading dims broadcast.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        attempt("matmul", &[self, other], || self.matmul_with(other, Zeros::Multiplied))
    }

    /// As [`matmul`](Self::matmul). Only `f32` and `f64` can have their `zeros` skipped.
    pub(super) fn matmul_with(&self, other: &Self, zeros: Zeros) -> Result<Self> {
        self.matmul_as(other, self.dtype(), zeros)
    }

    /// As [`matmul`](Self::matmul), but a product of halves stays in `f32`, for a caller that rounds it later.
    pub(super) fn matmul_widened(&self, other: &Self) -> Result<Self> {
        self.matmul_as(other, self.dtype().compute(), Zeros::Multiplied)
    }

    fn matmul_as(&self, other: &Self, dtype: DType, zeros: Zeros) -> Result<Self> {
        self.check_compatible(other)?;
        Class::Numeric.check(self.dtype())?;
        ensure!(
            self.ndim() > 0 && other.ndim() > 0,
            Shape,
            "both operands need at least one dim; use `*` for a scalar"
        );
        let (inner, other_inner) = (self.size()[self.ndim() - 1], other.size()[other.ndim().saturating_sub(2)]);
        ensure!(inner == other_inner, Shape, "the inner sizes {inner} and {other_inner} differ");
        Ok(match (self.ndim(), other.ndim()) {
            (1, 1) => {
                self.unsqueeze(0)?.product(&other.unsqueeze(1)?, dtype, zeros)?.squeeze_all()?.named("DotBackward0")
            }
            (_, 1) => self.matmul_as(&other.unsqueeze(1)?, dtype, zeros)?.squeeze(-1)?.named("MvBackward0"),
            (1, _) => self.unsqueeze(0)?.product(other, dtype, zeros)?.squeeze(-2)?,
            // One tall product is faster than many small ones, and its gradient needs no sum over the batch.
            (3.., 2) => {
                let mut sizes = self.sizes();
                sizes[self.ndim() - 1] = other.size()[1];
                let sizes = checked_sizes(&sizes)?;
                self.flatten(0, -2)?.product(other, dtype, zeros)?.reshape_to(sizes)?
            }
            _ => self.product(other, dtype, zeros)?,
        })
    }

    /// The product of two matrices.
    pub fn mm(&self, other: &Self) -> Result<Self> {
        self.matmul_of_ranks("mm", other, [2, 2])
    }

    /// The products of two batches of matrices, `[b, m, k]` and `[b, k, n]`.
    pub fn bmm(&self, other: &Self) -> Result<Self> {
        self.matmul_of_ranks("bmm", other, [3, 3])
    }

    /// The product of a matrix and a vector.
    pub fn mv(&self, vector: &Self) -> Result<Self> {
        self.matmul_of_ranks("mv", vector, [2, 1])
    }

    /// The inner product of two vectors.
    pub fn dot(&self, other: &Self) -> Result<Self> {
        self.matmul_of_ranks("dot", other, [1, 1])
    }

    /// The matrix of all products of an element of this vector and one of `other`.
    pub fn outer(&self, other: &Self) -> Result<Self> {
        attempt("outer", &[self, other], || {
            ensure!(self.ndim() == 1 && other.ndim() == 1, Shape, "needs two vectors");
            self.unsqueeze(1)?.mul(other)
        })
    }

    fn matmul_of_ranks(&self, name: &'static str, other: &Self, [left, right]: [usize; 2]) -> Result<Self> {
        attempt(name, &[self, other], || {
            ensure!(
                [self.ndim(), other.ndim()] == [left, right],
                Shape,
                "needs ranks {left} and {right}; `matmul` takes any"
            );
            ensure!(
                left < 3 || self.size()[0] == other.size()[0],
                Shape,
                "the batch sizes differ; `matmul` broadcasts them"
            );
            self.matmul(other)
        })
    }

    /// The product of operands of at least two dims, whose inner sizes agree.
    fn product(&self, other: &Self, dtype: DType, zeros: Zeros) -> Result<Self> {
        let mut result = Self::untracked(multiply(&self.array, &other.array, dtype, zeros)?);
        let Some(mut recording) = Recording::start([Some(self), Some(other)].into_iter()) else { return Ok(result) };
        recording.save_factors(self, other);
        let is_transposed = [self, other].map(|x| x.stride()[x.ndim() - 2] == 1 && !x.is_contiguous());
        let name = if result.ndim() == 2 { "MmBackward0" } else { "BmmBackward0" };
        let (dtype, sizes) = (self.dtype(), [self, other].map(Self::sizes));
        let zeros = if zeros == Zeros::Multiplied { zeros } else { Zeros::Skipped };
        recording.finish(name, &mut result, move |g, saved, sink| {
            let g = g.into_dtype(dtype)?;
            // A transposed operand gets a transposed gradient, which is contiguous once that view is undone.
            let product = |operand: usize, left: &Self, right: &Self| match is_transposed[operand] {
                true => (right.transpose(-2, -1)?)
                    .summed_product(&left.transpose(-2, -1)?, &sizes[operand], zeros)?
                    .transpose(-2, -1),
                false => left.summed_product(right, &sizes[operand], zeros),
            };
            sink.give_with(0, || product(0, &g, &saved[0].transpose(-2, -1)?))?;
            sink.give_with(1, || product(1, &saved[saved.len() - 1].transpose(-2, -1)?, &g))
        });
        Ok(result)
    }

    /// The product, summed over the batch dims along which an operand of the sizes `target` was broadcast. Those dims
    /// join the inner one, so the matrices that they stand for are never held one beside another.
    fn summed_product(&self, other: &Self, target: &Sizes, zeros: Zeros) -> Result<Self> {
        let rank = self.ndim().max(other.ndim());
        let padded = |sizes: &[usize]| Sizes::from_iter(repeat_n(1, rank - sizes.len()).chain(sizes.iter().copied()));
        if rank == 2 {
            return self.product(other, self.dtype(), zeros);
        }
        let (wanted, own) = (padded(target), padded(self.size()));
        let (summed, kept): (Vec<_>, Vec<_>) = (0..rank - 2).partition(|&axis| wanted[axis] == 1 && own[axis] != 1);
        if summed.is_empty() {
            return self.product(other, self.dtype(), zeros);
        }
        let inner = summed.iter().map(|&axis| own[axis]).product::<usize>() * own[rank - 1];
        let merged = |x: &Self, order: [&[usize]; 2], matrix: [usize; 2]| {
            let sizes = padded(x.size());
            let order = Sizes::from_iter(kept.iter().chain(order.into_iter().flatten()).copied());
            x.reshape_to(sizes)?
                .permute_axes(order)
                .reshape_to(kept.iter().map(|&axis| sizes[axis]).chain(matrix).collect())
        };
        let matrix = [own[rank - 2], other.size()[other.ndim() - 1]];
        let left = merged(self, [&[rank - 2], &[&summed[..], &[rank - 1]].concat()], [matrix[0], inner])?;
        let right = merged(other, [&summed, &[rank - 2, rank - 1]], [inner, matrix[1]])?;
        let sizes = target[..target.len() - 2].iter().copied().chain(matrix).collect();
        left.product(&right, self.dtype(), zeros)?.reshape_to(sizes)
    }
}

fn multiply(left: &Array, right: &Array, dtype: DType, zeros: Zeros) -> Result<Array> {
    let (left_batch, &[m, k]) = left.sizes().split_last_chunk().expect("a matrix");
    let (right_batch, &[_, n]) = right.sizes().split_last_chunk().expect("a matrix");
    let mut batch: Sizes = left_batch.iter().copied().collect();
    let broadcasts = broadcast_into(&mut batch, right_batch).is_ok();
    ensure!(broadcasts, Shape, "the batch shapes {left_batch:?} and {right_batch:?} do not broadcast");
    let batched = |matrix: [usize; 2]| checked_sizes(&batch.into_iter().chain(matrix).collect::<Sizes>());

    let (sizes, backend) = (batched([m, n])?, left.device().backend());
    if k == 0 || sizes.contains(&0) {
        return Ok(DynTensor::zeros(&sizes, dtype, left.device())?.array);
    }
    let prepared = |x: &Array, matrix| {
        let sizes = batched(matrix)?;
        Ok(if *x.sizes() == sizes { x.clone() } else { x.view(|layout| layout.expand(sizes)) })
    };
    let (left, right) = (prepared(left, [m, k])?, prepared(right, [k, n])?);
    let product = backend.matmul(&left, &right, dtype)?;
    if matches!(zeros, Zeros::SkippedOnLeft | Zeros::Skipped) {
        // SAFETY: the product is new and contiguous.
        unsafe { backend.redo_skipping_zeros(&left, &right, zeros == Zeros::Skipped, &product)? };
    }
    Ok(product)
}
