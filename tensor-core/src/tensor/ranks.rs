//! The elements at given ranks in sorted order.

use tenshape_macros::{brief_bounds, by_name, hint};

use super::{
    Tensor,
    assertions::assert_has_elements,
    operand::Seal,
    reduce::{WithIndices, with_indices},
};
use crate::{
    Element, Float, Numeric, QuantileMethod,
    shape::{Dim, Fixed, HasAxis, Shape},
};

/// The fractions to take quantiles at: an array of `f64`, whose length the result keeps, or a slice. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "cannot take quantiles at a `{Self}`",
    label = "expected an array such as `[0.25, 0.75]`, or a `&[f64]`; for one fraction, use `quantile`"
)]
pub trait Fractions {
    /// How many there are.
    type Count: Dim;
    #[doc(hidden)]
    fn fractions(&self, _: Seal) -> &[f64];
}

#[diagnostic::do_not_recommend]
impl<const N: usize> Fractions for [f64; N]
where
    Fixed<N>: Dim,
{
    type Count = Fixed<N>;

    fn fractions(&self, _: Seal) -> &[f64] {
        self
    }
}

#[diagnostic::do_not_recommend]
impl Fractions for &[f64] {
    type Count = usize;

    fn fractions(&self, _: Seal) -> &[f64] {
        self
    }
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The `k`-th smallest value along the axis `DIM`, which is removed, and its index. `k` counts from 1, and NaN is the
    /// largest.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[30, 10, 20]].kthvalue::<1>(2), (tensor![20], tensor![2]));
    /// ```
    #[by_name(keepdim)]
    #[track_caller]
    pub fn kthvalue<const DIM: isize>(&self, k: usize) -> WithIndices<S::Without, T>
    where
        S: HasAxis<DIM>,
        T: Numeric,
    {
        const { assert_has_elements("kthvalue", S::KINDS, Some(&[DIM])) };
        with_indices(self.untyped.kthvalue(k, DIM))
    }

    /// As [`kthvalue`](Self::kthvalue), but the axis is kept with size 1.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![30, 10, 20].kthvalue_keepdim::<0>(1), (tensor![10], tensor![1]));
    /// ```
    #[track_caller]
    pub fn kthvalue_keepdim<const DIM: isize>(&self, k: usize) -> WithIndices<S::Kept, T>
    where
        S: HasAxis<DIM>,
        T: Numeric,
    {
        const { assert_has_elements("kthvalue_keepdim", S::KINDS, Some(&[DIM])) };
        with_indices(self.untyped.kthvalue_keepdim(k, DIM))
    }

    /// The middle element, or the lower of the two in the middle. It is NaN if there is one.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[9, 1], [4, 2]].median().item(), 2);
    /// ```
    #[hint("for one axis, write `x.median_dim::<1>()`, or `x.median_dims(axes![Seq])`")]
    #[track_caller]
    pub fn median(&self) -> Tensor<(), T>
    where
        T: Numeric,
    {
        Tensor::from_op(self.untyped.median())
    }

    /// The [`median`](Self::median) along the axis `DIM`, which is removed, and its index.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[9, 1, 4]].median_dim::<1>(), (tensor![4], tensor![2]));
    /// ```
    #[by_name]
    #[track_caller]
    pub fn median_dim<const DIM: isize>(&self) -> WithIndices<S::Without, T>
    where
        S: HasAxis<DIM>,
        T: Numeric,
    {
        const { assert_has_elements("median_dim", S::KINDS, Some(&[DIM])) };
        with_indices(self.untyped.median_dim(DIM))
    }

    /// The [`median`](Self::median) along the axis `DIM`, which is kept with size 1, and its index.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![9, 1, 4].median_keepdim::<0>(), (tensor![4], tensor![2]));
    /// ```
    #[track_caller]
    pub fn median_keepdim<const DIM: isize>(&self) -> WithIndices<S::Kept, T>
    where
        S: HasAxis<DIM>,
        T: Numeric,
    {
        const { assert_has_elements("median_keepdim", S::KINDS, Some(&[DIM])) };
        with_indices(self.untyped.median_keepdim(DIM))
    }

    /// The value that lies the fraction `q` of the way through the sorted elements, by linear interpolation. It is NaN if
    /// there is one.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[9.0, 1.0], [4.0, 2.0]].quantile(0.5).item(), 3.0);
    /// ```
    #[hint("for one axis, write `x.quantile_dim::<1>(q)`, or `x.quantile_dims(axes![Seq], q)`")]
    #[track_caller]
    pub fn quantile(&self, q: f64) -> Tensor<(), T>
    where
        T: Float,
    {
        const { assert_has_elements("quantile", S::KINDS, None) };
        Tensor::from_op(self.untyped.quantile(q))
    }

    /// The [`quantile`](Self::quantile) along the axis `DIM`, which is removed.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[9.0, 1.0], [4.0, 2.0]].quantile_dim::<1>(0.25), tensor![3.0, 2.5]);
    /// ```
    #[by_name]
    #[track_caller]
    pub fn quantile_dim<const DIM: isize>(&self, q: f64) -> Tensor<S::Without, T>
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        const { assert_has_elements("quantile_dim", S::KINDS, Some(&[DIM])) };
        Tensor::from_op(self.untyped.quantile_dim(q, DIM))
    }

    /// The [`quantile`](Self::quantile) along the axis `DIM`, which is kept with size 1.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[9.0, 1.0], [4.0, 2.0]].quantile_keepdim::<1>(0.25), tensor![[3.0], [2.5]]);
    /// ```
    #[track_caller]
    pub fn quantile_keepdim<const DIM: isize>(&self, q: f64) -> Tensor<S::Kept, T>
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        const { assert_has_elements("quantile_keepdim", S::KINDS, Some(&[DIM])) };
        Tensor::from_op(self.untyped.quantile_keepdim(q, DIM))
    }

    /// Several quantiles of all the elements, from one sort. Along an axis, use
    /// [`quantiles_dim`](crate::AlongAxis::quantiles_dim).
    ///
    /// ```
    /// # use tenshape::{QuantileMethod, prelude::*};
    /// assert_eq!(tensor![9.0, 1.0, 4.0, 2.0].quantiles([0.5, 1.0], QuantileMethod::Higher), tensor![4.0, 9.0]);
    /// ```
    #[track_caller]
    pub fn quantiles<Q: Fractions>(&self, q: Q, method: QuantileMethod) -> Tensor<(Q::Count,), T>
    where
        T: Float,
    {
        const { assert_has_elements("quantiles", S::KINDS, None) };
        Tensor::from_op(self.untyped.quantiles(q.fractions(Seal), None, false, method))
    }
}
