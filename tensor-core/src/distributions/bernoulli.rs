//! The distribution of a coin flip.

use std::marker::PhantomData;

use tenshape_macros::{brief_bounds, on_demand};

use super::{check_names, clamp_probs, evaluate};
use crate::{
    Dim, DynTensor, Float, Result, Shape, Tensor,
    catch::OrPanic,
    dyn_tensor::in_op,
    layout::broadcast_into,
    ops::nn::Reduction,
    shape::{Broadcast, NewAxis},
};

/// A distribution over 0 and 1 for each element of the shape `S`.
///
/// ```
/// use tenshape::{distributions::Bernoulli, prelude::*};
///
/// let coins = Bernoulli::from_probs(&tensor![0.0, 0.25, 1.0]);
/// assert_eq!(slice!(coins.sample()[..;2]), tensor![0.0, 1.0]);
/// assert!(coins.log_prob(&tensor![0.0, 0.0, 1.0]).exp().allclose(&tensor![1.0, 0.75, 1.0], 1e-6, 0.0));
/// ```
#[derive(Clone, Debug)]
pub struct Bernoulli<S, T = f32> {
    /// Both are in the dtype that `T` is computed in.
    probs: DynTensor,
    logits: DynTensor,
    types: PhantomData<fn() -> (S, T)>,
}

/// The cross-entropy of the sigmoid of `logits` against the probabilities `target`, with broadcasting.
#[on_demand]
fn cross_entropy(logits: &DynTensor, target: &DynTensor) -> Result<DynTensor> {
    let mut sizes = logits.sizes();
    broadcast_into(&mut sizes, target.size())?;
    let (logits, target) = (logits.expand_to(sizes)?, target.expand_to(sizes)?);
    logits.binary_cross_entropy_with_logits_using(&target, None, None, Reduction::None)
}

#[brief_bounds]
impl<S: Shape, T: Float> Bernoulli<S, T> {
    /// The distributions that give 1 with the probability `sigmoid(logits)`.
    #[track_caller]
    pub fn from_logits(logits: &Tensor<S, T>) -> Self {
        Self::new(logits.as_dyn(), &|logits| {
            logits.check_all(&logits.eq(&logits)?, "a logit must be a number")?;
            Ok([logits.sigmoid()?, logits])
        })
    }

    /// The distributions that give 1 with the probability `probs`. As in PyTorch, the logits of 0 and 1 are finite.
    #[track_caller]
    pub fn from_probs(probs: &Tensor<S, T>) -> Self {
        Self::new(probs.as_dyn(), &|probs| {
            probs.check_probabilities_in_range()?;
            let clamped = clamp_probs(&probs)?;
            Ok([probs, (clamped.log()? - clamped.neg()?.log1p()?)?])
        })
    }

    #[track_caller]
    fn new(given: &DynTensor, derive: &dyn Fn(DynTensor) -> Result<[DynTensor; 2]>) -> Self {
        let [probs, logits] = in_op("Bernoulli", &[given], || derive(given.snapshot().widened()?)).or_panic();
        Self { probs, logits, types: PhantomData }
    }

    /// The probability of 1, which is also the mean.
    #[doc(alias = "mean")]
    #[track_caller]
    pub fn probs(&self) -> Tensor<S, T> {
        evaluate("probs", &[&self.probs], &|| Ok(self.probs.alias()))
    }

    /// The logarithm of the odds of 1.
    #[track_caller]
    pub fn logits(&self) -> Tensor<S, T> {
        evaluate("logits", &[&self.logits], &|| Ok(self.logits.alias()))
    }

    /// The likelier value, or NaN if they are equally likely.
    #[track_caller]
    pub fn mode(&self) -> Tensor<S, T> {
        evaluate("mode", &[&self.probs], &|| self.probs.eq(0.5)?.where_cond(f64::NAN, self.probs.detach().round()?))
    }

    /// The variance, `p * (1 - p)`.
    #[track_caller]
    pub fn variance(&self) -> Tensor<S, T> {
        evaluate("variance", &[&self.probs], &|| (1.0 - &self.probs)? * &self.probs)
    }

    /// The square root of the variance.
    #[track_caller]
    pub fn stddev(&self) -> Tensor<S, T> {
        evaluate("stddev", &[&self.probs], &|| ((1.0 - &self.probs)? * &self.probs)?.sqrt())
    }

    /// A 0 or a 1 from each distribution.
    #[track_caller]
    pub fn sample(&self) -> Tensor<S, T> {
        evaluate("sample", &[&self.probs], &|| self.probs.flip_coins(self.probs.size()))
    }

    /// `count` draws from each distribution, along a new first axis.
    #[track_caller]
    pub fn sample_n<N: Dim>(&self, count: N) -> Tensor<S::Inserted<N>, T>
    where
        S: NewAxis<0>,
    {
        evaluate("sample_n", &[&self.probs], &|| self.probs.flip_coins(&[&[count.size()], self.probs.size()].concat()))
    }

    /// The logarithm of the probability of `value`, which holds 0s and 1s and broadcasts with the distributions.
    #[track_caller]
    pub fn log_prob<R: Shape + Broadcast<S, Out = Out>, Out: Shape>(&self, value: &Tensor<R, T>) -> Tensor<Out, T> {
        check_names::<S, R>("log_prob", self.probs.size(), value.size());
        evaluate("log_prob", &[&self.logits, value.as_dyn()], &|| {
            let value = value.as_dyn().widened()?;
            value.check_all(&value.eq(0)?.logical_or(value.eq(1)?)?, "a value must be 0 or 1")?;
            cross_entropy(&self.logits, &value)?.neg()
        })
    }

    /// The entropy, in nats.
    #[track_caller]
    pub fn entropy(&self) -> Tensor<S, T> {
        evaluate("entropy", &[&self.logits], &|| cross_entropy(&self.logits, &self.probs))
    }

    /// The Kullback-Leibler divergence `KL(self ‖ other)`, in nats. The two batches broadcast.
    #[track_caller]
    pub fn kl_divergence<R: Shape, Out: Shape>(&self, other: &Bernoulli<R, T>) -> Tensor<Out, T>
    where
        S: Broadcast<R, Out = Out>,
    {
        check_names::<S, R>("kl_divergence", self.probs.size(), other.probs.size());
        evaluate("kl_divergence", &[&self.logits, &other.logits], &|| {
            // As in PyTorch, it is infinite if the other is certain of a value and this one is not.
            let is_certain = other.probs.eq(0)?.logical_or(other.probs.eq(1)?)?;
            let is_infinite = is_certain.logical_and(self.probs.ne(&other.probs)?)?;
            let divergence = (cross_entropy(&other.logits, &self.probs)? - cross_entropy(&self.logits, &self.probs)?)?;
            is_infinite.where_cond(f64::INFINITY, divergence)
        })
    }
}
