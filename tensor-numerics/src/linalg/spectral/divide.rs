//! Divide and conquer. Cutting a tridiagonal or bidiagonal matrix in two leaves one row to put back, which a merge does.

use super::merge::{Merge, Side};
use crate::linalg::{Real, Threads};
use faer::{MatMut, reborrow::ReborrowMut};
use std::sync::atomic::{AtomicBool, Ordering};

/// The most rows of a part that one thread solves by itself.
const MAX_SERIAL_ROWS: usize = 256;

/// The vectors of a part of the matrix, in its columns, which start as zeros. Their order is that of the values.
///
/// If the caller wants only values, it has just the first and last rows, which are all that a merge reads. The left
/// singular vectors then have no rows.
pub(super) struct Basis<'a, T> {
    pub vectors: MatMut<'a, T>,
    /// Of the same sizes.
    pub spare: MatMut<'a, T>,
}

impl<T: Real> Basis<'_, T> {
    pub(super) fn rb_mut(&mut self) -> Basis<'_, T> {
        Basis { vectors: self.vectors.rb_mut(), spare: self.spare.rb_mut() }
    }

    /// The bases of the two parts, which leave out `gap` columns after the first `split`.
    fn halves(&mut self, split: usize, gap: usize, is_whole: bool) -> [Basis<'_, T>; 2] {
        let [(first, second), (first_spare, second_spare)] = [self.vectors.rb_mut(), self.spare.rb_mut()].map(|x| {
            let (left, right) = x.split_at_col_mut(split);
            let right = right.get_mut(.., gap..);
            if is_whole { (left.get_mut(..split, ..), right.get_mut(split + gap.., ..)) } else { (left, right) }
        });
        [Basis { vectors: first, spare: first_spare }, Basis { vectors: second, spare: second_spare }]
    }

    /// The last row of the first `split` columns, and then the first row of the others, each times its weight.
    fn take_seam(&mut self, split: usize, weights: [f64; 2], is_whole: bool) -> Vec<f64> {
        let rows = if is_whole { [split - 1, split] } else { [1, 0] };
        Vec::from_iter((0..self.vectors.ncols()).map(|j| {
            let half = usize::from(j >= split);
            let element = &mut self.vectors[(rows[half], j)];
            weights[half] * if is_whole { *element } else { std::mem::replace(element, T::of(0.0)) }.wide()
        }))
    }
}

/// Each of its solving methods returns whether it converged.
#[derive(Clone, Copy)]
pub(super) struct Solver {
    /// Whether the bases have all their rows.
    pub is_whole: bool,
    pub threads: Threads,
}

impl Solver {
    /// Replaces the `diagonal` with the eigenvalues, in any order.
    pub(super) fn tridiagonal<T: Real>(
        &self,
        diagonal: &mut [f64],
        off_diagonal: &[f64],
        mut basis: Basis<'_, T>,
    ) -> bool {
        let (n, split) = (diagonal.len(), diagonal.len() / 2);
        if n == 1 {
            basis.vectors.fill(T::of(1.0));
            return true;
        }
        let link = off_diagonal[split - 1];
        diagonal[split - 1..=split].iter_mut().for_each(|element| *element -= link.abs());
        let ((first, second), [top, bottom]) = (diagonal.split_at_mut(split), basis.halves(split, 0, self.is_whole));
        let halves = [(first, &off_diagonal[..split - 1], top), (second, &off_diagonal[split..], bottom)];
        let are_solved =
            self.solve_both(halves, n, |solver, (diagonal, off, basis)| solver.tridiagonal(diagonal, off, basis));

        let weight = link.abs().sqrt();
        let z = basis.take_seam(split, [weight, weight.copysign(link)], self.is_whole);
        are_solved && Merge { values: diagonal, z, right: self.side(basis, split), left: None }.run(self.threads)
    }

    /// Replaces the `diagonal` with the singular values, in any order. The matrix has one more column than rows, and so
    /// `v` has one more vector, which it maps to 0.
    pub(super) fn bidiagonal<T: Real>(
        &self,
        diagonal: &mut [f64],
        off_diagonal: &[f64],
        mut u: Basis<'_, T>,
        mut v: Basis<'_, T>,
    ) -> bool {
        let (n, cut) = (diagonal.len(), diagonal.len() / 2);
        if n == 0 {
            v.vectors.fill(T::of(1.0));
            return true;
        }
        let row = [std::mem::take(&mut diagonal[cut]), off_diagonal[cut]];
        let (first, second) = diagonal.split_at_mut(cut);
        let ([u_top, u_bottom], [v_top, v_bottom]) =
            (u.halves(cut, 1, self.is_whole), v.halves(cut + 1, 0, self.is_whole));
        let halves = [
            (first, &off_diagonal[..cut], u_top, v_top),
            (&mut second[1..], &off_diagonal[cut + 1..], u_bottom, v_bottom),
        ];
        let are_solved =
            self.solve_both(halves, n, |solver, (diagonal, off, u, v)| solver.bidiagonal(diagonal, off, u, v));

        if self.is_whole {
            u.vectors[(cut, cut)] = T::of(1.0);
        }
        let z = v.take_seam(cut + 1, row, self.is_whole);
        let (left, right) = (Some((self.side(u, cut + 1), cut)), self.side(v, cut + 1));
        are_solved && Merge { values: diagonal, z, right, left }.run(self.threads)
    }

    fn side<'a, T: Real>(&self, basis: Basis<'a, T>, split: usize) -> Side<'a, T> {
        let top_rows = if self.is_whole { split } else { basis.vectors.nrows() / 2 };
        Side::new(basis, split, top_rows)
    }

    /// Large halves share out their own merges, one after the other. Smaller ones get a thread each.
    fn solve_both<H: Send>(self, halves: [H; 2], n: usize, solve: impl Fn(Self, H) -> bool + Sync) -> bool {
        let [outer, threads] =
            if n > 2 * MAX_SERIAL_ROWS { [Threads::ONE, self.threads] } else { [self.threads, Threads::ONE] };
        let has_converged = AtomicBool::new(true);
        outer.for_each(halves, 8 * n * n, |half| {
            has_converged.fetch_and(solve(Self { threads, ..self }, half), Ordering::Relaxed);
        });
        has_converged.into_inner()
    }
}
