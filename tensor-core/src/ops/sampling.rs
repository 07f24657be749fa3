//! From weights to drawn positions, and from positions back to counts.

use crate::{
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
};

impl DynTensor {
    /// Draws `num_samples` positions along the last dim, each in proportion to its weight there.
    ///
    /// The weights are finite, are not negative, and need not add up to 1. A weight of 0 is never drawn, so without
    /// `replacement` each row needs `num_samples` positive ones.
    pub fn multinomial(&self, num_samples: usize, replacement: bool) -> Result<Self> {
        in_op("multinomial", &[self], || {
            Class::Float.check(self.dtype())?;
            ensure!(self.size().last().is_some_and(|&size| size > 0), Shape, "needs a last dim with weights in it");
            ensure!(num_samples > 0, Value, "needs to draw at least one sample");
            let weights = self.detach().to_dtype(DType::F64)?;
            let needed = if replacement { 1 } else { num_samples };
            let is_valid = weights.ge(0)?.logical_and(weights.isfinite()?)?.all()?;
            let has_enough = weights.gt(0)?.sum_dim(-1)?.to_dtype(DType::F64)?.ge(needed)?.all()?;
            // One read, since on a GPU each waits for the work before it.
            let verdicts = Self::stack(&[is_valid, has_enough], 0)?.to_vec::<bool>()?;
            ensure!(verdicts[0], Value, "a weight is negative, infinite or NaN");
            ensure!(verdicts[1], Value, "a row has too few positive weights: it needs {needed}");

            // With a largest weight of 1, no sum or quotient overflows.
            let weights = weights.div(weights.amax_keepdim(-1)?)?;
            if replacement && num_samples > 1 { search(&weights, num_samples) } else { race(&weights, num_samples) }
        })
    }

    /// How often each of 0, 1, 2 and so on occurs in this vector of integers, up to the largest, or in `minlength`
    /// counts if that is more.
    pub fn bincount(&self, minlength: usize) -> Result<Self> {
        in_op("bincount", &[self], || {
            ensure!(self.ndim() == 1, Shape, "needs a vector");
            let is_integer = self.dtype() != DType::Bool && !self.dtype().is_floating_point();
            ensure!(is_integer, DType, "needs integers, not {}; convert with `to_dtype`", self.dtype());
            if self.numel() == 0 {
                return Self::zeros(&[minlength], DType::I64, self.device());
            }
            let values = self.to_dtype(DType::I64)?;
            let extremes = Self::stack(&[values.min()?, values.max()?], 0)?.to_vec::<i64>()?;
            let [Ok(_), Ok(largest)] = [extremes[0], extremes[1]].map(usize::try_from) else {
                bail!(Value, "cannot count the negative value {}", extremes[0])
            };
            let mut counts = values.new_zeros(&[minlength.max(largest + 1)])?;
            let ones = values.new_ones(&[])?.expand_to(self.sizes())?;
            counts.scatter_add_(0, &values, &ones)?;
            Ok(counts)
        })
    }
}

/// Distinct positions. Each waits an exponential time at the rate of its weight, and the first to finish are drawn.
fn race(weights: &DynTensor, count: usize) -> Result<DynTensor> {
    let waits = (-(-DynTensor::rand(weights.size(), DType::F64, weights.device())?)?.log1p()?)?;
    let speeds = weights.div(waits)?.masked_fill(&weights.eq(0)?, -1)?;
    if count == 1 { speeds.argmax_keepdim(-1) } else { Ok(speeds.topk(count, -1, true)?.1) }
}

/// Independent positions: where the running sum first passes a uniform draw, by bisection of all the draws at once.
fn search(weights: &DynTensor, count: usize) -> Result<DynTensor> {
    let mut sizes = weights.sizes();
    let last = std::mem::replace(&mut sizes[weights.ndim() - 1], count) - 1;
    let sums = weights.cumsum(-1)?;
    let draws = (DynTensor::rand(&sizes, DType::F64, weights.device())? * sums.narrow(-1, -1, 1)?)?;
    let mut positions = DynTensor::zeros(&sizes, DType::I64, weights.device())?;
    for bit in (0..usize::BITS - last.leading_zeros()).rev() {
        let further = positions.add(1_usize << bit)?.clamp_max(last)?;
        positions = sums.gather(-1, &further.sub(1)?)?.le(&draws)?.where_cond(further, positions)?;
    }
    Ok(positions)
}
