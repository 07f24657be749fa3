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
//! Without the `.t()`, `cargo check` says:
//!
//! ```text
//! error[E0277]: cannot matrix-multiply shape `(Batch, Fixed<784>)` by shape `(Fixed<10>, Fixed<784>)`
//! ```
//!
//! - [`Tensor`] has its shape and dtype in its type. [`DynTensor`] has the same ops, checked at run time.
//! - [`shape!`] and [`Dim`] describe the sizes: fixed, named, or any `usize`.
//! - The macros make tensors, and are the ops whose arguments are sizes, such as [`view!`] and [`slice!`].
//! - [`nn`] and [`optim`] hold layers and optimisers, and [`fuse!`] makes one pass over memory of a whole formula.
//! - [`shapes`] holds the bounds for code that is generic over rank.

pub use tenshape_core::*;

/// The version of this crate.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What most programs need: `use tenshape::prelude::*;`.
///
/// It leaves out `std::ops::Add` and its kin on purpose. With that trait in scope, `x.add(&y)` moves `x`.
pub mod prelude {
    pub use tenshape_core::{
        DType, Device, Dim, DynTensor, Element, Float, IndexRead, IndexWrite, Integer, Numeric, Shape, Tensor, bf16,
        cuda, f16, manual_seed, no_grad,
    };
    pub use tenshape_core::{
        arange, axes, cat, chunk, constant_pad_nd, diagonal, dim, dims, einsum, empty, empty_like, expand, eye, full,
        full_like, fuse, linspace, narrow, normal, ones, ones_like, permute, rand, rand_like, randint, randint_like,
        randn, randn_like, randperm, rearrange, repeat, reshape, shape, size, slice, split, stack, tensor, topk,
        unflatten, view, zeros, zeros_like,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/nn.md")]
struct NnManual;
