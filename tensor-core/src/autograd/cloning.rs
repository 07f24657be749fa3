//! What `clone` and `deep_clone` make of a tensor's place in the graph.

use std::cell::Cell;

use super::{Arg, Op, Sink, Tracking, expect_tensors, graph::Role, leaf::Lineage, mode::with_flag};
use crate::{catch::OrPanic, device::Array, dyn_tensor::DynTensor, error::Result};

thread_local! {
    static IS_DEEP: Cell<bool> = const { Cell::new(false) };
}

/// Clones `value`, with a new leaf for each tracked tensor. Its own `Clone` finds them, in whatever field they are.
pub(crate) fn deep_clone<V: Clone>(value: &V) -> V {
    with_flag(&IS_DEEP, true, || value.clone())
}

/// PyTorch's `clone`: gradients flow through it to the original, except under [`no_grad`](crate::no_grad). The clone of
/// a tracked tensor is therefore no leaf. For one that learns by itself, use [`deep_clone`](DynTensor::deep_clone).
///
/// The two share memory until one is written. Memory that Python can write is copied at once, and so is a small part
/// of a large tensor, so that the clone does not keep the rest alive.
impl Clone for DynTensor {
    #[inline]
    fn clone(&self) -> Self {
        match &self.tracking {
            None => Self::untracked(self.array.independent().or_panic()),
            Some(tracking) if tracking.role == Role::Tracked && !IS_DEEP.get() => {
                let mut clone = self.recorded_clone().or_panic();
                if let Some(own) = &mut clone.tracking {
                    own.is_clone_of_leaf = tracking.is_clone_of_leaf || self.is_leaf();
                }
                clone
            }
            Some(tracking) => {
                let array = self.array.independent().or_panic();
                let lineage = if IS_DEEP.get() { Lineage::new() } else { tracking.lineage_of_copy() };
                Self { tracking: Some(Tracking::leaf(&array, tracking.role, lineage)), array }
            }
        }
    }
}

impl DynTensor {
    /// The same values, with no tie to this tensor: PyTorch's `copy.deepcopy`. If this is tracked, the result is a new
    /// leaf with no gradient, even under [`no_grad`](crate::no_grad).
    pub fn deep_clone(&self) -> Self {
        deep_clone(self)
    }

    /// The op alone, which returns its errors.
    #[inline]
    pub(super) fn recorded_clone(&self) -> Result<Self> {
        CloneOp.apply([self])
    }
}

/// The op that `clone` records.
struct CloneOp;

impl Op for CloneOp {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "CloneBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        x.array.independent()
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g)
    }
}
