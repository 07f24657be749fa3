//! Gradients as return values.

use super::{
    GradOptions, Tensors,
    engine::Frontier,
    tensors::{list, replace},
};
use crate::{
    device::Array,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure, error},
};
use tenshape_macros::on_demand;

/// The gradients of the sum of `outputs`, each of one element, with respect to `inputs`. No `grad` slot changes.
///
/// For `create_graph`, which a second derivative needs, use [`grad_using`].
///
/// ```
/// use tenshape::{autograd::grad, prelude::*};
///
/// let x = tensor![1.0, 2.0, requires_grad = true];
/// assert_eq!(grad(&x.square().sum(), &x)?, tensor![2.0, 4.0]);
/// assert!(x.grad().is_none());
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn grad<I: Tensors>(outputs: impl Tensors, inputs: I) -> Result<I::Owned> {
    grad_using(outputs, inputs, None, GradOptions::new())
}

/// As [`grad`], with all of PyTorch's arguments. Given `grad_outputs`, the outputs can have any shape.
///
/// ```
/// use tenshape::autograd::{GradOptions, grad_using};
/// use tenshape::prelude::*;
///
/// let x = tensor![1.0, 2.0, requires_grad = true];
/// let weighted = grad_using(&x.square(), &x, Some(&tensor![10.0, 1.0]), GradOptions::new())?;
/// assert_eq!(weighted, tensor![20.0, 4.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn grad_using<O: Tensors, I: Tensors>(
    outputs: O,
    inputs: I,
    grad_outputs: Option<&O::Owned>,
    options: GradOptions,
) -> Result<I::Owned> {
    let gradients = gradients(&list(&outputs), &list(&inputs), grad_outputs.map(list).as_deref(), options)?;
    Ok(replace(&inputs, gradients))
}

#[on_demand]
pub(crate) fn gradients(
    outputs: &[&DynTensor],
    inputs: &[&DynTensor],
    seeds: Option<&[&DynTensor]>,
    options: GradOptions,
) -> Result<Vec<DynTensor>> {
    in_op("grad", &[outputs, inputs, seeds.unwrap_or_default()].concat(), || {
        let count = seeds.map_or(outputs.len(), <[_]>::len);
        ensure!(count == outputs.len(), Shape, "there are {} outputs but {count} gradients for them", outputs.len());
        let edges = inputs.iter().enumerate().map(|(position, input)| {
            input.edge().ok_or_else(|| error!(Autograd, "input {position} does not require a gradient"))
        });
        let edges = edges.collect::<Result<Vec<_>>>()?;

        let mut frontier = Frontier::new();
        for (position, output) in outputs.iter().enumerate() {
            if output.requires_grad() || !options.allow_unused {
                frontier.seed(output, seeds.map(|seeds| seeds[position]), options)?;
            }
        }
        let found = frontier.differentiate(&edges, options)?;
        let gradient = |position: usize| match found.get(&edges[position].key()) {
            Some(gradient) => Ok(gradient.snapshot()),
            None if options.allow_unused => {
                let input = inputs[position];
                Array::full(0, input.sizes(), input.dtype(), input.device()).map(DynTensor::untracked)
            }
            None => {
                bail!(Autograd, "no output depends on input {position}; `GradOptions::allow_unused` gives zeros for it")
            }
        };
        (0..inputs.len()).map(gradient).collect()
    })
}
