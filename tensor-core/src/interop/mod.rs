//! Tensors to and from other libraries, each behind its feature.

#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "serde")]
mod settings;

#[cfg(feature = "ndarray")]
pub use self::ndarray::NdarrayShape;

#[cfg(any(feature = "ndarray", feature = "python"))]
impl crate::DynTensor {
    /// Checks that the elements can be shared with another library, which knows nothing of autograd.
    fn check_detached(&self) -> crate::Result<()> {
        crate::error::ensure!(!self.requires_grad(), Autograd, "the tensor tracks gradients; call `detach` first");
        self.array.check_unbatched()
    }

    /// As [`check_detached`](Self::check_detached), for a library that knows nothing of GPUs either.
    fn check_shareable(&self) -> crate::Result<()> {
        self.check_detached()?;
        let is_on_cpu = self.device() == crate::Device::Cpu;
        crate::error::ensure!(is_on_cpu, Device, "the tensor is not on the CPU; move it with `to`");
        Ok(())
    }
}

/// Makes a tensor over memory that the caller can change, as NumPy can. It lets such memory be tested without Python.
///
/// # Safety
/// The elements must stay valid while `keeper` lives, and must not change during an op. If `writes_through`, they must
/// not overlap.
#[cfg(feature = "ndarray")]
pub unsafe fn foreign_tensor<T: crate::Element>(
    start: std::ptr::NonNull<T>,
    sizes: &[usize],
    strides: &[isize],
    writes_through: bool,
    keeper: impl std::any::Any + Send + Sync,
) -> crate::DynTensor {
    use crate::device::{Access, Array};
    let layout = crate::layout::Layout::imported(sizes.iter().copied().collect(), strides);
    let access = if writes_through { Access::WriteThrough } else { Access::ReadOnly };
    // SAFETY: the caller's promise.
    crate::DynTensor::untracked(unsafe {
        Array::foreign(start.cast(), layout, (T::DTYPE, crate::Device::Cpu), access, keeper)
    })
}
