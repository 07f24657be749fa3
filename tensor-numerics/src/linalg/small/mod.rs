//! Kernels for batches of small matrices. Each lane of a SIMD vector holds another matrix, and all work is on the stack.

mod batch;
mod direct;
mod jacobi;
mod tasks;

pub use batch::Batch;

use super::{
    Real, Triangle,
    lanes::{Lanes, Vectorized},
};
use batch::Group;
use std::ops::Range;
use tasks::{cholesky, eigh, lu, qr, solve, svd};

/// The most rows or columns that these kernels take.
pub const MAX_SIZE: usize = 16;

type Column<V> = [V; MAX_SIZE];
/// A list of rows.
type Square<V> = [Column<V>; MAX_SIZE];

/// A kernel, with its inputs and then its outputs. Pivots and `info` are as in LAPACK.
#[allow(missing_docs, reason = "the fields have the names of the formulas")]
pub enum Task<'a, T> {
    /// Factors with partial pivoting.
    Lu { a: Batch<T>, factors: Batch<T>, pivots: Batch<i32>, info: Batch<i32> },
    /// Swaps the rows of `b` by `pivots`, from the last if `reverse`, and then solves with each of `a`'s `triangles`.
    Solve {
        a: Batch<T>,
        pivots: Option<Batch<i32>>,
        reverse: bool,
        triangles: &'a [Triangle],
        b: Batch<T>,
        x: Batch<T>,
    },
    /// Reads the lower triangle.
    Cholesky { a: Batch<T>, l: Batch<T>, info: Batch<i32> },
    /// The sizes of `q` choose between the reduced and the full form.
    Qr { a: Batch<T>, q: Batch<T>, r: Batch<T> },
    /// `a` is not wide, and `vectors` are `U` and `V`.
    Svd { a: Batch<T>, values: Batch<T>, vectors: Option<[Batch<T>; 2]>, info: Batch<i32> },
    /// Reads the lower triangle.
    Eigh { a: Batch<T>, values: Batch<T>, vectors: Option<Batch<T>>, info: Batch<i32> },
}

/// # Safety
/// As for [`Kernels::small`](super::Kernels::small).
pub(super) unsafe fn run<T: Real>(task: &Task<'_, T>, matrices: Range<usize>) {
    Part { task, matrices }.run();
}

/// Some of a task's matrices. Only [`run`] makes one, so its caller's promise holds for it.
struct Part<'a, T> {
    task: &'a Task<'a, T>,
    matrices: Range<usize>,
}

/// Evaluates `$body` with `$sizes` as a constant if it is that of a 2×2, 3×3 or 4×4 matrix. Loops that short cost more
/// than their arithmetic, unless the compiler unrolls them.
macro_rules! unrolled {
    (|$sizes:ident| $body:expr) => {
        match $sizes {
            [2, 2] if V::COUNT > 1 => unrolled!($sizes = 2, $body),
            [3, 3] if V::COUNT > 1 => unrolled!($sizes = 3, $body),
            [4, 4] if V::COUNT > 1 => unrolled!($sizes = 4, $body),
            _ => $body,
        }
    };
    ($sizes:ident = $n:literal, $body:expr) => {{
        let $sizes = [$n; 2];
        $body
    }};
}

impl<T: Real> Vectorized<T> for Part<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run_with<V: Lanes<Element = T>>(self, zero: V) {
        let Range { start, end } = self.matrices;
        let groups = (start..end).step_by(V::COUNT).map(|first| Group { first, last: end.min(first + V::COUNT) - 1 });
        // SAFETY: the groups are among the task's matrices, and each batch keeps its sizes.
        unsafe {
            match *self.task {
                Task::Lu { a, factors, pivots, info } => {
                    let sizes = a.extent();
                    unrolled!(|sizes| lu(zero, groups, [a, factors].map(|x| Batch { sizes, ..x }), [pivots, info]));
                }
                Task::Solve { a, pivots, reverse, triangles, b, x } => {
                    let sizes = [b.extent()[0], pivots.map_or(b.extent()[0], |pivots| pivots.extent()[1])];
                    unrolled!(|sizes| solve(zero, groups, sizes, pivots.zip(Some(reverse)), triangles, [a, b, x]));
                }
                Task::Cholesky { a, l, info } => {
                    let sizes = a.extent();
                    unrolled!(|sizes| cholesky(zero, groups, [a, l].map(|x| Batch { sizes, ..x }), info));
                }
                Task::Qr { a, q, r } => qr(zero, groups, [a, q, r]),
                Task::Svd { a, values, vectors, info } => svd(zero, groups, [a, values], vectors, info),
                Task::Eigh { a, values, vectors, info } => eigh(zero, groups, [a, values], vectors, info),
            }
        }
    }
}
