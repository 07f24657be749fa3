//! Gradients, and products with the Jacobian.

use super::{
    Gradient, Inputs, Loss, Output,
    tape::{Tape, record},
};
use crate::{
    Result,
    autograd::{
        Tensors,
        tensors::{list, replace},
    },
    seal::Seal,
};
use std::{fmt, marker::PhantomData};

/// The gradient of `f` at `inputs`. An input that `f` does not use gets zeros.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let x = Tensor::scalar(2.0);
/// assert_eq!(func::grad(|x| x.pow(3.0), &x).item(), 12.0);
/// assert_eq!(func::grad(|x| func::grad(|x| x.pow(4.0), x), &x).item(), 48.0);
/// ```
#[track_caller]
pub fn grad<I: Inputs, R: Output<Value: Loss>>(f: impl FnOnce(&I::Argument) -> R, inputs: I) -> R::With<Gradient<I>> {
    R::finish(differentiate("grad", f, inputs).map(|(gradient, _)| gradient), Seal)
}

/// [`grad`], and also what `f` returned. That may be a pair, whose second part is not differentiated.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (gradient, value) = func::grad_and_value(|x| x.square().sum(), &tensor![3.0, 4.0]);
/// assert_eq!((gradient, value.item()), (tensor![6.0, 8.0], 25.0));
/// ```
#[track_caller]
#[doc(alias = "value_and_grad", alias = "has_aux")]
pub fn grad_and_value<I: Inputs, R: Output<Value: Loss>>(
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> R::With<(Gradient<I>, R::Value)> {
    R::finish(differentiate("grad_and_value", f, inputs), Seal)
}

pub(super) fn differentiate<I: Inputs, R: Output>(
    name: &'static str,
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> Result<(Gradient<I>, R::Value)> {
    let (tape, variables, value) = record(name, f, inputs)?;
    Ok((replace(&variables, tape.gradient()?), value))
}

/// The value of `f` at `inputs`, and a function that gives the product of any vector with the Jacobian there.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (value, pullback) = func::vjp(|x| x.square(), &tensor![1.0, 2.0]);
/// assert_eq!(value, tensor![1.0, 4.0]);
/// assert_eq!(pullback.call(&tensor![1.0, 0.0]), tensor![2.0, 0.0]);
/// assert_eq!(pullback.call(&tensor![1.0, 10.0]), tensor![2.0, 40.0]);
/// ```
#[track_caller]
#[allow(clippy::type_complexity, reason = "a name would hide the pair")]
pub fn vjp<I: Inputs, R: Output>(
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> R::With<(R::Value, Pullback<R, Gradient<I>>)> {
    let recorded = record("vjp", f, inputs);
    R::finish(recorded.map(|(tape, variables, value)| (value, Pullback { tape, variables, output: PhantomData })), Seal)
}

/// The function that [`vjp`] returns, for a closure that returned `R` and inputs whose gradient is `G`. It holds what
/// that call saved for its backward pass.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (_, pullback) = func::vjp(|x| x * 3.0, &ones![2]);
/// assert_eq!(func::vmap(|unit| pullback.call(unit), &eye![2]), tensor![[3.0, 0.0], [0.0, 3.0]]);
/// ```
pub struct Pullback<R, G> {
    tape: Tape,
    variables: G,
    output: PhantomData<fn() -> R>,
}

impl<R: Output, G: Tensors<Owned = G>> Pullback<R, G> {
    /// The gradient of the sum of the outputs, with each element weighted by its like in `cotangents`.
    #[track_caller]
    pub fn call(&self, cotangents: impl Tensors<Owned = R::Value>) -> R::With<G> {
        let gradients = self.tape.multiply(&list(&cotangents), true);
        R::finish(gradients.map(|gradients| replace(&self.variables, gradients)), Seal)
    }
}

impl<R, G> fmt::Debug for Pullback<R, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pullback").finish_non_exhaustive()
    }
}

/// The value of `f` at `inputs`, and its derivative there in the direction of `tangents`: forward mode.
///
/// It takes two backward passes, so it keeps the memory of one, and the `backward` of a custom
/// [`Function`](crate::autograd::Function) must be written with ops.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (value, slope) = func::jvp(|x| x.square(), &tensor![1.0, 2.0], &tensor![1.0, 10.0]);
/// assert_eq!((value, slope), (tensor![1.0, 4.0], tensor![2.0, 40.0]));
/// ```
#[track_caller]
pub fn jvp<I: Inputs, R: Output>(
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
    tangents: impl Tensors<Owned = Gradient<I>>,
) -> R::With<(R::Value, R::Value)> {
    let products = record("jvp", f, inputs).and_then(|(tape, _, value)| {
        let slopes = replace(&value, tape.transposed()?.multiply(&list(&tangents), false)?);
        Ok((value, slopes))
    });
    R::finish(products, Seal)
}
