//! The CUDA runtime: a GPU's memory, compiler, streams and graphs.

#[cfg(not(feature = "cuda"))]
mod absent;
mod bounds;
#[cfg(feature = "cuda")]
mod driver;
mod statistics;

#[cfg(not(feature = "cuda"))]
pub(crate) use absent::{Allocation, Capture, Event, Gpu};
pub(crate) use bounds::Bounds;
#[cfg(feature = "cuda")]
pub(crate) use driver::{
    Allocation, Capture, Convolution, Event, Function, Gemm, GemmEpilogue, Gpu, LaunchConfig, Matrices, Pass,
    check_not_forked,
};
#[cfg(all(feature = "cuda", feature = "distributed"))]
pub(crate) use driver::{Communicator, Enqueued, Nccl};
#[cfg(all(feature = "cuda", feature = "fft"))]
pub(crate) use driver::{FftProblem, FftType};
#[cfg(all(feature = "cuda", feature = "linalg"))]
pub(crate) use driver::{Items, SvdJob, Triangular};
pub use statistics::{Activity, MemoryStats};

use std::sync::atomic::AtomicBool;

/// Whether products of `f32` matrices may round their operands to TF32.
pub(crate) static ALLOW_TF32: AtomicBool = AtomicBool::new(false);

/// Whether convolutions may use cuDNN.
pub(crate) static CUDNN_ENABLED: AtomicBool = AtomicBool::new(true);
