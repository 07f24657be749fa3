//! An NVIDIA GPU as a device. Nothing outside this folder names cudarc.

pub mod api;
#[cfg(feature = "cuda")]
mod backend;
#[cfg(feature = "cuda")]
mod kernels;
pub(crate) mod runtime;

#[cfg(feature = "cuda")]
pub(super) use kernels::transfer::transfer;
