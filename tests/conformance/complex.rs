//! The ops on complex tensors, whose cases are named `complex.<op>`.

use super::{
    case::{Args, Operand},
    ops::{self, either},
};
use tenshape::{DynTensor, Result};

pub fn call(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let (x, other) = (|| args.tensor("input"), || args.tensor("other"));
    let output = match op {
        "complex" => DynTensor::complex(args.tensor("real"), args.tensor("imag")),
        "polar" => DynTensor::polar(args.tensor("abs"), args.tensor("angle")),
        "real" => x().real(),
        "imag" => x().imag(),
        "view_as_real" => x().view_as_real(),
        "view_as_complex" => x().view_as_complex(),
        "conj" => x().conj(),
        "adjoint" => x().adjoint(),
        "angle" => x().angle(),
        "sgn" => x().sgn(),
        "add" => either!(args["other"], |other| x().add(other)),
        "div" => either!(args["other"], |other| x().div(other)),
        "vdot" => x().vdot(other()),
        _ => return ops::call(op, args),
    };
    Some(output.map(|output| vec![output]))
}
