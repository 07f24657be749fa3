//! Transforms of functions, as in `torch.func`: derivatives of a closure, and [`vmap`] to run one over a batch.
//!
//! ```
//! use tenshape::{func, nn::Linear, prelude::*};
//!
//! dims!(Batch);
//! let model = Linear::<dim![3], dim![2]>::default();
//! let (xs, ys) = (randn![Batch(8), 3], randn![Batch(8), 2]);
//!
//! // The gradient of each example's loss, by the parameter's name.
//! let gradients = func::vmap(|(x, y)| func::grad(|model| model.forward(x).mse_loss(y), &model), (&xs, &ys));
//! assert_eq!(gradients["weight"].size(), [8, 2, 3]);
//! ```
//!
//! | Transform | Gives |
//! |---|---|
//! | [`grad`], [`grad_and_value`] | The gradient of a scalar |
//! | [`vjp`] | The value, and a function that multiplies a vector by the Jacobian |
//! | [`jvp`] | The value, and the Jacobian times a vector |
//! | [`jacobian`], [`jacfwd`] | Every derivative of every output |
//! | [`hessian`] | Every second derivative of a scalar |
//! | [`vmap`], [`vmap_using`] | The results for all the examples of a batch |
//!
//! Each takes a closure and then its [`Inputs`]: a tensor, a module, or a tuple of those. What the closure captures is
//! held constant, or for `vmap`, shared by all examples. Transforms nest in any order.
//!
//! A closure may return a [`Result`](crate::Result), as one that uses `DynTensor` does. The transform then returns one
//! too, with the closure's error or its own. Otherwise it panics, as a typed op does.
//!
//! No transform changes a `grad`, and each works inside [`no_grad`](crate::no_grad). Outside that, a result that
//! depends on tracked tensors is tracked too, so `backward` can differentiate it. That keeps a graph: where only the
//! numbers are wanted from a model, call the transform inside `no_grad`.

mod arguments;
mod derivatives;
mod jacobians;
mod mapping;
mod parameters;
mod shapes;
mod tape;

pub use self::{
    arguments::{Argument, Gradient, Inputs, Loss, Output},
    derivatives::{Pullback, grad, grad_and_value, jvp, vjp},
    jacobians::{hessian, jacfwd, jacobian},
    mapping::{vmap, vmap_using},
    parameters::{stack_parameters, with_parameters},
    shapes::{Batched, Example, Jacobian, Stacked},
};
pub use crate::device::Randomness;
