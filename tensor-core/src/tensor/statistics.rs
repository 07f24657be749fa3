//! Histograms, searches and covariances.

use tenshape_macros::brief_bounds;

use super::{Tensor, operand::Accepts, shape_check::check_operands};
use crate::{
    Element, Float, Integer, Numeric,
    shape::{Covariance, Dim, SameShape, Search, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Counts how often each of 0, 1, 2 and so on occurs in this vector. The result has at least `minlength` counts. To
    /// add up weights instead, use [`bincount_weighted`](Self::bincount_weighted).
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

    /// As [`bincount`](Self::bincount), where each element counts as its weight.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![2, 0, 2].bincount_weighted(&tensor![0.5, 1.0, 2.0], 0), tensor![1.0, 0.0, 2.5]);
    /// ```
    #[track_caller]
    pub fn bincount_weighted<R: Shape, U: Numeric>(
        &self,
        weights: &Tensor<R, U>,
        minlength: usize,
    ) -> Tensor<(usize,), U>
    where
        S: SameShape<(usize,)> + SameShape<R>,
        T: Integer,
    {
        Tensor::from_op(self.untyped.bincount_weighted(&weights.untyped, minlength))
    }

    /// Counts the elements in each of `bins` equal parts of `min..=max`. Others are left out, and so is NaN. If `min` equals
    /// `max`, as they do in PyTorch unless given, the range is that of the elements.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![0.5, 2.5, 3.0, 9.0].histc(dim![3], 0.0, 3.0), tensor![1.0, 0.0, 2.0]);
    /// ```
    #[doc(alias = "histogram")]
    #[track_caller]
    pub fn histc<N: Dim>(&self, bins: N, min: f64, max: f64) -> Tensor<(N,), T>
    where
        T: Float,
    {
        Tensor::verified("histc", self.untyped.histc(bins.size(), min, max))
    }

    /// The index in this ascending sequence at which each of `values` could be inserted to keep the order: before any
    /// equal elements, or if `right`, after them. NaN is the largest.
    ///
    /// A vector serves `values` of any shape. With more axes, each row serves the same row of `values`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 3, 5].searchsorted(&tensor![[0, 3], [4, 9]], false), tensor![[0, 1], [2, 3]]);
    /// ```
    #[track_caller]
    pub fn searchsorted<R: Shape, U: Element>(&self, values: &Tensor<R, U>, right: bool) -> Tensor<R, i64>
    where
        S: Search<R>,
        T: Numeric + Accepts<U>,
    {
        check_operands!(check_names("searchsorted", S: self.size(), R: values.size()));
        Tensor::from_op(self.untyped.searchsorted(&values.untyped, right))
    }

    /// The bucket that each element falls in, between ascending `boundaries`. An element on a boundary goes to the lower
    /// bucket, or if `right`, to the upper one.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![-1.0, 0.5, 7.0].bucketize(&tensor![0.0, 1.0], false), tensor![0, 1, 2]);
    /// ```
    #[track_caller]
    pub fn bucketize<R, U: Element>(&self, boundaries: &Tensor<R, U>, right: bool) -> Tensor<S, i64>
    where
        R: Shape + SameShape<(usize,)>,
        T: Numeric + Accepts<U>,
    {
        Tensor::from_op(self.untyped.bucketize(&boundaries.untyped, right))
    }

    /// The covariances of the rows of `[variables, observations]`, or the variance of a vector, with a correction of 1.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]].cov(), tensor![[1.0, -2.0], [-2.0, 4.0]]);
    /// ```
    #[track_caller]
    pub fn cov<Out: Shape>(&self) -> Tensor<Out, T>
    where
        S: Covariance<Out = Out>,
        T: Float,
    {
        self.cov_using(1.0, None, None)
    }

    /// [`cov`](Self::cov), with a `correction` to take from the count of observations. `fweights` say how often each
    /// observation occurred, and `aweights` how much each matters.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![0.0, 4.0].cov_using(0.0, Some(&tensor![3, 1]), None).item(), 3.0);
    /// ```
    #[track_caller]
    pub fn cov_using<N: Dim, Out: Shape>(
        &self,
        correction: f64,
        fweights: Option<&Tensor<(N,), i64>>,
        aweights: Option<&Tensor<(N,), T>>,
    ) -> Tensor<Out, T>
    where
        S: Covariance<Observations = N, Out = Out>,
        T: Float,
    {
        let covariances =
            self.untyped.cov_using(correction, fweights.map(Tensor::as_dyn), aweights.map(Tensor::as_dyn));
        // The untyped op drops the axes of a single variable.
        let sizes = std::iter::repeat_n(self.size()[0], Out::RANK).collect();
        Tensor::from_op(covariances.and_then(|covariances| covariances.reshape_to(sizes)))
    }
}
