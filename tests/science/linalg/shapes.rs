//! The types of factors and solutions.

use tenshape::{Result, linalg, prelude::*};

dims!(Batch, Points, Features);

#[test]
fn the_smaller_size_is_known_where_the_types_can_tell() {
    let _: Tensor<shape![3, 3]> = linalg::qr(&zeros![3, 5]).0;
    let _: Tensor<shape![2, 2]> = linalg::qr(&zeros![5000, 2]).1;
    let _: Tensor<shape![Points, Points]> = linalg::qr(&zeros![Points(2), Points(2)]).0;
    let _: Tensor<shape![Points, Points]> = linalg::qr(&zeros![dim![2 * Points(2)], Points(2)]).1;
    let _: Tensor<shape![Points, usize]> = linalg::qr(&zeros![Points(2), Features(3)]).0;
    let q: Tensor<shape![Points, usize]> = linalg::qr(&zeros![Points(2), 3]).0;
    assert_eq!(q.size(), [2, 2]);
}

#[test]
fn a_solution_keeps_each_size_that_either_side_knows() -> Result<()> {
    let n = 3_usize;
    let _: Tensor<shape![3]> = linalg::solve(&eye!(n), &ones![3])?;
    let _: Tensor<shape![Batch, 3, 2]> = linalg::solve(&eye!(3), &ones![Batch(4), n, 2])?;
    let x: Tensor<shape![Batch, Features]> =
        linalg::lstsq(&ones![Batch(4), Points(5), Features(2)], &ones![Points(5)])?;
    assert!(x.allclose(&tensor![0.5], 0.0, 1e-6));
    Ok(())
}

fn rebuilt<B: Dim, M: Dim, N: Dim, T: linalg::Real>(
    a: &Tensor<shape![B, M, N], T>,
) -> Result<Tensor<shape![B, M, N], T>> {
    let (u, s, vh) = linalg::svd(a)?;
    Ok((u * s.unsqueeze::<1>()).matmul(&vh))
}

fn orthonormal<M: Dim, N: Dim>(a: &Tensor<shape![M, N]>) -> Tensor<shape![M, M::Min<N>]> {
    linalg::qr(a).0
}

fn whitened<N: Dim, K: Dim>(
    covariance: &Tensor<shape![N, N]>,
    x: &Tensor<shape![N, K]>,
) -> Result<Tensor<shape![N, K]>> {
    let _: Tensor<shape![N]> = linalg::eigvalsh(covariance)?;
    let _: Tensor<shape![N]> = linalg::svdvals(covariance)?.expect_shape();
    linalg::solve_triangular(&linalg::cholesky(covariance)?, x, false)
}

#[test]
fn generic_code_needs_only_dim_and_real() -> Result<()> {
    let a = randn![Batch(2), Points(4), 3, dtype = f64];
    assert!(rebuilt(&a)?.allclose(&a, 0.0, 1e-12));
    let _: Tensor<shape![5, 3]> = orthonormal(&randn![5, 3]);
    assert_eq!(whitened(&(4.0 * eye!(2)), &ones![2, 3])?, full!([2, 3], 0.5));
    Ok(())
}
