//! Shape rules for matrix products.

use super::{
    axis::CutAxis,
    broadcast::BroadcastLists,
    last_axis::{LeadingAxes, WithLast},
    pair::Agree,
    rule::{Rule, decide},
    size::Dim,
    tuple::{AsTuple, Shape, Sizes},
};

/// The two shapes are valid for `matmul`: vectors, matrices, or batches of matrices whose batch sizes broadcast.
///
/// ```
/// use tenshape::{prelude::*, shapes::Matmul};
///
/// fn project<S: Shape + Matmul<shape![4, 2]>>(x: &Tensor<S>) -> Tensor<<S as Matmul<shape![4, 2]>>::Out> {
///     x.matmul(&ones![4, 2])
/// }
///
/// assert_eq!(project(&ones![5, 3, 4]), full!([5, 3, 2], 4.0));
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot matrix-multiply shape `{Self}` by shape `{R}`",
    label = "the last size on the left must equal the first of the matrix on the right, and batch sizes must broadcast"
)]
pub trait Matmul<R>: Shape {
    /// The shape of the product.
    type Out: Shape;
}

decide!(impl[R: Sizes] Matmul<R>, after R, by Multiplying<S, R::List>);

/// The right side is a list of sizes.
pub struct Multiplying<S, R>(S, R);

// Anything times a vector.
impl<S: CutAxis<-1, Size: Agree<J>>, J> Rule for Multiplying<S, ((), J)> {
    type Out = S::Without;
}

// Anything times one matrix.
impl<S: CutAxis<-1, Size: Agree<J>, Without: LeadingAxes>, J, N: Dim> Rule for Multiplying<S, (((), J), N)> {
    type Out = WithLast<S, N>;
}

impl<S: Sizes, Init, B, J, N, Out: AsTuple> Rule for Multiplying<S, (((Init, B), J), N)>
where
    S::List: MatmulLists<(((Init, B), J), N), Out = Out>,
{
    type Out = Out::Tuple;
}

/// The product with a batch of matrices, for the two shapes as lists.
pub trait MatmulLists<R> {
    type Out;
}

// A vector times matrices.
impl<K: Agree<J>, Batch, J, N> MatmulLists<((Batch, J), N)> for ((), K) {
    type Out = (Batch, N);
}

// Matrices times matrices.
impl<Batch: BroadcastLists<RBatch>, M, K: Agree<J>, RBatch, J, N> MatmulLists<((RBatch, J), N)> for ((Batch, M), K) {
    type Out = ((Batch::Out, M), N);
}

/// The two shapes have rows of the same length, as [`cdist`](crate::Tensor::cdist) requires.
#[diagnostic::on_unimplemented(
    message = "cannot take distances between the rows of shapes `{Self}` and `{R}`",
    label = "they must be `[.., rows, width]` and `[.., others, width]`, and batch sizes must broadcast"
)]
pub trait Cdist<R>: Shape {
    /// The shape of the distances: `[.., rows, others]`.
    type Out: Shape;
}

decide!(impl[R: Sizes] Cdist<R>, after R, by PairingRows<S, R>);

/// The rule for an op that pairs each row of `S` with each row of `R`.
pub struct PairingRows<S, R>(S, R);

impl<S: Sizes<List = ((B, M), K)>, R: Sizes<List = ((RB, N), J)>, B, M, K, RB, N, J> Rule for PairingRows<S, R>
where
    B: BroadcastLists<RB>,
    K: Agree<J>,
    ((B::Out, M), N): AsTuple,
{
    type Out = <((B::Out, M), N) as AsTuple>::Tuple;
}

/// Declares the rule of a product whose operands have fixed ranks and do not broadcast.
macro_rules! strict_products {
    ($(
        $name:ident, $method:literal, $message:literal, $label:literal,
        [$($bounds:tt)*] $left:ty, $right:ty => $out:ty;
    )*) => {$(
        #[doc = concat!("The two shapes are valid for [`", $method, "`](crate::Tensor::", $method, "): ", $label, ".")]
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $name<R>: Shape {
            /// The shape of the product.
            type Out: Shape;
        }

        decide!(impl[R: Sizes] $name<R>, after R, by (forms::$name, S, R));

        impl<$($bounds)*> Rule for (forms::$name, $left, $right) {
            type Out = $out;
        }
    )*
        mod forms {
            $(pub struct $name;)*
        }
    };
}

strict_products! {
    Mm, "mm", "cannot take `mm` of shapes `{Self}` and `{R}`", "it takes shapes `[m, k]` and `[k, n]`",
    [M, K: Agree<J>, J, N] (M, K), (J, N) => (M, N);

    Bmm, "bmm", "cannot take `bmm` of shapes `{Self}` and `{R}`", "it takes shapes `[b, m, k]` and `[b, k, n]`",
    [B: Agree<C>, C, M, K: Agree<J>, J, N] (B, M, K), (C, J, N) => (B::Out, M, N);

    Mv, "mv", "cannot take `mv` of shapes `{Self}` and `{R}`", "it takes shapes `[m, k]` and `[k]`",
    [M, K: Agree<J>, J] (M, K), (J,) => (M,);

    Dot, "dot", "cannot take `dot` of shapes `{Self}` and `{R}`", "it takes two vectors of one length",
    [K: Agree<J>, J] (K,), (J,) => ();

    Outer, "outer", "cannot take `outer` of shapes `{Self}` and `{R}`", "it takes two vectors",
    [M, N] (M,), (N,) => (M, N);
}
