//! The losses that draw some embeddings together and push others apart.

use super::Reduction;
use crate::{
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

/// The options of [`triplet_margin_loss`](crate::Tensor::triplet_margin_loss). They start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::TripletOptions, prelude::*};
///
/// let (anchor, positive, negative) = (tensor![[0.0]], tensor![[1.0]], tensor![[2.0]]);
/// let options = TripletOptions::new().margin(3.0).eps(0.0);
/// assert_eq!(anchor.triplet_margin_loss_using(&positive, &negative, options).item(), 2.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct TripletOptions {
    margin: f64,
    p: f64,
    eps: f64,
    swap: bool,
    reduction: Reduction,
}

#[on_demand]
impl Default for TripletOptions {
    fn default() -> Self {
        Self { margin: 1.0, p: 2.0, eps: 1e-6, swap: false, reduction: Reduction::Mean }
    }
}

#[on_demand]
impl TripletOptions {
    /// The mean, with a margin of 1 in Euclidean distance.
    pub fn new() -> Self {
        Self::default()
    }

    /// How much further from the anchor the negative must be than the positive, to add no loss.
    pub fn margin(self, margin: f64) -> Self {
        Self { margin, ..self }
    }

    /// Measures distances in the `p`-norm.
    pub fn p(self, p: f64) -> Self {
        Self { p, ..self }
    }

    /// What is added to each difference, in place of 1e-6.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Measures the negative's distance from the positive instead, where that is the nearer.
    pub fn swap(self, swap: bool) -> Self {
        Self { swap, ..self }
    }

    /// What becomes of the losses of single triplets.
    pub fn reduction(self, reduction: Reduction) -> Self {
        Self { reduction, ..self }
    }
}

#[on_demand]
impl DynTensor {
    /// The mean of `max(0, 1 + distance(self, positive) - distance(self, negative))`, for vectors along the last dim. The
    /// three have the same rank, and broadcast.
    pub fn triplet_margin_loss(&self, positive: &Self, negative: &Self) -> Result<Self> {
        self.triplet_margin_loss_using(positive, negative, TripletOptions::new())
    }

    /// As [`triplet_margin_loss`](Self::triplet_margin_loss), with options.
    pub fn triplet_margin_loss_using(&self, positive: &Self, negative: &Self, options: TripletOptions) -> Result<Self> {
        let TripletOptions { margin, p, eps, swap, reduction } = options;
        in_op("triplet_margin_loss", &[self, positive, negative], || {
            ensure!(margin > 0.0, Value, "the margin must be above 0, not {margin}");
            for other in [positive, negative] {
                self.check_compatible(other)?;
                ensure!(other.ndim() == self.ndim(), Shape, "the three must have the same rank");
            }
            let distance = |x: &Self, y: &Self| x.widened()?.pairwise_distance_using(&y.widened()?, p, eps, false);
            let mut far = distance(self, negative)?;
            if swap {
                far = far.minimum(distance(positive, negative)?)?;
            }
            reduction.of(((distance(self, positive)? + margin)? - far)?.clamp_min(0)?)?.into_dtype(self.dtype())
        })
    }

    /// For each pair of rows, `1 - cosine` where `target` is 1, and `max(0, cosine)` where it is -1, averaged. Two vectors
    /// take a target of rank 0.
    pub fn cosine_embedding_loss(&self, other: &Self, target: &Self) -> Result<Self> {
        self.cosine_embedding_loss_using(other, target, 0.0, Reduction::Mean)
    }

    /// As [`cosine_embedding_loss`](Self::cosine_embedding_loss), where unlike rows lose `max(0, cosine - margin)`.
    pub fn cosine_embedding_loss_using(
        &self,
        other: &Self,
        target: &Self,
        margin: f64,
        reduction: Reduction,
    ) -> Result<Self> {
        /// What PyTorch adds to each squared norm.
        const EPS: f64 = 1e-12;
        in_op("cosine_embedding_loss", &[self, other, target], || {
            Class::Float.check(self.dtype())?;
            Class::Numeric.check(target.dtype())?;
            self.check_compatible(other)?;
            let fits = target.ndim() <= 1 && self.ndim() == target.ndim() + 1 && other.ndim() == self.ndim();
            ensure!(fits, Shape, "needs two matrices and a vector of targets, or two vectors and one target");
            let (x, y) = (self.widened()?, other.widened()?);
            let norms = |x: &Self| x.norm_dim(-1)?.hypot(EPS.sqrt());
            let cosines = ((x.mul(&y)?.sum_dim(-1)? / norms(&x)?)? / norms(&y)?)?;
            let of_unlike = target.eq(-1)?.where_cond(cosines.sub(margin)?.clamp_min(0)?, 0)?;
            reduction.of(target.eq(1)?.where_cond((1.0 - cosines)?, of_unlike)?)?.into_dtype(self.dtype())
        })
    }
}
