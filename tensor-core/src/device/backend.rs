//! The kernels that a device must supply. Every op is built from these, so it runs wherever they do.
//!
//! Kernels trust ops to have checked shapes, dtypes and devices, and panic if they have not. The only errors
//! that they return are a lack of memory and a failure of the device.

use super::{Conv2d, Epilogue, Formula, FusedKernel, PoolOp, Windows, array::copy, cpu};
use crate::{
    device::{Array, Device},
    dtype::{DType, Scalar},
    error::Result,
    layout::{AxisSet, Layout, Sizes},
};

pub(crate) trait Backend {
    /// Computes `formula` in the type `compute` for each element of `out`, from broadcast operands of any dtype.
    ///
    /// # Safety
    /// `out` is dense, and nothing else uses its buffer, except as an operand with the very same layout.
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()>;

    /// Runs several formulas in one pass. It returns the kernel's sums, each after its own of the `epilogues`.
    ///
    /// # Safety
    /// Each array that the kernel stores to is as the `out` of [`map`](Self::map).
    unsafe fn fuse(&self, kernel: &FusedKernel<'_>, epilogues: &[Epilogue]) -> Result<Vec<Array>>;

    /// Broadcasts and converts `source` into the view `window` of `out`.
    ///
    /// # Safety
    /// Nothing else uses `out`'s buffer, and `window` reaches no element twice.
    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()>;

    /// Copies `parts` into `out`, one after another along `axis`.
    ///
    /// # Safety
    /// `out` is contiguous and has the sizes of the parts together, and nothing else uses its buffer.
    unsafe fn concatenate(&self, parts: &[&Array], axis: usize, out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { copy::copy_parts(self, parts, axis, out) }
    }

    /// Folds `axes` of an array that is not empty, into one of `sizes`.
    fn reduce(&self, reduction: Reduction, x: &Array, axes: AxisSet, sizes: Sizes, epilogue: Epilogue)
    -> Result<Array>;

    /// Runs `op` along the last axis of an array that is contiguous, not empty, and of a type to compute in.
    fn rows(&self, op: RowOp, x: &Array) -> Result<Array>;

    /// The type in which `softmax` takes elements of `dtype`: itself, or the one that it is computed in.
    fn operand_type(&self, dtype: DType) -> DType;

    /// Along the middle axis of `[outer, length, inner]`, which is contiguous and not empty.
    fn softmax(&self, kind: Softmax, x: &Array) -> Result<Array>;

    /// Multiplies `[.., m, k]` by `[.., k, n]`, with equal leading sizes and no size of 0. The result's `dtype` is
    /// that of the operands, or the one that they are computed in.
    fn matmul(&self, left: &Array, right: &Array, dtype: DType) -> Result<Array>;

    /// Computes each NaN of `product` again, without the terms that have a 0 from `left`, or with `on_both_sides`, from
    /// either operand. The operands are as those of [`matmul`](Self::matmul), and all three are `f32` or all `f64`.
    ///
    /// # Safety
    /// `product` is contiguous and has the sizes of the operands' product, and nothing else uses its buffer.
    unsafe fn redo_skipping_zeros(
        &self,
        left: &Array,
        right: &Array,
        on_both_sides: bool,
        product: &Array,
    ) -> Result<()>;

    /// The operands are contiguous and not empty, and are `f32`, `f64` or `i64`.
    fn convolve(&self, convolution: Conv2d, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array>;

    /// The gradient of a convolution's weight, from its input and the gradient of its output.
    fn weight_gradient(&self, convolution: Conv2d, x: &Array, gradient: &Array) -> Result<Array>;

    /// The gradient of a convolution's input, whose height and width are `plane`. A weight that is infinite or NaN
    /// reaches only the inputs that it multiplied.
    fn input_gradient(&self, convolution: Conv2d, weight: &Array, gradient: &Array, plane: [usize; 2])
    -> Result<Array>;

    /// Runs `op` on `[planes, height, width]`, which is contiguous, not empty, and of a type to compute in.
    fn pool(&self, op: PoolOp, x: &Array, windows: [Windows; 2]) -> Result<Array>;

    /// Normalises each group of `[outer, groups, inner]`. Also gives `[groups, MOMENTS]` as `f64`: see [`MOMENTS`].
    /// The operands are contiguous and not empty, and are `f32` or `f64`.
    fn normalize(&self, norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]>;

    /// From the gradient `g` of `normalize`'s result: that of `x`, and those of the weight and the bias as two rows.
    fn normalize_gradients(
        &self,
        norm: Norm,
        x: &Array,
        weight: &Array,
        moments: &Array,
        g: &Array,
    ) -> Result<[Array; 2]>;

    /// An `i64` of `index` that is not in `0..size`, if there is one.
    fn find_out_of_range(&self, index: &Array, size: usize) -> Result<Option<i64>>;

    /// `out[i][j] = x[index[i][j]][j]` for axis 0, and likewise for the others. The indices are in range.
    fn gather(&self, x: &Array, axis: usize, index: &Array) -> Result<Array>;

    /// The reverse of `gather`, from a `source` of the same sizes as `index`. A repeated index is served in order.
    ///
    /// # Safety
    /// `out` is dense, and nothing else uses its buffer.
    unsafe fn scatter(&self, write: Write, out: &Array, axis: usize, index: &Array, source: &Array) -> Result<()>;

    /// The positions in row-major order at which a contiguous `bool` array is true.
    fn positions(&self, mask: &Array) -> Result<Array>;

    /// A contiguous array whose elements, in a type to compute in, depend on their position alone.
    fn generate(&self, sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array>;
}

impl Device {
    /// The back end of a device that [is available](Self::check_available).
    #[inline]
    pub(crate) fn backend(self) -> &'static dyn Backend {
        match self {
            Self::Cpu => &cpu::Cpu,
            #[cfg(feature = "cuda")]
            Self::Cuda(number) => crate::device::cuda::runtime::Gpu::opened(number).expect("a GPU stays open"),
            #[cfg(not(feature = "cuda"))]
            Self::Cuda(_) => unreachable!("no array can be made on {self}"),
        }
    }
}

/// An operand of an elementwise kernel.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Array(&'a Array),
    Scalar(Scalar),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Product,
    Max,
    Min,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Softmax {
    Plain,
    /// Gives zeros where there is nothing but -∞. It is only taken along the last axis.
    Masked,
    Log,
}

#[derive(Clone, Copy)]
pub(crate) enum RowOp {
    Cumsum,
    /// The position of the first largest or smallest element, or of the first NaN.
    Extreme {
        largest: bool,
    },
    /// The positions of the first `count` elements in a stable sort, where NaN is the largest.
    Order {
        count: usize,
        descending: bool,
    },
}

/// `(x - mean) / sqrt(variance + eps) * weight + bias`.
#[derive(Clone, Copy)]
pub(crate) struct Norm {
    /// If not, the mean is taken to be 0.
    pub(crate) is_centred: bool,
    pub(crate) affine: Affine,
    pub(crate) eps: f64,
}

/// How many numbers a [`Norm`] keeps of each group: its mean, its variance, the `unit` that its values are multiplied by
/// first, and the `scale` that then gives them variance 1. The unit is 1 unless they need a
/// [`Rescaling`](crate::scalar::Rescaling).
pub(crate) const MOMENTS: usize = 4;

/// What has a weight and a bias of its own, in `[outer, groups, inner]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Affine {
    PerGroup,
    /// Each position of `inner`. Then `outer` is 1.
    PerPosition,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Replace,
    Add,
}

#[derive(Clone, Copy)]
pub(crate) enum Sequence {
    /// `start + i * step`, exactly, as `i64`.
    Integers { start: i64, step: i64 },
    /// `start + i * step` before position `turn`, and counted back from `end` after it, so that both ends are exact.
    Floats { start: f64, step: f64, turn: usize, end: f64 },
    /// Draws from the Philox stream `seed`, from the block `counter` on.
    Random { distribution: Distribution, seed: u64, counter: u64 },
}

#[derive(Clone, Copy)]
pub(crate) enum Distribution {
    /// In `0..1`. An `f32` has only `bits` bits, so that it can be narrowed without reaching 1.
    Uniform {
        bits: u32,
    },
    Normal,
    /// An `i64` in `low..low + span`.
    Integers {
        low: i64,
        span: u64,
    },
}

impl Distribution {
    /// How many elements one Philox block gives.
    pub(crate) fn draws_per_block(dtype: DType) -> usize {
        match dtype {
            DType::F32 => 4,
            DType::F64 => 2,
            _ => 1,
        }
    }
}

impl RowOp {
    /// The length of the result for a row of `length` elements.
    pub(crate) fn width(self, length: usize) -> usize {
        match self {
            Self::Cumsum => length,
            Self::Extreme { .. } => 1,
            Self::Order { count, .. } => count,
        }
    }
}
