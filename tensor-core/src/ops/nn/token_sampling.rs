//! From a language model's logits to its next token.

use crate::{
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

/// Temperatures and probabilities are kept between this and its reciprocal, which an `f32` can hold.
const TINY: f64 = 1e-30;

/// How to choose a token from its logits: greedily, or at random. A repetition penalty, a temperature, top-k and top-p
/// apply in that order, as in transformers.
///
/// The draws come from the thread's generator, so [`manual_seed`](crate::manual_seed) makes them repeat. Nothing sorts
/// the whole vocabulary.
///
/// ```
/// use tenshape::{nn::Sampling, prelude::*};
///
/// let logits = tensor![[0.1, 0.2, 0.7], [0.5, 0.45, 0.05]].log();
/// assert_eq!(Sampling::greedy().sample(&logits)?, tensor![2, 0]);
///
/// let tokens = Sampling::new().temperature(0.8).top_k(40).top_p(0.6).sample(&logits)?.to_vec();
/// assert!(tokens == [2, 0] || tokens == [2, 1]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sampling {
    repetition_penalty: f64,
    temperature: f64,
    top_k: usize,
    top_p: f64,
}

#[on_demand]
impl Default for Sampling {
    fn default() -> Self {
        Self::new()
    }
}

#[on_demand]
impl Sampling {
    /// Draws each token with the probability that the softmax of the logits gives it.
    pub const fn new() -> Self {
        Self { repetition_penalty: 1.0, temperature: 1.0, top_k: usize::MAX, top_p: 1.0 }
    }

    /// Takes the likeliest token, or the first of several. It is a temperature of 0.
    pub const fn greedy() -> Self {
        Self::new().temperature(0.0)
    }

    /// Makes each token that has occurred less likely: its logit is divided by `penalty`, or if negative multiplied.
    /// It needs [`sample_after`](Self::sample_after), and applies to a greedy choice too.
    pub const fn repetition_penalty(self, penalty: f64) -> Self {
        Self { repetition_penalty: penalty, ..self }
    }

    /// Divides the logits by `temperature`. Below 1 that favours the likelier tokens, and 0 is greedy.
    pub const fn temperature(self, temperature: f64) -> Self {
        Self { temperature, ..self }
    }

    /// Keeps only the `k` likeliest tokens, or all if there are fewer. Of equal ones it keeps the first.
    pub const fn top_k(self, k: usize) -> Self {
        Self { top_k: k, ..self }
    }

    /// Keeps only the fewest likeliest tokens whose probabilities add up to `p`, and any that tie with the last of
    /// them. It is also called nucleus sampling.
    pub const fn top_p(self, p: f64) -> Self {
        Self { top_p: p, ..self }
    }

    /// Names an option that is out of range. [`sample`](Self::sample) checks too, but this can come before any work.
    ///
    /// ```
    /// # use tenshape::nn::Sampling;
    /// assert!(Sampling::new().top_p(1.5).check().unwrap_err().to_string().contains("top-p is 1.5"));
    /// ```
    pub fn check(&self) -> Result<()> {
        let Self { repetition_penalty: penalty, temperature, top_k, top_p } = *self;
        let is_valid = penalty > 0.0 && penalty.is_finite();
        ensure!(is_valid, Value, "the repetition penalty is {penalty}: choose a finite one above 0");
        let is_valid = (0.0..f64::INFINITY).contains(&temperature);
        ensure!(is_valid, Value, "the temperature is {temperature}: choose a finite one that is not negative");
        ensure!(top_k > 0, Value, "top-k sampling needs a k of at least 1");
        ensure!((0.0..=1.0).contains(&top_p), Value, "top-p is {top_p}: choose a probability from 0 to 1");
        Ok(())
    }

    /// One token for each row of `logits`, which holds floats and has at least one dim. `earlier` has as many.
    pub(crate) fn choose(&self, logits: &DynTensor, earlier: Option<&DynTensor>) -> Result<DynTensor> {
        in_op("sample", &[logits], || {
            self.check()?;
            let vocabulary = logits.dim_size(-1)?;
            ensure!(vocabulary > 0, Shape, "there are no tokens to choose from");
            let logits = self.penalized(logits.detach().widened()?, earlier)?;
            let largest = logits.amax_keepdim(-1)?;
            let is_finite = largest.isfinite()?.all()?.item::<bool>()?;
            ensure!(is_finite, Value, "a row of logits has a NaN or +∞, or is all -∞");
            if self.temperature == 0.0 {
                return logits.argmax_dim(-1);
            }
            if self.top_k >= vocabulary {
                return self.draw(&logits, &largest)?.squeeze(-1);
            }
            let (best, tokens) = logits.topk(self.top_k, -1, true)?;
            tokens.gather(-1, &self.draw(&best, &largest)?)?.squeeze(-1)
        })
    }

    fn penalized(&self, logits: DynTensor, earlier: Option<&DynTensor>) -> Result<DynTensor> {
        let (penalty, last) = (self.repetition_penalty, logits.ndim() - 1);
        let Some(earlier) = earlier else {
            ensure!(penalty == 1.0, Value, "a repetition penalty needs the earlier tokens: call `sample_after`");
            return Ok(logits);
        };
        let sizes = earlier.size();
        ensure!(sizes[..last] == logits.size()[..last], Shape, "earlier tokens of shape {sizes:?} have other rows");
        if penalty == 1.0 {
            return Ok(logits);
        }
        let seen = logits.gather(-1, earlier)?;
        logits.scatter(-1, earlier, &seen.lt(0)?.where_cond(seen.mul(penalty)?, seen.div(penalty)?)?)
    }

    /// Draws a position in each row, and keeps the dim.
    ///
    /// With Gumbel noise added, each logit is the largest as often as softmax says, and so it is among any subset.
    /// So if the winner is outside the nucleus, it and all that are no likelier are struck out, and the best of the
    /// rest wins. That takes about `1 - ln p` rounds, and no sort.
    fn draw(&self, logits: &DynTensor, largest: &DynTensor) -> Result<DynTensor> {
        let temperature = self.temperature.clamp(TINY, TINY.recip());
        // A draw of 0 would strike out what may be the only possible token.
        let uniform = DynTensor::rand(logits.size(), logits.dtype(), logits.device())?.clamp_min(TINY)?;
        let mut scores = (((-uniform.log()?)?.log()? * -temperature)? + logits)?;
        if self.top_p == 1.0 {
            return scores.argmax_keepdim(-1);
        }
        let probabilities = (logits.sub(largest)? / temperature)?.softmax(-1)?;
        loop {
            let winners = scores.argmax_keepdim(-1)?;
            let is_no_likelier = logits.le(logits.gather(-1, &winners)?)?;
            let is_outside = is_no_likelier.where_cond(0, &probabilities)?.sum_keepdim(-1)?.ge(self.top_p.max(TINY))?;
            if !is_outside.any()?.item::<bool>()? {
                return Ok(winners);
            }
            scores = is_no_likelier.logical_and(is_outside)?.where_cond(f64::NEG_INFINITY, scores)?;
        }
    }
}
