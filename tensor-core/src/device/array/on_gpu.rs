//! Arrays in a GPU's memory.

use super::{Access, Array, Owner};
use crate::{
    device::{
        Device,
        cuda::runtime::{Allocation, Gpu},
    },
    dtype::DType,
    error::{Result, bail},
    layout::Layout,
};

impl Array {
    /// [`uninit`](Self::uninit) for GPU `number`.
    pub(super) fn on_gpu(layout: Layout, dtype: DType, number: usize) -> Result<Self> {
        let (gpu, kind) = (Gpu::get(number)?, (dtype, Device::Cuda(number), Access::Own));
        if layout.numel() == 0 {
            return Ok(Self::new(layout, kind, Owner::Inline, None, super::ALIGNMENT));
        }
        let Some(allocation) = gpu.allocate(layout.numel().saturating_mul(dtype.itemsize()))? else {
            let (refusal, memory) = (super::out_of_memory(layout.sizes(), dtype), gpu.memory_stats()?);
            let (free, total, held) = (memory.free, memory.total, memory.allocated);
            bail!(OutOfMemory, "{refusal} on cuda:{number}: {free} of its {total} are free, and tensors hold {held}");
        };
        let buffer = allocation.address();
        Ok(Self::new(layout, kind, Owner::Gpu(Box::new(allocation)), Some(buffer), 0))
    }

    fn allocation(&self) -> Option<&Allocation> {
        if let Owner::Gpu(allocation) = &self.root().header().owner { Some(allocation) } else { None }
    }

    /// A range that contains every element, if this is an integer array on a GPU and the host knows one.
    pub(crate) fn bounds(&self) -> Option<std::ops::RangeInclusive<i64>> {
        self.allocation()?.bounds()
    }

    /// Whether the [`bounds`](Self::bounds) prove that every element is in `0..size`.
    pub(crate) fn is_known_below(&self, size: usize) -> bool {
        self.bounds().is_some_and(|bounds| *bounds.start() >= 0 && (*bounds.end() as u64) < size as u64)
    }
}

#[cfg(feature = "cuda")]
impl Array {
    /// The address at which a kernel writes the view `window`. Every write must call this, since it clears the bounds.
    pub(crate) fn address_to_write(&self, window: &Layout) -> u64 {
        // SAFETY: clearing the bounds is always sound.
        self.allocation().inspect(|allocation| unsafe { allocation.set_bounds(None) });
        self.start_of(window).addr() as u64
    }

    /// Records `bounds`, if this array covers its whole buffer and its dtype can represent them.
    ///
    /// # Safety
    /// The array must not overlap itself. Each element must be an integer in `bounds`, or have been converted from one.
    /// Kernels skip index checks because of this.
    pub(crate) unsafe fn note_bounds(&self, bounds: Option<std::ops::RangeInclusive<i64>>) {
        let (Some(allocation), Some(bounds), Some(held)) = (self.allocation(), bounds, self.dtype().integer_range())
        else {
            return;
        };
        let is_whole = allocation.bytes() == self.numel() * self.dtype().itemsize();
        if is_whole && held.contains(bounds.start()) && held.contains(bounds.end()) {
            // SAFETY: the caller's promise, and `address_to_write` resets them.
            unsafe { allocation.set_bounds(Some(bounds)) };
        }
    }
}
