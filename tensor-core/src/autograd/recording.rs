//! How an op adds its node to the graph.

use super::{
    Arg,
    graph::{Backward, Edge, Node, Output, Role, Tracking},
    is_grad_enabled,
    leaf::{Leaf, Lineage},
    levels::add_levels,
    recompute,
    saved::{Origin, Saved, SavedValues},
};
use crate::{
    device::{Array, Formula},
    dyn_tensor::DynTensor,
};
use smallvec::{SmallVec, smallvec};
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

/// Whether an op on `inputs` would be recorded, if all of them were differentiable.
#[inline]
pub(crate) fn would_record<'a>(inputs: impl IntoIterator<Item = &'a DynTensor>) -> bool {
    is_grad_enabled() && inputs.into_iter().any(DynTensor::requires_grad)
}

/// A node whose op has not run yet.
#[derive(Default)]
pub(super) struct Recording {
    inputs: SmallVec<[Option<Edge>; 2]>,
    saved: Option<SavedValues>,
    saves_results: bool,
    saves_aux: bool,
    stamps_result: bool,
}

impl Recording {
    /// `None` if no gradient can flow to an input, so that the op needs no node.
    #[inline]
    pub(super) fn start(inputs: &[Arg<'_>], is_differentiable: &dyn Fn(usize) -> bool) -> Option<Self> {
        let is_tracked = |input: &Arg<'_>| input.tensor().is_some_and(|x| x.edge().is_some());
        if inputs.iter().any(is_tracked) { Self::of_tracked(inputs, is_differentiable) } else { None }
    }

    fn of_tracked(inputs: &[Arg<'_>], is_differentiable: &dyn Fn(usize) -> bool) -> Option<Self> {
        let edge = |input: usize| inputs[input].tensor()?.edge().filter(|_| is_differentiable(input));
        if !((0..inputs.len()).any(|input| edge(input).is_some()) && is_grad_enabled()) {
            return None;
        }
        // Pushing is inlined, and `collect` is not.
        let mut recording = Self::default();
        for input in 0..inputs.len() {
            recording.inputs.push(edge(input).cloned());
        }
        Some(recording)
    }

    /// Makes the node, and puts the `results` that can have gradients in the graph.
    #[inline]
    pub(super) fn finish(
        mut self,
        name: &'static str,
        (results, aux): (&mut [DynTensor], Option<&DynTensor>),
        op: impl Backward,
    ) {
        if results.len() > 1 {
            batch_alike(results);
        }
        if self.saves_results || self.saves_aux {
            self.save_outputs(results, aux);
        }
        if let [result] = results
            && result.dtype().is_differentiable()
        {
            let stamps_result = self.stamps_result;
            let node = self.into_node(name, smallvec![Output::of(&result.array)], op);
            if stamps_result {
                result.array.stamp(node.sequence);
            }
            result.tracking = Some(Tracking::new(Edge { node, output: 0 }));
        } else {
            self.finish_many(name, results, Box::new(op));
        }
    }

    /// It is not generic, so that it is compiled once and not for every op.
    fn finish_many(self, name: &'static str, results: &mut [DynTensor], op: Box<dyn Backward>) {
        let node = self.into_node(name, results.iter().map(|result| Output::of(&result.array)).collect(), op);
        for (output, result) in results.iter_mut().enumerate() {
            let can_track = result.dtype().is_differentiable();
            result.tracking = can_track.then(|| Tracking::new(Edge { node: node.clone(), output }));
        }
    }

    fn save_outputs(&mut self, results: &[DynTensor], aux: Option<&DynTensor>) {
        let saved = self.saved.get_or_insert_default();
        for (output, result) in results.iter().enumerate().filter(|_| self.saves_results) {
            let origin = if result.dtype().is_differentiable() { Origin::Output(output) } else { Origin::Constant };
            saved.push((result.array.snapshot_or_panic(), origin));
        }
        if let Some(aux) = aux.filter(|_| self.saves_aux) {
            saved.push((aux.array.clone(), Origin::Constant));
        }
    }

    #[inline]
    fn into_node(self, name: &'static str, outputs: SmallVec<[Output; 1]>, op: impl Backward) -> Arc<Node> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (sequence, saved) =
            (MADE.fetch_add(1, Ordering::Relaxed), self.saved.map(|values| Saved::new(name, values)));
        Arc::new(Node { name, sequence, inputs: self.inputs, outputs, saved, op })
    }
}

/// Gives all the results of an op the same hidden axes. Otherwise one that lacks an axis would get the sum of the
/// examples' gradients, and the op's `backward` would count that sum for each example.
fn batch_alike(results: &mut [DynTensor]) {
    let mut levels = Vec::new();
    results.iter().for_each(|result| add_levels(&mut levels, result.array.levels()));
    for result in results.iter_mut().filter(|result| result.array.levels().len() < levels.len()) {
        result.array = result.array.batched_along(&levels);
    }
}

/// Takes the tensors that an op saves for its backward pass, as PyTorch's `save_for_backward` does.
pub(crate) struct Saver<'a> {
    pub(crate) inputs: &'a [Arg<'a>],
    pub(super) recording: &'a mut Recording,
}

impl Saver<'_> {
    /// Whether this input needs a gradient.
    #[inline]
    pub(crate) fn wants(&self, input: usize) -> bool {
        self.recording.inputs[input].is_some()
    }

    /// The position that the next saved tensor will have.
    #[inline]
    pub(crate) fn next_position(&self) -> usize {
        self.recording.saved.as_ref().map_or(0, SmallVec::len)
    }

    /// Saves an input. A number is not stored, but a second backward pass then fails all the same, as in PyTorch.
    pub(crate) fn save_input(&mut self, input: usize) {
        let origin = if self.wants(input) { Origin::Input(input) } else { Origin::Constant };
        let saved = self.recording.saved.get_or_insert_default();
        if let Some(tensor) = self.inputs[input].tensor() {
            saved.push((tensor.array.snapshot_or_panic(), origin));
        }
    }

    /// For a product of inputs 0 and 1, where the gradient of each needs only the other. If input 0 needs a gradient,
    /// the first saved tensor is input 1. If input 1 needs one, the last is input 0.
    pub(crate) fn save_factors(&mut self) {
        for (input, other) in [(0, 1), (1, 0)] {
            if self.wants(input) {
                self.save_factor(other);
            }
        }
    }

    fn save_factor(&mut self, input: usize) {
        if let (Some(factor), Some(edge)) = (self.inputs[input].tensor(), &self.recording.inputs[input])
            && let Some(sequence) = factor.array.read_stamp()
            && let Some((argument, formula)) = recompute::find_argument(&factor.array, sequence, edge)
        {
            return self
                .recording
                .saved
                .get_or_insert_default()
                .push((argument, Origin::Recomputed(input as u8, formula)));
        }
        self.save_input(input);
    }

    /// Saves the one input of an elementwise op, whose result a later product can then [compute again](recompute).
    pub(crate) fn save_argument(&mut self, formula: &'static Formula) {
        self.save_input(0);
        if let Some([(argument, origin)]) = self.recording.saved.as_deref_mut()
            && recompute::is_worthwhile(argument)
        {
            (*origin, self.recording.stamps_result) = (Origin::Argument(formula), true);
        }
    }

    #[inline]
    pub(crate) fn save_results(&mut self) {
        self.recording.saves_results = true;
    }

    pub(crate) fn save_aux(&mut self) {
        self.recording.saves_aux = true;
    }
}

impl Tracking {
    /// A new leaf for `array`.
    pub(super) fn leaf(array: &Array, role: Role, lineage: Lineage) -> Self {
        let mut output = Output::of(array);
        output.leaf = Some(Box::new(Leaf::new(lineage)));
        *output.retains_grad.get_mut() = true;
        let node = Recording::default().into_node("AccumulateGrad", smallvec![output], ());
        let mut tracking = Self::new(Edge { node, output: 0 });
        tracking.set_role(role);
        tracking
    }

    /// A place for `array` in a graph of its own, on which ops behave as they do on this one.
    pub(super) fn without_history(&self, array: &Array) -> Self {
        if self.edge.node.is_leaf() {
            return Self::leaf(array, self.role, Lineage::new());
        }
        let mut tracking = Self::without_inputs(self.edge.node.name, array);
        tracking.is_clone_of_leaf = self.is_clone_of_leaf;
        tracking
    }

    /// A place for `array` where gradients end, but which is no leaf and so keeps none.
    pub(super) fn without_inputs(name: &'static str, array: &Array) -> Self {
        let recording = Recording { inputs: smallvec![None], ..Recording::default() };
        Self::new(Edge { node: recording.into_node(name, smallvec![Output::of(array)], ()), output: 0 })
    }

    /// Freezes or unfreezes a leaf.
    pub(super) fn set_role(&mut self, role: Role) {
        self.role = role;
        if let Some(leaf) = &self.edge.target().leaf {
            leaf.is_frozen.store(role != Role::Tracked, Ordering::Relaxed);
        }
    }
}

impl DynTensor {
    /// Names the newest node after the op that the user called, where that op is composed of others.
    pub(crate) fn with_grad_fn(mut self, name: &'static str) -> Self {
        if let Some(node) = self.tracking.as_mut().and_then(|tracking| Arc::get_mut(&mut tracking.edge.node)) {
            node.name = name;
        }
        self
    }
}
