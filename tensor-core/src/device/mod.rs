//! Devices: their memory, the arrays that share it, and the kernels that run on them.
//!
//! [`cpu`] and [`cuda`] each have a `runtime`, which knows no op and no array, and `kernels`, which implement
//! the primitives of [`Backend`] and any of the [`FastPaths`].

mod array;
mod attention;
mod backend;
mod canonical;
pub(crate) mod cpu;
mod ctc;
pub(crate) mod cuda;
mod epilogue;
mod fast_paths;
#[cfg(feature = "fft")]
mod fft;
mod formula;
mod fused;
mod grid_sample;
mod id;
#[cfg(feature = "linalg")]
mod linalg;
mod lines;
mod norm;
mod parameters;
#[cfg(feature = "quantized")]
mod quantized;
mod recurrence;
mod resample;
mod rotary;
#[cfg(feature = "python")]
mod sharing;
mod timer;
mod update_rule;
mod windows;

#[cfg(any(feature = "ndarray", feature = "python"))]
pub(crate) use array::Access;
pub use array::Randomness;
pub(crate) use array::{Array, HiddenAxes, Level, count_examples, unbatchable};
pub(crate) use attention::{Attention, AttentionOperands, AttentionSizes};
pub(crate) use backend::{Backend, Kernels};
#[cfg(feature = "distributed")]
pub(crate) use cpu::runtime::threads::limit_default_threads;
pub(crate) use cpu::{Composed, Composition};
pub(crate) use ctc::CtcLattice;
#[cfg(all(feature = "cuda", feature = "distributed"))]
pub(crate) use cuda::runtime::{Communicator, Enqueued, Nccl};
pub(crate) use epilogue::Epilogue;
pub use fast_paths::with_fast_paths;
pub(crate) use fast_paths::{FastPaths, Offer, fast_path, suspend_fast_paths};
#[cfg(feature = "fft")]
pub(crate) use fft::{Fft, FftKind};
pub(crate) use formula::Formula;
pub(crate) use fused::{Action, FusedKernel, FusedValue, MAX_FORMULA_OPERANDS, Operands};
pub(crate) use grid_sample::GridAxis;
pub use grid_sample::{GridPadding, GridSampleMode, GridSampleOptions};
pub use id::Device;
#[cfg(feature = "linalg")]
pub(crate) use linalg::{Eigh, Linalg, Lu, SingularVectors, Svd, Triangle};
pub(crate) use norm::{Grouping, Norm, NormGradients, NormSaved};
pub use parameters::Activation;
pub(crate) use parameters::{
    ComplexMap, CrossEntropy, CrossEntropyOperands, Distribution, Dropout, FusedActivation, Input, Reduction,
    ScatterMode, Sequence, SoftmaxKind, SparseMatrix,
};
#[cfg(feature = "quantized")]
pub use quantized::WeightFormat;
pub(crate) use recurrence::{Cell, Recurrence, RecurrentGradients, RecurrentOperands, RecurrentResults};
pub(crate) use resample::Band;
pub(crate) use rotary::Rotation;
#[cfg(feature = "python")]
pub(crate) use sharing::Sharing;
pub(crate) use timer::{GpuInterval, GpuTimer};
pub(crate) use update_rule::{Update, UpdateRule};
pub(crate) use windows::{Conv, Conv3d, PerSpatialAxis, Sliding, Windows};

/// Returns the memory of freed tensors to the system.
///
/// Buffers above 32 KiB are kept for reuse when their tensors are dropped, since fresh memory costs more than the op
/// that fills it. They never hold more than 512 MiB in all, nor on Linux more than a quarter of the memory that
/// tensors leave to the machine or the container. They are also given up if an allocation fails. A large tensor
/// may reuse a buffer of up to four times its size, while that leaves at most 128 MiB spare in all.
///
/// A GPU keeps all freed memory until an allocation fails, or until this is called.
///
/// ```
/// # use tenshape::prelude::*;
/// drop(zeros![1000, 1000]);
/// tenshape::empty_cache();
/// ```
pub fn empty_cache() {
    cpu::runtime::allocator::empty_cache();
    #[cfg(feature = "fft")]
    cpu::forget_plans();
    cuda::runtime::Gpu::trim_pools();
}
