//! Ops that work along axes and keep the shape.

use tenshape_macros::{brief_bounds, by_name, hint};

use super::{
    Tensor,
    reduce::{WithIndices, with_indices},
};
use crate::{
    Element, Float, Ordered,
    shape::{AxisList, CutAxis, HasAxes, HasAxis, Matrices, Shape},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The running sum along the axis `DIM`, in `i64` for integers and bools.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].cumsum::<0>(), tensor![1, 3, 6]);
    /// ```
    #[by_name]
    #[hint("write `x.cumsum::<0>()`, or `x.cumsum_dims(axes![Seq])`")]
    #[track_caller]
    pub fn cumsum<const DIM: isize>(&self) -> Tensor<S, T::Sum>
    where
        S: HasAxis<DIM>,
    {
        Tensor::from_op(self.untyped.cumsum(DIM))
    }

    /// The running product along the axis `DIM`, in `i64` for integers and bools.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![2, 3, 4].cumprod::<0>(), tensor![2, 6, 24]);
    /// ```
    #[by_name]
    #[hint("write `x.cumprod::<0>()`, or `x.cumprod_dims(axes![Seq])`")]
    #[track_caller]
    pub fn cumprod<const DIM: isize>(&self) -> Tensor<S, T::Sum>
    where
        S: HasAxis<DIM>,
    {
        Tensor::from_op(self.untyped.cumprod(DIM))
    }

    /// The running maximum along the axis `DIM`, and where each came from. The last of a tie wins, and NaN beats every
    /// number.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 3, 2].cummax::<0>(), (tensor![1, 3, 3], tensor![0, 1, 1]));
    /// ```
    #[by_name]
    #[track_caller]
    pub fn cummax<const DIM: isize>(&self) -> WithIndices<S, T>
    where
        S: HasAxis<DIM>,
        T: Ordered,
    {
        with_indices(self.untyped.cummax(DIM))
    }

    /// As [`cummax`](Self::cummax), for the minimum.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![2, 3, 1].cummin::<0>(), (tensor![2, 2, 1], tensor![0, 0, 2]));
    /// ```
    #[by_name]
    #[track_caller]
    pub fn cummin<const DIM: isize>(&self) -> WithIndices<S, T>
    where
        S: HasAxis<DIM>,
        T: Ordered,
    {
        with_indices(self.untyped.cummin(DIM))
    }

    /// The logarithm of the running sum of exponentials along the axis `DIM`, without overflow or underflow.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![-500.0, 0.0, 500.0].logcumsumexp::<0>(), tensor![-500.0, 0.0, 500.0]);
    /// ```
    #[by_name]
    #[track_caller]
    pub fn logcumsumexp<const DIM: isize>(&self) -> Self
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        Self::from_op(self.untyped.logcumsumexp(DIM))
    }

    /// The exponentials, scaled to add up to 1 along the axis `DIM`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[3.0, 3.0], [0.0, 1000.0]].softmax::<-1>(), tensor![[0.5, 0.5], [0.0, 1.0]]);
    /// ```
    #[by_name]
    #[hint("write `x.softmax::<-1>()`, or `x.softmax_dims(axes![Seq])`")]
    #[track_caller]
    pub fn softmax<const DIM: isize>(&self) -> Self
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        Self::from_op(self.untyped.softmax(DIM))
    }

    /// The logarithm of [`softmax`](Self::softmax), computed without underflow.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![0.0, 1000.0].log_softmax::<0>(), tensor![-1000.0, 0.0]);
    /// ```
    #[by_name]
    #[hint("write `x.log_softmax::<-1>()`, or `x.log_softmax_dims(axes![Seq])`")]
    #[track_caller]
    pub fn log_softmax<const DIM: isize>(&self) -> Self
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        Self::from_op(self.untyped.log_softmax(DIM))
    }

    /// The values in order along the axis `DIM`, and where each came from. Equal values keep their order.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![30, 10, 20].sort::<0>(false), (tensor![10, 20, 30], tensor![1, 2, 0]));
    /// ```
    #[by_name]
    #[hint("write `x.sort::<-1>(descending)`, or `x.sort_dims(axes![Seq], descending)`")]
    #[track_caller]
    pub fn sort<const DIM: isize>(&self, descending: bool) -> WithIndices<S, T>
    where
        S: HasAxis<DIM>,
        T: Ordered,
    {
        with_indices(self.untyped.sort(DIM, descending))
    }

    /// The indices that [`sort`](Self::sort) gives.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![30, 10, 20].argsort::<0>(true), tensor![0, 2, 1]);
    /// ```
    #[by_name]
    #[hint("write `x.argsort::<-1>(descending)`, or `x.argsort_dims(axes![Seq], descending)`")]
    #[track_caller]
    pub fn argsort<const DIM: isize>(&self, descending: bool) -> Tensor<S, i64>
    where
        S: HasAxis<DIM>,
        T: Ordered,
    {
        Tensor::from_op(self.untyped.argsort(DIM, descending))
    }

    /// The elements in reverse order along each of some [`axes!`](crate::axes).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].flip(axes![1]), tensor![[2, 1], [4, 3]]);
    /// ```
    #[track_caller]
    pub fn flip<A>(&self, _axes: A) -> Self
    where
        S: HasAxes<A>,
    {
        Self::from_op(self.untyped.flip(S::Axes::DIMS))
    }

    /// The elements moved `shift` places along the axis `DIM`. Those that pass the end come back at the start.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].roll::<0>(1), tensor![3, 1, 2]);
    /// ```
    #[by_name]
    #[hint("write `x.roll::<0>(shift)`, or `x.roll_dims(axes![Seq], shift)`")]
    #[track_caller]
    pub fn roll<const DIM: isize>(&self, shift: isize) -> Self
    where
        S: CutAxis<DIM>,
    {
        Self::from_op(self.untyped.roll(&[shift], &[DIM]))
    }

    /// As [`roll`](Self::roll), through all the elements in row-major order.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].roll_all(1), tensor![[4, 1], [2, 3]]);
    /// ```
    #[track_caller]
    pub fn roll_all(&self, shift: isize) -> Self {
        Self::from_op(self.untyped.roll(&[shift], &[]))
    }

    /// Each matrix with zeros above a diagonal. That is the main one for 0, and a higher one for a positive number.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].tril(0), tensor![[1, 0], [3, 4]]);
    /// ```
    #[track_caller]
    pub fn tril(&self, diagonal: isize) -> Self
    where
        S: Matrices,
    {
        Self::from_op(self.untyped.tril(diagonal))
    }

    /// Each matrix with zeros below a diagonal. That is the main one for 0, and a higher one for a positive number.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].triu(1), tensor![[0, 2], [0, 0]]);
    /// ```
    #[track_caller]
    pub fn triu(&self, diagonal: isize) -> Self
    where
        S: Matrices,
    {
        Self::from_op(self.untyped.triu(diagonal))
    }
}

/// This file's row of the table on `Tensor`'s page.
macro_rules! along_links {
    () => {
        links!(softmax log_softmax cumsum cumprod cummax cummin logcumsumexp diff normalize sort argsort)
    };
}
pub(super) use along_links;
