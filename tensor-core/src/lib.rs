//! The shape types and runtime of tenshape. Depend on `tenshape` instead.

pub mod autograd;
mod backend;
mod dtype;
mod dyn_tensor;
mod error;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod io;
mod layout;
mod ops;
mod scalar;
mod storage;

pub use autograd::no_grad;
pub use backend::cpu::threads::{get_num_threads, set_num_threads};
pub use dtype::{DType, Element, Float, Integer, Numeric, Scalar};
pub use dyn_tensor::DynTensor;
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use ops::{DynOperand, Generator, Index, manual_seed};
pub use storage::{Device, cuda};

/// For the project's own tests. It is not part of the API.
#[doc(hidden)]
pub mod __testing {
    pub use crate::backend::cpu::simd::InstructionSet;
}
