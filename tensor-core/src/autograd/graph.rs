//! The graph that ops record: a node for each op, and one for each leaf.

use super::{
    Sink,
    leaf::Leaf,
    recompute::recompute,
    saved::{Origin, Saved},
};
use crate::{
    device::{Array, Device, HiddenAxes, Level},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, bail},
    layout::Sizes,
};
use smallvec::SmallVec;
use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

/// The gradient of each output of a node, where one has arrived.
pub(crate) type Gradients = SmallVec<[Option<DynTensor>; 1]>;

/// The part of an [`Op`](super::Op) that the backward pass calls, as a trait object.
pub(super) trait Backward: Send + Sync + 'static {
    fn backward(&self, gradients: Gradients, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<()>;
}

/// A leaf has no op, and no input to pass a gradient to.
impl Backward for () {
    fn backward(&self, _: Gradients, _: &mut [DynTensor], _: &mut Sink<'_>) -> Result<()> {
        Ok(())
    }
}

impl Backward for Box<dyn Backward> {
    fn backward(&self, gradients: Gradients, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        (**self).backward(gradients, saved, sink)
    }
}

/// The size of a node's allocation, without its op.
pub(crate) const NODE_BYTES: usize = size_of::<Node<()>>() + 2 * size_of::<usize>();

pub(super) struct Node<O: ?Sized = dyn Backward> {
    pub(super) name: &'static str,
    /// Counts up as nodes are made, so every node has a higher one than its inputs.
    pub(super) sequence: u64,
    /// Empty for a leaf. These are the only references between nodes.
    pub(super) inputs: SmallVec<[Option<Edge>; 2]>,
    pub(super) outputs: SmallVec<[Output; 1]>,
    /// `None` if the op needs no values.
    pub(super) saved: Option<Saved>,
    pub(super) op: O,
}

// An op is only ever called through `&self`, so a panic cannot leave a node half changed.
impl<O: ?Sized> RefUnwindSafe for Node<O> {}
impl<O: ?Sized> UnwindSafe for Node<O> {}

/// One result of a node, and the slot for its gradient.
pub(super) struct Output {
    pub(super) sizes: Sizes,
    pub(super) dtype: DType,
    pub(super) device: Device,
    hidden_axes: Option<Arc<HiddenAxes>>,
    /// The number of live tensors that refer to this output. The graph's own references do not count.
    holders: AtomicUsize,
    pub(super) retains_grad: AtomicBool,
    grad: Mutex<Option<DynTensor>>,
    pub(super) leaf: Option<Box<Leaf>>,
}

/// A reference to one output of a node.
#[derive(Clone)]
pub(super) struct Edge {
    pub(super) node: Arc<Node>,
    pub(super) output: usize,
}

/// A tensor's reference to its place in the graph.
pub(crate) struct Tracking {
    pub(super) edge: Edge,
    pub(super) role: Role,
    /// Whether it came from an op that had nothing to do, such as `to` the same device, and shares its operand's place.
    pub(super) is_alias: bool,
    pub(super) is_clone_of_leaf: bool,
}

/// Whether ops on a tensor are recorded, and if not, why. Only a leaf can be other than tracked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Tracked,
    /// It has been tracked, and will be again when its model is unfrozen.
    Frozen,
    /// It was frozen without ever being tracked. Unfreezing its model skips it.
    Constant,
}

impl Output {
    #[inline]
    pub(super) fn of(array: &Array) -> Self {
        Self {
            sizes: *array.sizes(),
            dtype: array.dtype(),
            device: array.device(),
            hidden_axes: array.hidden_axes().cloned(),
            holders: AtomicUsize::new(0),
            retains_grad: AtomicBool::new(false),
            grad: Mutex::new(None),
            leaf: None,
        }
    }

    /// Those of the array that it was made for. All the outputs of a node have the same.
    #[inline]
    pub(super) fn levels(&self) -> &[Level] {
        self.hidden_axes.as_ref().map_or(&[], |axes| &axes.levels)
    }

    pub(super) fn matches_metadata(&self, array: &Array) -> bool {
        self.sizes == *array.sizes() && self.dtype == array.dtype() && self.device == array.device()
    }

    pub(super) fn holders(&self) -> usize {
        self.holders.load(Ordering::Relaxed)
    }

    /// Whether a backward pass is to leave its gradient here.
    pub(super) fn wants_grad(&self) -> bool {
        let is_frozen = self.leaf.as_ref().is_some_and(|leaf| leaf.is_frozen.load(Ordering::Relaxed));
        self.retains_grad.load(Ordering::Relaxed) && self.holders() > 0 && !is_frozen
    }

    pub(super) fn grad(&self) -> MutexGuard<'_, Option<DynTensor>> {
        self.grad.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Edge {
    pub(super) fn target(&self) -> &Output {
        &self.node.outputs[self.output]
    }

    /// Tells this output from every other.
    pub(super) fn key(&self) -> (u64, usize) {
        (self.node.sequence, self.output)
    }
}

impl Tracking {
    #[inline]
    pub(super) fn new(edge: Edge) -> Self {
        edge.target().holders.fetch_add(1, Ordering::Relaxed);
        Self { edge, role: Role::Tracked, is_alias: false, is_clone_of_leaf: false }
    }

    #[inline]
    pub(crate) fn alias(&self) -> Self {
        self.edge.target().holders.fetch_add(1, Ordering::Relaxed);
        Self { edge: self.edge.clone(), is_alias: true, ..*self }
    }

    /// Whether this is an alias, and some other tensor stands for the same leaf.
    pub(super) fn shares_leaf(&self) -> bool {
        self.is_alias && self.edge.node.is_leaf() && self.edge.target().holders() > 1
    }
}

impl Drop for Tracking {
    fn drop(&mut self) {
        // Nobody can read the gradient now. One made by `create_graph` refers back to this node, and would leak.
        let output = self.edge.target();
        if output.holders.fetch_sub(1, Ordering::AcqRel) == 1 && output.retains_grad.load(Ordering::Relaxed) {
            let unreadable = output.grad().take();
            drop(unreadable);
        }
    }
}

impl Node {
    pub(super) fn is_leaf(&self) -> bool {
        self.inputs.is_empty()
    }

    /// The tensors that the op saved. They are released unless `retain`, and back in the graph if `tracked`.
    pub(super) fn unpack(self: &Arc<Self>, retain: bool, tracked: bool) -> Result<SmallVec<[DynTensor; 2]>> {
        let Some(saved) = &self.saved else { return Ok(SmallVec::new()) };
        let Some(values) = saved.take(retain)? else { return self.freed() };
        let mut tensors = SmallVec::new();
        for (array, origin) in values {
            let (array, edge) = match origin {
                Origin::Recomputed(input, formula) => {
                    (recompute(&array, formula)?, self.inputs[usize::from(input)].clone().filter(|_| tracked))
                }
                Origin::Input(input) if tracked => (array, self.inputs[input].clone()),
                Origin::Argument(_) if tracked => (array, self.inputs[0].clone()),
                Origin::Output(output) if tracked => (array, Some(Edge { node: self.clone(), output })),
                _ => (array, None),
            };
            tensors.push(DynTensor { array, tracking: edge.map(|edge| Tracking::new(edge).alias()) });
        }
        Ok(tensors)
    }

    fn freed<T>(&self) -> Result<T> {
        bail!(
            Autograd,
            "an earlier backward pass freed the values that {} saved; run the forward pass again, or give the \
             earlier pass `GradOptions::new().retain_graph(true)`",
            self.name
        )
    }
}

impl<O: ?Sized> Drop for Node<O> {
    #[inline]
    fn drop(&mut self) {
        drop_edges(&mut self.inputs);
    }
}

/// Drops the nodes that only `edges` keep alive. It uses a loop, since recursion would overflow the stack.
fn drop_edges(edges: &mut [Option<Edge>]) {
    if edges.iter().all(Option::is_none) {
        return;
    }
    let mut orphans = SmallVec::<[Edge; 8]>::new();
    let adopt = |orphans: &mut SmallVec<_>, edges: &mut [Option<Edge>]| {
        edges.iter_mut().filter_map(Option::take).for_each(|edge| orphans.push(edge));
    };
    adopt(&mut orphans, edges);
    while let Some(mut edge) = orphans.pop() {
        if let Some(node) = Arc::get_mut(&mut edge.node) {
            adopt(&mut orphans, &mut node.inputs);
        }
    }
}

/// The op that made a tensor, as its `grad_fn` reports it. It prints as in PyTorch.
///
/// ```
/// use tenshape::prelude::*;
///
/// let y = ones![2, requires_grad = true] * 2.0;
/// assert_eq!(y.grad_fn().unwrap().to_string(), "<MulBackward0>");
/// ```
#[derive(Clone)]
pub struct GradFn(pub(super) &'static str);

impl GradFn {
    /// The op's name, such as `MulBackward0`.
    pub fn name(&self) -> &str {
        self.0
    }
}

impl fmt::Display for GradFn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.0)
    }
}

impl fmt::Debug for GradFn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
