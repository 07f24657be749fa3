//! What a function transform differentiates by: a place in the graph that is its own.

use super::{Tracking, graph::Node, is_grad_enabled};
use crate::{
    dyn_tensor::DynTensor,
    error::{Result, ensure},
};
use std::collections::BTreeSet;
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The same values at a new node, so that no other use of this tensor adds to the gradient there. If this tensor's
    /// ops are being recorded, the node passes its gradient on to it.
    pub(crate) fn to_variable(&self) -> Result<Self> {
        ensure!(
            self.dtype().is_differentiable(),
            DType,
            "only floats and complex numbers can have gradients, not {}",
            self.dtype()
        );
        if self.requires_grad() && is_grad_enabled() {
            return self.recorded_clone();
        }
        let array = self.array.snapshot()?;
        Ok(Self { tracking: Some(Tracking::without_inputs("FuncBackward0", &array)), array })
    }
}

/// Whether `results` depend on a tracked tensor other than `variables` and those of the transforms inside theirs. Only
/// then can anything differentiate what is made of them.
#[on_demand]
pub(crate) fn depends_on_others(results: &[&DynTensor], variables: &[&DynTensor]) -> bool {
    let start = variables.iter().filter_map(|x| x.edge()).map(|edge| edge.node.sequence).min().unwrap_or(u64::MAX);
    let mut unvisited: Vec<&Node> = results.iter().filter_map(|x| x.edge()).map(|edge| &*edge.node).collect();
    let mut visited = BTreeSet::new();
    while let Some(node) = unvisited.pop() {
        if node.sequence < start || node.is_leaf() {
            return true;
        }
        if visited.insert(node.sequence) {
            unvisited.extend(node.inputs.iter().flatten().map(|edge| &*edge.node));
        }
    }
    false
}
