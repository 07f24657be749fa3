//! Ops that replace or skip NaN and the infinities.

use super::{
    elementwise::{
        fusion::{self, FinalReduction, Step},
        table,
    },
    reduce::reduction_forms,
};
use crate::{
    autograd::Arg,
    dtype::{Class, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::AxisSet,
};
use tenshape_macros::on_demand;

reduction_forms! {
    /// The sum of all elements that are not NaN.
    nansum, nansum_dim, nansum_keepdim, nansum_dims => |x: &Self, axes, keepdim| {
        Ok(x.masked_fill(&x.isnan()?, 0)?.sum_axes(axes, keepdim)?.with_grad_fn("NansumBackward0"))
    };
    /// The mean of all elements that are not NaN, which is NaN if there are none.
    nanmean, nanmean_dim, nanmean_keepdim, nanmean_dims => Self::nanmean_axes;
}

#[on_demand]
impl DynTensor {
    /// Replaces NaN with `nan`, and the infinities with `posinf` and `neginf`, or else with the dtype's largest and lowest
    /// finite values. In PyTorch `nan` is 0 unless given.
    pub fn nan_to_num(&self, nan: f64, posinf: Option<f64>, neginf: Option<f64>) -> Result<Self> {
        in_op("nan_to_num", &[self], || {
            if self.dtype().is_complex() {
                let [real, imaginary] = [self.real()?, self.imag()?].map(|part| part.nan_to_num(nan, posinf, neginf));
                return Self::complex(&real?, &imaginary?);
            }
            if !self.dtype().is_floating_point() {
                return Ok(self.snapshot());
            }
            let [lowest, largest] = self.dtype().finite_bounds();
            let number = |given: Option<f64>, default| {
                given.map_or(default, Scalar::Float).stored_as(self.dtype()).map(Arg::Number)
            };
            let args =
                [Arg::Borrowed(self), number(None, nan.into())?, number(posinf, largest)?, number(neginf, lowest)?];
            // Values are numbered: first the arguments, and then the steps.
            let [x, nan, posinf, neginf, is_nan, finite, result] = std::array::from_fn(|i| i);
            let steps = [
                Step::Apply(&table::IsNan, &[x]),
                Step::Apply(&table::ReplaceInfinities, &[x, posinf, neginf]),
                Step::Apply(&table::Where, &[is_nan, nan, finite]),
            ];
            Ok(fusion::evaluate(&args, &steps, result, FinalReduction::None)?.with_grad_fn("NanToNumBackward0"))
        })
    }

    /// [`nan_to_num`](Self::nan_to_num) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn nan_to_num_(&mut self, nan: f64, posinf: Option<f64>, neginf: Option<f64>) -> Result<&mut Self> {
        self.replace_with("nan_to_num_", |x| x.nan_to_num(nan, posinf, neginf))
    }

    fn nanmean_axes(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        let is_number = self.eq(self)?;
        let total = is_number.where_cond(self.widened()?, 0)?.sum_axes(axes, keepdim)?;
        let count = is_number.sum_axes(axes, keepdim)?.into_dtype(total.dtype())?;
        (total / count)?.into_dtype(self.dtype())
    }
}
