//! The backward pass through nodes that `vmap` has batched.
//!
//! Along a level that the pass began inside, each example keeps its own gradient: that is `vmap` of `grad`. Along any
//! other, an input that the examples shared gets the sum of theirs: that is `grad` of `vmap`.

use super::{
    Accumulate, Sink,
    engine::{Frontier, Scope, accumulate},
    graph::{Edge, Gradients, Node, Output},
    levels::{Activation, add_levels},
};
use crate::{
    device::{Level, Offer, count_examples},
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::MAX_RANK,
};

impl Frontier {
    /// Runs the gradient of a node whose results or `gradients` are batched.
    #[cold]
    pub(super) fn visit_batched(
        &mut self,
        node: &Node,
        mut gradients: Gradients,
        saved: &mut [DynTensor],
        scope: Option<&Scope>,
    ) -> Result<()> {
        // With these in every gradient that comes in, one that goes out without them has been summed already.
        let levels = node.outputs[0].levels();
        let ended = self.ended(levels);
        gradients.iter_mut().flatten().for_each(|g| g.array = g.array.batched_along(&ended));
        let mut active = self.inside.clone();
        add_levels(&mut active, &ended);
        // A gradient that calls a kernel itself has a route by ops too, for its second derivative.
        let _active = Activation::new(active, true);

        if node.inputs.iter().flatten().all(|edge| self.levels_to_sum(levels, edge.target()).is_empty()) {
            return node.op.backward(gradients, saved, &mut Sink { node, scope, frontier: self });
        }
        let mut unsummed = Self::inside(self.inside.clone());
        node.op.backward(gradients, saved, &mut Sink { node, scope, frontier: &mut unsummed })?;
        for edge in node.inputs.iter().flatten() {
            unsummed.slot(edge).take().map_or(Ok(()), |gradient| self.accumulate_examples(edge, gradient))?;
        }
        Ok(())
    }

    /// Those of `levels` whose `vmap` had returned when the pass began.
    fn ended(&self, levels: &[Level]) -> Vec<Level> {
        Vec::from_iter(levels.iter().copied().filter(|level| !self.inside.contains(level)))
    }

    /// Those of `levels` along which a gradient is summed before it reaches `target`.
    fn levels_to_sum(&self, levels: &[Level], target: &Output) -> Vec<Level> {
        let mut levels = self.ended(levels);
        levels.retain(|level| !target.levels().contains(level));
        levels
    }

    fn accumulate_examples(&mut self, edge: &Edge, mut gradient: DynTensor) -> Result<()> {
        for level in self.levels_to_sum(gradient.array.levels(), edge.target()) {
            gradient = gradient.sum_examples(level)?;
        }
        accumulate(self.slot(edge), gradient)
    }
}

/// Checks that a leaf can hold the gradient from a pass that began `inside` these levels.
pub(super) fn check_leaf_is_batched(leaf: &Output, inside: &[Level]) -> Result<()> {
    ensure!(
        inside.iter().all(|level| leaf.levels().contains(level)),
        Vmap,
        "inside vmap each example has its own gradient, but a leaf that they share can hold only one; use `func::grad`"
    );
    Ok(())
}

impl Sink<'_> {
    /// Whether the pass began inside the `vmap` of this level.
    pub(super) fn is_inside(&self, level: &Level) -> bool {
        self.frontier.inside.contains(level)
    }

    /// The node's levels whose `vmap` had returned when the pass began.
    #[inline]
    pub(super) fn ended_levels(&self) -> Vec<Level> {
        self.frontier.ended(self.node.outputs[0].levels())
    }

    /// As [`accumulate`](Self::accumulate), for a gradient that may have levels which the node lacks.
    pub(super) fn accumulate_examples(&mut self, input: usize, gradient: DynTensor) -> Result<()> {
        self.edge(input).map_or(Ok(()), |edge| self.frontier.accumulate_examples(edge, gradient))
    }

    /// For the gradient of a wanted `input` that is a sum along one axis of each of two `factors`. If the examples share
    /// that input, this merges them into those axes, which spares the memory of a gradient for each example.
    #[inline]
    pub(crate) fn merge_examples(&self, input: usize, factors: [(&DynTensor, usize); 2]) -> Offer<[DynTensor; 2]> {
        if self.node.outputs[0].levels().is_empty() { Ok(None) } else { self.merge_shared_levels(input, factors) }
    }

    #[cold]
    fn merge_shared_levels(&self, input: usize, factors: [(&DynTensor, usize); 2]) -> Offer<[DynTensor; 2]> {
        let edge = self.edge(input).expect("this input needs a gradient");
        let levels = self.frontier.levels_to_sum(self.node.outputs[0].levels(), edge.target());
        // A gradient that has been summed must not be added to one that has not.
        let is_used_once = self.node.inputs.iter().flatten().filter(|other| other.key() == edge.key()).count() == 1;
        let fits = factors.iter().all(|(x, _)| levels.len() + x.ndim() <= MAX_RANK);
        if levels.is_empty() || count_examples(&levels) == 0 || !is_used_once || !fits {
            return Ok(None);
        }
        let [(left, left_axis), (right, right_axis)] = factors;
        Ok(Some([left.merge_examples(&levels, left_axis)?, right.merge_examples(&levels, right_axis)?]))
    }
}
