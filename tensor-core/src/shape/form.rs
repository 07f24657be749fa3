//! Shape rules that require a certain form: one element, a matrix, or a square matrix.

use super::{pair::MaybeOne, size::Dim, tuple::Shape};

/// The shape has one element, as [`item`](crate::Tensor::item) requires: each size is 1 or a `usize`.
#[diagnostic::on_unimplemented(
    message = "cannot take `item` of a tensor of shape `{Self}`",
    label = "it needs exactly one element: reduce or slice first, or use `to_vec`"
)]
pub trait Item: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: AllOnes>> Item for S {}

/// The shape has one element, as [`backward`](crate::Tensor::backward) requires: each size is 1 or a `usize`.
#[diagnostic::on_unimplemented(
    message = "cannot run `backward` from a tensor of shape `{Self}`",
    label = "it needs exactly one element: take the `sum` or `mean` first, or use `backward_with`"
)]
pub trait Backward: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: AllOnes>> Backward for S {}

pub trait AllOnes {}
impl AllOnes for () {}
impl<Init: AllOnes, Last: MaybeOne> AllOnes for (Init, Last) {}

/// The shape has at least two axes, as [`tril`](crate::Tensor::tril) and [`triu`](crate::Tensor::triu) require.
#[diagnostic::on_unimplemented(
    message = "cannot take a triangle of shape `{Self}`",
    label = "it needs a matrix or a batch of matrices"
)]
pub trait Matrices: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape<List: TwoOrMore>> Matrices for S {}

pub trait TwoOrMore {}
impl<Init, A, B> TwoOrMore for ((Init, A), B) {}

/// The shape has at most two axes, as [`t`](crate::Tensor::t) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take `t()` of shape `{Self}`",
    label = "it takes at most 2 axes: name two with `transpose::<A, B>()`"
)]
pub trait MatrixTranspose: Shape {
    /// The transposed shape.
    type Out: Shape;
}

#[diagnostic::do_not_recommend]
impl MatrixTranspose for () {
    type Out = ();
}

#[diagnostic::do_not_recommend]
impl<A: Dim> MatrixTranspose for (A,) {
    type Out = (A,);
}

#[diagnostic::do_not_recommend]
impl<A: Dim, B: Dim> MatrixTranspose for (A, B) {
    type Out = (B, A);
}

/// The shape equals its transpose, so [`t_`](crate::Tensor::t_) does not change the tensor's type.
#[diagnostic::on_unimplemented(
    message = "cannot transpose shape `{Self}` in place",
    label = "`t_()` needs a square matrix, since it cannot change the tensor's type: use `t()`"
)]
pub trait Square: Shape {}

#[diagnostic::do_not_recommend]
impl Square for () {}

#[diagnostic::do_not_recommend]
impl<A: Dim> Square for (A,) {}

#[diagnostic::do_not_recommend]
impl<A: Dim> Square for (A, A) {}
