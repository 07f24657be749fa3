//! PyTorch's tensors for Rust, where a wrong shape is a compile error that a person can read.
//!
//! ```
//! use tenshape::prelude::*;
//!
//! dims!(Batch);
//!
//! let x = randn![Batch(8), 784];
//! let weight = randn![10, 784, requires_grad = true];
//! let scores: Tensor<shape![Batch, 10]> = x.matmul(&weight.t());
//! scores.square().mean().backward();
//! assert_eq!(weight.grad().unwrap().size(), [10, 784]);
//! ```
//!
//! Without the `.t()` it does not compile, and the error gives both shapes.
//!
//! | To | See |
//! |---|---|
//! | Start | The [tour](guide::tour), [Coming from PyTorch](guide::pytorch), and the rest of the [`guide`] |
//! | Find an op | The methods of [`Tensor`], and the [macros](#macros) for those whose arguments are sizes |
//! | Write a shape | [`shape!`], [`dims!`] and [the shape language](guide::shapes) |
//! | Work with shapes that only run time knows | [`DynTensor`] |
//! | Build and train a model | [`nn`], [`optim`], [`data`] and [`autograd`] |
//! | Get a Jacobian, or a gradient for each example | [`func`] |
//! | Find what is slow, or takes the memory | [`profiler`] |
//!
//! # Features
//!
//! | Feature | Gives |
//! |---|---|
//! | `npy` and `safetensors`, the defaults, and `npz` and `pytorch` | [Files](guide::interop#files) |
//! | `ndarray`, `python`, `serde` | [Tensors to and from other libraries](guide::interop) |
//! | `fft` | Fourier transforms and windows, in the module of that name |
//! | `linalg` | Solving and factoring matrices, in the module of that name |
//! | `quantized`, `gguf` | [Quantised weights, and GGUF files](guide::quantized) |
//! | `cuda` | [NVIDIA GPUs](guide::cuda) |
//! | `distributed` | [Several processes](guide::distributed), over MPI and NCCL |

pub mod guide;

pub use tenshape_core::*;

// Rustdoc would copy every page of the next two modules through the glob, unless modules of this crate shadow them.
#[cfg(doc)]
mod __private {}

/// The `typenum` crate, whose numbers [`shapes::FromTypenum`] and [`shapes::ToTypenum`] convert.
pub mod typenum {
    #[doc(no_inline)]
    pub use tenshape_core::typenum::*;
}

/// The version of this crate.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What most programs need: `use tenshape::prelude::*;`.
///
/// It deliberately leaves out `std::ops::Add` and the other operator traits. With `Add` in scope, `x.add(&y)` moves
/// `x`.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        AlongAxis, Complex, DType, Device, Dim, DynTensor, Element, Float, IndexRead, IndexWrite, Integer, Numeric,
        Shape, Tensor, Unfold, bf16, cuda, f16, manual_seed, no_grad,
    };
    #[doc(no_inline)]
    pub use crate::{
        arange, axes, cat, chunk, constant_pad_nd, diagonal, dim, dims, einsum, empty, empty_like, expand, eye, full,
        full_like, fuse, linspace, logspace, narrow, normal, ones, ones_like, pad, permute, rand, rand_like, randint,
        randint_like, randn, randn_like, randperm, rearrange, repeat, reshape, shape, size, slice, split, stack,
        tensor, topk, unbind, unflatten, view, zeros, zeros_like,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
