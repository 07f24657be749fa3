//! Runs a function of tensors as a checkpointed region. [`saved`](super::saved) says what that is.

use super::{
    Tensors, Tracking,
    saved::{Origin, SavedValues, run_region},
    tensors::{aliases, list, replace},
};
use crate::{
    device::{Array, Device},
    dyn_tensor::DynTensor,
    error::Result,
    layout::Sizes,
};
use tenshape_macros::on_demand;

/// Calls `forward` on `inputs`, and keeps nothing else for the backward pass, which calls `replay` on them.
pub(crate) fn checkpointed<I: Tensors<Owned: Send + Sync + 'static>, O>(
    inputs: &I,
    forward: impl FnOnce(&I::Owned) -> O,
    replay: impl Fn(&I::Owned) + Send + Sync + 'static,
) -> Result<O> {
    let (values, placeholders) = split(&list(inputs))?;
    let placeholders = replace(inputs, placeholders);
    let replay = move |values| replay(&replace(&placeholders, rejoin(values, &list(&placeholders))));

    let inputs = aliases(inputs);
    let (mut forward, mut outputs) = (Some(forward), None);
    run_region(values, Box::new(replay), &mut || outputs = forward.take().map(|forward| forward(&inputs)));
    Ok(outputs.expect("the region runs once"))
}

/// Separates the values of `inputs` from placeholders with their shapes and tracking. The placeholders hold neither
/// memory nor the graph, so a chain of regions is no chain of references.
#[on_demand]
fn split(inputs: &[&DynTensor]) -> Result<(SavedValues, Vec<DynTensor>)> {
    let (mut values, mut placeholders) = (SavedValues::new(), Vec::new());
    for DynTensor { array, tracking } in inputs {
        values.push((array.snapshot()?, Origin::Constant));
        let zero = Array::full(0, Sizes::new(), array.dtype(), Device::Cpu)?;
        placeholders.push(DynTensor {
            array: zero.view(|layout| layout.expand(*array.sizes())),
            tracking: tracking.as_ref().map(|tracking| tracking.without_history(array)),
        });
    }
    Ok((values, placeholders))
}

#[on_demand]
fn rejoin(values: SavedValues, placeholders: &[&DynTensor]) -> Vec<DynTensor> {
    let tracking = placeholders.iter().map(|placeholder| placeholder.tracking.as_ref().map(Tracking::alias));
    values.into_iter().zip(tracking).map(|((array, _), tracking)| DynTensor { array, tracking }).collect()
}
