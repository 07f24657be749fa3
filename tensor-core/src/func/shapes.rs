//! The types of the transforms' results: the structure of some tensors, with each one's shape changed.

use crate::{
    Dim, DynTensor, Element, Shape, Tensor,
    autograd::{Tensors, tensors::map_values},
    seal::Seal,
    shape::{Concat, SameShape},
};
use std::{collections::BTreeMap, marker::PhantomData};

/// One example of the tensors `I`: each without its first axis.
pub type Example<I> = <<I as Tensors>::Owned as Reshaped<WithoutFirst>>::Out;

/// The tensors `O`, each with the first axis of the tensors `I` in front.
pub type Stacked<O, I> = <O as Reshaped<After<<<I as Tensors>::Owned as Batched>::Size>>>::Out;

/// The derivatives of the tensors `O` by the tensors `I`. It has the structure of `O`, and within that the structure
/// of `I`. Each block has its output's shape, followed by its input's.
pub type Jacobian<O, I> = <O as Reshaped<By<I>>>::Out;

/// The same structure, with the change `C` made to the type of each tensor.
pub trait Reshaped<C>: Tensors {
    type Out;

    /// `next` gives the new tensors in order.
    fn reshaped(&self, change: &C, next: Next<'_>, _: Seal) -> Self::Out;
}

type Next<'a> = &'a mut dyn FnMut() -> DynTensor;

pub struct WithoutFirst;
/// Puts the shape `P` in front.
pub struct After<P>(pub(super) PhantomData<P>);
/// Replaces a tensor with all those of `I`, with its shape in front of each.
pub struct By<I>(pub(super) I);
/// The shape of a `DynTensor`.
pub struct Untyped;

macro_rules! reshaped {
    ($([$($generics:tt)*] $type:ty, $change:ty => $out:ty, |$self:ident, $by:pat_param, $next:ident| $make:expr;)*) => {$(
        impl<$($generics)*> Reshaped<$change> for $type {
            type Out = $out;

            fn reshaped(&$self, $by: &$change, $next: Next<'_>, _: Seal) -> Self::Out {
                $make
            }
        }
    )*};
}
reshaped! {
    [S: HasExamples, T: Element] Tensor<S, T>, WithoutFirst => Tensor<S::Example, T>, |self, _, next|
        Tensor::trusted(next());
    [P: Shape + Concat<S>, S: Shape, T: Element] Tensor<S, T>, After<P> => Tensor<<P as Concat<S>>::Out, T>,
        |self, _, next| Tensor::verified("func", Ok(next()));
    [S: Shape, T: Element] Tensor<S, T>, After<Untyped> => DynTensor, |self, _, next| next();
    [I: Reshaped<After<S>>, S: Shape, T: Element] Tensor<S, T>, By<I> => I::Out, |self, By(inputs), next|
        inputs.reshaped(&After(PhantomData), next, Seal);

    [] DynTensor, WithoutFirst => Self, |self, _, next| next();
    [P] DynTensor, After<P> => Self, |self, _, next| next();
    [I: Reshaped<After<Untyped>>] DynTensor, By<I> => I::Out, |self, By(inputs), next|
        inputs.reshaped(&After(PhantomData), next, Seal);

    [C, T: Reshaped<C>] Vec<T>, C => Vec<T::Out>, |self, change, next|
        self.iter().map(|item| item.reshaped(change, next, Seal)).collect();
    [C, T: Reshaped<C>, const N: usize] [T; N], C => [T::Out; N], |self, change, next|
        self.each_ref().map(|item| item.reshaped(change, next, Seal));
    [C, K: Ord + Clone, T: Reshaped<C>] BTreeMap<K, T>, C => BTreeMap<K, T::Out>, |self, change, next|
        map_values(self, |item| item.reshaped(change, next, Seal));
}

macro_rules! reshaped_tuples {
    ($(($($T:ident $field:tt),*))*) => {
        reshaped! {$(
            [Change, $($T: Reshaped<Change>),*] ($($T,)*), Change => ($($T::Out,)*), |self, change, next|
                ($(self.$field.reshaped(change, next, Seal),)*);
        )*}
    };
}
crate::autograd::tensors::for_tuples!(reshaped_tuples);

/// `template` with the change made, around `tensors`.
pub(super) fn reshape<C, T: Reshaped<C>>(template: &T, change: &C, tensors: Vec<DynTensor>) -> T::Out {
    let mut tensors = tensors.into_iter();
    template.reshaped(change, &mut || tensors.next().expect("one tensor for each of the result's"), Seal)
}

#[diagnostic::on_unimplemented(
    message = "`vmap` needs an axis to map over, but the shape is `{Self}`",
    label = "it maps over the first axis; let the closure capture a tensor that all examples share"
)]
pub trait HasExamples: Shape {
    type Size: Shape;
    type Example: Shape;
}

/// Tensors that agree in their first size, which [`vmap`](super::vmap) maps over. The trait is sealed.
///
/// ```compile_fail
/// use tenshape::{func, prelude::*};
///
/// func::vmap(|(x, y)| x + y, (&ones![4, 3], &ones![5, 3]));
/// ```
pub trait Batched: Reshaped<WithoutFirst> {
    /// That size, as a shape of one axis.
    type Size: Shape;
}

impl<S: HasExamples, T: Element> Batched for Tensor<S, T> {
    type Size = S::Size;
}

impl Batched for DynTensor {
    type Size = (usize,);
}

impl<T: Batched> Batched for Vec<T> {
    type Size = T::Size;
}

impl<T: Batched, const N: usize> Batched for [T; N] {
    type Size = T::Size;
}

impl<K: Ord + Clone, T: Batched> Batched for BTreeMap<K, T> {
    type Size = T::Size;
}

macro_rules! first_and_rest {
    ($First:ident $($Rest:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$First: Dim, $($Rest: Dim),*> HasExamples for ($First, $($Rest,)*) {
            type Size = ($First,);
            type Example = ($($Rest,)*);
        }

        first_and_rest!(@tuple $First $($Rest)*);
    };
    (@tuple $Only:ident) => {
        impl<$Only: Batched> Batched for ($Only,) {
            type Size = $Only::Size;
        }
    };
    (@tuple $First:ident $($Rest:ident)+) => {
        impl<$First: Batched, $($Rest: Batched),+> Batched for ($First, $($Rest),+)
        where
            ($($Rest,)+): Batched,
            $First::Size: SameShape<<($($Rest,)+) as Batched>::Size>,
        {
            type Size = <$First::Size as SameShape<<($($Rest,)+) as Batched>::Size>>::Out;
        }

        first_and_rest!($($Rest)+);
    };
}
first_and_rest!(A B C D E F G H);
