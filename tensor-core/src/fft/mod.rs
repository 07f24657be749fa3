//! Fourier transforms, as in `torch.fft`, with the sizes of their results in the types. It needs the feature `fft`.
//!
//! ```
//! use tenshape::{Complex, fft, prelude::*};
//!
//! dims!(Batch);
//! let signal = randn![Batch(2), 512];
//! let spectrum: Tensor<shape![Batch, 257], Complex<f32>> = fft::rfft(&signal);
//! approx::assert_abs_diff_eq!(fft::irfft(&spectrum, dim![512]), signal, epsilon = 1e-5);
//! ```
//!
//! | Signal | Along the last axis | The last two | All |
//! |---|---|---|---|
//! | Any | [`fft()`], [`ifft`] | [`fft2`], [`ifft2`] | [`fftn`], [`ifftn`] |
//! | Real | [`rfft`], [`irfft`] | [`rfft2`], [`irfft2`] | [`rfftn`], [`irfftn`] |
//! | Hermitian | [`hfft`], [`ihfft`] | | |
//! | Cut into frames | [`stft`], [`istft`] | | |
//!
//! Each has a form such as [`rfft_using`] that takes PyTorch's other arguments, and each is a method of
//! [`DynTensor`](crate::DynTensor) too. They take `f32`, `f64` and their complex forms, of any length, and can be
//! differentiated any number of times. On a GPU they need cuFFT.
//!
//! The first transform of a length makes a plan for it. The CPU keeps the last 64 plans, or fewer if they are long, until
//! [`empty_cache`](crate::empty_cache).

mod assertions;
mod frequencies;
mod many_axes;
mod one_axis;
mod short_time;
mod windows;

pub use self::{frequencies::*, many_axes::*, one_axis::*, short_time::*, windows::*};
pub use crate::ops::fft::{Norm, StftOptions};
