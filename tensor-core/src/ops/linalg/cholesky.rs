//! Cholesky's factorisation of a positive definite matrix.

use super::{
    BatchSizes,
    failure::{refuse_failure, refuse_zero_on_diagonal},
};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, WithAux, expect_tensors},
    device::{Offer, Triangle},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};

impl DynTensor {
    /// The lower triangular `L` for which `L Lᵀ` is this symmetric matrix, of which it reads the lower triangle. A matrix
    /// that is not positive definite is an error.
    pub fn cholesky(&self) -> Result<Self> {
        self.cholesky_using(false)
    }

    /// [`cholesky`](Self::cholesky), or if `upper`, `Lᵀ` from the upper triangle.
    pub fn cholesky_using(&self, upper: bool) -> Result<Self> {
        in_op("cholesky", &[self], || {
            self.check_square()?;
            let (factor, info) = if upper { self.transposed()?.cholesky_ex()? } else { self.cholesky_ex()? };
            refuse_failure(&info, &|order| {
                format!("is not positive definite: its leading minor of order {order} is not a positive number")
            })?;
            if upper { factor.transposed() } else { Ok(factor) }
        })
    }

    /// [`cholesky`](Self::cholesky), and in place of its error an `i32` for each matrix: 0, or the order of its first
    /// leading minor that is not positive.
    pub fn cholesky_ex(&self) -> Result<(Self, Self)> {
        in_op("cholesky_ex", &[self], || {
            self.check_square()?;
            let (factor, info) = Cholesky.apply([self])?;
            Ok((factor, info.expect("the op gives it")))
        })
    }

    /// Solves `L Lᵀ x = self`, where `L` is the lower triangle of `factor`.
    pub fn cholesky_solve(&self, factor: &Self) -> Result<Self> {
        self.cholesky_solve_using(factor, false)
    }

    /// [`cholesky_solve`](Self::cholesky_solve), with `Lᵀ` for the `factor` if `upper`.
    pub fn cholesky_solve_using(&self, factor: &Self, upper: bool) -> Result<Self> {
        in_op("cholesky_solve", &[self, factor], || {
            factor.check_square()?;
            factor.check_right_side(self)?;
            refuse_zero_on_diagonal(factor)?;
            let lower = if upper { factor.transposed()? } else { factor.alias() };
            let x = lower.divide_left_transposed(Triangle::LOWER, &lower.divide_left(Triangle::LOWER, self)?)?;
            Ok(x.with_grad_fn("CholeskySolveBackward0"))
        })
    }
}

struct Cholesky;

impl Op<WithAux> for Cholesky {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgCholeskyExBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        let [a] = expect_tensors(inputs);
        let batch = BatchSizes::of(a);
        if a.numel() == 0 {
            return Ok((a.new_zeros(a.size())?.array, Some(batch.zeros(&[], DType::I32, a)?)));
        }
        let (factor, info) = a.device().linalg().cholesky(&batch.flatten(a)?)?;
        Ok((batch.unflatten(factor)?, Some(batch.unflatten(info)?)))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<WithAux> {
        batch.leading(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_results();
    }

    /// The gradient is symmetric, as in PyTorch, so a step along it keeps the matrix so.
    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let factor = &saved[0];
        let product = factor.transposed()?.matmul(&g.tril(0)?)?;
        let middle = ((product.tril(0)? + product.tril(-1)?.transposed()?)? * 0.5)?;
        let halfway = factor.divide_left_transposed(Triangle::LOWER, &middle)?;
        sink.accumulate(0, factor.divide_right(Triangle::LOWER, &halfway)?)
    }
}
