//! The primitive kernels: the few that every device must have, since nothing else can express them.
//!
//! Every op's default is built from these, so it runs wherever they do. Kernels trust ops to have checked shapes,
//! dtypes and devices, and panic if they have not. They return an error only if memory runs out or the device fails.

use super::{
    Array, Device, Epilogue, Formula, FusedKernel, Input, Reduction, ScatterMode, Sequence, Update, UpdateRule, cpu,
};
use crate::{
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes},
};

/// Operands can have any strides, unless a method says otherwise. None is complex: ops pass views of the parts.
pub(crate) trait Backend {
    /// Computes `formula` in the type `compute` for each element of `out`. The operands broadcast, and have any dtype.
    ///
    /// # Safety
    /// `out` is dense, and nothing else uses its buffer, except as an operand with the very same layout.
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()>;

    /// Runs several formulas in one pass. Returns the kernel's sums, with one of `epilogues` applied to each.
    ///
    /// # Safety
    /// Each array that the kernel stores to meets the conditions on `out` in [`map`](Self::map), or is one part of a
    /// complex array that does.
    unsafe fn fuse(&self, kernel: &FusedKernel<'_>, epilogues: &[Epilogue]) -> Result<Vec<Array>>;

    /// Broadcasts and converts `source` into the view `window` of `out`.
    ///
    /// # Safety
    /// Nothing else uses `out`'s buffer, and `window` reaches no element twice.
    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()>;

    /// Reduces `x` over `axes`, to a result of `sizes`. `x` must not be empty.
    fn reduce(&self, reduction: Reduction, x: &Array, axes: AxisSet, sizes: Sizes, epilogue: Epilogue)
    -> Result<Array>;

    /// The running `reduction` along `axis`, in `i64` for integers and bools. `x` must not be empty.
    fn scan(&self, reduction: Reduction, x: &Array, axis: usize) -> Result<Array>;

    /// The positions of the first `count` elements of a stable sort along `axis`, in which NaN is the largest.
    /// `x` must not be empty, and `count` must not be 0.
    fn argsort(&self, x: &Array, axis: usize, count: usize, descending: bool) -> Result<Array>;

    /// Multiplies `[.., m, k]` by `[.., k, n]`. The leading sizes are equal, and no size is 0. The result's `dtype` is
    /// that of the operands, or `f32` for halves.
    fn matmul(&self, left: &Array, right: &Array, dtype: DType) -> Result<Array>;

    /// The `f32` values, `[rows, width]`, of a weight in blocks. It is contiguous and not empty.
    #[cfg(feature = "quantized")]
    fn dequantize(&self, format: super::WeightFormat, blocks: &Array, width: usize) -> Result<Array>;

    /// Returns an element of the `i64` array `index` that is not in `0..size`, if there is one.
    fn find_out_of_range(&self, index: &Array, size: usize) -> Result<Option<i64>>;

    /// `out[i][j] = x[index[i][j]][j]` for axis 0, and likewise for the others. The indices are in range.
    fn gather(&self, x: &Array, axis: usize, index: &Array) -> Result<Array>;

    /// The reverse of `gather`. `source` has the sizes of `index`. Writes to one place happen in the order of `index`.
    ///
    /// # Safety
    /// Nothing else uses `out`'s buffer, and the positions that `index` reaches in `out` do not overlap in memory.
    unsafe fn scatter(&self, write: ScatterMode, out: &Array, axis: usize, index: &Array, source: &Array)
    -> Result<()>;

    /// The row-major positions at which the `bool` array `mask` is true.
    fn nonzero(&self, mask: &Array) -> Result<Array>;

    /// A range or random numbers, in row-major order. `dtype` is `f32`, `f64` or `i64`.
    fn generate(&self, sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array>;

    /// Applies an optimiser's `rule` to each of `updates`, of which there is at least one, in one pass.
    ///
    /// # Safety
    /// Each has the state that the rule uses, and nothing else uses the buffers of its parameter and its state.
    unsafe fn update(&self, rule: &UpdateRule, updates: &[Update<'_>]) -> Result<()>;

    /// The L2 norm of all the elements of `arrays`, as an `f64` of rank 0, even if their squares overflow or underflow.
    /// There is at least one array. Each is dense, holds floats and is not empty.
    fn joint_norm(&self, arrays: &[&Array]) -> Result<Array>;

    /// Multiplies `arrays`, which are as for [`joint_norm`](Self::joint_norm), by an `f64` of rank 0, in one pass.
    ///
    /// # Safety
    /// Nothing else uses their buffers.
    unsafe fn scale_all(&self, arrays: &[&Array], factor: &Array) -> Result<()>;
}

/// A device's kernels, by their own type.
pub(crate) enum Kernels {
    Cpu(&'static cpu::Cpu),
    #[cfg(feature = "cuda")]
    Cuda(&'static super::cuda::runtime::Gpu),
}

impl Device {
    /// The kernels of a device that [is available](Self::check_available).
    #[inline]
    pub(super) fn kernels(self) -> Kernels {
        match self {
            Self::Cpu => Kernels::Cpu(&cpu::Cpu),
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => Kernels::Cuda(super::cuda::runtime::Gpu::opened(number).expect("a GPU stays open")),
            #[cfg(not(feature = "cuda"))]
            Self::Cuda(_) => unreachable!("no array can be made on {self}"),
        }
    }

    #[inline]
    pub(crate) fn backend(self) -> &'static dyn Backend {
        match self.kernels() {
            Kernels::Cpu(cpu) => cpu,
            #[cfg(feature = "cuda")]
            Kernels::Cuda(gpu) => gpu,
        }
    }
}
