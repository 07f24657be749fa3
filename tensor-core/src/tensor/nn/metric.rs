//! The directions of vectors, the distances between them, and the losses on those distances.

use tenshape_macros::{brief_bounds, by_name, on_demand};

use super::{loss::reduced, regression::without_broadcast};
use crate::{
    DynTensor, Element, Float, Numeric, Result,
    error::ensure,
    ops::nn::{Reduction, TripletOptions},
    shape::{Broadcast, BroadcastInto, CutAxis, HasAxis, SameShape, Shape},
    tensor::{Tensor, shape_check::check_operands},
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// Scales the vectors along the axis `DIM` to the Euclidean norm 1. One whose norm is below 1e-12 is divided by that.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[3.0, 4.0], [0.0, 0.0]].normalize::<1>(), tensor![[0.6, 0.8], [0.0, 0.0]]);
    /// ```
    #[by_name]
    #[track_caller]
    pub fn normalize<const DIM: isize>(&self) -> Self
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        Self::from_op(self.untyped.normalize(DIM))
    }

    /// [`normalize`](Self::normalize) in the `p`-norm, and with `eps` as the least divisor.
    #[by_name]
    #[track_caller]
    pub fn normalize_using<const DIM: isize>(&self, p: f64, eps: f64) -> Self
    where
        S: HasAxis<DIM>,
        T: Float,
    {
        Self::from_op(self.untyped.normalize_using(p, DIM, eps))
    }

    /// The Euclidean distance between the vectors along the last axis, which is removed. The two broadcast. As in PyTorch,
    /// 1e-6 is added to each difference.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// approx::assert_abs_diff_eq!(tensor![[3.0, 4.0], [0.0, 1.0]].pairwise_distance(&zeros![2]), tensor![5.0, 1.0], epsilon = 1e-4);
    /// ```
    #[track_caller]
    pub fn pairwise_distance<R: Shape, Both: HasAxis<-1>>(&self, other: &Tensor<R, T>) -> Tensor<Both::Without, T>
    where
        S: Broadcast<R, Out = Both>,
        T: Float,
    {
        check_operands!(check_broadcast("pairwise_distance", S: self.size(), R: other.size(); 0));
        Tensor::from_op(self.untyped.pairwise_distance(&other.untyped))
    }

    /// [`pairwise_distance`](Self::pairwise_distance) in the `p`-norm, and with `eps` added to each difference.
    #[track_caller]
    pub fn pairwise_distance_using<R: Shape, Both: HasAxis<-1>>(
        &self,
        other: &Tensor<R, T>,
        p: f64,
        eps: f64,
    ) -> Tensor<Both::Without, T>
    where
        S: Broadcast<R, Out = Both>,
        T: Float,
    {
        check_operands!(check_broadcast("pairwise_distance", S: self.size(), R: other.size(); 0));
        Tensor::from_op(self.untyped.pairwise_distance_using(&other.untyped, p, eps, false))
    }

    /// The mean of `max(0, 1 + distance(self, positive) - distance(self, negative))`, for vectors along the last axis. The
    /// shapes must be the same.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let (anchor, positive, negative) = (zeros![2, 1], tensor![[1.0], [1.0]], tensor![[1.0], [5.0]]);
    /// assert!((anchor.triplet_margin_loss(&positive, &negative).item() - 0.5).abs() < 1e-5);
    /// ```
    #[track_caller]
    pub fn triplet_margin_loss<P: Shape, N: Shape, Pair, All>(
        &self,
        positive: &Tensor<P, T>,
        negative: &Tensor<N, T>,
    ) -> Tensor<(), T>
    where
        S: SameShape<P, Out = Pair>,
        Pair: SameShape<N, Out = All>,
        All: CutAxis<-1>,
        T: Float,
    {
        self.triplet_margin_loss_using(positive, negative, TripletOptions::new())
    }

    /// [`triplet_margin_loss`](Self::triplet_margin_loss) with options, reduced to the mean or the sum.
    #[track_caller]
    pub fn triplet_margin_loss_using<P: Shape, N: Shape, Pair, All>(
        &self,
        positive: &Tensor<P, T>,
        negative: &Tensor<N, T>,
        options: TripletOptions,
    ) -> Tensor<(), T>
    where
        S: SameShape<P, Out = Pair>,
        Pair: SameShape<N, Out = All>,
        All: CutAxis<-1>,
        T: Float,
    {
        reduced("triplet_margin_loss", triplet_losses([&self.untyped, &positive.untyped, &negative.untyped], options))
    }

    /// The losses that [`triplet_margin_loss_using`](Self::triplet_margin_loss_using) reduces.
    #[track_caller]
    pub fn triplet_margin_loss_unreduced<P: Shape, N: Shape, Pair, All>(
        &self,
        positive: &Tensor<P, T>,
        negative: &Tensor<N, T>,
        options: TripletOptions,
    ) -> Tensor<All::Slice, T>
    where
        S: SameShape<P, Out = Pair>,
        Pair: SameShape<N, Out = All>,
        All: CutAxis<-1>,
        T: Float,
    {
        let losses =
            triplet_losses([&self.untyped, &positive.untyped, &negative.untyped], options.reduction(Reduction::None));
        Tensor::verified("triplet_margin_loss", losses)
    }

    /// For each pair of rows, `1 - cosine` where `target` is 1, and `max(0, cosine)` where it is -1, averaged. The shapes must
    /// be the same.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let (x, y) = (tensor![[1.0, 0.0], [1.0, 0.0]], tensor![[0.0, 2.0], [0.0, 2.0]]);
    /// assert_eq!(x.cosine_embedding_loss(&y, &tensor![1, -1]).item(), 0.5);
    /// ```
    #[track_caller]
    pub fn cosine_embedding_loss<R: Shape, Y, U: Numeric, Pair, Out: Shape>(
        &self,
        other: &Tensor<R, T>,
        target: &Tensor<Y, U>,
    ) -> Tensor<(), T>
    where
        S: SameShape<R, Out = Pair>,
        Pair: CutAxis<-1, Slice: SameShape<Y, Out = Out>>,
        Y: Shape + BroadcastInto<(usize,)>,
        T: Float,
    {
        self.cosine_embedding_loss_using(other, target, 0.0, Reduction::Mean)
    }

    /// [`cosine_embedding_loss`](Self::cosine_embedding_loss) where unlike rows lose `max(0, cosine - margin)`, reduced to the
    /// mean or the sum.
    #[track_caller]
    pub fn cosine_embedding_loss_using<R: Shape, Y, U: Numeric, Pair, Out: Shape>(
        &self,
        other: &Tensor<R, T>,
        target: &Tensor<Y, U>,
        margin: f64,
        reduction: Reduction,
    ) -> Tensor<(), T>
    where
        S: SameShape<R, Out = Pair>,
        Pair: CutAxis<-1, Slice: SameShape<Y, Out = Out>>,
        Y: Shape + BroadcastInto<(usize,)>,
        T: Float,
    {
        reduced(
            "cosine_embedding_loss",
            cosine_losses([&self.untyped, &other.untyped, &target.untyped], margin, reduction),
        )
    }

    /// The losses that [`cosine_embedding_loss_using`](Self::cosine_embedding_loss_using) reduces.
    #[track_caller]
    pub fn cosine_embedding_loss_unreduced<R: Shape, Y, U: Numeric, Pair, Out: Shape>(
        &self,
        other: &Tensor<R, T>,
        target: &Tensor<Y, U>,
        margin: f64,
    ) -> Tensor<Out, T>
    where
        S: SameShape<R, Out = Pair>,
        Pair: CutAxis<-1, Slice: SameShape<Y, Out = Out>>,
        Y: Shape + BroadcastInto<(usize,)>,
        T: Float,
    {
        let losses = cosine_losses([&self.untyped, &other.untyped, &target.untyped], margin, Reduction::None);
        Tensor::verified("cosine_embedding_loss", losses)
    }
}

#[on_demand]
fn triplet_losses([anchor, positive, negative]: [&DynTensor; 3], options: TripletOptions) -> Result<DynTensor> {
    without_broadcast("triplet_margin_loss", anchor, positive, |_, _| {
        ensure!(negative.size() == anchor.size(), Shape, "the negatives have the shape {:?}", negative.size());
        anchor.triplet_margin_loss_using(positive, negative, options)
    })
}

#[on_demand]
fn cosine_losses([x, y, target]: [&DynTensor; 3], margin: f64, reduction: Reduction) -> Result<DynTensor> {
    without_broadcast("cosine_embedding_loss", x, y, |_, _| {
        ensure!(x.size().starts_with(target.size()), Shape, "needs one target for each row, not {}", target.numel());
        x.cosine_embedding_loss_using(y, target, margin, reduction)
    })
}
