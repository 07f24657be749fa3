//! Counts of the elements that fall in each of several bins.

use super::{
    elementwise::{
        fusion::{self, FinalReduction, Step},
        table,
    },
    scatter::Scatter,
};
use crate::{
    autograd::{Arg, Batch, Op, expect_tensors, no_gradient},
    device::{Array, Offer},
    dtype::{Class, DType, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// How often each of 0, 1, 2 and so on occurs in this vector of integers, up to the largest, or in `minlength`
    /// counts if that is more.
    pub fn bincount(&self, minlength: usize) -> Result<Self> {
        in_op("bincount", &[self], || self.add_to_bins(&ones_for(self)?, minlength))
    }

    /// As [`bincount`](Self::bincount), where each element counts as its weight. The result has the dtype of `weights`.
    pub fn bincount_weighted(&self, weights: &Self, minlength: usize) -> Result<Self> {
        in_op("bincount", &[self, weights], || {
            Class::Numeric.check(weights.dtype())?;
            self.check_same_device(weights)?;
            ensure!(weights.size() == self.size(), Shape, "needs one weight for each element");
            self.add_to_bins(weights, minlength)
        })
    }

    /// How many elements fall in each of `bins` equal parts of `min..=max`. Others are left out, and so is NaN. If `min`
    /// equals `max`, as they do in PyTorch unless given, the range is that of the elements.
    pub fn histc(&self, bins: usize, min: f64, max: f64) -> Result<Self> {
        in_op("histc", &[self], || Histogram { bins, min, max }.apply([self]))
    }

    fn histogram(&self, bins: usize, min: f64, max: f64) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        ensure!(bins > 0, Value, "needs at least one bin");
        let (x, [mut min, mut max]) = (self.detach().flatten(0, -1)?, [min, max]);
        if min == max && x.numel() > 0 {
            [min, max] = x.extent()?.map(Scalar::to);
        }
        if min == max {
            (min, max) = (min - 1.0, max + 1.0);
        }
        let reach = (max - min) * bins as f64;
        ensure!(reach.is_finite(), Value, "the range from {min:?} to {max:?} is not finite");
        ensure!(min <= max, Value, "`min` must be at most `max`, not {min:?} and {max:?}");
        // One more, for the elements that are left out.
        let mut counts = Self::zeros(&[bins.saturating_add(1)], DType::I64, x.device())?;
        let fits_f32 = bins >> f32::MANTISSA_DIGITS == 0 && (reach as f32).is_finite() && (min as f32) < max as f32;
        let compute = if fits_f32 { x.dtype().compute() } else { DType::F64 };
        let positions = bin_of(&x.into_dtype(compute)?, bins, [min, max])?.into_dtype(DType::I64)?;
        let counts = Scatter::adding(0).onto(&mut counts, &positions, &ones_for(&positions)?)?;
        counts.narrow(0, 0, bins)?.to_dtype(self.dtype())
    }

    fn add_to_bins(&self, weights: &Self, minlength: usize) -> Result<Self> {
        ensure!(self.ndim() == 1, Shape, "needs a vector");
        Class::Integer.check(self.dtype())?;
        let mut length = minlength;
        let all = self.all_examples()?;
        if all.numel() > 0 {
            let [least, largest] = all.extent()?.map(Scalar::to::<i64>);
            let (true, Ok(largest)) = (least >= 0, usize::try_from(largest)) else {
                bail!(Value, "cannot count the negative value {least}")
            };
            if largest >= minlength {
                self.array.check_unbatched()?;
                length = largest + 1;
            }
        }
        Scatter::adding(0).onto(&mut weights.new_zeros(&[length])?, &self.to_dtype(DType::I64)?, weights)
    }

    /// The smallest and the largest element, in one read, since on a GPU each waits for the work before it.
    pub(super) fn extent(&self) -> Result<[Scalar; 2]> {
        let ends = Self::stack(&[self.detach().min()?, self.detach().max()?], 0)?;
        Ok(if self.dtype().is_floating_point() {
            let ends = ends.into_dtype(DType::F64)?.to_vec::<f64>()?;
            [ends[0].into(), ends[1].into()]
        } else {
            let ends = ends.into_dtype(DType::I64)?.to_vec::<i64>()?;
            [ends[0].into(), ends[1].into()]
        })
    }
}

/// An `i64` 1 for each element, which takes no memory.
#[on_demand]
pub(super) fn ones_for(x: &DynTensor) -> Result<DynTensor> {
    DynTensor::ones(&[], DType::I64, x.device())?.expand_to(x.sizes())
}

/// The bin of each element with a fraction still to cut off, or `bins` if it has none. It rounds as PyTorch does.
#[on_demand]
fn bin_of(x: &DynTensor, bins: usize, range: [f64; 2]) -> Result<DynTensor> {
    let [min, max] = range.map(|end| Scalar::Float(end).cast(x.dtype()).to::<f64>());
    let number = |value: f64| Arg::Number(value.into());
    let args =
        [Arg::Borrowed(x), number(min), number(max), number(max - min), number(bins as f64), number(bins as f64 - 1.0)];
    // Values are numbered: first the arguments, and then the steps.
    let [x, min, max, width, bins, last, offset, scaled, position, bin, is_above, is_below, is_inside, result] =
        std::array::from_fn(|i| i);
    let steps = [
        Step::Apply(&table::Sub, &[x, min]),
        Step::Apply(&table::Mul, &[offset, bins]),
        Step::Apply(&table::Div, &[scaled, width]),
        Step::Apply(&table::Minimum, &[position, last]),
        Step::Apply(&table::Le, &[min, x]),
        Step::Apply(&table::Le, &[x, max]),
        Step::Apply(&table::LogicalAnd, &[is_above, is_below]),
        Step::Apply(&table::Where, &[is_inside, bin, bins]),
    ];
    fusion::evaluate(&args, &steps, result, FinalReduction::None)
}

struct Histogram {
    bins: usize,
    min: f64,
    max: f64,
}

#[on_demand]
impl Op for Histogram {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        Ok(x.histogram(self.bins, self.min, self.max)?.array)
    }

    /// Without a range, each example has its own.
    fn batched(&mut self, _: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        if self.min == self.max { Ok(None) } else { self.forward(inputs).map(Some) }
    }

    no_gradient!();
}
