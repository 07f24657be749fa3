//! Factorisations. Their signs and roundings are the library's own, so the factors are checked by their definitions.

use crate::{harness::*, support::*};
use tenshape::{
    DType::{self, F32, F64},
    DynTensor, Result,
    cuda::Graph,
};

/// Single matrices, batches for the batched routines, and a batch that takes a call for each matrix.
const SIZES: [[usize; 3]; 9] =
    [[1, 5, 5], [1, 6, 4], [1, 4, 6], [1, 1, 1], [4, 4, 4], [3, 6, 4], [3, 4, 6], [5, 1, 1], [2, 33, 33]];

fn exact(x: &DynTensor) -> DynTensor {
    downloaded(x).to_dtype(F64).unwrap()
}

fn transposed(x: &DynTensor) -> DynTensor {
    x.transpose(-2, -1).unwrap()
}

/// Symmetric, with eigenvalues of at least 1.
fn definite(batch: usize, n: usize, dtype: DType) -> Result<DynTensor> {
    let root = (drawn(&[batch, n, n], F64) / (n as f64).sqrt())?;
    (root.matmul(&transposed(&root))? + DynTensor::eye(n, n, F64, CPU)?)?.to_dtype(dtype)
}

/// Compares what has been rebuilt from the factors of `a`, or from a solution, with what it should be.
#[track_caller]
fn assert_rebuilds(found: &DynTensor, expected: &DynTensor, a: &DynTensor, what: &str) {
    let (terms, what) = (a.size()[1].max(a.size()[2]), format!("{what} of {} {:?}", a.dtype(), a.size()));
    assert_eq!(found.size(), expected.size(), "{what}");
    assert_close(&values(found), &values(expected), 16.0 * terms as f64 * epsilon(a.dtype()), &what);
}

#[track_caller]
fn assert_orthonormal_columns(q: &DynTensor, a: &DynTensor, what: &str) -> Result<()> {
    let (gram, n) = (transposed(q).matmul(q)?, q.size()[2]);
    assert_rebuilds(&gram, &(gram.new_zeros(gram.size())? + DynTensor::eye(n, n, F64, CPU)?)?, a, what);
    Ok(())
}

fn check_svd(a: &DynTensor) -> Result<()> {
    let ([m, n], whole) = ([a.size()[1], a.size()[2]], exact(a));
    assert_rebuilds(&exact(&a.svdvals()?), &whole.svdvals()?, a, "singular values");
    for ((u, s, vh), sizes) in [(a.svd()?, [m.min(n); 2]), (a.svd_full()?, [m, n])] {
        let [u, s, vh] = [&u, &s, &vh].map(exact);
        assert_eq!([u.size()[2], vh.size()[1]], sizes);
        assert_orthonormal_columns(&u, a, "U")?;
        assert_orthonormal_columns(&transposed(&vh), a, "V")?;
        let rebuilt = (u.narrow(2, 0, m.min(n))? * s.unsqueeze(1)?)?.matmul(&vh.narrow(1, 0, m.min(n))?)?;
        assert_rebuilds(&rebuilt, &whole, a, "the SVD");
    }
    Ok(())
}

/// It gives `eigh` only the lower triangle.
fn check_eigh(symmetric: &DynTensor) -> Result<()> {
    let (a, whole) = (on_gpu(&symmetric.tril(0)?), symmetric.to_dtype(F64)?);
    assert_rebuilds(&exact(&a.eigvalsh()?), &whole.eigvalsh()?, &a, "eigenvalues");
    let [values, vectors] = <[_; 2]>::from(a.eigh()?).each_ref().map(exact);
    assert_orthonormal_columns(&vectors, &a, "eigenvectors")?;
    assert_rebuilds(&(&vectors * values.unsqueeze(1)?)?.matmul(&transposed(&vectors))?, &whole, &a, "eigh");
    Ok(())
}

pub fn check_spectra() -> Result<()> {
    check_svd(&on_gpu(&drawn(&[4, 5, 3], F32)))?;
    check_eigh(&definite(4, 3, F32)?)
}

#[test]
#[ignore = "needs a GPU"]
fn factors_multiply_to_their_matrix() -> Result<()> {
    for (sizes, dtype) in SIZES.into_iter().flat_map(|sizes| [(sizes, F32), (sizes, F64)]) {
        let (a, [batch, m, n]) = (on_gpu(&drawn(&sizes, dtype)), sizes);
        let (factors, pivots) = a.lu_factor()?;
        let (expected_factors, expected_pivots) = exact(&a).lu_factor()?;
        assert_agrees(&pivots, &expected_pivots, 0, "pivots");
        assert_rebuilds(&exact(&factors), &expected_factors, &a, "LU");
        for ((q, r), inner) in [(a.qr()?, m.min(n)), (a.qr_full()?, m)] {
            let [q, r] = [&q, &r].map(exact);
            assert!(r.size() == [batch, inner, n] && values(&r) == values(&r.triu(0)?));
            assert_orthonormal_columns(&q, &a, "Q")?;
            assert_rebuilds(&q.matmul(&r)?, &exact(&a), &a, "QR");
        }
        check_svd(&a)?;
        let symmetric = definite(batch, n, dtype)?;
        check_eigh(&symmetric)?;
        let a = on_gpu(&symmetric);
        assert_rebuilds(&exact(&a.cholesky()?), &exact(&a).cholesky()?, &a, "Cholesky's factor");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn systems_are_solved_in_any_layout() -> Result<()> {
    type View = fn(&DynTensor) -> Result<DynTensor>;
    let views: [View; 4] = [|a| Ok(a.clone()), |a| a.transpose(1, 2), |a| a.flip(&[1, 2]), |a| a.narrow(0, 0, 1)];
    for [batch, n] in [[1, 5], [3, 4], [2, 33]] {
        let a = (definite(batch, n, F32)? + (drawn(&[batch, n, n], F32) / n as f64)?)?;
        let (a, b) = (on_gpu(&a), on_gpu(&drawn(&[batch, n, 3], F32)));
        for (view, upper) in views.into_iter().flat_map(|view| [(view, false), (view, true)]) {
            let a = view(&a)?;
            let expected = exact(&a).solve_triangular(&exact(&b), upper)?;
            assert_rebuilds(&exact(&a.solve_triangular(&b, upper)?), &expected, &a, "a triangular solve");
        }
        // With its rows in reverse, it needs pivots.
        let a = a.flip(&[1])?;
        assert_rebuilds(&exact(&a).matmul(&exact(&a.solve(&b)?))?, &exact(&b), &a, "a solution");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_batch_may_be_longer_than_one_call_takes() -> Result<()> {
    let a = on_gpu(&definite((1 << 14) + 3, 2, F32)?);
    let ops: [fn(&DynTensor) -> Result<DynTensor>; 5] =
        [DynTensor::inv, DynTensor::cholesky, DynTensor::svdvals, DynTensor::eigvalsh, |a| a.qr()?.1.abs()];
    for op in ops {
        assert_rebuilds(&exact(&op(&a)?), &op(&exact(&a))?, &a, "a long batch");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn spectra_keep_their_precision_at_any_scale() -> Result<()> {
    let scales = shaped(&[1e-30, 1.0, 1e30], &[3, 1, 1], F32, CPU);
    let a = on_gpu(&(definite(3, 4, F32)? * &scales)?);
    let scales = scales.to_dtype(F64)?.reshape(&[3, 1])?;
    for (first, count) in [(0, 3), (0, 1), (2, 1)] {
        let (a, scales) = (a.narrow(0, first, count)?, scales.narrow(0, first, count)?);
        for op in [DynTensor::svdvals, DynTensor::eigvalsh] {
            assert_rebuilds(&(exact(&op(&a)?) / &scales)?, &(op(&exact(&a))? / &scales)?, &a, "a spectrum");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_bad_matrix_is_refused_as_on_the_cpu() -> Result<()> {
    type Op = fn(&DynTensor) -> Result<DynTensor>;
    let cases: [(Op, f64); 6] = [
        (DynTensor::inv, 0.0),
        (DynTensor::cholesky, -1.0),
        (DynTensor::cholesky, f64::NAN),
        (DynTensor::svdvals, f64::NAN),
        (DynTensor::svdvals, f64::INFINITY),
        (DynTensor::eigvalsh, f64::NAN),
    ];
    for (op, last) in cases {
        let batch = shaped(&[2.0, 0.0, 0.0, 2.0, 1.0, 0.0, 0.0, last], &[2, 2, 2], F32, CPU);
        for a in [batch.narrow(0, 1, 1)?, batch] {
            let refusal = message(op(&on_gpu(&a)));
            assert!(refusal.contains(&format!("matrix [{}] of the batch", a.size()[0] - 1)), "{refusal}");
            assert_eq!(refusal.replace(" on cuda:0", ""), message(op(&a)));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_is_launched_in_parts_around_the_libraries() {
    alone(&[], || {
        let (mut graph, mut captures) = (Graph::new(GPU), Vec::new());
        for _ in 0..3 {
            let (a, b) = (on_gpu(&definite(4, 3, F32)?), on_gpu(&drawn(&[4, 3, 2], F32)));
            let work = || a.solve(&b)?.svdvals();
            assert_eq!(bits(&downloaded(&graph.run(work)??)), bits(&downloaded(&work()?)));
            captures.push(graph.captures());
        }
        assert_eq!(captures[0], captures[2]);
        Ok(())
    });
}
