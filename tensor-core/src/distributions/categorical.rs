//! The distribution over a list of classes.

use std::marker::PhantomData;

use tenshape_macros::brief_bounds;

use super::{check_names, clamp_probs, evaluate};
use crate::{
    DType, Dim, DynTensor, Float, Result, Shape, Tensor,
    catch::OrPanic,
    dyn_tensor::in_op,
    error::ensure,
    layout::{broadcast_into, checked_sizes},
    shape::{Broadcast, CutAxis, NewAxis},
    tensor::IndexElement,
};

/// A distribution over the classes in the last axis of the shape `S`, for each position in the other axes.
///
/// ```
/// use tenshape::{distributions::Categorical, prelude::*};
///
/// // The logit -∞ rules an action out.
/// let policy = Categorical::from_logits(&tensor![[0.0, f32::NEG_INFINITY], [1.0, 1.0]]);
/// assert_eq!(slice!(policy.sample_n(dim![5])[.., 0]), zeros![5, dtype = i64]);
/// assert!(policy.log_prob(&tensor![0, 1]).exp().allclose(&tensor![1.0, 0.5], 1e-6, 0.0));
/// assert!(policy.entropy().allclose(&tensor![0.0, 2_f32.ln()], 1e-6, 0.0));
/// ```
#[derive(Clone, Debug)]
pub struct Categorical<S, T = f32> {
    /// Both are normalised, and in the dtype that `T` is computed in.
    probs: DynTensor,
    logits: DynTensor,
    types: PhantomData<fn() -> (S, T)>,
}

#[brief_bounds]
impl<S: CutAxis<-1>, T: Float> Categorical<S, T> {
    /// The distributions whose probabilities are the softmax of `logits`.
    #[track_caller]
    pub fn from_logits(logits: &Tensor<S, T>) -> Self {
        Self::new(logits.as_dyn(), &|logits| {
            let largest = logits.detach().amax_dim(-1)?;
            largest.check_all(&largest.isfinite()?, "the largest logit of each row must be finite")?;
            let logits = logits.log_softmax(-1)?;
            Ok([logits.exp()?, logits])
        })
    }

    /// The distributions whose probabilities are proportional to `probs`. As in PyTorch, the logit of a class that is never
    /// drawn is still finite.
    #[track_caller]
    pub fn from_probs(probs: &Tensor<S, T>) -> Self {
        Self::new(probs.as_dyn(), &|probs| {
            let sums = probs.sum_keepdim(-1)?;
            probs.check_all(&probs.ge(0)?, "a probability must be at least 0")?;
            sums.check_all(&sums.gt(0)?.logical_and(sums.isfinite()?)?, "each row needs a finite sum above 0")?;
            let probs = probs.div(sums)?;
            Ok([probs.alias(), clamp_probs(&probs)?.log()?])
        })
    }

    #[track_caller]
    fn new(given: &DynTensor, normalize: &dyn Fn(DynTensor) -> Result<[DynTensor; 2]>) -> Self {
        let both = in_op("Categorical", &[given], || {
            ensure!(given.size().last() != Some(&0), Shape, "needs at least one class");
            normalize(given.widened()?)
        });
        let [probs, logits] = both.or_panic();
        Self { probs, logits, types: PhantomData }
    }

    fn batch(&self) -> &[usize] {
        &self.probs.size()[..self.probs.ndim() - 1]
    }

    /// The probability of each class.
    #[track_caller]
    pub fn probs(&self) -> Tensor<S, T> {
        evaluate("probs", &[&self.probs], &|| Ok(self.probs.alias()))
    }

    /// The logarithm of the probability of each class.
    #[track_caller]
    pub fn logits(&self) -> Tensor<S, T> {
        evaluate("logits", &[&self.logits], &|| Ok(self.logits.alias()))
    }

    /// The likeliest class.
    #[track_caller]
    pub fn mode(&self) -> Tensor<S::Slice, i64> {
        evaluate("mode", &[&self.probs], &|| self.probs.argmax_dim(-1))
    }

    /// One class from each distribution.
    #[track_caller]
    pub fn sample(&self) -> Tensor<S::Slice, i64> {
        evaluate("sample", &[&self.probs], &|| self.probs.multinomial(1, true)?.squeeze(-1))
    }

    /// `count` classes from each distribution, along a new first axis.
    #[track_caller]
    pub fn sample_n<N: Dim>(&self, count: N) -> Tensor<<S::Slice as NewAxis<0>>::Inserted<N>, i64>
    where
        S::Slice: NewAxis<0>,
    {
        evaluate("sample_n", &[&self.probs], &|| match count.size() {
            0 => DynTensor::zeros(&[&[0], self.batch()].concat(), DType::I64, self.probs.device()),
            count => self.probs.multinomial(count, true)?.movedim(&[-1], &[0]),
        })
    }

    /// The logarithm of the probability of the classes `value`, which broadcast with the distributions.
    #[track_caller]
    pub fn log_prob<R: Shape, U: IndexElement, Out: Shape>(&self, value: &Tensor<R, U>) -> Tensor<Out, T>
    where
        R: Broadcast<S::Slice, Out = Out>,
    {
        check_names::<S::Slice, R>("log_prob", self.batch(), value.size());
        evaluate("log_prob", &[&self.logits, value.as_dyn()], &|| {
            let (mut sizes, classes) = (checked_sizes(self.batch())?, self.logits.dim_size(-1)?);
            broadcast_into(&mut sizes, value.size())?;
            let logits = self.logits.expand_to(checked_sizes(&[&sizes[..], &[classes]].concat())?)?;
            logits.gather(-1, &value.as_dyn().expand_to(sizes)?.unsqueeze(-1)?)?.squeeze(-1)
        })
    }

    /// The entropy, in nats.
    #[track_caller]
    pub fn entropy(&self) -> Tensor<S::Slice, T> {
        evaluate("entropy", &[&self.logits], &|| self.expected(&self.logits)?.neg())
    }

    /// The exponential of the entropy.
    #[track_caller]
    pub fn perplexity(&self) -> Tensor<S::Slice, T> {
        evaluate("perplexity", &[&self.logits], &|| self.expected(&self.logits)?.neg()?.exp())
    }

    /// The Kullback-Leibler divergence `KL(self ‖ other)`, in nats. The two batches broadcast.
    #[track_caller]
    pub fn kl_divergence<R: CutAxis<-1, Size = S::Size>, Out: Shape>(&self, other: &Categorical<R, T>) -> Tensor<Out, T>
    where
        S::Slice: Broadcast<R::Slice, Out = Out>,
    {
        check_names::<S, R>("kl_divergence", self.probs.size(), other.probs.size());
        evaluate("kl_divergence", &[&self.logits, &other.logits], &|| {
            ensure!(self.probs.size().last() == other.probs.size().last(), Shape, "the numbers of classes differ");
            let is_possible = self.probs.gt(0)?;
            let is_infinite = is_possible.logical_and(other.is_ruled_out()?)?.any_dim(-1)?;
            is_infinite.where_cond(f64::INFINITY, self.expected(&self.logits.sub(&other.logits)?)?)
        })
    }

    /// Where a class has no probability at all, and not just one too small for the dtype.
    fn is_ruled_out(&self) -> Result<DynTensor> {
        // Only the logits that `from_probs` has clamped are far above a probability of 0.
        self.probs.eq(0)?.logical_and(self.logits.isinf()?.logical_or(self.logits.exp()?.gt(0)?)?)
    }

    /// The mean of `values` under each distribution. Those that are not finite are left out, gradient and all.
    fn expected(&self, values: &DynTensor) -> Result<DynTensor> {
        (values.isfinite()?.where_cond(values, 0)? * &self.probs)?.sum_dim(-1)
    }
}
