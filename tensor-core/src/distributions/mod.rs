//! Probability distributions, as in `torch.distributions`: a batch of them, with one for each element or row of the
//! parameters.
//!
//! ```
//! use tenshape::{distributions::Categorical, prelude::*};
//!
//! // One step of REINFORCE.
//! let logits = zeros![8, 3, requires_grad = true];
//! let policy = Categorical::from_logits(&logits);
//! let actions: Tensor<shape![8], i64> = policy.sample();
//! let rewards = actions.eq(2).where_cond(1.0, -1.0);
//! (-(policy.log_prob(&actions) * rewards).mean()).backward();
//! assert!(slice!(logits.grad().unwrap()[.., 2]).sum().item() < 0.0);
//! ```
//!
//! Gradients flow to the parameters from every result but a `sample` and a discrete `mode`. Draws come from the thread's
//! [`Generator`](crate::Generator). Halves are computed in `f32`.
//!
//! As in PyTorch, a parameter or a value that is not valid panics, and on a GPU that check waits for the device. For
//! several independent components, as `Independent` gives, take the `sum_dim` of `log_prob` or `entropy`.

mod bernoulli;
mod categorical;
mod normal;

pub use self::{bernoulli::Bernoulli, categorical::Categorical, normal::Normal};

use crate::{
    DynTensor, Element, Result, Shape, Tensor,
    dyn_tensor::in_op,
    tensor::shape_check::{OrPanic, TypedSizes, check_broadcast},
};
use tenshape_macros::on_demand;

/// Runs the body of the method `op` of a distribution, and gives its result the type's dtype.
#[track_caller]
fn evaluate<S: Shape, T: Element>(
    op: &'static str,
    operands: &[&DynTensor],
    body: &dyn Fn() -> Result<DynTensor>,
) -> Tensor<S, T> {
    Tensor::verified(op, in_op(op, operands, || body()?.into_dtype(T::DTYPE)))
}

/// Checks the names of a batch of distributions against those of a value or of another batch.
#[track_caller]
fn check_names<S: Shape, R: Shape>(op: &'static str, batch: &[usize], other: &[usize]) {
    check_broadcast(op, &[TypedSizes::of::<S>(batch), TypedSizes::of::<R>(other)], 0).or_panic();
}

/// Keeps probabilities a little inside `0..=1`, as PyTorch does, so that their logits are finite.
#[on_demand]
fn clamp_probs(probs: &DynTensor) -> Result<DynTensor> {
    let epsilon = 0.5_f64.powi(probs.dtype().mantissa_digits() as i32 - 1);
    probs.clamp(epsilon, 1.0 - epsilon)
}
