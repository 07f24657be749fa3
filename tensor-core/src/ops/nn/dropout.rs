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
            match Dropout::reserve(p, self.numel())? {
                Some(dropout) => dropout.apply([self]),
                None => (self.widened()? * Dropout::draw(p, self.size(), self)?)?.into_dtype(self.dtype()),
            }
        })
    }
}

#[on_demand(unoptimized)]
impl Dropout {
    /// Takes the draws for `count` elements from the thread's generator. `None` if `vmap` wants other draws for each
    /// example, which only [`draw`](Self::draw) can give.
    pub(super) fn reserve(p: f64, count: usize) -> Result<Option<Self>> {
        Ok(reserve_uniform(count)?.map(|[seed, counter]| Self { p, seed, counter }))
    }

    /// Draws the factors for a tensor of `sizes`, with the device of `like` and the dtype that it computes in.
    pub(super) fn draw(p: f64, sizes: &[usize], like: &DynTensor) -> Result<DynTensor> {
        let draws = DynTensor::rand(sizes, DType::F32, like.device())?;
        Self { p, seed: 0, counter: 0 }.factors_of(&draws, like.dtype().compute())
    }

    fn factors_of(self, draws: &DynTensor, dtype: DType) -> Result<DynTensor> {
        draws.ge(self.p)?.where_cond(DynTensor::full(&[], self.scale(), dtype, draws.device())?, 0)
    }

    /// What the elements from position `first` on are multiplied by, as a tensor of `sizes`.
    pub(super) fn factors(self, first: usize, sizes: Sizes, dtype: DType, device: Device) -> Result<DynTensor> {
        let (per_block, count) = (Distribution::draws_per_block(DType::F32), sizes.iter().product::<usize>());
        let (counter, skipped) = (self.counter.wrapping_add((first / per_block) as u64), first % per_block);
        let sequence =
            Sequence::Random { distribution: Distribution::Uniform { bits: Self::BITS }, seed: self.seed, counter };
        let draws = DynTensor::generate(sequence, &[skipped + count], DType::F32, DType::F32, device)?;
        self.factors_of(&draws.narrow(0, skipped as isize, count)?.reshape_to(sizes)?, dtype)
    }
}

/// It saves no mask. Its gradient is the same op, which makes the same draws again.
#[on_demand(unoptimized)]
impl Op for Dropout {
    const IS_COMPOSED: bool = true;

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
