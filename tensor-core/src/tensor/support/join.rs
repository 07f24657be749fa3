//! The functions behind the macros that have several operands or several results.

use std::{marker::PhantomData, vec};

use crate::{
    DynTensor, Element, NumericOrComplex, Result, Tensor, dyn_tensor,
    error::{ensure, error},
    ops::pattern::{einsum::Equation, token::Axis},
    shape::{Claim, Dim, Fixed, Shape},
    tensor::{
        assertions::assert_claim,
        operand::Accepts,
        shape_check::{OrPanic, TypedSizes, check_name_not_broadcast, check_names, in_op},
    },
};
use tenshape_macros::on_demand;

/// A tensor of `T` whose shape is a value rather than a type, so that tensors of different shapes fit in one slice.
pub struct JoinOperand<'a, T> {
    untyped: &'a DynTensor,
    shape: TypedSizes<'a>,
    dtype: PhantomData<T>,
}

pub fn join_operand<'a, S: Shape, U: Element, First, T: Accepts<U>>(
    x: &'a Tensor<S, U>,
    _first: &Tensor<First, T>,
) -> JoinOperand<'a, T> {
    JoinOperand { untyped: &x.untyped, shape: x.typed_sizes(), dtype: PhantomData }
}

/// Tensors of the shape `S`, whose number is known only at run time.
pub struct List<'a, S, T> {
    pub operands: Vec<JoinOperand<'a, T>>,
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
    List { operands: items.iter().map(|item| join_operand(item.tensor(), item.tensor())).collect(), shape: PhantomData }
}

pub fn shape_in<S, T>(_list: &List<'_, S, T>) -> S {
    super::never()
}

fn unzip<'a, T>(operands: &[JoinOperand<'a, T>]) -> (Vec<&'a DynTensor>, Vec<TypedSizes<'a>>) {
    operands.iter().map(|operand| (operand.untyped, operand.shape)).unzip()
}

#[track_caller]
pub fn cat<T: Element, Out: Shape, C: Claim>(
    operands: &[JoinOperand<'_, T>],
    dim: isize,
    _: PhantomData<Out>,
    _: PhantomData<C>,
) -> Tensor<Out, T> {
    const { assert_claim::<C>(Out::KINDS) };
    let (tensors, mut shapes) = unzip(operands);
    // A name may have a value of its own in each part, unless the result claims a multiple of it.
    if !(C::IS_FORMULA && Out::KINDS[dim.rem_euclid(Out::RANK as isize) as usize].is_named()) {
        shapes.iter_mut().for_each(|shape| *shape = shape.exempting(dim));
    }
    check_names("cat", &shapes).or_panic();
    Tensor::verified("cat", DynTensor::cat(&tensors, dim))
}

#[track_caller]
pub fn stack<T: Element, Out: Shape>(
    operands: &[JoinOperand<'_, T>],
    dim: isize,
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    let (tensors, shapes) = unzip(operands);
    check_names("stack", &shapes).or_panic();
    Tensor::verified("stack", DynTensor::stack(&tensors, dim))
}

#[track_caller]
pub fn einsum<T: NumericOrComplex, Out: Shape>(
    equation: &str,
    operands: &[JoinOperand<'_, T>],
    _: PhantomData<Out>,
) -> Tensor<Out, T> {
    einsum_as(equation, operands)
}

/// [`einsum`] for an equation that only sums, where integers give `i64`.
#[track_caller]
pub fn einsum_sum<T: NumericOrComplex, Out: Shape>(
    equation: &str,
    operands: &[JoinOperand<'_, T>],
    _: PhantomData<Out>,
) -> Tensor<Out, T::Sum> {
    einsum_as(equation, operands)
}

#[track_caller]
fn einsum_as<T: NumericOrComplex, U: NumericOrComplex, Out: Shape>(
    equation: &str,
    operands: &[JoinOperand<'_, T>],
) -> Tensor<Out, U> {
    let (tensors, shapes) = unzip(operands);
    check_names("einsum", &shapes).or_panic();
    in_op("einsum", &shapes, check_no_name_broadcasts(equation, &shapes)).or_panic();
    Tensor::verified("einsum", DynTensor::einsum(equation, &tensors))
}

#[on_demand(unoptimized)]
fn check_no_name_broadcasts(equation: &str, shapes: &[TypedSizes<'_>]) -> Result<()> {
    if !shapes.iter().flat_map(|shape| shape.axes()).any(|(kind, size)| kind.is_named() && size == 1) {
        return Ok(());
    }
    // The macro has already parsed the equation and checked it against the shapes.
    let Ok(Equation { inputs, .. }) = Equation::parse(equation) else { return Ok(()) };
    let mut axes = Vec::new();
    for (term, shape) in inputs.iter().zip(shapes) {
        // Each axis that `...` covers is identified by its distance from the end of the `...`.
        let hidden = shape.axes().count() + 1 - term.len();
        let labels = term.iter().flat_map(|axis| {
            (0..if *axis == Axis::Ellipsis { hidden } else { 1 }).rev().map(move |place| (axis, place))
        });
        axes.extend(labels.zip(shape.axes()));
    }
    let pairs = axes.iter().flat_map(|axis| axes.iter().map(move |other| (axis, other)));
    pairs
        .filter(|(axis, other)| axis.0 == other.0)
        .try_for_each(|(axis, other)| check_name_not_broadcast(axis.1, other.1.1))
}

#[track_caller]
fn each_verified<S: Shape, T: Element>(op: &'static str, pieces: Result<Vec<DynTensor>>) -> Vec<Tensor<S, T>> {
    // Use a loop, since a panic inside a closure would not point at the user's line.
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

/// The results of a `split!`. The macro takes them one by one, each with its own type.
pub struct SplitResults<T>(vec::IntoIter<DynTensor>, PhantomData<T>);

#[track_caller]
pub fn split_with_sizes<S: Shape, T: Element>(x: &Tensor<S, T>, sizes: &[usize], dim: isize) -> SplitResults<T> {
    SplitResults(x.untyped.split_with_sizes(sizes, dim).or_panic().into_iter(), PhantomData)
}

impl<T: Element> SplitResults<T> {
    #[track_caller]
    pub fn take<Out: Shape>(&mut self, _: PhantomData<Out>) -> Tensor<Out, T> {
        Tensor::verified("split", Ok(self.0.next().expect("there is a piece for each size")))
    }
}

#[track_caller]
pub fn chunks<S: Shape, T: Element, Out: Shape, C: Claim>(
    x: &Tensor<S, T>,
    count: impl Dim,
    dim: isize,
    _: PhantomData<Out>,
    _: PhantomData<C>,
) -> Vec<Tensor<Out, T>> {
    const { assert_claim::<C>(Out::KINDS) };
    each_verified("chunk", cut(&x.untyped, count.size(), dim, C::IS_FORMULA))
}

/// PyTorch's `chunk`, whose last piece may be shorter unless the type says that the pieces are `equal`.
#[track_caller]
#[on_demand(unoptimized)]
fn cut(x: &DynTensor, count: usize, dim: isize, equal: bool) -> Result<Vec<DynTensor>> {
    let size = x.size()[dim.rem_euclid(x.size().len() as isize) as usize];
    dyn_tensor::in_op("chunk", &[x], || {
        ensure!(
            !equal || size.is_multiple_of(count),
            Shape,
            "the size {size} does not divide into {count} equal chunks"
        );
        Ok(())
    })?;
    x.chunk(count, dim)
}

#[track_caller]
pub fn chunk<const N: usize, S: Shape, T: Element, Out: Shape, C: Claim>(
    x: &Tensor<S, T>,
    dim: isize,
    _: PhantomData<Out>,
    _: PhantomData<C>,
) -> [Tensor<Out, T>; N] {
    const { assert_claim::<C>(Out::KINDS) };
    let too_few = |pieces: Vec<_>| {
        error!(Shape, "dim {dim} makes {} chunks, not {N}", pieces.len()).in_op("chunk", [x.typed_sizes().to_string()])
    };
    each_verified("chunk", cut(&x.untyped, N, dim, C::IS_FORMULA)).try_into().map_err(too_few).or_panic()
}

#[track_caller]
pub fn unbind<const N: usize, S: Shape, T: Element, Out: Shape>(
    x: &Tensor<S, T>,
    dim: isize,
    _: PhantomData<Fixed<N>>,
    _: PhantomData<Out>,
) -> [Tensor<Out, T>; N] {
    each_verified("unbind", x.untyped.unbind(dim)).try_into().expect("the axis has the size of its type")
}
