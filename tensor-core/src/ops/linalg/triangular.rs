//! Systems with a triangular matrix.

use super::{BatchSizes, batch_right_sides, failure::refuse_zero_on_diagonal};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Offer, Triangle},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};

impl DynTensor {
    /// Solves `self x = b` with this matrix's upper or lower triangle. A 0 on the diagonal is an error.
    pub fn solve_triangular(&self, b: &Self, upper: bool) -> Result<Self> {
        self.solve_triangular_using(b, upper, true, false)
    }

    /// [`solve_triangular`](Self::solve_triangular), of `x self = b` unless `left`, and with ones for the diagonal if
    /// `unitriangular`.
    pub fn solve_triangular_using(&self, b: &Self, upper: bool, left: bool, unitriangular: bool) -> Result<Self> {
        in_op("solve_triangular", &[self, b], || {
            let triangle = Triangle { upper, unit: unitriangular };
            self.check_square()?;
            self.check_right_side(&if left || b.ndim() < 2 { b.alias() } else { b.transposed()? })?;
            if !unitriangular {
                refuse_zero_on_diagonal(self)?;
            }
            if left { self.divide_left(triangle, b) } else { self.divide_right(triangle, b) }
        })
    }

    /// `T⁻¹ b`, where `T` is this `triangle` of the matrix.
    pub(super) fn divide_left(&self, triangle: Triangle, b: &Self) -> Result<Self> {
        let batch = BatchSizes::broadcast(self, b)?;
        SolveTriangular(triangle).apply([&batch.expand(self, 2)?, &batch.expand(b, 2)?])
    }

    /// `T⁻ᵀ b`
    pub(super) fn divide_left_transposed(&self, triangle: Triangle, b: &Self) -> Result<Self> {
        self.transposed()?.divide_left(triangle.transposed(), b)
    }

    /// `b T⁻¹`
    pub(super) fn divide_right(&self, triangle: Triangle, b: &Self) -> Result<Self> {
        self.divide_left_transposed(triangle, &b.transposed()?)?.transposed()
    }

    /// `b T⁻ᵀ`
    pub(super) fn divide_right_transposed(&self, triangle: Triangle, b: &Self) -> Result<Self> {
        self.divide_left(triangle, &b.transposed()?)?.transposed()
    }
}

struct SolveTriangular(Triangle);

impl Op for SolveTriangular {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgSolveTriangularBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [a, b] = expect_tensors(inputs);
        if b.numel() == 0 {
            return Ok(b.new_zeros(b.size())?.array);
        }
        let batch = BatchSizes::of(b);
        batch.unflatten(a.device().linalg().solve_triangular(&batch.flatten(a)?, &batch.flatten(b)?, self.0)?)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch_right_sides(self, batch, inputs, 1)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let ((a, x), Triangle { upper, unit }) = ((&saved[0], &saved[1]), self.0);
        let of_b = a.divide_left_transposed(self.0, &g)?;
        sink.accumulate_with(0, || {
            let whole = of_b.neg()?.matmul(&x.transposed()?)?;
            if upper { whole.triu(unit.into()) } else { whole.tril(-isize::from(unit)) }
        })?;
        sink.accumulate(1, of_b)
    }
}
