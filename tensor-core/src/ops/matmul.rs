//! Matrix and vector products.

use crate::{
    autograd::Recording,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, attempt},
    error::{Result, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
    storage::Array,
};

impl DynTensor {
    /// The matrix product. A vector counts as a row on the left and a column on the right, and leading dims broadcast.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        attempt("matmul", &[self, other], || self.matmul_as(other, self.dtype()))
    }

    /// As [`matmul`](Self::matmul), but a product of halves stays in `f32`, for a caller that rounds it later.
    pub(super) fn matmul_widened(&self, other: &Self) -> Result<Self> {
        self.matmul_as(other, self.dtype().compute())
    }

    fn matmul_as(&self, other: &Self, dtype: DType) -> Result<Self> {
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
            (1, 1) => self.unsqueeze(0)?.product(&other.unsqueeze(1)?, dtype)?.squeeze_all()?.named("DotBackward0"),
            (_, 1) => self.matmul_as(&other.unsqueeze(1)?, dtype)?.squeeze(-1)?.named("MvBackward0"),
            (1, _) => self.unsqueeze(0)?.product(other, dtype)?.squeeze(-2)?,
            // One tall product is faster than many small ones, and its gradient needs no sum over the batch.
            (3.., 2) => {
                let mut sizes = self.sizes();
                sizes[self.ndim() - 1] = other.size()[1];
                let sizes = checked_sizes(&sizes)?;
                self.flatten(0, -2)?.product(other, dtype)?.reshape_to(sizes)?
            }
            _ => self.product(other, dtype)?,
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
    fn product(&self, other: &Self, dtype: DType) -> Result<Self> {
        let mut result = Self::untracked(multiply(&self.array, &other.array, dtype)?);
        let Some(mut recording) = Recording::start([Some(self), Some(other)].into_iter()) else { return Ok(result) };
        recording.save_factors(self, other);
        let is_transposed = [self, other].map(|x| x.stride()[x.ndim() - 2] == 1 && !x.is_contiguous());
        let name = if result.ndim() == 2 { "MmBackward0" } else { "BmmBackward0" };
        let dtype = self.dtype();
        recording.finish(name, &mut result, move |g, saved, sink| {
            let g = g.into_dtype(dtype)?;
            // A transposed operand gets a transposed gradient, which is contiguous once that view is undone.
            let product = |operand: usize, left: &Self, right: &Self| match is_transposed[operand] {
                true => right.transpose(-2, -1)?.product(&left.transpose(-2, -1)?, dtype)?.transpose(-2, -1),
                false => left.product(right, dtype),
            };
            sink.give_with(0, || product(0, &g, &saved[0].transpose(-2, -1)?))?;
            sink.give_with(1, || product(1, &saved[saved.len() - 1].transpose(-2, -1)?, &g))
        });
        Ok(result)
    }
}

fn multiply(left: &Array, right: &Array, dtype: DType) -> Result<Array> {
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
    backend.matmul(&prepared(left, [m, k])?, &prepared(right, [k, n])?, dtype)
}
