//! Determinants, ranks and norms, and the powers of a matrix.

use tenshape_macros::brief_bounds;

use super::{MatrixNorm, Real, pair};
use crate::{
    Float, Result, Shape, Tensor,
    shape::{AxisList, HasAxes, MatrixShape, SquareMatrices},
    tensor::OrPanic,
};

/// The determinant. Its gradient is the matrix of cofactors, at a singular matrix too. That of a large matrix easily
/// overflows, and [`slogdet`] does not.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::det(&tensor![[1.0, 2.0], [4.0, 4.0]]).item(), -4.0);
/// ```
#[brief_bounds]
#[track_caller]
pub fn det<S: Shape, T: Real, Batch: Shape>(a: &Tensor<S, T>) -> Tensor<Batch, T>
where
    S: SquareMatrices<Numbers = Batch>,
{
    Tensor::from_op(a.as_dyn().det())
}

/// The determinant's sign, and the logarithm of its magnitude. For a singular matrix they are 0 and `-inf`.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (sign, logarithm) = linalg::slogdet(&tensor![[0.0, 1.0], [1.0, 0.0]]);
/// assert_eq!((sign.item(), logarithm.item()), (-1.0, 0.0));
/// ```
#[brief_bounds]
#[track_caller]
pub fn slogdet<S: Shape, T: Real, Batch: Shape>(a: &Tensor<S, T>) -> (Tensor<Batch, T>, Tensor<Batch, T>)
where
    S: SquareMatrices<Numbers = Batch>,
{
    pair(a.as_dyn().slogdet().or_panic())
}

/// The number of singular values that [`pinv`](super::pinv) keeps. NaN or infinity is an error.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_rank(&ones![3, 4])?.item(), 1);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn matrix_rank<S: Shape, T: Real, Batch: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Batch, i64>>
where
    S: MatrixShape<Batch = Batch>,
{
    matrix_rank_using(a, None, None)
}

/// The number of singular values that [`pinv_using`](super::pinv_using) keeps.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_rank_using(&tensor![[1.0, 0.0], [0.0, 0.01]], None, Some(0.1))?.item(), 1);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn matrix_rank_using<S: Shape, T: Real, Batch: Shape>(
    a: &Tensor<S, T>,
    atol: Option<f64>,
    rtol: Option<f64>,
) -> Result<Tensor<Batch, i64>>
where
    S: MatrixShape<Batch = Batch>,
{
    a.as_dyn().matrix_rank_using(atol, rtol).map(Tensor::trusted)
}

/// The condition number: the largest singular value over the smallest. NaN or infinity is an error.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::cond(&tensor![[8.0, 0.0], [0.0, 2.0]])?.item(), 4.0);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn cond<S: Shape, T: Real, Batch: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Batch, T>>
where
    S: MatrixShape<Batch = Batch>,
{
    a.as_dyn().cond().map(Tensor::trusted)
}

/// The condition number in another norm: that of `a` times that of its inverse, or infinity if it has none.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::cond_using(&tensor![[2.0, 1.0], [1.0, 1.0]], 1)?.item(), 9.0);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn cond_using<S: Shape, T: Real, Batch: Shape>(
    a: &Tensor<S, T>,
    ord: impl Into<MatrixNorm>,
) -> Result<Tensor<Batch, T>>
where
    S: SquareMatrices<Numbers = Batch>,
{
    a.as_dyn().cond_using(ord).map(Tensor::trusted)
}

/// The Frobenius norm of each matrix.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_norm(&ones![3, 2, 2]), full!([3], 2.0));
/// ```
#[brief_bounds]
#[track_caller]
pub fn matrix_norm<S: Shape, T: Float, Batch: Shape>(a: &Tensor<S, T>) -> Tensor<Batch, T>
where
    S: MatrixShape<Batch = Batch>,
{
    matrix_norm_using(a, MatrixNorm::Frobenius)
}

/// Any norm of each matrix. One from singular values is NaN for a matrix with NaN or infinity.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_norm_using(&tensor![[1.0, -2.0], [3.0, 4.0]], f64::INFINITY).item(), 7.0);
/// ```
#[brief_bounds]
#[track_caller]
pub fn matrix_norm_using<S: Shape, T: Float, Batch: Shape>(
    a: &Tensor<S, T>,
    ord: impl Into<MatrixNorm>,
) -> Tensor<Batch, T>
where
    S: MatrixShape<Batch = Batch>,
{
    Tensor::from_op(a.as_dyn().matrix_norm(ord, [-2, -1], false))
}

/// [`matrix_norm_using`], with two [`axes!`](crate::axes) for the rows and the columns.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_norm_dims(&ones![2, 3, 4], 1, axes![2, 0; keepdim]), full!([1, 3, 1], 4.0));
/// ```
#[brief_bounds]
#[track_caller]
pub fn matrix_norm_dims<S: Shape, T: Float, A, Out: Shape>(
    a: &Tensor<S, T>,
    ord: impl Into<MatrixNorm>,
    _axes: A,
) -> Tensor<Out, T>
where
    S: HasAxes<A, Out = Out>,
{
    const { assert!(S::Axes::DIMS.len() == 2, "`matrix_norm_dims` takes two axes: the rows, and then the columns") };
    Tensor::from_op(a.as_dyn().matrix_norm(ord, [S::Axes::DIMS[0], S::Axes::DIMS[1]], S::Axes::KEEPDIM))
}

/// The Euclidean norm of all the elements.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::vector_norm(&tensor![3.0, 4.0]).item(), 5.0);
/// ```
#[brief_bounds]
#[track_caller]
pub fn vector_norm<S: Shape, T: Float>(x: &Tensor<S, T>) -> Tensor<(), T> {
    vector_norm_using(x, 2.0)
}

/// `sum(abs(x)^ord)^(1 / ord)` over all the elements. An `ord` of 0 counts those that are not 0, and an infinite one picks
/// the largest magnitude, or if it is negative, the smallest.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::vector_norm_using(&tensor![3.0, -4.0], 1.0).item(), 7.0);
/// ```
#[brief_bounds]
#[track_caller]
pub fn vector_norm_using<S: Shape, T: Float>(x: &Tensor<S, T>, ord: f64) -> Tensor<(), T> {
    Tensor::from_op(x.as_dyn().vector_norm(ord, None, false))
}

/// [`vector_norm_using`] over some [`axes!`](crate::axes).
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::vector_norm_dims(&ones![3, 4], 2.0, axes![1]), full!([3], 2.0));
/// ```
#[brief_bounds]
#[track_caller]
pub fn vector_norm_dims<S: Shape, T: Float, A, Out: Shape>(x: &Tensor<S, T>, ord: f64, _axes: A) -> Tensor<Out, T>
where
    S: HasAxes<A, Out = Out>,
{
    Tensor::from_op(x.as_dyn().vector_norm(ord, Some(S::Axes::DIMS), S::Axes::KEEPDIM))
}

/// The product of `n` copies of `a`, or for a negative `n`, of its inverse. Only then can it fail.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_power(&tensor![[1.0, 1.0], [1.0, 0.0]], 10)?, tensor![[89.0, 55.0], [55.0, 34.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn matrix_power<S: Shape, T: Real, Out: Shape>(a: &Tensor<S, T>, n: i64) -> Result<Tensor<Out, T>>
where
    S: SquareMatrices<Square = Out>,
{
    a.as_dyn().matrix_power(n).map(Tensor::trusted)
}

/// The matrix exponential. That of a matrix with NaN or infinity is all NaN.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::matrix_exp(&tensor![[0.0, 3.0], [0.0, 0.0]]), tensor![[1.0, 3.0], [0.0, 1.0]]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn matrix_exp<S: Shape, T: Real, Out: Shape>(a: &Tensor<S, T>) -> Tensor<Out, T>
where
    S: SquareMatrices<Square = Out>,
{
    Tensor::from_op(a.as_dyn().matrix_exp())
}
