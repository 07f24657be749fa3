//! Solutions and inverses.

use tenshape_macros::brief_bounds;

use super::{Invertible, Real, check_system, pair};
use crate::{
    Result, Shape, Tensor,
    shape::{LeastSquares, MatrixShape, Solve, SolveLeft, SolveRight, SquareMatrices},
    tensor::OrPanic,
};

/// Solves `a x = b`. `b` is a vector only if it has one axis, so give a batch of vectors a last axis of 1.
///
/// A matrix with a pivot of exactly 0 is an error. One that is singular but for rounding gives huge numbers, as in
/// PyTorch, and [`cond`](super::cond) tells how far to trust them.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::solve(&tensor![[2.0, 1.0], [1.0, 1.0]], &tensor![4.0, 3.0])?, tensor![1.0, 2.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn solve<A: Shape, B: Shape, T: Invertible, X: Shape>(a: &Tensor<A, T>, b: &Tensor<B, T>) -> Result<Tensor<X, T>>
where
    A: Solve<B, Out = X>,
{
    check_system("solve", a, b)?;
    a.as_dyn().solve(b.as_dyn()).map(Tensor::trusted)
}

/// [`solve`], and in place of its error a code for each matrix of `a`: 0, or the position from 1 of its first pivot of 0.
/// This form does not wait for a GPU.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (x, info) = linalg::solve_ex(&tensor![[[2.0]], [[0.0]]], &tensor![4.0]);
/// assert_eq!((x.to_vec(), info.to_vec()), (vec![2.0, f32::INFINITY], vec![0, 1]));
/// ```
#[brief_bounds]
#[track_caller]
pub fn solve_ex<A: Shape, B: Shape, T: Invertible, X: Shape, Batch: Shape>(
    a: &Tensor<A, T>,
    b: &Tensor<B, T>,
) -> (Tensor<X, T>, Tensor<Batch, i32>)
where
    A: Solve<B, Out = X> + MatrixShape<Batch = Batch>,
{
    check_system("solve_ex", a, b).or_panic();
    pair(a.as_dyn().solve_ex(b.as_dyn()).or_panic())
}

/// The inverse. A singular matrix is an error. To multiply by an inverse, [`solve`] is faster and more accurate.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::inv(&tensor![[2.0, 1.0], [1.0, 1.0]])?, tensor![[1.0, -1.0], [-1.0, 2.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn inv<S: Shape, T: Invertible, Out: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Out, T>>
where
    S: SquareMatrices<Square = Out>,
{
    a.as_dyn().inv().map(Tensor::trusted)
}

/// [`inv`], and in place of its error the codes of [`solve_ex`].
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::inv_ex(&ones![2, 2]).1.item(), 2);
/// ```
#[brief_bounds]
#[track_caller]
pub fn inv_ex<S: Shape, T: Invertible, Batch: Shape, Out: Shape>(
    a: &Tensor<S, T>,
) -> (Tensor<Out, T>, Tensor<Batch, i32>)
where
    S: SquareMatrices<Square = Out, Numbers = Batch>,
{
    pair(a.as_dyn().inv_ex().or_panic())
}

/// Solves `a x = b` with the upper or lower triangle of `a`. A 0 on its diagonal is an error.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let x = linalg::solve_triangular(&tensor![[2.0, 0.0], [1.0, 1.0]], &tensor![[4.0], [3.0]], false)?;
/// assert_eq!(x, tensor![[2.0], [1.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn solve_triangular<A: Shape, B: Shape, T: Real, X: Shape>(
    a: &Tensor<A, T>,
    b: &Tensor<B, T>,
    upper: bool,
) -> Result<Tensor<X, T>>
where
    A: SolveLeft<B, Out = X>,
{
    solve_triangular_using(a, b, upper, false)
}

/// [`solve_triangular`], with ones for the diagonal of `a` if `unitriangular`.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let x = linalg::solve_triangular_using(&tensor![[0.0, 0.0], [1.0, 0.0]], &tensor![[4.0], [3.0]], false, true)?;
/// assert_eq!(x, tensor![[4.0], [-1.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn solve_triangular_using<A: Shape, B: Shape, T: Real, X: Shape>(
    a: &Tensor<A, T>,
    b: &Tensor<B, T>,
    upper: bool,
    unitriangular: bool,
) -> Result<Tensor<X, T>>
where
    A: SolveLeft<B, Out = X>,
{
    check_system("solve_triangular", a, b)?;
    a.as_dyn().solve_triangular_using(b.as_dyn(), upper, true, unitriangular).map(Tensor::trusted)
}

/// [`solve_triangular_using`] for `x a = b`, which is PyTorch's `left=False`.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let x = linalg::solve_triangular_right(&tensor![[2.0, 1.0], [0.0, 1.0]], &tensor![[4.0, 3.0]], true, false)?;
/// assert_eq!(x, tensor![[2.0, 1.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn solve_triangular_right<A: Shape, B: Shape, T: Real, X: Shape>(
    a: &Tensor<A, T>,
    b: &Tensor<B, T>,
    upper: bool,
    unitriangular: bool,
) -> Result<Tensor<X, T>>
where
    A: SolveRight<B, Out = X>,
{
    check_system("solve_triangular", a, b)?;
    a.as_dyn().solve_triangular_using(b.as_dyn(), upper, false, unitriangular).map(Tensor::trusted)
}

/// Solves `a x = b`, given the `factor` of `a` from [`cholesky`](super::cholesky). As in PyTorch, `b` comes first.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let factor = linalg::cholesky(&tensor![[4.0, 2.0], [2.0, 2.0]])?;
/// assert_eq!(linalg::cholesky_solve(&tensor![[8.0], [6.0]], &factor)?, tensor![[1.0], [2.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn cholesky_solve<A: Shape, B: Shape, T: Real, X: Shape>(
    b: &Tensor<B, T>,
    factor: &Tensor<A, T>,
) -> Result<Tensor<X, T>>
where
    A: SolveLeft<B, Out = X>,
{
    cholesky_solve_using(b, factor, false)
}

/// [`cholesky_solve`], with an upper triangular `factor` if `upper`.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let factor = linalg::cholesky_using(&tensor![[4.0, 2.0], [2.0, 2.0]], true)?;
/// assert_eq!(linalg::cholesky_solve_using(&tensor![[8.0], [6.0]], &factor, true)?, tensor![[1.0], [2.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn cholesky_solve_using<A: Shape, B: Shape, T: Real, X: Shape>(
    b: &Tensor<B, T>,
    factor: &Tensor<A, T>,
    upper: bool,
) -> Result<Tensor<X, T>>
where
    A: SolveLeft<B, Out = X>,
{
    check_system("cholesky_solve", factor, b)?;
    b.as_dyn().cholesky_solve_using(factor.as_dyn(), upper).map(Tensor::trusted)
}

/// Solves `a x = b`, given [`lu_factor`](super::lu_factor) of `a`, so that many systems can share one factorisation.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (lu, pivots) = linalg::lu_factor(&tensor![[2.0, 1.0], [1.0, 1.0]])?;
/// assert_eq!(linalg::lu_solve(&lu, &pivots, &tensor![[4.0], [3.0]])?, tensor![[1.0], [2.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn lu_solve<A: Shape, B: Shape, T: Real, X: Shape, Pivots: Shape>(
    lu: &Tensor<A, T>,
    pivots: &Tensor<Pivots, i32>,
    b: &Tensor<B, T>,
) -> Result<Tensor<X, T>>
where
    A: SolveLeft<B, Out = X>,
{
    check_system("lu_solve", lu, b)?;
    lu.as_dyn().lu_solve(pivots.as_dyn(), b.as_dyn()).map(Tensor::trusted)
}

/// Least squares: of the `x` that bring `a x` nearest to `b`, the shortest. It is PyTorch's `lstsq(a, b).solution`.
///
/// As there, it leaves out what [`pinv`] does. With 100,000 rows of `f32`, that is every singular value below 1.2% of the
/// largest, so for so many use `f64`, or [`lstsq_using`].
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (a, b) = (tensor![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]], tensor![1.0, 3.0, 5.0]);
/// assert!(linalg::lstsq(&a, &b)?.allclose(&tensor![1.0, 2.0], 0.0, 1e-5));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn lstsq<A: Shape, B: Shape, T: Real, X: Shape>(a: &Tensor<A, T>, b: &Tensor<B, T>) -> Result<Tensor<X, T>>
where
    A: LeastSquares<B, Out = X>,
{
    lstsq_using(a, b, None)
}

/// [`lstsq`], in which singular values up to `rcond` times the largest count as 0.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let a = tensor![[1.0, 0.0], [0.0, 1e-3]];
/// assert_eq!(linalg::lstsq_using(&a, &ones![2], Some(0.01))?, tensor![1.0, 0.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn lstsq_using<A: Shape, B: Shape, T: Real, X: Shape>(
    a: &Tensor<A, T>,
    b: &Tensor<B, T>,
    rcond: Option<f64>,
) -> Result<Tensor<X, T>>
where
    A: LeastSquares<B, Out = X>,
{
    check_system("lstsq", a, b)?;
    a.as_dyn().lstsq_using(b.as_dyn(), rcond).map(Tensor::trusted)
}

/// The pseudoinverse. Singular values up to `ε max(m, n)` times the largest count as 0. NaN or infinity is an error.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::pinv(&tensor![[2.0, 0.0]])?, tensor![[0.5], [0.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn pinv<S: Shape, T: Real, Out: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Out, T>>
where
    S: MatrixShape<Transposed = Out>,
{
    pinv_using(a, None, None)
}

/// [`pinv`], in which singular values up to `atol`, or `rtol` times the largest, count as 0. A positive `atol` makes the
/// default `rtol` 0.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::pinv_using(&tensor![[0.25]], Some(0.5), None)?, tensor![[0.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn pinv_using<S: Shape, T: Real, Out: Shape>(
    a: &Tensor<S, T>,
    atol: Option<f64>,
    rtol: Option<f64>,
) -> Result<Tensor<Out, T>>
where
    S: MatrixShape<Transposed = Out>,
{
    a.as_dyn().pinv_using(atol, rtol).map(Tensor::trusted)
}
