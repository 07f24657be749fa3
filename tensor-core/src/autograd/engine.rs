//! The backward walk. It knows nothing of particular ops.

use super::{
    batched_backward::check_leaf_is_batched,
    graph::{Edge, Gradients, Node, Output},
    leaf::Tick,
    levels::{active_levels, check_active},
    mode::with_grad_enabled,
};
use crate::{
    device::{Array, Device, Level},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::Sizes,
    profiler::{self, Kind},
};
use smallvec::SmallVec;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering},
};

/// The options of a backward pass, which are those of PyTorch's `backward` and `autograd.grad`.
///
/// ```
/// use tenshape::{autograd::GradOptions, prelude::*};
///
/// let x = tensor![3.0, requires_grad = true];
/// let y = x.square().sum();
/// y.backward_using(None, GradOptions::new().retain_graph(true));
/// y.backward();
/// assert_eq!(x.grad().unwrap(), tensor![12.0]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct GradOptions {
    retain_graph: Option<bool>,
    pub(crate) create_graph: bool,
    pub(super) allow_unused: bool,
}

impl GradOptions {
    /// Every option off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the values that ops saved, so that another pass can follow. By default it is as `create_graph` is.
    pub fn retain_graph(self, retain_graph: bool) -> Self {
        Self { retain_graph: Some(retain_graph), ..self }
    }

    /// Records the pass itself, so that its gradients can be differentiated.
    pub fn create_graph(self, create_graph: bool) -> Self {
        Self { create_graph, ..self }
    }

    /// Has [`grad_using`](super::grad_using) give zeros, and not an error, for an input that no output depends on.
    pub fn allow_unused(self, allow_unused: bool) -> Self {
        Self { allow_unused, ..self }
    }
}

/// The gradients that have reached nodes not yet visited, by sequence number.
///
/// The highest is always complete, since whatever used a node was made after it.
pub(super) struct Frontier {
    /// Newer than all the `others`. In a chain of ops the next node is always here, which spares the tree's upkeep.
    newest: Option<Waiting>,
    others: BTreeMap<u64, Waiting>,
    /// The levels of `vmap` that the pass began inside.
    pub(super) inside: Vec<Level>,
}

type Waiting = (Arc<Node>, Gradients);

/// The gradients that a walk was asked for.
pub(super) type Results = SmallVec<[(Edge, DynTensor); 4]>;

impl Frontier {
    #[inline]
    pub(super) fn new() -> Self {
        Self::inside(active_levels())
    }

    #[inline]
    pub(super) fn inside(levels: Vec<Level>) -> Self {
        Self { newest: None, others: BTreeMap::new(), inside: levels }
    }

    /// Starts the walk at `output` too. Without a `gradient`, it must have one element.
    pub(super) fn seed(
        &mut self,
        output: &DynTensor,
        gradient: Option<&DynTensor>,
        options: GradOptions,
    ) -> Result<()> {
        output.array.mark_as_read();
        for x in [output].into_iter().chain(gradient).filter(|x| x.array.is_batched()) {
            check_active(x.array.levels())?;
        }
        let Some(edge) = output.edge() else {
            bail!(
                Autograd,
                "the tensor tracks no gradient: set `requires_grad` on its inputs, and compute it outside `no_grad`; \
                 if it is itself a gradient, ask for it with `GradOptions::new().create_graph(true)`"
            );
        };
        let gradient = match gradient {
            Some(gradient) => {
                ensure!(gradient.size() == output.size(), Shape, "the gradient's shape must be the tensor's");
                output.check_compatible(gradient)?;
                if options.create_graph { gradient.snapshot() } else { gradient.detach() }
            }
            None => {
                ensure!(
                    output.numel() == 1,
                    Shape,
                    "needs one element, not {}: reduce it first, or pass a gradient",
                    output.numel()
                );
                ensure!(
                    !output.dtype().is_complex(),
                    DType,
                    "a loss must be real: take `abs` or `real` first, or pass a gradient"
                );
                DynTensor::untracked(Array::full(1, output.sizes(), output.dtype(), output.device())?)
            }
        };
        with_grad_enabled(options.create_graph, || accumulate(self.slot(edge), gradient))
    }

    pub(super) fn slot(&mut self, edge: &Edge) -> &mut Option<DynTensor> {
        let node = &edge.node;
        let empty = || match node.outputs.len() {
            1 => (node.clone(), Gradients::from_buf([None])),
            count => (node.clone(), (0..count).map(|_| None).collect()),
        };
        let highest = self.newest.as_ref().map(|(newest, _)| newest.sequence);
        let waiting = if highest == Some(node.sequence) {
            self.newest.as_mut().expect("it has a sequence number")
        } else if highest.or_else(|| self.others.keys().next_back().copied()) < Some(node.sequence) {
            if let Some(older) = self.newest.take() {
                self.others.insert(older.0.sequence, older);
            }
            self.newest.insert(empty())
        } else {
            self.others.entry(node.sequence).or_insert_with(empty)
        };
        &mut waiting.1[edge.output]
    }

    fn pop_newest(&mut self) -> Option<Waiting> {
        self.newest.take().or_else(|| Some(self.others.pop_last()?.1))
    }

    /// The nodes that gradients have reached, from the oldest to the newest.
    pub(super) fn waiting_nodes(&self) -> impl DoubleEndedIterator<Item = &Arc<Node>> {
        self.others.values().chain(&self.newest).map(|(node, _)| node)
    }

    /// Takes out the gradient that has reached `leaf`, so that the walk does not visit it.
    #[cfg(feature = "distributed")]
    pub(super) fn remove(&mut self, leaf: &Edge) -> Option<DynTensor> {
        let newest = self.newest.take_if(|(node, _)| node.sequence == leaf.node.sequence);
        newest.or_else(|| self.others.remove(&leaf.node.sequence))?.1.pop()?
    }

    /// Walks the graph and adds to the gradient of every leaf. After an error, no leaf has changed.
    pub(super) fn accumulate_into_leaves(self, options: GradOptions) -> Result<()> {
        #[cfg(feature = "distributed")]
        if self.inside.is_empty()
            && let Some(hooked) = super::hooks::Hooked::begin(&self, options)?
        {
            return hooked.run(self, options);
        }
        let inside = self.inside.clone();
        let results = self.walk(None, options)?;
        if !inside.is_empty() {
            results.iter().try_for_each(|(edge, _)| check_leaf_is_batched(edge.target(), &inside))?;
        }
        add_to_leaves(results, options)
    }

    /// Walks just the part of the graph that leads to `inputs`, and returns the gradients that reach them.
    pub(super) fn differentiate(
        self,
        inputs: &[&Edge],
        options: GradOptions,
    ) -> Result<BTreeMap<(u64, usize), DynTensor>> {
        let scope = Scope::new(&self, inputs);
        let mut gradients = BTreeMap::new();
        for (edge, gradient) in self.walk(Some(&scope), options)? {
            gradients.insert(edge.key(), gradient);
        }
        Ok(gradients)
    }

    fn walk(mut self, scope: Option<&Scope>, options: GradOptions) -> Result<Results> {
        let mut results = Results::new();
        with_grad_enabled(options.create_graph, || {
            while self.visit_newest(scope, options, &mut results)? {}
            Ok(results)
        })
    }

    /// Passes on the gradients of the newest node, and adds those that are wanted to `results`. Returns false if no node
    /// was left.
    #[inline]
    pub(super) fn visit_newest(
        &mut self,
        scope: Option<&Scope>,
        options: GradOptions,
        results: &mut Results,
    ) -> Result<bool> {
        let Some((node, gradients)) = self.pop_newest() else { return Ok(false) };
        let sequence = node.sequence;
        for (output, (gradient, slot)) in gradients.iter().zip(&node.outputs).enumerate() {
            let is_result = match scope {
                Some(scope) => scope.inputs.contains(&(sequence, output)),
                None => slot.wants_grad(),
            };
            if let Some(gradient) = gradient.as_ref().filter(|_| is_result) {
                results.push((Edge { node: node.clone(), output }, gradient.snapshot()));
            }
        }
        if !node.is_leaf() && scope.is_none_or(|scope| scope.needed_nodes.contains(&sequence)) {
            let _profiled = profiler::enter(Kind::Backward, node.name);
            let mut saved = node.unpack(options.retain_graph.unwrap_or(options.create_graph), options.create_graph)?;
            if node.outputs[0].levels().is_empty() && !gradients.iter().flatten().any(|g| g.array.is_batched()) {
                node.op.backward(gradients, &mut saved, &mut Sink { node: &node, scope, frontier: self })?;
            } else {
                self.visit_batched(&node, gradients, &mut saved, scope)?;
            }
        }
        Ok(true)
    }
}

/// Adds each gradient to the one that is stored at its edge. After an error, none has changed.
pub(super) fn add_to_leaves(mut results: Results, options: GradOptions) -> Result<()> {
    check_not_superseded(&mut results.iter().map(|(edge, _)| edge))?;
    // Each sum will overwrite one of its terms, so that memory cannot run out after the first leaf has changed.
    for (edge, gradient) in &mut results {
        if let Some(total) = edge.target().grad().as_mut()
            && !gradient.array.is_writable()
        {
            total.array.make_writable()?;
        }
    }
    let now = Tick::now();
    with_grad_enabled(options.create_graph, || {
        results.into_iter().try_for_each(|(edge, gradient)| {
            edge.target().leaf.iter().for_each(|leaf| leaf.note_gradient(now));
            accumulate(&mut edge.target().grad(), gradient)
        })
    })
}

pub(super) fn check_not_superseded(edges: &mut dyn Iterator<Item = &Edge>) -> Result<()> {
    let mut leaves = edges.filter_map(|edge| edge.target().leaf.as_ref());
    ensure!(
        !leaves.any(|leaf| leaf.is_superseded.load(Ordering::Relaxed)),
        Autograd,
        "an optimiser has stepped a copy of this leaf that `to`, `to_dtype`, `contiguous` or the like returned, so \
         the leaf itself does not learn. Step the tensors that the loss uses, as in `step(&mut (&mut w, &mut b))`. \
         To tie weights, use one field twice, and for a copy that learns apart, `deep_clone`"
    );
    Ok(())
}

/// The ops that the walk itself needs. `ops` implements them, so that this module need not use that one.
pub(crate) trait Accumulate: Sized {
    /// `left + right`, which may overwrite either.
    fn add_gradients(left: &mut Self, right: &mut Self) -> Result<Self>;

    /// Sums over the axes along which a tensor of `sizes` was broadcast.
    fn sum_to(self, sizes: &Sizes) -> Result<Self>;

    /// Sums over a hidden axis.
    fn sum_examples(self, level: Level) -> Result<Self>;
}

#[inline]
pub(super) fn accumulate(slot: &mut Option<DynTensor>, mut gradient: DynTensor) -> Result<()> {
    *slot = Some(match slot {
        Some(total) => DynTensor::add_gradients(total, &mut gradient)?,
        None if gradient.array.is_foreign() => gradient.snapshot(),
        None => gradient,
    });
    Ok(())
}

/// The inputs whose gradients are asked for, and the nodes between them and the outputs.
pub(super) struct Scope {
    inputs: BTreeSet<(u64, usize)>,
    needed_nodes: BTreeSet<u64>,
}

impl Scope {
    fn new(start: &Frontier, inputs: &[&Edge]) -> Self {
        let mut scope = Self { inputs: BTreeSet::new(), needed_nodes: BTreeSet::new() };
        scope.inputs.extend(inputs.iter().map(|edge| edge.key()));
        let oldest = scope.inputs.first().map_or(u64::MAX, |&(sequence, _)| sequence);
        let mut reached = BTreeMap::new();
        let mut unvisited: Vec<&Node> = start.waiting_nodes().map(|node| &**node).collect();
        while let Some(node) = unvisited.pop() {
            if node.sequence > oldest && reached.insert(node.sequence, node).is_none() {
                unvisited.extend(node.inputs.iter().flatten().map(|edge| &*edge.node));
            }
        }
        for (sequence, node) in reached {
            if node.inputs.iter().flatten().any(|edge| scope.includes(edge)) {
                scope.needed_nodes.insert(sequence);
            }
        }
        scope
    }

    fn includes(&self, edge: &Edge) -> bool {
        self.inputs.contains(&edge.key()) || self.needed_nodes.contains(&edge.node.sequence)
    }
}

/// Where an op's `backward` puts the gradients of its inputs.
pub(crate) struct Sink<'a> {
    pub(super) node: &'a Node,
    pub(super) scope: Option<&'a Scope>,
    pub(super) frontier: &'a mut Frontier,
}

impl<'a> Sink<'a> {
    pub(super) fn edge(&self, input: usize) -> Option<&'a Edge> {
        self.node.inputs[input].as_ref().filter(|edge| self.scope.is_none_or(|scope| scope.includes(edge)))
    }

    fn tracked(&self, input: usize) -> &'a Output {
        self.node.inputs[input].as_ref().expect("this input needs a gradient").target()
    }

    /// The sizes of an input. Like the next two, it panics unless that input [needs a gradient](Self::wants).
    pub(crate) fn input_sizes(&self, input: usize) -> Sizes {
        self.tracked(input).sizes
    }

    pub(crate) fn input_dtype(&self, input: usize) -> DType {
        self.tracked(input).dtype
    }

    pub(crate) fn input_device(&self, input: usize) -> Device {
        self.tracked(input).device
    }

    /// The number of inputs.
    pub(crate) fn inputs(&self) -> usize {
        self.node.inputs.len()
    }

    /// Whether this input's gradient is worth computing.
    pub(crate) fn wants(&self, input: usize) -> bool {
        self.edge(input).is_some()
    }

    /// Adds to an input's gradient. If the op broadcast that input, this sums over the repeats.
    pub(crate) fn accumulate(&mut self, input: usize, mut gradient: DynTensor) -> Result<()> {
        let Some(edge) = self.edge(input) else { return Ok(()) };
        if gradient.array.sizes() != &edge.target().sizes {
            gradient = gradient.sum_to(&edge.target().sizes)?;
        }
        debug_assert!(
            edge.target().matches_metadata(&gradient.array),
            "{} gave a gradient of {}",
            self.node.name,
            gradient.array
        );
        accumulate(self.frontier.slot(edge), gradient)
    }

    /// As [`accumulate`](Self::accumulate), computing the gradient only if it is wanted.
    pub(crate) fn accumulate_with(&mut self, input: usize, gradient: impl FnOnce() -> Result<DynTensor>) -> Result<()> {
        if self.wants(input) { self.accumulate(input, gradient()?) } else { Ok(()) }
    }

    /// The gradient of an input so far, for an op that adds to a part of it. Then `n` slices cost `n`, and not `n²`.
    pub(crate) fn grad_buffer(&mut self, input: usize) -> Result<&mut DynTensor> {
        let edge = self.edge(input).expect("this input needs a gradient");
        let Output { sizes, dtype, device, .. } = *edge.target();
        Ok(match self.frontier.slot(edge) {
            Some(total) => total,
            slot => slot.insert(DynTensor::untracked(Array::full(0, sizes, dtype, device)?)),
        })
    }
}
