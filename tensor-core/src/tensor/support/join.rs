//! What the macros with several operands, or several results, call.

use std::{marker::PhantomData, vec};

use crate::{
    DynTensor, Element, Numeric, Result, Tensor,
    error::error,
    ops::pattern::{einsum::Equation, token::Axis},
    shape::{Dim, Shape},
    tensor::{
        claim::{Claim, OrPanic, check_names, check_rigid, in_op},
        operand::Accepts,
    },
};

/// A tensor of `T`, with its shape as a value, so that tensors of different shapes fit in one slice.
pub struct Part<'a, T> {
    untyped: &'a DynTensor,
    claim: Claim<'a>,
    dtype: PhantomData<T>,
}

pub fn part<'a, S: Shape, U: Element, First, T: Accepts<U>>(
    x: &'a Tensor<S, U>,
    _first: &Tensor<First, T>,
) -> Part<'a, T> {
    Part { untyped: &x.untyped, claim: x.claim(), dtype: PhantomData }
}

/// Tensors of one shape `S`, as many as run time says.
pub struct List<'a, S, T> {
    pub parts: Vec<Part<'a, T>>,
    shape: PhantomData<S>,
}

#[diagnostic::on_unimplemented(
    message = "cannot join a list of `{Self}`",
    label = "expected tensors, or references to them"
)]
pub trait ListItem {
    type Shape: Shape;
    type DType: Element;
    fn tensor(&self) -> &Tensor<Self::Shape, Self::DType>;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element> ListItem for Tensor<S, T> {
    type Shape = S;
    type DType = T;

    fn tensor(&self) -> &Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape, T: Element> ListItem for &Tensor<S, T> {
    type Shape = S;
    type DType = T;

    fn tensor(&self) -> &Tensor<S, T> {
        self
    }
}

pub fn list<I: ListItem<Shape = S, DType = T>, S: Shape, T: Element>(items: &[I]) -> List<'_, S, T> {
    List { parts: items.iter().map(|item| part(item.tensor(), item.tensor())).collect(), shape: PhantomData }
}

pub fn shape_in<S, T>(_list: &List<'_, S, T>) -> S {
    super::never()
}

fn unzip<'a, T>(parts: &[Part<'a, T>]) -> (Vec<&'a DynTensor>, Vec<Claim<'a>>) {
    parts.iter().map(|part| (part.untyped, part.claim)).unzip()
}

#[track_caller]
pub fn cat<T: Element, Out: Shape>(parts: &[Part<'_, T>], dim: isize, _: PhantomData<Out>) -> Tensor<Out, T> {
    let (tensors, mut claims) = unzip(parts);
    claims.iter_mut().for_each(|claim| *claim = claim.exempting(dim));
    check_names("cat", &claims).or_panic();
    Tensor::verified("cat", DynTensor::cat(&tensors, dim))
}

#[track_caller]
pub fn stack<T: Element, Out: Shape>(parts: &[Part<'_, T>], dim: isize, _: PhantomData<Out>) -> Tensor<Out, T> {
    let (tensors, claims) = unzip(parts);
    check_names("stack", &claims).or_panic();
    Tensor::verified("stack", DynTensor::stack(&tensors, dim))
}

#[track_caller]
pub fn einsum<T: Numeric, Out: Shape>(equation: &str, parts: &[Part<'_, T>], _: PhantomData<Out>) -> Tensor<Out, T> {
    einsum_as(equation, parts)
}

/// For an equation that only sums.
#[track_caller]
pub fn einsum_sum<T: Numeric, Out: Shape>(
    equation: &str,
    parts: &[Part<'_, T>],
    _: PhantomData<Out>,
) -> Tensor<Out, T::Sum> {
    einsum_as(equation, parts)
}

#[track_caller]
fn einsum_as<T: Numeric, U: Numeric, Out: Shape>(equation: &str, parts: &[Part<'_, T>]) -> Tensor<Out, U> {
    let (tensors, claims) = unzip(parts);
    check_names("einsum", &claims).or_panic();
    in_op("einsum", &claims, check_no_name_stretches(equation, &claims)).or_panic();
    Tensor::verified("einsum", DynTensor::einsum(equation, &tensors))
}

fn check_no_name_stretches(equation: &str, claims: &[Claim<'_>]) -> Result<()> {
    if !claims.iter().flat_map(|claim| claim.axes()).any(|(kind, size)| kind.is_named() && size == 1) {
        return Ok(());
    }
    // The macro has parsed the equation, and matched its terms to the shapes.
    let Ok(Equation { inputs, .. }) = Equation::parse(equation) else { return Ok(()) };
    let mut axes = Vec::new();
    for (term, claim) in inputs.iter().zip(claims) {
        // The axes under `...` are told apart by their distance from its end.
        let hidden = claim.axes().count() + 1 - term.len();
        let labels = term.iter().flat_map(|axis| {
            (0..if *axis == Axis::Ellipsis { hidden } else { 1 }).rev().map(move |place| (axis, place))
        });
        axes.extend(labels.zip(claim.axes()));
    }
    let pairs = axes.iter().flat_map(|axis| axes.iter().map(move |other| (axis, other)));
    pairs.filter(|(axis, other)| axis.0 == other.0).try_for_each(|(axis, other)| check_rigid(axis.1, other.1.1))
}

#[track_caller]
fn each_verified<S: Shape, T: Element>(op: &'static str, pieces: Result<Vec<DynTensor>>) -> Vec<Tensor<S, T>> {
    // A loop, since a panic in a closure would not point at the user's line.
    let mut typed = Vec::new();
    for piece in pieces.or_panic() {
        typed.push(Tensor::verified(op, Ok(piece)));
    }
    typed
}

#[track_caller]
pub fn split<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    size: impl Dim,
    dim: isize,
    _: PhantomData<Out>,
) -> Vec<Tensor<Out, T>> {
    each_verified("split", x.untyped.split(size.size(), dim))
}

/// The pieces of a `split!`, which take their types one by one.
pub struct Pieces<T>(vec::IntoIter<DynTensor>, PhantomData<T>);

#[track_caller]
pub fn split_with_sizes<S: Shape, T: Element>(x: &Tensor<S, T>, sizes: &[usize], dim: isize) -> Pieces<T> {
    Pieces(x.untyped.split_with_sizes(sizes, dim).or_panic().into_iter(), PhantomData)
}

impl<T: Element> Pieces<T> {
    #[track_caller]
    pub fn take<Out: Shape>(&mut self, _: PhantomData<Out>) -> Tensor<Out, T> {
        Tensor::verified("split", Ok(self.0.next().expect("there is a piece for each size")))
    }
}

#[track_caller]
pub fn chunks<S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    count: impl Dim,
    dim: isize,
    _: PhantomData<Out>,
) -> Vec<Tensor<Out, T>> {
    each_verified("chunk", x.untyped.chunk(count.size(), dim))
}

#[track_caller]
pub fn chunk<const N: usize, S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    dim: isize,
    shape: PhantomData<Out>,
) -> [Tensor<Out, T>; N] {
    let too_few = |pieces: Vec<_>| {
        error!(Shape, "dim {dim} makes {} chunks, not {N}", pieces.len()).in_op("chunk", [x.claim().to_string()])
    };
    chunks(x, N, dim, shape).try_into().map_err(too_few).or_panic()
}
