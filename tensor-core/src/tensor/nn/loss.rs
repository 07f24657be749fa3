//! Classification losses. The unreduced form of each is a separate method, since its result has a different shape.

use tenshape_macros::brief_bounds;

use crate::{
    DynTensor, Element, Float, Result,
    catch::require,
    ops::nn::{LossOptions, Reduction},
    seal::Seal,
    shape::{Ask, BroadcastInto, Classify, Decide, Dim, Labels, Probabilities, Rule, SameShape, Shape},
    tensor::{
        Accepts, IndexElement, Tensor,
        shape_check::{OrPanic, check_operands},
    },
};

/// The dtype of a target for class scores of `T`: `i64` or `i32` for labels, or `T` for probabilities.
#[diagnostic::on_unimplemented(
    message = "cannot use a tensor of `{Self}` as the target for class scores of `{T}`",
    label = "labels are `i64` or `i32`, and probabilities are `{T}`: convert with `to_dtype`"
)]
pub trait ClassTarget<T>: Element {
    /// [`Labels`] or [`Probabilities`].
    type Kind;
}

#[diagnostic::do_not_recommend]
impl<U: Element, T, Kind> ClassTarget<T> for U
where
    Ask<Targeting<U, T>>: Decide<Out = Kind>,
{
    type Kind = Kind;
}

pub struct Targeting<U, T>(U, T);

impl<T> Rule for Targeting<i64, T> {
    type Out = Labels;
}

impl<T> Rule for Targeting<i32, T> {
    type Out = Labels;
}

impl<T: Float> Rule for Targeting<T, T> {
    type Out = Probabilities;
}

/// A weight for a loss: a tensor of `T` that broadcasts to the shape `Losses`. The trait is sealed.
///
/// Ops take an `Option<&dyn LossWeight<..>>`, so that both `None` and `Some(&weight)` need no annotation.
#[diagnostic::on_unimplemented(
    message = "cannot weigh losses of shape `{Losses}` by a `{Self}`",
    label = "a weight holds `{T}`, and broadcasts to the shape of the losses"
)]
pub trait LossWeight<Losses, T> {
    #[doc(hidden)]
    fn untyped(&self, _: Seal) -> &DynTensor;
}

#[diagnostic::do_not_recommend]
impl<S: Shape + BroadcastInto<Losses>, U: Accepts<T>, Losses, T> LossWeight<Losses, T> for Tensor<S, U> {
    fn untyped(&self, _: Seal) -> &DynTensor {
        &self.untyped
    }
}

/// Declares the three forms of a classification loss. `$kind` is the kind of target, and `$bounds` are on its dtype.
macro_rules! class_losses {
    ($(
        $(#[$doc:meta])* $name:ident, $using:ident, $unreduced:ident: [$($extra:ident)?] [$($bounds:tt)*] $kind:ty;
    )*) => {
        #[brief_bounds]
        impl<S: Shape, T: Element> Tensor<S, T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<R: Shape, U: Element, $($extra)?>(&self, target: &Tensor<R, U>) -> Tensor<(), T>
            where
                $($bounds)*,
                S: Classify<R, $kind>,
                T: Float,
            {
                check_operands!(check_names(stringify!($name), S: self.size(), R: target.size()));
                Tensor::from_op(self.untyped.$name(&target.untyped))
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), "), with a weight for each class")]
            /// and with options. The reduction must be the mean or the sum.
            #[track_caller]
            pub fn $using<R: Shape, U: Element, Classes: Dim, $($extra)?>(
                &self,
                target: &Tensor<R, U>,
                weight: Option<&Tensor<(Classes,), T>>,
                options: LossOptions,
            ) -> Tensor<(), T>
            where
                $($bounds)*,
                S: Classify<R, $kind, Classes = Classes>,
                T: Float,
            {
                check_operands!(check_names(stringify!($name), S: self.size(), R: target.size()));
                reduced(stringify!($name), self.untyped.$using(&target.untyped, weight.map(Tensor::as_dyn), options))
            }

            #[doc = concat!("The losses that [`", stringify!($using), "`](Self::", stringify!($using), ") reduces,")]
            /// ignoring the reduction in `options`.
            #[track_caller]
            pub fn $unreduced<R: Shape, U: Element, Classes: Dim, Out: Shape, $($extra)?>(
                &self,
                target: &Tensor<R, U>,
                weight: Option<&Tensor<(Classes,), T>>,
                options: LossOptions,
            ) -> Tensor<Out, T>
            where
                $($bounds)*,
                S: Classify<R, $kind, Classes = Classes, Out = Out>,
                T: Float,
            {
                check_operands!(check_names(stringify!($name), S: self.size(), R: target.size()));
                let options = options.reduction(Reduction::None);
                Tensor::from_op(self.untyped.$using(&target.untyped, weight.map(Tensor::as_dyn), options))
            }
        )*}
    };
}

class_losses! {
    /// The mean cross-entropy between logits `[batch, classes, ..]` and either labels `[batch, ..]` or probabilities of
    /// the same shape as the logits. The label -100 is ignored. An ignored row, or a class whose probability or weight
    /// is 0, adds nothing to the loss, even if its logits are -∞.
    ///
    /// ```
    /// # use tenshape::{nn::LossOptions, prelude::*};
    /// let (logits, labels) = (zeros![2, 4], tensor![3, 0]);
    /// assert!((logits.cross_entropy(&labels).item() - 4_f32.ln()).abs() < 1e-6);
    /// let smooth = LossOptions::new().label_smoothing(0.1);
    /// let each: Tensor<shape![2]> = logits.cross_entropy_unreduced(&labels, None, smooth);
    /// assert!((each.mean() - logits.cross_entropy_using(&labels, None, smooth)).item().abs() < 1e-6);
    /// ```
    cross_entropy, cross_entropy_using, cross_entropy_unreduced: [Kind] [U: ClassTarget<T, Kind = Kind>] Kind;

    /// The mean negative log-likelihood, given log-probabilities `[batch, classes, ..]` and labels `[batch, ..]`. The
    /// label -100 is ignored.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// assert_eq!(tensor![[-1.0, -2.0], [-3.0, -4.0]].nll_loss(&tensor![1, 1]).item(), 3.0);
    /// ```
    nll_loss, nll_loss_using, nll_loss_unreduced: [] [U: IndexElement] Labels;
}

#[brief_bounds]
impl<S: Shape, T: Element> Tensor<S, T> {
    /// The mean binary cross-entropy between the sigmoid of these logits and the probabilities `target`.
    ///
    /// ```
    /// # use tenshape::{nn::Reduction, prelude::*};
    /// let (logits, target) = (zeros![4, 2], ones![4, 2]);
    /// let loss = logits.binary_cross_entropy_with_logits(&target);
    /// assert!((loss.item() - 2_f32.ln()).abs() < 1e-6);
    /// let positive = tensor![1.0, 3.0];
    /// let weighted = logits.binary_cross_entropy_with_logits_using(&target, None, Some(&positive), Reduction::Mean);
    /// assert!((weighted - loss * 2.0).item().abs() < 1e-6);
    /// ```
    #[track_caller]
    pub fn binary_cross_entropy_with_logits<R: Shape>(&self, target: &Tensor<R, T>) -> Tensor<(), T>
    where
        S: SameShape<R>,
        T: Float,
    {
        Tensor::from_op(self.untyped.binary_cross_entropy_with_logits(&target.untyped))
    }

    /// [`binary_cross_entropy_with_logits`](Self::binary_cross_entropy_with_logits), reduced to the mean or the sum.
    /// `weight` scales each loss, and `pos_weight` scales its term for the positive class.
    #[track_caller]
    pub fn binary_cross_entropy_with_logits_using<R: Shape, Out>(
        &self,
        target: &Tensor<R, T>,
        weight: Option<&dyn LossWeight<Out, T>>,
        pos_weight: Option<&dyn LossWeight<Out, T>>,
        reduction: Reduction,
    ) -> Tensor<(), T>
    where
        S: SameShape<R, Out = Out>,
        T: Float,
    {
        let [weight, pos_weight] = [weight, pos_weight].map(|weight| weight.map(|weight| weight.untyped(Seal)));
        let loss = self.untyped.binary_cross_entropy_with_logits_using(&target.untyped, weight, pos_weight, reduction);
        reduced("binary_cross_entropy_with_logits", loss)
    }

    /// The losses that [`binary_cross_entropy_with_logits_using`](Self::binary_cross_entropy_with_logits_using)
    /// reduces.
    #[track_caller]
    pub fn binary_cross_entropy_with_logits_unreduced<R: Shape, Out: Shape>(
        &self,
        target: &Tensor<R, T>,
        weight: Option<&dyn LossWeight<Out, T>>,
        pos_weight: Option<&dyn LossWeight<Out, T>>,
    ) -> Tensor<Out, T>
    where
        S: SameShape<R, Out = Out>,
        T: Float,
    {
        let [weight, pos_weight] = [weight, pos_weight].map(|weight| weight.map(|weight| weight.untyped(Seal)));
        let losses =
            self.untyped.binary_cross_entropy_with_logits_using(&target.untyped, weight, pos_weight, Reduction::None);
        Tensor::verified("binary_cross_entropy_with_logits", losses)
    }
}

#[track_caller]
pub(super) fn reduced<T: Element>(op: &'static str, loss: Result<DynTensor>) -> Tensor<(), T> {
    let loss = loss.or_panic();
    require!(loss.ndim() == 0, Value, "{op}: `Reduction::None` gives no scalar; call `{op}_unreduced`");
    Tensor::trusted(loss)
}
