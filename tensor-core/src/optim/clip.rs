//! Gradient clipping.

use std::collections::HashSet;

use crate::{
    DType, DynTensor, Result,
    error::{bail, ensure},
    fuse,
    nn::{
        Part,
        part::{Found, walk},
    },
    no_grad,
    tensor::OrPanic,
};

/// Scales all the gradients so that their total L2 norm is at most `max_norm`, and returns the norm before clipping.
/// For several models, pass a tuple: `&(&actor, &critic)`.
///
/// As in PyTorch, a NaN or infinite norm corrupts the gradients. Check the returned norm to skip such a step.
///
/// ```
/// use tenshape::{optim, prelude::*};
///
/// let w = zeros![2, requires_grad = true];
/// w.backward_with(&tensor![30.0, 40.0]);
/// assert_eq!(optim::clip_grad_norm_(&w, 25.0), 50.0);
/// assert_eq!(w.grad(), Some(tensor![15.0, 20.0]));
/// ```
#[track_caller]
pub fn clip_grad_norm_(model: &dyn Part, max_norm: f64) -> f64 {
    /// PyTorch's guard against dividing by zero.
    const EPS: f64 = 1e-6;
    let clip = || {
        check_limit(max_norm)?;
        let parameters = parameters(model)?;
        let norm = joint_norm(&Vec::from_iter(parameters.iter().filter_map(|parameter| parameter.grad_values())))?;
        let scale = max_norm / (norm + EPS);
        if scale < 1.0 || scale.is_nan() {
            parameters
                .iter()
                .try_for_each(|parameter| parameter.update_grad(|gradient| gradient.mul_(scale).map(drop)))?;
        }
        Ok(norm)
    };
    named("clip_grad_norm_", no_grad(clip))
}

/// Clamps every element of every gradient to `±clip_value`.
///
/// ```
/// use tenshape::{optim, prelude::*};
///
/// let w = zeros![3, requires_grad = true];
/// w.backward_with(&tensor![-5.0, 0.5, 2.0]);
/// optim::clip_grad_value_(&w, 1.0);
/// assert_eq!(w.grad(), Some(tensor![-1.0, 0.5, 1.0]));
/// ```
#[track_caller]
pub fn clip_grad_value_(model: &dyn Part, clip_value: f64) {
    let clamp = |gradient: &mut DynTensor| gradient.clamp_(-clip_value, clip_value).map(drop);
    let clip = || {
        check_limit(clip_value)?;
        parameters(model)?.iter().try_for_each(|parameter| parameter.update_grad(clamp))
    };
    named("clip_grad_value_", no_grad(clip));
}

/// The parameters of `model`, without duplicates.
fn parameters(model: &dyn Part) -> Result<Vec<&DynTensor>> {
    let (mut parameters, mut seen, mut clone) = (Vec::new(), HashSet::new(), None);
    walk(model, |name, found| {
        let Found::Parameter(parameter) = found else { return };
        if parameter.is_clone_of_leaf() {
            clone.get_or_insert_with(|| name.to_owned());
        } else if parameter.grad_slot().is_some_and(|slot| seen.insert(slot)) {
            parameters.push(parameter);
        }
    });
    let Some(name) = clone else { return Ok(parameters) };
    bail!(Autograd, "the parameter {name:?} is a clone, whose gradient goes to its original; pass `&(&a, &b)`")
}

fn joint_norm(gradients: &[DynTensor]) -> Result<f64> {
    /// Below this norm, squares that underflow in `f32` could matter.
    const SMALLEST_SAFE_NORM: f64 = 1e-12;
    // Read the total only once, since each read synchronises with a GPU.
    let add =
        |total: Result<DynTensor>, term: Result<DynTensor>| total.and_then(|total| term?.to(total.device())? + total);
    let total = gradients.iter().map(sum_of_squares).reduce(add);
    let norm = total.map_or(Ok(0.0), |total| total?.item::<f64>())?.sqrt();
    if norm.is_infinite() || norm < SMALLEST_SAFE_NORM {
        let norm_of = |gradient: &DynTensor| gradient.to_dtype(DType::F64)?.norm()?.item::<f64>();
        return gradients.iter().try_fold(0.0, |norm: f64, gradient| Ok(norm.hypot(norm_of(gradient)?)));
    }
    Ok(norm)
}

fn check_limit(limit: f64) -> Result<()> {
    ensure!(limit >= 0.0, Value, "the limit must be at least 0, not {limit}");
    Ok(())
}

/// Half-precision gradients are converted to `f32` first, since their squares could overflow.
fn sum_of_squares(gradient: &DynTensor) -> Result<DynTensor> {
    let wide = gradient.to_dtype(gradient.dtype().compute())?;
    fuse!(wide.square().sum())?.to_dtype(DType::F64)
}

#[track_caller]
fn named<V>(op: &'static str, outcome: Result<V>) -> V {
    outcome.map_err(|error| error.in_op(op, [])).or_panic()
}
