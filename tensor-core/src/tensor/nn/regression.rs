//! The losses that compare each element with the same element of a target.

use tenshape_macros::brief_bounds;

use super::loss::reduced;
use crate::{
    DynTensor, Element, Float, Result,
    dyn_tensor::in_op,
    error::ensure,
    ops::nn::Reduction,
    shape::{SameShape, Shape},
    tensor::Tensor,
};

/// Declares the three forms of each loss. The `_using` and `_unreduced` forms take its `$setting`, if it has one.
macro_rules! regression_losses {
    ($($(#[$doc:meta])* $name:ident, $using:ident, $unreduced:ident $(, $setting:ident: $type:ty)?;)*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<R: Shape>(&self, target: &Tensor<R, T>) -> Tensor<(), T>
            where
                S: SameShape<R>,
                T: Float,
            {
                Tensor::from_op(without_broadcast(stringify!($name), &self.untyped, &target.untyped, DynTensor::$name))
            }

            #[doc = concat!(
                "[`", stringify!($name), "`](Self::", stringify!($name), "), reduced to the mean or the sum",
                $(", with a choice of `", stringify!($setting), "`",)? "."
            )]
            #[track_caller]
            pub fn $using<R: Shape>(&self, target: &Tensor<R, T>, reduction: Reduction $(, $setting: $type)?) -> Tensor<(), T>
            where
                S: SameShape<R>,
                T: Float,
            {
                let loss = |input: &DynTensor, target: &DynTensor| input.$using(target, reduction $(, $setting)?);
                reduced(stringify!($name), without_broadcast(stringify!($name), &self.untyped, &target.untyped, loss))
            }

            #[doc = concat!("The losses that [`", stringify!($using), "`](Self::", stringify!($using), ") reduces.")]
            #[track_caller]
            pub fn $unreduced<R: Shape, Out: Shape>(&self, target: &Tensor<R, T> $(, $setting: $type)?) -> Tensor<Out, T>
            where
                S: SameShape<R, Out = Out>,
                T: Float,
            {
                let losses = |input: &DynTensor, target: &DynTensor| input.$using(target, Reduction::None $(, $setting)?);
                let losses = without_broadcast(stringify!($name), &self.untyped, &target.untyped, losses);
                Tensor::verified(stringify!($name), losses)
            }
        )*}
    };
}

regression_losses! {
    /// The mean squared error. The shapes must be the same, whereas PyTorch broadcasts them with a warning.
    ///
    /// ```
    /// # use tenshape::{nn::Reduction, prelude::*};
    /// let (x, target) = (tensor![1.0, 3.0], zeros![2]);
    /// assert_eq!(x.mse_loss(&target).item(), 5.0);
    /// assert_eq!(x.mse_loss_using(&target, Reduction::Sum).item(), 10.0);
    /// assert_eq!(x.mse_loss_unreduced(&target), tensor![1.0, 9.0]);
    /// ```
    mse_loss, mse_loss_using, mse_loss_unreduced;

    /// The mean absolute error. The shapes must be the same.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1.0, -3.0].l1_loss(&zeros![2]).item(), 2.0);
    /// ```
    l1_loss, l1_loss_using, l1_loss_unreduced;

    /// The mean Huber loss, which is quadratic for errors up to `delta` and linear beyond. This form uses `delta = 1`.
    /// The shapes must be the same.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1.0, -3.0].huber_loss(&zeros![2]).item(), 1.5);
    /// assert_eq!(tensor![1.0, -3.0].huber_loss_unreduced(&zeros![2], 2.0), tensor![0.5, 4.0]);
    /// ```
    huber_loss, huber_loss_using, huber_loss_unreduced, delta: f64;

    /// The mean smooth L1 loss: the [`huber_loss`](Self::huber_loss) with `delta = beta`, divided by `beta`. This form
    /// uses `beta = 1`. The shapes must be the same.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![1.0, -3.0].smooth_l1_loss_unreduced(&zeros![2], 2.0), tensor![0.25, 2.0]);
    /// ```
    smooth_l1_loss, smooth_l1_loss_using, smooth_l1_loss_unreduced, beta: f64;

    /// The mean of `target * (log(target) - self)`, where this tensor holds the logarithms of probabilities. With
    /// `log_target`, `target` holds logarithms too. The shapes must be the same.
    ///
    /// The Kullback-Leibler divergence itself is [`kl_div_batchmean`](Self::kl_div_batchmean).
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let (logs, target) = (tensor![-3.0, -0.05], tensor![1.0, 0.0]);
    /// assert_eq!(logs.kl_div(&target).item(), 1.5);
    /// assert_eq!(logs.kl_div_unreduced(&target.log(), true), tensor![3.0, 0.0]);
    /// ```
    kl_div, kl_div_using, kl_div_unreduced, log_target: bool;
}

/// Calls `loss` after checking that the shapes are equal. Otherwise the untyped op would broadcast a `usize` size of 1.
pub(super) fn without_broadcast(
    op: &'static str,
    input: &DynTensor,
    target: &DynTensor,
    loss: impl FnOnce(&DynTensor, &DynTensor) -> Result<DynTensor>,
) -> Result<DynTensor> {
    in_op(op, &[input, target], || {
        ensure!(input.size() == target.size(), Shape, "the shapes differ");
        loss(input, target)
    })
}
