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
    /// As [`uninit`](Self::uninit), on the GPU of this `number`.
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

    /// A range that holds all of these integers, if they are on a GPU and the host knows one.
    pub(crate) fn bounds(&self) -> Option<std::ops::RangeInclusive<i64>> {
        self.allocation()?.bounds()
    }

    /// Whether the [`bounds`](Self::bounds) show that all of these integers are in `0..size`.
    pub(crate) fn is_known_below(&self, size: usize) -> bool {
        self.bounds().is_some_and(|bounds| *bounds.start() >= 0 && (*bounds.end() as u64) < size as u64)
    }
}

#[cfg(feature = "cuda")]
impl Array {
    /// Where a kernel is to write the view `window`. Every write asks here, since it ends what was known of the values.
    pub(crate) fn address_to_write(&self, window: &Layout) -> u64 {
        // SAFETY: no bounds claim nothing.
        self.allocation().inspect(|allocation| unsafe { allocation.set_bounds(None) });
        self.start_of(window).addr() as u64
    }

    /// Keeps the `bounds`, if this array is its whole buffer and its dtype holds them.
    ///
    /// # Safety
    /// It repeats no element, and each is, or was converted from, an integer inside them. Kernels rely on that.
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
