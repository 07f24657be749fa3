//! Factorisations of real matrices.
//!
//! faer supplies the products, triangular solves, reflections and Cholesky's blocks. The algorithms around them are
//! ours, since they share out work in tiles that depend only on the sizes: any number of threads gives the same bits.

mod cholesky;
mod householder;
mod lanes;
mod lu;
mod qr;
mod real;
mod small;
mod solve;
mod spectral;
mod threads;

pub use small::{Batch, MAX_SIZE, Task};
pub use spectral::{eigh_workspace, svd_workspace};
pub use threads::Threads;

use faer::{Accum, MatMut, MatRef, Par};
use real::Real;
use std::{mem::MaybeUninit, ops::Range};

/// The part of a matrix that holds a triangular one.
#[derive(Clone, Copy)]
pub struct Triangle {
    /// Otherwise it is the lower one.
    pub upper: bool,
    /// The diagonal is taken to be of ones.
    pub unit: bool,
}

/// A system to solve in place: its rows are swapped, and then it is solved with each triangle in turn.
#[derive(Clone, Copy)]
pub struct System<'a, T> {
    /// A square matrix, or nothing if there are no `triangles`.
    pub a: &'a [T],
    /// The distance between the rows of `a`, or its columns.
    pub stride: usize,
    /// Otherwise `a` is stored by columns.
    pub is_by_rows: bool,
    /// The parts of `a` to solve with.
    pub triangles: &'a [Triangle],
    /// As from [`Kernels::lu`]. There may be none.
    pub pivots: &'a [i32],
    /// Whether to start with the last pivot.
    pub reverse: bool,
}

/// The kernels for `f32` and `f64`. All but [`small`](Self::small) take one matrix, with no size of 0, and stored by
/// columns unless they say otherwise. Pivots and `info` are as in LAPACK.
pub trait Kernels: Copy + Send + Sync {
    /// Runs `task` on some of its matrices. None has more than [`MAX_SIZE`] rows or columns. A matrix gets the same
    /// results whichever others are in its batch.
    ///
    /// # Safety
    /// Every batch has these `matrices`, of sizes that fit the task, and nothing else uses those of its outputs.
    unsafe fn small(task: &Task<'_, Self>, matrices: Range<usize>);

    /// Factors `a` in place, and returns the `info`. Its columns are [`padded_stride`] apart.
    fn lu(a: &mut [Self], sizes: [usize; 2], pivots: &mut [i32], threads: Threads) -> i32;

    /// `b` is stored by rows.
    fn solve(system: System<'_, Self>, b: &mut [Self], sizes: [usize; 2], threads: Threads);

    /// Turns `a` into its lower factor, and returns the `info`.
    fn cholesky(a: &mut [Self], n: usize, threads: Threads) -> i32;

    /// The length of `q` chooses between the reduced and the full form. It overwrites `a`.
    fn qr(a: &mut [Self], sizes: [usize; 2], q: &mut [Self], r: &mut [Self], threads: Threads);

    /// Decomposes a finite `a` that is not wide, and overwrites it. `vectors` are `U`, reduced or full, and `V`.
    /// `work` has the length of [`svd_workspace`]. Returns whether it converged.
    fn svd(
        a: &mut [Self],
        sizes: [usize; 2],
        values: &mut [Self],
        vectors: Option<[&mut [Self]; 2]>,
        work: &mut [MaybeUninit<Self>],
        threads: Threads,
    ) -> bool;

    /// Decomposes a finite `a` by its lower triangle, and overwrites it, with the eigenvectors if `vectors`. `work` has
    /// the length of [`eigh_workspace`]. Returns whether it converged.
    fn eigh(
        a: &mut [Self],
        values: &mut [Self],
        vectors: bool,
        work: &mut [MaybeUninit<Self>],
        threads: Threads,
    ) -> bool;
}

macro_rules! kernels {
    ($($T:ty),*) => {$(
        // Small functions would otherwise be left for the core to compile, with all the generic code that they call.
        impl Kernels for $T {
            #[inline(never)]
            unsafe fn small(task: &Task<'_, Self>, matrices: Range<usize>) {
                // SAFETY: the caller's promise.
                unsafe { small::run(task, matrices) }
            }

            #[inline(never)]
            fn lu(a: &mut [Self], [m, _]: [usize; 2], pivots: &mut [i32], threads: Threads) -> i32 {
                lu::factor(by_columns(a, padded_stride(m)).get_mut(..m, ..), pivots, threads)
            }

            #[inline(never)]
            fn solve(system: System<'_, Self>, b: &mut [Self], sizes: [usize; 2], threads: Threads) {
                solve::solve(system, b, sizes, threads);
            }

            #[inline(never)]
            fn cholesky(a: &mut [Self], n: usize, threads: Threads) -> i32 {
                cholesky::factor(by_columns(a, n), threads)
            }

            #[inline(never)]
            fn qr(a: &mut [Self], [m, _]: [usize; 2], q: &mut [Self], r: &mut [Self], threads: Threads) {
                let width = q.len() / m;
                qr::decompose(by_columns(a, m), by_columns(q, m), by_columns(r, width), threads);
            }

            #[inline(never)]
            fn svd(
                a: &mut [Self],
                [m, n]: [usize; 2],
                values: &mut [Self],
                vectors: Option<[&mut [Self]; 2]>,
                work: &mut [MaybeUninit<Self>],
                threads: Threads,
            ) -> bool {
                let vectors = vectors.map(|[u, v]| [by_columns(u, m), by_columns(v, n)]);
                spectral::svd(by_columns(a, m), values, vectors, work, threads)
            }

            #[inline(never)]
            fn eigh(a: &mut [Self], values: &mut [Self], vectors: bool, work: &mut [MaybeUninit<Self>], threads: Threads) -> bool {
                spectral::eigh(by_columns(a, values.len()), values, vectors, work, threads)
            }
        }
    )*};
}
kernels!(f32, f64);

/// A distance between columns of so many `rows`, which is an odd multiple of 16. A large power of two would map all the
/// columns to the same sets of the cache.
pub fn padded_stride(rows: usize) -> usize {
    rows.next_multiple_of(16) | 16
}

fn by_columns<T>(elements: &mut [T], rows: usize) -> MatMut<'_, T> {
    let columns = elements.len().checked_div(rows).unwrap_or(0);
    MatMut::from_column_major_slice_mut(elements, rows, columns)
}

/// Column `j` of a matrix that is stored by columns.
#[inline(always)]
fn column<T>(matrix: MatRef<'_, T>, j: usize) -> &[T] {
    matrix.col(j).try_as_col_major().expect("it is stored by columns").as_slice()
}

#[inline(always)]
fn column_mut<T>(matrix: MatMut<'_, T>, j: usize) -> &mut [T] {
    matrix.col_mut(j).try_as_col_major_mut().expect("it is stored by columns").as_slice_mut()
}

/// `out = factor * left * right`, or `+=` of it.
fn multiply<T: Real>(out: MatMut<'_, T>, accumulation: Accum, factor: f64, left: MatRef<'_, T>, right: MatRef<'_, T>) {
    faer::linalg::matmul::matmul(out, accumulation, left, right, T::of(factor), Par::Seq);
}
