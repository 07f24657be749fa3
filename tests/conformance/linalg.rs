//! Linear algebra. Factors are not unique, so the cases hold forms of them that are, such as their magnitudes.

use super::case::Args;
use serde_json::Value;
use tenshape::{DynTensor, Result, linalg::MatrixNorm};

pub fn call(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let op = if op == "cholesky_solve" { op } else { op.strip_prefix("linalg.")? };
    single(op, args).map(|output| Ok(vec![output?])).or_else(|| several(op, args))
}

fn single(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, tensor, flag) = (|| args.tensor("input"), |name| args.tensor(name), |name| args.get::<bool>(name));
    Some(match op {
        "cholesky" => symmetric(x()).and_then(|x| x.cholesky_using(flag("upper"))),
        "cholesky_solve" => {
            let factor = tensor("input2");
            let triangle = if flag("upper") { factor.triu(0) } else { factor.tril(0) };
            x().cholesky_solve_using(triangle.as_ref().unwrap_or(factor), flag("upper"))
        }
        "solve" => tensor("A").solve(tensor("B")),
        "solve_triangular" => {
            x().solve_triangular_using(tensor("B"), flag("upper"), flag("left"), flag("unitriangular"))
        }
        "lu_solve" => tensor("LU").lu_solve(tensor("pivots"), tensor("B")),
        "inv" => x().inv(),
        "det" => x().det(),
        "svdvals" => x().svdvals(),
        "eigvalsh" => symmetric(x()).and_then(|x| x.eigvalsh()),
        "lstsq" => x().lstsq(tensor("b")),
        "pinv" => x().pinv_using(args.extra("atol"), args.extra("rtol")),
        "matrix_rank" => x().matrix_rank_using(args.extra("atol"), args.extra("rtol")),
        "matrix_exp" => x().matrix_exp(),
        "matrix_power" => x().matrix_power(args.get("n")),
        "matrix_norm" => x().matrix_norm(norm(args), args.get("dim"), flag("keepdim")),
        "vector_norm" => {
            x().vector_norm(args.float("ord"), args.get::<Option<Vec<_>>>("dim").as_deref(), flag("keepdim"))
        }
        "cond" => x().cond_using(norm(args)),
        _ => return None,
    })
}

fn several(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let x = || args.tensor("input");
    let product =
        |left: &DynTensor, values: &DynTensor, right: &DynTensor| (left * values.unsqueeze(-2)?)?.matmul(right);
    Some(match op {
        "slogdet" => x().slogdet().map(|(sign, logarithm)| vec![sign, logarithm]),
        "lu" => x().lu().map(|(p, l, u)| vec![p, l, u]),
        "lu_factor" => x().lu_factor().map(|(factors, pivots)| vec![factors, pivots]),
        "qr" => x().qr().and_then(|(q, r)| Ok(vec![q.abs()?, r.abs()?, q.matmul(&r)?])),
        "svd" => x().svd().and_then(|(u, s, vh)| Ok(vec![u.abs()?, s.clone(), vh.abs()?, product(&u, &s, &vh)?])),
        "eigh" => symmetric(x()).and_then(|x| {
            let (values, v) = x.eigh()?;
            Ok(vec![values.clone(), v.abs()?, product(&v, &values, &v.transpose(-2, -1)?)?])
        }),
        _ => return None,
    })
}

/// Any but a square matrix is left for the op to refuse.
fn symmetric(x: &DynTensor) -> Result<DynTensor> {
    if matches!(x.size(), [.., m, n] if m == n) { (x + x.transpose(-2, -1)?)? * 0.5 } else { Ok(x.clone()) }
}

fn norm(args: &Args<'_>) -> MatrixNorm {
    match args.get::<Value>("ord").as_str() {
        Some("fro") => MatrixNorm::Frobenius,
        Some("nuc") => MatrixNorm::Nuclear,
        _ => args.float("ord").into(),
    }
}
