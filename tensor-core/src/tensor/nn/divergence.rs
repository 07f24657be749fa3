//! The losses between two sets of probabilities.

use tenshape_macros::brief_bounds;

use super::{
    loss::{LossWeight, reduced},
    regression::without_broadcast,
};
use crate::{
    DynTensor, Element, Float,
    ops::nn::Reduction,
    seal::Seal,
    shape::{SameShape, Shape},
    tensor::Tensor,
};

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The mean cross-entropy of these probabilities against those of `target`. As in PyTorch, a logarithm counts as at least
    /// -100. After a `sigmoid`, [`binary_cross_entropy_with_logits`](Self::binary_cross_entropy_with_logits) is more precise.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let loss = tensor![0.5, 0.5].binary_cross_entropy(&tensor![0.0, 1.0]);
    /// assert!((loss.item() - 2_f32.ln()).abs() < 1e-6);
    /// ```
    #[track_caller]
    pub fn binary_cross_entropy<R: Shape>(&self, target: &Tensor<R, T>) -> Tensor<(), T>
    where
        S: SameShape<R>,
        T: Float,
    {
        Tensor::from_op(self.untyped.binary_cross_entropy(&target.untyped))
    }

    /// [`binary_cross_entropy`](Self::binary_cross_entropy), reduced to the mean or the sum. `weight` scales each loss.
    #[track_caller]
    pub fn binary_cross_entropy_using<R: Shape, Out>(
        &self,
        target: &Tensor<R, T>,
        weight: Option<&dyn LossWeight<Out, T>>,
        reduction: Reduction,
    ) -> Tensor<(), T>
    where
        S: SameShape<R, Out = Out>,
        T: Float,
    {
        let weight = weight.map(|weight| weight.untyped(Seal));
        reduced("binary_cross_entropy", self.untyped.binary_cross_entropy_using(&target.untyped, weight, reduction))
    }

    /// The losses that [`binary_cross_entropy_using`](Self::binary_cross_entropy_using) reduces.
    #[track_caller]
    pub fn binary_cross_entropy_unreduced<R: Shape, Out: Shape>(
        &self,
        target: &Tensor<R, T>,
        weight: Option<&dyn LossWeight<Out, T>>,
    ) -> Tensor<Out, T>
    where
        S: SameShape<R, Out = Out>,
        T: Float,
    {
        let weight = weight.map(|weight| weight.untyped(Seal));
        Tensor::verified(
            "binary_cross_entropy",
            self.untyped.binary_cross_entropy_using(&target.untyped, weight, Reduction::None),
        )
    }

    /// The Kullback-Leibler divergence of each sample along the first axis, averaged: PyTorch's [`kl_div`](Self::kl_div) with
    /// `reduction="batchmean"`.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[-3.0, -0.05]].kl_div_batchmean(&tensor![[1.0, 0.0]], false).item(), 3.0);
    /// ```
    #[track_caller]
    pub fn kl_div_batchmean<R: Shape>(&self, target: &Tensor<R, T>, log_target: bool) -> Tensor<(), T>
    where
        S: SameShape<R>,
        T: Float,
    {
        let loss = |input: &DynTensor, target: &DynTensor| input.kl_div_batchmean(target, log_target);
        Tensor::from_op(without_broadcast("kl_div", &self.untyped, &target.untyped, loss))
    }
}
