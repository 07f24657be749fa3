//! An NVIDIA GPU as a device. Nothing outside this folder names cudarc.

pub mod api;
#[cfg(feature = "cuda")]
mod backend;
mod graph;
#[cfg(feature = "cuda")]
mod kernels;
pub(crate) mod runtime;

#[cfg(all(feature = "cuda", feature = "fft"))]
pub(super) use kernels::fft::fft;
#[cfg(feature = "cuda")]
pub(super) use kernels::transfer::transfer;

#[cfg(not(feature = "cuda"))]
pub(super) fn transfer(_: &super::Array, _: super::Device) -> crate::Result<super::Array> {
    unreachable!("without the feature `cuda`, only one device is available")
}
