//! The manual. Start with the [`tour`], or with [`pytorch`] if you know PyTorch.
//!
//! | Page | What it holds |
//! |---|---|
//! | [`tour`] | From a first tensor to a trained model |
//! | [`pytorch`] | PyTorch and tenshape side by side, each deliberate difference, accuracy and limits |
//! | [`shapes`] | The shape language: what is checked when, generic code, and how to read an error |
//! | [`autograd`] | Gradients, higher derivatives, and ops with gradients of their own |
//! | [`nn`] | Layers, modules, data, optimisers and checkpoints |
//! | [`science`] | Complex numbers, linear algebra, Fourier transforms and function transforms |
//! | [`interop`] | npy, npz, safetensors, PyTorch's files, serde, ndarray, NumPy and DLPack |
//! | [`quantized`] | Weights of 4 to 8 bits, and GGUF files |
//! | [`cuda`] | NVIDIA GPUs |
//! | [`distributed`] | Training on several processes and machines |

#[doc = include_str!("autograd.md")]
pub mod autograd {}

#[doc = include_str!("cuda.md")]
pub mod cuda {}

#[cfg(any(feature = "distributed", not(doctest)))]
#[doc = include_str!("distributed.md")]
pub mod distributed {}

#[doc = include_str!("interop.md")]
pub mod interop {}

#[doc = include_str!("nn.md")]
pub mod nn {}

#[doc = include_str!("pytorch.md")]
pub mod pytorch {}

#[cfg(any(feature = "gguf", not(doctest)))]
#[doc = include_str!("quantized.md")]
pub mod quantized {}

#[cfg(any(all(feature = "fft", feature = "linalg"), not(doctest)))]
#[doc = include_str!("science.md")]
pub mod science {}

#[doc = include_str!("shapes.md")]
pub mod shapes {}

#[doc = include_str!("tour.md")]
pub mod tour {}
