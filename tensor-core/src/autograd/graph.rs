//! The graph that ops record: a node for each op, and one for each leaf.

use super::{Sink, is_grad_enabled};
use crate::{
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, bail},
    layout::Sizes,
    storage::{Array, Device},
};
use smallvec::{SmallVec, smallvec};
use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering},
    },
};

/// The gradient of each output of a node, where one has arrived.
pub(super) type Gradients = SmallVec<[Option<DynTensor>; 1]>;

/// How an op turns the gradients of its outputs into those of its inputs, given the tensors that it saved.
pub(super) trait Rule: Send + Sync + 'static {
    fn backward(&self, gradients: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()>;
}

/// The rule of an op with one output.
impl<F: Fn(DynTensor, &[DynTensor], &mut Sink<'_>) -> Result<()> + Send + Sync + 'static> Rule for F {
    fn backward(&self, mut gradients: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        gradients[0].take().map_or(Ok(()), |gradient| self(gradient, saved, sink))
    }
}

pub(super) struct Node<R: ?Sized = dyn Rule> {
    pub(super) name: &'static str,
    /// Counts up as nodes are made, so every node has a higher one than its inputs.
    pub(super) sequence: u64,
    /// Empty for a leaf. These are the only references between nodes.
    pub(super) inputs: SmallVec<[Option<Edge>; 2]>,
    pub(super) outputs: SmallVec<[Output; 1]>,
    /// `None` if the op needs no values. The inner `None` once backward has released them.
    saved: Option<Mutex<Option<SavedValues>>>,
    pub(super) rule: R,
}

// A rule is only ever called through `&self`, so a panic cannot leave a node half changed.
impl<R: ?Sized> RefUnwindSafe for Node<R> {}
impl<R: ?Sized> UnwindSafe for Node<R> {}

/// One result of a node, and the slot for its gradient.
pub(super) struct Output {
    pub(super) sizes: Sizes,
    pub(super) dtype: DType,
    pub(super) device: Device,
    /// How many tensors stand for this output. The graph's own references do not count.
    holders: AtomicUsize,
    pub(super) retains_grad: AtomicBool,
    grad: Mutex<Option<DynTensor>>,
}

/// A reference to one output of a node.
#[derive(Clone)]
pub(super) struct Edge {
    pub(super) node: Arc<Node>,
    pub(super) output: usize,
}

/// A tensor's hold on its output in the graph.
pub(crate) struct Tracking(pub(super) Edge);

type SavedValues = SmallVec<[(Array, Origin); 2]>;

/// Where a saved value is in the graph. Holding the tensor itself would tie an output to its own node in a cycle.
#[derive(Clone, Copy)]
enum Origin {
    Constant,
    Input(usize),
    Output(usize),
}

impl Output {
    fn of(array: &Array) -> Self {
        Self {
            sizes: *array.sizes(),
            dtype: array.dtype(),
            device: array.device(),
            holders: AtomicUsize::new(0),
            retains_grad: AtomicBool::new(false),
            grad: Mutex::new(None),
        }
    }

    pub(super) fn describes(&self, array: &Array) -> bool {
        self.sizes == *array.sizes() && self.dtype == array.dtype() && self.device == array.device()
    }

    pub(super) fn holders(&self) -> usize {
        self.holders.load(Ordering::Relaxed)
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
    fn new(edge: Edge) -> Self {
        edge.target().holders.fetch_add(1, Ordering::Relaxed);
        Self(edge)
    }

    pub(super) fn leaf(array: &Array) -> Self {
        let mut leaf = DynTensor::untracked(array.clone());
        Recording { inputs: SmallVec::new(), saved: None }.finish("AccumulateGrad", &mut leaf, |_, _, _| Ok(()));
        let tracking = leaf.tracking.expect("just recorded");
        tracking.0.target().retains_grad.store(true, Ordering::Relaxed);
        tracking
    }
}

impl Clone for Tracking {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl Drop for Tracking {
    fn drop(&mut self) {
        // Nobody can read the gradient now. One made by `create_graph` refers back to this node, and would leak.
        let output = self.0.target();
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
        let mut saved = saved.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(values) = (if retain { saved.clone() } else { saved.take() }) else { return self.freed() };
        let edge = |origin| match origin {
            Origin::Input(input) if tracked => self.inputs[input].clone(),
            Origin::Output(output) if tracked => Some(Edge { node: self.clone(), output }),
            _ => None,
        };
        Ok(values
            .into_iter()
            .map(|(array, origin)| DynTensor { array, tracking: edge(origin).map(Tracking::new) })
            .collect())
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

/// With a loop, since dropping a long chain by recursion would overflow the stack.
impl<R: ?Sized> Drop for Node<R> {
    fn drop(&mut self) {
        if self.inputs.is_empty() {
            return;
        }
        let mut orphans: SmallVec<[Edge; 8]> = self.inputs.drain(..).flatten().collect();
        while let Some(mut edge) = orphans.pop() {
            if let Some(node) = Arc::get_mut(&mut edge.node) {
                orphans.extend(node.inputs.drain(..).flatten());
            }
        }
    }
}

/// A node in the making. It starts before the op runs, since an op may overwrite an operand that is not saved.
pub(crate) struct Recording {
    inputs: SmallVec<[Option<Edge>; 2]>,
    saved: Option<SavedValues>,
}

impl Recording {
    /// `None` if the op needs no node. A `None` among the inputs stands for a plain number.
    #[inline]
    pub(crate) fn start<'a>(inputs: impl Iterator<Item = Option<&'a DynTensor>> + Clone) -> Option<Self> {
        let trackings = inputs.map(|input| input?.tracking.as_ref());
        let is_needed = trackings.clone().any(|tracking| tracking.is_some()) && is_grad_enabled();
        is_needed.then(|| Self { inputs: trackings.map(|tracking| Some(tracking?.0.clone())).collect(), saved: None })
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
        let key = tensor.tracking.as_ref().map(|tracking| tracking.0.key());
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
        if let Some(node) = self.tracking.as_mut().and_then(|tracking| Arc::get_mut(&mut tracking.0.node)) {
            node.name = name;
        }
        self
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
