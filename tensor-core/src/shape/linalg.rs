//! Shape rules for factors and solutions.

use super::{
    broadcast::BroadcastLists,
    pair::Agree,
    rule::{Ask, Decide, Rule, decide},
    size::Dim,
    tuple::{AsTuple, Shape, Sizes},
};

/// The shape is `[.., m, n]`: a matrix, or a batch of them. Below, `k` is [the smaller](Dim::Min) of `m` and `n`.
///
/// ```
/// use tenshape::{linalg, prelude::*, shapes::MatrixShape};
///
/// fn orthonormal<S: MatrixShape>(a: &Tensor<S>) -> Tensor<S::Left> {
///     linalg::qr(a).0
/// }
///
/// let _: Tensor<shape![7, 5, 3]> = orthonormal(&randn![7, 5, 3]);
/// ```
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` is not that of a matrix",
    label = "this needs a matrix, or a batch of them: `[.., rows, columns]`"
)]
pub trait MatrixShape: Shape {
    /// `[..]`
    type Batch: Shape;
    /// `[.., k]`
    type Diagonal: Shape;
    /// `[.., m, k]`
    type Left: MatrixShape;
    /// `[.., k, n]`
    type Right: MatrixShape;
    /// `[.., m, m]`
    type FullLeft: SquareMatrices;
    /// `[.., n, n]`
    type FullRight: SquareMatrices;
    /// `[.., n, m]`
    type Transposed: MatrixShape;
}

/// The shape is `[.., n, n]`: a square matrix, or a batch of them.
///
/// ```
/// use tenshape::{linalg, prelude::*, shapes::SquareMatrices};
///
/// fn log_volumes<S: SquareMatrices>(a: &Tensor<S>) -> Tensor<S::Numbers> {
///     linalg::slogdet(a).1
/// }
///
/// assert_eq!(log_volumes(&eye!(3)).item(), 0.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "shape `{Self}` is not that of a square matrix",
    label = "its last two sizes must be the same: `[.., n, n]`"
)]
pub trait SquareMatrices: MatrixShape {
    /// `[..]`, with a number for each matrix.
    type Numbers: Shape;
    /// `[.., n]`, with a vector for each matrix.
    type Vectors: Shape;
    /// The shape itself, with `n` for both sizes if one is `usize`.
    type Square: SquareMatrices;
}

pub struct Squaring<M, N>(M, N);

impl<M: Agree<N>, N> Rule for Squaring<M, N> {
    type Out = M::Out;
}

macro_rules! matrices {
    ($($batch:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($batch: Dim,)* M: Dim, N: Dim> MatrixShape for ($($batch,)* M, N) {
            type Batch = ($($batch,)*);
            type Diagonal = ($($batch,)* M::Min<N>,);
            type Left = ($($batch,)* M, M::Min<N>);
            type Right = ($($batch,)* M::Min<N>, N);
            type FullLeft = ($($batch,)* M, M);
            type FullRight = ($($batch,)* N, N);
            type Transposed = ($($batch,)* N, M);
        }

        #[diagnostic::do_not_recommend]
        impl<$($batch: Dim,)* M: Dim, N: Dim, Size: Dim> SquareMatrices for ($($batch,)* M, N)
        where
            Ask<Squaring<M, N>>: Decide<Out = Size>,
        {
            type Numbers = ($($batch,)*);
            type Vectors = ($($batch,)* Size,);
            type Square = ($($batch,)* Size, Size);
        }

        matrices!(@shorter $($batch)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { matrices!($($rest)*); };
}

matrices!(A B C D E F);

/// Declares the rule of an op on the shape of a matrix and that of a right-hand side.
macro_rules! systems {
    ($($name:ident, $function:literal, $message:literal, $label:literal;)*) => {$(
        #[doc = concat!("The two shapes are valid for [`", $function, "`](crate::linalg::", $function, "): ", $label, ".")]
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $name<R>: Shape {
            /// The shape of the solution.
            type Out: Shape;
        }

        decide!(impl[R: Sizes] $name<R>, after R, by Solving<forms::$name, S::List, R::List>);
    )*
        mod forms {
            $(pub struct $name;)*
        }
    };
}

systems! {
    Solve, "solve", "cannot solve a system of shape `{Self}` for a right-hand side of shape `{R}`",
    "it takes a square `[.., n, n]`, and `[n]` or `[.., n, k]`, whose batch sizes broadcast";

    SolveLeft, "solve_triangular", "cannot solve a system of shape `{Self}` for right-hand sides of shape `{R}`",
    "it takes a square `[.., n, n]` and `[.., n, k]`, whose batch sizes broadcast; `unsqueeze` makes a vector a column";

    SolveRight, "solve_triangular_right", "cannot solve `x A = B` for an `A` of shape `{Self}` and a `B` of shape `{R}`",
    "it takes a square `[.., n, n]` and `[.., k, n]`, whose batch sizes broadcast";

    LeastSquares, "lstsq", "cannot fit a system of shape `{Self}` to a right-hand side of shape `{R}`",
    "it takes `[.., m, n]`, and `[m]` or `[.., m, k]`, whose batch sizes broadcast";
}

/// The two shapes are lists of sizes.
pub struct Solving<Form, A, B>(Form, A, B);

type Tuple<List> = <List as AsTuple>::Tuple;
type Agreed<L, R> = <L as Agree<R>>::Out;

impl<Batch, M: Agree<N, Out: Agree<J, Out = Size>>, N, J, Size> Rule for Solving<forms::Solve, ((Batch, M), N), ((), J)>
where
    (Batch, Size): AsTuple,
{
    type Out = Tuple<(Batch, Size)>;
}

impl<A, Batch, J, K> Rule for Solving<forms::Solve, A, ((Batch, J), K)>
where
    Solving<forms::SolveLeft, A, ((Batch, J), K)>: Rule,
{
    type Out = <Solving<forms::SolveLeft, A, ((Batch, J), K)> as Rule>::Out;
}

impl<Batch, M, N, RBatch, J, K> Rule for Solving<forms::SolveLeft, ((Batch, M), N), ((RBatch, J), K)>
where
    Batch: BroadcastLists<RBatch>,
    M: Agree<N, Out: Agree<J>>,
    ((Batch::Out, Agreed<M::Out, J>), K): AsTuple,
{
    type Out = Tuple<((Batch::Out, Agreed<M::Out, J>), K)>;
}

impl<Batch, M, N, RBatch, K, J> Rule for Solving<forms::SolveRight, ((Batch, M), N), ((RBatch, K), J)>
where
    Batch: BroadcastLists<RBatch>,
    M: Agree<N, Out: Agree<J>>,
    ((Batch::Out, K), Agreed<M::Out, J>): AsTuple,
{
    type Out = Tuple<((Batch::Out, K), Agreed<M::Out, J>)>;
}

impl<Batch, M: Agree<J>, N, J> Rule for Solving<forms::LeastSquares, ((Batch, M), N), ((), J)>
where
    (Batch, N): AsTuple,
{
    type Out = Tuple<(Batch, N)>;
}

impl<Batch, M: Agree<J>, N, RBatch, J, K> Rule for Solving<forms::LeastSquares, ((Batch, M), N), ((RBatch, J), K)>
where
    Batch: BroadcastLists<RBatch>,
    ((Batch::Out, N), K): AsTuple,
{
    type Out = Tuple<((Batch::Out, N), K)>;
}
