//! Devices: their memory, the arrays that share it, and the kernels that run on them.
//!
//! [`cpu`] and [`cuda`] each have a `runtime`, which knows no op and no array, and `kernels`, which implement
//! [`Backend`].

mod array;
mod backend;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod epilogue;
mod formula;
mod fused;
mod id;
mod windows;

#[cfg(any(feature = "ndarray", feature = "python"))]
pub(crate) use array::Access;
pub(crate) use array::Array;
pub(crate) use backend::*;
pub use cpu::runtime::allocator::empty_cache;
pub(crate) use epilogue::Epilogue;
pub(crate) use formula::Formula;
pub(crate) use fused::{Action, FusedKernel, FusedValue, MAX_FORMULA_OPERANDS, Operands};
pub use id::Device;
pub(crate) use windows::{Conv2d, PoolOp, Sliding, Windows};
