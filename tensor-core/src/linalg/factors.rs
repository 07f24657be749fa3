//! Factorisations.

use tenshape_macros::brief_bounds;

use super::{Real, Triple, pair, triple};
use crate::{
    Result, Shape, Tensor,
    shape::{MatrixShape, SquareMatrices},
    tensor::OrPanic,
};

/// The lower triangular `L` for which `L Lᵀ` is the symmetric matrix `a`, of which it reads the lower triangle. A matrix
/// that is not positive definite is an error, as is one with NaN or infinity.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::cholesky(&tensor![[4.0, 2.0], [2.0, 10.0]])?, tensor![[2.0, 0.0], [1.0, 3.0]]);
/// assert!(linalg::cholesky(&tensor![[1.0, 2.0], [2.0, 1.0]]).is_err());
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn cholesky<S: Shape, T: Real, Out: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Out, T>>
where
    S: SquareMatrices<Square = Out>,
{
    cholesky_using(a, false)
}

/// [`cholesky`], or if `upper`, `Lᵀ` from the upper triangle.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::cholesky_using(&tensor![[4.0, 2.0], [2.0, 10.0]], true)?, tensor![[2.0, 1.0], [0.0, 3.0]]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn cholesky_using<S: Shape, T: Real, Out: Shape>(a: &Tensor<S, T>, upper: bool) -> Result<Tensor<Out, T>>
where
    S: SquareMatrices<Square = Out>,
{
    a.as_dyn().cholesky_using(upper).map(Tensor::trusted)
}

/// [`cholesky`], and in place of its error a code for each matrix: 0, or the order of its first leading minor that is not
/// positive. The factor of such a matrix means nothing. This form does not wait for a GPU.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (_, info) = linalg::cholesky_ex(&tensor![[[4.0, 2.0], [2.0, 10.0]], [[1.0, 2.0], [2.0, 1.0]]]);
/// assert_eq!(info.to_vec(), [0, 2]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn cholesky_ex<S: Shape, T: Real, Batch: Shape, Out: Shape>(
    a: &Tensor<S, T>,
) -> (Tensor<Out, T>, Tensor<Batch, i32>)
where
    S: SquareMatrices<Square = Out, Numbers = Batch>,
{
    pair(a.as_dyn().cholesky_ex().or_panic())
}

/// `(P, L, U)`: a permutation, a lower triangular matrix with ones on its diagonal, and an upper triangular one, whose
/// product is `a`. That may be singular.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let a = tensor![[1.0, 2.0], [4.0, 4.0]];
/// let (p, l, u) = linalg::lu(&a);
/// assert_eq!(p.matmul(&l).matmul(&u), a);
/// ```
#[brief_bounds]
#[track_caller]
pub fn lu<S: Shape, T: Real, P: Shape, L: Shape, U: Shape>(a: &Tensor<S, T>) -> Triple<P, L, U, T>
where
    S: MatrixShape<FullLeft = P, Left = L, Right = U>,
{
    triple(a.as_dyn().lu().or_panic())
}

/// Both factors of [`lu`] in one matrix, and the pivots, for [`lu_solve`](super::lu_solve). Step `i` swapped row `i` with
/// row `pivots[i] - 1`. A singular matrix is an error.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (lu, pivots) = linalg::lu_factor(&tensor![[1.0, 2.0], [4.0, 4.0]])?;
/// assert_eq!((lu, pivots.to_vec()), (tensor![[4.0, 4.0], [0.25, 1.0]], vec![2, 2]));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn lu_factor<S: Shape, T: Real, Pivots: Shape>(a: &Tensor<S, T>) -> Result<(Tensor<S, T>, Tensor<Pivots, i32>)>
where
    S: MatrixShape<Diagonal = Pivots>,
{
    a.as_dyn().lu_factor().map(pair)
}

/// `(Q, R)`: orthonormal columns and an upper triangular matrix, whose product is `a`. For `[.., m, n]` they are
/// `[.., m, k]` and `[.., k, n]`, where `k` is `min(m, n)`.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let a = randn![5, 3];
/// let (q, r): (Tensor<shape![5, 3]>, Tensor<shape![3, 3]>) = linalg::qr(&a);
/// assert!(q.matmul(&r).allclose(&a, 0.0, 1e-5));
/// ```
#[brief_bounds]
#[track_caller]
pub fn qr<S: Shape, T: Real, Q: Shape, R: Shape>(a: &Tensor<S, T>) -> (Tensor<Q, T>, Tensor<R, T>)
where
    S: MatrixShape<Left = Q, Right = R>,
{
    pair(a.as_dyn().qr().or_panic())
}

/// [`qr`] with a square `Q`, which is PyTorch's `mode="complete"`. A tall matrix gets no gradient from it.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (q, r): (Tensor<shape![5, 5]>, Tensor<shape![5, 3]>) = linalg::qr_full(&randn![5, 3]);
/// ```
#[brief_bounds]
#[track_caller]
pub fn qr_full<S: Shape, T: Real, Q: Shape>(a: &Tensor<S, T>) -> (Tensor<Q, T>, Tensor<S, T>)
where
    S: MatrixShape<FullLeft = Q>,
{
    pair(a.as_dyn().qr_full().or_panic())
}

/// `(U, S, Vh)`, for which `a` is `U diag(S) Vh` and `S` descends. For `[.., m, n]` they are `[.., m, k]`, `[.., k]` and
/// `[.., k, n]`, where `k` is `min(m, n)`. That is PyTorch's `full_matrices=False`, and its default is [`svd_full`].
///
/// NaN or infinity is an error. The vectors' signs may differ from PyTorch's, and as there, their gradient needs distinct
/// singular values.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let a = randn![5, 3];
/// let (u, s, vh) = linalg::svd(&a)?;
/// assert!((u * s).matmul(&vh).allclose(&a, 0.0, 1e-5));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn svd<S: Shape, T: Real, U: Shape, Values: Shape, Vh: Shape>(a: &Tensor<S, T>) -> Result<Triple<U, Values, Vh, T>>
where
    S: MatrixShape<Left = U, Diagonal = Values, Right = Vh>,
{
    a.as_dyn().svd().map(triple)
}

/// [`svd`] with `U` and `Vh` square. Their vectors past the first `k` pass on no gradient.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let (u, s, vh): (Tensor<shape![5, 5]>, Tensor<shape![3]>, Tensor<shape![3, 3]>) = linalg::svd_full(&randn![5, 3])?;
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn svd_full<S: Shape, T: Real, U: Shape, Values: Shape, Vh: Shape>(
    a: &Tensor<S, T>,
) -> Result<Triple<U, Values, Vh, T>>
where
    S: MatrixShape<FullLeft = U, Diagonal = Values, FullRight = Vh>,
{
    a.as_dyn().svd_full().map(triple)
}

/// The singular values of [`svd`]. Their gradient is finite even where they repeat.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::svdvals(&tensor![[2.0, 0.0], [0.0, -3.0]])?, tensor![3.0, 2.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn svdvals<S: Shape, T: Real, Values: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Values, T>>
where
    S: MatrixShape<Diagonal = Values>,
{
    a.as_dyn().svdvals().map(Tensor::trusted)
}

/// The eigenvalues in ascending order, and the eigenvectors as columns, of a symmetric matrix. It reads the lower
/// triangle, so for PyTorch's `UPLO="U"`, pass the transpose.
///
/// NaN or infinity is an error. The vectors' signs may differ from PyTorch's, and as there, their gradient needs distinct
/// eigenvalues.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// let a = tensor![[2.0, 1.0], [1.0, 2.0]];
/// let (values, vectors) = linalg::eigh(&a)?;
/// assert!(a.matmul(&vectors).allclose(&(vectors * values), 0.0, 1e-6));
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn eigh<S: Shape, T: Real, Values: Shape, Out: Shape>(
    a: &Tensor<S, T>,
) -> Result<(Tensor<Values, T>, Tensor<Out, T>)>
where
    S: SquareMatrices<Square = Out, Vectors = Values>,
{
    a.as_dyn().eigh().map(pair)
}

/// The eigenvalues of [`eigh`]. Their gradient is finite even where they repeat.
///
/// ```
/// # use tenshape::{linalg, prelude::*};
/// assert_eq!(linalg::eigvalsh(&tensor![[2.0, 1.0], [1.0, 2.0]])?, tensor![1.0, 3.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[brief_bounds]
pub fn eigvalsh<S: Shape, T: Real, Values: Shape>(a: &Tensor<S, T>) -> Result<Tensor<Values, T>>
where
    S: SquareMatrices<Vectors = Values>,
{
    a.as_dyn().eigvalsh().map(Tensor::trusted)
}
