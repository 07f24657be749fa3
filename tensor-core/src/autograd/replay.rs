//! The gradient of a fused op, from running its default forward pass again.

use super::{GradOptions, Sink, enable_grad, functional::gradients, is_grad_enabled};
use crate::{dyn_tensor::DynTensor, error::Result};
use tenshape_macros::on_demand;

/// Records `forward` on an op's first `inputs`, and passes the gradients `g` of its results back to `sink`. Unlike a
/// gradient kernel, this can be differentiated again.
#[on_demand]
pub(crate) fn backward_by_replay(
    inputs: &[DynTensor],
    forward: &dyn Fn(&[DynTensor]) -> Result<Vec<DynTensor>>,
    g: &[Option<DynTensor>],
    sink: &mut Sink<'_>,
) -> Result<()> {
    let options = GradOptions::new().create_graph(is_grad_enabled()).allow_unused(true);
    // Each input gets a node of its own, since one may have been computed from another.
    let mut copies = Vec::new();
    for (number, input) in inputs.iter().enumerate() {
        let is_new_leaf = sink.wants(number) && !input.requires_grad();
        copies.push(if is_new_leaf { input.detach().with_requires_grad(true)? } else { enable_grad(|| input.clone()) });
    }
    let results = enable_grad(|| forward(&copies))?;

    let (mut outputs, mut seeds, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    for (result, g) in results.iter().zip(g) {
        if let Some(g) = g {
            outputs.push(result);
            seeds.push(g);
        }
    }
    for (number, copy) in copies.iter().enumerate() {
        if sink.wants(number) {
            wanted.push(copy);
        }
    }
    let mut found = gradients(&outputs, &wanted, Some(&seeds), options)?.into_iter();
    for number in 0..inputs.len() {
        sink.accumulate_with(number, || Ok(found.next().expect("one for each input that is wanted")))?;
    }
    Ok(())
}
