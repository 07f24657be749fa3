//! From weights to drawn positions.

use crate::{
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

#[on_demand]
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
            let verdicts = Self::stack(&[is_valid, has_enough], 0)?.all_examples()?.to_vec::<bool>()?;
            for verdicts in verdicts.chunks(2) {
                ensure!(verdicts[0], Value, "a weight is negative, infinite or NaN");
                ensure!(verdicts[1], Value, "a row has too few positive weights: it needs {needed}");
            }

            // With a largest weight of 1, no sum or quotient overflows.
            let weights = weights.div(weights.amax_keepdim(-1)?)?;
            if replacement && num_samples > 1 { search(&weights, num_samples) } else { race(&weights, num_samples) }
        })
    }
}

/// Distinct positions. Each waits an exponential time at the rate of its weight, and the first to finish are drawn.
#[on_demand]
fn race(weights: &DynTensor, count: usize) -> Result<DynTensor> {
    let waits = (-(-DynTensor::rand(weights.size(), DType::F64, weights.device())?)?.log1p()?)?;
    let speeds = weights.div(waits)?.masked_fill(&weights.eq(0)?, -1)?;
    if count == 1 { speeds.argmax_keepdim(-1) } else { Ok(speeds.topk(count, -1, true)?.1) }
}

/// Independent positions: where the running sum first passes a uniform draw.
#[on_demand]
fn search(weights: &DynTensor, count: usize) -> Result<DynTensor> {
    let mut sizes = weights.sizes();
    let last = std::mem::replace(&mut sizes[weights.ndim() - 1], count) - 1;
    let sums = weights.cumsum(-1)?;
    let draws = (DynTensor::rand(&sizes, DType::F64, weights.device())? * sums.narrow(-1, -1, 1)?)?;
    sums.searchsorted(&draws, true)?.clamp_max(last)
}
