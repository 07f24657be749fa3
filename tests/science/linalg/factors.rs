//! Factors multiply back to their matrix, on both sides of the size at which the kernels change.

use super::{assert_close, eye_like, positive_definite, product, random, symmetric, transposed};
use tenshape::{Result, linalg, prelude::*, set_num_threads};

const DTYPES: [DType; 2] = [DType::F32, DType::F64];

fn assert_orthonormal(what: &str, columns: &DynTensor, ulps: f64) -> Result<()> {
    let gram = transposed(columns)?.matmul(columns)?;
    assert_close(what, &gram, &eye_like(&gram, gram.size()[gram.ndim() - 1])?, ulps);
    Ok(())
}

/// The bounds are those of backward stable algorithms, which grow with the size.
fn check_factors(a: &DynTensor) -> Result<()> {
    let &[.., m, n] = a.size() else { panic!("a matrix") };
    let (k, ulps) = (m.min(n), 16.0 + 4.0 * m.max(n) as f64);
    let (p, l, u) = a.lu()?;
    assert_close("lu", &p.matmul(&l)?.matmul(&u)?, a, ulps);
    for (q, r) in [a.qr()?, a.qr_full()?] {
        assert_orthonormal("Q", &q, ulps)?;
        assert_close("qr", &q.matmul(&r)?, a, ulps);
        assert!(r.equal(&r.triu(0)?));
    }
    for (u, s, vh) in [a.svd()?, a.svd_full()?] {
        assert_orthonormal("U", &u, ulps)?;
        assert_orthonormal("V", &transposed(&vh)?, ulps)?;
        assert_close("svd", &product(&u.narrow(-1, 0, k)?, &s, &vh.narrow(-2, 0, k)?)?, a, ulps);
        assert_close("svdvals", &a.svdvals()?, &s.abs()?.sort(-1, true)?.0, 8.0);
    }
    if m == n {
        // What is above the diagonal must not be read.
        let a = symmetric(a)?;
        let lower = (a.tril(0)? + a.new_full(&[n, n], f64::NAN)?.triu(1)?)?;
        let (values, v) = lower.eigh()?;
        assert_orthonormal("the eigenvectors", &v, ulps)?;
        assert_close("eigh", &product(&v, &values, &transposed(&v)?)?, &a, ulps);
        assert_close("eigvalsh", &lower.eigvalsh()?, &values.sort(-1, false)?.0, 8.0);
    }
    Ok(())
}

#[test]
fn random_matrices_of_every_form_are_factored() -> Result<()> {
    let forms: [&[usize]; 9] =
        [&[19, 2, 2], &[19, 4, 4], &[3, 7, 5], &[3, 16, 16], &[2, 17, 17], &[70, 3], &[1, 40], &[22, 19], &[35, 70]];
    for (sizes, dtype) in forms.into_iter().flat_map(|sizes| DTYPES.map(|dtype| (sizes, dtype))) {
        check_factors(&random(sizes, dtype)?.flip(&[-1])?)?;
    }
    Ok(())
}

#[test]
fn repeated_values_low_ranks_and_extreme_scales_are_factored() -> Result<()> {
    for (n, dtype) in [(5, DType::F32), (5, DType::F64), (21, DType::F32), (21, DType::F64)] {
        let (a, huge) = (random(&[n, n], dtype)?, if dtype == DType::F32 { 1e36 } else { 1e305 });
        let (eye, thin) = (eye_like(&a, n)?, a.narrow(1, 0, 2)?);
        let grades = DynTensor::logspace(0, -12, n, 10.0, dtype, Device::Cpu)?;
        let cases = [
            a.new_zeros(&[n, n])?,
            a.new_ones(&[n, n])?,
            eye.roll(&[1], &[0])?,
            (&eye + (&a * 1e-6)?)?,
            thin.matmul(&thin.t()?)?,
            a.qr()?.0,
            (grades.outer(&grades)? * &a)?,
            (&a * huge)?,
            (&a / huge)?,
        ];
        cases.iter().try_for_each(check_factors)?;
    }
    Ok(())
}

#[test]
fn systems_are_solved_with_a_batch_that_broadcasts() -> Result<()> {
    for (n, columns, dtype) in
        [(3, 1, DType::F32), (4, 70, DType::F64), (16, 2, DType::F64), (33, 1, DType::F32), (40, 70, DType::F64)]
    {
        let (a, b) =
            (positive_definite(&random(&[2, 1, n, n], dtype)?)?, random(&[3, columns, n], dtype)?.transpose(1, 2)?);
        let (general, ulps) = (a.roll(&[1], &[-2])?, 64.0 * n as f64);
        let (lower, (factors, pivots)) = (a.cholesky()?, general.lu_factor()?);
        assert_close("cholesky", &lower.matmul(&transposed(&lower)?)?, &a, n as f64);
        assert_close("solve", &general.matmul(&general.solve(&b)?)?, &b, ulps);
        assert_close("lu_solve", &general.matmul(&factors.lu_solve(&pivots, &b)?)?, &b, ulps);
        assert_close("inv", &general.matmul(&general.inv()?)?, &eye_like(&a, n)?, ulps);
        assert_close("cholesky_solve", &a.matmul(&b.cholesky_solve(&lower)?)?, &b, ulps);
        assert_close("solve_triangular", &a.triu(0)?.matmul(&a.solve_triangular(&b, true)?)?, &b, ulps);
        assert_close("slogdet", &general.slogdet()?.1, &(lower.diagonal(0, -2, -1)?.log()?.sum_dim(-1)? * 2)?, ulps);
    }
    Ok(())
}

/// A rank-revealing QR would take the second column for a multiple of the first.
#[test]
fn nearly_parallel_columns_of_a_tall_matrix_stay_apart() -> Result<()> {
    let a = (random(&[20_000, 2], DType::F32)? * 0.01)?.add(1)?;
    let (q, r) = a.qr()?;
    assert_close("qr", &q.matmul(&r)?, &a, 400.0);
    assert_eq!(a.matrix_rank_using(None, Some(1e-4))?.item::<i64>()?, 2);
    Ok(())
}

#[test]
fn results_depend_on_neither_the_threads_nor_the_batch() -> Result<()> {
    let all = |a: &DynTensor, spd: &DynTensor| -> Result<[DynTensor; 6]> {
        Ok([a.inv()?, spd.cholesky()?, a.qr()?.0, a.svd()?.0, a.svd()?.2, spd.eigh()?.1])
    };
    for sizes in [[1, 140, 140], [3, 18, 18], [700, 4, 4]] {
        let a = random(&sizes, DType::F32)?;
        let spd = positive_definite(&a)?;
        set_num_threads(3);
        let together = all(&a, &spd)?;
        set_num_threads(1);
        let alone = all(&a.select(0, -1)?, &spd.select(0, -1)?)?;
        for (together, alone) in together.iter().zip(&alone) {
            assert!(together.select(0, -1)?.equal(alone), "{sizes:?}");
        }
        assert_close("cholesky", &alone[1].matmul(&alone[1].t()?)?, &spd.select(0, -1)?, 16.0);
        assert_close(
            "the singular vectors",
            &product(&alone[3], &a.select(0, -1)?.svdvals()?, &alone[4])?,
            &a.select(0, -1)?,
            200.0,
        );
    }
    set_num_threads(0);
    Ok(())
}

#[test]
fn each_matrix_of_a_batch_is_squared_as_often_as_its_exponential_needs() -> Result<()> {
    let angles = tensor![1e-9, 0.5, 100.0, dtype = f64].into_dyn().view(&[3, 1, 1])?;
    let turn = tensor![[0.0, -1.0], [1.0, 0.0], dtype = f64].into_dyn();
    let expected = ((angles.cos()? * eye_like(&turn, 2)?)? + (angles.sin()? * &turn)?)?;
    let found = (angles * turn)?.matrix_exp()?;
    assert_close("matrix_exp", &found, &expected, 200.0);
    assert_close("matrix_exp", &found.narrow(0, 0, 2)?, &expected.narrow(0, 0, 2)?, 2.0);
    Ok(())
}

#[test]
fn least_squares_leaves_a_small_residual_whatever_the_condition() -> Result<()> {
    let powers = linspace!(0, 1, 100, dtype = f64).unsqueeze::<1>().pow(&linspace!(0, 17, 18, dtype = f64));
    let b = powers.sum_dim::<1>();
    for a in [powers.clone(), powers.with_requires_grad(true)] {
        assert!((a.matmul(&linalg::lstsq(&a, &b)?) - &b).abs().max().item() < 1e-12);
    }
    Ok(())
}
