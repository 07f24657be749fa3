//! The running maximum and minimum along a dim, and the smooth maximum `logcumsumexp`.

use super::scan::scan;
use crate::{
    autograd::{Arg, Batch, Op, expect_tensors, no_gradient},
    device::{Array, Offer, Reduction},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::{Sizes, around, scalar_axis},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The running maximum along `dim`, and where each came from. The last of a tie wins, and NaN beats every number.
    pub fn cummax(&self, dim: isize) -> Result<(Self, Self)> {
        in_op("cummax", &[self], || self.running_extreme(Reduction::Max, dim, "CummaxBackward0"))
    }

    /// The running minimum along `dim`, and where each came from. The last of a tie wins, and NaN beats every number.
    pub fn cummin(&self, dim: isize) -> Result<(Self, Self)> {
        in_op("cummin", &[self], || self.running_extreme(Reduction::Min, dim, "CumminBackward0"))
    }

    /// `log(cumsum(exp(x)))` along `dim`, without overflow or underflow.
    pub fn logcumsumexp(&self, dim: isize) -> Result<Self> {
        in_op("logcumsumexp", &[self], || {
            Class::Float.check(self.dtype())?;
            let (axis, x) = (scalar_axis(dim, self.ndim())?, self.snapshot().widened()?.at_least_1d()?);
            let totals = running_logaddexp(&x.reshape_to(around(x.size(), axis))?)?;
            Ok(totals.reshape_to(self.sizes())?.into_dtype(self.dtype())?.with_grad_fn("LogcumsumexpBackward0"))
        })
    }

    fn running_extreme(&self, reduction: Reduction, dim: isize, grad_fn: &'static str) -> Result<(Self, Self)> {
        Class::Ordered.check(self.dtype())?;
        let (axis, x) = (scalar_axis(dim, self.ndim())?, self.detach().at_least_1d()?);
        let extremes = RunningExtreme { reduction, dim }.apply([&x])?;
        let is_record = extremes.eq(x.to_dtype(extremes.dtype())?)?.logical_or(x.isnan()?)?;
        let positions = Self::arange(0, x.size()[axis], 1, DType::I64, x.device())?.view_along_axis(axis, x.ndim())?;
        let latest = RunningExtreme { reduction: Reduction::Max, dim }.apply([&is_record.where_cond(positions, 0)?])?;
        let indices = latest.reshape_to(self.sizes())?;
        Ok((self.take_along(dim, &indices)?.with_grad_fn(grad_fn), indices))
    }
}

/// The values alone, with no gradient.
struct RunningExtreme {
    reduction: Reduction,
    dim: isize,
}

#[on_demand]
impl Op for RunningExtreme {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        scan(self.reduction, x, self.dim)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.along(self, |op| &mut op.dim, inputs)
    }

    no_gradient!();
}

/// The running `logaddexp` along the middle one of three dims. Each level of the recursion merges neighbours in pairs,
/// so the work is linear, the number of ops logarithmic, and the gradients are those of the ops.
#[on_demand]
fn running_logaddexp(x: &DynTensor) -> Result<DynTensor> {
    let (outer, length, inner) = (x.size()[0], x.size()[1], x.size()[2]);
    if length <= 1 {
        return Ok(x.alias());
    }
    let padded = if length % 2 == 0 { x.alias() } else { x.constant_pad_nd(&[0, 0, 0, 1], 0)? };
    let pairs = padded.reshape_to(Sizes::from_iter([outer, length.div_ceil(2), 2, inner]))?;
    let firsts = pairs.select(2, 0)?;
    let odd = running_logaddexp(&firsts.logaddexp(pairs.select(2, 1)?)?)?;
    let even = firsts.logaddexp(odd.constant_pad_nd(&[0, 0, 1, -1], f64::NEG_INFINITY)?)?;
    DynTensor::stack(&[even, odd], 2)?.flatten(1, 2)?.narrow(1, 0, length)
}
