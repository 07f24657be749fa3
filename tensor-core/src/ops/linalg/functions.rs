//! Powers and the exponential of a square matrix.

use super::BatchSizes;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Offer},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};

impl DynTensor {
    /// The product of `n` copies of this matrix, or for a negative `n`, of its inverse.
    pub fn matrix_power(&self, n: i64) -> Result<Self> {
        in_op("matrix_power", &[self], || {
            let size = self.check_square()?;
            if n == 0 {
                // The mask keeps the result in the graph, with a gradient of 0.
                let identities = Self::untracked(BatchSizes::of(self).identities([size; 2], self)?);
                return Self::ones(&[], DType::Bool, self.device())?.where_cond(identities, self);
            }
            let (base, exponent) = (if n < 0 { self.inv()? } else { self.snapshot() }, n.unsigned_abs());
            (0..exponent.ilog2()).rev().try_fold(base.alias(), |power, bit| {
                let square = power.matmul(&power)?;
                if exponent >> bit & 1 == 1 { square.matmul(&base) } else { Ok(square) }
            })
        })
    }

    /// The matrix exponential. That of a matrix with NaN or infinity is all NaN.
    pub fn matrix_exp(&self) -> Result<Self> {
        in_op("matrix_exp", &[self], || if self.check_square()? <= 1 { self.exp() } else { MatrixExp.apply([self]) })
    }
}

struct MatrixExp;

impl Op for MatrixExp {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgMatrixExpBackward0"
    }

    /// Halves each matrix until its norm is at most 1, sums Taylor's series there, and squares that as many times.
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [a] = expect_tensors(inputs);
        if a.numel() == 0 {
            return a.array.independent();
        }
        let norm = a.abs()?.sum_keepdim(-2)?.amax_keepdim(-1)?;
        let is_finite = norm.isfinite()?;
        let halvings = is_finite.where_cond(norm.log2()?.ceil()?.maximum(0)?, 0)?;
        let scale = is_finite.where_cond(halvings.neg()?.exp2()?, f64::NAN)?;
        let mut power = taylor_series(&a.mul(scale)?)?;
        for step in 0..halvings.amax()?.to_dtype(DType::I64)?.item::<i64>()? {
            power = halvings.gt(step)?.where_cond(power.matmul(&power)?, &power)?;
        }
        Ok(power.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
    }

    /// The derivative along `G` is the upper right block of the exponential of `[[A, G], [0, A]]`.
    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (a, [n, _]) = (saved[0].transposed()?, g.matrix_sizes());
        // It is linear in `G`, whose size would otherwise add squarings, and their rounding errors.
        let unit = g.detach().abs()?.amax_dims(&[-2, -1], true)?;
        let unit = unit.masked_fill(&unit.eq(0)?, 1)?;
        let top = DynTensor::cat(&[&a, &(g / &unit)?], -1)?;
        let blocks = DynTensor::cat(&[top, a.constant_pad_nd(&[n as isize, 0], 0)?], -2)?;
        sink.accumulate(0, (blocks.matrix_exp()?.narrow(-2, 0, n)?.narrow(-1, n as isize, n)? * unit)?)
    }
}

/// The exponential of matrices whose norm is at most 1. Horner's rule in `A⁴` takes four terms for each product.
fn taylor_series(a: &DynTensor) -> Result<DynTensor> {
    // The first term that is left out is below the rounding error.
    let terms = if a.dtype() == DType::F32 { 12 } else { 20 };
    let square = a.matmul(a)?;
    let fourth = square.matmul(&square)?;
    let powers = [a.new_eye(a.matrix_sizes()[0])?, a.alias(), square.alias(), square.matmul(a)?];
    let mut sum = a.new_zeros(&[])?;
    for degree in (0..terms).rev() {
        let factorial: f64 = (1..=degree).map(|factor| factor as f64).product();
        sum = (sum + powers[degree % 4].div(factorial)?)?;
        if degree % 4 == 0 && degree > 0 {
            sum = sum.matmul(&fourth)?;
        }
    }
    Ok(sum)
}
