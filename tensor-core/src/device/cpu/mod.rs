//! The CPU as a device.

mod backend;
mod kernels;
pub(crate) mod runtime;

pub(super) use backend::Cpu;
pub(crate) use kernels::elementwise::composition::{Composed, Composition};
pub(super) use kernels::elementwise::loops::Loops;
#[cfg(feature = "fft")]
pub(super) use kernels::fft::{fft, forget_plans};
pub use kernels::matmul::Bf16Instructions;
pub(super) use kernels::multi_tensor::UpdateLoops;
