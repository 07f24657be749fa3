//! A tensor's own part in autograd: its place in the graph, its gradient, and what a write does to them.

use super::{
    AnyTensor, GradFn, GradOptions, Tick, Tracking,
    batched_backward::check_leaf_is_batched,
    engine::Frontier,
    graph::{Edge, Output, Role},
    is_grad_enabled,
    leaf::Leaf,
};
use crate::{
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure, error},
    seal::Seal,
};
use std::{
    fmt,
    ops::{Deref, DerefMut},
    sync::{MutexGuard, atomic::Ordering},
};

impl DynTensor {
    /// Whether ops on this tensor are recorded.
    #[inline]
    pub fn requires_grad(&self) -> bool {
        self.edge().is_some()
    }

    /// The tensor's place in the graph, if ops on it are recorded.
    #[inline]
    pub(super) fn edge(&self) -> Option<&Edge> {
        self.tracking.as_ref().filter(|tracking| tracking.role == Role::Tracked).map(|tracking| &tracking.edge)
    }

    /// Where the gradient is kept. A frozen tensor has that too.
    fn output(&self) -> Option<&Output> {
        self.tracking.as_ref().map(|tracking| tracking.edge.target())
    }

    /// `None` for the result of an op, and for a plain tensor.
    pub(crate) fn leaf(&self) -> Option<&Leaf> {
        self.output()?.leaf.as_deref()
    }

    /// Whether no recorded op made this tensor.
    pub fn is_leaf(&self) -> bool {
        self.tracking.as_ref().is_none_or(|tracking| tracking.edge.node.is_leaf())
    }

    /// The recorded op that made this tensor.
    pub fn grad_fn(&self) -> Option<GradFn> {
        self.tracking.as_ref().filter(|_| !self.is_leaf()).map(|tracking| GradFn(tracking.edge.node.name))
    }

    /// The sum of the gradients that backward passes have left here. To change it, use [`set_grad`](Self::set_grad).
    #[track_caller]
    pub fn grad(&self) -> Option<Self> {
        Some(self.output()?.grad().as_ref()?.alias().into_view())
    }

    /// The gradient, outside any graph.
    pub(crate) fn grad_values(&self) -> Option<Self> {
        Some(Self::untracked(self.output()?.grad().as_ref()?.array.clone()))
    }

    /// Replaces the gradient with a tensor of the same shape, dtype and device.
    pub fn set_grad(&self, gradient: Self) -> Result<()> {
        in_op("set_grad", &[self, &gradient], || {
            let output = self.output().ok_or_else(|| error!(Autograd, "the tensor tracks no gradient"))?;
            ensure!(gradient.size() == self.size(), Shape, "the gradient's shape must be the tensor's");
            self.check_compatible(&gradient)?;
            check_leaf_is_batched(output, gradient.array.levels())?;
            output.retains_grad.store(true, Ordering::Relaxed);
            output.leaf.iter().for_each(|leaf| leaf.note_gradient(Tick::now()));
            // A clone refers to the graph and to no tensor, so even the tensor's own values make no cycle here.
            let replaced = output.grad().replace(gradient.clone());
            drop(replaced);
            Ok(())
        })
    }

    /// Sets the gradient to `None`.
    pub fn zero_grad(&self) {
        drop(self.output().and_then(|output| output.grad().take()));
    }

    /// Locks the gradient's slot, so that the gradient can be written where it lies.
    pub(crate) fn lock_grad(&self) -> Option<MutexGuard<'_, Option<Self>>> {
        self.output().map(Output::grad)
    }

    /// The address of the gradient's slot, which tells whether two tensors share it.
    pub(crate) fn grad_slot(&self) -> Option<usize> {
        self.output().map(|output| std::ptr::from_ref(output).addr())
    }

    /// Has backward passes leave a gradient here, although this is not a leaf.
    pub fn retain_grad(&self) -> Result<()> {
        in_op("retain_grad", &[self], || {
            let Some(edge) = self.edge() else { bail!(Autograd, "the tensor tracks no gradient") };
            edge.target().retains_grad.store(true, Ordering::Relaxed);
            Ok(())
        })
    }

    /// The same values, outside any graph.
    #[inline]
    #[track_caller]
    pub fn detach(&self) -> Self {
        Self::untracked(self.array.clone()).into_view()
    }

    /// Lends the tensor for writes that are not recorded, as PyTorch's `.data` does.
    pub fn data_mut(&mut self) -> DataMut<'_, Self> {
        DataMut::new(self)
    }

    /// Adds the gradient of this one-element tensor to every leaf that it depends on, and frees the saved values.
    pub fn backward(&self) -> Result<()> {
        self.backward_using(None, GradOptions::new())
    }

    /// As [`backward`](Self::backward), for a tensor of any shape whose own gradient is `gradient`.
    pub fn backward_with(&self, gradient: &Self) -> Result<()> {
        self.backward_using(Some(gradient), GradOptions::new())
    }

    /// As [`backward`](Self::backward), with all of PyTorch's arguments.
    pub fn backward_using(&self, gradient: Option<&Self>, options: GradOptions) -> Result<()> {
        in_op("backward", &[self, gradient.unwrap_or(self)][..=usize::from(gradient.is_some())], || {
            let mut frontier = Frontier::new();
            frontier.seed(self, gradient, options)?;
            frontier.accumulate_into_leaves(options)
        })
    }

    /// Refuses a write that would turn a tracked leaf into the result of an op.
    #[inline]
    pub(crate) fn check_writable(&self) -> Result<()> {
        ensure!(
            !(self.requires_grad() && is_grad_enabled() && self.is_leaf()),
            Autograd,
            "cannot write to a leaf that requires a gradient; do it inside `no_grad` or through `data_mut`"
        );
        Ok(())
    }

    /// Ends an in-place op, whose result is `result`.
    #[inline]
    pub(crate) fn become_result(&mut self, result: Self) {
        self.array.assign(result.array);
        self.track_write(result.tracking);
    }

    /// Ends an op that keeps nothing of the old values, and so nothing of their history.
    pub(crate) fn overwrite_with(&mut self, result: Self) {
        if self.requires_grad() && !result.requires_grad() && is_grad_enabled() {
            self.tracking = None;
        }
        self.become_result(result);
    }

    /// Updates the tensor's place in the graph after a write, which the node `recorded` stands for if there is one.
    pub(crate) fn track_write(&mut self, recorded: Option<Tracking>) {
        if let Some(after) = recorded.filter(|after| after.role == Role::Tracked) {
            if self.edge().is_some_and(|before| before.target().retains_grad.load(Ordering::Relaxed)) {
                after.edge.target().retains_grad.store(true, Ordering::Relaxed);
            }
            self.tracking = Some(after);
            return;
        }
        let Some(Tracking { edge, role, .. }) = &self.tracking else { return };
        let (output, can_track) = (edge.target(), self.dtype().is_differentiable());
        if output.matches_metadata(&self.array) {
            output.leaf.iter().for_each(|leaf| leaf.note_write());
            if !output.levels().is_empty() {
                // The graph expects a gradient for each example, even if they now hold the same values.
                self.array = self.array.batched_along(output.levels());
            }
        } else {
            // No gradient of the old graph would fit, but it is still the same parameter.
            let leaf = output.leaf.as_ref().filter(|_| can_track);
            self.tracking = leaf.map(|leaf| Tracking::leaf(&self.array, *role, leaf.lineage));
        }
    }
}

/// A tensor lent out by `data_mut`. It tracks nothing until this is dropped.
///
/// ```
/// use tenshape::prelude::*;
///
/// let mut w = tensor![1.0, 2.0, requires_grad = true];
/// w.data_mut().mul_(10.0);
/// assert!(w.is_leaf() && w.requires_grad());
/// assert_eq!(w.to_vec(), [10.0, 20.0]);
/// ```
#[must_use]
pub struct DataMut<'a, T: AnyTensor> {
    tensor: &'a mut T,
    tracking: Option<Tracking>,
}

impl<'a, T: AnyTensor> DataMut<'a, T> {
    pub(crate) fn new(tensor: &'a mut T) -> Self {
        Self { tracking: tensor.untyped_mut(Seal).tracking.take(), tensor }
    }
}

impl<T: AnyTensor + fmt::Debug> fmt::Debug for DataMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensor.fmt(f)
    }
}

impl<T: AnyTensor> Deref for DataMut<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.tensor
    }
}

impl<T: AnyTensor> DerefMut for DataMut<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.tensor
    }
}

impl<T: AnyTensor> Drop for DataMut<'_, T> {
    fn drop(&mut self) {
        let tensor = self.tensor.untyped_mut(Seal);
        tensor.tracking = self.tracking.take();
        tensor.track_write(None);
    }
}
