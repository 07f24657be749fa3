//! Safe ways to copy, convert and write arrays. Copy on write happens here.

use crate::{
    catch::OrPanic,
    device::{Array, Backend, Device, Input},
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes},
};

impl Array {
    /// A new array in the dense `layout`, holding `source` broadcast and converted.
    pub(crate) fn filled(source: Input<'_>, layout: Layout, dtype: DType, device: Device) -> Result<Self> {
        // SAFETY: the array is new, and the copy writes all of it.
        unsafe {
            let out = Self::uninit(layout, dtype, device)?;
            device.backend().copy(source, &out, out.layout())?;
            Ok(out)
        }
    }

    /// Joins arrays of one dtype whose sizes are `sizes`, except that along `axis` they add up to it.
    pub(crate) fn concatenate(parts: &[&Self], axis: usize, sizes: Sizes) -> Result<Self> {
        assert_eq!(parts.iter().map(|part| part.sizes()[axis]).sum::<usize>(), sizes[axis]);
        let device = parts[0].device();
        // SAFETY: the array is new, and the windows cover it, as just checked.
        unsafe {
            let out = Self::uninit(Layout::contiguous(sizes), parts[0].dtype(), device)?;
            device.backend().concatenate(parts, axis, &out)?;
            Ok(out)
        }
    }

    /// In row-major order as `dtype`, copied only if it is not so already.
    pub(crate) fn contiguous_as(&self, dtype: DType) -> Result<Self> {
        if self.layout().is_contiguous() && self.dtype() == dtype {
            return Ok(self.clone());
        }
        Self::filled(Input::Array(self), Layout::contiguous(*self.sizes()), dtype, self.device())
    }

    pub(crate) fn contiguous(&self) -> Result<Self> {
        self.contiguous_as(self.dtype())
    }

    /// As `dtype`, in whatever layout is cheapest.
    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self.clone());
        }
        Self::filled(Input::Array(self), self.layout().packed(), dtype, self.device())
    }

    /// On `device`, with a dense layout's order of axes.
    pub(crate) fn to(&self, device: Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        device.check_available()?;
        let dense = if self.layout().is_dense() { self.clone() } else { self.contiguous()? };
        // SAFETY: the array is new, and the transfer writes all of it.
        unsafe {
            let out = Self::uninit(dense.layout().packed(), self.dtype(), device)?;
            #[cfg(feature = "cuda")]
            if out.numel() > 0 {
                crate::device::cuda::transfer(&dense, &out)?;
            }
            Ok(out)
        }
    }

    /// In row-major order in main memory, where [`as_slice`](Self::as_slice) can read it.
    pub(crate) fn readable(&self) -> Result<Self> {
        let array = self.contiguous()?;
        if array.device() == Device::Cpu { Ok(array) } else { array.to(Device::Cpu) }
    }

    /// Under new sizes with the same element count, copied only if the strides require it.
    pub(crate) fn reshape(&self, sizes: Sizes) -> Result<Self> {
        if *self.sizes() == sizes {
            return Ok(self.clone());
        }
        match self.layout().reshape(sizes) {
            Some(layout) => Ok(self.view(|_| layout)),
            None => self.contiguous()?.reshape(sizes),
        }
    }

    /// Whether a kernel may overwrite the elements where they are. A small part moves out, and so frees the rest.
    #[inline]
    pub(crate) fn is_writable(&mut self) -> bool {
        self.is_unshared() && self.layout().is_dense() && !self.is_small_part()
    }

    /// Moves the elements to a buffer of their own, unless they [are writable](Self::is_writable) already.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        debug_assert!(!self.writes_through(), "a copy would cut the array off from the memory that it shares");
        if !self.is_writable() {
            *self = Self::filled(Input::Array(self), Layout::contiguous(*self.sizes()), self.dtype(), self.device())?;
        }
        Ok(())
    }

    /// As [`make_writable`](Self::make_writable), for a library that can write to a layout with gaps and flips.
    #[cfg(any(feature = "ndarray", feature = "python"))]
    pub(crate) fn make_exclusive(&mut self) -> Result<()> {
        if self.is_unshared() && self.layout().repeats_nothing() { Ok(()) } else { self.make_writable() }
    }

    /// Writes `source` into a view that repeats no element. No other array changes, unless this one writes through.
    pub(crate) fn write(&mut self, window: impl FnOnce(&Layout) -> Layout, source: Input<'_>) -> Result<()> {
        match source {
            _ if !self.writes_through() => self.make_writable()?,
            Input::Array(source) if source.may_overlap(self) => {
                return self.write(window, Input::Array(&source.snapshot()?));
            }
            _ => {}
        }
        // SAFETY: the buffer is now unshared, or is foreign memory that repeats no element. `source` is not in it.
        unsafe { self.device().backend().copy(source, self, &window(self.layout())) }
    }

    /// Takes on the values of an in-place op's `result`, which has the same dtype.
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

    /// The values as they are now. Foreign memory may change at any time, so it is copied.
    #[inline]
    pub(crate) fn snapshot(&self) -> Result<Self> {
        if self.is_foreign() { self.copy_distinct() } else { Ok(self.clone()) }
    }

    /// A [`snapshot`](Self::snapshot) that keeps little more memory alive than it needs.
    #[inline]
    pub(crate) fn independent(&self) -> Result<Self> {
        if self.is_small_part() { self.copy_distinct() } else { self.snapshot() }
    }

    /// As [`snapshot`](Self::snapshot), where no error can be returned: it panics if memory runs out.
    #[inline]
    pub(crate) fn snapshot_or_panic(&self) -> Self {
        self.snapshot().or_panic()
    }

    /// A copy in which the elements that an expanded array repeats stand once.
    #[cold]
    pub(crate) fn copy_distinct(&self) -> Result<Self> {
        let distinct = self.view(Layout::unexpanded);
        let copy = Self::filled(Input::Array(&distinct), distinct.layout().packed(), self.dtype(), self.device())?;
        Ok(if copy.sizes() == self.sizes() { copy } else { copy.view(|layout| layout.expand(*self.sizes())) })
    }
}

/// [`Backend::concatenate`], as one copy for each part.
pub(crate) unsafe fn copy_parts(
    backend: &(impl Backend + ?Sized),
    parts: &[&Array],
    axis: usize,
    out: &Array,
) -> Result<()> {
    let mut start = 0;
    for part in parts {
        let length = part.sizes()[axis];
        // SAFETY: the caller's promise.
        unsafe { backend.copy(Input::Array(part), out, &out.layout().narrow(axis, start, length, 1))? };
        start += length;
    }
    Ok(())
}
