//! `multinomial` and `bincount`.

use tenshape_macros::brief_bounds;

use super::Tensor;
use crate::{
    Element, Float, Integer,
    shape::{CutAxis, Dim, SameShape, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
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

    /// Counts how often each of 0, 1, 2 and so on occurs in this vector. The result has at least `minlength` counts. To
    /// add up weights instead, use [`index_add`](crate::IndexWrite::index_add).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![2, 0, 2].bincount(4), tensor![1, 0, 2, 0]);
    /// ```
    #[track_caller]
    pub fn bincount(&self, minlength: usize) -> Tensor<(usize,), i64>
    where
        S: SameShape<(usize,)>,
        T: Integer,
    {
        Tensor::from_op(self.untyped.bincount(minlength))
    }
}
