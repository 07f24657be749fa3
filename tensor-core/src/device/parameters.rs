//! The parameters that ops pass to kernels. Both import them from here, so neither imports the other.

use super::{Array, Formula};
use crate::dtype::{DType, Scalar};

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

/// An elementwise op on a complex array and a second operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ComplexMap {
    Mul,
    /// The product with the second operand's conjugate.
    MulConj,
    /// The product with a real operand.
    Scale,
    /// It ignores the second operand.
    Conj,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SoftmaxKind {
    Plain,
    /// For attention: a row of nothing but -∞ gives zeros, and not NaN. The axis must be the last.
    Masked,
    Log,
}

/// A function that a linear layer applies as it computes its result, which saves a pass over that result.
///
/// ```
/// use tenshape::{nn::Activation, prelude::*};
///
/// let y = tensor![1.0, 2.0].linear_activated(&tensor![[1.0, 1.0], [1.0, -1.0]], None, Activation::Relu);
/// assert_eq!(y, tensor![3.0, 0.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// [`relu`](crate::Tensor::relu).
    Relu,
    /// [`gelu`](crate::Tensor::gelu).
    Gelu,
    /// [`gelu_tanh`](crate::Tensor::gelu_tanh), which GPT-2 uses.
    GeluTanh,
    /// [`silu`](crate::Tensor::silu).
    Silu,
}

/// The activation in the epilogue of a matrix product.
#[derive(Clone, Copy)]
pub(crate) struct FusedActivation {
    pub(crate) kind: Activation,
    pub(crate) formula: &'static Formula,
    /// Whether the kernel also returns the pre-activation, for the backward pass.
    pub(crate) keeps_input: bool,
}

/// The loss `-Σ q * log_softmax(logits)` of each row of classes, in which a term with a factor of 0 is 0.
///
/// `q` is `(target * (1 - smoothing) + smoothing / classes) * weight`. A label stands for a target that is 1 at that
/// class, and an ignored label for a `q` of zeros.
#[derive(Clone, Copy)]
pub(crate) struct CrossEntropy {
    pub(crate) ignore_index: i64,
    pub(crate) smoothing: f64,
}

impl CrossEntropy {
    /// The number of statistics that are kept for each row, in the dtype that the logits are computed in.
    ///
    /// They are the largest logit, the sum of `exp(logit - largest)`, the sum of `q`, and the row's weight in a mean
    /// over labels. The first two are the log-sum-exp in two parts, so that large logits lose no precision.
    pub(crate) const STATISTICS: usize = 4;
}

/// The operands of a [`CrossEntropy`] other than the logits.
pub(crate) struct CrossEntropyOperands {
    /// Labels of `i64`, or probabilities like the logits. Kernels ignore a label that is no class.
    pub(crate) target: Array,
    pub(crate) weight: Option<Array>,
}

impl CrossEntropyOperands {
    #[inline]
    pub(crate) fn has_labels(&self) -> bool {
        self.target.dtype() == DType::I64
    }
}

/// Multiplies each element by `1 / (1 - p)` if its draw is at least `p`, and otherwise by 0.
///
/// The draws are those of `rand` in `f32` and in row-major order, from the block `counter` of the stream `seed` on.
#[derive(Clone, Copy)]
pub(crate) struct Dropout {
    pub(crate) p: f64,
    pub(crate) seed: u64,
    pub(crate) counter: u64,
}

impl Dropout {
    /// The random bits in a draw. They are the highest of its Philox word.
    pub(crate) const BITS: u32 = f32::MANTISSA_DIGITS;

    /// What the kept elements are multiplied by. It is finite even if none are kept.
    pub(crate) fn scale(self) -> f64 {
        if self.p < 1.0 { 1.0 / (1.0 - self.p) } else { 0.0 }
    }

    /// An element is kept if its random bits are at least this. `p` is compared as an `f32`, but never rounds to 0.
    pub(crate) fn threshold(self) -> u32 {
        ((self.p as f32 * (1 << Self::BITS) as f32).ceil() as u32).max(1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScatterMode {
    Replace,
    Add,
    /// This and the next two take `f32`, `f64` and `i64` alone.
    Multiply,
    Max,
    Min,
}

/// A matrix of `rows` rows, as a list of entries. Its arrays are vectors, and its indices are `i64`s that are in range.
#[derive(Clone, Copy)]
pub(crate) struct SparseMatrix<'a> {
    pub(crate) rows: usize,
    /// If so, `row_indices` holds the first entry of each row and then the number of entries (CSR). Otherwise it holds
    /// the row of each entry (COO).
    pub(crate) is_compressed: bool,
    pub(crate) row_indices: &'a Array,
    pub(crate) columns: &'a Array,
    /// Without them, every entry is 1.
    pub(crate) values: Option<&'a Array>,
}

#[derive(Clone, Copy)]
pub(crate) enum Sequence {
    /// `start + i * step`, exactly, as `i64`.
    Integers { start: i64, step: i64 },
    /// `start + i * step` before position `midpoint`, and counted back from `end` after it, so that both ends are exact.
    Floats { start: f64, step: f64, midpoint: usize, end: f64 },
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
