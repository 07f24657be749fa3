//! Singular, indefinite and non-finite matrices, and operands that do not fit.

use super::{positive_definite, random};
use tenshape::{
    ErrorKind, Result,
    linalg::{self, MatrixNorm},
    prelude::*,
};

/// One for each family of kernels.
const SIZES: [usize; 2] = [3, 20];

/// A batch of `[2, 3]`, in which matrix `[1, 0]` has `value` in its second row and column.
fn spoiled(n: usize, value: f64) -> Result<DynTensor> {
    let second = DynTensor::arange(0, n, 1, DType::I64, Device::Cpu)?.eq(1)?;
    let chosen = view!(arange!(6).eq(3), 2, 3, 1, 1).into_dyn();
    let mask = second.logical_or(second.unsqueeze(1)?)?.logical_and(chosen)?;
    positive_definite(&random(&[2, 3, n, n], DType::F32)?)?.masked_fill(&mask, value)
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, op: &str, cause: &str) {
    let error = outcome.err().unwrap_or_else(|| panic!("{op} succeeded"));
    let expected = format!("{op}: matrix [1, 0] of the batch {cause}");
    assert!(error.kind() == ErrorKind::Value && error.to_string().starts_with(&expected), "{error}");
}

#[test]
fn a_singular_or_indefinite_matrix_is_named() -> Result<()> {
    for n in SIZES {
        let (a, b) = (spoiled(n, 0.0)?, random(&[n, 1], DType::F32)?);
        assert_refused(a.solve(&b), "solve", "is singular: its pivot 2 is 0");
        assert_refused(a.inv(), "inv", "is singular");
        assert_refused(a.to_complex()?.inv(), "inv", "is singular: its pivot 2 is 0");
        assert_refused(a.lu_factor(), "lu_factor", "is singular");
        assert_refused(a.matrix_power(-2), "matrix_power", "is singular");
        assert_refused(a.solve_triangular(&b, true), "solve_triangular", "is singular");
        assert_refused(b.cholesky_solve(&a), "cholesky_solve", "is singular");
        assert_refused(a.cholesky(), "cholesky", "is not positive definite: its leading minor of order 2");
        for (_, info) in [a.cholesky_ex()?, a.inv_ex()?, a.solve_ex(&b)?] {
            assert_eq!(info.to_vec::<i32>()?, [0, 0, 0, 2, 0, 0]);
        }
        let at = |x: DynTensor| Ok::<_, tenshape::Error>(x.to_vec::<f32>()?[3]);
        assert_eq!(
            (at(a.det()?)?, at(a.slogdet()?.1)?, at(a.cond_using(1)?)?),
            (0.0, f32::NEG_INFINITY, f32::INFINITY)
        );
        assert_eq!(a.matrix_rank()?.to_vec::<i64>()?[2..4], [n as i64, n as i64 - 1]);
    }
    Ok(())
}

#[test]
fn nan_and_infinity_are_refused_or_stay_in_their_matrix() -> Result<()> {
    for (n, value) in SIZES.into_iter().flat_map(|n| [(n, f64::NAN), (n, f64::INFINITY)]) {
        let (a, cause) = (spoiled(n, value)?, "holds NaN or infinity");
        assert_refused(a.svd(), "svd", cause);
        assert_refused(a.svdvals(), "svdvals", cause);
        assert_refused(a.eigh(), "eigh", cause);
        assert_refused(a.eigvalsh(), "eigvalsh", cause);
        assert_refused(a.pinv(), "pinv", cause);
        assert_refused(a.lstsq(&a), "lstsq", cause);
        assert_refused(a.matrix_rank(), "matrix_rank", cause);
        assert_refused(a.cond(), "cond", cause);
        assert_refused(a.cholesky(), "cholesky", "is not positive definite");
        let norms =
            [2.into(), MatrixNorm::Nuclear, MatrixNorm::Frobenius].map(|norm| a.matrix_norm(norm, [2, 3], false));
        let others = [a.inv(), a.slogdet().map(|both| both.1), a.qr().map(|both| both.1), a.matrix_exp()];
        for (position, result) in norms.into_iter().chain(others).enumerate() {
            let is_finite = result?.isfinite()?.view(&[6, -1])?.all_dim(1)?.to_vec::<bool>()?;
            assert_eq!(is_finite, [true, true, true, false, true, true], "result {position} of {n} with {value}");
        }
    }
    Ok(())
}

#[test]
fn a_nan_is_not_taken_for_a_zero_pivot() {
    assert!(linalg::det(&tensor![[0.0, 1.0], [f32::NAN, 1.0]]).item().is_nan());
}

#[test]
fn operands_that_do_not_fit_are_refused() -> Result<()> {
    let (a, message) = (eye!(2).into_dyn(), |outcome: Result<DynTensor>| outcome.unwrap_err().to_string());
    assert_eq!(
        message(a.to_dtype(DType::BF16)?.inv()),
        "inv: needs f32 or f64, not bf16; convert with `to_dtype` (got bf16 [2, 2])"
    );
    assert!(message(a.to_complex()?.det()).starts_with("det: needs f32 or f64, not Complex<f32>"));
    assert!(message(a.solve(&a.to_dtype(DType::F64)?)).starts_with("solve: the dtypes f32 and f64 differ"));
    assert!(message(a.pinv_using(Some(f64::NAN), None)).starts_with("pinv: a tolerance cannot be negative or NaN"));
    for pivot in [0, 3, i32::MIN] {
        let pivots = DynTensor::from_vec(vec![1, pivot], &[2])?;
        assert!(
            message(a.lu_solve(&pivots, &a)).starts_with("lu_solve: the matrix has a pivot that is not from 1 to 2")
        );
    }
    let huge = ones![1, 1].into_dyn().expand(&[1 << 30, 1 << 30])?;
    assert_eq!(huge.det().unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn a_named_batch_does_not_broadcast() {
    dims!(Batch);
    let error = linalg::solve(&ones![Batch(1), 1, 1], &ones![Batch(2), 1, 1]).unwrap_err();
    assert!(error.to_string().starts_with("solve: the size `Batch` is both 1 and 2"), "{error}");
}
