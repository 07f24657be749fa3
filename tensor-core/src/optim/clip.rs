//! Gradient clipping.

use std::collections::BTreeMap;

use super::GradNorm;
use crate::{
    DType, Device, DynTensor, Result, Tensor,
    device::Array,
    dtype::Class,
    dyn_tensor::in_op,
    error::{bail, ensure},
    fuse,
    nn::{
        Part,
        part::{Found, walk},
    },
    no_grad,
    tensor::OrPanic,
};
use tenshape_macros::on_demand;

/// Scales all the gradients so that their total L2 norm is at most `max_norm`, and returns the norm before clipping.
/// For several models, pass a tuple: `&(&actor, &critic)`.
///
/// As in PyTorch, a NaN or infinite norm corrupts the gradients. Check the returned norm to skip such a step. Only
/// reading it waits for a GPU.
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
#[on_demand(unoptimized)]
pub fn clip_grad_norm_(model: &dyn Part, max_norm: f64) -> GradNorm {
    let clip = || {
        check_limit(max_norm)?;
        with_gradients(model, &mut |gradients| clip_norm(gradients, max_norm))
    };
    GradNorm(Tensor::from_op(in_op("clip_grad_norm_", &[], clip)))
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
#[on_demand(unoptimized)]
pub fn clip_grad_value_(model: &dyn Part, clip_value: f64) {
    let clamp = |gradient: &mut &mut DynTensor| gradient.clamp_(-clip_value, clip_value).map(drop);
    let clip = || {
        check_limit(clip_value)?;
        with_gradients(model, &mut |gradients| {
            gradients.iter().try_for_each(|gradient| Class::Ordered.check(gradient.dtype()))?;
            gradients.iter_mut().try_for_each(clamp)
        })
    };
    in_op("clip_grad_value_", &[], clip).or_panic();
}

/// Lends `body` the gradients of `model` where they lie, in the order of its parameters and without duplicates.
fn with_gradients<R>(model: &dyn Part, body: &mut dyn FnMut(&mut [&mut DynTensor]) -> Result<R>) -> Result<R> {
    let (mut by_slot, mut clone) = (BTreeMap::new(), None);
    walk(model, |name, found| {
        let Found::Parameter(parameter) = found else { return };
        if parameter.is_clone_of_leaf() {
            clone.get_or_insert_with(|| name.to_owned());
        } else if let Some(slot) = parameter.grad_slot() {
            let position = by_slot.len();
            by_slot.entry(slot).or_insert((position, parameter));
        }
    });
    if let Some(name) = clone {
        bail!(Autograd, "the parameter {name:?} is a clone, whose gradient goes to its original; pass `&(&a, &b)`");
    }
    // Locking in the order of the addresses keeps two threads from waiting for each other.
    let mut locked = Vec::from_iter((0..by_slot.len()).map(|_| None));
    by_slot.into_values().for_each(|(position, parameter)| locked[position] = parameter.lock_grad());
    no_grad(|| body(&mut Vec::from_iter(locked.iter_mut().flatten().filter_map(|slot| slot.as_mut()))))
}

#[on_demand(unoptimized)]
fn clip_norm(gradients: &mut [&mut DynTensor], max_norm: f64) -> Result<DynTensor> {
    /// PyTorch's guard against dividing by zero.
    const EPS: f64 = 1e-6;
    gradients.iter_mut().try_for_each(|gradient| gradient.array.make_writable())?;
    let mut by_device: Vec<(Device, Vec<&Array>)> = Vec::new();
    let reals = Vec::from_iter(gradients.iter().map(|gradient| gradient.array.as_reals()));
    for array in reals.iter().filter(|array| array.numel() > 0) {
        match by_device.iter_mut().find(|(device, _)| *device == array.device()) {
            Some((_, arrays)) => arrays.push(array),
            None => by_device.push((array.device(), vec![array])),
        }
    }
    let Some(&(home, _)) = by_device.first() else { return DynTensor::zeros(&[], DType::F64, Device::Cpu) };

    let norms = by_device.iter().map(|(device, arrays)| device.backend().joint_norm(arrays)?.to(home));
    let norm = DynTensor::untracked(match &norms.collect::<Result<Vec<_>>>()?[..] {
        [only] => only.clone(),
        several => home.backend().joint_norm(&Vec::from_iter(several))?,
    });
    let factor = fuse!((max_norm / (norm + EPS)).minimum(1.0))?;
    for (device, arrays) in &by_device {
        // SAFETY: the gradients are writable, and are borrowed mutably.
        unsafe { device.backend().scale_all(arrays, &factor.array.to(*device)?)? };
    }
    Ok(norm)
}

#[on_demand(unoptimized)]
fn check_limit(limit: f64) -> Result<()> {
    ensure!(limit >= 0.0, Value, "the limit must be at least 0, not {limit}");
    Ok(())
}
