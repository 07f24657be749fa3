//! The functions behind the macros that reshape one tensor. Each gets its result's shape from the macro's rules.

use smallvec::SmallVec;
use std::marker::PhantomData;

use super::sizes::requested;
use crate::{
    Element, Ordered, Scalar, Tensor,
    ops::PadMode,
    shape::{AxisList, Dim, Kind, Permute, Shape, Sizes},
    tensor::assertions::{assert_counts, assert_possible},
    tensor::{
        reduce::WithIndices,
        shape_check::{OrPanic, TypedSizes, check_names, check_operands},
    },
};

macro_rules! views {
    ($($name:ident),*) => {$(
        #[track_caller]
        pub fn $name<S: Shape, T: Element, To: Sizes, Out: Shape>(
            x: &Tensor<S, T>,
            to: To,
            _: PhantomData<Out>,
        ) -> Tensor<Out, T> {
            const {
                assert_counts(stringify!($name), S::KINDS, To::KINDS);
                assert_counts(stringify!($name), S::KINDS, Out::KINDS);
            };
            let sizes = to.to_array();
            check_operands!(check_names(stringify!($name), S: x.size(), To: sizes.as_ref()));
            Tensor::verified(stringify!($name), x.untyped.$name(&requested::<To>(&sizes)))
        }
    )*};
}

views!(view, reshape);

#[track_caller]
pub fn unflatten<S: Shape, T: Element, To: Sizes, Out: Shape>(
    x: &Tensor<S, T>,
    dim: isize,
    to: To,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    const { assert_counts("unflatten", S::KINDS, Out::KINDS) };
    let sizes = to.to_array();
    check_operands!(check_names("unflatten", S: x.size(), To: sizes.as_ref()));
    Tensor::verified("unflatten", x.untyped.unflatten(dim, &requested::<To>(&sizes)))
}

#[track_caller]
pub fn permute<S, T: Element, A: AxisList, Out: Shape>(x: &Tensor<S, T>, _axes: A) -> Tensor<Out, T>
where
    S: Permute<A, Out = Out>,
{
    Tensor::from_op(x.untyped.permute(A::DIMS))
}

#[track_caller]
pub fn expand<S: Shape, T: Element, To: Sizes, Out: Shape>(
    x: &Tensor<S, T>,
    to: To,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    let sizes = to.to_array();
    check_operands!(check_broadcast("expand", S: x.size(), To: sizes.as_ref(); 0));
    Tensor::verified("expand", x.untyped.expand(&requested::<To>(&sizes)))
}

#[track_caller]
pub fn repeat<S: Shape, T: Element, R: Shape, Out: Shape>(
    x: &Tensor<S, T>,
    counts: R,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    let counts = counts.to_array();
    check_operands!(check_names("repeat", S: x.size(), R: counts.as_ref()));
    Tensor::verified("repeat", x.untyped.repeat(counts.as_ref()))
}

#[track_caller]
pub fn narrow<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    dim: isize,
    start: isize,
    length: impl Dim,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    Tensor::verified("narrow", x.untyped.narrow(dim, start, length.size()))
}

#[track_caller]
pub fn topk<S: Shape, T: Ordered, Out: Shape>(
    x: &Tensor<S, T>,
    k: impl Dim,
    dim: isize,
    largest: bool,
    _: PhantomData<Out>,
) -> WithIndices<Out, T> {
    let (values, indices) = x.untyped.topk(k.size(), dim, largest).or_panic();
    (Tensor::verified("topk", Ok(values)), Tensor::trusted(indices))
}

#[track_caller]
pub fn diagonal<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    offset: isize,
    dim1: isize,
    dim2: isize,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    Tensor::verified("diagonal", x.untyped.diagonal(offset, dim1, dim2))
}

#[track_caller]
pub fn constant_pad_nd<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    pad: &[isize],
    value: Scalar,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    const { assert_possible(Out::KINDS) };
    Tensor::verified("constant_pad_nd", x.untyped.constant_pad_nd(pad, value))
}

#[track_caller]
pub fn pad<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    pad: &[isize],
    mode: PadMode,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    Tensor::verified("pad", x.untyped.pad(pad, mode))
}

/// A size that `rearrange!` was given for an axis of its pattern.
pub struct Given(&'static str, [Kind; 1], [usize; 1]);

pub fn given<D: Dim>(axis: &'static str, size: D) -> Given {
    Given(axis, [D::KIND], [size.size()])
}

#[track_caller]
pub fn rearrange<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    from: &[&[&str]],
    to: &[&[&str]],
    given: &[Given],
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    const { assert_counts("rearrange", S::KINDS, Out::KINDS) };
    let shapes = given.iter().map(|Given(_, kind, size)| TypedSizes::new(kind, size));
    check_names("rearrange", &SmallVec::<[_; 4]>::from_iter([x.typed_sizes()].into_iter().chain(shapes))).or_panic();
    let sizes = SmallVec::<[_; 4]>::from_iter(given.iter().map(|&Given(axis, _, [size])| (axis, size)));
    Tensor::verified("rearrange", x.untyped.rearrange_parsed(from, to, &sizes))
}
