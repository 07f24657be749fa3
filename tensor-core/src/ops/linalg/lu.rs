//! LU with partial pivoting.

use super::{
    Arrays, BatchSizes, batch_right_sides,
    failure::{refuse_failure, refuse_singular, refuse_zero_on_diagonal},
    unpack,
};
use crate::{
    autograd::{Arg, Batch, Gradients, Op, Saver, Sink, expect_tensors},
    device::{Array, Lu, Offer, Triangle},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use smallvec::smallvec;

impl DynTensor {
    /// `(LU, pivots)` for [`lu_solve`](Self::lu_solve). `LU` holds both factors, and the `i32` pivots count from 1. A
    /// singular matrix is an error.
    pub fn lu_factor(&self) -> Result<(Self, Self)> {
        in_op("lu_factor", &[self], || {
            let [factors, pivots, info] = self.packed_lu()?;
            refuse_singular(&info)?;
            Ok((factors, pivots.contiguous()?))
        })
    }

    /// `(P, L, U)`, whose product is this matrix, which may be singular.
    pub fn lu(&self) -> Result<(Self, Self, Self)> {
        in_op("lu", &[self], || {
            let ([factors, pivots, _], [m, n]) = (self.packed_lu()?, self.matrix_sizes());
            let identities = Self::untracked(BatchSizes::of(self).identities([m, m], self)?);
            let lower = (factors.narrow(-1, 0, m.min(n))?.tril(-1)? + identities.narrow(-1, 0, m.min(n))?)?;
            let upper = factors.narrow(-2, 0, m.min(n))?.triu(0)?;
            Ok((identities.swap_rows(&pivots, true)?, lower, upper))
        })
    }

    /// Solves `A x = b`, where this tensor and `pivots` are from [`lu_factor`](Self::lu_factor) of a square `A`.
    pub fn lu_solve(&self, pivots: &Self, b: &Self) -> Result<Self> {
        in_op("lu_solve", &[self, pivots, b], || {
            let (n, batch) = (self.check_square()?, self.check_right_side(b)?);
            self.check_same_device(pivots)?;
            ensure!(pivots.dtype() == DType::I32, DType, "the pivots must be i32, as `lu_factor` gives them");
            ensure!(
                pivots.size() == &self.size()[..self.ndim() - 1],
                Shape,
                "needs a pivot for each row of the factors"
            );
            let is_outside = pivots.lt(1)?.logical_or(pivots.gt(n as i64)?)?.any_dim(-1)?;
            refuse_failure(&is_outside, &|_| format!("has a pivot that is not from 1 to {n}"))?;
            refuse_zero_on_diagonal(self)?;
            let swapped = batch.expand(b, 2)?.swap_rows(&batch.expand(pivots, 1)?, false)?;
            self.divide_left(Triangle::UPPER, &self.divide_left(Triangle::UNIT_LOWER, &swapped)?)
        })
    }

    /// The factors, the pivots and the `info`.
    pub(super) fn packed_lu(&self) -> Result<[Self; 3]> {
        let [rows, _] = self.check_matrices()?;
        ensure!(i32::try_from(rows).is_ok(), Shape, "pivots are i32, so there can be at most {} rows", i32::MAX);
        Ok(unpack(LuFactor.apply([self])?))
    }

    /// `Pᵀ self`, or `P self` if `reverse`, where `A = P L U`. The `pivots` have this tensor's batch.
    pub(super) fn swap_rows(&self, pivots: &Self, reverse: bool) -> Result<Self> {
        SwapRows { reverse }.apply([self, pivots])
    }
}

struct LuFactor;

impl Op<Arrays> for LuFactor {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgLuFactorExBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Arrays> {
        let [a] = expect_tensors(inputs);
        let (batch, [m, n]) = (BatchSizes::of(a), a.matrix_sizes());
        if a.numel() == 0 {
            let integers = |item: &[usize]| batch.zeros(item, DType::I32, a);
            return Ok(smallvec![batch.zeros(&[m, n], a.dtype(), a)?, integers(&[m.min(n)])?, integers(&[])?]);
        }
        let Lu { factors, pivots, info } = a.device().linalg().lu(&batch.flatten(a)?)?;
        [factors, pivots, info].into_iter().map(|result| batch.unflatten(result)).collect()
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Arrays> {
        batch.leading(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_results();
    }

    fn backward(&self, mut g: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (Some(g), factors, pivots) = (g[0].take(), &saved[0], &saved[1]) else { return Ok(()) };
        let [m, n] = factors.matrix_sizes();
        let k = m.min(n);
        let corner = |x: &DynTensor| x.narrow(-2, 0, k)?.narrow(-1, 0, k);
        let (square, of_square) = (corner(factors)?, corner(&g)?);
        // What lies beyond the square corner is a triangular solve with one of that corner's factors.
        let of_swapped = if m > n {
            let rest = square.divide_right_transposed(Triangle::UPPER, &g.narrow(-2, k as isize, m - k)?)?;
            let taken = factors.narrow(-2, k as isize, m - k)?.transposed()?.matmul(&rest)?.triu(0)?;
            DynTensor::cat(&[square_gradient(&square, &(of_square - taken)?)?, rest], -2)?
        } else if n > m {
            let rest = square.divide_left_transposed(Triangle::UNIT_LOWER, &g.narrow(-1, k as isize, n - k)?)?;
            let taken = rest.matmul(&factors.narrow(-1, k as isize, n - k)?.transposed()?)?.tril(-1)?;
            DynTensor::cat(&[square_gradient(&square, &(of_square - taken)?)?, rest], -1)?
        } else {
            square_gradient(&square, &of_square)?
        };
        sink.accumulate(0, of_swapped.swap_rows(pivots, true)?)
    }
}

/// The gradient of `L U`, from that of its packed `factors`.
fn square_gradient(factors: &DynTensor, g: &DynTensor) -> Result<DynTensor> {
    let of_lower = g.tril(-1)?;
    let lower = (factors.tril(-1)?.transposed()?.matmul(&of_lower)? + of_lower)?.tril(-1)?;
    let upper = g.triu(0)?.matmul(&factors.triu(0)?.transposed()?)?.triu(0)?;
    let halfway = factors.divide_left_transposed(Triangle::UNIT_LOWER, &(lower + upper)?)?;
    factors.divide_right_transposed(Triangle::UPPER, &halfway)
}

struct SwapRows {
    reverse: bool,
}

impl Op for SwapRows {
    fn grad_fn_name(&self) -> &'static str {
        "SwapRowsBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [b, pivots] = expect_tensors(inputs);
        if b.numel() == 0 || pivots.numel() == 0 {
            return b.array.independent();
        }
        let batch = BatchSizes::of(b);
        batch.unflatten(b.device().linalg().swap_rows(&batch.flatten(b)?, &batch.flatten(pivots)?, self.reverse)?)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch_right_sides(self, batch, inputs, 0)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g.swap_rows(&saved[0], !self.reverse)?)
    }
}
