//! Tensors that belong to a model but are not learnt.

use std::{
    fmt,
    marker::PhantomData,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{
    default_init::is_skipping,
    part::{Found, FoundMut, Item, ItemMut, Part, Walker},
};
use crate::{DynTensor, Element, Shape, Tensor, catch::require};

/// A tensor that is saved and moved with its model, but not learnt, such as a running mean.
///
/// [`set`](Self::set) takes `&self`, so a `forward` that updates statistics can take `&self` like any other.
///
/// ```
/// use tenshape::{nn::{Buffer, Module}, prelude::*};
///
/// #[derive(Module)]
/// struct Counter {
///     calls: Buffer<shape![], i64>,
/// }
///
/// let counter = Counter { calls: Buffer::new(Tensor::scalar(0)) };
/// counter.calls.set(counter.calls.get() + 1);
/// assert_eq!(counter.state_dict()["calls"].item::<i64>()?, 1);
/// assert_eq!(counter.num_parameters(), 0);
/// # Ok::<(), tenshape::Error>(())
/// ```
pub struct Buffer<S, T = f32> {
    pub(super) state: BufferState,
    types: PhantomData<Tensor<S, T>>,
}

pub(crate) struct BufferState {
    tensor: Mutex<DynTensor>,
    pub(super) persistence: Persistence,
}

/// Whether a buffer is saved in checkpoints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Persistence {
    Never,
    Always,
    /// Saved, but loaded leniently: it may be missing or of any dtype, like PyTorch's `num_batches_tracked`.
    AsCounter,
}

// Poisoning is ignored, since the tensor is still valid after a panic under the lock.
impl BufferState {
    /// A buffer that is saved in checkpoints. `tensor` is not tracked.
    pub(crate) fn new(tensor: DynTensor) -> Self {
        Self { tensor: Mutex::new(tensor), persistence: Persistence::Always }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, DynTensor> {
        self.tensor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cfg(feature = "distributed")]
    pub(crate) fn is_saved(&self) -> bool {
        self.persistence != Persistence::Never
    }

    pub(crate) fn get_mut(&mut self) -> &mut DynTensor {
        self.tensor.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for BufferState {
    fn clone(&self) -> Self {
        Self { tensor: Mutex::new(self.lock().clone()), ..*self }
    }
}

impl<S: Shape, T: Element> Buffer<S, T> {
    /// Makes a buffer that is saved in checkpoints.
    pub fn new(tensor: Tensor<S, T>) -> Self {
        Self { state: BufferState::new(tensor.as_dyn().detach()), types: PhantomData }
    }

    /// Makes a buffer that moves with its model but is not saved in checkpoints, such as a causal mask.
    ///
    /// Under [`skip_init`](super::skip_init), it panics if `tensor` requires a gradient. Such a tensor was left
    /// uninitialised, and no checkpoint would fill it in.
    #[track_caller]
    pub fn non_persistent(tensor: Tensor<S, T>) -> Self {
        require!(
            !(is_skipping() && tensor.as_dyn().has_been_tracked()),
            Value,
            "non_persistent: `skip_init` leaves tracked tensors as zeros, and no checkpoint would fill this one in; \
             make it without `requires_grad`, or set the buffer after loading"
        );
        let mut buffer = Self::new(tensor);
        buffer.state.persistence = Persistence::Never;
        buffer
    }

    /// Returns the tensor, without copying it. To change the buffer, use [`set`](Self::set).
    #[track_caller]
    pub fn get(&self) -> Tensor<S, T> {
        Tensor::trusted(self.state.lock().snapshot().into_view())
    }

    /// Replaces the buffer's value with `tensor`, detached from any graph.
    pub fn set(&self, tensor: Tensor<S, T>) {
        *self.state.lock() = tensor.as_dyn().detach();
    }
}

impl Buffer<(), i64> {
    /// A counter that starts at 0, and that a checkpoint may omit.
    pub(super) fn counter() -> Self {
        let mut buffer = Self::new(Tensor::scalar(0));
        buffer.state.persistence = Persistence::AsCounter;
        buffer
    }
}

/// The clone is independent: setting one buffer does not change the other.
impl<S, T> Clone for Buffer<S, T> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), types: PhantomData }
    }
}

impl<S, T> fmt::Debug for Buffer<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Buffer").field(&*self.state.lock()).finish()
    }
}

#[diagnostic::do_not_recommend]
impl<S, T> Part for Buffer<S, T> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.found(Found::Buffer(&self.state));
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found(FoundMut::Buffer(&mut self.state));
    }
}
