//! The factorisations and Fourier transforms of tenshape on the CPU. Depend on `tenshape` instead.
//!
//! faer and rustfft are generic, so they are compiled in the crate that names their element types. Here that happens
//! once, beside the build of `tenshape-core`, and nothing public is generic.

#[cfg(feature = "fft")]
pub mod fft;
#[cfg(feature = "linalg")]
pub mod linalg;
