//! Weights in blocks of 4 to 8 bits, as GGUF files hold them.
//!
//! A [`QuantizedMatrix`] is a type of its own, and not a dtype: it can multiply, look up rows and dequantise, and no
//! other op knows of it. [`Linear::quantize`](crate::nn::Linear::quantize) makes one from a layer, and with the feature
//! `gguf`, `io::Gguf` maps them from a file.
//!
//! ```
//! use tenshape::{nn::Linear, prelude::*, quantized::WeightFormat};
//!
//! let layer = Linear::<dim![64], dim![10]>::default();
//! let small = layer.quantize(WeightFormat::Q8_0)?;
//! assert_eq!(small.weight.nbytes(), 680);
//!
//! let x = randn![3, 64];
//! approx::assert_abs_diff_eq!(small.forward(&x), layer.forward(&x), epsilon = 0.05);
//! # Ok::<(), tenshape::Error>(())
//! ```

mod encode;
#[cfg(feature = "gguf")]
mod gguf;
mod linear;
mod matrix;

pub use self::{linear::QuantizedLinear, matrix::QuantizedMatrix};
pub use crate::device::WeightFormat;
