//! Whether a tensor is tracked, frozen or plain, and what becomes of a parameter that is frozen, moved or stepped.

use std::sync::atomic::Ordering::Relaxed;

use super::{Tracking, enable_grad, graph::Role, leaf::Lineage};
use crate::{
    device::Device,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};

impl DynTensor {
    /// Tracks a leaf or freezes it. Only floats and complex numbers can be tracked.
    ///
    /// A frozen leaf keeps its gradient, and gets no more. Freezing the clone of a leaf cuts it off from the original.
    pub fn requires_grad_(&mut self, requires_grad: bool) -> Result<&mut Self> {
        in_op("requires_grad_", &[self], || {
            ensure!(
                !requires_grad || self.dtype().is_differentiable(),
                DType,
                "only floats and complex numbers can have gradients"
            );
            let can_stop = self.is_leaf() || self.is_clone_of_leaf();
            ensure!(requires_grad || can_stop, Autograd, "only a leaf can stop tracking; use `detach`");
            Ok(())
        })?;
        if requires_grad {
            self.set_role(Role::Tracked);
        } else if self.dtype().is_differentiable() {
            self.freeze();
        }
        Ok(self)
    }

    /// As [`requires_grad_`](Self::requires_grad_), by value, for a tensor that has no variable yet.
    pub fn with_requires_grad(mut self, requires_grad: bool) -> Result<Self> {
        self.requires_grad_(requires_grad)?;
        Ok(self)
    }

    /// Whether it has been neither tracked nor frozen.
    pub(crate) fn is_plain(&self) -> bool {
        self.tracking.is_none()
    }

    /// Whether it is tracked, or was until it was frozen.
    pub(crate) fn has_been_tracked(&self) -> bool {
        self.tracking.as_ref().is_some_and(|tracking| tracking.role != Role::Constant)
    }

    /// Whether it is the `clone` of a tracked leaf.
    pub(crate) fn is_clone_of_leaf(&self) -> bool {
        self.tracking.as_ref().is_some_and(|tracking| tracking.is_clone_of_leaf)
    }

    /// Stops the tracking of any tensor of floats. The result of an op becomes a leaf.
    pub(crate) fn freeze(&mut self) {
        self.set_role(if self.has_been_tracked() { Role::Frozen } else { Role::Constant });
    }

    fn set_role(&mut self, role: Role) {
        let Some(tracking) = &mut self.tracking else {
            return self.tracking = Some(Tracking::leaf(&self.array, role, Lineage::new()));
        };
        match &tracking.edge.target().leaf {
            None if role == Role::Tracked => {}
            None => *tracking = Tracking::leaf(&self.array, role, tracking.lineage_of_copy()),
            Some(_) if !tracking.shares_leaf() => tracking.set_role(role),
            // The leaf's own flag belongs to the original, which an alias must neither freeze nor unfreeze.
            Some(leaf) if role == Role::Tracked && leaf.is_frozen.load(Relaxed) => {
                *tracking = Tracking::leaf(&self.array, role, tracking.lineage_of_copy());
            }
            Some(_) => tracking.role = role,
        }
    }

    /// What takes this tensor's place when its model moves: the same parameter, with its gradient, on `device`.
    pub(crate) fn moved_as_parameter(&self, device: Device) -> Result<Self> {
        let (Some(tracking), Some(leaf)) = (&self.tracking, self.leaf()) else {
            // A clone stays one, so that an optimiser still refuses it.
            let mut moved = enable_grad(|| self.to(device))?;
            moved.tracking.iter_mut().for_each(|tracking| tracking.is_clone_of_leaf = self.is_clone_of_leaf());
            return Ok(moved);
        };
        let array = self.array.to(device)?;
        let moved = Tracking::leaf(&array, tracking.role, leaf.lineage);
        *moved.edge.target().grad() = self.grad_values().map(|gradient| gradient.to(device)).transpose()?;
        Ok(Self { array, tracking: Some(moved) })
    }

    /// The gradient that an optimiser is to use. A frozen leaf's gradient is used for at most one step. So a leaf that
    /// was frozen between `backward` and `step` is updated, as in PyTorch, but a stale gradient is never applied twice.
    pub(crate) fn gradient_to_step(&self) -> Option<Self> {
        let is_due =
            self.requires_grad() || !(self.leaf()?.is_stepped.load(Relaxed) || self.tracking.as_ref()?.shares_leaf());
        is_due.then(|| self.grad_values()).flatten()
    }

    /// Comes before an optimiser's update. An alias becomes a leaf of its own. Its original will not learn, so any
    /// later gradient for that is an error.
    pub(crate) fn begin_step(&mut self) {
        if let (Some(tracking), Some(leaf)) = (&self.tracking, self.leaf())
            && tracking.shares_leaf()
        {
            leaf.is_superseded.store(true, Relaxed);
            let own = Tracking::leaf(&self.array, tracking.role, Lineage::new());
            *own.edge.target().grad() = self.grad_values();
            self.tracking = Some(own);
        }
        self.tracking.iter_mut().for_each(|tracking| tracking.is_alias = false);
        self.leaf().inspect(|leaf| leaf.is_stepped.store(true, Relaxed));
    }
}

impl Tracking {
    /// The lineage of a new leaf that takes the values of this one, or of the leaf that this is a clone of.
    pub(super) fn lineage_of_copy(&self) -> Lineage {
        let mut edge = &self.edge;
        while self.is_clone_of_leaf
            && let [Some(input)] = &edge.node.inputs[..]
        {
            edge = input;
        }
        edge.target().leaf.as_ref().map_or_else(Lineage::new, |leaf| leaf.lineage.of_clone())
    }
}
