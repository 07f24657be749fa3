//! Ops along an axis that also take a size or a second tensor.
//!
//! They are on traits for the reason that those of [`index`](super::index) are: a turbofish can then give the axis alone.

use tenshape_macros::{brief_bounds, by_name};

use super::{
    Tensor,
    assertions::{assert_has_elements, assert_possible},
    index::sealed::Sealed,
    operand::Seal,
    ranks::Fractions,
    shape_check::check_operands,
};
use crate::{
    Element, Float, NumericOrComplex, QuantileMethod,
    shape::{
        Along, BroadcastInto, CompareAlong, Cross, CutAxis, Dim, HasAxis, NewAxis, One, Resized, Shape, SizeAt, Sizes,
    },
};

/// `S` with the size of the axis `DIM` multiplied by `N`.
type Repeated<S, const DIM: isize, N> = Resized<S, DIM, <SizeAt<S, DIM> as Dim>::Times<N>>;
/// `S` with `N` taken from the size of the axis `DIM`.
type Shortened<S, const DIM: isize, N> = Resized<S, DIM, <SizeAt<S, DIM> as Dim>::Minus<N>>;
/// `S` without the axis `DIM`, after a new first axis of `N`.
type Stacked<S, const DIM: isize, N> = <<S as HasAxis<DIM>>::Without as NewAxis<0>>::Inserted<N>;
/// `S` with the number of windows of `W`, `Step` apart, as the size of the axis `DIM`.
type Windowed<S, const DIM: isize, W, Step> =
    Resized<S, DIM, <<<SizeAt<S, DIM> as Dim>::Minus<W> as Dim>::FloorDividedBy<Step> as Dim>::Plus<One>>;

/// The methods of [`Tensor`] that take both an axis and a size or a tensor, which `R` describes. It is in the prelude.
#[brief_bounds]
pub trait AlongAxis<S: Shape, T: Element, R>: Sealed<S, T> {
    /// Repeats each slice along the axis `DIM` right after itself.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2].repeat_interleave::<0>(dim![2]), tensor![1, 1, 2, 2]);
    /// ```
    #[by_name]
    #[track_caller]
    fn repeat_interleave<const DIM: isize>(&self, repeats: R) -> Tensor<Repeated<S, DIM, R>, T>
    where
        S: CutAxis<DIM>,
        R: Dim,
    {
        Tensor::verified("repeat_interleave", self.tensor().untyped.repeat_interleave(repeats.size(), DIM))
    }

    /// As [`repeat_interleave`](Self::repeat_interleave), with a count for each slice.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2, 3].repeat_interleave_by::<0>(&tensor![2, 0, 1]), tensor![1, 1, 3]);
    /// ```
    #[by_name]
    #[track_caller]
    fn repeat_interleave_by<const DIM: isize>(&self, repeats: &Tensor<R, i64>) -> Tensor<S::With<usize>, T>
    where
        S: CutAxis<DIM>,
        R: Shape + BroadcastInto<(S::Size,)>,
    {
        check_operands!(check_names("repeat_interleave", S: self.tensor().size(), R: repeats.size()));
        Tensor::from_op(self.tensor().untyped.repeat_interleave(&repeats.untyped, DIM))
    }

    /// [`diff`](Tensor::diff), taken `n` times over.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 4, 9, 16].nth_diff::<0>(dim![2]), tensor![2, 2]);
    /// ```
    #[by_name]
    #[track_caller]
    fn nth_diff<const DIM: isize>(&self, n: R) -> Tensor<Shortened<S, DIM, R>, T>
    where
        S: CutAxis<DIM>,
        R: Dim,
    {
        const { assert_possible(<Shortened<S, DIM, R>>::KINDS) };
        Tensor::verified("diff", self.tensor().untyped.diff(n.size(), DIM))
    }

    /// [`quantiles`](Tensor::quantiles) along the axis `DIM`, which is removed. A new first axis has one for each of `q`.
    ///
    /// ```
    /// # use tenshape::{QuantileMethod, prelude::*};
    /// let x = tensor![[9.0, 1.0, 4.0], [0.0, 2.0, 8.0]];
    /// assert_eq!(x.quantiles_dim::<1>([0.0, 0.75], QuantileMethod::Linear), tensor![[1.0, 0.0], [6.5, 5.0]]);
    /// ```
    #[by_name]
    #[track_caller]
    fn quantiles_dim<const DIM: isize>(&self, q: R, method: QuantileMethod) -> Tensor<Stacked<S, DIM, R::Count>, T>
    where
        S: HasAxis<DIM, Without: NewAxis<0>>,
        R: Fractions,
        T: Float,
    {
        const { assert_has_elements("quantiles_dim", S::KINDS, Some(&[DIM])) };
        Tensor::from_op(self.tensor().untyped.quantiles(q.fractions(Seal), Some(DIM), false, method))
    }

    /// The cross products of the vectors of 3 along the axis `DIM`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 0, 0].cross::<0>(&tensor![0, 1, 0]), tensor![0, 0, 1]);
    /// ```
    #[by_name]
    #[track_caller]
    fn cross<const DIM: isize>(&self, other: &Tensor<R, T>) -> Tensor<<Along<S, DIM> as Cross<R, DIM>>::Out, T>
    where
        S: Cross<R, DIM>,
        R: Shape,
        T: NumericOrComplex,
    {
        check_operands!(check_broadcast("cross", S: self.tensor().size(), R: other.size(); 0));
        Tensor::from_op(self.tensor().untyped.cross(&other.untyped, DIM))
    }

    /// The cosine of the angle between the vectors along the axis `DIM`, which is removed. The two broadcast, and a norm
    /// counts as at least 1e-8.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[2.0, 0.0], [0.0, 3.0]].cosine_similarity::<1>(&tensor![-5.0, 0.0]), tensor![-1.0, 0.0]);
    /// ```
    #[by_name]
    #[track_caller]
    fn cosine_similarity<const DIM: isize>(
        &self,
        other: &Tensor<R, T>,
    ) -> Tensor<<Along<S, DIM> as CompareAlong<R, DIM>>::Out, T>
    where
        S: CompareAlong<R, DIM>,
        R: Shape,
        T: Float,
    {
        check_operands!(check_broadcast("cosine_similarity", S: self.tensor().size(), R: other.size(); 0));
        Tensor::from_op(self.tensor().untyped.cosine_similarity(&other.untyped, DIM))
    }

    /// [`cosine_similarity`](Self::cosine_similarity), where a norm counts as at least `eps`.
    #[by_name]
    #[track_caller]
    fn cosine_similarity_using<const DIM: isize>(
        &self,
        other: &Tensor<R, T>,
        eps: f64,
    ) -> Tensor<<Along<S, DIM> as CompareAlong<R, DIM>>::Out, T>
    where
        S: CompareAlong<R, DIM>,
        R: Shape,
        T: Float,
    {
        check_operands!(check_broadcast("cosine_similarity", S: self.tensor().size(), R: other.size(); 0));
        Tensor::from_op(self.tensor().untyped.cosine_similarity_using(&other.untyped, DIM, eps))
    }
}

impl<S: Shape, T: Element, R> AlongAxis<S, T, R> for Tensor<S, T> {}

/// The method of [`Tensor`] that takes an axis and two sizes. It is in the prelude.
#[brief_bounds]
pub trait Unfold<S: Shape, T: Element, W: Dim, Step: Dim>: Sealed<S, T> {
    /// A view of the windows of `size` along the axis `DIM`, `step` apart. That axis then counts the windows, and a new last
    /// axis runs through each.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1, 2, 3, 4, 5].unfold::<0>(dim![3], dim![2]), tensor![[1, 2, 3], [3, 4, 5]]);
    /// ```
    #[by_name]
    #[track_caller]
    fn unfold<const DIM: isize>(
        &self,
        size: W,
        step: Step,
    ) -> Tensor<<Windowed<S, DIM, W, Step> as NewAxis<-1>>::Inserted<W>, T>
    where
        S: CutAxis<DIM>,
        Windowed<S, DIM, W, Step>: NewAxis<-1>,
    {
        const { assert_possible(<Windowed<S, DIM, W, Step>>::KINDS) };
        Tensor::verified("unfold", self.tensor().untyped.unfold(DIM, size.size(), step.size()))
    }
}

impl<S: Shape, T: Element, W: Dim, Step: Dim> Unfold<S, T, W, Step> for Tensor<S, T> {}
