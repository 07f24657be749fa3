//! The losses between two sets of probabilities.

use super::{Reduction, in_op_with};
use crate::{
    autograd::Arg,
    dtype::{Class, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    ops::elementwise::table,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The mean cross-entropy of these probabilities, against those of `target`, which has the same shape. As in PyTorch,
    /// a logarithm counts as at least -100.
    pub fn binary_cross_entropy(&self, target: &Self) -> Result<Self> {
        self.binary_cross_entropy_using(target, None, Reduction::Mean)
    }

    /// As [`binary_cross_entropy`](Self::binary_cross_entropy), with a `weight` on each loss, which broadcasts.
    pub fn binary_cross_entropy_using(
        &self,
        target: &Self,
        weight: Option<&Self>,
        reduction: Reduction,
    ) -> Result<Self> {
        in_op_with("binary_cross_entropy", &[Some(self), Some(target), weight], || {
            Class::Float.check(self.dtype())?;
            self.check_parameter("target", Some(target), self.size())?;
            if let Some(weight) = weight {
                self.check_compatible(weight)?;
                Arg::Borrowed(weight).check_fits(self.size())?;
            }
            let both = Self::cat(&[self.all_examples()?.flatten(0, -1)?, target.all_examples()?.flatten(0, -1)?], 0)?;
            if both.numel() > 0 {
                for end in both.extent()?.map(Scalar::to::<f64>) {
                    ensure!(
                        (0.0..=1.0).contains(&end),
                        Value,
                        "{end} is no probability; for logits, use `binary_cross_entropy_with_logits`"
                    );
                }
            }
            let losses = table::BinaryCrossEntropy
                .apply(&mut [Arg::Borrowed(&self.widened()?), Arg::Borrowed(&target.widened()?)])?;
            let losses = losses.weighted(weight.map(Self::widened).transpose()?.as_ref())?;
            Ok(reduction.of(losses)?.into_dtype(self.dtype())?.with_grad_fn("BinaryCrossEntropyBackward0"))
        })
    }

    /// The mean of `target * (log(target) - self)`, where this tensor holds the logarithms of probabilities. The two
    /// broadcast. For the Kullback-Leibler divergence itself, use [`kl_div_batchmean`](Self::kl_div_batchmean).
    pub fn kl_div(&self, target: &Self) -> Result<Self> {
        self.kl_div_using(target, Reduction::Mean, false)
    }

    /// As [`kl_div`](Self::kl_div), with a choice of reduction. With `log_target`, `target` holds logarithms too.
    pub fn kl_div_using(&self, target: &Self, reduction: Reduction, log_target: bool) -> Result<Self> {
        in_op("kl_div", &[self, target], || {
            reduction.of(self.divergences(target, log_target)?)?.into_dtype(self.dtype())
        })
    }

    /// The Kullback-Leibler divergence of each sample along dim 0, averaged: PyTorch's `reduction="batchmean"`.
    pub fn kl_div_batchmean(&self, target: &Self, log_target: bool) -> Result<Self> {
        in_op("kl_div", &[self, target], || {
            (self.divergences(target, log_target)?.sum()? / self.dim_size(0)?)?.into_dtype(self.dtype())
        })
    }

    /// A probability of 0 adds nothing, even beside a logarithm of -∞.
    fn divergences(&self, target: &Self, log_target: bool) -> Result<Self> {
        Class::Float.check(self.dtype())?;
        self.check_compatible(target)?;
        let (logs, target) = (self.widened()?, target.widened()?);
        if log_target {
            target.exp()?.mul_or_zero(target.sub(logs)?)
        } else {
            target.xlogy(&target)? - logs.mul_or_zero(&target)?
        }
    }
}
