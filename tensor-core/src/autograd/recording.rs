//! How an op adds its node to the graph.

use super::{
    Sink,
    graph::{Edge, Node, Origin, Output, Role, Rule, SavedValues, Tracking},
    is_grad_enabled,
    leaf::{Leaf, Lineage},
};
use crate::{device::Array, dyn_tensor::DynTensor, error::Result};
use smallvec::{SmallVec, smallvec};
use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering},
};

/// A node in the making. It starts before the op runs, since an op may overwrite an operand that is not saved.
pub(crate) struct Recording {
    inputs: SmallVec<[Option<Edge>; 2]>,
    saved: Option<SavedValues>,
}

impl Recording {
    /// The size of a node's allocation, without what its rule holds.
    pub(crate) const NODE_BYTES: usize = size_of::<Node<()>>() + 2 * size_of::<usize>();

    /// `None` if the op needs no node. A `None` among the inputs stands for a plain number.
    #[inline]
    pub(crate) fn start<'a>(inputs: impl Iterator<Item = Option<&'a DynTensor>> + Clone) -> Option<Self> {
        let edges = inputs.map(|input| input?.edge());
        if !(edges.clone().any(|edge| edge.is_some()) && is_grad_enabled()) {
            return None;
        }
        // Pushing is inlined, and `collect` is not.
        let mut recording = Self { inputs: SmallVec::new(), saved: None };
        edges.for_each(|edge| recording.inputs.push(edge.cloned()));
        Some(recording)
    }

    pub(crate) fn wants(&self, input: usize) -> bool {
        self.inputs[input].is_some()
    }

    /// Has backward free this node, as it does any that saved something. Returns the next saved value's position.
    pub(crate) fn saves(&mut self) -> usize {
        self.saved.get_or_insert_default().len()
    }

    /// Saves one of the inputs, or a tensor that needs no gradient.
    pub(crate) fn save(&mut self, tensor: &DynTensor) {
        let key = tensor.edge().map(Edge::key);
        let input = key.and_then(|key| self.inputs.iter().position(|edge| edge.as_ref().map(Edge::key) == Some(key)));
        debug_assert_eq!(input.is_some(), key.is_some(), "a saved tensor in the graph must be an input");
        let origin = input.map_or(Origin::Constant, Origin::Input);
        self.saved.get_or_insert_default().push((tensor.array.snapshot_or_panic(), origin));
    }

    /// For a product of inputs 0 and 1, where each one's gradient needs the other: the first saved tensor is then
    /// `right` if input 0 wants a gradient, and the last is `left` if input 1 does.
    pub(crate) fn save_factors(&mut self, left: &DynTensor, right: &DynTensor) {
        for (input, other) in [right, left].into_iter().enumerate() {
            if self.wants(input) {
                self.save(other);
            }
        }
    }

    pub(crate) fn save_output(&mut self, output: usize, tensor: &DynTensor) {
        let origin = if tensor.dtype().is_floating_point() { Origin::Output(output) } else { Origin::Constant };
        self.saved.get_or_insert_default().push((tensor.array.snapshot_or_panic(), origin));
    }

    /// Makes `out` the result of this node. `rule` gets the gradient of `out` and the saved tensors.
    #[inline]
    pub(crate) fn finish(
        self,
        name: &'static str,
        out: &mut DynTensor,
        rule: impl Fn(DynTensor, &[DynTensor], &mut Sink<'_>) -> Result<()> + Send + Sync + 'static,
    ) {
        let node = self.into_node(name, smallvec![Output::of(&out.array)], rule);
        out.tracking = Some(Tracking::new(Edge { node, output: 0 }));
    }

    /// As [`finish`](Self::finish), for any number of results. Only floats join the graph.
    pub(super) fn finish_many(self, name: &'static str, outs: &mut [DynTensor], rule: impl Rule) {
        let node = self.into_node(name, outs.iter().map(|out| Output::of(&out.array)).collect(), rule);
        for (output, out) in outs.iter_mut().enumerate() {
            out.tracking = out.dtype().is_floating_point().then(|| Tracking::new(Edge { node: node.clone(), output }));
        }
    }

    #[inline]
    fn into_node(self, name: &'static str, outputs: SmallVec<[Output; 1]>, rule: impl Rule) -> Arc<Node> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (sequence, saved) =
            (MADE.fetch_add(1, Ordering::Relaxed), self.saved.map(|values| Mutex::new(Some(values))));
        Arc::new(Node { name, sequence, inputs: self.inputs, outputs, saved, rule })
    }
}

impl Tracking {
    /// A new leaf for `array`.
    pub(super) fn leaf(array: &Array, role: Role, lineage: Lineage) -> Self {
        let mut output = Output::of(array);
        output.leaf = Some(Box::new(Leaf::new(lineage)));
        *output.retains_grad.get_mut() = true;
        let rule = |_: DynTensor, _: &[DynTensor], _: &mut Sink<'_>| Ok(());
        let recording = Recording { inputs: SmallVec::new(), saved: None };
        let mut tracking =
            Self::new(Edge { node: recording.into_node("AccumulateGrad", smallvec![output], rule), output: 0 });
        tracking.set_role(role);
        tracking
    }

    /// Freezes or unfreezes a leaf.
    pub(super) fn set_role(&mut self, role: Role) {
        self.role = role;
        if let Some(leaf) = &self.edge.target().leaf {
            leaf.is_frozen.store(role != Role::Tracked, Ordering::Relaxed);
        }
    }
}

/// What an op of one input saves for its gradient.
#[derive(Clone, Copy)]
pub(crate) enum Keep<'a> {
    Tensor(&'a DynTensor),
    Result,
}

impl DynTensor {
    /// The result `array` of an op whose only differentiable input is `self`. `gradient` maps the result's gradient
    /// and the tensors to `keep` to the gradient of `self`.
    #[inline]
    pub(crate) fn derive(
        &self,
        name: &'static str,
        array: Array,
        keep: &[Keep<'_>],
        gradient: impl Fn(Self, &[Self]) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        let mut out = Self::untracked(array);
        if let Some(mut recording) = Recording::start([Some(self)].into_iter()) {
            for kept in keep {
                match kept {
                    Keep::Tensor(tensor) => recording.save(tensor),
                    Keep::Result => recording.save_output(0, &out),
                }
            }
            recording.finish(name, &mut out, move |g, saved, sink| sink.give(0, gradient(g, saved)?));
        }
        out
    }

    /// Names the newest node after the op that the user called, where that op is composed of others.
    pub(crate) fn named(mut self, name: &'static str) -> Self {
        if let Some(node) = self.tracking.as_mut().and_then(|tracking| Arc::get_mut(&mut tracking.edge.node)) {
            node.name = name;
        }
        self
    }
}
