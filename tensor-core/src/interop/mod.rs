//! Tensors to and from other libraries, each behind its feature.

#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "serde")]
mod serde;
#[cfg(test)]
mod tests;

#[cfg(feature = "ndarray")]
pub use self::ndarray::NdarrayShape;

#[cfg(any(feature = "ndarray", feature = "python"))]
impl crate::DynTensor {
    /// Checks that another library may have the elements. It would know nothing of the graph, or of a GPU.
    fn check_lendable(&self) -> crate::Result<()> {
        use crate::error::ensure;
        ensure!(!self.requires_grad(), Autograd, "the tensor tracks gradients; call `detach` first");
        ensure!(self.device() == crate::Device::Cpu, Device, "the tensor is not on the CPU; move it with `to`");
        Ok(())
    }
}
