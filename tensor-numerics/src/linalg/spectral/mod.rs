//! Eigenvalues and singular values: reflections reduce the matrix to a tridiagonal or bidiagonal one, which is solved by
//! divide and conquer, and then carry that one's vectors back.

mod bidiagonal;
mod divide;
mod merge;
mod secular;
mod tridiagonal;

use super::{
    Real, Threads, column, column_mut, householder::Reflections, lanes::Vectorized, padded_stride, qr, real::normalize,
};
use divide::{Basis, Solver};
use faer::{
    MatMut, MatRef,
    reborrow::{Reborrow, ReborrowMut},
};
use std::mem::MaybeUninit;

/// The reductions pad their matrix with zeros to a multiple of this, so that their loops have no remainders. It is at
/// least the number of lanes in a vector, and divides every [`padded_stride`].
const PADDING: usize = 16;

fn padded_length([m, n]: [usize; 2]) -> usize {
    padded_stride(m) * n.next_multiple_of(PADDING)
}

/// The rows that the bidiagonal reduction works on. For a tall matrix, a QR factorisation first is less work.
fn reduced_rows([m, n]: [usize; 2]) -> usize {
    if 2 * m > 3 * n { n } else { m }
}

/// The elements that [`Kernels::eigh`](super::Kernels::eigh) works in.
pub fn eigh_workspace(n: usize, vectors: bool) -> usize {
    padded_length([n, n]) + 2 * n * if vectors { n } else { 2 }
}

/// The elements that [`Kernels::svd`](super::Kernels::svd) works in.
pub fn svd_workspace([m, n]: [usize; 2], vectors: bool) -> usize {
    padded_length([reduced_rows([m, n]), n]) + n * n + 4 * (n + 1) * if vectors { n + 1 } else { 2 }
}

/// Takes a matrix of zeros from the front of `work`.
fn take<'a, T: Real>(work: &mut &'a mut [MaybeUninit<T>], [rows, columns]: [usize; 2]) -> MatMut<'a, T> {
    let elements = work.split_off_mut(..rows * columns).expect("the workspace is large enough");
    elements.fill(MaybeUninit::new(T::of(0.0)));
    // SAFETY: they have just been written.
    MatMut::from_column_major_slice_mut(unsafe { elements.assume_init_mut() }, rows, columns)
}

fn take_basis<'a, T: Real>(work: &mut &'a mut [MaybeUninit<T>], sizes: [usize; 2]) -> Basis<'a, T> {
    Basis { vectors: take(work, sizes), spare: take(work, sizes) }
}

pub(super) fn eigh<T: Real>(
    mut a: MatMut<'_, T>,
    values: &mut [T],
    vectors: bool,
    work: &mut [MaybeUninit<T>],
    threads: Threads,
) -> bool {
    let (n, work) = (a.nrows(), &mut &mut *work);
    let mut reduced = take(work, [padded_stride(n), n.next_multiple_of(PADDING)]);
    for j in 0..n {
        column_mut(reduced.rb_mut(), j)[j..n].copy_from_slice(&column(a.rb(), j)[j..]);
    }
    let unit = normalize(reduced.rb_mut());
    let mut found = tridiagonal::Reduction { a: reduced.rb_mut(), n }.run();

    let mut basis = take_basis(work, [if vectors { n } else { 2 }, n]);
    let solver = Solver { is_whole: vectors, threads };
    let has_converged = solver.tridiagonal(&mut found.diagonal, &found.off_diagonal, basis.rb_mut());
    let order = merge::ascending(&found.diagonal);
    values.iter_mut().zip(&order).for_each(|(value, &j)| *value = T::of(found.diagonal[j] * unit));
    if vectors {
        gather(basis.vectors.rb(), &order, a.rb_mut());
        Reflections::new(reduced.rb().get(1..n, ..), &found.taus, threads).apply(a.get_mut(1.., ..), threads);
    }
    has_converged
}

pub(super) fn svd<T: Real>(
    mut a: MatMut<'_, T>,
    values: &mut [T],
    vectors: Option<[MatMut<'_, T>; 2]>,
    work: &mut [MaybeUninit<T>],
    threads: Threads,
) -> bool {
    let ((m, n), work) = (a.shape(), &mut &mut *work);
    let (rows, unit) = (reduced_rows([m, n]), normalize(a.rb_mut()));
    let first_step = (rows < m).then(|| qr::factor(a.rb_mut(), threads).t);
    let mut reduced = take(work, [padded_stride(rows), n.next_multiple_of(PADDING)]);
    for j in 0..n {
        let length = if first_step.is_some() { j + 1 } else { m };
        column_mut(reduced.rb_mut(), j)[..length].copy_from_slice(&column(a.rb(), j)[..length]);
    }
    let mut right = take(work, [n, n]);
    let reduction = bidiagonal::Reduction { a: reduced.rb_mut(), sizes: [rows, n], right: right.rb_mut() };
    let (mut found, right_taus) = reduction.run();

    let [u_rows, v_rows] = if vectors.is_some() { [n, n + 1] } else { [0, 2] };
    let (mut u_basis, mut v_basis) = (take_basis(work, [u_rows, n]), take_basis(work, [v_rows, n + 1]));
    let solver = Solver { is_whole: vectors.is_some(), threads };
    let has_converged = solver.bidiagonal(&mut found.diagonal, &found.off_diagonal, u_basis.rb_mut(), v_basis.rb_mut());
    let mut order = merge::ascending(&found.diagonal);
    order.reverse();
    values.iter_mut().zip(&order).for_each(|(value, &j)| *value = T::of(found.diagonal[j] * unit));

    if let Some([mut u, mut v]) = vectors {
        u.fill(T::of(0.0));
        u.rb_mut().get_mut(n.., n..).diagonal_mut().fill(T::of(1.0));
        gather(u_basis.vectors.rb(), &order, u.rb_mut().get_mut(..n, ..));
        Reflections::new(reduced.rb().get(..rows, ..), &found.taus, threads)
            .apply(u.rb_mut().get_mut(..rows, ..), threads);
        if let Some(t) = first_step {
            Reflections { v: a.rb(), t }.apply(u, threads);
        }
        gather(v_basis.vectors.rb().get(..n, ..), &order, v.rb_mut());
        Reflections::new(right.rb().get(1.., ..), &right_taus, threads).apply(v.get_mut(1.., ..), threads);
    }
    has_converged
}

/// Copies the columns of `source` to the first ones of `out`, in `order`.
fn gather<T: Real>(source: MatRef<'_, T>, order: &[usize], mut out: MatMut<'_, T>) {
    for (position, &j) in order.iter().enumerate() {
        column_mut(out.rb_mut(), position).copy_from_slice(column(source, j));
    }
}

/// A tridiagonal or bidiagonal matrix, and the `tau` of each reflection of columns that led to it.
struct Banded<T> {
    diagonal: Vec<f64>,
    off_diagonal: Vec<f64>,
    taus: Vec<T>,
}

impl<T: Real> Banded<T> {
    fn new() -> Self {
        Self { diagonal: Vec::new(), off_diagonal: Vec::new(), taus: Vec::new() }
    }
}

/// Writes out the vector of the reflection that `reflected[k..]` holds.
fn unpack_reflection<T: Real>(reflected: &[T], k: usize, v: &mut [T]) {
    v[..k].fill(T::of(0.0));
    v[k] = T::of(1.0);
    v[k + 1..reflected.len()].copy_from_slice(&reflected[k + 1..]);
}
