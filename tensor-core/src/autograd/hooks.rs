//! Hands the gradient of a leaf to a hook as soon as it is complete, while the backward pass goes on.
//!
//! The walk visits nodes from the newest to the oldest. So a leaf is complete once the walk has passed the oldest node
//! that uses it, and the order in which leaves complete is known before the walk begins.

use super::{
    GradOptions, Tick,
    engine::{Frontier, Results, add_to_leaves, check_not_superseded},
    graph::{Edge, Node},
    leaf::Leaf,
    mode::with_grad_enabled,
};
use crate::{device::Device, dtype::DType, dyn_tensor::DynTensor, error::Result, layout::Sizes};
use std::{
    cmp::{self, Reverse},
    collections::{BTreeMap, BTreeSet},
    sync::{OnceLock, atomic::Ordering},
};

/// Sees the leaves of a backward pass, in the order in which they will complete. `None` leaves the pass alone.
pub(crate) type Hook = fn(&[LeafHandle], GradOptions) -> Result<Option<Box<dyn HookedPass>>>;

static HOOK: OnceLock<Hook> = OnceLock::new();

/// Has every backward pass of the process call `hook`, unless there is one already.
pub(crate) fn install_hook(hook: Hook) {
    _ = HOOK.set(hook);
}

/// A hook's part in one backward pass. If the pass fails, this is dropped.
pub(crate) trait HookedPass {
    /// Whether the hook, and not the engine, stores the gradient of `leaf`.
    fn takes(&self, leaf: &LeafHandle) -> bool;

    /// Gets this pass's gradient for a leaf that it takes, if any has reached that.
    fn complete(&mut self, leaf: &LeafHandle, gradient: Option<DynTensor>);

    /// Follows the walk. It must change no leaf, since the pass can still fail.
    fn finish(&mut self) -> Result<()>;

    /// Stores the gradients.
    fn commit(&mut self);
}

/// Reaches a leaf's gradient without its tensor.
#[derive(Clone)]
pub(crate) struct LeafHandle(Edge);

impl LeafHandle {
    /// `None` for the result of an op, and for a plain tensor.
    pub(crate) fn of(tensor: &DynTensor) -> Option<Self> {
        tensor.leaf().and(tensor.tracking.as_ref()).map(|tracking| Self(tracking.edge.clone()))
    }

    /// Tells this leaf from every other. A parameter that moves to another device becomes another leaf.
    pub(crate) fn key(&self) -> u64 {
        self.0.node.sequence
    }

    pub(crate) fn metadata(&self) -> (Sizes, DType, Device) {
        let output = self.0.target();
        (output.sizes, output.dtype, output.device)
    }

    /// Whether a backward pass leaves a gradient here.
    pub(crate) fn wants_grad(&self) -> bool {
        self.0.target().wants_grad()
    }

    /// The gradient, outside any graph.
    pub(crate) fn gradient(&self) -> Option<DynTensor> {
        self.0.target().grad().as_ref().map(|gradient| DynTensor::untracked(gradient.array.clone()))
    }

    /// When a backward pass last added to the gradient, or the gradient was set.
    pub(crate) fn gradient_at(&self) -> Tick {
        self.leaf().gradient_at()
    }

    pub(crate) fn replace_gradient(&self, gradient: DynTensor) {
        self.0.target().retains_grad.store(true, Ordering::Relaxed);
        self.leaf().note_gradient(Tick::now());
        let replaced = self.0.target().grad().replace(gradient);
        drop(replaced);
    }

    fn leaf(&self) -> &Leaf {
        self.0.target().leaf.as_ref().expect("it is a leaf")
    }
}

/// A backward pass in which the hook takes part.
pub(super) struct Hooked {
    pass: Box<dyn HookedPass>,
    /// The leaves that it takes, each after the sequence number of its oldest user. The next to complete is last.
    incomplete: Vec<(u64, LeafHandle)>,
}

impl Hooked {
    pub(super) fn begin(start: &Frontier, options: GradOptions) -> Result<Option<Self>> {
        let Some(hook) = HOOK.get() else { return Ok(None) };
        let (last_uses, leaves): (Vec<_>, Vec<_>) = leaves_in_order_of_completion(start).into_iter().unzip();
        let Some(pass) = hook(&leaves, options)? else { return Ok(None) };
        let incomplete = Vec::from_iter(last_uses.into_iter().zip(leaves).rev().filter(|(_, leaf)| pass.takes(leaf)));
        check_not_superseded(&mut incomplete.iter().map(|(_, leaf)| &leaf.0))?;
        Ok(Some(Self { pass, incomplete }))
    }

    /// As [`Frontier::accumulate_into_leaves`].
    pub(super) fn run(mut self, mut frontier: Frontier, options: GradOptions) -> Result<()> {
        let mut others = Results::new();
        with_grad_enabled(options.create_graph, || -> Result<()> {
            loop {
                let next = frontier.waiting_nodes().next_back().map(|node| node.sequence);
                while let Some((_, leaf)) = self.incomplete.pop_if(|(last_use, _)| Some(*last_use) > next) {
                    self.pass.complete(&leaf, frontier.remove(&leaf.0));
                }
                if !frontier.visit_newest(None, options, &mut others)? {
                    return self.pass.finish();
                }
            }
        })?;
        add_to_leaves(others, options)?;
        self.pass.commit();
        Ok(())
    }
}

/// The leaves that want a gradient, each after the sequence number of the oldest node that uses it.
fn leaves_in_order_of_completion(start: &Frontier) -> Vec<(u64, LeafHandle)> {
    let (mut leaves, mut seen) = (BTreeMap::new(), BTreeSet::new());
    let mut unvisited = Vec::from_iter(start.waiting_nodes().map(|node| (u64::MAX, node)));
    while let Some((user, node)) = unvisited.pop() {
        if is_wanted_leaf(node) {
            let handle = || (user, LeafHandle(Edge { node: node.clone(), output: 0 }));
            let (last_use, _) = leaves.entry(node.sequence).or_insert_with(handle);
            *last_use = cmp::min(user, *last_use);
        } else if seen.insert(node.sequence) {
            unvisited.extend(node.inputs.iter().flatten().map(|edge| (node.sequence, &edge.node)));
        }
    }
    let mut leaves = Vec::from_iter(leaves.into_values());
    leaves.sort_by_key(|&(last_use, _)| Reverse(last_use));
    leaves
}

fn is_wanted_leaf(node: &Node) -> bool {
    node.outputs.first().is_some_and(|output| output.leaf.is_some() && output.wants_grad())
}
