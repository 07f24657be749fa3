//! The same values in another dtype, device or order in memory.

use crate::{
    device::Device,
    dtype::DType,
    dyn_tensor::{DynTensor, attempt},
    error::Result,
};

impl DynTensor {
    /// The tensor on `device`. If it is there already, nothing is copied.
    #[track_caller]
    pub fn to(&self, device: Device) -> Result<Self> {
        let source = self.device();
        if device == source {
            return Ok(self.alias().into_view());
        }
        let array = attempt("to", &[self], || self.array.to(device))?;
        Ok(self.derive("ToCopyBackward0", array, &[], move |g, _| g.to(source)))
    }

    /// The values as `dtype`. Floats become integers by dropping the fraction, and integers wrap.
    #[track_caller]
    pub fn to_dtype(&self, dtype: DType) -> Result<Self> {
        let source = self.dtype();
        if dtype == source {
            return Ok(self.alias().into_view());
        }
        let array = attempt("to_dtype", &[self], || self.array.cast(dtype))?;
        if !dtype.is_floating_point() {
            return Ok(Self::untracked(array));
        }
        Ok(self.derive("ToCopyBackward0", array, &[], move |g, _| g.to_dtype(source)))
    }

    /// The tensor in row-major order with no gaps, copied only if it is not so already.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() {
            return Ok(self.alias().into_view());
        }
        let array = attempt("contiguous", &[self], || self.array.contiguous())?;
        Ok(self.derive("CloneBackward0", array, &[], |g, _| Ok(g)))
    }

    /// As [`to_dtype`](Self::to_dtype), but it leaves no second reference to the newest node, which can then be named.
    pub(super) fn into_dtype(self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self) } else { self.to_dtype(dtype) }
    }

    /// Halves as `f32`, so that an op composed of several others rounds only once.
    pub(super) fn widened(&self) -> Result<Self> {
        self.alias().into_dtype(if self.dtype().is_floating_point() { self.dtype().compute() } else { self.dtype() })
    }
}
