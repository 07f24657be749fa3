//! Whole matrices of derivatives.

use super::{
    Gradient, Inputs, Jacobian, Loss, Output,
    derivatives::differentiate,
    shapes::{By, Reshaped, reshape},
    tape::{Tape, record},
};
use crate::{DynTensor, Result, seal::Seal};

/// The derivative of each element of the result by each of the input. Its shape is the result's, and then the input's.
///
/// It runs one backward pass under [`vmap`](super::vmap), whose memory grows with the number of elements in the result.
/// Where the input has far fewer, use [`jacfwd`].
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let jacobian: Tensor<shape![2, 3]> = func::jacobian(|x| slice!(x[1..]).square(), &tensor![1.0, 2.0, 3.0]);
/// assert_eq!(jacobian, tensor![[0.0, 4.0, 0.0], [0.0, 0.0, 6.0]]);
/// ```
#[track_caller]
#[doc(alias = "jacrev")]
pub fn jacobian<I: Inputs, R: Output<Value: Reshaped<By<Gradient<I>>>>>(
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> R::With<Jacobian<R::Value, Gradient<I>>> {
    R::finish(blocks("jacobian", f, inputs, Tape::jacobian), Seal)
}

/// [`jacobian`] by forward mode, as [`jvp`](super::jvp) has it. Its cost grows with the number of elements in the input.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let times = linspace![0.0, 1.0, 100_000];
/// let curve = |p: &Tensor<shape![2]>| slice!(p[0]) * (&times * slice!(p[1])).exp();
/// assert_eq!(func::jacfwd(curve, &tensor![1.0, -2.0]).size(), [100_000, 2]);
/// ```
#[track_caller]
pub fn jacfwd<I: Inputs, R: Output<Value: Reshaped<By<Gradient<I>>>>>(
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> R::With<Jacobian<R::Value, Gradient<I>>> {
    R::finish(blocks("jacfwd", f, inputs, Tape::jacobian_by_columns), Seal)
}

/// The second derivatives of a scalar: the [`jacobian`] of its gradient. Its shape is the input's, twice.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let hessian = func::hessian(|x| slice!(x[0]).square() * slice!(x[1]), &tensor![3.0, 5.0]);
/// assert_eq!(hessian, tensor![[10.0, 6.0], [6.0, 0.0]]);
/// ```
#[track_caller]
pub fn hessian<I: Inputs, R: Output<Value: Loss>>(
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> R::With<Jacobian<Gradient<I>, Gradient<I>>>
where
    Gradient<I>: Reshaped<By<Gradient<I>>>,
{
    let gradient = |argument: &I::Argument| differentiate("hessian", f, argument).map(|(gradient, _)| gradient);
    R::finish(blocks("hessian", gradient, inputs, Tape::jacobian), Seal)
}

fn blocks<I: Inputs, R: Output<Value: Reshaped<By<Gradient<I>>>>>(
    name: &'static str,
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
    compute: fn(&Tape) -> Result<Vec<DynTensor>>,
) -> Result<Jacobian<R::Value, Gradient<I>>> {
    let (tape, variables, value) = record(name, f, inputs)?;
    Ok(reshape(&value, &By(variables), compute(&tape)?))
}
