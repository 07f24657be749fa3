//! The primitives of linear algebra. Every other op of `linalg`, and every gradient, is composed from them.

use super::{Array, Device, Kernels};
use crate::error::Result;

/// Every operand is a batch of matrices, `[batch, rows, columns]`, of `f32` or `f64`. It has any strides, and no size
/// is 0. Results are new arrays, in any layout. Below, `k` is `min(m, n)`.
///
/// An `info` is an `i32` array of `[batch]`, with 0 for success as in LAPACK. It stays on the device. The other results
/// of a matrix that failed are initialised, to any values. NaN and infinity must not make a kernel loop.
pub(crate) trait Linalg {
    /// Factors `[m, n]` with partial pivoting, as `getrf` does. A singular matrix is factored to the end.
    fn lu(&self, a: &Array) -> Result<Lu>;

    /// Swaps row `i` of `b` with row `pivots[i] - 1` for each `i` in turn, as `laswp` does, or from the last `i` to the
    /// first if `reverse`. `pivots` is `i32` of `[batch, k]`, with any strides, and in range.
    fn swap_rows(&self, b: &Array, pivots: &Array, reverse: bool) -> Result<Array>;

    /// Solves `a x = b`, for `[n, n]` and `[n, columns]`, as `trsm` does. It uses only `triangle` of `a`.
    fn solve_triangular(&self, a: &Array, b: &Array, triangle: Triangle) -> Result<Array>;

    /// Solves `a x = b` from the `factors` and `pivots` of a square `a`, as `getrs` does.
    fn lu_solve(&self, factors: &Array, pivots: &Array, b: &Array) -> Result<Array> {
        let swapped = self.swap_rows(b, pivots, false)?;
        let halfway = self.solve_triangular(factors, &swapped, Triangle::UNIT_LOWER)?;
        self.solve_triangular(factors, &halfway, Triangle::UPPER)
    }

    /// The lower factor, with zeros above its diagonal, from the lower triangle of `a`. The `info` is the order of the
    /// first leading minor that is not positive definite, as from `potrf`. A NaN is not positive.
    fn cholesky(&self, a: &Array) -> Result<(Array, Array)>;

    /// `Q` of `[m, k]` and `R` of `[k, n]`, or `[m, m]` and `[m, n]` if `full`. `R` has zeros below its diagonal.
    fn qr(&self, a: &Array, full: bool) -> Result<(Array, Array)>;

    /// Decomposes `[m, n]`, whose elements are finite.
    fn svd(&self, a: &Array, vectors: SingularVectors) -> Result<Svd>;

    /// Decomposes the symmetric matrix that has the lower triangle of `a`. The elements there are finite.
    fn eigh(&self, a: &Array, vectors: bool) -> Result<Eigh>;
}

pub(crate) struct Lu {
    /// `[m, n]`: `U`, and below the diagonal `L`, whose own diagonal is of ones.
    pub factors: Array,
    /// `i32` of `[batch, k]`, which count from 1.
    pub pivots: Array,
    /// The position, from 1, of the first 0 on the diagonal of `U`.
    pub info: Array,
}

/// The part of a matrix that holds a triangular one.
#[derive(Clone, Copy)]
pub(crate) struct Triangle {
    pub upper: bool,
    /// The diagonal is taken to be of ones.
    pub unit: bool,
}

impl Triangle {
    pub(crate) const LOWER: Self = Self { upper: false, unit: false };
    pub(crate) const UNIT_LOWER: Self = Self { upper: false, unit: true };
    pub(crate) const UPPER: Self = Self { upper: true, unit: false };

    pub(crate) fn transposed(self) -> Self {
        Self { upper: !self.upper, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SingularVectors {
    None,
    /// `U` is `[m, k]`, and `Vh` is `[k, n]`.
    Reduced,
    /// `U` is `[m, m]`, and `Vh` is `[n, n]`.
    Full,
}

pub(crate) struct Svd {
    /// `[batch, k]`, in descending order.
    pub values: Array,
    /// `U` and `Vh`.
    pub vectors: Option<(Array, Array)>,
    /// Not 0 if the iteration did not converge.
    pub info: Array,
}

pub(crate) struct Eigh {
    /// `[batch, n]`, in ascending order.
    pub values: Array,
    /// The eigenvectors are the columns.
    pub vectors: Option<Array>,
    /// Not 0 if the iteration did not converge.
    pub info: Array,
}

impl Device {
    pub(crate) fn linalg(self) -> &'static dyn Linalg {
        match self.kernels() {
            Kernels::Cpu(cpu) => cpu,
            #[cfg(feature = "cuda")]
            Kernels::Cuda(gpu) => gpu,
        }
    }
}
