//! Linear algebra, as in `torch.linalg`. It needs the feature `linalg`.
//!
//! Each function works on the last two axes, and any before them are a batch. Factors have their shapes in their types,
//! and a matrix that is not square where it must be is a compile error.
//!
//! What only the values can tell, such as a singular matrix, is an `Err` of the kind [`Value`](crate::ErrorKind::Value)
//! that names the matrix in its batch. A function that returns a `Result` also returns a mistake in sizes that its types
//! could not see, and any other panics at it.
//!
//! ```
//! use tenshape::{linalg, prelude::*};
//!
//! let a = tensor![[2.0, 1.0], [1.0, 1.0]];
//! assert_eq!(linalg::solve(&a, &tensor![3.0, 2.0])?, tensor![1.0, 1.0]);
//!
//! let error = linalg::inv(&stack!([a, ones![2, 2]], dim = 0)).unwrap_err();
//! assert_eq!(error.to_string(), "inv: matrix [1] of the batch is singular: its pivot 2 is 0 (got f32 [2, 2, 2])");
//! # Ok::<(), tenshape::Error>(())
//! ```
//!
//! [`DynTensor`] has each of these functions as a method of its first argument.

mod factors;
mod measures;
mod systems;

pub use crate::ops::MatrixNorm;
pub use factors::*;
pub use measures::*;
pub use systems::*;

use crate::{
    Complex, ComplexPart, DynTensor, Element, Result, Shape, Tensor,
    tensor::shape_check::{TypedSizes, check_broadcast},
};

/// `f32` and `f64`: the dtypes whose matrices can be factored.
///
/// ```
/// use tenshape::{linalg, prelude::*};
///
/// fn volume<N: Dim, T: linalg::Real>(edges: &Tensor<shape![N, N], T>) -> T {
///     linalg::det(edges).abs().item()
/// }
///
/// assert_eq!(volume(&tensor![[0.0, 2.0], [3.0, 0.0]]), 6.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot do linear algebra on a matrix of `{Self}`",
    label = "this needs f32 or f64: convert it with `to_dtype`"
)]
pub trait Real: ComplexPart {}

#[diagnostic::do_not_recommend]
impl<T: ComplexPart> Real for T {}

/// The dtypes that [`solve`] and [`inv`] take: those that are [`Real`], and complex numbers of them.
///
/// ```
/// use tenshape::{Complex, linalg, prelude::*};
///
/// let a = tensor![[Complex::<f32>::new(0.0, 2.0)]];
/// assert_eq!(linalg::inv(&a)?.item(), Complex::new(0.0, -0.5));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "cannot invert a matrix of `{Self}`",
    label = "this needs f32, f64 or complex numbers: convert it with `to_dtype`"
)]
pub trait Invertible: Element {}

#[diagnostic::do_not_recommend]
impl<T: ComplexPart> Invertible for T {}

#[diagnostic::do_not_recommend]
impl<P: ComplexPart> Invertible for Complex<P> {}

/// Checks that the names in a matrix and a right-hand side agree, and that none broadcasts.
fn check_system<A: Shape, B: Shape, T: Element>(op: &'static str, a: &Tensor<A, T>, b: &Tensor<B, T>) -> Result<()> {
    if A::NAMED || B::NAMED {
        check_broadcast(op, &[TypedSizes::of::<A>(a.size()), TypedSizes::of::<B>(b.size())], 2)
    } else {
        Ok(())
    }
}

fn pair<A: Shape, T: Element, B: Shape, U: Element>((a, b): (DynTensor, DynTensor)) -> (Tensor<A, T>, Tensor<B, U>) {
    (Tensor::trusted(a), Tensor::trusted(b))
}

/// Three factors.
type Triple<A, B, C, T> = (Tensor<A, T>, Tensor<B, T>, Tensor<C, T>);

fn triple<A: Shape, B: Shape, C: Shape, T: Element>(
    (a, b, c): (DynTensor, DynTensor, DynTensor),
) -> Triple<A, B, C, T> {
    (Tensor::trusted(a), Tensor::trusted(b), Tensor::trusted(c))
}
