//! Tensors that belong to a model but are not learnt.

use std::{
    fmt,
    marker::PhantomData,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::{
    part::{Found, FoundMut, Item, ItemMut, Part, Walker},
    start::is_skipping,
};
use crate::{DynTensor, Element, Shape, Tensor, catch::require};

/// A tensor that is saved and moved with its model, but not learnt, such as a running mean.
///
/// It can be set through `&self`, so that a `forward` which keeps statistics has the signature of any other.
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
    pub(super) slot: Slot,
    types: PhantomData<Tensor<S, T>>,
}

pub(crate) struct Slot {
    tensor: Mutex<DynTensor>,
    pub(super) saving: Saving,
}

/// A buffer's place in a checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Saving {
    Never,
    Always,
    /// It is saved. As PyTorch does for a count of batches, loading takes any dtype, or a file without it.
    AsCounter,
}

// A panic under the lock leaves a whole tensor there, so poison means nothing.
impl Slot {
    pub(super) fn lock(&self) -> MutexGuard<'_, DynTensor> {
        self.tensor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get_mut(&mut self) -> &mut DynTensor {
        self.tensor.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Shape, T: Element> Buffer<S, T> {
    /// A buffer that checkpoints hold.
    pub fn new(tensor: Tensor<S, T>) -> Self {
        Self { slot: Slot { tensor: Mutex::new(tensor.as_dyn().detach()), saving: Saving::Always }, types: PhantomData }
    }

    /// A buffer that moves with its model but that checkpoints leave out, such as a causal mask.
    ///
    /// Under [`skip_init`](super::skip_init) it panics if the tensor is tracked, since no load would fill it in.
    #[track_caller]
    pub fn non_persistent(tensor: Tensor<S, T>) -> Self {
        require!(
            !(is_skipping() && tensor.as_dyn().has_been_tracked()),
            Value,
            "non_persistent: `skip_init` leaves tracked tensors as zeros, and no checkpoint would fill this one in; \
             make it without `requires_grad`, or set the buffer after loading"
        );
        let mut buffer = Self::new(tensor);
        buffer.slot.saving = Saving::Never;
        buffer
    }

    /// The tensor. Nothing is copied. To change the buffer, use [`set`](Self::set).
    #[track_caller]
    pub fn get(&self) -> Tensor<S, T> {
        Tensor::trusted(self.slot.lock().snapshot().into_view())
    }

    /// Replaces the tensor with these values, outside any graph.
    pub fn set(&self, tensor: Tensor<S, T>) {
        *self.slot.lock() = tensor.as_dyn().detach();
    }
}

impl Buffer<(), i64> {
    /// A count that starts at 0, and that a checkpoint need not hold.
    pub(super) fn counter() -> Self {
        let mut buffer = Self::new(Tensor::scalar(0));
        buffer.slot.saving = Saving::AsCounter;
        buffer
    }
}

/// The clone is a buffer of its own: setting one leaves the other as it is.
impl<S, T> Clone for Buffer<S, T> {
    fn clone(&self) -> Self {
        Self { slot: Slot { tensor: Mutex::new(self.slot.lock().clone()), ..self.slot }, types: PhantomData }
    }
}

impl<S, T> fmt::Debug for Buffer<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Buffer").field(&*self.slot.lock()).finish()
    }
}

#[diagnostic::do_not_recommend]
impl<S, T> Part for Buffer<S, T> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        walker.found(Found::Buffer(&self.slot));
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        walker.found(FoundMut::Buffer(&mut self.slot));
    }
}
