//! Dropout.

use super::check_probability;
use crate::{
    autograd::{Arg, Op, Sink, expect_tensors},
    device::{Array, Device, Distribution, Dropout, Offer, Sequence, fast_path},
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::Sizes,
    ops::random::reserve_uniform,
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// In `training`, zeros each element with probability `p`, and scales the others so that the mean stays.
    pub fn dropout(&self, p: f64, training: bool) -> Result<Self> {
        in_op("dropout", &[self], || {
            Class::Float.check(self.dtype())?;
            check_probability("probability", p)?;
            if !training || p == 0.0 {
                return Ok(self.snapshot());
            }
            Dropout::reserve(p, self.numel()).apply([self])
        })
    }
}

#[on_demand(unoptimized)]
impl Dropout {
    /// Takes the draws for `count` elements from the thread's generator.
    pub(super) fn reserve(p: f64, count: usize) -> Self {
        let [seed, counter] = reserve_uniform(count);
        Self { p, seed, counter }
    }

    /// What the elements from position `first` on are multiplied by, as a tensor of `sizes`.
    pub(super) fn factors(self, first: usize, sizes: Sizes, dtype: DType, device: Device) -> Result<DynTensor> {
        let (per_block, count) = (Distribution::draws_per_block(DType::F32), sizes.iter().product::<usize>());
        let (counter, skipped) = (self.counter.wrapping_add((first / per_block) as u64), first % per_block);
        let sequence =
            Sequence::Random { distribution: Distribution::Uniform { bits: Self::BITS }, seed: self.seed, counter };
        let draws = DynTensor::generate(sequence, &[skipped + count], DType::F32, DType::F32, device)?;
        let is_kept = draws.narrow(0, skipped as isize, count)?.reshape_to(sizes)?.ge(self.p)?;
        is_kept.where_cond(DynTensor::full(&[], self.scale(), dtype, device)?, 0)
    }
}

/// It saves no mask. Its gradient is the same op, which makes the same draws again.
#[on_demand(unoptimized)]
impl Op for Dropout {
    fn grad_fn_name(&self) -> &'static str {
        "NativeDropoutBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x] = expect_tensors(inputs);
        fast_path!(x.device(), dropout(*self, &x.array))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        (x.widened()? * self.factors(0, x.sizes(), x.dtype().compute(), x.device())?)?.array.cast(x.dtype())
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, self.apply([&g])?)
    }
}
