//! Safe functions that copy, convert and write arrays. Copy-on-write is implemented here.

use crate::{
    call_graph::indirectly,
    catch::OrPanic,
    device::{Array, Device, Input},
    dtype::{DType, Scalar},
    error::Result,
    layout::{Layout, MemoryFormat, Sizes, checked_sizes},
};

impl Array {
    /// Makes an array in `layout`, which must be dense, from `source`, broadcast and converted to `dtype`.
    pub(crate) fn filled(source: Input<'_>, layout: Layout, dtype: DType, device: Device) -> Result<Self> {
        if let Input::Array(source) = source
            && source.is_batched()
        {
            return indirectly(|| source.copy_examples(layout, dtype, device));
        }
        // SAFETY: the array is new, and the copy writes all of it.
        unsafe {
            let out = Self::uninit(layout, dtype, device)?;
            out.copy_from(source, out.layout())?;
            Ok(out)
        }
    }

    /// Broadcasts and converts `source` into the view `window`. Complex numbers do not convert to real ones.
    ///
    /// # Safety
    /// Nothing else uses the buffer, and `window` reaches no element twice.
    #[inline]
    pub(crate) unsafe fn copy_from(&self, source: Input<'_>, window: &Layout) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype().is_complex() || matches!(source, Input::Array(array) if array.dtype().is_complex()) {
                true => indirectly(|| self.copy_complex(source, window)),
                false => self.device().backend().copy(source, self, window),
            }
        }
    }

    /// A new contiguous array with `value` everywhere.
    pub(crate) fn full(value: impl Into<Scalar>, sizes: Sizes, dtype: DType, device: Device) -> Result<Self> {
        Self::filled(Input::Scalar(value.into()), Layout::contiguous(sizes), dtype, device)
    }

    /// Allocates a contiguous row of `width` elements for each row of this array, in the same order in memory.
    ///
    /// # Safety
    /// Every element must be written before any is read.
    pub(crate) unsafe fn uninit_rows(&self, width: usize) -> Result<Self> {
        let (layout, last) = (self.layout(), self.layout().rank() - 1);
        let is_broadcast = layout.unexpanded().numel() < layout.numel();
        let order = if is_broadcast { (0..=last).collect() } else { layout.memory_order() };
        let order: Sizes = order.into_iter().filter(|&axis| axis != last).chain([last]).collect();
        let sizes: Sizes = order.iter().map(|&axis| if axis == last { width } else { self.sizes()[axis] }).collect();
        // SAFETY: the caller's promise.
        unsafe {
            Self::uninit(Layout::contiguous(checked_sizes(&sizes)?).unpermute(&order), self.dtype(), self.device())
        }
    }

    /// Returns the array as contiguous `dtype`, copying it only if needed.
    pub(crate) fn contiguous_as(&self, dtype: DType) -> Result<Self> {
        if self.layout().is_contiguous() && self.dtype() == dtype {
            return Ok(self.clone());
        }
        Self::filled(Input::Array(self), Layout::contiguous(*self.sizes()), dtype, self.device())
    }

    pub(crate) fn contiguous(&self) -> Result<Self> {
        self.contiguous_as(self.dtype())
    }

    /// Returns the array dense in `format`, copying it only if needed.
    pub(crate) fn to_format(&self, format: MemoryFormat) -> Result<Self> {
        if format.matches(self.layout()) {
            return Ok(self.clone());
        }
        Self::filled(Input::Array(self), format.layout(*self.sizes()), self.dtype(), self.device())
    }

    /// Converts to `dtype`, in whichever layout is cheapest.
    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self.clone());
        }
        Self::filled(Input::Array(self), self.layout().packed(), dtype, self.device())
    }

    /// Moves to `device`. A dense array keeps its order of axes in memory.
    pub(crate) fn to(&self, device: Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        device.check_available()?;
        if self.is_batched() {
            return Ok(self.reveal(self.levels())?.to(device)?.hide(self.levels()));
        }
        let dense = if self.layout().is_dense() { self.clone() } else { self.contiguous()? };
        crate::device::cuda::transfer(&dense, device)
    }

    /// Returns the array contiguous and on the CPU, where [`as_slice`](Self::as_slice) can read it.
    pub(crate) fn readable(&self) -> Result<Self> {
        self.check_unbatched()?;
        let array = self.contiguous()?;
        if array.device() == Device::Cpu { Ok(array) } else { array.to(Device::Cpu) }
    }

    /// Reshapes to `sizes`, which must have the same element count. Copies only if the strides require it.
    pub(crate) fn reshape(&self, sizes: Sizes) -> Result<Self> {
        if *self.sizes() == sizes {
            return Ok(self.clone());
        }
        match self.layout().reshape(sizes) {
            Some(layout) => Ok(self.view(|_| layout)),
            None => self.contiguous()?.reshape(sizes),
        }
    }

    /// Whether a kernel may overwrite the elements in place. A small slice of a large buffer is not writable, so that a
    /// write copies it and lets the buffer be freed.
    #[inline]
    pub(crate) fn is_writable(&mut self) -> bool {
        self.is_unshared() && self.layout().is_dense() && !self.is_small_part()
    }

    /// Copies the elements to a new buffer, unless they [are writable](Self::is_writable) already.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        debug_assert!(!self.writes_through(), "a copy would cut the array off from the memory that it shares");
        if !self.is_writable() {
            *self = Self::filled(Input::Array(self), Layout::contiguous(*self.sizes()), self.dtype(), self.device())?;
        }
        Ok(())
    }

    /// Whether the elements lie as those of the dense `layout` do, which has the same sizes, apart from the offset.
    pub(crate) fn has_strides_of(&self, layout: &Layout) -> bool {
        let strides = self.layout().strides().iter().zip(layout.strides());
        strides.zip(layout.sizes()).all(|((own, other), &size)| own == other || size <= 1)
    }

    /// Like [`make_writable`](Self::make_writable), but keeps a layout that has gaps or negative strides.
    #[cfg(any(feature = "ndarray", feature = "python"))]
    pub(crate) fn make_exclusive(&mut self) -> Result<()> {
        if self.is_unshared() && self.layout().is_non_overlapping() { Ok(()) } else { self.make_writable() }
    }

    /// Writes `source` into the view `window`, which must not overlap itself. No other array changes, unless this one
    /// writes through to foreign memory.
    pub(crate) fn write(&mut self, window: impl FnOnce(&Layout) -> Layout, source: Input<'_>) -> Result<()> {
        match source {
            _ if !self.writes_through() => self.make_writable()?,
            Input::Array(source) if source.may_overlap(self) => {
                return self.write(window, Input::Array(&source.snapshot()?));
            }
            _ => {}
        }
        // SAFETY: the buffer is now unshared, or is foreign memory that repeats no element. `source` is not in it.
        unsafe { self.copy_from(source, &window(self.layout())) }
    }

    /// Stores `result`, the result of an in-place op, in `self`. Both must have the same dtype.
    #[inline]
    pub(crate) fn assign(&mut self, result: Self) {
        if self.writes_through() { self.assign_through(&result) } else { *self = result }
    }

    #[cold]
    fn assign_through(&mut self, result: &Self) {
        // The op may have written here already, or have changed only the layout, as `t_` does.
        if !self.follow(result) {
            self.write(|layout| *layout, Input::Array(result)).expect("a new result needs no copy to be read");
        }
    }

    /// Returns an array that keeps the current values. Foreign memory may change at any time, so it is copied.
    #[inline]
    pub(crate) fn snapshot(&self) -> Result<Self> {
        if self.is_foreign() { self.copy_distinct() } else { Ok(self.clone()) }
    }

    /// Like [`snapshot`](Self::snapshot), but also copies a small slice, so that it does not keep a large buffer alive.
    #[inline]
    pub(crate) fn independent(&self) -> Result<Self> {
        if self.is_small_part() { self.copy_distinct() } else { self.snapshot() }
    }

    /// Like [`snapshot`](Self::snapshot), for callers that cannot return an error. Panics if memory runs out.
    #[inline]
    pub(crate) fn snapshot_or_panic(&self) -> Self {
        self.snapshot().or_panic()
    }

    /// Copies the array without materialising its broadcast axes.
    #[cold]
    pub(crate) fn copy_distinct(&self) -> Result<Self> {
        let distinct = self.view(Layout::unexpanded);
        let copy = Self::filled(Input::Array(&distinct), distinct.layout().packed(), self.dtype(), self.device())?;
        Ok(if copy.sizes() == self.sizes() { copy } else { copy.view(|layout| layout.expand(*self.sizes())) })
    }
}
