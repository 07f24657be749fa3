//! Safe ways to copy, convert and write arrays. Copy on write happens here.

use super::Input;
use crate::{
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes},
    storage::{Array, Device},
};

impl Array {
    /// A new array in the dense `layout`, holding `source` broadcast and converted.
    pub(crate) fn filled(source: Input<'_>, layout: Layout, dtype: DType, device: Device) -> Result<Self> {
        // SAFETY: the array is new, and the copy writes all of it.
        unsafe {
            let out = Self::uninit(layout, dtype, device)?;
            device.backend().copy(source, &out, out.layout());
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
            let mut start = 0;
            for part in parts {
                let length = part.sizes()[axis];
                device.backend().copy(Input::Array(part), &out, &out.layout().narrow(axis, start, length, 1));
                start += length;
            }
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

    /// Whether a kernel may overwrite the elements where they are.
    #[inline]
    pub(crate) fn is_writable(&mut self) -> bool {
        self.is_unshared() && self.layout().is_dense()
    }

    /// Moves the elements to a buffer of their own, unless they [are writable](Self::is_writable) already.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        if !self.is_writable() {
            *self = Self::filled(Input::Array(self), Layout::contiguous(*self.sizes()), self.dtype(), self.device())?;
        }
        Ok(())
    }

    /// Writes `source` into a view that repeats no element. No other array changes.
    pub(crate) fn write(&mut self, window: impl FnOnce(&Layout) -> Layout, source: Input<'_>) -> Result<()> {
        self.make_writable()?;
        // SAFETY: the buffer is now unshared, so `source` is not in it.
        unsafe { self.device().backend().copy(source, self, &window(self.layout())) };
        Ok(())
    }
}
