//! Running totals along a dim.

use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Offer, Reduction},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::{axis, scalar_axis},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The running sum along `dim`. Integers and bools give `i64`.
    pub fn cumsum(&self, dim: isize) -> Result<Self> {
        in_op("cumsum", &[self], || Cumsum { dim }.apply([self]))
    }

    /// The running product along `dim`. Integers and bools give `i64`.
    pub fn cumprod(&self, dim: isize) -> Result<Self> {
        in_op("cumprod", &[self], || match self.dtype().is_complex() {
            true => Ok(self.complex_cumprod(dim)?.with_grad_fn("CumprodBackward0")),
            false => Cumprod { dim }.apply([self]),
        })
    }
}

struct Cumsum {
    dim: isize,
}

#[on_demand]
impl Op for Cumsum {
    fn grad_fn_name(&self) -> &'static str {
        "CumsumBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        scalar_axis(self.dim, x.ndim()).map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        scan(Reduction::Sum, x, self.dim)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.along(self, |op| &mut op.dim, inputs)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, reverse_cumsum(&g, self.dim)?)
    }
}

struct Cumprod {
    dim: isize,
}

#[on_demand]
impl Op for Cumprod {
    fn grad_fn_name(&self) -> &'static str {
        "CumprodBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = expect_tensors(inputs);
        scalar_axis(self.dim, x.ndim()).map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        scan(Reduction::Product, x, self.dim)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.along(self, |op| &mut op.dim, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        if g.numel() == 0 || g.dim_size(self.dim)? == 1 {
            return sink.accumulate(0, g);
        }
        // Partial products need the range of `f64`, even where the gradient fits a narrower type.
        let as_rows = |x: &DynTensor| x.to_dtype(DType::F64)?.transpose(self.dim, -1);
        let (x, rows_of_g) = (as_rows(&saved[0])?, as_rows(&g)?);
        let is_head = x.eq(0)?.cumsum(-1)?.eq(0)?;

        // The products before a row's first 0 can be divided by `x[i]` to leave it out, as in PyTorch.
        let head = is_head.where_cond(&x, 1)?;
        let weighted = is_head.where_cond(head.cumprod(-1)?.mul(&rows_of_g)?, 0)?;
        let from_head = (reverse_cumsum(&weighted, -1)? / head)?;

        // The others cannot. They give the product before `i`, times `g[i] + x[i + 1] * (g[i + 1] + ..)`.
        let before = x.constant_pad_nd(&[1, -1], 1)?.cumprod(-1)?;
        let after = reverse_linear_recurrence(&rows_of_g.masked_fill(&is_head, 0)?, &x.constant_pad_nd(&[-1, 1], 0)?)?;
        let gradient = (before.mul_or_zero(after)? + from_head)?;
        sink.accumulate(0, gradient.transpose(self.dim, -1)?.into_dtype(g.dtype())?)
    }
}

#[on_demand]
fn reverse_cumsum(x: &DynTensor, dim: isize) -> Result<DynTensor> {
    x.flip(&[dim])?.cumsum(dim)?.flip(&[dim])
}

/// Solves `s[i] = terms[i] + factors[i] * s[i + 1]` along the last dim, with `s` being 0 past the end. Each level of the
/// recursion merges neighbours in pairs, so the work is linear and the number of ops logarithmic.
#[on_demand]
fn reverse_linear_recurrence(terms: &DynTensor, factors: &DynTensor) -> Result<DynTensor> {
    let length = terms.dim_size(-1)?;
    if length == 1 {
        return Ok(terms.alias());
    }
    let in_pairs = |x: &DynTensor| {
        let padded = x.constant_pad_nd(&[0, length as isize % 2], 0)?.reshape(&[-1, length.div_ceil(2) as isize, 2])?;
        Ok((padded.select(2, 0)?, padded.select(2, 1)?))
    };
    let ((even_terms, odd_terms), (even_factors, odd_factors)) = (in_pairs(terms)?, in_pairs(factors)?);
    // A product of factors can overflow, and a 0 must still cancel it.
    let times = |left: &DynTensor, right: &DynTensor| left.alias().mul_or_zero(right);
    let merged_terms = (times(&even_factors, &odd_terms)? + even_terms)?;
    let even = reverse_linear_recurrence(&merged_terms, &times(&even_factors, &odd_factors)?)?;
    let odd = (times(&odd_factors, &even.constant_pad_nd(&[-1, 1], 0)?)? + odd_terms)?;
    DynTensor::stack(&[even, odd], 2)?.flatten(1, 2)?.narrow(1, 0, length)?.reshape_to(terms.sizes())
}

#[on_demand]
pub(super) fn scan(reduction: Reduction, x: &DynTensor, dim: isize) -> Result<Array> {
    if x.ndim() == 0 || x.numel() == 0 {
        return x.array.cast(x.dtype().sum())?.independent();
    }
    let axis = axis(dim, x.ndim())?;
    let scan = |x: &Array| x.device().backend().scan(reduction, x, axis);
    assert!(reduction == Reduction::Sum || !x.dtype().is_complex(), "only a sum keeps the parts apart");
    if x.dtype().is_complex() { x.array.map_parts(&scan) } else { scan(&x.array) }
}
