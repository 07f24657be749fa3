//! Square systems and inverses, real or complex. Derivatives of any order reuse the one factorisation.

use super::{BatchSizes, batch_right_sides, failure::refuse_singular};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Offer, Triangle},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};

impl DynTensor {
    /// Solves `self x = b`, where `b` is a vector if it has one dim, and otherwise matrices. A singular matrix is an error.
    pub fn solve(&self, b: &Self) -> Result<Self> {
        in_op("solve", &[self, b], || refusing_singular(self.solve_ex(b)?))
    }

    /// [`solve`](Self::solve), and in place of its error an `i32` for each matrix, which is not 0 if that is singular.
    pub fn solve_ex(&self, b: &Self) -> Result<(Self, Self)> {
        in_op("solve_ex", &[self, b], || {
            self.check_invertible()?;
            let columns = b.as_columns()?;
            self.check_right_side(&columns)?;
            let (x, info) =
                if self.dtype().is_complex() { solve_complex(self, &columns)? } else { solve_real(self, &columns)? };
            Ok((if b.ndim() == 1 { x.squeeze(-1)? } else { x }, info))
        })
    }

    /// The inverse. A singular matrix is an error.
    pub fn inv(&self) -> Result<Self> {
        in_op("inv", &[self], || refusing_singular(self.inv_ex()?))
    }

    /// [`inv`](Self::inv), and in place of its error an `i32` for each matrix, which is not 0 if that is singular.
    pub fn inv_ex(&self) -> Result<(Self, Self)> {
        in_op("inv_ex", &[self], || {
            let (inverse, info) = self.solve_ex(&self.new_eye(self.check_invertible()?)?)?;
            Ok((inverse.with_grad_fn("LinalgInvExBackward0"), info))
        })
    }

    /// As [`check_square`](Self::check_square), but complex matrices pass too.
    fn check_invertible(&self) -> Result<usize> {
        if self.dtype().is_complex() { self.detach().real()?.check_square() } else { self.check_square() }
    }
}

fn solve_real(a: &DynTensor, b: &DynTensor) -> Result<(DynTensor, DynTensor)> {
    let (factored, info) = Factored::new(a)?;
    Ok((factored.solve(b, false)?, info))
}

/// As a real system of twice the size, in which each number of `a` is the block `[[re, -im], [im, re]]`.
fn solve_complex(a: &DynTensor, b: &DynTensor) -> Result<(DynTensor, DynTensor)> {
    let interleaved = |pair: [DynTensor; 2], dim: isize| DynTensor::stack(&pair, dim)?.flatten(dim - 1, dim);
    let rows = [interleaved([a.real()?, a.imag()?.neg()?], -1)?, interleaved([a.imag()?, a.real()?], -1)?];
    let (x, info) = solve_real(&interleaved(rows, -2)?, &interleaved([b.real()?, b.imag()?], -2)?)?;
    let parts = x.unflatten(-2, &[b.matrix_sizes()[0] as isize, 2])?;
    Ok((DynTensor::complex(&parts.select(-2, 0)?, &parts.select(-2, 1)?)?, ((info + 1)? >> 1)?))
}

fn refusing_singular((solution, info): (DynTensor, DynTensor)) -> Result<DynTensor> {
    refuse_singular(&info).map(|()| solution)
}

/// Square matrices, with their LU factorisation as constants. The three are the first inputs of the ops that use them.
pub(super) struct Factored {
    pub a: DynTensor,
    pub factors: DynTensor,
    pub pivots: DynTensor,
}

impl Factored {
    /// With the factorisation's `info`.
    pub(super) fn new(a: &DynTensor) -> Result<(Self, DynTensor)> {
        let [factors, pivots, info] = a.detach().packed_lu()?;
        Ok((Self { a: a.alias(), factors, pivots }, info))
    }

    pub(super) fn save(saver: &mut Saver<'_>) {
        (0..3).for_each(|input| saver.save_input(input));
    }

    pub(super) fn restore(saved: &[DynTensor]) -> Self {
        Self { a: saved[0].alias(), factors: saved[1].alias(), pivots: saved[2].alias() }
    }

    /// `A⁻¹ b`, or `A⁻ᵀ b`.
    pub(super) fn solve(&self, b: &DynTensor, transposed: bool) -> Result<DynTensor> {
        let batch = BatchSizes::broadcast(&self.a, b)?;
        let [a, factors, b] = [&self.a, &self.factors, b].map(|matrices| batch.expand(matrices, 2));
        Solve { transposed }.apply([&a?, &factors?, &batch.expand(&self.pivots, 1)?, &b?])
    }
}

struct Solve {
    transposed: bool,
}

impl Op for Solve {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgSolveExBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [_, factors, pivots, b] = expect_tensors(inputs);
        if b.numel() == 0 {
            return Ok(b.new_zeros(b.size())?.array);
        }
        if self.transposed {
            let halfway = factors.divide_left_transposed(Triangle::UPPER, b)?;
            return Ok(factors.divide_left_transposed(Triangle::UNIT_LOWER, &halfway)?.swap_rows(pivots, true)?.array);
        }
        let (batch, kernels) = (BatchSizes::of(b), b.device().linalg());
        batch.unflatten(kernels.lu_solve(&batch.flatten(factors)?, &batch.flatten(pivots)?, &batch.flatten(b)?)?)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch_right_sides(self, batch, inputs, 3)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        Factored::save(saver);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (of_b, x) = (Factored::restore(saved).solve(&g, !self.transposed)?, &saved[3]);
        let (left, right) = if self.transposed { (x, &of_b) } else { (&of_b, x) };
        sink.accumulate_with(0, || left.neg()?.matmul(&right.transposed()?))?;
        sink.accumulate(3, of_b)
    }
}
