//! First and second derivatives, against finite differences.

use super::{assert_close, positive_definite, random, symmetric};
use tenshape::{
    ErrorKind, Result,
    autograd::{GradOptions, grad_using, gradcheck},
    linalg::{self, MatrixNorm},
    prelude::*,
};

type Function = fn(&DynTensor) -> Result<DynTensor>;

fn gradient(function: Function, x: &DynTensor) -> Result<DynTensor> {
    let y = function(x)?;
    // The seed depends on `x`, so the second derivative passes through it too.
    let loss = ((&y * random(y.size(), DType::F64)?)? * x.sum()?.cos()?)?.sum()?;
    grad_using(&loss, x, None, GradOptions::new().create_graph(true))
}

#[track_caller]
fn check(name: &str, function: Function, x: &DynTensor) {
    let mut x = x.clone();
    x.requires_grad_(true).unwrap();
    let first = gradcheck(function, &x).map_err(|error| format!("first derivative: {error}"));
    let second = gradcheck(|x| gradient(function, x), &x).map_err(|error| format!("second derivative: {error}"));
    first.and(second).unwrap_or_else(|why| panic!("{name} of {:?}, {why}", x.size()));
}

fn joined(parts: &[DynTensor]) -> Result<DynTensor> {
    DynTensor::cat(&parts.iter().map(|part| part.flatten(0, -1)).collect::<Result<Vec<_>>>()?, 0)
}

#[test]
fn functions_of_a_square_matrix() -> Result<()> {
    let functions: [(&str, Function); 13] = [
        ("inv", |x| x.inv()),
        ("det", |x| x.det()),
        ("slogdet", |x| Ok(x.slogdet()?.1)),
        ("solve", |x| x.solve(&x.select(0, 0)?.sin()?)),
        ("solve_triangular", |x| x.solve_triangular(&x.cos()?, true)),
        ("solve_triangular from the right", |x| x.solve_triangular_using(&x.cos()?, false, false, true)),
        ("lu_solve", |x| x.lu_factor().and_then(|(factors, pivots)| factors.lu_solve(&pivots, &x.cos()?))),
        ("cholesky", |x| positive_definite(x)?.cholesky()),
        ("cholesky_solve", |x| x.cos()?.cholesky_solve(x)),
        ("eigh", |x| symmetric(x)?.eigh().and_then(|(values, v)| joined(&[values, v.square()?]))),
        ("eigvalsh", |x| symmetric(x)?.eigvalsh()),
        ("matrix_exp", |x| x.matrix_exp()),
        ("matrix_power", |x| x.matrix_power(-3)),
    ];
    let x = (random(&[2, 3, 3], DType::F64)?
        + tensor![[1.5, 0.0, 0.0], [3.0, 2.0, 0.0], [0.0, 0.0, -2.0], dtype = f64].into_dyn())?;
    functions.into_iter().for_each(|(name, function)| check(name, function, &x));
    Ok(())
}

#[test]
fn functions_of_any_matrix() -> Result<()> {
    let functions: [(&str, Function); 8] = [
        ("lu", |x| x.lu().and_then(|(_, l, u)| joined(&[l, u]))),
        ("qr", |x| x.qr().and_then(|(q, r)| joined(&[q, r]))),
        ("svd", |x| x.svd().and_then(|(u, s, vh)| joined(&[u.square()?, s, vh.square()?]))),
        ("svdvals", |x| x.svdvals()),
        ("pinv", |x| x.pinv()),
        ("lstsq", |x| x.lstsq(&x.select(1, 0)?.cos()?)),
        ("the nuclear norm", |x| x.matrix_norm(MatrixNorm::Nuclear, [1, 0], false)),
        ("cond", |x| x.cond()),
    ];
    for sizes in [[3, 3], [4, 2], [2, 4]] {
        let x = random(&sizes, DType::F64)?;
        functions.into_iter().for_each(|(name, function)| check(name, function, &x));
    }
    Ok(())
}

#[test]
fn the_determinant_of_a_singular_matrix_has_its_cofactors_for_a_gradient() -> Result<()> {
    let of_rank_two = tensor![[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [1.0, 0.0, 1.0], dtype = f64];
    let regular = tensor![[2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 2.0], dtype = f64];
    check("det", |x| x.det(), &stack!([of_rank_two, regular], dim = 0).into_dyn());

    let mut x = stack!([of_rank_two, regular, ones_like!(regular), zeros_like!(regular)], dim = 0).into_dyn();
    x.requires_grad_(true)?.det()?.sum()?.backward()?;
    let cofactors = tensor![[4.0, 4.0, -4.0], [-2.0, -2.0, 2.0], [0.0, 0.0, 0.0], dtype = f64];
    let expected = stack!([cofactors, 2.0 * &regular, zeros_like!(regular), zeros_like!(regular)], dim = 0);
    assert_close("the gradient", &x.grad().unwrap(), expected.as_dyn(), 16.0);
    Ok(())
}

#[test]
fn repeated_values_need_no_distinct_vectors() -> Result<()> {
    let functions: [Function; 4] =
        [|x| x.svdvals(), |x| Ok(x.svd()?.1), |x| Ok(x.eigh()?.0), |x| x.pinv()?.neg()?.trace()];
    for function in functions {
        let x = eye!(3, dtype = f64, requires_grad = true).into_dyn();
        function(&x)?.sum()?.backward()?;
        assert_close("the gradient", &x.grad().unwrap(), &x.detach(), 4.0);
    }
    Ok(())
}

#[test]
fn the_full_q_of_a_tall_matrix_has_no_gradient() -> Result<()> {
    let x = randn![3, 2, requires_grad = true].into_dyn();
    assert_eq!(x.qr_full()?.0.sum()?.backward().unwrap_err().kind(), ErrorKind::Autograd);
    Ok(())
}

#[test]
fn a_singular_matrix_with_a_nan_spoils_only_its_own_gradient_of_det() {
    let a = tensor![[[0.0, f64::NAN], [0.0, 1.0]], [[1.0, 2.0], [2.0, 4.0]], dtype = f64, requires_grad = true];
    linalg::det(&a).sum().backward();
    let gradient = a.grad().unwrap();
    assert!(slice!(gradient[0]).isnan().any().item());
    assert!(slice!(gradient[1]).allclose(&tensor![[4.0, -2.0], [-2.0, 1.0], dtype = f64], 0.0, 1e-12));
}
