//! Reductions that are composed of simpler ones, and get their gradients from them.

use super::{elementwise::table, reduce::reduction_forms};
use crate::{
    autograd::Arg,
    device::Reduction,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::AxisSet,
};
use tenshape_macros::on_demand;

reduction_forms! {
    /// The variance of all elements, with Bessel's correction.
    var, var_dim, var_keepdim => |x: &Self, axes, keepdim| x.var_axes(axes, 1.0, keepdim);
    /// The standard deviation of all elements, with Bessel's correction.
    std, std_dim, std_keepdim => |x: &Self, axes, keepdim| x.std_axes(axes, 1.0, keepdim);
    /// `log(sum(exp(x)))` of all elements, without overflow.
    logsumexp, logsumexp_dim, logsumexp_keepdim, logsumexp_dims => Self::logsumexp_axes;
    /// The number of elements that are not 0 or false.
    count_nonzero, count_nonzero_dim, count_nonzero_keepdim, count_nonzero_dims => |x: &Self, axes, keepdim| {
        x.to_dtype(DType::Bool)?.sum_axes(axes, keepdim)
    };
}

#[on_demand]
impl DynTensor {
    /// The variance over several dims: the sum of squared deviations, divided by the count less `correction`.
    pub fn var_dims(&self, dims: &[isize], correction: f64, keepdim: bool) -> Result<Self> {
        in_op("var_dims", &[self], || self.var_axes(AxisSet::parse(dims, self.ndim())?, correction, keepdim))
    }

    /// The square root of [`var_dims`](Self::var_dims).
    pub fn std_dims(&self, dims: &[isize], correction: f64, keepdim: bool) -> Result<Self> {
        in_op("std_dims", &[self], || self.std_axes(AxisSet::parse(dims, self.ndim())?, correction, keepdim))
    }

    fn var_axes(&self, axes: AxisSet, correction: f64, keepdim: bool) -> Result<Self> {
        /// A lower bound on the factor, so that the gradient's division by its square cannot overflow. It still keeps
        /// the sums in range whenever the variance fits.
        const SMALLEST_UNIT: f64 = 1.0 / (1_u64 << 32) as f64;
        if self.dtype().is_complex() {
            return self.real()?.var_axes(axes, correction, keepdim)?
                + self.imag()?.var_axes(axes, correction, keepdim)?;
        }
        let variance = match self.unit_for_squares(axes, keepdim)? {
            Some(unit) => {
                let unit = unit.clamp(SMALLEST_UNIT, 1)?;
                (self.mul(unit.with_kept_dims(axes, self.size())?)?.variance(axes, correction, keepdim)?
                    / unit.square()?)?
            }
            None => self.variance(axes, correction, keepdim)?,
        };
        Ok(variance.into_dtype(self.dtype())?.with_grad_fn("VarBackward0"))
    }

    fn std_axes(&self, axes: AxisSet, correction: f64, keepdim: bool) -> Result<Self> {
        if self.dtype().is_complex() {
            let [real, imaginary] = [self.real()?, self.imag()?].map(|part| part.std_axes(axes, correction, keepdim));
            return Self::complex(&real?, &imaginary?)?.abs();
        }
        let root = |x: &Self| table::Deviation.apply(&mut [Arg::Borrowed(&x.variance(axes, correction, keepdim)?)]);
        let deviation = match self.unit_for_squares(axes, keepdim)? {
            Some(unit) => (root(&self.mul(unit.with_kept_dims(axes, self.size())?)?)? / unit)?,
            None => root(self)?,
        };
        Ok(deviation.into_dtype(self.dtype())?.with_grad_fn("StdBackward0"))
    }

    /// What to multiply the elements by so that the sums of their squares fit `f64`, as those of narrower floats do.
    fn unit_for_squares(&self, axes: AxisSet, keepdim: bool) -> Result<Option<Self>> {
        Ok(if self.dtype() == DType::F64 { self.detach().rescaled_squares(axes, keepdim)?.2 } else { None })
    }

    /// In `f64`, as in PyTorch, so that a large mean costs no digits and the squares do not overflow.
    fn variance(&self, axes: AxisSet, correction: f64, keepdim: bool) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        let x = self.to_dtype(DType::F64)?;
        let mean = x.mean_axes(axes, true)?;
        let mut deviations = (x - mean)?;
        deviations.square_()?.sum_axes(axes, keepdim)? / (axes.count(self.size()) as f64 - correction).max(0.0)
    }

    fn logsumexp_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        let x = self.widened()?;
        // Any shift gives the same result, so it needs no gradient. An infinite one would give NaN.
        let largest = if x.numel() == 0 {
            x.detach().sum_axes(axes, true)?
        } else {
            x.detach().extreme(Reduction::Max, axes, true)?
        };
        let shift = largest.masked_fill(&largest.isinf()?, 0)?;
        let total = x.sub(&shift)?.exp_()?.sum_axes(axes, true)?;
        let result = (total.log()? + shift)?.to_dtype(self.dtype())?.reshape_to(axes.reduce(self.size(), keepdim))?;
        Ok(result.with_grad_fn("LogsumexpBackward0"))
    }
}
