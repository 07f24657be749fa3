//! Factorisations. The result is a part that does not depend on the algorithm.

use crate::time;
use tenshape::{Result, prelude::*};

pub fn time_op(op: &str, x: &[DynTensor]) -> Result<()> {
    let n = x[0].size()[x[0].ndim() - 1];
    let eye = DynTensor::eye(n, n, x[0].dtype(), x[0].device())?;
    // Both are well conditioned, and the first needs its rows swapped.
    let general = (&x[0] + (&eye * (2.0 * (n as f64).sqrt()))?)?.flip(&[-2])?.contiguous()?;
    let definite = (x[0].matmul(&x[0].transpose(-2, -1)?)? + (eye * n as f64)?)?;
    match op {
        "lu_factor" => time(|| Ok(general.lu_factor()?.0)),
        "solve" => time(|| general.solve(&x[1])),
        "inv" => time(|| general.inv()),
        "det" => time(|| general.det()),
        "cholesky" => time(|| definite.cholesky()),
        "qr" => time(|| Ok(definite.qr()?.1)),
        "svd" => time(|| Ok(x[0].svd()?.1)),
        "eigh" => time(|| Ok(x[0].eigh()?.0)),
        _ => panic!("no factorisation is `{op}`"),
    }
    Ok(())
}
