//! What a transform takes, and what its closure can return.

use super::parameters::{parameters_of, visit_parameters};
use crate::{
    DynTensor, Element, Float, Result, Shape, Tensor,
    autograd::{
        Tensors,
        tensors::{aliases, map_values, sealed::Single},
    },
    catch::OrPanic,
    nn::part::Model,
    seal::Seal,
};
use std::collections::BTreeMap;

/// What a derivative is taken by: a reference to an [`Argument`], or a tuple of such references. The trait is sealed.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (w, b) = (tensor![1.0, 2.0], tensor![3.0]);
/// let (dw, db) = func::grad(|(w, b)| (w * b).sum(), (&w, &b));
/// assert_eq!((dw, db), (tensor![3.0, 3.0], tensor![3.0]));
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot differentiate by `{Self}`",
    label = "pass `&tensor`, `&module`, or a tuple of those"
)]
pub trait Inputs {
    /// What the closure gets a reference to.
    type Argument: Argument;

    #[doc(hidden)]
    fn to_argument(self, _: Seal) -> Self::Argument;
}

/// A tensor, a module that is `Clone`, or a tuple, array, `Vec` or `BTreeMap` of those. The trait is sealed.
///
/// A module stands for all its parameters, frozen or not. The closure gets a copy, so changes to buffers, such as a batch
/// norm's running statistics, do not reach the original.
///
/// ```
/// use tenshape::{func, nn::Linear, prelude::*};
///
/// let layer = Linear::<dim![2], dim![1]>::default();
/// let gradients = func::grad(|layer| layer.forward(&tensor![3.0, 4.0]).sum(), &layer);
/// assert_eq!(gradients["weight"].to_vec::<f32>()?, [3.0, 4.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot differentiate by `{Self}`",
    label = "expected a tensor, a type with `#[derive(Clone, Module)]`, or a collection of those"
)]
pub trait Argument: Clone {
    /// The same structure, with a map from names to parameters in the place of each module.
    type Tensors: Tensors<Owned = Self::Tensors>;

    #[doc(hidden)]
    fn tensors(&self, _: Seal) -> Self::Tensors;

    /// `visit` leaves the shape and dtype as they are.
    #[doc(hidden)]
    fn visit(&mut self, visit: Visitor<'_>, _: Seal) -> Result<()>;
}

type Visitor<'a> = &'a mut dyn FnMut(&mut DynTensor) -> Result<()>;

/// The type of a gradient by the [`Inputs`] `I`: a tensor for each tensor, and a map by name for each module.
pub type Gradient<I> = <<I as Inputs>::Argument as Argument>::Tensors;

impl<A: Argument> Inputs for &A {
    type Argument = A;

    fn to_argument(self, _: Seal) -> A {
        self.clone()
    }
}

macro_rules! arguments {
    ($([$($generics:tt)*] $type:ty => $tensors:ty, |$self:ident, $visit:ident| $to_tensors:expr, $visiting:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Argument for $type {
            type Tensors = $tensors;

            fn tensors(&$self, _: Seal) -> Self::Tensors {
                $to_tensors
            }

            fn visit(&mut $self, $visit: Visitor<'_>, _: Seal) -> Result<()> {
                $visiting
            }
        }
    )*};
}
arguments! {
    [] DynTensor => Self, |self, visit| self.alias(), visit(self);
    [S: Shape, T: Element] Tensor<S, T> => Self, |self, visit| aliases(self), visit(self.untyped_mut(Seal));
    [M: Model + Clone] M => BTreeMap<String, DynTensor>, |self, visit|
        parameters_of(self), visit_parameters(self, &mut |_, parameter| visit(parameter));
    [A: Argument] Vec<A> => Vec<A::Tensors>, |self, visit|
        self.iter().map(|item| item.tensors(Seal)).collect(),
        self.iter_mut().try_for_each(|item| item.visit(visit, Seal));
    [A: Argument, const N: usize] [A; N] => [A::Tensors; N], |self, visit|
        self.each_ref().map(|item| item.tensors(Seal)),
        self.iter_mut().try_for_each(|item| item.visit(visit, Seal));
    [K: Ord + Clone, A: Argument] BTreeMap<K, A> => BTreeMap<K, A::Tensors>, |self, visit|
        map_values(self, |item| item.tensors(Seal)),
        self.values_mut().try_for_each(|item| item.visit(visit, Seal));
}

macro_rules! tuples {
    ($(($($T:ident $field:tt),*))*) => {$(
        arguments! {
            [$($T: Argument),*] ($($T,)*) => ($($T::Tensors,)*), |self, visit|
                ($(self.$field.tensors(Seal),)*), { $(self.$field.visit(visit, Seal)?;)* Ok(()) };
        }

        impl<$($T: Inputs),*> Inputs for ($($T,)*) {
            type Argument = ($($T::Argument,)*);

            fn to_argument(self, _: Seal) -> Self::Argument {
                ($(self.$field.to_argument(Seal),)*)
            }
        }
    )*};
}
crate::autograd::tensors::for_tuples!(tuples);

/// What a transform's closure returns: owned [`Tensors`], or a [`Result`] of them. The trait is sealed.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let x = ones![2, 3].into_dyn();
/// assert_eq!(func::vmap(|row| row.sum(), &x)?.size(), [2]);
/// assert!(func::vmap(|row| row.sum_dim(1), &x).is_err());
/// # Ok::<(), tenshape::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "the closure of a transform cannot return `{Self}`",
    label = "it must return a tensor, a tuple or collection of tensors, or a `tenshape::Result` of those"
)]
pub trait Output {
    /// The tensors.
    type Value: Tensors<Owned = Self::Value>;
    /// What the transform returns its own result `U` in: a `Result` if this is one, and otherwise nothing.
    type With<U>;

    #[doc(hidden)]
    fn into_result(self, _: Seal) -> Result<Self::Value>;

    #[doc(hidden)]
    #[track_caller]
    fn finish<U>(result: Result<U>, _: Seal) -> Self::With<U>;
}

#[diagnostic::do_not_recommend]
impl<V: Tensors<Owned = V>> Output for V {
    type Value = V;
    type With<U> = U;

    fn into_result(self, _: Seal) -> Result<V> {
        Ok(self)
    }

    fn finish<U>(result: Result<U>, _: Seal) -> U {
        result.or_panic()
    }
}

impl<V: Tensors<Owned = V>> Output for Result<V> {
    type Value = V;
    type With<U> = Result<U>;

    fn into_result(self, _: Seal) -> Self {
        self
    }

    fn finish<U>(result: Result<U>, _: Seal) -> Result<U> {
        result
    }
}

/// What has a gradient: a float of rank 0, alone or paired with any other tensors that the caller wants back.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (_, (loss, errors)) = func::grad_and_value(|x| (x.square().sum(), x.abs()), &tensor![-3.0, 4.0]);
/// assert_eq!((loss.item(), errors), (25.0, tensor![3.0, 4.0]));
/// ```
#[diagnostic::on_unimplemented(
    message = "a gradient needs a float of rank 0, not `{Self}`",
    label = "reduce it with `sum` or `mean`, or use `jacobian`"
)]
pub trait Loss: Tensors {}

#[diagnostic::do_not_recommend]
impl<T: Float> Loss for Tensor<(), T> {}
#[diagnostic::do_not_recommend]
impl Loss for DynTensor {}
#[diagnostic::do_not_recommend]
impl<L: Loss, Others: Tensors> Loss for (L, Others) {}
