//! Draws by weight.

use tenshape_macros::brief_bounds;

use super::Tensor;
use crate::{
    Element, Float,
    shape::{CutAxis, Dim, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Draws 1 with each of these probabilities, and otherwise 0. The result tracks no gradient.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![0.0, 1.0].bernoulli(), tensor![0.0, 1.0]);
    /// ```
    #[track_caller]
    pub fn bernoulli(&self) -> Self
    where
        T: Float,
    {
        Self::from_op(self.untyped.bernoulli())
    }

    /// Draws `num_samples` indices along the last axis, each with a probability proportional to its weight.
    ///
    /// The weights must be finite and non-negative, but need not add up to 1. A weight of 0 is never drawn, so without
    /// `replacement` each row needs `num_samples` positive weights.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let weights = tensor![[0.0, 3.0, 0.0], [0.0, 0.0, 0.5]];
    /// assert_eq!(weights.multinomial(dim![2], true), tensor![[1, 1], [2, 2]]);
    /// ```
    #[track_caller]
    pub fn multinomial<N: Dim>(&self, num_samples: N, replacement: bool) -> Tensor<S::With<N>, i64>
    where
        S: CutAxis<-1>,
        T: Float,
    {
        Tensor::verified("multinomial", self.untyped.multinomial(num_samples.size(), replacement))
    }
}
